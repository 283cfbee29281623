//! The intervals between the spikes in a trace.

use super::{IntervalStatistics, SpikeTrainAccumulator};
use crate::error::Result;
use crate::system::machine::check_array_memory;
use crate::trace::{Trace, TracedPopulation};

/// The spike train of each unit of a population in each trial. The intervals that it gives are in steps.
pub struct SpikeTrains {
    size: usize,
    /// Trial-major; empty if the trace has no spikes.
    trains: Vec<SpikeTrainAccumulator>,
}

impl SpikeTrains {
    /// The means over all units and trials.
    pub fn average_all(&self) -> Option<IntervalStatistics> {
        IntervalStatistics::average_over(&self.trains)
    }

    /// The means over the trials of a unit.
    pub fn average_unit(&self, unit: u32) -> Option<IntervalStatistics> {
        IntervalStatistics::average_over(self.trains.iter().skip(unit as usize).step_by(self.size))
    }

    /// The means over the units in a trial.
    pub fn average_trial(&self, trial: u32) -> Option<IntervalStatistics> {
        IntervalStatistics::average_over(self.trains.iter().skip(trial as usize * self.size).take(self.size))
    }
}

/// Reads the recorded spikes of a population, those of step 0 included.
pub fn read_spike_trains(trace: &Trace, population: &TracedPopulation) -> Result<SpikeTrains> {
    let size = population.size;
    let count = if population.spiking_units().is_some() { size.saturating_mul(trace.trials().len()) } else { 0 };
    let needed = count as f64 * size_of::<SpikeTrainAccumulator>() as f64;
    check_array_memory(needed, "use a machine with more memory, or print the spikes with --csv")?;
    let mut trains = vec![SpikeTrainAccumulator::default(); count];
    trace.each_spike(population, |spike, _| {
        trains[spike.trial as usize * size + spike.unit as usize].add_spike(spike.step);
        Ok(())
    })?;
    Ok(SpikeTrains { size, trains })
}
