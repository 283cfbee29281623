//! `all_to_all` and `one_to_one`.

use std::ops::Range;

use super::{CandidatePairs, ConnectionRule, RuleStatistics, TargetSampler};

pub(super) struct AllToAll(pub CandidatePairs);

impl ConnectionRule for AllToAll {
    fn compute_statistics(&self) -> RuleStatistics {
        let indegree = self.0.count_candidates(self.0.source_count) as f64;
        RuleStatistics::new(indegree * self.0.target_count as f64, indegree, false)
    }

    fn create_sampler(&self, _: Range<usize>) -> TargetSampler<'_> {
        let pairs = self.0;
        Box::new(move |target, _, edges| {
            edges.sources.extend(
                (0..pairs.count_candidates(pairs.source_count)).map(|index| pairs.get_candidate(target, index)),
            );
        })
    }
}

pub(super) struct OneToOne(pub CandidatePairs);

impl ConnectionRule for OneToOne {
    fn compute_statistics(&self) -> RuleStatistics {
        RuleStatistics::new(if self.0.autapses { self.0.target_count as f64 } else { 0.0 }, 1.0, false)
    }

    fn create_sampler(&self, _: Range<usize>) -> TargetSampler<'_> {
        Box::new(|target, _, edges| edges.sources.extend(self.0.autapses.then_some(target as u32)))
    }

    fn find_source_range(&self, targets: Range<usize>) -> Option<Range<usize>> {
        Some(targets)
    }
}
