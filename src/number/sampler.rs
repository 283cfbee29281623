//! Samples from a distribution, rounded once to a fixed-point numerator.

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// A distribution over integer numerators.
#[derive(Clone, Debug, PartialEq)]
pub struct Sampler {
    /// The distribution, with its parameters scaled by `denominator`.
    pub distribution: Distribution,
    /// The denominator of the samples.
    pub denominator: i128,
    /// The minimum numerator. A sample below it is rejected and resampled.
    pub min: i64,
    /// The maximum numerator. Both bounds are tight, since they determine the integer width of sums and weights: a
    /// normal is truncated at [`Self::TAIL_SIGMAS`]. A substantial fraction of the samples must lie within them.
    pub max: i64,
    /// How a continuous sample is rounded to a numerator.
    pub rounding: Rounding,
    /// The smallest denominator that still resolves the distribution.
    pub min_denominator: i128,
}

/// How a continuous sample is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearest numerator.
    Nearest,
    /// To the nearest numerator other than `min` and `max`, which a continuous sample never equals.
    Interior,
    /// To the nearest odd numerator, with a denominator [`Sampler::REFINEMENT`] times larger than the distribution
    /// needs. The result then never equals a number with fewer digits.
    Odd,
}

/// The distribution of a [`Sampler`], scaled by its denominator.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Distribution {
    Normal {
        mean: f64,
        sd: f64,
    },
    /// exp of a normal with this mean and deviation.
    Lognormal {
        mu: f64,
        sigma: f64,
    },
    /// Continuous, then rounded.
    Uniform {
        low: f64,
        high: f64,
    },
    /// Uniform over the integers from `min` to `max`.
    UniformInteger,
    /// `on` with probability `p`, else `off`.
    Bernoulli {
        p: f64,
        off: i64,
        on: i64,
    },
    Choice(Vec<i64>),
}

impl Sampler {
    /// The number of standard deviations beyond which a normal sample is rejected: once in 10^15 samples.
    pub const TAIL_SIGMAS: f64 = 8.0;

    /// See [`Rounding::Odd`].
    pub const REFINEMENT: i32 = 100;

    /// A distribution whose values are already integer numerators over `denominator`.
    pub fn discrete(law: Distribution, denominator: i128, min: i64, max: i64) -> Self {
        Self { distribution: law, denominator, min, max, rounding: Rounding::Nearest, min_denominator: denominator }
    }

    /// Fills `numerators` with independent samples.
    pub fn fill(&self, rng: &mut impl Rng, numerators: &mut [i64]) {
        match self.distribution {
            Distribution::Normal { mean, sd } => {
                self.fill_rounded(numerators, || mean + sd * rng.sample::<f64, _>(StandardNormal))
            }
            Distribution::Lognormal { mu, sigma } => {
                self.fill_rounded(numerators, || libm::exp(mu + sigma * rng.sample::<f64, _>(StandardNormal)))
            }
            Distribution::Uniform { low, high } => {
                self.fill_rounded(numerators, || low + (high - low) * rng.random::<f64>())
            }
            Distribution::UniformInteger => {
                self.fill_by_rejection(numerators, || rng.random_range(self.min..=self.max))
            }
            Distribution::Bernoulli { p, off, on } => {
                self.fill_by_rejection(numerators, || if rng.random::<f64>() < p { on } else { off })
            }
            Distribution::Choice(ref options) => {
                self.fill_by_rejection(numerators, || options[rng.random_range(0..options.len())])
            }
        }
    }

    #[inline(always)]
    fn fill_rounded(&self, numerators: &mut [i64], mut sample: impl FnMut() -> f64) {
        if self.rounding == Rounding::Odd {
            return self.fill_by_rejection(numerators, || round_to_i64((sample() - 1.0) * 0.5).saturating_mul(2) | 1);
        }
        self.fill_by_rejection(numerators, || round_to_i64(sample()));
    }

    #[inline(always)]
    fn fill_by_rejection(&self, numerators: &mut [i64], mut sample: impl FnMut() -> i64) {
        let is_continuous = matches!(
            self.distribution,
            Distribution::Normal { .. } | Distribution::Lognormal { .. } | Distribution::Uniform { .. }
        );
        let margin = i64::from(is_continuous && self.rounding == Rounding::Interior);
        let (low, high) = (self.min + margin, self.max - margin);
        for numerator in numerators {
            *numerator = sample();
            // One test serves both rare cases; clamping every sample would double the time of this loop.
            if !(low..=high).contains(numerator) {
                while !(self.min..=self.max).contains(numerator) {
                    *numerator = sample();
                }
                *numerator = (*numerator).max(low).min(high);
            }
        }
    }
}

/// Rounds without the library call that `f64::round` is on baseline x86-64.
#[inline(always)]
pub fn round_to_i64(x: f64) -> i64 {
    (x + 0.5f64.copysign(x)) as i64
}
