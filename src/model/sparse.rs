//! Converts a sparse matrix to an edge list without allocating its zeros.

use super::EdgeList;
use crate::error::{Error, Result};

/// Sorts the stored entries, and sums duplicates into one synapse, as SciPy does.
pub(super) fn canonicalize_edges(mut edges: EdgeList) -> Result<EdgeList> {
    let pair = |edges: &EdgeList, index: usize| (edges.targets[index], edges.sources[index]);
    let count = edges.sources.len();
    let is_canonical = |edges: &EdgeList| (1..count).all(|index| pair(edges, index - 1) < pair(edges, index));
    let mut is_done = is_canonical(&edges);
    if !is_done {
        edges = edges.into_sorted();
        is_done = is_canonical(&edges);
    }
    if !is_done {
        edges.weights.numerators.resize(count, edges.weights.numerators[0]);
        let mut write_index = 0;
        for index in 1..count {
            let numerator = edges.weights.numerators[index];
            if pair(&edges, index) == pair(&edges, write_index) {
                let sum = edges.weights.numerators[write_index].checked_add(numerator);
                let Some(sum) = sum else { return retry_with_lower_precision(edges, write_index, index) };
                edges.weights.numerators[write_index] = sum;
            } else {
                write_index += 1;
                ((edges.targets[write_index], edges.sources[write_index]), edges.weights.numerators[write_index]) =
                    (pair(&edges, index), numerator);
            }
        }
        edges.remove_between(write_index, count);
    }
    let first = edges.weights.numerators.first().copied().unwrap_or(1);
    if edges.weights.numerators.iter().all(|&numerator| numerator == first) {
        edges.weights.numerators = vec![first];
    }
    Ok(edges)
}

/// Retries with one decimal digit less, since adding entry `next` to the sum at `write_index` overflows.
fn retry_with_lower_precision(mut edges: EdgeList, write_index: usize, next: usize) -> Result<EdgeList> {
    if edges.weights.denominator < 10 {
        return Err(Error::input("repeated entries of this matrix add up past 64 bits"));
    }
    edges.remove_between(write_index, next);
    edges.weights = edges.weights.with_denominator(edges.weights.denominator / 10);
    canonicalize_edges(edges)
}

impl EdgeList {
    /// Removes the synapses after `write_index` and before `end`.
    fn remove_between(&mut self, write_index: usize, end: usize) {
        self.sources.drain(write_index + 1..end);
        self.targets.drain(write_index + 1..end);
        self.weights.numerators.drain(write_index + 1..end);
    }
}
