//! Sorts an edge list: first into buckets of adjacent targets, and then each bucket within the cache.

use bytemuck::Pod;
use rayon::prelude::*;

use super::EdgeList;
use crate::simd::Aligned;

/// The mean number of synapses per bucket, unless that gives more buckets than the cache can hold write cursors for.
const MEAN_BUCKET_SIZE: usize = 1 << 13;
const MAX_BUCKETS: usize = 1 << 11;

impl EdgeList {
    /// Sorts into the order that [`EdgeList`] guarantees, and keeps a single weight if all are equal.
    pub(super) fn into_sorted(mut self) -> Self {
        if self.weights.numerators.iter().all(|&numerator| numerator == self.weights.numerators[0]) {
            self.weights.numerators = vec![self.weights.numerators[0]];
        }
        let numerators = if self.weights.numerators.len() == 1 { &mut [] } else { &mut self.weights.numerators[..] };
        let (sources, targets, delays) =
            (&mut self.sources[..], &mut self.targets[..], self.delays.as_deref_mut().unwrap_or_default());
        let buckets = Buckets::new(targets);
        if !targets.is_sorted() && buckets.starts.len() > 2 {
            rayon::join(
                || buckets.scatter_in_place(targets, numerators),
                || [&mut *sources, &mut *delays].map(|column| buckets.scatter_in_place(targets, column)),
            );
            let arranged = buckets.scatter_column(targets, targets);
            targets.copy_from_slice(&arranged);
        }
        EdgeColumns { sources, targets, delays, numerators }.sort_buckets(&buckets.starts);
        self
    }
}

struct Buckets {
    /// The number of low bits of a target that the bucket index ignores.
    shift: u32,
    /// The start index of each bucket, followed by the total count.
    starts: Vec<usize>,
}

impl Buckets {
    fn new(targets: &[u32]) -> Self {
        let last = targets.iter().copied().max().unwrap_or(0) as usize;
        let shift = (last / (targets.len() / MEAN_BUCKET_SIZE).clamp(1, MAX_BUCKETS) + 1).next_power_of_two().ilog2();
        let mut starts = vec![0; (last >> shift) + 2];
        targets.iter().for_each(|&target| starts[(target as usize >> shift) + 1] += 1);
        (1..starts.len()).for_each(|bucket| starts[bucket] += starts[bucket - 1]);
        Self { shift, starts }
    }

    fn scatter_column<T: Pod>(&self, targets: &[u32], column: &[T]) -> Aligned<T> {
        let (mut arranged, mut cursors) = (Aligned::zeroed(column.len()), self.starts.clone());
        for (&value, &target) in column.iter().zip(targets) {
            let cursor = &mut cursors[target as usize >> self.shift];
            (arranged[*cursor], *cursor) = (value, *cursor + 1);
        }
        arranged
    }

    fn scatter_in_place<T: Pod>(&self, targets: &[u32], column: &mut [T]) {
        let arranged = self.scatter_column(targets, column);
        column.copy_from_slice(&arranged);
    }
}

/// A slice of an edge list. `delays` and `numerators` may be empty.
struct EdgeColumns<'a> {
    sources: &'a mut [u32],
    targets: &'a mut [u32],
    delays: &'a mut [u32],
    numerators: &'a mut [i64],
}

impl EdgeColumns<'_> {
    fn sort_buckets(self, starts: &[usize]) {
        fn split_column<T>(column: &mut [T], split_index: usize) -> (&mut [T], &mut [T]) {
            column.split_at_mut(split_index.min(column.len()))
        }
        if starts.len() == 2 {
            return self.sort();
        }
        let middle = starts.len() / 2;
        let split_index = starts[middle] - starts[0];
        let (sources, targets) = (split_column(self.sources, split_index), split_column(self.targets, split_index));
        let (delays, numerators) = (split_column(self.delays, split_index), split_column(self.numerators, split_index));
        let first = EdgeColumns { sources: sources.0, targets: targets.0, delays: delays.0, numerators: numerators.0 };
        let second = EdgeColumns { sources: sources.1, targets: targets.1, delays: delays.1, numerators: numerators.1 };
        rayon::join(|| first.sort_buckets(&starts[..=middle]), || second.sort_buckets(&starts[middle..]));
    }

    fn sort(self) {
        let pair = |edge: usize| u64::from(self.targets[edge]) << 32 | u64::from(self.sources[edge]);
        if (0..self.sources.len()).map(pair).is_sorted_by(|a, b| a < b) {
            return;
        }
        let rest =
            |edge| (self.delays.get(edge).copied().unwrap_or(0), self.numerators.get(edge).copied().unwrap_or(0));
        let mut order: Vec<(u64, usize)> = (0..self.sources.len()).map(|edge| (pair(edge), edge)).collect();
        if order.len() > 64 * MEAN_BUCKET_SIZE {
            order.par_sort_unstable_by_key(|&(pair, _)| pair);
        } else {
            order.sort_unstable_by_key(|&(pair, _)| pair);
        }
        order.chunk_by_mut(|a, b| a.0 == b.0).for_each(|repeats| repeats.sort_unstable_by_key(|&(_, edge)| rest(edge)));
        fn permute_column<T: Copy>(column: &mut [T], order: &[(u64, usize)]) {
            let old = column.to_vec();
            column.iter_mut().zip(order).for_each(|(value, &(_, edge))| *value = old[edge]);
        }
        permute_column(self.sources, &order);
        permute_column(self.targets, &order);
        permute_column(self.delays, &order);
        permute_column(self.numerators, &order);
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::number::{FixedPointArray, RngKey};

    #[test]
    fn buckets_give_the_order_of_a_plain_sort() {
        let mut rng = RngKey::new(1).create_rng();
        for (count, units) in [(1, 1), (50, 3), (40_000, 1), (40_000, 100), (70_000, u32::MAX)] {
            let mut sample = |bound| rng.random_range(0..bound);
            let mut rows: Vec<_> =
                (0..count).map(|_| (sample(units), sample(units), sample(3), i64::from(sample(5)))).collect();
            let edges = EdgeList {
                targets: rows.iter().map(|row| row.0).collect(),
                sources: rows.iter().map(|row| row.1).collect(),
                delays: Some(rows.iter().map(|row| row.2).collect()),
                weights: FixedPointArray::from_integers(rows.iter().map(|row| row.3).collect()),
            };
            let EdgeList { sources, targets, weights, delays } = edges.into_sorted();
            let delays = delays.unwrap();
            rows.sort();
            assert!(
                (0..count).map(|edge| (targets[edge], sources[edge], delays[edge], weights.numerator(edge))).eq(rows)
            );
        }
    }
}
