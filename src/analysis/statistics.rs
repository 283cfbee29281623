//! Means over a trace. Step 0 is given rather than computed, so none of them counts it.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::number::Step;
use crate::trace::{Trace, TracedPopulation};

const COMPUTED_STEPS: Range<Step> = 1..Step::MAX;

/// The mean activity of a set of units, from step 1 on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeanActivity {
    /// The fraction of steps on, or the mean output if it is not binary. `None` if there are no steps.
    pub activity: Option<f64>,
    /// Spikes per second per unit, if outputs are binary and the model has a `dt`.
    pub rate_hz: Option<f64>,
}

impl MeanActivity {
    pub(crate) fn new(total: f64, samples: f64, dt_ms: Option<f64>) -> Self {
        let activity = (samples > 0.0).then_some(total / samples);
        Self { activity, rate_hz: activity.zip(dt_ms).map(|(activity, dt_ms)| activity * 1e3 / dt_ms) }
    }

    fn from_population(trace: &Trace, population: &TracedPopulation, total: f64, samples: f64) -> Self {
        Self::new(total, samples, trace.dt_ms.filter(|_| population.is_binary))
    }
}

/// The statistics of a population over all trials of a trace.
#[derive(Clone, Debug)]
pub struct PopulationStatistics {
    /// The mean.
    pub mean: MeanActivity,
    /// The least and the greatest activity of any step.
    pub range: Option<(f64, f64)>,
    /// How many spikes are recorded, those of step 0 included.
    pub spike_count: Option<usize>,
}

/// Calls `visit` with the activity at each of `steps` in `trial`. Returns the sum and the count.
fn sum_activity(
    trace: &Trace,
    population: &TracedPopulation,
    trial: u32,
    steps: Range<Step>,
    mut visit: impl FnMut(f64),
) -> Result<(f64, f64)> {
    let (mut total, mut samples) = (0.0, 0.0);
    trace.each_row_in(&population.activity, trial, steps, |_, row| {
        (total, samples) = (total + row[0], samples + 1.0);
        visit(row[0]);
        Ok(())
    })?;
    Ok((total, samples))
}

/// Computes the statistics of one population.
pub fn compute_statistics(trace: &Trace, population: &TracedPopulation) -> Result<PopulationStatistics> {
    let (mut total, mut samples, mut min, mut max) = (0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY);
    for trial in trace.trials() {
        let trial_sums = sum_activity(trace, population, trial, COMPUTED_STEPS, |value| {
            (min, max) = (min.min(value), max.max(value))
        })?;
        (total, samples) = (total + trial_sums.0, samples + trial_sums.1);
    }
    let level = MeanActivity::from_population(trace, population, total, samples);
    Ok(PopulationStatistics {
        mean: level,
        range: level.activity.map(|_| (min, max)),
        spike_count: trace.spike_count(population)?,
    })
}

/// The mean of a population over some steps of a trial.
pub fn measure_interval(
    trace: &Trace,
    population: &TracedPopulation,
    trial: u32,
    steps: Range<Step>,
) -> Result<MeanActivity> {
    let (total, samples) = sum_activity(trace, population, trial, steps, drop)?;
    Ok(MeanActivity::from_population(trace, population, total, samples))
}

/// The mean of a population in each trial.
pub fn compute_trial_means(trace: &Trace, population: &TracedPopulation) -> Result<Vec<MeanActivity>> {
    trace.trials().map(|trial| measure_interval(trace, population, trial, COMPUTED_STEPS)).collect()
}

/// The mean of each recorded unit over all trials: from spikes if they are recorded, else from outputs.
pub fn compute_unit_means(trace: &Trace, population: &TracedPopulation) -> Result<Vec<(u32, MeanActivity)>> {
    let (mut totals, mut samples) = (vec![0.0; population.size], 0.0);
    let units = if let Some(units) = population.spiking_units() {
        samples = trace.steps_done.iter().flatten().map(|&done| done as f64).sum();
        trace.each_spike(population, |spike, _| {
            totals[spike.unit as usize] += f64::from(spike.step > 0);
            Ok(())
        })?;
        units
    } else if let Some(output) = &population.output {
        let lower_bound = if population.is_binary { 0.0 } else { f64::NEG_INFINITY };
        for trial in trace.trials() {
            trace.each_row(output, trial, |step, row| {
                if step > 0 {
                    samples += 1.0;
                    output.units().zip(row).for_each(|(unit, value)| totals[unit as usize] += value.max(lower_bound));
                }
                Ok(())
            })?;
        }
        output.units()
    } else {
        return Err(Error::input(format!("`{}` has neither outputs nor spikes in this trace", population.name))
            .help("add \"output\" or \"spikes\" to its `record`, and run again"));
    };
    Ok(units
        .map(|unit| (unit, MeanActivity::from_population(trace, population, totals[unit as usize], samples)))
        .collect())
}
