//! The synapses of a bundle in its storage's indexing, and the narrowest type for their weights.

use bytemuck::Pod;
use num_integer::Integer;

use crate::backend::cpu::plan::{Bundle, Timing};
use crate::network::{Edges, Network, SynapseGenerator};
use crate::signal::SumElement;
use crate::simd::{Aligned, BLOCK_SIZE, prefetch};

/// The number of synapses whose pages fit in the TLB. Beyond it, each random write incurs a TLB miss.
const TLB_REACH_SYNAPSES: usize = 1 << 23;

/// A stored weight.
pub(super) trait Weight<T>: Pod + Send + Sync {
    fn new(numerators: i64) -> Self;
    fn times(self, amount: T) -> T;
}

/// A weight that all synapses share is part of the amount sent.
impl<T> Weight<T> for () {
    fn new(_: i64) {}

    #[inline(always)]
    fn times(self, amount: T) -> T {
        amount
    }
}

macro_rules! weight {
    ($($W:ty),*) => {$(
        impl<T: SumElement> Weight<T> for $W {
            #[inline(always)]
            fn new(numerators: i64) -> Self {
                numerators as Self
            }

            #[inline(always)]
            fn times(self, amount: T) -> T {
                T::from_i64(self.into()).times(amount)
            }
        }
    )*};
}
weight!(i16, i32, i64);

/// Generates a bundle's synapses, with rows relative to its first source and slots relative to its first block.
pub(super) struct RowGenerator<'a> {
    network: &'a Network,
    pub bundle: &'a Bundle,
    /// The common factor of all weights, as a numerator of the buffer. Stored weights are divided by it.
    pub scale: i64,
    /// Whether all weights equal `scale`.
    pub has_shared_weight: bool,
    /// An upper bound on the magnitude of a stored weight.
    pub max_weight: f64,
}

impl<'a> RowGenerator<'a> {
    pub fn new(network: &'a Network, bundle: &'a Bundle) -> Self {
        let generators = || bundle.links.iter().map(|link| &network.generators[link.projection]);
        let shared_weight =
            |generator: &SynapseGenerator| generator.shared_weight().map(generator.create_weight_converter::<i64>());
        let first = generators().next().and_then(shared_weight);
        match first.filter(|_| generators().all(|generator| shared_weight(generator) == first)) {
            Some(scale) => Self { network, bundle, scale, has_shared_weight: true, max_weight: 1.0 },
            None => {
                let scale = generators().fold(0, |scale, generator| generator.weight_factor.gcd(&scale));
                let greatest = generators()
                    .map(|generator| generator.max_numerator() * (generator.weight_factor / scale) as f64)
                    .fold(0.0, f64::max);
                Self { network, bundle, scale, has_shared_weight: false, max_weight: greatest }
            }
        }
    }

    /// Generates the synapses to count them, so that no edge list is stored. Also returns the total.
    ///
    /// Each row's offset is stored one index late, so that [`Self::fill_rows`] advances it to the start of the next
    /// row.
    pub fn count_synapses(&self) -> (Aligned<u32>, usize) {
        let mut starts = Aligned::<u32>::zeroed_prefaulted(self.bundle.sources.len() + 1);
        let cursors = &mut starts[1..];
        self.for_each_row_index(|row| cursors[row] += 1);
        let count = cursors.iter_mut().fold(0, |start, cursor| start + std::mem::replace(cursor, start));
        (starts, count as usize)
    }

    /// Generates the synapses again and stores them by row, each built from its slot, weight and delay. Also stores
    /// their delays, unless `delays` is empty.
    #[inline]
    pub fn fill_rows<S: Pod>(
        &self,
        mut starts: Aligned<u32>,
        count: usize,
        delays: &mut [u32],
        synapse: impl Fn(usize, i64, u32) -> S,
    ) -> (Aligned<u32>, Aligned<S>) {
        let (rows, mut synapses) = (starts.len() - 1, Aligned::zeroed(count));
        let (cursors, filled) = (&mut starts[1..], &mut *synapses);
        let mut store = |(row, synapse, delay): (u32, S, u32), prefetch_row: Option<u32>| {
            if let Some(prefetch_row) = prefetch_row {
                prefetch(filled, cursors[prefetch_row as usize] as usize);
            }
            let position = cursors[row as usize] as usize;
            (filled[position], cursors[row as usize]) = (synapse, position as u32 + 1);
            if let Some(entry) = delays.get_mut(position) {
                *entry = delay;
            }
        };
        if count < TLB_REACH_SYNAPSES {
            self.for_each_synapse(|row, slot, weight, delay| {
                store((row as u32, synapse(slot, weight, delay), delay), None)
            });
            return (starts, synapses);
        }
        // Synapses are buffered in a bucket for their range of rows, which are then written together.
        let shift = (rows / 256).max(512).ilog2();
        let mut buckets = vec![Vec::new(); (rows >> shift) + 1];
        let bucket_capacity = (count / 16).min(32 * rows).div_ceil(buckets.len());
        let mut flush = |bucket: &mut Vec<(u32, S, u32)>| {
            (0..bucket.len())
                .for_each(|index| store(bucket[index], bucket.get(index + 16).map(|prefetch_row| prefetch_row.0)));
            bucket.clear();
        };
        self.for_each_synapse(|row, slot, weight, delay| {
            let bucket = &mut buckets[row >> shift];
            bucket.push((row as u32, synapse(slot, weight, delay), delay));
            if bucket.len() == bucket_capacity {
                flush(bucket);
            }
        });
        buckets.iter_mut().for_each(flush);
        (starts, synapses)
    }

    /// Visits the row of each synapse.
    #[inline]
    fn for_each_row_index(&self, mut visit: impl FnMut(usize)) {
        if matches!(self.bundle.timing, Timing::IntraStep | Timing::Variable(true)) {
            return self.for_each_synapse(|row, _, _, _| visit(row));
        }
        let first = self.bundle.sources.start;
        for link in &self.bundle.links {
            let mut rows = |edges: &Edges| edges.sources.iter().for_each(|&source| visit(source as usize - first));
            self.network.generators[link.projection].generate_pairs(link.partition.blocks.clone(), &mut rows);
        }
    }

    /// Visits the row, slot, stored weight and delay of each synapse, in the order of [`Self::for_each_row_index`].
    #[inline]
    pub fn for_each_synapse(&self, mut visit: impl FnMut(usize, usize, i64, u32)) {
        let (first, timing, shared) = (self.bundle.sources.start, self.bundle.timing, self.has_shared_weight);
        for link in &self.bundle.links {
            let generator = &self.network.generators[link.projection];
            let shift = ((link.partition.first_block - self.bundle.blocks.start) * BLOCK_SIZE)
                .wrapping_sub(link.partition.units.start);
            let factor = if shared { 0 } else { generator.weight_factor / self.scale };
            generator.generate_synapses(link.partition.blocks.clone(), &mut |edges| {
                for (((&source, &target), &weight), &delay) in
                    edges.sources.iter().zip(&edges.targets).zip(&edges.weights).zip(&edges.delays)
                {
                    if timing.includes_delay(delay) {
                        let weight = weight.wrapping_mul(factor) + i64::from(shared);
                        visit(source as usize - first, (target as usize).wrapping_add(shift), weight, delay);
                    }
                }
            });
        }
    }
}

/// The row indices of the `sources` that are among the `rows` sources from `first`.
#[inline(always)]
pub(super) fn iterate_row_indices(sources: &[u32], first: usize, rows: usize) -> impl Iterator<Item = usize> {
    sources.iter().map(move |&source| (source as usize).wrapping_sub(first)).filter(move |&row| row < rows)
}
