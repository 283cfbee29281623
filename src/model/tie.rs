//! The threshold rule: a unit is on above its threshold and off below it, and its [`Tie`] decides at equality.

use super::Tie;

impl Tie {
    /// The tie rule of `unit`, where `ties` has one entry for all units or one for each.
    pub fn get_for_unit(ties: &[Tie], unit: usize) -> Tie {
        ties[if ties.len() == 1 { 0 } else { unit }]
    }

    /// Whether a unit is on when its input equals its threshold. `was_on` is its previous output.
    pub fn fires(self, was_on: bool) -> bool {
        match self {
            Self::Fire => true,
            Self::Silent => false,
            Self::Hold => was_on,
        }
    }

    /// The lowest integer input that turns a unit on.
    pub fn find_firing_level(self, threshold: i128, was_on: bool) -> i128 {
        threshold + i128::from(!self.fires(was_on))
    }
}
