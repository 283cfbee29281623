//! Interspike interval statistics, accumulated online.

use crate::number::Step;

/// The running statistics of one spike train. The default has no spikes.
#[derive(Clone, Copy, Debug, Default)]
pub struct SpikeTrainAccumulator {
    spike_count: u64,
    latest_spike: Step,
    latest_interval: f64,
    /// Welford's running mean and sum of squared deviations, which stays exactly 0 for a regular train.
    mean: f64,
    squared_deviations: f64,
    /// Over neighbouring intervals a and b, the sums of |a − b| / (a + b) and of its square.
    contrasts: f64,
    squared_contrasts: f64,
}

/// The interval statistics of a spike train, or their means over several trains.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct IntervalStatistics {
    /// The mean interval, in steps.
    pub mean: f64,
    /// The coefficient of variation: 0 for a regular train, 1 for a Poisson train.
    pub cv: f64,
    /// The mean of 2 |a − b| / (a + b) over neighbouring intervals (Holt et al. 1996).
    pub cv2: f64,
    /// The mean of 3 (a − b)² / (a + b)² (Shinomoto et al. 2003).
    pub lv: f64,
}

impl SpikeTrainAccumulator {
    /// Adds a spike. `step` must be later than all previous spikes.
    #[inline]
    pub fn add_spike(&mut self, step: Step) {
        if self.spike_count > 0 {
            let interval = step.saturating_sub(self.latest_spike) as f64;
            let deviation = interval - self.mean;
            self.mean += deviation / self.spike_count as f64;
            self.squared_deviations += deviation * (interval - self.mean);
            if self.spike_count > 1 {
                let contrast = (interval - self.latest_interval).abs() / (interval + self.latest_interval);
                self.contrasts += contrast;
                self.squared_contrasts += contrast * contrast;
            }
            self.latest_interval = interval;
        }
        (self.spike_count, self.latest_spike) = (self.spike_count + 1, step);
    }

    pub(super) fn save(&self) -> [u64; 7] {
        let floats = [self.latest_interval, self.mean, self.squared_deviations, self.contrasts, self.squared_contrasts];
        let [a, b, c, d, e] = floats.map(f64::to_bits);
        [self.spike_count, self.latest_spike, a, b, c, d, e]
    }

    pub(super) fn restore(&[spikes, latest_spike, floats @ ..]: &[u64; 7]) -> Self {
        let [latest_interval, mean, squares, contrasts, squared_contrasts] = floats.map(f64::from_bits);
        Self {
            spike_count: spikes,
            latest_spike,
            latest_interval,
            mean,
            squared_deviations: squares,
            contrasts,
            squared_contrasts,
        }
    }

    /// The statistics, or `None` with fewer than three spikes.
    pub fn compute_statistics(&self) -> Option<IntervalStatistics> {
        let pairs = self.spike_count.checked_sub(2).filter(|&pairs| pairs > 0)? as f64;
        Some(IntervalStatistics {
            mean: self.mean,
            cv: (self.squared_deviations / (pairs + 1.0)).sqrt() / self.mean,
            cv2: 2.0 * self.contrasts / pairs,
            lv: 3.0 * self.squared_contrasts / pairs,
        })
    }
}

impl IntervalStatistics {
    /// The means over those trains that have statistics.
    pub fn average_over<'a>(trains: impl IntoIterator<Item = &'a SpikeTrainAccumulator>) -> Option<Self> {
        let (mut sums, mut count) = ([0.0; 4], 0.0);
        for Self { mean, cv, cv2, lv } in trains.into_iter().filter_map(SpikeTrainAccumulator::compute_statistics) {
            sums.iter_mut().zip([mean, cv, cv2, lv]).for_each(|(sum, value)| *sum += value);
            count += 1.0;
        }
        let [mean, cv, cv2, lv] = sums.map(|sum| sum / count);
        (count > 0.0).then_some(Self { mean, cv, cv2, lv })
    }
}
