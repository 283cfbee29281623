//! Rows so short that their delays all differ. Each synapse is queued individually in the timing wheel, with its target
//! and weight, so that its row is read only once.

use std::marker::PhantomData;
use std::ops::Range;

use super::rows::{RowGenerator, iterate_row_indices};
use super::{DelayQueue, Delivery, PushStorage};
use crate::signal::{SumElement, TimingWheel};
use crate::simd::{Aligned, BLOCK_SIZE, prefetch};

/// A slot in the tile, then the delay beyond the bundle's lag and the weight, 16 bits each.
type Synapse = [u32; 2];

/// A synapse that has been sent.
#[derive(Clone, Copy, Default)]
pub(crate) struct PendingSynapse {
    slot: u32,
    extra_delay: u16,
    /// The weight, times the amount sent.
    amount: i32,
}

struct ShortList<T> {
    max_extra_delay: u32,
    first_source: usize,
    slots: Range<usize>,
    scale: i64,
    row_offsets: Aligned<u32>,
    synapses: Aligned<Synapse>,
    sum: PhantomData<T>,
}

/// Whether this format is better than segments for a bundle with variable delays.
pub(super) fn is_suitable(rows: &RowGenerator) -> bool {
    let (bundle, (shortest, longest)) = (rows.bundle, rows.bundle.delay_bounds);
    let row = bundle.synapse_count / bundle.sources.len() as f64;
    row <= 2.0 * f64::from(longest - shortest + 1)
        && rows.max_weight <= i16::MAX.into()
        && longest - bundle.lag() <= u16::MAX.into()
}

pub(super) fn build<T: SumElement>(rows: &RowGenerator) -> (Box<dyn PushStorage>, u64) {
    let (bundle, lag) = (rows.bundle, rows.bundle.lag());
    let slots = bundle.blocks.start * BLOCK_SIZE..bundle.blocks.end * BLOCK_SIZE;
    let (starts, count) = rows.count_synapses();
    let (starts, synapses) = rows.fill_rows(starts, count, &mut [], |slot, weight, delay| {
        [(slots.start + slot) as u32, (delay - lag) | (weight as u32) << 16]
    });

    (
        Box::new(ShortList::<T> {
            max_extra_delay: bundle.delay_bounds.1 - lag,
            first_source: bundle.sources.start,
            slots,
            scale: rows.scale,
            row_offsets: starts,
            synapses,
            sum: PhantomData,
        }),
        count as u64,
    )
}

impl<T: SumElement> PushStorage for ShortList<T> {
    fn create_delay_queue(&self) -> DelayQueue {
        DelayQueue::Synapses(TimingWheel::new(self.max_extra_delay.into()), Vec::new())
    }

    fn send_events(&self, sources: &[u32], amount: i64, delivery: &mut Delivery) {
        let (starts, synapses) = (&*self.row_offsets, &*self.synapses);
        let rows = || iterate_row_indices(sources, self.first_source, starts.len() - 1);
        let count: usize = rows()
            .inspect(|&row| prefetch(synapses, starts[row] as usize))
            .map(|row| (starts[row + 1] - starts[row]) as usize)
            .sum();
        let DelayQueue::Synapses(timing_wheel, due) = delivery.delay_queue else { unreachable!("it made its own") };
        let mut retained_count = 0;
        due.resize(count, PendingSynapse::default());
        for row in rows() {
            for &[slot, packed] in &synapses[starts[row] as usize..starts[row + 1] as usize] {
                due[retained_count] =
                    PendingSynapse { slot, extra_delay: packed as u16, amount: (packed as i32 >> 16) * amount as i32 };
                retained_count += usize::from(
                    delivery.dirty_set.as_ref().is_none_or(|dirty_set| !dirty_set.is_disabled(slot as usize)),
                );
            }
        }

        due[..retained_count].iter().for_each(|&due| timing_wheel.push(delivery.now, due.extra_delay.into(), due));
    }

    fn deliver_due_events(&self, delivery: &mut Delivery) {
        let DelayQueue::Synapses(timing_wheel, due) = delivery.delay_queue else { unreachable!("it made its own") };
        let (sums, scale) = (&mut **T::downcast_mut(delivery.sums), T::from_i64(self.scale));
        timing_wheel.take_due(delivery.now, due);
        match delivery.dirty_set.as_deref_mut().filter(|_| due.len() * 16 <= self.slots.len()) {
            Some(dirty_set) => {
                // Branchless, since the branch would be unpredictable.
                let mut retained_count = 0;
                for index in 0..due.len() {
                    due[retained_count] = due[index];
                    retained_count += usize::from(!dirty_set.is_disabled(due[index].slot as usize));
                }
                due.truncate(retained_count);
                due.iter().for_each(|due| dirty_set.mark_unit(due.slot as usize));
            }
            None => delivery.all_dirty |= !due.is_empty(),
        }
        for &PendingSynapse { slot, amount, .. } in due.iter() {
            sums[slot as usize] = sums[slot as usize].plus(T::from_i64(amount.into()).times(scale));
        }
    }
}
