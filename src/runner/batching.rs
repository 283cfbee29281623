//! Chooses the steps in a batch: enough to amortize the handoff, and few enough that the batch stays in the cache
//! and that a stop request takes effect promptly.

use std::time::Duration;

use crate::backend::Change;
use crate::model::{Model, Population, Selection};
use crate::number::Step;

pub const TARGET_BATCH_BYTES: u64 = 4 << 20;
const TARGET_BATCH_TIME: Duration = Duration::from_millis(50);
/// The limit on a batch's size if a quiet network suddenly reaches maximal activity.
const MAX_BATCH_BYTES: u64 = 256 << 20;
/// Each population of each running trial is a *stream*, which costs cache misses and a write in every batch. The limits
/// above are per this many streams, or batches would shorten as streams are added and the time would be quadratic.
const STREAMS_PER_BATCH: u64 = 1000;
/// It bounds the delay of a request to stop.
const MAX_AIM_TIME: Duration = Duration::from_secs(2);

/// The factor on the limits of a batch for a group of `trial_count` trials.
pub fn compute_batch_scale(model: &Model, trial_count: u32) -> u64 {
    (model.populations.len() as u64 * u64::from(trial_count)).div_ceil(STREAMS_PER_BATCH).max(1)
}

/// The maximum number of bytes that one step of one trial can log and record.
pub fn estimate_max_step_bytes(model: &Model) -> u64 {
    let of_population = |population: &Population| {
        let width = |selection: &Option<Selection>| selection.as_ref().map_or(0, |kept| kept.count_units(population));
        let (record, blocks) = (&population.record, population.size().div_ceil(64));
        let variable_count: usize = record.variables.iter().map(|it| it.selection.count_units(population)).sum();
        let floats = if population.is_binary() { 0 } else { width(&record.output) + width(&record.measured) };
        8 + blocks * (size_of::<Change>() + 8) + 8 * floats + 16 * (variable_count + width(&record.spikes))
    };
    model.populations.iter().map(of_population).sum::<usize>() as u64
}

pub struct BatchSizer {
    steps: Step,
    worst_case_step_limit: Step,
    /// The limit that the latest known size of a step sets.
    memory_step_limit: Step,
    aim_bytes: u64,
    aim_time: Duration,
}

impl BatchSizer {
    pub fn new(model: &Model, trial_group: u32) -> Self {
        let bytes = estimate_max_step_bytes(model).saturating_mul(trial_group.into());
        let scale = compute_batch_scale(model, trial_group);
        let (aim_bytes, aim_time) =
            (TARGET_BATCH_BYTES * scale, TARGET_BATCH_TIME.mul_f64(scale as f64).min(MAX_AIM_TIME));
        Self {
            steps: 1,
            worst_case_step_limit: MAX_BATCH_BYTES * scale / bytes,
            memory_step_limit: aim_bytes / bytes,
            aim_bytes,
            aim_time,
        }
    }

    pub fn get_batch_steps(&self) -> Step {
        self.steps.min(self.memory_step_limit).min(self.worst_case_step_limit).max(1)
    }

    pub fn observe_time(&mut self, steps: Step, time: Duration) {
        let in_time = steps as f64 * self.aim_time.as_secs_f64() / time.as_secs_f64();
        self.steps = (in_time as Step).min(4 * self.get_batch_steps());
    }

    pub fn observe_bytes(&mut self, steps: Step, bytes: usize) {
        if bytes > 0 {
            self.memory_step_limit = steps.saturating_mul(self.aim_bytes) / bytes as u64;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The batches of 1,000 steps, if a step of one stream takes 400 ns and 40 bytes.
    fn count_batches(population_count: u32, trial_count: u32) -> usize {
        let population = |index| format!("[population.p{index}]\nmodel = 'lif'\nsize = 100\nthreshold = 1\n");
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("net.toml");
        std::fs::write(&path, String::from_iter((0..population_count).map(population))).unwrap();
        let mut batching = BatchSizer::new(&Model::load(path).unwrap(), trial_count);
        let (stream_count, mut step_count, mut batch_count) = (u64::from(population_count * trial_count), 0, 0);
        while step_count < 1000 {
            let steps = batching.get_batch_steps();
            batching.observe_time(steps, Duration::from_nanos(400 * steps * stream_count));
            batching.observe_bytes(steps, (40 * steps * stream_count) as usize);
            (step_count, batch_count) = (step_count + steps, batch_count + 1);
        }
        batch_count
    }

    #[test]
    fn more_trials_or_populations_take_no_more_batches() {
        assert_eq!(count_batches(1, 10_000), count_batches(1, 1000));
        assert_eq!(count_batches(10_000, 1), count_batches(1000, 1));
    }
}
