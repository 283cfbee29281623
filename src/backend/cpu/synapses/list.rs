//! The targets of each source, in CSR form. An event adds its row to the sums, synapse by synapse.
//!
//! Where delays vary, a row is sorted by delay, and each segment of one delay is queued in a timing wheel until it is
//! due. Alternatively, a row is added immediately to a ring of accumulators, and a slot then also encodes the step.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::rows::{RowGenerator, Weight, iterate_row_indices};
use super::{DelayQueue, Delivery, PushStorage};
use crate::backend::cpu::plan::Timing;
use crate::signal::{SumElement, TimingWheel};
use crate::simd::{Aligned, BLOCK_SIZE, prefetch};

/// Synapses to be delivered, and what their weights are multiplied by.
#[derive(Clone, Copy)]
pub(crate) struct PendingRange {
    first: u32,
    end: u32,
    amount: i32,
}

/// A slot within a bundle, in `N` bytes.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Slot<const N: usize>([u8; N]);

impl<const N: usize> Slot<N> {
    #[inline(always)]
    fn new(slot: usize) -> Self {
        Self(std::array::from_fn(|byte| (slot >> (8 * byte)) as u8))
    }

    #[inline(always)]
    fn get(self) -> usize {
        let mut bytes = [0; 4];
        bytes[..N].copy_from_slice(&self.0);
        u32::from_le_bytes(bytes) as usize
    }
}

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Synapse<const N: usize, W> {
    slot: Slot<N>,
    weight: W,
}

// SAFETY: both fields are plain data, and a packed struct has no padding.
unsafe impl<const N: usize, W: Pod> Zeroable for Synapse<N, W> {}
// SAFETY: likewise.
unsafe impl<const N: usize, W: Pod> Pod for Synapse<N, W> {}

/// The synapses of a row that have one delay.
#[derive(Clone, Copy)]
struct Segment {
    first: u32,
    /// Their delay minus the bundle's lag.
    extra_delay: u32,
}

struct List<T, const N: usize, W> {
    first_source: usize,
    slots: Range<usize>,
    scale: i64,
    /// For each row, its first synapse, or its first segment if there are any; then the end.
    row_offsets: Aligned<u32>,
    segments: Vec<Segment>,
    /// The maximum delay beyond the lag, and the number of steps that a slot can encode: 1 without a ring.
    max_extra_delay: u32,
    ring_steps: usize,
    /// Each has a slot below `steps * slots.len()`.
    synapses: Aligned<Synapse<N, W>>,
    sum: PhantomData<T>,
}

pub(super) fn build<T: SumElement>(rows: &RowGenerator) -> (Box<dyn PushStorage>, u64) {
    fn build_with_slot_size<T: SumElement, const N: usize>(
        rows: &RowGenerator,
        steps: usize,
    ) -> (Box<dyn PushStorage>, u64) {
        match rows.max_weight {
            _ if rows.has_shared_weight => List::<T, N, ()>::build(rows, steps),
            greatest if greatest <= i16::MAX.into() => List::<T, N, i16>::build(rows, steps),
            greatest if greatest <= i32::MAX.into() || size_of::<T>() == 4 => List::<T, N, i32>::build(rows, steps),
            _ => List::<T, N, i64>::build(rows, steps),
        }
    }
    let bundle = rows.bundle;
    let steps = bundle.ring_steps();
    match bundle.slot_bytes() {
        2 => build_with_slot_size::<T, 2>(rows, steps),
        3 => build_with_slot_size::<T, 3>(rows, steps),
        _ => build_with_slot_size::<T, 4>(rows, steps),
    }
}

