//! Checkpoints inside a trace. Each trial has two slots that are written alternately, so that one survives if the other
//! is corrupted.

use std::ops::Range;

use hdf5::{Dataset, Group};
use ndarray::Array3;

use super::Trace;
use super::array::{DatasetSpec, GrowableDataset};
use super::file::write_dataset;
use crate::backend::State;
use crate::error::Result;
use crate::number::Step;

/// The state that a trial needs in order to resume.
pub struct Checkpoint {
    /// The first step that is not computed yet; at least 1.
    pub next_step: Step,
    /// For each population, the sum of its activity from step 1 on.
    pub activity_totals: Vec<f64>,
    pub state: State,
}

impl Checkpoint {
    /// Appends the totals, then each array's name and values, all as length-prefixed lists.
    fn encode(&self, words: &mut Vec<u64>) {
        let arrays = self.state.arrays.iter().map(|(name, numbers)| 2 + name.len() + numbers.len());
        words.reserve(1 + self.activity_totals.len() + arrays.sum::<usize>());
        words.push(self.activity_totals.len() as u64);
        words.extend(self.activity_totals.iter().map(|total| total.to_bits()));
        for (name, numbers) in &self.state.arrays {
            words.push(name.len() as u64);
            words.extend(name.bytes().map(u64::from));
            words.push(numbers.len() as u64);
            words.extend(numbers);
        }
    }

    fn decode(next_step: Step, mut words: &[u64]) -> Option<Self> {
        fn split_off_list<'a>(words: &mut &'a [u64]) -> Option<&'a [u64]> {
            let len = *words.split_off_first()?;
            words.split_off(..len as usize)
        }
        let totals = split_off_list(&mut words)?.iter().map(|&bits| f64::from_bits(bits)).collect();
        let mut arrays = Vec::new();
        while !words.is_empty() {
            let name = String::from_utf8(split_off_list(&mut words)?.iter().map(|&byte| byte as u8).collect()).ok()?;
            arrays.push((name, split_off_list(&mut words)?.to_vec()));
        }
        Some(Self { next_step, activity_totals: totals, state: State { arrays } })
    }
}

/// A range of `/checkpoints/words` and its metadata.
#[derive(Clone, Copy, Default)]
struct Slot {
    /// 0 while the slot is empty.
    next_step: Step,
    offset: u64,
    capacity: u64,
    len: u64,
    checksum: u64,
}

const SLOT_WORDS: usize = 5;

fn compute_checksum(next_step: Step, words: &[u64]) -> u64 {
    let mut crc = flate2::Crc::new();
    crc.update(&next_step.to_ne_bytes());
    crc.update(bytemuck::cast_slice(words));
    crc.sum().into()
}

impl Trace {
    /// The latest checkpoint of the first trial.
    pub(crate) fn read_last_checkpoint(&self) -> Result<Checkpoint> {
        self.source.read(|view| CheckpointStore::open(&view.file, self.steps_done.len().max(1))?.read_latest(0))
    }
}

pub struct CheckpointStore {
    index: Dataset,
    words: GrowableDataset,
    slots: Vec<[Slot; 2]>,
}

impl CheckpointStore {
    pub fn create(file: &Group, trials: usize, expected_words: u64) -> hdf5::Result<()> {
        let group = file.create_group("checkpoints")?;
        DatasetSpec::one_dimensional(expected_words.clamp(256, 1 << 16)).create_numeric::<u64>(&group, "words")?;
        write_dataset(&group, "slots", &[trials, 2, SLOT_WORDS], &vec![0u64; trials * 2 * SLOT_WORDS])
    }

    pub fn open(file: &Group, trials: usize) -> hdf5::Result<Self> {
        let (index, words) =
            (file.dataset("checkpoints/slots")?, GrowableDataset::open(file, "checkpoints/words", false)?);
        if index.shape() != [trials, 2, SLOT_WORDS] {
            return Err("its checkpoints do not match its trials".into());
        }
        let (stored_words, file_words) = (words.rows() as u64, file.file()?.size() / 8);
        let slot = |&[next_step, offset, room, len, checksum]: &[u64; SLOT_WORDS]| {
            let is_in_bounds = len <= room.min(file_words) && offset.saturating_add(room) <= stored_words;
            if is_in_bounds { Slot { next_step, offset, capacity: room, len, checksum } } else { Slot::default() }
        };
        let numbers = index.read_raw::<u64>()?;
        let slots = numbers.as_chunks().0.as_chunks::<2>().0.iter().map(|pair| pair.each_ref().map(slot)).collect();
        Ok(Self { index, words, slots })
    }

    fn read_slot(&self, slot: Slot) -> Option<Checkpoint> {
        let words = self.words.read(0, slot.offset as usize..(slot.offset + slot.len) as usize).ok()?;
        Checkpoint::decode(slot.next_step, &words).filter(|_| compute_checksum(slot.next_step, &words) == slot.checksum)
    }

    /// Discards a trial's checkpoints that are corrupt or lie beyond its first `row_count` rows, and returns the step
    /// at which it resumes.
    pub fn discard_invalid_slots(&mut self, trial: usize, row_count: Step) -> Step {
        let mut pair = self.slots[trial];
        for slot in &mut pair {
            if slot.next_step > row_count || self.read_slot(*slot).is_none() {
                slot.next_step = 0;
            }
        }
        self.slots[trial] = pair;
        pair[0].next_step.max(pair[1].next_step)
    }

    pub fn read_latest(&self, trial: u32) -> hdf5::Result<Checkpoint> {
        let [first, second] = self.slots[trial as usize];
        let slot = std::cmp::max_by_key(first, second, |slot| slot.next_step);
        self.read_slot(slot).ok_or_else(|| "a checkpoint cannot be read".into())
    }

    /// Replaces the older checkpoint of each of consecutive trials. They take effect once the index is written.
    pub fn write_checkpoints(&mut self, first_trial: u32, checkpoints: &[Checkpoint]) -> hdf5::Result<()> {
        // New slots are contiguous at the end, so one write covers them all.
        let (end, mut appended) = (self.words.rows(), Vec::new());
        for ([first, second], checkpoint) in self.slots[first_trial as usize..].iter_mut().zip(checkpoints) {
            let slot = std::cmp::min_by_key(first, second, |slot| slot.next_step);
            let (start, next_step) = (appended.len(), checkpoint.next_step);
            checkpoint.encode(&mut appended);
            let words = &appended[start..];
            *slot = Slot { next_step, len: words.len() as u64, checksum: compute_checksum(next_step, words), ..*slot };
            if slot.len <= slot.capacity {
                self.words.write(slot.offset as usize, words)?;
                appended.truncate(start);
                continue;
            }
            // Doubles the capacity, since a state that has outgrown its slot may grow again.
            let capacity = if slot.capacity == 0 { words.len() } else { 2 * words.len() };
            (slot.offset, slot.capacity) = ((end + start) as u64, capacity as u64);
            appended.resize(start + capacity, 0);
        }
        self.words.write(end, &appended)
    }

    /// Writes the index entries of `trials`.
    pub fn write_index(&self, trials: Range<usize>) -> hdf5::Result<()> {
        let numbers = |slot: &Slot| [slot.next_step, slot.offset, slot.capacity, slot.len, slot.checksum];
        let numbers = self.slots[trials.clone()].iter().flatten().flat_map(numbers).collect();
        self.index.write_slice(&Array3::from_shape_vec((trials.len(), 2, SLOT_WORDS), numbers)?, (trials, .., ..))
    }
}
