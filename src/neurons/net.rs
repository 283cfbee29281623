//! From the sums in a unit's ports to its net input.

use super::Parameter;
use crate::signal::{Accumulator, SumElement};

/// Where a port's input is found among a tile's buffers.
#[derive(Clone, Copy, Debug)]
pub struct PortReader {
    /// The buffer of exact sums.
    pub exact_buffer: Option<usize>,
    /// The buffer of the input from graded sources.
    pub float_buffer: Option<usize>,
    /// The denominator of the exact sums.
    pub denominator: f64,
}

impl PortReader {
    /// The input of `N` units from `slot`, a multiple of `N`. It is a 32-bit float if a graded source enters it.
    #[inline(always)]
    pub fn read<const N: usize>(&self, sums: &[Accumulator], slot: usize) -> [f64; N] {
        let mut input = [0.0; N];
        match self.exact_buffer.map(|buffer| &sums[buffer]) {
            Some(Accumulator::I32(sums)) => {
                input.iter_mut().zip(&sums[slot..slot + N]).for_each(|(x, &sum)| *x = f64::from(sum) / self.denominator)
            }
            Some(Accumulator::I64(sums)) => {
                input.iter_mut().zip(&sums[slot..slot + N]).for_each(|(x, &sum)| *x = sum as f64 / self.denominator)
            }
            _ => {}
        }
        if let Some(buffer) = self.float_buffer {
            input
                .iter_mut()
                .zip(&f32::downcast(&sums[buffer])[slot..slot + N])
                .for_each(|(x, &sum)| *x = (*x as f32 + sum).into());
        }
        input
    }
}

/// The net function of formal units, plus their stimuli.
pub struct NetInput {
    /// The synapses' sum; with the stimuli, unless the function is radial.
    pub direct: PortReader,
    /// The squared radius of radial and distance functions.
    pub radius_squared: Option<Parameter<f64>>,
    /// Whether the net input is the distance rather than its square.
    pub applies_sqrt: bool,
    /// Stimuli that cannot share the synapses' sum.
    pub stimuli: Option<PortReader>,
}

impl NetInput {
    /// Net input plus stimuli of `N` units, from `unit` in the population and `slot` in the tile.
    #[inline(always)]
    pub fn compute_potentials<const N: usize>(&self, sums: &[Accumulator], unit: usize, slot: usize) -> [f64; N] {
        let mut net = self.direct.read::<N>(sums, slot);
        if let Some(radius_squared) = &self.radius_squared {
            net.iter_mut().zip(radius_squared.get_chunk::<N>(unit)).for_each(|(net, square)| *net /= square);
            if self.applies_sqrt {
                net.iter_mut().for_each(|net| *net = net.sqrt());
            }
        }
        if let Some(stimuli) = &self.stimuli {
            net.iter_mut().zip(stimuli.read::<N>(sums, slot)).for_each(|(net, stimulus)| *net += stimulus);
        }
        net
    }

    /// The float buffer that equals the potential without further computation, if there is one.
    pub fn find_sole_float_buffer(&self) -> Option<usize> {
        self.direct.float_buffer.filter(|_| self.direct.exact_buffer.is_none() && self.radius_squared.is_none())
    }
}
