//! Binary units of which only the few with the largest u may be on.

use fearless_simd::{dispatch, prelude::*};

use super::StepContext;
use super::binary::{BinaryState, UpdateScheme};
use crate::number::RngKey;
use crate::signal::iterate_set_bits;
use crate::simd::BLOCK_SIZE;

pub(super) struct Winners {
    winner_count: usize,
    tie_break_key: RngKey,
    /// The units that would be on, each with its sort key: the smallest keys win.
    candidates: Vec<(i64, u32)>,
    /// The random tie-breaker and the index of each unit that ties with the last winner.
    tied_units: Vec<(u32, u32)>,
    output_bits: Vec<u64>,
    /// Whether the next step may have other winners on the same input.
    needs_update: bool,
}

impl Winners {
    pub fn new(count: usize, tie_breakers: RngKey) -> Self {
        Self {
            winner_count: count,
            tie_break_key: tie_breakers,
            candidates: Vec::new(),
            tied_units: Vec::new(),
            output_bits: Vec::new(),
            needs_update: false,
        }
    }

    #[inline(always)]
    fn find_candidates<S: Simd>(&mut self, simd: S, state: &BinaryState, context: &StepContext) {
        let rule = &state.rule;
        self.candidates.clear();
        for block in 0..context.partition.blocks.len() {
            let excluded = state.refractory.blocked[block]
                | context.clamp.get_clamped_bits(block)
                | rule.find_vetoed_units(simd, context.accumulators, context.first_slot(block));
            let excited = state.find_excited_units(simd, context, block, context.valid_mask(block) & !excluded);
            if excited != 0 {
                let sort_keys = rule.compute_sort_keys(context.accumulators, block, context.first_slot(block));
                self.candidates
                    .extend(iterate_set_bits(excited).map(|bit| (sort_keys[bit], (block * BLOCK_SIZE + bit) as u32)));
            }
        }
    }

    /// Retains only the winners among the candidates. Returns whether a tie was broken randomly.
    fn select_winners(&mut self, context: &StepContext) -> bool {
        if self.candidates.len() <= self.winner_count {
            return false;
        }
        let last_key = self.candidates.select_nth_unstable_by_key(self.winner_count - 1, |&(sort_key, _)| sort_key).1.0;
        self.tied_units.clear();
        self.tied_units
            .extend(self.candidates.iter().filter(|(sort_key, _)| *sort_key == last_key).map(|&(_, unit)| (0, unit)));
        self.candidates.retain(|(sort_key, _)| *sort_key < last_key);
        let open_count = self.winner_count - self.candidates.len();
        let breaks_tie = self.tied_units.len() > open_count;
        if breaks_tie {
            self.tied_units.sort_unstable();
            for units in self.tied_units.chunk_by_mut(|a, b| a.1 as usize / BLOCK_SIZE == b.1 as usize / BLOCK_SIZE) {
                let tie_breakers = self.tie_break_key.generate_block(context.step, units[0].1 as usize / BLOCK_SIZE);
                units
                    .iter_mut()
                    .for_each(|(tie_breaker, unit)| *tie_breaker = tie_breakers[*unit as usize % BLOCK_SIZE]);
            }
            self.tied_units.select_nth_unstable(open_count);
        }
        self.candidates.extend(self.tied_units[..open_count].iter().map(|&(_, unit)| (last_key, unit)));
        breaks_tie
    }
}

impl UpdateScheme for Winners {
    fn update(&mut self, state: &mut BinaryState, context: &mut StepContext) -> bool {
        context.collect_dirty_blocks(false, &mut state.dirty_blocks);
        if !(context.all_dirty || self.needs_update || state.rule.inverse_temperature.is_some())
            && state.dirty_blocks.is_empty()
        {
            return false;
        }
        dispatch!(context.level, simd => self.find_candidates(simd, state, context));
        self.needs_update = self.select_winners(context);
        self.output_bits.clear();
        self.output_bits.resize(context.partition.blocks.len(), 0);
        self.candidates.iter().for_each(|&(_, unit)| self.output_bits[unit as usize / BLOCK_SIZE] |= 1 << (unit % 64));
        for (block, &on) in self.output_bits.iter().enumerate() {
            self.needs_update |= state.write_output(context, block, on) != 0 && state.refractory.is_enabled;
        }
        // A unit that holds at a tie is a candidate only while it is on.
        self.needs_update |= !context.output.changes.is_empty();
        self.needs_update
    }
}
