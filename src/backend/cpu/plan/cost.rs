//! Chooses the thread counts of a plan.

use crate::backend::{Decomposition, RankContext};
use crate::network::Network;

/// The nanoseconds of work between two barriers that justify one more thread.
const WORK_PER_THREAD: f64 = 1500.0;

/// The number of threads within a trial, and the number of concurrent trials.
pub(super) fn choose_thread_counts(
    network: &Network,
    work: &[f64],
    window: u32,
    requested_count: Option<usize>,
    rank_context: RankContext,
) -> (usize, usize) {
    let cores = requested_count.unwrap_or(rank_context.core_count).max(1);
    let stages = network.model.populations.iter().map(|population| population.stage + 1).max().unwrap_or(1);
    let useful_count = (work.iter().sum::<f64>() * f64::from(window) / stages as f64 / WORK_PER_THREAD) as usize;
    let trials = (network.model.run.trials.unwrap_or(1) as usize).div_ceil(rank_context.rank_count);
    // Trials never synchronize, but each needs its own state.
    let units = network.model.units();
    if trials > 1
        && rank_context.decomposition == Decomposition::Trials
        && (useful_count < cores || trials >= 4 * cores && units <= 1 << 20)
    {
        return (1, trials.min(cores));
    }
    (if requested_count.is_some() { cores } else { useful_count.clamp(1, cores) }, 1)
}
