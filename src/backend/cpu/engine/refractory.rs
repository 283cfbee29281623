//! The units of a partition that are in their refractory period.

use crate::backend::ArrayVisitor;
use crate::backend::cpu::plan::Partition;
use crate::number::{FixedPointArray, NEVER, Step};
use crate::signal::{DirtySet, TimingWheel, iterate_set_bits};
use crate::simd::{Aligned, BLOCK_SIZE};

pub(super) struct Refractory {
    /// A single shared period, or one for each unit of the partition.
    periods: Vec<Step>,
    /// For each block.
    pub blocked: Aligned<u64>,
    /// For each unit, the step at which it is released; 0 if it never fired or is never released.
    release_steps: Aligned<Step>,
    releases: TimingWheel<u32>,
    due_units: Vec<u32>,
    /// Whether any period is above 0.
    pub is_enabled: bool,
}

impl Refractory {
    pub fn new(periods: &FixedPointArray, partition: &Partition) -> Self {
        let range = if periods.is_uniform() { 0..1 } else { partition.units.clone() };
        let periods: Vec<Step> = periods.numerators[range].iter().map(|&period| period as Step).collect();
        let longest = periods.iter().copied().filter(|&period| period != NEVER).max().unwrap_or(0);
        Self {
            blocked: Aligned::zeroed(partition.blocks.len()),
            release_steps: Aligned::zeroed(partition.blocks.len() * BLOCK_SIZE),
            releases: TimingWheel::new(longest + 1),
            due_units: Vec::new(),
            is_enabled: periods.iter().any(|&period| period > 0),
            periods,
        }
    }

    /// Releases the units whose period ended with the previous step, and marks them dirty.
    #[inline]
    pub fn release_units(&mut self, step: Step, partition: &Partition, dirty_set: &mut DirtySet) {
        if self.is_enabled {
            self.releases.take_due(step, &mut self.due_units);
            // A clamp can make a blocked unit fire again, which postpones its release.
            for unit in
                self.due_units.iter().map(|&unit| unit as usize).filter(|&unit| self.release_steps[unit] == step)
            {
                self.blocked[unit / BLOCK_SIZE] &= !(1 << (unit % BLOCK_SIZE));
                dirty_set.mark_unit(partition.first_block * BLOCK_SIZE + unit);
            }
        }
    }

    /// Blocks the units of a block that are on at a step.
    #[inline(always)]
    pub fn register_spikes(&mut self, step: Step, block: usize, on: u64) {
        if self.is_enabled && on != 0 {
            self.start_periods(step, block, on);
        }
    }

    fn start_periods(&mut self, step: Step, block: usize, on: u64) {
        for unit in iterate_set_bits(on).map(|bit| block * BLOCK_SIZE + bit) {
            let period = self.periods[if self.periods.len() == 1 { 0 } else { unit }];
            self.blocked[block] |= u64::from(period > 0) << (unit % BLOCK_SIZE);
            if period > 0 && period != NEVER {
                self.release_steps[unit] = step + period + 1;
                self.releases.push(step, period + 1, unit as u32);
            }
        }
    }

    /// Whether every unit fires only once.
    #[inline(always)]
    pub fn is_permanent(&self) -> bool {
        self.periods == [NEVER]
    }

    /// The first step after `step` at which a unit is released.
    #[inline]
    pub fn next_event_step(&self, step: Step) -> Step {
        self.releases.next_due_step(step)
    }

    pub fn visit_state(&mut self, visit: ArrayVisitor) {
        visit("blocked", &mut self.blocked);
        visit("free_at", &mut self.release_steps);
    }

    /// Schedules the releases of a state that was restored at `step`.
    pub fn reschedule_releases(&mut self, step: Step) {
        for (unit, &free_at) in self.release_steps.iter().enumerate().filter(|&(_, &free_at)| free_at > step) {
            self.releases.push(step, free_at - step, unit as u32);
        }
    }
}
