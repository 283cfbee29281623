//! A trial's queue of input with variable delays.

use super::list::PendingRange;
use super::short_list::PendingSynapse;
use crate::number::{NEVER, Step};
use crate::signal::TimingWheel;

/// Each storage creates the variant that it uses.
pub(crate) enum DelayQueue {
    /// All input is added immediately, to the sums or to their ring.
    Unused,
    Segments(TimingWheel<PendingRange>),
    /// With a scratch list.
    Synapses(TimingWheel<PendingSynapse>, Vec<PendingSynapse>),
}

impl DelayQueue {
    /// The first step after `now` at which something may arrive.
    #[inline]
    pub fn next_due_step(&self, now: Step) -> Step {
        match self {
            Self::Segments(timing_wheel) => timing_wheel.next_due_step(now),
            Self::Synapses(timing_wheel, _) => timing_wheel.next_due_step(now),
            Self::Unused => NEVER,
        }
    }
}
