//! The recent outputs of a population, written by its partitions and read by every tile, without locks.
//!
//! It is a ring buffer indexed by *computed steps*, which exclude skipped steps. The clock skips only once no output
//! has changed for the maximum lag, so counting back in computed steps or in steps finds the same outputs.
//!
//! # Why sharing it is sound
//! Threads synchronize after each stage of each window. In between, a partition writes only its own frame and its own
//! range of the rows, at the computed steps of the window. A reader has a lag of at least a window, or else reads an
//! earlier stage, which is not running. The ring's depth is at least the maximum lag plus a window, so a reader and a
//! writer never share a slot. Ghost partitions write the computed steps of a window at its end, while no tile runs.

use std::cell::UnsafeCell;
use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{prelude::*, u32x16};

use crate::simd::{Aligned, BLOCK_SIZE, gather};

/// An index among the steps that were computed rather than skipped.
pub type ComputedStepIndex = u64;

/// The values that a port receives for a binary output that is off or on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct BinaryLevels {
    pub off: i64,
    pub on: i64,
}

/// The forms in which a population's output is read.
#[derive(Clone, Copy, Debug, Default)]
pub struct HistoryRequirements {
    /// Lists of the units that turned on and off.
    pub changes: bool,
    /// A list of the units that are on.
    pub active: bool,
    /// A row of bits.
    pub bits: bool,
    /// A row of values: floats for graded units, otherwise numerators.
    pub values: bool,
    /// The maximum lag at which the history is read.
    pub max_lag: u32,
    /// The maximum delay. Synapses queue the events that are older than `max_lag` themselves.
    pub max_delay: u32,
}

impl HistoryRequirements {
    /// Whether any synapse reads it.
    pub fn is_read(&self) -> bool {
        self.changes || self.active || self.bits || self.values
    }

    /// The number of computed steps that a history stores.
    pub fn depth(&self, window: u32) -> usize {
        (self.max_lag as usize + window as usize).next_power_of_two()
    }
}

/// The events of one partition at one computed step. Unit indices are relative to the population.
#[derive(Default)]
#[repr(align(128))]
pub struct Frame {
    /// The units that are on; valid if `has_active_list`.
    pub active: Vec<u32>,
    /// The units that turned on.
    pub rising: Vec<u32>,
    /// The units that turned off.
    pub falling: Vec<u32>,
    /// Whether `active` was filled.
    pub has_active_list: bool,
    /// The latest computed step, up to this one, at which an output of the partition changed. Step 0 counts as a
    /// change.
    pub changed_at: ComputedStepIndex,
}

/// A ring of rows, each followed by a block of zeros that padding can point to.
pub struct RowRing<T> {
    elements: Aligned<T>,
    stride: usize,
}

/// An element type of the rows of a [`History`].
pub trait RowElement: Pod + Default + PartialEq + Send + Sync {
    /// The ring of such rows.
    fn ring(history: &History) -> &RowRing<Self>;
}

macro_rules! row {
    ($($T:ty => $field:ident),*) => {$(
        impl RowElement for $T {
            #[inline(always)]
            fn ring(history: &History) -> &RowRing<Self> {
                &history.$field
            }
        }
    )*};
}
row!(u64 => bits, i64 => numerators, f32 => floats);

/// The last few computed steps of one population.
pub struct History {
    depth: usize,
    /// The first unit of each partition, then the size of the population.
    partition_bounds: Vec<u32>,
    frames: Vec<UnsafeCell<Frame>>,
    bits: RowRing<u64>,
    numerators: RowRing<i64>,
    floats: RowRing<f32>,
}

// SAFETY: see the top of the file.
unsafe impl Sync for History {}

impl History {
    /// An empty history for a population that is partitioned at `bounds`.
    pub fn new(bounds: Vec<u32>, requirements: &HistoryRequirements, is_graded: bool, window: u32) -> Self {
        fn ring<T: Pod>(needed: bool, depth: usize, cells: usize) -> RowRing<T> {
            let stride = if needed { cells.next_multiple_of(BLOCK_SIZE) + BLOCK_SIZE } else { 0 };
            RowRing { elements: Aligned::zeroed(depth * stride), stride }
        }
        let (depth, units) = (requirements.depth(window), bounds[bounds.len() - 1] as usize);
        Self {
            depth,
            frames: (0..depth * (bounds.len() - 1)).map(|_| UnsafeCell::default()).collect(),
            partition_bounds: bounds,
            bits: ring(requirements.bits, depth, units.div_ceil(BLOCK_SIZE)),
            numerators: ring(requirements.values && !is_graded, depth, units),
            floats: ring(requirements.values && is_graded, depth, units),
        }
    }

    /// The number of computed steps that it stores.
    pub fn depth(&self) -> ComputedStepIndex {
        self.depth as ComputedStepIndex
    }

