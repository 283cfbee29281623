//! The delta rule and backpropagation: gradient descent on the loss, averaged over a batch.

use fearless_simd::dispatch;
use hashbrown::HashMap;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::net::{FeedForwardNet, Layer, OutputFunction, divergence_error};
use super::product::{MatrixView, add_product};
use super::sparse::run_with_spinning_worker;
use super::structure::LinkSource;
use super::{LearnedParameters, PresentationLog, StopReason, TrainingAlgorithm, TrainingContext};
use crate::error::Result;
use crate::model::Gradient;
use crate::network::Network;
use crate::number::exact_to_f64;
use crate::simd::{Aligned, exp32};

/// The multiplications per batch, zeros included, above which a second thread is used.
const PARALLEL_WORK_THRESHOLD: usize = 1 << 21;

pub(super) struct GradientDescent<'a> {
    context: &'a TrainingContext<'a>,
    net: FeedForwardNet<'a>,
    config: Gradient,
    /// For each layer, in the layout of its u: −∂loss/∂u × rate / batch size.
    deltas: Vec<Aligned<f32>>,
    /// The last change of each link's weights; empty without momentum.
    velocities: Vec<Aligned<f32>>,
    /// The last change of each layer's thresholds.
    threshold_velocities: Vec<Vec<f32>>,
    pool: Option<ThreadPool>,
}

/// Flushes tiny values to 0: their products would be subnormal, which is slow on many processors.
#[inline(always)]
fn flush_to_zero(value: f32) -> f32 {
    if value.abs() < 1e-25 { 0.0 } else { value }
}

impl<'a> GradientDescent<'a> {
    pub fn new(
        network: &Network,
        training_context: &'a TrainingContext<'a>,
        mut net: FeedForwardNet<'a>,
        keys: Gradient,
    ) -> Result<Self> {
        (0..net.layers.len() - 1).try_for_each(|layer| check_symmetry_broken(network, &net, layer))?;
        let zeros_like = |array: &Aligned<f32>| Aligned::zeroed(array.len());
        let work = net.batch * net.weights.iter().map(|weights| weights.len()).sum::<usize>();
        let is_parallel = training_context.may_use_threads && work > PARALLEL_WORK_THRESHOLD;
        let pool = is_parallel.then(|| ThreadPoolBuilder::new().num_threads(2).build().ok()).flatten();
        Ok(Self {
            pool: pool.filter(|_| net.enable_parallel_products()),
            context: training_context,
            config: keys,
            deltas: net.layers.iter().map(|layer| zeros_like(&layer.u)).collect(),
            velocities: net.weights.iter().filter(|_| keys.momentum > 0.0).map(zeros_like).collect(),
            threshold_velocities: net.layers.iter().map(|layer| vec![0.0; layer.stride]).collect(),
            net,
        })
    }

    fn train_batches(&mut self, examples: &[u32], mut log: Option<&mut PresentationLog>) -> [f64; 2] {
        let mut sums = [0.0; 2];
        for batch in examples.chunks(self.net.batch) {
            self.net.forward(batch, |_, _| ());
            let [loss, error_count] = dispatch!(self.net.level, _simd => self.compute_output_deltas(batch));
            sums = [sums[0] + loss, sums[1] + error_count];
            self.backward(batch.len());
            self.update_parameters(batch);
            log.iter_mut().for_each(|log| self.net.log_batch(log, self.context, batch));
        }
        sums
    }

