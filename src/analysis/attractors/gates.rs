//! Steps many states at once with SIMD. Each unit is a row with a byte per state, so that a synapse costs two vector
//! operations per vector of states, and sums use the narrowest type that the weights allow.

use std::ops::BitAnd;

use fearless_simd::dispatch;
use num_traits::{AsPrimitive, WrappingAdd, Zero};

use super::automaton::{Automaton, Role};
use crate::simd::Level;

const LANES: usize = 128;
/// The states of a block differ only in this many of their lowest bits.
pub const BLOCK_BITS: usize = 11;

/// For each state, −1 where a unit is on and else 0.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row([i8; LANES]);

trait Sum: Copy + Zero + WrappingAdd + BitAnd<Output = Self> + PartialOrd + From<i8> + 'static {}
impl<T: Copy + Zero + WrappingAdd + BitAnd<Output = T> + PartialOrd + From<i8> + 'static> Sum for T {}

/// A threshold gate that computes a row from earlier rows.
struct Gate {
    bias: i128,
    terms: Vec<(usize, i128)>,
    /// The terms from this index on read bits that are constant within a block.
    varying_term_count: usize,
}

/// The map from a state of the free units, bit i being the i-th, to the next.
pub struct GateCircuit {
    /// The first rows are the state, and each gate adds one.
    gates: Vec<Gate>,
    /// The rows that are the next state.
    output_rows: Vec<usize>,
    /// A bit width sufficient for any sum.
    sum_bits: u32,
    level: Level,
}

impl GateCircuit {
    /// `automaton` must have only delays of 0 or 1, and no refractory periods.
    pub fn new(automaton: &Automaton, level: Level) -> Self {
        let (units, free_count) = (&automaton.units, automaton.iter_free_units().count());
        let (mut before, mut gates) = (vec![0; units.len()], Vec::new());
        automaton.iter_free_units().enumerate().for_each(|(row, unit)| before[unit] = row);
        let mut add = |unit: usize, rows: [&[usize]; 2]| {
            let terms = units[unit].terms.iter().map(|term| (rows[term.delay as usize][term.source], term.weight));
            let (shared, varying): (Vec<_>, Vec<_>) =
                terms.partition(|(row, _)| (BLOCK_BITS..free_count).contains(row));
            gates.push(Gate {
                bias: units[unit].bias,
                varying_term_count: varying.len(),
                terms: [varying, shared].concat(),
            });
            free_count + gates.len() - 1
        };
        for &unit in automaton.order.iter().filter(|&&unit| units[unit].role == Role::Derived) {
            before[unit] = add(unit, [&before, &before]);
        }
        let mut after = before.clone();
        for &unit in &automaton.order {
            after[unit] = add(unit, [&after, &before]);
        }
        // Sums wrap, so only the final sum has to fit.
        let extreme = |gate: &Gate, side: fn(i128, i128) -> i128| {
            (gate.bias + gate.terms.iter().map(|&(_, weight)| side(weight, 0)).sum::<i128>()).unsigned_abs()
        };
        let largest = gates.iter().flat_map(|gate| [extreme(gate, i128::min), extreme(gate, i128::max)]).max();
        let results = automaton.iter_free_units().map(|unit| after[unit]).collect();
        Self { gates, output_rows: results, sum_bits: 1 + largest.unwrap_or(0).bit_width(), level }
    }

    /// Allocates the scratch rows for [`step_states`](Self::step_states).
    pub fn allocate_rows(&self) -> Vec<Row> {
        vec![Row([0; LANES]); self.output_rows.len() + self.gates.len()]
    }

    /// Replaces each state with its successor.
    pub fn step_states(&self, states: &mut [u32], rows: &mut [Row]) {
        self.step_with_shared_bits(None, states, rows);
    }

    /// Like [`step_states`](Self::step_states) for states of one block, whose shared bits are summed only once.
    pub fn step_block(&self, states: &mut [u32], rows: &mut [Row]) {
        self.step_with_shared_bits(states.first().copied(), states, rows);
    }

    fn step_with_shared_bits(&self, shared: Option<u32>, states: &mut [u32], rows: &mut [Row]) {
        let (batches, rest) = states.as_chunks_mut();
        self.step_batches(shared, batches, rows);
        if !rest.is_empty() {
            let mut padded = [[0; LANES]];
            padded[0][..rest.len()].copy_from_slice(rest);
            self.step_batches(shared, &mut padded, rows);
            rest.copy_from_slice(&padded[0][..rest.len()]);
        }
    }

    fn step_batches(&self, shared: Option<u32>, batches: &mut [[u32; LANES]], rows: &mut [Row]) {
        match self.sum_bits {
            ..=8 => dispatch!(self.level, _simd => self.step_batches_as::<i8>(shared, batches, rows)),
            9..=16 => dispatch!(self.level, _simd => self.step_batches_as::<i16>(shared, batches, rows)),
            17..=32 => dispatch!(self.level, _simd => self.step_batches_as::<i32>(shared, batches, rows)),
            33..=64 => dispatch!(self.level, _simd => self.step_batches_as::<i64>(shared, batches, rows)),
            _ => self.step_batches_as::<i128>(shared, batches, rows),
        }
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn step_batches_as<T: Sum>(&self, shared: Option<u32>, batches: &mut [[u32; LANES]], rows: &mut [Row])
    where
        i128: AsPrimitive<T>,
    {
        let free_count = self.output_rows.len();
        let unpacked = if shared.is_some() { free_count.min(BLOCK_BITS) } else { free_count };
        let gates = Vec::from_iter(self.gates.iter().map(|gate| {
            let (terms, folded) =
                gate.terms.split_at(if shared.is_some() { gate.varying_term_count } else { gate.terms.len() });
            let on = folded.iter().map(|&(bit, weight)| weight & -i128::from(shared.unwrap_or(0) >> bit & 1));
            ((gate.bias + on.sum::<i128>()).as_(), terms)
        }));
        for states in batches {
            for (byte, rows) in rows[..unpacked].chunks_mut(8).enumerate() {
                let mut plane = [0u8; LANES];
                for i in 0..LANES {
                    plane[i] = (states[i] >> (8 * byte)) as u8;
                }
                for (bit, Row(row)) in rows.iter_mut().enumerate() {
                    for i in 0..LANES {
                        row[i] = -i8::from(plane[i] & 1 << bit != 0);
                    }
                }
            }
            for (gate_index, &(bias, terms)) in gates.iter().enumerate() {
                let mut sums: [T; LANES] = [bias; LANES];
                for &(source, weight) in terms {
                    let (Row(row), weight) = (&rows[source], weight.as_());
                    for i in 0..LANES {
                        sums[i] = sums[i].wrapping_add(&(T::from(row[i]) & weight));
                    }
                }
                let Row(row) = &mut rows[free_count + gate_index];
                for i in 0..LANES {
                    row[i] = -i8::from(sums[i] > T::zero());
                }
            }
            *states = [0; LANES];
            for (byte, results) in self.output_rows.chunks(8).enumerate() {
                let mut plane = [0u8; LANES];
                for (bit, &result) in results.iter().enumerate() {
                    let Row(row) = &rows[result];
                    for i in 0..LANES {
                        plane[i] |= row[i] as u8 & 1 << bit;
                    }
                }
                for i in 0..LANES {
                    states[i] |= u32::from(plane[i]) << (8 * byte);
                }
            }
        }
    }
}
