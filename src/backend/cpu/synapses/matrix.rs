//! A weight for each pair, from non-binary sources: a matrix-vector product.

use fearless_simd::dispatch;

use super::{PullContext, PullStorage, Scratch};
use crate::model::Net;
use crate::signal::{Accumulator, HistoryView, SumElement};
use crate::simd::{Aligned, BLOCK_SIZE, Level};

struct Matrix<T> {
    /// For each block of targets, the weights from each source.
    weights: Aligned<T>,
    source_count: usize,
    is_quadratic: bool,
    lag: u32,
    level: Level,
}

pub(super) fn build<T: SumElement>(
    &PullContext { generator, link, net, lag, level, .. }: &PullContext,
) -> (Box<dyn PullStorage>, Option<u64>) {
    let (blocks, sources, term) =
        (&link.partition.blocks, generator.source_count, generator.create_weight_converter::<T>());
    let (mut weights, mut count) = (Aligned::<T>::zeroed(blocks.len() * sources * BLOCK_SIZE), 0);
    let cells = weights.blocks_mut();
    generator.generate_synapses(blocks.clone(), &mut |edges| {
        for ((&source, &target), &weight) in edges.sources.iter().zip(&edges.targets).zip(&edges.weights) {
            let cell = &mut cells[(target as usize / BLOCK_SIZE - blocks.start) * sources + source as usize]
                [target as usize % BLOCK_SIZE];
            *cell = cell.plus(term(weight));
        }
        count += edges.sources.len() as u64;
    });
    (
        Box::new(Matrix { weights, source_count: sources, is_quadratic: matches!(net, Net::Quadratic), lag, level }),
        Some(count),
    )
}

impl<T: SumElement> Matrix<T> {
    #[inline(always)]
    fn multiply(&self, nonzero_sources: &[u32], values: &[T], sums: &mut [[T; BLOCK_SIZE]]) {
        for (weights, sums) in self.weights.blocks().chunks_exact(self.source_count).zip(sums) {
            let mut total = [T::default(); BLOCK_SIZE];
            for (&source, &x) in nonzero_sources.iter().zip(values) {
                let w = &weights[source as usize];
                (0..BLOCK_SIZE).for_each(|i| total[i] = total[i].plus(w[i].times(x)));
            }
            (0..BLOCK_SIZE).for_each(|i| sums[i] = sums[i].plus(total[i]));
        }
    }
}

impl<T: SumElement> PullStorage for Matrix<T> {
    fn add_input(&self, history_view: HistoryView, scratch: &mut Scratch, accumulator: &mut Accumulator, first: usize) {
        // Sources whose output is 0 are skipped, which avoids reading their weights.
        let (values, nonzero_sources) = scratch.get::<T>(2 * self.source_count).split_at_mut(self.source_count);
        let (nonzero_sources, mut count) = (bytemuck::cast_slice_mut::<T, u32>(nonzero_sources), 0);
        for (source, &x) in history_view.row::<T::Value>(self.lag)[..self.source_count].iter().enumerate() {
            let x = T::from_output(x);
            (nonzero_sources[count], values[count]) = (source as u32, if self.is_quadratic { x.times(x) } else { x });
            count += usize::from(x != T::default());
        }
        let sums = &mut T::downcast_mut(accumulator).blocks_mut()[first / BLOCK_SIZE..];
        dispatch!(self.level, _simd => self.multiply(&nonzero_sources[..count], values, sums));
    }
}
