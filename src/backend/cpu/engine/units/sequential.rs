//! Binary units that update one after another, each seeing the new outputs of those before it.

use rand::seq::SliceRandom;

use super::StepContext;
use super::binary::{BinaryState, UpdateScheme};
use crate::backend::cpu::plan::Partition;
use crate::number::RngKey;
use crate::signal::SumElement;
use crate::simd::{Aligned, BLOCK_SIZE};

pub(super) struct SequentialUpdate {
    /// The key of the random update order, if the order is random.
    shuffle_key: Option<RngKey>,
    order: Vec<u32>,
    output_bits: Vec<u64>,
    /// Each unit's random number, at a temperature.
    random_numbers: Vec<[u32; BLOCK_SIZE]>,
    /// Each unit's potential at the time of its update, if that is recorded.
    recorded_potentials: Aligned<f64>,
    /// Whether the population's own synapses have been sent its outputs.
    has_sent: bool,
    needs_update: bool,
}

impl SequentialUpdate {
    pub fn new(partition: &Partition, shuffle: Option<RngKey>, records_potential: bool) -> Self {
        let seen = Aligned::zeroed(if records_potential { partition.slots().len() } else { 0 });
        Self {
            shuffle_key: shuffle,
            order: (0..partition.units.len() as u32).collect(),
            output_bits: Vec::new(),
            random_numbers: Vec::new(),
            recorded_potentials: seen,
            has_sent: false,
            needs_update: false,
        }
    }

    fn is_on(&self, unit: usize) -> bool {
        self.output_bits[unit / BLOCK_SIZE] >> (unit % BLOCK_SIZE) & 1 == 1
    }

    fn compute_output(&self, state: &BinaryState, context: &StepContext, unit: usize) -> bool {
        let (rule, block, bit, slot) =
            (&*state.rule, unit / BLOCK_SIZE, unit % BLOCK_SIZE, context.first_slot(0) + unit);
        let excited = match &rule.inverse_temperature {
            Some(inverse_temperature) => {
                self.random_numbers[block][bit] / 2
                    < rule.compute_probability_thresholds::<1>(inverse_temperature, context.accumulators, unit, slot)[0]
            }
            None => {
                let [u] = rule.compute_margins(context.accumulators, unit, slot);
                u > 0.0 || u == 0.0 && rule.on_at_tie(block, self.output_bits[block]) >> bit & 1 == 1
            }
        };
        let vetoed = rule.veto_buffer.is_some_and(|buffer| i32::downcast(&context.accumulators[buffer])[slot] > 0);
        context.clamp.apply_to_bits(block, u64::from(excited && !vetoed) << bit & !state.refractory.blocked[block])
            >> bit
            & 1
            == 1
    }
}

impl UpdateScheme for SequentialUpdate {
    fn update(&mut self, state: &mut BinaryState, context: &mut StepContext) -> bool {
        context.collect_dirty_blocks(false, &mut state.dirty_blocks);
        if !(context.all_dirty || self.needs_update || state.rule.inverse_temperature.is_some())
            && state.dirty_blocks.is_empty()
        {
            return false;
        }
        self.output_bits.clear();
        self.output_bits.extend_from_slice(&context.output.bits);
        if !self.has_sent && context.step > 0 {
            let (on, off): (Vec<u32>, Vec<u32>) = self.order.iter().partition(|&&unit| self.is_on(unit as usize));
            context.intra_step_synapses.send_change(context.accumulators, &on, None, true);
            context.intra_step_synapses.send_change(context.accumulators, &off, None, false);
        }
        self.has_sent = true;
        if let Some(key) = self.shuffle_key {
            self.order.iter_mut().zip(0..).for_each(|(unit, index)| *unit = index);
            self.order.shuffle(&mut key.with_index(context.step).create_rng());
        }
        if state.rule.inverse_temperature.is_some() {
            self.random_numbers.clear();
            self.random_numbers.extend(
                (0..self.output_bits.len()).map(|block| state.temperature_key.generate_block(context.step, block)),
            );
        }
        // After step 0 the units have not yet received the outputs of those later in the order.
        self.needs_update = context.step == 0;
        for &source in &self.order {
            let unit = source as usize;
            if let Some(seen) = self.recorded_potentials.get_mut(unit) {
                [*seen] = state.rule.net.compute_potentials(context.accumulators, unit, context.first_slot(0) + unit);
            }
            let (previous, current) = (self.is_on(unit), self.compute_output(state, context, unit));
            if previous != current || context.step == 0 {
                context.intra_step_synapses.send_change(
                    context.accumulators,
                    &[source],
                    (context.step > 0).then_some(previous),
                    current,
                );
                self.output_bits[unit / BLOCK_SIZE] ^= u64::from(previous != current) << (unit % BLOCK_SIZE);
                self.needs_update = true;
            }
        }
        for (block, &on) in self.output_bits.iter().enumerate() {
            self.needs_update |= state.write_output(context, block, on) != 0 && state.refractory.is_enabled;
        }
        self.needs_update
    }

    fn get_recorded_potentials(&self, block: usize) -> Option<[f64; BLOCK_SIZE]> {
        self.recorded_potentials.blocks().get(block).copied()
    }
}
