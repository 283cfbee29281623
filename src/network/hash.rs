//! A hash of all that a network samples. A trace stores it, so that `resume` detects if the same seed gives another
//! network, as it could after a change of `rand` or of the system's `libm`.

use std::ops::Range;
use std::sync::OnceLock;

use flate2::Crc;

use super::Network;
use crate::simd::BLOCK_SIZE;

/// For each block of a projection's targets, the CRC of its synapses once they have been generated.
#[derive(Default)]
pub(super) struct BlockHashes(OnceLock<Vec<OnceLock<u32>>>);

impl BlockHashes {
    pub fn get(&self, block: usize) -> Option<u32> {
        self.0.get()?[block].get().copied()
    }

    pub fn insert(&self, target_count: usize, block: usize, hash: u32) {
        self.0.get_or_init(|| vec![OnceLock::new(); target_count.div_ceil(BLOCK_SIZE)])[block].get_or_init(|| hash);
    }
}

pub(super) fn add_to_hash<T: bytemuck::Pod>(hash: &mut Option<Crc>, values: &[T]) {
    if let Some(hash) = hash {
        hash.update(bytemuck::cast_slice(values));
    }
}

impl Network {
    /// Hashes the synapses onto a range of blocks of each population. The hashes of the ranks' ranges add up.
    pub(crate) fn hash_synapses(&self, blocks: &[Range<usize>]) -> u64 {
        let projections = self.model.projections.iter().zip(&self.generators);
        projections
            .map(|(projection, generator)| generator.hash_synapses(blocks[projection.to].clone()))
            .fold(0, u64::wrapping_add)
    }

    /// Hashes what is sampled per unit: parameters and Hebbian patterns.
    pub(crate) fn hash_unit_samples(&self) -> u64 {
        let mut hash = Some(Crc::new());
        for (_, values) in (0..self.output_kinds.len()).flat_map(|population| self.sample_random_parameters(population))
        {
            add_to_hash(&mut hash, &values.numerators);
        }
        for pattern in
            self.generators.iter().filter_map(|generator| generator.hebbian_patterns()).flat_map(|rule| rule.patterns())
        {
            add_to_hash(&mut hash, pattern);
        }
        hash.map_or(0, |hash| hash.sum().into())
    }
}
