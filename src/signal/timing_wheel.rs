//! Entries that are due at a later step: a timing wheel for short delays, and a priority queue for long ones.

use std::cmp::Reverse;
use std::collections::HashMap;

use priority_queue::PriorityQueue;

use crate::number::{NEVER, Step};

/// The maximum number of steps that a wheel spans.
pub(crate) const MAX_BUCKET_COUNT: Step = 1024;

/// Entries by the step at which they are due. Its owner must call [`Self::take_due`] at every such step.
pub struct TimingWheel<T> {
    buckets: Vec<Vec<T>>,
    bucket_entry_count: usize,
    overflow_entries: HashMap<Step, Vec<T>>,
    overflow_steps: PriorityQueue<Step, Reverse<Step>>,
}

impl<T> TimingWheel<T> {
    /// An empty wheel whose entries are at most `horizon` steps ahead.
    pub fn new(horizon: Step) -> Self {
        let wheel = (0..(horizon.min(MAX_BUCKET_COUNT - 1) + 1).next_power_of_two()).map(|_| Vec::new()).collect();
        Self {
            buckets: wheel,
            bucket_entry_count: 0,
            overflow_entries: HashMap::new(),
            overflow_steps: PriorityQueue::new(),
        }
    }

    /// Adds an entry that is due `delay` steps after `now`.
    #[inline(always)]
    pub fn push(&mut self, now: Step, delay: Step, entry: T) {
        if delay < self.buckets.len() as Step {
            let slot = self.bucket_index(now + delay);
            self.buckets[slot].push(entry);
            self.bucket_entry_count += 1;
        } else {
            self.push_overflow(now + delay, entry);
        }
    }

    #[cold]
    fn push_overflow(&mut self, due: Step, entry: T) {
        let entries = self.overflow_entries.entry(due).or_insert_with(|| {
            self.overflow_steps.push(due, Reverse(due));
            Vec::new()
        });
        entries.push(entry);
    }

    /// Replaces `due` by the entries of this step.
    #[inline]
    pub fn take_due(&mut self, now: Step, due: &mut Vec<T>) {
        let slot = self.bucket_index(now);
        due.clear();
        std::mem::swap(due, &mut self.buckets[slot]);
        self.bucket_entry_count -= due.len();
        if self.next_overflow_step() == now {
            self.overflow_steps.pop();
            due.extend(self.overflow_entries.remove(&now).into_iter().flatten());
        }
    }

    /// The first step after `now` at which something is due.
    #[inline]
    pub fn next_due_step(&self, now: Step) -> Step {
        let near = (self.bucket_entry_count > 0)
            .then(|| (now + 1..).find(|&step| !self.buckets[self.bucket_index(step)].is_empty()));
        near.flatten().unwrap_or(NEVER).min(self.next_overflow_step())
    }

    fn next_overflow_step(&self) -> Step {
        self.overflow_steps.peek().map_or(NEVER, |(&step, _)| step)
    }

    fn bucket_index(&self, step: Step) -> usize {
        step as usize & (self.buckets.len() - 1)
    }
}