    /// Writes step × (d − y) to the output layer's deltas. Returns the summed loss and the misclassification count.
    #[inline(always)]
    fn compute_output_deltas(&mut self, examples: &[u32]) -> [f64; 2] {
        let (output, encoding) = (self.net.output_layer(), &self.context.dataset.encoding);
        let OutputFunction::Graded { gain, .. } = &output.output_function else {
            unreachable!("the structure was checked")
        };
        let step = exact_to_f64(self.context.train.rate) as f32 / examples.len() as f32;
        let (deltas, mut error_count) = (&mut self.deltas[self.net.layers.len() - 1], 0);
        for (row, (&example, deltas)) in examples.iter().zip(deltas.chunks_exact_mut(output.stride)).enumerate() {
            let ((y, u), targets) = (output.get_row(row), self.context.get_targets(example));
            error_count += usize::from(!encoding.is_correct(y, u, targets));
            deltas[..output.size].copy_from_slice(targets);
        }
        // Padding has zero gain, target and output, so full vectors can be processed.
        let (mut losses, mut products, mut logarithm) = ([0.0f32; 16], [1.0f32; 16], 0.0);
        let vectors = deltas[..examples.len() * output.stride].as_chunks_mut::<16>().0.iter_mut();
        let outputs = output.y.as_chunks::<16>().0.iter().zip(output.u.as_chunks::<16>().0);
        let gains = gain.as_chunks::<16>().0.iter().cycle();
        for (vector_index, ((d, (y, u)), gain)) in vectors.zip(outputs).zip(gains).enumerate() {
            if self.config.cross_entropy {
                // With x = gain · u, the loss is max(x, 0) − d x + ln(1 + e^−|x|). Products save most logarithms.
                for i in 0..16 {
                    let x = gain[i] * u[i];
                    losses[i] += x.max(0.0) - d[i] * x;
                    products[i] *= if gain[i] == 0.0 { 1.0 } else { 1.0 + exp32(-x.abs()) };
                    d[i] = flush_to_zero(step * gain[i] * (d[i] - y[i]));
                }
                if vector_index % 32 == 31 {
                    logarithm += compute_log_product(std::mem::replace(&mut products, [1.0; 16]));
                }
            } else {
                for i in 0..16 {
                    losses[i] += 0.5 * (d[i] - y[i]) * (d[i] - y[i]);
                    d[i] = step * (d[i] - y[i]);
                }
            }
        }
        [f64::from(losses.iter().sum::<f32>()) + logarithm + compute_log_product(products), error_count as f64]
    }

    /// Backpropagates the deltas from the output layer.
    fn backward(&mut self, count: usize) {
        let FeedForwardNet { layers, structure, weights, level, .. } = &self.net;
        for (index, layer) in layers.iter().enumerate().rev() {
            let (deltas, later_deltas) = self.deltas[index..].split_first_mut().expect("each layer has deltas");
            if !later_deltas.is_empty() {
                deltas.fill(0.0);
            } else if self.config.cross_entropy {
                // The derivative of the logistic function cancels against that of the loss.
                continue;
            }
            for (link, weights) in
                structure.links.iter().zip(weights).filter(|(link, _)| link.from == LinkSource::Trainable(index))
            {
                let Layer { size, stride, .. } = layers[link.to];
                let (target_deltas, weights) =
                    (&later_deltas[link.to - index - 1], MatrixView::new(weights, [layer.size, size], stride));
                add_product(
                    deltas,
                    layer.stride,
                    MatrixView::new(target_deltas, [count, size], stride),
                    weights.transposed(),
                );
            }
            dispatch!(*level, _simd => multiply_by_derivative(layer, &mut deltas[..count * layer.stride]));
        }
    }

    fn update_parameters(&mut self, examples: &[u32]) {
        let (structure, momentum) = (self.net.structure, self.config.momentum as f32);
        for (index, link) in structure.links.iter().enumerate().filter(|(_, link)| link.is_trainable) {
            let mut velocity = self.velocities.get_mut(index).map(|velocity| &mut velocity[..]);
            self.net.add_outer_product(index, examples, &self.deltas[link.to], velocity.as_deref_mut());
            let pairs = self.net.weights[index].iter_mut().zip(velocity.unwrap_or_default());
            dispatch!(self.net.level, _simd => for (weight, velocity) in pairs {
                (*weight, *velocity) = (*weight + *velocity, flush_to_zero(*velocity * momentum));
            });
        }
        self.net.clamp_weights();
        for (index, layer) in self
            .net
            .layers
            .iter_mut()
            .enumerate()
            .filter(|(layer_index, _)| structure.trainable_layers[*layer_index].learns_threshold)
        {
            let velocities = &mut self.threshold_velocities[index];
            dispatch!(self.net.level, _simd => for deltas in self.deltas[index].chunks_exact(layer.stride).take(examples.len()) {
                velocities.iter_mut().zip(deltas).for_each(|(velocity, delta)| *velocity -= delta);
            });
            for (threshold, velocity) in layer.threshold.iter_mut().zip(velocities) {
                (*threshold, *velocity) = (*threshold + *velocity, flush_to_zero(*velocity * momentum));
            }
        }
    }
}

