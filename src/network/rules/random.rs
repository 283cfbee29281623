//! The random rules of Senk et al. 2022.

use std::ops::Range;
use std::sync::OnceLock;

use rand::RngExt;
use rand_distr::{Binomial, Exp1};

use super::{CandidatePairs, ConnectionRule, RuleStatistics, Stream, TargetSampler};
use crate::model::Rule;
use crate::number::RngKey;
use crate::simd::BLOCK_SIZE;
use crate::system::cancellation::check_cancellation;

/// A bound that a random count with this mean exceeds with probability below 10^−30 (Bernstein's inequality).
fn compute_tail_bound(mean: f64) -> f64 {
    mean + 12.0 * mean.sqrt() + 48.0
}

/// Samples a unit's partners, with or without replacement.
struct PartnerSampler {
    pairs: CandidatePairs,
    candidate_count: u32,
    selected_bits: Vec<u64>,
}

impl PartnerSampler {
    fn new(pairs: CandidatePairs, units: usize) -> Self {
        Self {
            pairs,
            candidate_count: pairs.count_candidates(units) as u32,
            selected_bits: vec![0; if pairs.multapses { 0 } else { units.div_ceil(BLOCK_SIZE) }],
        }
    }

    fn sample_partners(&mut self, unit: usize, count: usize, stream: &mut Stream, partners: &mut Vec<u32>) {
        // Local copies stay in registers.
        let (first, mut rng, candidate_count, selected_bits) =
            (partners.len(), stream.clone(), self.candidate_count, &mut self.selected_bits[..]);
        if self.pairs.multapses {
            partners.extend((0..count).map(|_| rng.random_range(0..candidate_count)));
        } else {
            // Floyd's algorithm: one sample for each partner, however full the set gets.
            partners.extend((candidate_count - count as u32..candidate_count).map(|last| {
                let sampled = rng.random_range(0..last + 1);
                let index = if selected_bits[sampled as usize / BLOCK_SIZE] >> (sampled % 64) & 1 == 1 {
                    last
                } else {
                    sampled
                };
                selected_bits[index as usize / BLOCK_SIZE] |= 1 << (index % 64);
                index
            }));
            partners[first..].iter().for_each(|&index| selected_bits[index as usize / BLOCK_SIZE] = 0);
        }
        partners[first..].iter_mut().for_each(|index| *index = self.pairs.get_candidate(unit, *index as usize));
        *stream = rng;
    }
}

pub(super) struct Bernoulli {
    pub pairs: CandidatePairs,
    pub probability: f64,
}

impl ConnectionRule for Bernoulli {
    fn compute_statistics(&self) -> RuleStatistics {
        let candidate_count = self.pairs.count_candidates(self.pairs.source_count) as f64;
        let mean = candidate_count * self.probability;
        RuleStatistics::new(mean * self.pairs.target_count as f64, compute_tail_bound(mean).min(candidate_count), true)
    }

    fn create_sampler(&self, _: Range<usize>) -> TargetSampler<'_> {
        // The gaps between synapses are geometric: the floor of an exponential.
        let mean_gap = -1.0 / libm::log1p(-self.probability);
        let candidate_count =
            if self.probability > 0.0 { self.pairs.count_candidates(self.pairs.source_count) } else { 0 };
        Box::new(move |target, rng, edges| {
            let mut gap = || (rng.sample::<f64, _>(Exp1) * mean_gap) as u32 as usize;
            let mut index = gap();
            while index < candidate_count {
                edges.sources.push(self.pairs.get_candidate(target, index));
                index += 1 + gap();
            }
        })
    }
}

pub(super) struct FixedIndegree {
    pub pairs: CandidatePairs,
    pub degree: usize,
}

impl ConnectionRule for FixedIndegree {
    fn compute_statistics(&self) -> RuleStatistics {
        RuleStatistics::new(self.degree as f64 * self.pairs.target_count as f64, self.degree as f64, true)
    }

    fn create_sampler(&self, _: Range<usize>) -> TargetSampler<'_> {
        let mut sampler = PartnerSampler::new(self.pairs, self.pairs.source_count);
        Box::new(move |target, rng, edges| sampler.sample_partners(target, self.degree, rng, &mut edges.sources))
    }
}

pub(super) struct FixedOutdegree {
    pairs: CandidatePairs,
    degree: usize,
    key: RngKey,
    /// The targets that may be requested.
    target_range: Range<usize>,
    /// CSR offsets and sources, by target. Sampling is per source, so one target's sources cannot be generated alone.
    by_target: OnceLock<(Vec<usize>, Vec<u32>)>,
}

