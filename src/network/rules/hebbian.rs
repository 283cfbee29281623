//! Hopfield's rule: w_ij = Σ ξ_i ξ_j / N over the patterns, and w_ii = 0.

use std::ops::Range;
use std::sync::OnceLock;

use rand::Rng;

use super::{ConnectionRule, RuleStatistics, TargetSampler, ValueBounds};
use crate::model::Patterns;
use crate::number::{RngKey, to_probability_threshold};
use crate::signal::{block_mask, iterate_set_bits, pack_bits};
use crate::simd::BLOCK_SIZE;

/// The patterns of a Hebbian projection.
pub(crate) struct HebbianPatterns {
    pub unit_count: usize,
    pub pattern_count: usize,
    definition: Patterns,
    key: RngKey,
    by_pattern: OnceLock<Vec<u64>>,
    by_unit: OnceLock<Vec<u64>>,
}

impl HebbianPatterns {
    pub(super) fn new(patterns: &Patterns, units: usize, key: RngKey) -> Self {
        let count = match patterns {
            Patterns::Explicit(bits) => bits.len() / units,
            Patterns::Random(count) => *count,
        };
        Self {
            unit_count: units,
            pattern_count: count,
            definition: patterns.clone(),
            key,
            by_pattern: OnceLock::new(),
            by_unit: OnceLock::new(),
        }
    }

    /// Each pattern as blocks of bits, with 1 for +1.
    pub fn patterns(&self) -> std::slice::ChunksExact<'_, u64> {
        let blocks = self.unit_count.div_ceil(BLOCK_SIZE);
        let bits = self.by_pattern.get_or_init(|| match &self.definition {
            Patterns::Explicit(bits) => bits
                .chunks(self.unit_count)
                .flat_map(|pattern| pack_bits(self.unit_count, |unit| pattern[unit]))
                .collect(),
            Patterns::Random(count) => {
                let mut rng = self.key.with_name("patterns").create_rng();
                (0..count * blocks).map(|index| rng.next_u64() & block_mask(self.unit_count, index % blocks)).collect()
            }
        });
        bits.chunks_exact(blocks)
    }

    /// Pattern `index` modulo the pattern count, as 0 and 1, with each unit flipped with probability `flip`.
    pub fn create_cue(&self, index: usize, key: RngKey, flip: f64) -> Vec<i64> {
        let (mut cue, flip) = (Vec::with_capacity(self.unit_count + BLOCK_SIZE), to_probability_threshold(flip));
        for (block, &bits) in self.patterns().nth(index % self.pattern_count).into_iter().flatten().enumerate() {
            let random = key.generate_block(0, block);
            cue.extend((0..BLOCK_SIZE).map(|bit| (bits >> bit & 1) as i64 ^ i64::from(random[bit] / 2 < flip)));
        }
        cue.truncate(self.unit_count);
        cue
    }

    /// For each unit, its bit in every pattern.
    pub fn by_unit(&self) -> std::slice::ChunksExact<'_, u64> {
        let stride = self.pattern_count.div_ceil(BLOCK_SIZE);
        let bits = self.by_unit.get_or_init(|| {
            let mut bits = vec![0; self.unit_count * stride];
            for (index, pattern) in self.patterns().enumerate() {
                for unit in pattern
                    .iter()
                    .enumerate()
                    .flat_map(|(block, &bits)| iterate_set_bits(bits).map(move |bit| block * BLOCK_SIZE + bit))
                {
                    bits[unit * stride + index / BLOCK_SIZE] |= 1 << (index % BLOCK_SIZE);
                }
            }
            bits
        });
        bits.chunks_exact(stride)
    }
}

impl ConnectionRule for HebbianPatterns {
    fn compute_statistics(&self) -> RuleStatistics {
        let weights = ValueBounds {
            min: -(self.pattern_count as i64),
            max: self.pattern_count as i64,
            denominator: self.unit_count as i128,
        };
        let indegree = (self.unit_count - 1) as f64;
        RuleStatistics {
            weight_bounds: weights,
            ..RuleStatistics::new(self.unit_count as f64 * indegree, indegree, false)
        }
    }

    fn create_sampler(&self, _: Range<usize>) -> TargetSampler<'_> {
        Box::new(|target, _, edges| {
            let target_bits = self.by_unit().nth(target).expect("a unit of the population");
            for (source, source_bits) in self.by_unit().enumerate().filter(|&(source, _)| source != target) {
                let disagreements: u32 = target_bits.iter().zip(source_bits).map(|(a, b)| (a ^ b).count_ones()).sum();
                edges.sources.push(source as u32);
                edges.weights.push(self.pattern_count as i64 - 2 * i64::from(disagreements));
            }
        })
    }

    fn hebbian_patterns(&self) -> Option<&HebbianPatterns> {
        Some(self)
    }
}
