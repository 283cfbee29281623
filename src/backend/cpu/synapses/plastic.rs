//! Plastic synapses, indexed by target and by source. Each trial has its own weights.

use std::ops::Range;

use crate::backend::cpu::plan::Link;
use crate::network::SynapseGenerator;

/// The synapses of a link, in the order in which they are generated: by target.
#[derive(Default)]
pub(crate) struct PlasticSynapses {
    pub sources: Vec<u32>,
    /// Relative to the partition.
    pub targets: Vec<u32>,
    pub delays: Vec<u32>,
    /// As numerators.
    pub initial_weights: Vec<i64>,
    /// Each delay that occurs, in ascending order.
    pub distinct_delays: Vec<u32>,
    /// The number of synapses onto the preceding partitions.
    pub first_synapse: usize,
    target_starts: Vec<usize>,
    /// The synapse indices by source and then by delay, in CSR form with the offsets below.
    by_source: Vec<u32>,
    source_starts: Vec<usize>,
}

impl PlasticSynapses {
    pub fn new(generator: &SynapseGenerator, link: &Link) -> Self {
        let (mut synapses, first) = (Self::default(), link.partition.units.start as u32);
        generator.generate_synapses(link.partition.blocks.clone(), &mut |edges| {
            synapses.sources.extend(&edges.sources);
            synapses.targets.extend(edges.targets.iter().map(|target| target - first));
            synapses.delays.extend(&edges.delays);
            synapses.initial_weights.extend(&edges.weights);
        });
        synapses.target_starts = compute_offsets(&synapses.targets, link.partition.units.len());
        synapses.source_starts = compute_offsets(&synapses.sources, generator.source_count);
        synapses.by_source = vec![0; synapses.sources.len()];
        let mut cursors = synapses.source_starts.clone();
        for (synapse, &source) in synapses.sources.iter().enumerate() {
            synapses.by_source[cursors[source as usize]] = synapse as u32;
            cursors[source as usize] += 1;
        }
        for row in synapses.source_starts.windows(2) {
            synapses.by_source[row[0]..row[1]].sort_by_key(|&synapse| synapses.delays[synapse as usize]);
        }
        synapses.distinct_delays = synapses.delays.chunk_by(|a, b| a == b).map(|run| run[0]).collect();
        synapses.distinct_delays.sort_unstable();
        synapses.distinct_delays.dedup();
        synapses
    }

    /// The synapses onto a unit of the partition.
    pub fn find_by_target(&self, target: usize) -> Range<usize> {
        self.target_starts[target]..self.target_starts[target + 1]
    }

    /// The synapses from a source that have a delay.
    pub fn find_by_source(&self, source: u32, delay: u32) -> &[u32] {
        let row = &self.by_source[self.source_starts[source as usize]..self.source_starts[source as usize + 1]];
        if self.distinct_delays.len() == 1 {
            return row;
        }
        let first = |delay: u32| row.partition_point(|&synapse| self.delays[synapse as usize] < delay);
        &row[first(delay)..first(delay + 1)]
    }
}

/// For each number up to `count`, how many of `numbers` are below it.
fn compute_offsets(numbers: &[u32], count: usize) -> Vec<usize> {
    let mut starts = vec![0; count + 1];
    numbers.iter().for_each(|&number| starts[number as usize + 1] += 1);
    (0..count).for_each(|number| starts[number + 1] += starts[number]);
    starts
}
