//! Simulates random initial states until a state recurs.

use std::collections::HashMap;

use rayon::prelude::*;

use super::automaton::format_bits;
use super::trajectory::{FanOutTable, Trajectory};
use super::{Attractor, Automaton, SearchContext};
use crate::error::{Error, Result};

/// The maximum total size of the state strings of all attractors.
const MAX_RESULT_BYTES: usize = 1 << 30;

pub fn search_by_sampling(
    automaton: &Automaton,
    samples: u64,
    max_steps: u64,
    search_context: &mut SearchContext,
) -> Result<Vec<Attractor>> {
    let (fan_outs, batch) = (FanOutTable::new(automaton), 16 * search_context.pool.current_num_threads() as u64);
    let (mut found, mut result_bytes) = (HashMap::new(), 0);
    for first in (0..samples).step_by(batch as usize) {
        (search_context.on_progress)(first, samples)?;
        let sample_indices = (first..samples.min(first + batch)).into_par_iter();
        let results: Vec<_> = search_context.pool.install(|| {
            sample_indices
                .filter_map(|sample_index| find_attractor(Trajectory::new(&fan_outs, sample_index), max_steps))
                .collect()
        });
        for (mut attractor, transient) in results {
            let entry = found.entry(std::mem::take(&mut attractor.states)).or_insert_with_key(|states| {
                result_bytes += states.len() * (automaton.units.len() + size_of::<String>());
                attractor
            });
            entry.add_initial_states(1, transient);
        }
        if result_bytes > MAX_RESULT_BYTES {
            return Err(
                Error::input("the attractors are too many and too long to list").help("lower --samples or --max-steps")
            );
        }
    }
    Ok(found.into_iter().map(|(states, attractor)| Attractor { states, ..attractor }).collect())
}

/// The attractor that `start` reaches and the transient length, if a state recurs within `max_steps`.
fn find_attractor(start: Trajectory, max_steps: u64) -> Option<(Attractor, u64)> {
    let period = find_period(&start, max_steps)?;
    let (mut behind, mut ahead, mut transient) = (start.clone(), start, 0);
    (0..period).for_each(|_| ahead.step());
    while !behind.has_same_state(&ahead) {
        behind.step();
        ahead.step();
        transient += 1;
    }
    let state = |_| {
        behind.step();
        format_bits(behind.outputs())
    };
    (transient + period <= max_steps).then(|| (Attractor::new((0..period).map(state).collect()), transient))
}

/// Brent's cycle detection, which stores only two states regardless of the trajectory's length.
fn find_period(start: &Trajectory, max_steps: u64) -> Option<u64> {
    let (mut trajectory, mut step_limit) = (start.clone(), 1u64);
    loop {
        let reference = trajectory.clone();
        for steps in 1..=step_limit.min(max_steps) {
            trajectory.step();
            if trajectory.has_same_state(&reference) {
                return Some(steps);
            }
        }
        if step_limit >= max_steps {
            return None;
        }
        step_limit = step_limit.saturating_mul(2);
    }
}
