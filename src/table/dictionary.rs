//! An open-addressing hash table from short keys to codes, with slot prefetching.
//!
//! The ids of a connectome exceed the cache, and standard tables cannot prefetch, so each lookup would stall on memory.

use std::hash::{BuildHasher, Hasher};

use hashbrown::DefaultHashBuilder;

use crate::simd::{Aligned, prefetch};

/// Keys are `N - 1` `u64`s. The last `u64` of a slot is its code plus 1, or 0 if the slot is empty.
pub struct Dictionary<const N: usize> {
    /// The length is a power of two, and the load factor is at most 1/2.
    slots: Aligned<[u64; N]>,
    len: usize,
    hasher: DefaultHashBuilder,
}

impl<const N: usize> Default for Dictionary<N> {
    fn default() -> Self {
        Self { slots: Aligned::zeroed(2), len: 0, hasher: DefaultHashBuilder::default() }
    }
}

impl<const N: usize> Dictionary<N> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Prefetches the home slot of `key`.
    #[inline(always)]
    pub fn prefetch_slot(&self, key: &[u64]) {
        prefetch(&self.slots, self.compute_home_slot(key));
    }

    /// Returns the code of `key`, calling `add` to create it if the key is new.
    #[inline(always)]
    pub fn get_or_insert_with(&mut self, key: &[u64], add: impl FnOnce() -> u32) -> u32 {
        let index = self.find_slot(key);
        match self.slots[index][N - 1] {
            0 => self.insert(index, key, add()),
            stored => (stored - 1) as u32,
        }
    }

    #[inline(always)]
    fn compute_home_slot(&self, key: &[u64]) -> usize {
        let mut hasher = self.hasher.build_hasher();
        key.iter().for_each(|&word| hasher.write_u64(word));
        // With some seeds, consecutive ids would cluster in the low bits of the hash.
        (hasher.finish().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (self.slots.len() - 1)
    }

    /// The slot that contains `key`, or else the empty slot where it would be inserted.
    #[inline(always)]
    fn find_slot(&self, key: &[u64]) -> usize {
        let mut index = self.compute_home_slot(key);
        while self.slots[index][..N - 1] != *key && self.slots[index][N - 1] != 0 {
            index = (index + 1) & (self.slots.len() - 1);
        }
        index
    }

    #[cold]
    fn insert(&mut self, index: usize, key: &[u64], code: u32) -> u32 {
        self.slots[index][..N - 1].copy_from_slice(key);
        self.slots[index][N - 1] = u64::from(code) + 1;
        self.len += 1;
        if 2 * self.len > self.slots.len() {
            let old = std::mem::replace(&mut self.slots, Aligned::zeroed(4 * (self.len - 1)));
            for slot in old.iter().filter(|slot| slot[N - 1] != 0) {
                let index = self.find_slot(&slot[..N - 1]);
                self.slots[index] = *slot;
            }
        }
        code
    }
}
