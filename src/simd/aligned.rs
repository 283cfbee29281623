//! Zeroed arrays that start on a cache line, in huge pages when they are large.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;
use memmap2::MmapMut;

use super::BLOCK_SIZE;

const CACHE_LINE_BYTES: usize = 64;
const PAGE_BYTES: usize = 4096;
const HUGE_PAGE_BYTES: usize = 2 << 20;

/// An array of fixed length that shares no cache line with another.
pub struct Aligned<T> {
    as_non_null: NonNull<T>,
    len: usize,
    _allocation: Allocation,
}

#[expect(dead_code, reason = "held to be freed")]
enum Allocation {
    Heap(Vec<u8>),
    Mapped(MmapMut),
}

// SAFETY: the array owns its memory, as a `Vec<T>` does.
unsafe impl<T: Send> Send for Aligned<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Aligned<T> {}

impl<T: Pod> Aligned<T> {
    /// `len` zeros. Pages that are never written use no physical memory.
    pub fn zeroed(len: usize) -> Self {
        // Staggers the start addresses, so that arrays that a kernel traverses together map to different cache sets.
        static STAGGER: AtomicUsize = AtomicUsize::new(0);
        let bytes = len.checked_mul(size_of::<T>()).expect("the plan bounds every array");
        if bytes < HUGE_PAGE_BYTES {
            let mut heap = vec![0u8; bytes + 2 * CACHE_LINE_BYTES];
            let offset = heap.as_ptr().align_offset(CACHE_LINE_BYTES);
            let start = NonNull::from(&mut heap[offset..]).cast();
            return Self { as_non_null: start, len, _allocation: Allocation::Heap(heap) };
        }
        let offset = STAGGER.fetch_add(5, Ordering::Relaxed) % 64 * CACHE_LINE_BYTES;
        let mut map = MmapMut::map_anon(bytes + offset).expect("out of memory");
        #[cfg(target_os = "linux")]
        map.advise(memmap2::Advice::HugePage).ok();
        let start = NonNull::from(&mut map[offset..]).cast();
        Self { as_non_null: start, len, _allocation: Allocation::Mapped(map) }
    }

    /// Zeros that are read before they are written. Without prefaulting, the kernel would map the shared zero page and
    /// then interrupt every thread with a TLB shootdown on the first write.
    pub fn zeroed_prefaulted(len: usize) -> Self {
        let mut array = Self::zeroed(len);
        array
            .iter_mut()
            .step_by(PAGE_BYTES / size_of::<T>())
            .for_each(|entry| *entry = std::hint::black_box(T::zeroed()));
        array
    }

    /// One entry for each of `units`, and zeros up to the end of the last block.
    pub fn from_fn_padded(units: usize, mut entry: impl FnMut(usize) -> T) -> Self {
        let mut array = Self::zeroed(units.next_multiple_of(BLOCK_SIZE));
        array[..units].iter_mut().enumerate().for_each(|(unit, slot)| *slot = entry(unit));
        array
    }

    /// The entries in blocks of 64 units.
    #[inline(always)]
    pub fn blocks(&self) -> &[[T; BLOCK_SIZE]] {
        self.as_chunks().0
    }

    /// The entries in mutable blocks of 64 units.
    #[inline(always)]
    pub fn blocks_mut(&mut self) -> &mut [[T; BLOCK_SIZE]] {
        self.as_chunks_mut().0
    }

    /// A pointer to the first entry, for a caller that synchronizes readers and writers itself.
    pub fn as_non_null(&self) -> NonNull<T> {
        self.as_non_null
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: `zeroed` made `len` aligned entries, for which zero is valid; moving the owner does not move them.
        unsafe { std::slice::from_raw_parts(self.as_non_null.as_ptr(), self.len) }
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `&mut self` is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.as_non_null.as_ptr(), self.len) }
    }
}
