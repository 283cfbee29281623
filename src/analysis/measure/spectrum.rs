//! The dominant frequency of a series. A long series is split into segments whose periodograms are summed (Bartlett's
//! method), so that memory does not grow with the run.

use rustfft::FftPlanner;
use rustfft::num_complex::Complex;

use super::significance::is_significant;

const SEGMENT_LENGTH: usize = 1 << 17;
/// A segment is padded to this many times its length, so that a peak between two frequencies loses under 6%.
const PADDING_FACTOR: usize = 4;
/// A subharmonic with at least this fraction of the peak's power is taken as the fundamental.
const FUNDAMENTAL_POWER_RATIO: f64 = 0.8;

#[derive(Default)]
pub struct Spectrum {
    /// The sum of the current bin.
    current_bin: f64,
    /// The samples of the current segment.
    samples: Vec<f64>,
    /// The summed periodograms of the completed segments; empty until there is one.
    power: Vec<f64>,
}

impl Spectrum {
    pub fn estimate_bytes(samples: u64) -> u64 {
        if samples < SEGMENT_LENGTH as u64 {
            16 * samples
        } else {
            (8 + 4 * PADDING_FACTOR as u64) * SEGMENT_LENGTH as u64
        }
    }

    pub fn add_value(&mut self, value: f64, ends_bin: bool) {
        self.current_bin += value;
        if ends_bin {
            self.samples.push(std::mem::take(&mut self.current_bin));
            if self.samples.len() == SEGMENT_LENGTH {
                self.power = self.compute_total_power();
                self.samples.clear();
            }
        }
    }

    /// The power of all segments, including the current one, from frequency 0 to the Nyquist frequency.
    fn compute_total_power(&self) -> Vec<f64> {
        let len = PADDING_FACTOR * if self.power.is_empty() { self.samples.len().max(1) } else { SEGMENT_LENGTH };
        let mut signal = vec![Complex::default(); len];
        // Subtracting the mean from a constant series would leave rounding errors with a spurious peak.
        if self.samples.iter().any(|&sample| sample != self.samples[0]) {
            let mean = self.samples.iter().sum::<f64>() / self.samples.len() as f64;
            signal.iter_mut().zip(&self.samples).for_each(|(point, sample)| point.re = sample - mean);
            FftPlanner::new().plan_fft_forward(len).process(&mut signal);
        }
        (0..=len / 2).map(|bin| signal[bin].norm_sqr() + self.power.get(bin).unwrap_or(&0.0)).collect()
    }

    /// The peak frequency in cycles per sample, if it is significant. `sample_count` is the length of the series.
    pub fn find_peak_frequency(&self, sample_count: u64) -> Option<f64> {
        let power = self.compute_total_power();
        let last = power.len() - 1;
        let strongest =
            |range: std::ops::RangeInclusive<usize>| range.rev().max_by(|&a, &b| power[a].total_cmp(&power[b]));
        let peak = strongest(1..=last).filter(|&peak| power[peak] > 0.0)?;
        // Sharp population bursts have harmonics as strong as the fundamental, so noise would decide the maximum.
        let subharmonics =
            (2..=peak / PADDING_FACTOR).rev().filter_map(|divisor| strongest(peak / divisor..=peak / divisor + 1));
        let is_fundamental = |&bin: &usize| {
            power[bin] >= FUNDAMENTAL_POWER_RATIO * power[peak] && power[bin] >= power[bin - 1].max(power[bin + 1])
        };
        let fundamental = subharmonics.filter(|&bin| bin < last).find(is_fundamental);
        let passes_test =
            |&index: &usize| is_significant(&power, index, PADDING_FACTOR, sample_count / SEGMENT_LENGTH as u64);
        Some(fundamental.into_iter().chain([peak]).find(passes_test)? as f64 / (2 * last) as f64)
    }

    pub fn save(&self) -> Vec<f64> {
        [&[self.current_bin, self.samples.len() as f64], &self.samples[..], &self.power[..]].concat()
    }

    pub fn restore(saved: &[f64]) -> Option<Self> {
        let (&[open, count], rest) = saved.split_first_chunk()?;
        let (samples, power) =
            rest.split_at_checked(count as usize).filter(|(samples, _)| samples.len() < SEGMENT_LENGTH)?;
        Some(Self { current_bin: open, samples: samples.to_vec(), power: power.to_vec() })
    }
}
