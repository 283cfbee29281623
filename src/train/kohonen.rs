//! Kohonen's self-organising map: w += η h (x − w), where h falls off as a Gaussian around the nearest unit.

use fearless_simd::dispatch;

use super::net::FeedForwardNet;
use super::{LearnedParameters, PresentationLog, StopReason, TrainingAlgorithm, TrainingContext, argmax};
use crate::error::Result;
use crate::model::Net as Function;
use crate::network::Network;
use crate::number::exact_to_f64;
use crate::simd::exp32;

/// The final neighbourhood width, in units: a neighbour then moves an eighth as far as the winner.
const FINAL_WIDTH: f64 = 0.5;
/// The final learning rate as a fraction of the initial one.
const FINAL_RATE_FRACTION: f64 = 0.1;

pub(super) struct Kohonen<'a> {
    context: &'a TrainingContext<'a>,
    net: FeedForwardNet<'a>,
    initial_width: f64,
    /// The coordinates of each unit in the sheet.
    positions: Vec<[f32; 3]>,
    /// For each unit, the factor that converts its squared distance into a similarity: −1 / radius².
    distance_scales: Vec<f32>,
    /// For each link, laid out like its weights: 1 where there is a synapse.
    synapse_masks: Vec<Vec<f32>>,
    presentations: u64,
}

impl<'a> Kohonen<'a> {
    pub fn new(
        network: &Network,
        training_context: &'a TrainingContext<'a>,
        net: FeedForwardNet<'a>,
        width: Option<f64>,
    ) -> Result<Self> {
        if training_context.train.rate > 1.into() {
            let error = training_context.train.span.error("with a `rate` above 1, a unit would move past the example");
            return Err(error.help("use a rate such as 0.1"));
        }
        let index = training_context.train.layers.output;
        let (sheet, stride) = (&network.model.populations[index], net.output_layer().stride);
        let (Function::Radial { radius } | Function::Distance { radius }) = sheet.neuron.net() else {
            unreachable!("the structure was checked")
        };
        let radius = network.sample_parameter(index, "radius", radius);
        let position = |mut unit: usize| {
            let mut position = [0.0; 3];
            for (coordinate, side) in position.iter_mut().zip(sheet.shape.iter().rev()) {
                (*coordinate, unit) = ((unit % side) as f32, unit / side);
            }
            position
        };
        let masks = training_context.structure.links.iter().map(|link| {
            let has_synapse = |offset: usize| {
                offset % stride < sheet.size()
                    && link.has_synapse(offset % stride * link.source_count + offset / stride)
            };
            (0..link.source_count * stride).map(|offset| f32::from(has_synapse(offset))).collect()
        });
        Ok(Self {
            context: training_context,
            initial_width: width.unwrap_or(sheet.shape.iter().copied().max().unwrap_or(1) as f64 / 2.0),
            positions: (0..sheet.size()).map(position).collect(),
            distance_scales: (0..sheet.size()).map(|unit| -radius.get_f64(unit).powi(-2) as f32).collect(),
            synapse_masks: masks.collect(),
            presentations: 0,
            net,
        })
    }

    /// Updates the weights from the loaded example, and returns its distance from the nearest unit.
    #[inline(always)]
    fn update_weights(&mut self, scratch: &mut [f32]) -> f32 {
        let (links, stride) = (&self.context.structure.links, scratch.len());
        scratch.fill(0.0);
        for (index, mask) in self.synapse_masks.iter().enumerate() {
            let (inputs, weights) = self.net.get_inputs_and_weights(index, 0);
            for (x, (weights, mask)) in inputs.iter().zip(weights.chunks(stride).zip(mask.chunks(stride))) {
                for (sum, (weight, mask)) in scratch.iter_mut().zip(weights.iter().zip(mask)) {
                    *sum += mask * (x - weight) * (x - weight);
                }
            }
        }
        scratch.iter_mut().zip(&self.distance_scales).for_each(|(sum, scale)| *sum *= scale);
        let winner = argmax(&scratch[..self.positions.len()]);
        let distance = (scratch[winner] / self.distance_scales[winner]).sqrt();

        let progress =
            self.presentations as f64 / (self.context.train.epochs as f64 * self.context.example_count() as f64);
        let width = self.initial_width * libm::pow((FINAL_WIDTH / self.initial_width).min(1.0), progress);
        let rate = (exact_to_f64(self.context.train.rate) * libm::pow(FINAL_RATE_FRACTION, progress)) as f32;
        let (centre, falloff) = (self.positions[winner], (-0.5 / (width * width)).max(-1e3) as f32);
        for (unit, position) in self.positions.iter().enumerate() {
            let squared_distance: f32 = position.iter().zip(centre).map(|(a, b)| (a - b) * (a - b)).sum();
            // The cutoff keeps slow subnormal numbers out of the products.
            let influence = if falloff * squared_distance < -30.0 { 0.0 } else { exp32(falloff * squared_distance) };
            (self.net.layers[0].y[unit], scratch[unit]) = (influence, rate * influence);
        }
        for index in (0..links.len()).filter(|&index| links[index].is_trainable) {
            let (inputs, weights) = self.net.get_inputs_and_weights(index, 0);
            for (x, weights) in inputs.iter().zip(weights.chunks_mut(stride)) {
                weights.iter_mut().zip(&*scratch).for_each(|(weight, step)| *weight += step * (x - *weight));
            }
        }
        self.net.clamp_weights();
        self.presentations += 1;
        distance
    }
}

impl TrainingAlgorithm for Kohonen<'_> {
    fn curve_names(&self) -> &'static [&'static str] {
        &["distance"]
    }

    fn train_examples(&mut self, examples: &[u32], mut log: Option<&mut PresentationLog>) -> Result<[f64; 2]> {
        let (mut sum, mut scratch) = (0.0, vec![0.0; self.net.output_layer().stride]);
        for &example in examples {
            self.net.load_batch(&[example]);
            sum += f64::from(dispatch!(self.net.level, _simd => self.update_weights(&mut scratch)));
            log.iter_mut().for_each(|log| self.net.log_batch(log, self.context, &[example]));
        }
        Ok([sum, 0.0])
    }

    fn finish(&mut self, _: StopReason) -> Result<LearnedParameters> {
        self.net.extract_parameters(self.context.train)
    }
}
