//! A Hebbian matrix as two low-rank products of bits: the overlaps m = ξ y, and then the input ξᵀ m − P y.
//!
//! The second takes four patterns at a time: a unit's four bits choose among the sixteen sums of their overlaps.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*, u8x16, u8x64, u16x32};

use super::{PullContext, PullStorage, Scratch};
use crate::signal::{Accumulator, BinaryLevels, HistoryView, SumElement};
use crate::simd::{Aligned, BLOCK_SIZE, Level};

/// The bytes of patterns whose lookups cannot overflow 16 bits.
const MAX_BYTES_PER_PASS: usize = 128;

pub(super) struct LowRank<T> {
    /// Each pattern over the whole source.
    patterns: Aligned<u64>,
    /// Σ ξ of each pattern.
    biases: Vec<i64>,
    /// For each block of the partition and each eight patterns, a byte for each target, in the order 0, 32, 1, 33, ….
    transposed_patterns: Aligned<[u8; BLOCK_SIZE]>,
    blocks: Range<usize>,
    weight: T,
    binary_levels: BinaryLevels,
    lag: u32,
    level: Level,
}

impl<T: SumElement> LowRank<T> {
    pub fn new(&PullContext { generator, link, lag, level, .. }: &PullContext, coding: BinaryLevels) -> Self {
        let (hebbian_patterns, multiplier) =
            generator.hebbian_patterns().zip(generator.shared_multiplier()).expect("the plan checked the rule");
        let (blocks, stride) = (link.partition.blocks.clone(), hebbian_patterns.unit_count.div_ceil(BLOCK_SIZE));
        let mut patterns = Aligned::zeroed(hebbian_patterns.pattern_count * stride);
        let byte_count = hebbian_patterns.pattern_count.div_ceil(8);
        let mut bytes = Aligned::<[u8; BLOCK_SIZE]>::zeroed(blocks.len() * byte_count);
        let mut biases = Vec::new();
        for (index, pattern) in hebbian_patterns.patterns().enumerate() {
            patterns[index * stride..][..stride].copy_from_slice(pattern);
            biases.push(
                2 * pattern.iter().map(|bits| i64::from(bits.count_ones())).sum::<i64>()
                    - hebbian_patterns.unit_count as i64,
            );
            for (block, bits) in pattern[blocks.clone()].iter().enumerate() {
                for (position, byte) in bytes[block * byte_count + index / 8].iter_mut().enumerate() {
                    *byte |= (bits >> (position / 2 + position % 2 * 32) & 1) as u8 * (1 << (index % 8));
                }
            }
        }
        Self {
            patterns,
            biases,
            transposed_patterns: bytes,
            blocks,
            weight: generator.create_weight_converter::<T>()(multiplier),
            binary_levels: coding,
            lag,
            level,
        }
    }

    #[inline(always)]
    fn multiply<S: Simd>(&self, simd: S, bits: &[u64], scratch: &mut [i64], sums: &mut [[T; BLOCK_SIZE]]) {
        let (count, BinaryLevels { off, on }) = (self.biases.len(), self.binary_levels);
        let byte_count = count.div_ceil(8);
        let (overlaps, tables) = scratch.split_at_mut(8 * byte_count);
        overlaps[count..].fill(0);
        let source = &bits[..self.patterns.len() / count];
        let active: u64 = source.iter().map(|bits| u64::from(bits.count_ones())).sum();
        for ((overlap, pattern), bias) in
            overlaps.iter_mut().zip(self.patterns.chunks_exact(source.len())).zip(&self.biases)
        {
            let both: u64 = pattern.iter().zip(source).map(|(a, b)| u64::from((a & b).count_ones())).sum();
            *overlap = off * bias + (on - off) * (2 * both as i64 - active as i64);
        }
        // Σ ξ m is twice the sum of the |m| whose sign the unit shares, less the sum of all |m|.
        let when_off =
            T::from_i64(-overlaps.iter().map(|m| m.abs()).sum::<i64>() - count as i64 * off).times(self.weight);
        let (when_on, twice) =
            (when_off.plus(T::from_i64(count as i64 * (off - on)).times(self.weight)), self.weight.plus(self.weight));
        for (sums, &target_bits) in sums.iter_mut().zip(&bits[self.blocks.clone()]) {
            (0..BLOCK_SIZE)
                .for_each(|i| sums[i] = sums[i].plus(if target_bits >> i & 1 == 1 { when_on } else { when_off }));
        }
        let groups = overlaps.as_chunks::<4>().0;
        let greatest = groups.iter().map(|group| group.iter().map(|m| m.unsigned_abs()).sum::<u64>()).fold(0, u64::max);
        let tables: &mut [[u8; 16]] = bytemuck::cast_slice_mut(tables);
        // The sums are looked up a byte at a time.
        for shift in (0..greatest.bit_width()).step_by(8) {
            for (table, group) in tables.iter_mut().zip(groups) {
                let mut shared = [0u64; 16];
                for (bit, &m) in group.iter().enumerate() {
                    (0..16).for_each(|i| shared[i] += if i >> bit & 1 == 1 { m.max(0) } else { -m.min(0) } as u64);
                }
                (0..16).for_each(|i| table[i] = (shared[i] >> shift) as u8);
            }
            let amount = T::from_i64(1 << shift).times(twice);
            for (bytes, sums) in self.transposed_patterns.chunks_exact(byte_count).zip(&mut *sums) {
                for (bytes, tables) in
                    bytes.chunks(MAX_BYTES_PER_PASS).zip(tables.as_chunks().0.chunks(MAX_BYTES_PER_PASS))
                {
                    let totals = sum_nibble_lookups(simd, bytes, tables);
                    (0..BLOCK_SIZE).for_each(|i| sums[i] = sums[i].plus(T::from_i64(totals[i].into()).times(amount)));
                }
            }
        }
    }
}

/// For each target, the sum of the table entries that the nibbles of its bytes select.
#[inline(always)]
fn sum_nibble_lookups<S: Simd>(simd: S, bytes: &[[u8; BLOCK_SIZE]], tables: &[[[u8; 16]; 2]]) -> [u16; BLOCK_SIZE] {
    // Two targets share a lane; the high one is also summed separately, so that it can be subtracted.
    let (mut both, mut high) = (u16x32::splat(simd, 0), u16x32::splat(simd, 0));
    for (bytes, tables) in bytes.iter().zip(tables) {
        let bytes: u16x32<S> = u8x64::load_array_ref(simd, bytes).bitcast();
        for (table, nibbles) in tables.iter().zip([bytes, bytes >> 4]) {
            let table = u8x64::block_splat(u8x16::load_array_ref(simd, table));
            let found: u16x32<S> = table.swizzle_dyn_within_blocks((nibbles & 0x0f0f).bitcast::<u8x64<S>>()).bitcast();
            (both, high) = (both + found, high + (found >> 8));
        }
    }
    bytemuck::cast([(both - (high << 8)).to_array(), high.to_array()])
}

impl<T: SumElement> PullStorage for LowRank<T> {
    fn add_input(&self, history_view: HistoryView, scratch: &mut Scratch, accumulator: &mut Accumulator, first: usize) {
        if history_view.get_source_step(self.lag).is_some() {
            let sums = &mut T::downcast_mut(accumulator).blocks_mut()[first / BLOCK_SIZE..][..self.blocks.len()];
            dispatch!(self.level, simd => {
                let scratch = scratch.get(12 * self.biases.len().div_ceil(8));
                self.multiply(simd, history_view.row(self.lag), scratch, sums)
            });
        }
    }
}