impl<T: SumElement, const N: usize, W: Weight<T>> List<T, N, W> {
    fn build(rows: &RowGenerator, steps: usize) -> (Box<dyn PushStorage>, u64) {
        let bundle = rows.bundle;
        let slots = bundle.blocks.start * BLOCK_SIZE..bundle.blocks.end * BLOCK_SIZE;
        let (has_variable_delays, lag) = (steps == 1 && matches!(bundle.timing, Timing::Variable(_)), bundle.lag());
        let (starts, count) = rows.count_synapses();
        let mut delays = Aligned::zeroed(if has_variable_delays { count } else { 0 });
        let slot_count = slots.len();
        let (starts, synapses) = rows.fill_rows(starts, count, &mut delays, |slot, weight, delay| {
            let slot = slot + if steps > 1 { (delay - lag) as usize * slot_count } else { 0 };
            assert!(slot < steps * slot_count, "a target within the bundle");
            Synapse { slot: Slot::new(slot), weight: W::new(weight) }
        });
        let mut list = Self {
            first_source: bundle.sources.start,
            slots,
            scale: rows.scale,
            row_offsets: starts,
            segments: Vec::new(),
            max_extra_delay: bundle.delay_bounds.1 - lag,
            ring_steps: steps,
            synapses,
            sum: PhantomData,
        };
        if has_variable_delays {
            list.sort_by_delay(&delays, lag);
        }
        (Box::new(list), count as u64)
    }

    fn sort_by_delay(&mut self, delays: &[u32], lag: u32) {
        let (mut unsorted, mut order, mut cursors) = (Vec::new(), Vec::new(), Vec::new());
        for row in 0..self.row_offsets.len() - 1 {
            let (first, end) = (self.row_offsets[row], self.row_offsets[row + 1]);
            self.row_offsets[row] = self.segments.len() as u32;
            let (synapses, delays) =
                (&mut self.synapses[first as usize..end as usize], &delays[first as usize..end as usize]);
            let (min_delay, max_delay) = delays
                .iter()
                .fold((u32::MAX, 0), |(min_delay, max_delay), &delay| (min_delay.min(delay), max_delay.max(delay)));
            unsorted.clear();
            unsorted.extend_from_slice(synapses);
            if max_delay.wrapping_sub(min_delay) as usize >= 2 * delays.len() {
                order.clear();
                order.extend(delays.iter().enumerate().map(|(index, &delay)| u64::from(delay) << 32 | index as u64));
                order.sort_unstable();
                for (position, &key) in order.iter().enumerate() {
                    synapses[position] = unsorted[key as u32 as usize];
                    if position == 0 || key >> 32 != order[position - 1] >> 32 {
                        self.segments
                            .push(Segment { first: first + position as u32, extra_delay: (key >> 32) as u32 - lag });
                    }
                }
                continue;
            }
            // A long row with few distinct delays uses counting sort.
            cursors.clear();
            cursors.resize((max_delay - min_delay) as usize + 1, 0);
            delays.iter().for_each(|delay| cursors[(delay - min_delay) as usize] += 1);
            let mut start = 0;
            for (delay, cursor) in (min_delay..).zip(&mut cursors).filter(|(_, count)| **count > 0) {
                self.segments.push(Segment { first: first + start, extra_delay: delay - lag });
                start += std::mem::replace(cursor, start);
            }
            for (&synapse, delay) in unsorted.iter().zip(delays) {
                let cursor = &mut cursors[(delay - min_delay) as usize];
                synapses[*cursor as usize] = synapse;
                *cursor += 1;
            }
        }
        *self.row_offsets.last_mut().expect("an end") = self.segments.len() as u32;
        self.segments.push(Segment { first: self.synapses.len() as u32, extra_delay: 0 });
        self.segments.shrink_to_fit();
    }

    fn deliver_pending(&self, delivery: &mut Delivery) {
        let (due, sums) = (&delivery.pending_ranges[..], &mut T::downcast_mut(delivery.sums)[self.slots.clone()]);
        let count: usize = due.iter().map(|due| (due.end - due.first) as usize).sum();
        // Setting a dirty bit costs about as much as updating sixteen units.
        match delivery.dirty_set.as_deref_mut().filter(|_| count * 16 <= sums.len()) {
            Some(dirty_set) => self.scatter(due, sums, |slot| dirty_set.mark_unit(self.slots.start + slot)),
            None => {
                match delivery
                    .dirty_slots
                    .as_deref_mut()
                    .filter(|dirty_slots| (dirty_slots.len() + count) * 6 <= sums.len())
                {
                    Some(dirty_slots) => {
                        self.scatter(due, sums, |_| {});
                        for due in due {
                            let synapses = &self.synapses[due.first as usize..due.end as usize];
                            dirty_slots.extend(
                                synapses.iter().map(|&Synapse { slot, .. }| (self.slots.start + slot.get()) as u32),
                            );
                        }
                    }
                    None => {
                        delivery.all_dirty |= count > 0;
                        self.scatter(due, sums, |_| {});
                    }
                }
            }
        }
    }

