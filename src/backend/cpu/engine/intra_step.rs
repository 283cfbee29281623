//! The synapses through which units that update sequentially see each other within a step.

use super::compiled_network::TileSynapses;
use crate::backend::cpu::plan::{Tile, Timing};
use crate::backend::cpu::synapses::{DelayQueue, Delivery, PendingRange};
use crate::signal::Accumulator;

/// The synapses with delay 1 within a population that updates sequentially.
pub(super) struct IntraStepSynapses<'a> {
    pub tile: &'a Tile,
    pub synapses: &'a TileSynapses,
    pub pending_ranges: &'a mut Vec<PendingRange>,
}

impl IntraStepSynapses<'_> {
    /// Sends a change in the output of some units, from `was_on` (`None` if they have sent nothing yet) to `is_on`.
    pub fn send_change(&mut self, sums: &mut [Accumulator], units: &[u32], was_on: Option<bool>, is_on: bool) {
        for (bundle, push) in self
            .tile
            .bundles
            .iter()
            .zip(&self.synapses.push_storages)
            .filter(|(bundle, _)| bundle.timing == Timing::IntraStep)
        {
            let level_of = |on| if on { bundle.binary_levels.on } else { bundle.binary_levels.off };
            let (sums, amount) = (&mut sums[bundle.buffer], level_of(is_on) - was_on.map_or(0, level_of));
            if amount != 0 {
                push.send_events(
                    units,
                    amount,
                    &mut Delivery {
                        now: 0,
                        sums,
                        dirty_set: None,
                        dirty_slots: None,
                        all_dirty: false,
                        delay_queue: &mut DelayQueue::Unused,
                        ring: None,
                        pending_ranges: self.pending_ranges,
                    },
                );
            }
        }
    }
}