impl FixedOutdegree {
    pub fn new(pairs: CandidatePairs, degree: usize, key: RngKey) -> Self {
        Self {
            pairs,
            degree,
            key: key.with_name("source"),
            target_range: 0..pairs.target_count,
            by_target: OnceLock::new(),
        }
    }

    fn for_each_pair(&self, mut visit: impl FnMut(u32, usize)) {
        let (mut sampler, mut partners) = (PartnerSampler::new(self.pairs, self.pairs.target_count), Vec::new());
        for source in 0..self.pairs.source_count {
            check_cancellation();
            sampler.sample_partners(
                source,
                self.degree,
                &mut self.key.with_index(source as u64).create_rng(),
                &mut partners,
            );
            let targets = partners.drain(..).map(|target| target as usize);
            targets.filter(|target| self.target_range.contains(target)).for_each(|target| visit(source as u32, target));
        }
    }

    fn sort_by_target(&self) -> (Vec<usize>, Vec<u32>) {
        let mut starts = vec![0; self.pairs.target_count + 1];
        self.for_each_pair(|_, target| starts[target + 1] += 1);
        let mut sources =
            vec![0; starts[1..].iter_mut().fold(0, |start, count| start + std::mem::replace(count, start))];
        self.for_each_pair(|source, target| {
            sources[starts[target + 1]] = source;
            starts[target + 1] += 1;
        });
        (starts, sources)
    }
}

impl ConnectionRule for FixedOutdegree {
    fn compute_statistics(&self) -> RuleStatistics {
        let count = self.degree as f64 * self.pairs.source_count as f64;
        RuleStatistics::new(count, compute_tail_bound(count / self.pairs.target_count as f64).min(count), true)
    }

    fn create_sampler(&self, _: Range<usize>) -> TargetSampler<'_> {
        let (starts, sources) = self.by_target.get_or_init(|| self.sort_by_target());
        Box::new(|target, _, edges| edges.sources.extend(&sources[starts[target]..starts[target + 1]]))
    }

    fn release_cache(&mut self) {
        self.by_target.take();
    }

    fn restrict_targets(&mut self, targets: Range<usize>) -> Option<Rule> {
        self.target_range = targets;
        None
    }
}

pub(super) struct FixedTotal {
    pairs: CandidatePairs,
    total: u64,
    key: RngKey,
    degrees: OnceLock<Vec<u64>>,
}

impl FixedTotal {
    pub fn new(pairs: CandidatePairs, total: u64, key: RngKey) -> Self {
        Self { pairs, total, key, degrees: OnceLock::new() }
    }

    /// Distributes the total among the targets, which then sample their sources independently.
    fn sample_indegrees(&self) -> Vec<u64> {
        let (mut rng, targets) = (self.key.with_name("degrees").create_rng(), self.pairs.target_count);
        if self.pairs.multapses {
            let mut remaining = self.total;
            let sample_degree = |target: usize| {
                let degree =
                    rng.sample(Binomial::new(remaining, 1.0 / (targets - target) as f64).expect("a probability"));
                remaining -= degree;
                degree
            };
            return (0..targets).map(sample_degree).collect();
        }
        // Sampling without replacement: a target is selected in proportion to its remaining pairs. Above half of all
        // pairs, it is faster to sample the complement.
        let candidate_count = self.pairs.count_candidates(self.pairs.source_count) as u64;
        let sample_count = self.total.min(candidate_count * targets as u64 - self.total);
        let (mut degrees, mut sampled) = (vec![0; targets], 0);
        while sampled < sample_count {
            let degree = &mut degrees[rng.random_range(0..targets as u32) as usize];
            let is_free = u64::from(rng.random_range(0..candidate_count) >= *degree);
            (*degree, sampled) = (*degree + is_free, sampled + is_free);
        }
        if sample_count != self.total {
            degrees.iter_mut().for_each(|degree| *degree = candidate_count - *degree);
        }
        degrees
    }
}

impl ConnectionRule for FixedTotal {
    fn compute_statistics(&self) -> RuleStatistics {
        let count = self.total as f64;
        RuleStatistics::new(count, compute_tail_bound(count / self.pairs.target_count as f64).min(count), true)
    }

    fn create_sampler(&self, _: Range<usize>) -> TargetSampler<'_> {
        let (degrees, mut sampler) = (
            self.degrees.get_or_init(|| self.sample_indegrees()),
            PartnerSampler::new(self.pairs, self.pairs.source_count),
        );
        Box::new(move |target, rng, edges| {
            sampler.sample_partners(target, degrees[target] as usize, rng, &mut edges.sources)
        })
    }
}
