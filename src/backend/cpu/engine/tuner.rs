//! Selects serial or parallel stepping by comparing wall time per step.
//!
//! Where a window takes microseconds, the faster mode depends on inter-core latency and on system load, which the
//! planner cannot know. Both modes give the same result.

use std::time::{Duration, Instant};

use crate::signal::ComputedStepIndex;

/// How long each mode is probed, and how many times as long the faster mode is then used.
const PROBE_DURATION: Duration = Duration::from_millis(1);
const STEADY_DURATION_FACTOR: f64 = 40.0;
/// A parallel window that takes longer than this always benefits from threads.
const LONG_WINDOW: Duration = Duration::from_micros(100);

#[derive(Clone, Copy)]
enum TuningPhase {
    /// Activity drifts, so only two consecutive probes are compared.
    FirstProbe,
    /// With the seconds per computed step of the first probe.
    SecondProbe(f64),
    Steady,
}

/// Divides a run into phases of computed steps, each of which is serial or parallel.
pub(super) struct ThreadingTuner {
    window: ComputedStepIndex,
    threads: f64,
    is_parallel: bool,
    phase: TuningPhase,
    /// The remaining steps of the phase, and the steps and time spent in it.
    computed_steps_left: ComputedStepIndex,
    phase_progress: (ComputedStepIndex, Duration),
    /// The computed steps of all earlier phases.
    total_computed_steps: ComputedStepIndex,
}

impl ThreadingTuner {
    pub fn new(window: u32, threads: usize) -> Self {
        let window = window.into();
        Self {
            window,
            threads: threads as f64,
            is_parallel: true,
            phase: TuningPhase::FirstProbe,
            computed_steps_left: 32 * window,
            phase_progress: (0, Duration::ZERO),
            total_computed_steps: 0,
        }
    }

    /// Calls `run` with whether to use threads and the maximum number of steps to compute. `run` returns how many it
    /// computed.
    pub fn run_phase(&mut self, run: impl FnOnce(bool, ComputedStepIndex) -> ComputedStepIndex) {
        let start = Instant::now();
        let computed_steps = run(self.is_parallel, self.computed_steps_left);
        self.phase_progress = (self.phase_progress.0 + computed_steps, self.phase_progress.1 + start.elapsed());
        self.computed_steps_left = self.computed_steps_left.saturating_sub(computed_steps);
        if self.computed_steps_left == 0 {
            self.start_next_phase();
        }
    }

    fn start_next_phase(&mut self) {
        let (computed_steps, time) = std::mem::take(&mut self.phase_progress);
        let cost = time.as_secs_f64() / computed_steps as f64;
        self.total_computed_steps += computed_steps;
        // The steps in `probes` probe durations. An idle start predicts little, so they are capped at a fraction of the
        // run so far.
        let total_steps = self.total_computed_steps as f64;
        let count_steps = |probes: f64, cost: f64, max_fraction: f64| {
            (probes * PROBE_DURATION.as_secs_f64() / cost).min(max_fraction * total_steps)
        };
        let is_long = self.is_parallel && cost * self.window as f64 > LONG_WINDOW.as_secs_f64();
        let computed_steps;
        (self.phase, self.is_parallel, computed_steps) = match self.phase {
            _ if is_long => (TuningPhase::Steady, true, count_steps(STEADY_DURATION_FACTOR, cost, f64::INFINITY)),
            TuningPhase::Steady => (TuningPhase::FirstProbe, self.is_parallel, count_steps(1.0, cost, 0.125)),
            TuningPhase::FirstProbe => {
                let expected = if self.is_parallel { cost * self.threads / 2.0 } else { cost };
                (TuningPhase::SecondProbe(cost), !self.is_parallel, count_steps(1.0, expected, 0.125))
            }
            TuningPhase::SecondProbe(first) => {
                let (serial_cost, parallel_cost) = if self.is_parallel { (first, cost) } else { (cost, first) };
                // A parallel probe includes the cost of starting the threads.
                if parallel_cost < 1.1 * serial_cost {
                    // The greater the speedup, the more a serial probe costs, and the less likely it is to be faster.
                    let confidence = (serial_cost / parallel_cost).clamp(1.0, 4.0).powi(2);
                    (TuningPhase::Steady, true, confidence * count_steps(STEADY_DURATION_FACTOR, parallel_cost, 0.5))
                } else {
                    (TuningPhase::Steady, false, count_steps(STEADY_DURATION_FACTOR, serial_cost, 0.5))
                }
            }
        };
        self.computed_steps_left = (computed_steps as ComputedStepIndex).clamp(4 * self.window, 1 << 30);
    }
}
