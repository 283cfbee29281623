//! A bit for each pair, for synapses that share a weight. Events are counted for 512 targets at a time: in bit planes
//! by carry-save adders, and the carries in bytes.

use std::marker::PhantomData;
use std::ops::Range;

use fearless_simd::{dispatch, mask8x64, prelude::*, u8x64, u64x8};

use super::rows::{RowGenerator, iterate_row_indices};
use super::{Delivery, PushStorage};
use crate::signal::SumElement;
use crate::simd::{Aligned, BLOCK_SIZE, Level, prefetch};

/// The blocks in a cache line, which are counted in parallel.
const BLOCKS_PER_CACHE_LINE: usize = 8;

struct BitMatrix<T> {
    first_source: usize,
    blocks: Range<usize>,
    /// The cache lines in a row.
    lines_per_row: usize,
    bits: Aligned<[u64; BLOCKS_PER_CACHE_LINE]>,
    /// A slot for each further occurrence of a duplicate pair, in CSR form with the row offsets below.
    duplicate_slots: Vec<u32>,
    duplicate_offsets: Vec<u32>,
    weight: i64,
    level: Level,
    sum: PhantomData<T>,
}

pub(super) fn build<T: SumElement>(rows: &RowGenerator, level: Level) -> (Box<dyn PushStorage>, u64) {
    let (sources, blocks) = (rows.bundle.sources.clone(), rows.bundle.blocks.clone());
    let lines = blocks.len().div_ceil(BLOCKS_PER_CACHE_LINE);
    let (mut bits, mut repeats, mut count) = (Aligned::zeroed(sources.len() * lines), Vec::new(), 0);
    let cells = bits.as_flattened_mut();
    rows.for_each_synapse(|row, slot, _, _| {
        let (cell, bit): (&mut u64, _) =
            (&mut cells[row * lines * BLOCKS_PER_CACHE_LINE + slot / BLOCK_SIZE], 1 << (slot % BLOCK_SIZE));
        if *cell & bit != 0 {
            repeats.push((row as u32, slot as u32));
        }
        (*cell, count) = (*cell | bit, count + 1);
    });
    repeats.sort_unstable();
    let starts = (0..=sources.len())
        .map(|row| repeats.partition_point(|&(earlier, _)| (earlier as usize) < row) as u32)
        .collect();
    let repeats = repeats.into_iter().map(|(_, slot)| slot).collect();
    let (first_source, weight) = (sources.start, rows.scale);
    (
        Box::new(BitMatrix::<T> {
            first_source,
            blocks,
            lines_per_row: lines,
            bits,
            duplicate_slots: repeats,
            duplicate_offsets: starts,
            weight,
            level,
            sum: PhantomData,
        }),
        count,
    )
}

/// Adds to the count of each target whose bit is set.
#[inline(always)]
fn increment_counts<S: Simd>(
    simd: S,
    counts: &mut [u8x64<S>; BLOCKS_PER_CACHE_LINE],
    bits: &[u64; BLOCKS_PER_CACHE_LINE],
    increment: u8,
) {
    for (count, &targets) in counts.iter_mut().zip(bits) {
        *count = mask8x64::from_bitmask(simd, targets).select(*count + increment, *count);
    }
}

impl<T: SumElement> BitMatrix<T> {
    /// A cache line of a row. Prefetches a later line, which is needed next.
    #[inline(always)]
    fn load_cache_line(&self, row: u32, line: usize) -> &[u64; BLOCKS_PER_CACHE_LINE] {
        let index = row as usize * self.lines_per_row + line;
        prefetch(&self.bits, index + 2);
        &self.bits[index]
    }

    #[inline(always)]
    fn accumulate_rows<S: Simd>(&self, simd: S, rows: &[u32], amount: T, sums: &mut [[T; BLOCK_SIZE]]) {
        let (row_groups, rest) = rows.as_chunks::<8>();
        for (line, sums) in sums.chunks_mut(BLOCKS_PER_CACHE_LINE).enumerate() {
            let (mut counts, mut digits) = ([u8x64::splat(simd, 0); BLOCKS_PER_CACHE_LINE], [u64x8::splat(simd, 0); 3]);
            for row_group in row_groups {
                let mut carries = [u64x8::splat(simd, 0); 8];
                for (carry, &row) in carries.iter_mut().zip(row_group) {
                    *carry = u64x8::load_array_ref(simd, self.load_cache_line(row, line));
                }
                for (digit, pairs) in digits.iter_mut().zip([4, 2, 1]) {
                    for pair in 0..pairs {
                        let (a, b) = (carries[2 * pair], carries[2 * pair + 1]);
                        (*digit, carries[pair]) = (a ^ b ^ *digit, (a & b) | ((a ^ b) & *digit));
                    }
                }
                increment_counts(simd, &mut counts, &carries[0].to_array(), 8);
            }
            for (digit, increment) in digits.into_iter().zip([1, 2, 4]).filter(|_| !row_groups.is_empty()) {
                increment_counts(simd, &mut counts, &digit.to_array(), increment);
            }
            for &row in rest {
                increment_counts(simd, &mut counts, self.load_cache_line(row, line), 1);
            }
            let mut bytes = [[0; BLOCK_SIZE]; BLOCKS_PER_CACHE_LINE];
            for (count, bytes) in counts.into_iter().zip(&mut bytes) {
                count.store_array(bytes);
            }
            for (sums, counts) in sums.iter_mut().zip(&bytes) {
                (0..BLOCK_SIZE).for_each(|i| sums[i] = sums[i].plus(T::from_i64(counts[i].into()).times(amount)));
            }
        }
    }
}

impl<T: SumElement> PushStorage for BitMatrix<T> {
    fn send_events(&self, sources: &[u32], amount: i64, delivery: &mut Delivery) {
        let (sums, amount) = (
            &mut T::downcast_mut(delivery.sums).blocks_mut()[self.blocks.clone()],
            T::from_i64(self.weight.wrapping_mul(amount)),
        );
        let mut batch = [0; 128];
        for sources in sources.chunks(batch.len()) {
            let rows = iterate_row_indices(sources, self.first_source, self.duplicate_offsets.len() - 1);
            let count = batch.iter_mut().zip(rows).map(|(entry, row)| *entry = row as u32).count();
            for &row in &batch[..count] {
                (0..2).for_each(|line| prefetch(&self.bits, row as usize * self.lines_per_row + line));
            }
            for &row in &batch[..count] {
                let (first, end) =
                    (self.duplicate_offsets[row as usize] as usize, self.duplicate_offsets[row as usize + 1] as usize);
                (first..end).step_by(16).chain([end]).take(8).for_each(|index| prefetch(&self.duplicate_slots, index));
            }
            dispatch!(self.level, simd => self.accumulate_rows(simd, &batch[..count], amount, sums));
            let sums = sums.as_flattened_mut();
            for &row in &batch[..count] {
                for &slot in &self.duplicate_slots
                    [self.duplicate_offsets[row as usize] as usize..self.duplicate_offsets[row as usize + 1] as usize]
                {
                    sums[slot as usize] = sums[slot as usize].plus(amount);
                }
            }
            delivery.all_dirty = true;
        }
    }
}
