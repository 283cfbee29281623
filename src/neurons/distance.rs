//! Compares a radial unit with its threshold exactly, where floats cannot resolve the difference.

use std::cmp::Ordering;

use crate::number::{FixedPointArray, to_big_rational, to_f64};
use crate::signal::{Accumulator, SumElement};

/// The exact terms of u, for `radial` and `distance` units that no graded source reaches.
pub struct ExactDistance {
    /// The size of the population.
    pub unit_count: usize,
    /// The buffer of the squared distances, and its denominator.
    pub squared_distances: Option<(usize, i128)>,
    /// The buffer of the stimuli, and its denominator.
    pub stimuli: Option<(usize, i128)>,
    /// Of each unit.
    pub radius: FixedPointArray,
    /// Of each unit.
    pub threshold: FixedPointArray,
    /// Whether the net input is the distance rather than its square.
    pub applies_sqrt: bool,
}

/// The numerator and the denominator of a sum.
fn read_fraction(sums: &[Accumulator], buffer: Option<(usize, i128)>, slot: usize) -> (i128, i128) {
    match buffer.map(|(buffer, denominator)| (&sums[buffer], denominator)) {
        Some((Accumulator::I32(sums), denominator)) => (sums[slot].into(), denominator),
        Some((sums, denominator)) => (i64::downcast(sums)[slot].into(), denominator),
        None => (0, 1),
    }
}

impl ExactDistance {
    /// The float nearest to a unit's potential, if that is a fraction whose terms fit 128 bits.
    pub fn compute_potential(&self, sums: &[Accumulator], unit: usize, slot: usize) -> Option<f64> {
        let ((squares, denominator), (added, added_denominator)) =
            (read_fraction(sums, self.squared_distances, slot), read_fraction(sums, self.stimuli, slot));
        let (net, denominator, power) = match self.applies_sqrt {
            true => (squares.checked_isqrt().filter(|root| root * root == squares)?, denominator.isqrt(), 1),
            false => (squares, denominator, 2),
        };
        let net = net.checked_mul(self.radius.denominator.checked_pow(power)?)?;
        let denominator = denominator.checked_mul(i128::from(self.radius.numerator(unit)).checked_pow(power)?)?;
        Some(to_f64(
            net.checked_mul(added_denominator)?.checked_add(added.checked_mul(denominator)?)?,
            denominator.checked_mul(added_denominator)?,
        ))
    }

    /// The sign of u for `unit` of the population, which is at `slot` in `sums`.
    #[cold]
    pub fn compare_with_threshold(&self, sums: &[Accumulator], unit: usize, slot: usize) -> Ordering {
        let read = |buffer| to_big_rational(read_fraction(sums, buffer, slot).into());
        let (distance_limit, radius) = (
            to_big_rational(self.threshold.get_exact(unit)) - read(self.stimuli),
            to_big_rational(self.radius.get_exact(unit)),
        );
        if distance_limit < to_big_rational(0.into()) {
            return Ordering::Greater;
        }
        read(self.squared_distances).cmp(&(distance_limit.pow(if self.applies_sqrt { 2 } else { 1 }) * radius.pow(2)))
    }
}
