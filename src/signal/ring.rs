//! Accumulators for future steps, to which input with variable delays is added as soon as it is sent.

use std::ops::Range;

use super::{Accumulator, ElementType, SumElement, by_width};
use crate::number::{NEVER, Step};

/// A row of sums for each future step. It allocates twice as many rows, so that a sender never has to wrap around.
pub struct AccumulatorRing {
    sums: Accumulator,
    step_count: usize,
    slot_count: usize,
    empty_from: Step,
}

impl AccumulatorRing {
    /// A ring for the current step and the next `steps - 1`.
    pub fn new(element_type: ElementType, steps: usize, slots: usize) -> Self {
        Self {
            sums: Accumulator::new(element_type, 2 * steps * slots),
            step_count: steps,
            slot_count: slots,
            empty_from: 0,
        }
    }

    fn get_row_range(&self, now: Step, count: usize) -> Range<usize> {
        let first = (now % self.step_count as Step) as usize;
        first * self.slot_count..(first + count) * self.slot_count
    }

    /// The rows of `steps` steps from `now`, to add to.
    pub fn future_rows_mut<T: SumElement>(&mut self, now: Step, steps: usize) -> &mut [T] {
        let rows = self.get_row_range(now, steps);
        self.empty_from = self.empty_from.max(now + steps as Step);
        &mut T::downcast_mut(&mut self.sums)[rows]
    }

    /// Moves the row that is due at `now` into `sums`. Returns whether it may have been non-zero.
    #[inline(always)]
    pub fn drain_into(&mut self, now: Step, sums: &mut Accumulator) -> bool {
        if now < self.empty_from {
            let row = self.get_row_range(now, 1);
            by_width!(sums.element_type(), T => {
                let (current_cycle, previous_cycle) = T::downcast_mut(&mut self.sums).split_at_mut(self.step_count * self.slot_count);
                let due = current_cycle[row.clone()].iter_mut().zip(&mut previous_cycle[row]);
                for (sum, (a, b)) in T::downcast_mut(sums).iter_mut().zip(due) {
                    *sum = sum.plus(std::mem::take(a)).plus(std::mem::take(b));
                }
            });
        }
        now < self.empty_from
    }

    /// The first step after `now` at which something may be due.
    pub fn next_due_step(&self, now: Step) -> Step {
        if now + 1 < self.empty_from { now + 1 } else { NEVER }
    }
}
