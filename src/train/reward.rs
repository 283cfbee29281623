//! Barto and Anandan's associative reward-penalty rule.
//!
//! With r the fraction of correct outputs, m a unit's mean output and ȳ the opposite of its output y, w += η (r (y − m)
//! + λ (1 − r) (ȳ − m)) x.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use super::net::{FeedForwardNet, Layer, OutputFunction};
use super::{LearnedParameters, PresentationLog, StopReason, TrainingAlgorithm, TrainingContext};
use crate::error::Result;
use crate::model::Value;
use crate::network::Network;
use crate::neurons::{Transfer, inverse_temperature};
use crate::number::exact_to_f64;

/// A layer of stochastic units. `scratch` has the length of the layer's stride.
struct StochasticLayer {
    off: f32,
    inverse_temperature: Vec<f32>,
    /// Each unit's firing probability, later overwritten with the factor on its inputs.
    scratch: Vec<f32>,
}

pub(super) struct RewardPenalty<'a> {
    context: &'a TrainingContext<'a>,
    net: FeedForwardNet<'a>,
    penalty: f32,
    stochastic_layers: Vec<Option<StochasticLayer>>,
    rng: Xoshiro256PlusPlus,
}

impl<'a> RewardPenalty<'a> {
    pub fn new(
        network: &Network,
        training_context: &'a TrainingContext<'a>,
        net: FeedForwardNet<'a>,
        penalty: f64,
        temperatures: &[(usize, Value)],
    ) -> Self {
        let warm = |(layer, trainable): (&Layer, &super::structure::TrainableLayer)| {
            let (_, value) = temperatures.iter().find(|(population, _)| *population == trainable.population)?;
            let OutputFunction::Binary { off, .. } = layer.output_function else { return None };
            let temperature = network.sample_parameter(trainable.population, "temperature", value);
            let inverse_temperature =
                (0..layer.size).map(|unit| inverse_temperature(off < 0.0, temperature.get_f64(unit)) as f32).collect();
            Some(StochasticLayer { off, inverse_temperature, scratch: vec![0.0; layer.stride] })
        };
        let warm = net.layers.iter().zip(&training_context.structure.trainable_layers).map(warm).collect();
        Self {
            context: training_context,
            net,
            penalty: penalty as f32,
            stochastic_layers: warm,
            rng: training_context.key.with_name("temperature").create_rng(),
        }
    }

    /// Runs a stochastic forward pass on `example`, and returns the reward.
    fn sample_reward(&mut self, example: u32) -> f32 {
        self.net.forward(&[example], |index, layer| {
            let Some(StochasticLayer { off, inverse_temperature, scratch }) = &mut self.stochastic_layers[index] else {
                return;
            };
            let probabilities = &mut scratch[..layer.size];
            (0..layer.size).for_each(|unit| probabilities[unit] = inverse_temperature[unit] * layer.u[unit]);
            Transfer::Logistic.apply(probabilities);
            for (y, &probability) in layer.y.iter_mut().zip(&*probabilities) {
                *y = if self.rng.random::<f32>() < probability { 1.0 } else { *off };
            }
        });
        let targets = self.context.get_targets(example);
        self.net.output_layer().y.iter().zip(targets).filter(|(y, d)| y == d).count() as f32 / targets.len() as f32
    }

    fn update_weights(&mut self, example: u32, reward: f32) {
        let (structure, rate) = (self.context.structure, exact_to_f64(self.context.train.rate) as f32);
        for (index, stochastic) in self.stochastic_layers.iter_mut().enumerate() {
            let (Some(StochasticLayer { off, scratch, .. }), layer) = (stochastic, &mut self.net.layers[index]) else {
                continue;
            };
            for (unit, factor) in scratch[..layer.size].iter_mut().enumerate() {
                let (y, mean) = (layer.y[unit], *off + (1.0 - *off) * *factor);
                *factor = rate * (reward * (y - mean) + self.penalty * (1.0 - reward) * (1.0 + *off - y - mean));
                if structure.trainable_layers[index].learns_threshold {
                    layer.threshold[unit] -= *factor;
                }
            }
            for (link, _) in
                structure.links.iter().enumerate().filter(|(_, link)| link.to == index && link.is_trainable)
            {
                self.net.add_outer_product(link, &[example], scratch, None);
            }
        }
        self.net.clamp_weights();
    }
}

impl TrainingAlgorithm for RewardPenalty<'_> {
    fn curve_names(&self) -> &'static [&'static str] {
        &["reward"]
    }

    fn train_examples(&mut self, examples: &[u32], mut log: Option<&mut PresentationLog>) -> Result<[f64; 2]> {
        let mut sum = 0.0;
        for &example in examples {
            let reward = self.sample_reward(example);
            self.update_weights(example, reward);
            sum += f64::from(reward);
            log.iter_mut().for_each(|log| self.net.log_batch(log, self.context, &[example]));
        }
        Ok([sum, 0.0])
    }

    fn finish(&mut self, _: StopReason) -> Result<LearnedParameters> {
        self.net.extract_parameters(self.context.train)
    }
}