/// The logarithm of the product of `factors`, each at most 2^32.
#[inline(always)]
fn compute_log_product(factors: [f32; 16]) -> f64 {
    libm::log(factors.iter().map(|&factor| f64::from(factor)).product())
}

/// Converts derivatives with respect to the output into derivatives with respect to u.
#[inline(always)]
fn multiply_by_derivative(layer: &Layer, deltas: &mut [f32]) {
    let OutputFunction::Graded { transfer, gain, .. } = &layer.output_function else {
        unreachable!("the structure was checked")
    };
    let rows = layer.y.chunks_exact(layer.stride).zip(layer.u.chunks_exact(layer.stride));
    for (deltas, (y, u)) in deltas.chunks_exact_mut(layer.stride).zip(rows) {
        for ((delta, gain), (&y, u)) in deltas.iter_mut().zip(gain).zip(y.iter().zip(u)) {
            *delta = flush_to_zero(*delta * gain * transfer.derivative(gain * u, y));
        }
    }
}

/// Rejects two hidden units with identical parameters and weights: they would always receive identical updates.
fn check_symmetry_broken(network: &Network, net: &FeedForwardNet, index: usize) -> Result<()> {
    let (layer, links) = (&net.layers[index], &net.structure.links);
    let OutputFunction::Graded { gain, amplitude, .. } = &layer.output_function else {
        unreachable!("the structure was checked")
    };
    let population = &network.model.populations[net.structure.trainable_layers[index].population];
    let mut seen = HashMap::new();
    for unit in (0..layer.size).filter(|_| links.iter().any(|link| link.to == index && link.is_trainable)) {
        let parameters = [layer.threshold[unit], gain[unit], amplitude[unit]];
        let mut signature: Vec<_> = parameters.iter().map(|value| Some(i64::from(value.to_bits()))).collect();
        for link in links {
            let weight = |cell: usize| link.has_synapse(cell).then(|| link.weights.numerators[cell]);
            if link.to == index {
                signature.extend((0..link.source_count).map(|source| weight(unit * link.source_count + source)));
            } else if link.from == LinkSource::Trainable(index) {
                signature.extend((unit..link.weights.numerators.len()).step_by(link.source_count).map(weight));
            }
        }
        if let Some(duplicate) = seen.insert(signature, unit) {
            let (first, second, name) =
                (population.get_unit_name(duplicate), population.get_unit_name(unit), &population.name);
            return Err(population
                .span
                .error(format!("units {first} and {second} of `{name}` start identical, and would stay so"))
                .help("draw their weights: `weight = { uniform = [-0.5, 0.5] }`"));
        }
    }
    Ok(())
}

impl TrainingAlgorithm for GradientDescent<'_> {
    fn curve_names(&self) -> &'static [&'static str] {
        if self.context.dataset.encoding.levels.is_some() { &["loss", "error"] } else { &["loss"] }
    }

    fn batch_size(&self) -> usize {
        self.net.batch
    }

    fn train_examples(&mut self, examples: &[u32], log: Option<&mut PresentationLog>) -> Result<[f64; 2]> {
        let pool = self.pool.take();
        let sums = match &pool {
            Some(pool) => run_with_spinning_worker(pool, || self.train_batches(examples, log)),
            None => self.train_batches(examples, log),
        };
        self.pool = pool;
        if sums[0].is_finite() { Ok(sums) } else { Err(divergence_error(self.context.train)) }
    }

    fn end_epoch(&mut self, [loss, _]: [f64; 2]) -> bool {
        self.config.goal.is_some_and(|goal| loss <= goal)
    }

    fn finish(&mut self, _: StopReason) -> Result<LearnedParameters> {
        self.net.extract_parameters(self.context.train)
    }
}
