//! All to all with one weight: every target gets the same sum of the outputs, less its own if it has no autapse.

use std::ops::Range;

use fearless_simd::dispatch;

use super::{PullContext, PullStorage, Scratch};
use crate::model::Net;
use crate::signal::{Accumulator, BinaryLevels, HistoryView, SumElement};
use crate::simd::{BLOCK_SIZE, Level};

pub(super) struct Uniform<T> {
    source_count: usize,
    blocks: Range<usize>,
    weight: T,
    autapses: bool,
    /// If the sources are binary.
    binary_levels: Option<BinaryLevels>,
    is_quadratic: bool,
    lag: u32,
    level: Level,
}

impl<T: SumElement> Uniform<T> {
    pub fn new(
        &PullContext { generator, link, net, autapses, lag, level }: &PullContext,
        coding: Option<BinaryLevels>,
    ) -> Self {
        let weight =
            generator.create_weight_converter::<T>()(generator.shared_weight().expect("the plan checked the rule"));
        let quadratic = matches!(net, Net::Quadratic);
        Self {
            source_count: generator.source_count,
            blocks: link.partition.blocks.clone(),
            weight,
            autapses,
            binary_levels: coding,
            is_quadratic: quadratic,
            lag,
            level,
        }
    }

    #[inline(always)]
    fn add_binary_total(&self, bits: &[u64], BinaryLevels { off, on }: BinaryLevels, sums: &mut [[T; BLOCK_SIZE]]) {
        let active: u64 =
            bits[..self.source_count.div_ceil(BLOCK_SIZE)].iter().map(|bits| u64::from(bits.count_ones())).sum();
        let total = off * self.source_count as i64 + (on - off) * active as i64;
        let [when_off, when_on] = [off, on]
            .map(|self_input| T::from_i64(if self.autapses { total } else { total - self_input }).times(self.weight));
        for (sums, block) in sums.iter_mut().zip(self.blocks.clone()) {
            let self_input = if self.autapses { 0 } else { bits[block] };
            (0..BLOCK_SIZE)
                .for_each(|i| sums[i] = sums[i].plus(if self_input >> i & 1 == 1 { when_on } else { when_off }));
        }
    }

    /// Adds the sum of the sources before each target to that of those after it. Subtracting a unit's own output from
    /// the total would cause catastrophic cancellation where that output dominates.
    fn add_value_total(&self, values: &[T::Value], before: &mut [T], sums: &mut [T]) {
        let term = |&x: &T::Value| {
            if self.is_quadratic { T::from_output(x).times(T::from_output(x)) } else { T::from_output(x) }
        };
        // Block by block, which keeps the running sums short.
        let blocks = values[..self.source_count].chunks(BLOCK_SIZE);
        let totals: Vec<T> = blocks.clone().map(|block| block.iter().map(term).fold(T::default(), T::plus)).collect();
        let total = totals.iter().zip(before.iter_mut()).fold(T::default(), |sum, (&block, before)| {
            *before = sum;
            sum.plus(block)
        });
        if self.autapses {
            return sums[..self.blocks.len() * BLOCK_SIZE]
                .iter_mut()
                .for_each(|sum| *sum = sum.plus(total.times(self.weight)));
        }
        let mut after = T::default();
        for (index, block) in blocks.enumerate().skip(self.blocks.start).rev() {
            if self.blocks.contains(&index) {
                let (mut others, mut prefix, mut suffix) = ([T::default(); BLOCK_SIZE], before[index], after);
                for (other, x) in others.iter_mut().zip(block) {
                    (*other, prefix) = (prefix, prefix.plus(term(x)));
                }
                for ((sum, other), x) in
                    sums[(index - self.blocks.start) * BLOCK_SIZE..].iter_mut().zip(others).zip(block).rev()
                {
                    (*sum, suffix) = (sum.plus(other.plus(suffix).times(self.weight)), suffix.plus(term(x)));
                }
            }
            after = after.plus(totals[index]);
        }
    }
}

impl<T: SumElement> PullStorage for Uniform<T> {
    fn add_input(&self, history_view: HistoryView, scratch: &mut Scratch, accumulator: &mut Accumulator, first: usize) {
        let sums = &mut T::downcast_mut(accumulator)[first..];
        match self.binary_levels {
            _ if history_view.get_source_step(self.lag).is_none() => {}
            Some(binary_levels) => {
                dispatch!(self.level, _simd => {
                    self.add_binary_total(history_view.row(self.lag), binary_levels, sums.as_chunks_mut().0)
                })
            }
            None => self.add_value_total(
                history_view.row(self.lag),
                scratch.get(self.source_count.div_ceil(BLOCK_SIZE)),
                sums,
            ),
        }
    }
}