    #[inline(never)]
    fn scatter(&self, due: &[PendingRange], sums: &mut [T], mut mark: impl FnMut(usize)) {
        const PREFETCH_DISTANCE: usize = 8;
        const MAX_PREFETCH_LINES: usize = 8;
        assert!(sums.len() == self.ring_steps * self.slots.len());
        let (synapses, line) = (&*self.synapses, 64 / size_of::<Synapse<N, W>>());
        let prefetch_range = |due: &PendingRange| {
            let (first, end) = (due.first as usize, due.end as usize);
            (first..end.min(first + MAX_PREFETCH_LINES * line))
                .step_by(line)
                .for_each(|position| prefetch(synapses, position));
            prefetch(synapses, end.wrapping_sub(1));
        };
        due.iter().take(PREFETCH_DISTANCE).for_each(prefetch_range);
        for (index, &PendingRange { first, end, amount }) in due.iter().enumerate() {
            due.get(index + PREFETCH_DISTANCE).map(prefetch_range);
            let amount = T::from_i64(self.scale.wrapping_mul(amount.into()));
            let mut add = |&Synapse { slot, weight }: &Synapse<N, W>| {
                let slot = slot.get();
                // SAFETY: `build` checked that every slot is below what is asserted to be the length of `sums`.
                let sum = unsafe { sums.get_unchecked_mut(slot) };
                *sum = sum.plus(weight.times(amount));
                mark(slot);
            };
            let (chunks, rest) = synapses[first as usize..end as usize].as_chunks::<4>();
            chunks.iter().for_each(|chunk| chunk.iter().for_each(&mut add));
            rest.iter().for_each(add);
        }
    }
}

impl<T: SumElement, const N: usize, W: Weight<T>> PushStorage for List<T, N, W> {
    fn send_events(&self, sources: &[u32], amount: i64, delivery: &mut Delivery) {
        let (starts, amount) = (&*self.row_offsets, amount as i32);
        delivery.pending_ranges.clear();
        let rows = iterate_row_indices(sources, self.first_source, starts.len() - 1);
        delivery.pending_ranges.extend(rows.map(|row| PendingRange {
            first: starts[row],
            end: starts[row + 1],
            amount,
        }));
        if let Some(ring) = delivery.ring.as_mut().filter(|_| self.ring_steps > 1) {
            return self.scatter(delivery.pending_ranges, ring.future_rows_mut(delivery.now, self.ring_steps), |_| {});
        }
        let DelayQueue::Segments(timing_wheel) = delivery.delay_queue else { return self.deliver_pending(delivery) };
        delivery.pending_ranges.iter().for_each(|row| prefetch(&self.segments, row.first as usize));
        for row in delivery.pending_ranges.iter() {
            for pair in self.segments[row.first as usize..=row.end as usize].windows(2) {
                timing_wheel.push(
                    delivery.now,
                    pair[0].extra_delay.into(),
                    PendingRange { first: pair[0].first, end: pair[1].first, amount },
                );
            }
        }
    }

    fn create_delay_queue(&self) -> DelayQueue {
        if self.segments.is_empty() {
            DelayQueue::Unused
        } else {
            DelayQueue::Segments(TimingWheel::new(self.max_extra_delay.into()))
        }
    }

    fn deliver_due_events(&self, delivery: &mut Delivery) {
        if let DelayQueue::Segments(timing_wheel) = delivery.delay_queue {
            timing_wheel.take_due(delivery.now, delivery.pending_ranges);
            self.deliver_pending(delivery);
        }
    }
}