    /// The partitions that contain any of `units`.
    pub fn find_partitions(&self, units: Range<u32>) -> Range<usize> {
        let first = self.partition_bounds[1..].partition_point(|&end| end <= units.start);
        first..self.partition_bounds.partition_point(|&start| start < units.end).max(first)
    }

    #[inline(always)]
    fn slot(&self, computed_step: ComputedStepIndex) -> usize {
        computed_step as usize & (self.depth - 1)
    }

    /// The frame that a partition fills at a computed step.
    ///
    /// # Safety
    /// The caller is that partition, computing that step, and holds no other reference to the frame.
    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn frame_mut(&self, partition: usize, computed_step: ComputedStepIndex) -> &mut Frame {
        // SAFETY: by the caller's guarantee and the schedule, nothing else accesses this slot.
        unsafe { &mut *self.frames[partition * self.depth + self.slot(computed_step)].get() }
    }

    /// The `len` elements from `first` of the row of a computed step.
    ///
    /// # Safety
    /// The caller is the partition that owns those elements, computing that step, and holds no other reference to them.
    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn row_mut<T: RowElement>(
        &self,
        computed_step: ComputedStepIndex,
        first: usize,
        len: usize,
    ) -> &mut [T] {
        let RowRing { elements: cells, stride } = T::ring(self);
        assert!(first + len <= *stride);
        // SAFETY: the elements lie within the ring; by the caller's guarantee and the schedule, nothing else accesses
        // them.
        unsafe {
            std::slice::from_raw_parts_mut(
                cells.as_non_null().add(self.slot(computed_step) * stride + first).as_ptr(),
                len,
            )
        }
    }

    /// A read view relative to the computed step `now`.
    ///
    /// # Safety
    /// The caller reads only at the lags that the schedule allows; see the top of the file.
    #[inline(always)]
    pub unsafe fn view_at(&self, now: ComputedStepIndex) -> HistoryView<'_> {
        HistoryView { history: self, now }
    }
}

/// A read view of a [`History`], relative to a computed step.
#[derive(Clone, Copy)]
pub struct HistoryView<'a> {
    history: &'a History,
    now: ComputedStepIndex,
}

impl<'a> HistoryView<'a> {
    /// The computed step whose output arrives now with this lag; `None` if that is before step 0.
    #[inline(always)]
    pub fn get_source_step(self, lag: u32) -> Option<ComputedStepIndex> {
        self.now.checked_sub(lag.into())
    }

    /// The frame of a partition `lag` computed steps ago. Before step 0 it is empty.
    #[inline(always)]
    pub fn frame(self, partition: usize, lag: u32) -> &'a Frame {
        let slot = self.history.slot(self.now.wrapping_sub(lag.into()));
        // SAFETY: the caller of `view_at` guarantees that nothing writes what is read.
        unsafe { &*self.history.frames[partition * self.history.depth + slot].get() }
    }

    /// The outputs of `lag` computed steps ago, then at least a block of zeros. Before step 0 all are zero.
    #[inline(always)]
    pub fn row<T: RowElement>(self, lag: u32) -> &'a [T] {
        let RowRing { elements: cells, stride } = T::ring(self.history);
        let slot = self.history.slot(self.now.wrapping_sub(lag.into()));
        // SAFETY: the row lies within the ring, and the caller of `view_at` guarantees that nothing writes it.
        unsafe { std::slice::from_raw_parts(cells.as_non_null().add(slot * stride).as_ptr(), *stride) }
    }

    /// For each lane, the 32-bit word at `indices[lane]` of the row of `lags[lane]`.
    #[inline(always)]
    pub fn gather_u32<T: RowElement, S: Simd>(self, simd: S, lags: u32x16<S>, indices: u32x16<S>) -> u32x16<S> {
        let (ring, depth) = (T::ring(self.history), self.history.depth);
        let stride = ring.stride * size_of::<T>() / 4;
        if !(1..=1 << 31).contains(&(depth * stride)) {
            return u32x16::from_fn(simd, |lane| {
                bytemuck::cast_slice(self.row::<T>(lags[lane]))[indices[lane] as usize]
            });
        }
        let slots = (u32x16::splat(simd, self.now as u32) - lags) & (depth - 1) as u32;
        let index = slots * stride as u32 + indices.min(stride as u32 - 1);
        // SAFETY: each index lies within the ring, in a row that the caller of `view_at` guarantees is not written.
        unsafe { gather(simd, ring.elements.as_non_null().as_ptr().cast(), depth * stride, index) }
    }

    /// Whether the output of `partitions`, at any lag from `min_lag` to `max_lag`, differs from the computed step
    /// before.
    #[inline]
    pub fn has_changed(self, mut partitions: Range<usize>, min_lag: u32, max_lag: u32) -> bool {
        self.get_source_step(min_lag).is_some()
            && partitions.any(|partition| {
                self.frame(partition, min_lag).changed_at + ComputedStepIndex::from(max_lag) >= self.now
            })
    }
}
