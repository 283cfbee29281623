//! Estimates a model's resource use on several ranks, without building it and without MPI.

use rayon::prelude::*;

use crate::backend::cpu::plan::{Layout, Options, find_indivisible_groups};
use crate::backend::{Decomposition, RankContext};
use crate::distributed::choose_decomposition;
use crate::error::Result;
use crate::model::Model;
use crate::network::Network;
use crate::number::exact_to_f64;
use crate::runner::setup::estimate_memory_bytes;

/// The estimated resource use of a valid model on a given number of ranks.
#[derive(Clone, Debug)]
pub struct CheckedRanks {
    /// Whether the ranks partition units or trials.
    pub decomposition: Decomposition,
    /// In rank order.
    pub ranks: Vec<CheckedRank>,
    /// The number of exchanges per simulated second of a trial. Without `dt`, a step counts as 1 ms.
    pub exchanges_per_s: f64,
    /// The names of each set of populations that must be on one rank.
    pub colocated_populations: Vec<Vec<String>>,
}

/// A rank of a [`CheckedRanks`].
#[derive(Clone, Debug)]
pub struct CheckedRank {
    /// The number of units that it computes.
    pub units: usize,
    /// The number of synapses onto them, assuming a uniform in-degree within each population.
    pub synapses: u64,
    /// The number of stepping threads.
    pub threads: usize,
    /// The estimated memory, excluding that of MPI itself.
    pub memory_bytes: f64,
    /// The bytes sent to each other rank per simulated second, if spiking units fire at
    /// [`CheckedRanks::ASSUMED_RATE_HZ`] and all other units change at every step.
    pub sent_bytes_per_s: f64,
    /// The upper bound of `sent_bytes_per_s` for any activity.
    pub max_sent_bytes_per_s: f64,
}

impl CheckedRanks {
    /// The assumed firing rate of spiking units.
    pub const ASSUMED_RATE_HZ: f64 = 10.0;

    /// The expected and the maximum bytes that all ranks send, and so each receives, per simulated second.
    pub fn sum_exchanged_bytes_per_s(&self) -> (f64, f64) {
        let add = |(expected, maximum), rank: &CheckedRank| {
            (expected + rank.sent_bytes_per_s, maximum + rank.max_sent_bytes_per_s)
        };
        self.ranks.iter().fold((0.0, 0.0), add)
    }
}

/// Plans a model for each of `ranks` ranks. Unless `options` sets the threads, the ranks share this machine's cores.
pub fn check_ranks(model: &Model, options: &Options, ranks: usize) -> Result<CheckedRanks> {
    let (network, options, ranks) = (&Network::new(model)?, &options.resolve_for_worker(), ranks.max(1));
    let (spread, cores) =
        (choose_decomposition(network, options, ranks), (RankContext::single_process().core_count / ranks).max(1));
    let steps_per_s = 1e3 / model.run.dt_ms.map_or(1.0, exact_to_f64);
    let exchanged_steps = if spread == Decomposition::Units { steps_per_s } else { 0.0 };
    let rank = |rank| {
        let plan = Layout::for_rank(
            network,
            options,
            RankContext { rank, rank_count: ranks, core_count: cores, decomposition: spread },
        )?;
        let synapses = network.generators.iter().zip(&model.projections).map(|(generator, projection)| {
            generator.statistics.synapse_count
                * generator.get_target_range(plan.local_blocks[projection.to].clone()).len() as f64
                / generator.target_count as f64
        });
        let (expected, maximum) = plan.estimate_sent_bytes(network, CheckedRanks::ASSUMED_RATE_HZ / steps_per_s);
        let rank = CheckedRank {
            units: plan.tiles.iter().flat_map(|tile| &tile.partitions).map(|part| part.units.len()).sum(),
            synapses: synapses.sum::<f64>().round() as u64,
            threads: plan.threads * plan.trials_at_once,
            memory_bytes: estimate_memory_bytes(network, &plan, true),
            sent_bytes_per_s: expected * exchanged_steps,
            max_sent_bytes_per_s: maximum * exchanged_steps,
        };
        Ok((rank, plan.window))
    };
    let (ranks, windows): (Vec<_>, Vec<_>) = (0..ranks).into_par_iter().map(rank).collect::<Result<_>>()?;
    let names = |set: Vec<usize>| set.into_iter().map(|index| model.populations[index].name.clone()).collect();
    let inseparable =
        find_indivisible_groups(network).into_iter().filter(|_| spread == Decomposition::Units).map(names).collect();
    Ok(CheckedRanks {
        decomposition: spread,
        ranks,
        exchanges_per_s: exchanged_steps / f64::from(windows[0]),
        colocated_populations: inseparable,
    })
}
