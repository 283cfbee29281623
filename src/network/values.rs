//! Parameters of units, fixed or random.

use super::Network;
use crate::model::{Initial, Tie, Value};
use crate::neurons::Parameters;
use crate::number::{FixedPointArray, RngKey};
use crate::signal::{block_mask, pack_bits};
use crate::simd::BLOCK_SIZE;

impl Value {
    /// The values of `count` units; a single value if they share it.
    pub fn sample_values(&self, key: RngKey, count: usize) -> FixedPointArray {
        match self {
            Self::Fixed(numbers) => numbers.clone(),
            Self::Sampled(sampler) => {
                let mut numerators = vec![0; count];
                sampler.fill(&mut key.create_rng(), &mut numerators);
                FixedPointArray { numerators, denominator: sampler.denominator, is_rounded: false }
            }
        }
    }

    pub(crate) fn is_random(&self) -> bool {
        matches!(self, Self::Sampled(_))
    }

    /// The least and the greatest value that it can take.
    pub(crate) fn bounds(&self) -> ValueBounds {
        let ((least, greatest), denominator) = self.get_numerator_bounds();
        ValueBounds { min: least, max: greatest, denominator }
    }
}

/// The minimum and maximum numerator of some values, and their denominator.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueBounds {
    pub min: i64,
    pub max: i64,
    pub denominator: i128,
}

impl ValueBounds {
    pub const ONE: Self = Self { min: 1, max: 1, denominator: 1 };

    pub fn from_values(numbers: &FixedPointArray) -> Self {
        let (least, greatest) = numbers.min_max();
        Self { min: least, max: greatest, denominator: numbers.denominator }
    }

    /// The maximum absolute numerator.
    pub fn max_numerator(self) -> f64 {
        (self.min as f64).abs().max((self.max as f64).abs())
    }

    /// The maximum absolute value.
    pub fn max_magnitude(self) -> f64 {
        self.max_numerator() / self.denominator as f64
    }

    /// The numerator, if the minimum equals the maximum.
    pub fn as_constant(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }
}

impl Network {
    /// The values of a population's parameter, whose key in the model file is `name`. All trials share them.
    pub fn sample_parameter(&self, population: usize, name: &str, value: &Value) -> FixedPointArray {
        value.sample_values(self.population_key(population).with_name(name), self.model.populations[population].size())
    }

    /// All parameters of the first `unit_count` units of a population.
    pub(crate) fn sample_parameters(&self, population: usize, unit_count: usize) -> Parameters {
        let sample = |(name, value): (&'static str, &Value)| {
            (name, value.sample_values(self.population_key(population).with_name(name), unit_count))
        };
        Parameters(self.model.populations[population].neuron.list_parameters().into_iter().map(sample).collect())
    }

    /// How many units of a population turn on or spike without input. Above four million units, it is extrapolated from
    /// the first four million.
    pub fn count_firing_without_input(&self, population: usize) -> usize {
        let (neuron, size) = (&self.model.populations[population].neuron, self.model.populations[population].size());
        let parameters = self.sample_parameters(population, size.min(1 << 22));
        let count = |is_shared: bool, fires: &dyn Fn(usize) -> bool| {
            let is_shared = is_shared && parameters.0.iter().all(|(_, values)| values.is_uniform());
            let sample_size = if is_shared { 1 } else { size.min(1 << 22) };
            (0..sample_size).filter(|&unit| fires(unit)).count() * size / sample_size
        };
        match (neuron.as_binary(), &neuron.descriptor().spiking) {
            (Some(binary), _) => {
                let thresholds = &parameters["threshold"];
                count(binary.tie.len() == 1, &|unit| {
                    Tie::get_for_unit(&binary.tie, unit).find_firing_level(thresholds.numerator(unit).into(), false)
                        <= 0
                })
            }
            (None, Some(spiking)) => count(true, &|unit| (spiking.fires_without_input)(&parameters, unit)),
            (None, None) => 0,
        }
    }

    /// The random stream that a population uses for one purpose in a trial.
    pub fn trial_key(&self, population: usize, purpose: &str, trial: u32) -> RngKey {
        self.population_key(population).with_name(purpose).with_index(trial.into())
    }

    /// The state at step 0 in a trial, unless it is the default. A binary unit is on where it is positive.
    pub fn sample_initial_state(&self, population: usize, trial: u32) -> Option<FixedPointArray> {
        let (key, size) = (self.trial_key(population, "initial", trial), self.model.populations[population].size());
        Some(match self.model.populations[population].initial.as_ref()? {
            Initial::Value(value) => value.sample_values(key, size),
            Initial::Pattern { projection, flip } => FixedPointArray::from_integers(
                self.generators[*projection].hebbian_patterns()?.create_cue(trial as usize, key, *flip),
            ),
        })
    }

    /// The binary units that [`Self::sample_initial_state`] turns on. Random states are never stored as numerators,
    /// which take 64 times the memory.
    pub(crate) fn sample_initial_bits(&self, population: usize, trial: u32) -> Vec<u64> {
        let size = self.model.populations[population].size();
        if let Some(Initial::Value(Value::Sampled(sampler))) = &self.model.populations[population].initial {
            let (mut rng, mut numerators) =
                (self.trial_key(population, "initial", trial).create_rng(), [0; BLOCK_SIZE]);
            let block = |block: usize| {
                sampler.fill(&mut rng, &mut numerators);
                numerators.iter().rev().fold(0, |bits, &numerator| bits << 1 | u64::from(numerator > 0))
                    & block_mask(size, block)
            };
            return (0..size.div_ceil(BLOCK_SIZE)).map(block).collect();
        }
        let initial = self.sample_initial_state(population, trial);
        initial.map_or_else(
            || vec![0; size.div_ceil(BLOCK_SIZE)],
            |initial| pack_bits(size, |unit| initial.numerator(unit) > 0),
        )
    }
}
