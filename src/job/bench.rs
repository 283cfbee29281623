//! Benchmarks stepping, without recording.

use std::time::Instant;

use crate::backend::RankContext;
use crate::backend::cpu::plan::Options;
use crate::distributed::Request;
use crate::error::Result;
use crate::model::Model;
use crate::number::{Step, exact_to_f64};
use crate::runner::measure::run_without_logging;
use crate::runner::setup::PlannedRun;

/// The times of repeated runs of one model.
#[derive(Clone, Debug)]
pub struct Benchmark {
    /// The last step.
    pub steps: Step,
    /// The trial count of each run.
    pub trials: u32,
    /// The unit count of all populations.
    pub units: usize,
    /// The synapse count of all projections.
    pub synapses: u64,
    /// The number of stepping threads on each rank.
    pub threads: usize,
    /// The instruction set.
    pub simd: &'static str,
    /// Seconds spent sampling and storing the network, which is done once.
    pub build_s: f64,
    /// The seconds of each run, shortest first; at least one.
    pub runs_s: Vec<f64>,
    /// The simulated seconds of all trials of a run, if the model has a `dt`.
    pub simulated_s: Option<f64>,
    /// As in [`Summary`](super::Summary).
    pub digest: u64,
}

impl Benchmark {
    /// The median of the runs.
    pub fn run_s(&self) -> f64 {
        (self.runs_s[(self.runs_s.len() - 1) / 2] + self.runs_s[self.runs_s.len() / 2]) / 2.0
    }

    /// Steps per second, summed over all trials.
    pub fn steps_per_s(&self) -> f64 {
        self.steps as f64 * f64::from(self.trials) / self.run_s()
    }

    /// Unit updates per second, including those that the engine skips.
    pub fn updates_per_s(&self) -> f64 {
        self.steps_per_s() * self.units as f64
    }

    /// Wall-clock seconds per simulated second.
    pub fn real_time_factor(&self) -> Option<f64> {
        self.simulated_s.filter(|&seconds| seconds > 0.0).map(|seconds| self.run_s() / seconds)
    }
}

/// Builds a model once and runs it `repeat` times, recording nothing.
pub fn bench(model: &Model, options: &Options, repeat: usize) -> Result<Benchmark> {
    let (steps, trials) = (model.steps()?, model.count_trials());
    let planned_run = PlannedRun::new(model, options)?;
    planned_run.check_memory(false, 0.0)?;
    let run = planned_run.build(false)?;
    let get_rank_trials = |rank| RankContext { rank, ..run.placement.rank_context }.select_local_trials(&(0..trials));
    let (mut runs_s, mut digest) = (Vec::new(), 0);
    for _ in 0..repeat.max(1) {
        let started = Instant::now();
        let create_request = |rank| Request::Benchmark { trials: get_rank_trials(rank), last: steps };
        digest = run
            .coordinator
            .request_all(create_request, || run_without_logging(&run, get_rank_trials(0), steps))?
            .into_iter()
            .fold(0, u64::wrapping_add);
        runs_s.push(started.elapsed().as_secs_f64());
    }
    runs_s.sort_by(f64::total_cmp);
    Ok(Benchmark {
        steps,
        trials,
        units: model.units(),
        synapses: run.synapse_count(),
        threads: run.thread_count(),
        simd: run.placement.instruction_set,
        build_s: run.build_s,
        runs_s,
        simulated_s: model.run.dt_ms.map(|dt| exact_to_f64(dt) / 1e3 * steps as f64 * f64::from(trials)),
        digest,
    })
}
