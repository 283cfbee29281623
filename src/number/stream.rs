//! Keyed random streams. A sample depends only on its purpose, never on the thread or the order of evaluation.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::Step;
use crate::simd::BLOCK_SIZE;

/// Identifies a random stream: a hash of the seed and of the names and indices that define its purpose.
#[derive(Clone, Copy, Debug)]
pub struct RngKey(u64);

impl RngKey {
    /// The root of a model's streams.
    pub fn new(seed: u64) -> Self {
        Self(0).with_index(seed)
    }

    /// Derives the child key for an index.
    #[inline]
    pub fn with_index(self, number: u64) -> Self {
        // The finaliser of SplitMix64.
        let z = (self.0 ^ number).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(z ^ (z >> 31))
    }

    /// Derives the child key for a name.
    pub fn with_name(self, name: &str) -> Self {
        name.bytes().fold(self.with_index(name.len() as u64), |key, byte| key.with_index(byte.into()))
    }

    /// The hash of the seed and of all derivations.
    pub fn hash(self) -> u64 {
        self.0
    }

    /// A sequential generator, for network construction.
    pub fn create_rng(self) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.0)
    }

    /// A random number for each unit of a block at a step, from 16 counters of Philox4x32-10 (Salmon et al. 2011).
    #[inline(always)]
    pub fn generate_block(self, step: Step, block: usize) -> [u32; BLOCK_SIZE] {
        let mut pairs = [0u64; BLOCK_SIZE / 2];
        for lane in 0..16 {
            [pairs[lane], pairs[16 + lane]] =
                philox([lane as u64, block as u64, step & LOW_32_BITS, step >> 32], self.0);
        }
        bytemuck::cast(pairs)
    }
}

const LOW_32_BITS: u64 = u32::MAX as u64;

/// Each 32-bit word is in the low half of a `u64`, as SIMD multiplication requires. The high halves are unspecified.
#[inline(always)]
fn philox(mut x: [u64; 4], key: u64) -> [u64; 2] {
    let (mut k0, mut k1) = (key, key >> 32);
    for _ in 0..10 {
        let (p0, p1) = ((x[0] & LOW_32_BITS) * 0xd251_1f53, (x[2] & LOW_32_BITS) * 0xcd9e_8d57);
        x = [(p1 >> 32) ^ x[1] ^ k0, p1, (p0 >> 32) ^ x[3] ^ k1, p0];
        (k0, k1) = (k0.wrapping_add(0x9e37_79b9), k1.wrapping_add(0xbb67_ae85));
    }
    [x[0] & LOW_32_BITS | x[1] << 32, x[2] & LOW_32_BITS | x[3] << 32]
}

/// Converts a probability for comparison with [`RngKey::generate_block`]: an event occurs if `random / 2` is less.
pub fn to_probability_threshold(probability: f64) -> u32 {
    (probability * f64::from(1u32 << 31)).round() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The known-answer vectors of Random123.
    #[test]
    fn philox_matches_random123() {
        assert_eq!(philox([0; 4], 0), [0xe169_c58d_6627_e8d5, 0x9b00_dbd8_bc57_ac4c]);
        let digits_of_pi = [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344];
        assert_eq!(philox(digits_of_pi, 0x299f_31d0_a409_3822), [0x94fd_cceb_d16c_fe09, 0x2412_6ea1_5001_e420]);
    }
}
