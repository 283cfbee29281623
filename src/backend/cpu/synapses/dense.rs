//! A weight for each pair, from binary sources. An event adds a whole row, and several rows are added in one pass.

use std::marker::PhantomData;
use std::ops::Range;

use fearless_simd::dispatch;

use super::rows::{RowGenerator, Weight};
use super::{Delivery, PushStorage};
use crate::signal::SumElement;
use crate::simd::{Aligned, BLOCK_SIZE, Level, prefetch};

/// The rows that are added in one pass when they are not cached. The next batch is prefetched meanwhile.
const BATCH_ROWS: usize = 8;
/// The maximum size of a matrix that stays in the cache.
const MAX_CACHED_BYTES: usize = 1 << 18;

struct Dense<T, W> {
    blocks: Range<usize>,
    /// A row for each of `sources`.
    weights: Aligned<W>,
    sources: Range<usize>,
    scale: i64,
    level: Level,
    sum: PhantomData<T>,
}

pub(super) fn build<T: SumElement>(rows: &RowGenerator, level: Level) -> (Box<dyn PushStorage>, u64) {
    // Duplicate pairs add up, so only generating the synapses shows whether a type is wide enough.
    let fits = |limit: f64| (rows.max_weight <= limit).then_some(());
    let narrow = fits(i16::MAX.into()).and_then(|()| Dense::<T, i16>::build(rows, level));
    let middle = || fits(i32::MAX.into()).and_then(|()| Dense::<T, i32>::build(rows, level));
    narrow.or_else(middle).or_else(|| Dense::<T, i64>::build(rows, level)).expect("the grid keeps sums within 64 bits")
}

impl<T: SumElement, W: Weight<T> + Into<i64>> Dense<T, W> {
    fn build(rows: &RowGenerator, level: Level) -> Option<(Box<dyn PushStorage>, u64)> {
        let (sources, blocks) = (rows.bundle.sources.clone(), rows.bundle.blocks.clone());
        let mut weights = Aligned::<W>::zeroed(sources.len() * blocks.len() * BLOCK_SIZE);
        // Synapses are generated in target order, so each block of targets is filled in a buffer that stays in the
        // cache.
        let (mut column, mut current) = (vec![[W::zeroed(); BLOCK_SIZE]; sources.len()], 0);
        let (mut count, mut fits) = (0, true);
        let mut switch_block = |column: &mut [[W; BLOCK_SIZE]], old: usize, new: usize| {
            for (cells, row) in column.iter_mut().zip(weights.blocks_mut().chunks_exact_mut(blocks.len())) {
                row[old] = *cells;
                *cells = row[new];
            }
        };
        rows.for_each_synapse(|row, slot, weight, _| {
            if slot / BLOCK_SIZE != current {
                switch_block(&mut column, std::mem::replace(&mut current, slot / BLOCK_SIZE), slot / BLOCK_SIZE);
            }
            let cell = &mut column[row][slot % BLOCK_SIZE];
            let total = weight.wrapping_add((*cell).into());
            *cell = W::new(total);
            (count, fits) = (count + 1, fits & ((*cell).into() == total));
        });
        switch_block(&mut column, current, current);
        fits.then(|| {
            (Box::new(Self { blocks, weights, sources, scale: rows.scale, level, sum: PhantomData }) as _, count)
        })
    }

    #[inline(always)]
    fn add_rows(&self, sources: &[u32], prefetch_sources: &[u32], amount: T, sums: &mut [[T; BLOCK_SIZE]]) {
        let (weights, blocks, first) = (self.weights.blocks(), sums.len(), self.sources.start);
        for (block, sums) in sums.iter_mut().enumerate() {
            let mut total = [T::default(); BLOCK_SIZE];
            for &source in sources {
                // A source without a row falls outside the matrix.
                if let Some(row) = weights.get((source.wrapping_sub(first as u32) as usize) * blocks + block) {
                    (0..BLOCK_SIZE).for_each(|i| total[i] = total[i].plus(row[i].times(T::from_i64(1))));
                }
            }
            for &source in prefetch_sources {
                let offset = ((source.wrapping_sub(first as u32) as usize) * blocks + block) * BLOCK_SIZE;
                (0..size_of::<W>())
                    .for_each(|line| prefetch(&self.weights, offset + line * BLOCK_SIZE / size_of::<W>()));
            }
            (0..BLOCK_SIZE).for_each(|i| sums[i] = sums[i].plus(total[i].times(amount)));
        }
    }
}

impl<T: SumElement, W: Weight<T> + Into<i64>> PushStorage for Dense<T, W> {
    fn send_events(&self, sources: &[u32], amount: i64, delivery: &mut Delivery) {
        let (sums, amount) = (
            &mut T::downcast_mut(delivery.sums).blocks_mut()[self.blocks.clone()],
            T::from_i64(self.scale.wrapping_mul(amount)),
        );
        let batch = if size_of_val(&*self.weights) <= MAX_CACHED_BYTES { sources.len() } else { BATCH_ROWS };
        let mut rest = sources;
        while !rest.is_empty() {
            let sources;
            (sources, rest) = rest.split_at(batch.min(rest.len()));
            dispatch!(self.level, _simd => self.add_rows(sources, &rest[..BATCH_ROWS.min(rest.len())], amount, sums));
        }
        delivery.all_dirty = true;
    }
}
