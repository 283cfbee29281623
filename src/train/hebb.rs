//! Hebb's rule, w += η y x, and Oja's rule, which subtracts from x its reconstruction from the outputs.
//!
//! With Sanger's term, unit k subtracts the reconstruction by units 0 … k, so that each converges to the next principal
//! component.

use super::net::{FeedForwardNet, divergence_error};
use super::{LearnedParameters, PresentationLog, StopReason, TrainingAlgorithm, TrainingContext};
use crate::error::Result;
use crate::model::Method;
use crate::number::exact_to_f64;

pub(super) struct Hebb<'a> {
    context: &'a TrainingContext<'a>,
    net: FeedForwardNet<'a>,
}

impl<'a> Hebb<'a> {
    pub fn new(training_context: &'a TrainingContext<'a>, mut net: FeedForwardNet<'a>) -> Result<Self> {
        let is_silent = |example| {
            net.forward(&[example], |_, _| ());
            net.output_layer().get_row(0).0.iter().all(|&y| y == 0.0)
        };
        if (0..training_context.example_count() as u32).all(is_silent) {
            let error =
                training_context.train.span.error("every output is 0 on every example, so no weight would change");
            return Err(error.help("draw the starting weights: `weight = { uniform = [-0.1, 0.1] }`"));
        }
        Ok(Self { context: training_context, net })
    }

    /// Updates the weights from the last forward pass, and returns the Euclidean norm of the update.
    fn update_weights(&mut self, y: &[f32]) -> f32 {
        let (rate, stride) = (exact_to_f64(self.context.train.rate) as f32, self.net.output_layer().stride);
        let (has_decay, mut squares) = (matches!(self.context.train.method, Method::Oja), 0.0);
        for (index, _) in self.context.structure.links.iter().enumerate().filter(|(_, link)| link.is_trainable) {
            let (inputs, weights) = self.net.get_inputs_and_weights(index, 0);
            for (&(mut x), weights) in inputs.iter().zip(weights.chunks_exact_mut(stride)) {
                for (weight, &y) in weights.iter_mut().zip(y) {
                    x -= if has_decay { y * *weight } else { 0.0 };
                    *weight += rate * y * x;
                    squares += (rate * y * x).powi(2);
                }
            }
        }
        self.net.clamp_weights();
        squares.sqrt()
    }
}

impl TrainingAlgorithm for Hebb<'_> {
    fn curve_names(&self) -> &'static [&'static str] {
        &["change"]
    }

    fn train_examples(&mut self, examples: &[u32], mut log: Option<&mut PresentationLog>) -> Result<[f64; 2]> {
        let (mut sum, mut y) = (0.0, vec![0.0; self.net.output_layer().size]);
        for &example in examples {
            self.net.forward(&[example], |_, _| ());
            y.copy_from_slice(self.net.output_layer().get_row(0).0);
            sum += f64::from(self.update_weights(&y));
            log.iter_mut().for_each(|log| self.net.log_batch(log, self.context, &[example]));
        }
        if sum.is_finite() { Ok([sum, 0.0]) } else { Err(divergence_error(self.context.train)) }
    }

    fn finish(&mut self, _: StopReason) -> Result<LearnedParameters> {
        self.net.extract_parameters(self.context.train)
    }
}
