//! Explicitly listed synapses: `edges` and `matrix`.

use std::ops::Range;
use std::sync::Arc;

use super::{CandidatePairs, ConnectionRule, RuleStatistics, TargetSampler, ValueBounds};
use crate::model::{EdgeList, Rule};
use crate::number::FixedPointArray;

/// The values in `range`, or the single value of a uniform array.
fn slice_values(numbers: &FixedPointArray, range: Range<usize>) -> FixedPointArray {
    FixedPointArray {
        numerators: numbers.numerators[if numbers.is_uniform() { 0..1 } else { range }].to_vec(),
        ..*numbers
    }
}

pub(super) struct EdgeListRule {
    pub pairs: CandidatePairs,
    pub list: Arc<EdgeList>,
}

impl EdgeListRule {
    /// The index of the first synapse onto `target` or a later one.
    fn find_first_edge(&self, target: usize) -> usize {
        self.list.targets.partition_point(|&earlier| (earlier as usize) < target)
    }
}

impl ConnectionRule for EdgeListRule {
    fn compute_statistics(&self) -> RuleStatistics {
        let EdgeList { sources, targets, weights, delays } = &*self.list;
        let count = sources
            .iter()
            .zip(targets)
            .filter(|&(&source, &target)| self.pairs.allows_pair(source as usize, target as usize))
            .count();
        let most_inputs = targets.chunk_by(|a, b| a == b).map(<[u32]>::len).max().unwrap_or(0);
        let delays = delays.as_ref().and_then(|delays| Some((*delays.iter().min()?, *delays.iter().max()?)));
        RuleStatistics {
            weight_bounds: ValueBounds::from_values(weights),
            delay_bounds: delays,
            ..RuleStatistics::new(count as f64, most_inputs as f64, false)
        }
    }

    fn create_sampler(&self, targets: Range<usize>) -> TargetSampler<'_> {
        let (list, mut next) = (&*self.list, self.find_first_edge(targets.start));
        Box::new(move |target, _, edges| {
            while list.targets.get(next) == Some(&(target as u32)) {
                if self.pairs.allows_pair(list.sources[next] as usize, target) {
                    edges.sources.push(list.sources[next]);
                    edges.weights.push(list.weights.numerator(next));
                    edges.delays.extend(list.delays.as_ref().map(|delays| delays[next]));
                }
                next += 1;
            }
        })
    }

    fn restrict_targets(&mut self, targets: Range<usize>) -> Option<Rule> {
        let (list, range) = (&*self.list, self.find_first_edge(targets.start)..self.find_first_edge(targets.end));
        self.list = Arc::new(EdgeList {
            sources: list.sources[range.clone()].to_vec(),
            targets: list.targets[range.clone()].to_vec(),
            delays: list.delays.as_ref().map(|delays| delays[range.clone()].to_vec()),
            weights: slice_values(&list.weights, range),
        });
        Some(Rule::Edges(self.list.clone()))
    }

    fn find_source_range(&self, targets: Range<usize>) -> Option<Range<usize>> {
        let sources = &self.list.sources[self.find_first_edge(targets.start)..self.find_first_edge(targets.end)];
        Some(sources.iter().min().zip(sources.iter().max()).map_or(0..0, |(&min, &max)| min as usize..max as usize + 1))
    }
}

pub(super) struct MatrixRule {
    pub pairs: CandidatePairs,
    pub weights: Arc<FixedPointArray>,
    /// The target of its first row.
    pub first_target: usize,
}

impl MatrixRule {
    fn iterate_row(&self, target: usize) -> impl Iterator<Item = (usize, i64)> {
        let row = (0..self.pairs.source_count).map(move |source| {
            (source, self.weights.numerator((target - self.first_target) * self.pairs.source_count + source))
        });
        row.filter(move |&(source, weight)| {
            (weight != 0 || self.pairs.keeps_zero_weights) && self.pairs.allows_pair(source, target)
        })
    }
}

impl ConnectionRule for MatrixRule {
    fn compute_statistics(&self) -> RuleStatistics {
        let degrees = (0..self.pairs.target_count).map(|target| self.iterate_row(target).count());
        let (count, most_inputs) = degrees.fold((0, 0), |(count, max), degree| (count + degree, degree.max(max)));
        RuleStatistics {
            weight_bounds: ValueBounds::from_values(&self.weights),
            ..RuleStatistics::new(count as f64, most_inputs as f64, false)
        }
    }

    fn create_sampler(&self, _: Range<usize>) -> TargetSampler<'_> {
        Box::new(|target, _, edges| {
            for (source, weight) in self.iterate_row(target) {
                edges.sources.push(source as u32);
                edges.weights.push(weight);
            }
        })
    }

    fn restrict_targets(&mut self, targets: Range<usize>) -> Option<Rule> {
        let cells = targets.start * self.pairs.source_count..targets.end * self.pairs.source_count;
        (self.weights, self.first_target) = (Arc::new(slice_values(&self.weights, cells)), targets.start);
        Some(Rule::Matrix(self.weights.clone()))
    }
}
