//! A process's share of a job that is spread over ranks.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::system::machine::count_cores;

/// What the ranks partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decomposition {
    /// Each holds some units and the synapses onto them, and all step together.
    Units,
    /// Each holds the whole network, and runs some of the trials.
    Trials,
}

/// A process's rank and resources in a job.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RankContext {
    pub rank: usize,
    pub rank_count: usize,
    /// The cores available to this rank, excluding those of other ranks on the machine.
    pub core_count: usize,
    pub decomposition: Decomposition,
}

impl RankContext {
    pub fn single_process() -> Self {
        Self { rank: 0, rank_count: 1, core_count: count_cores(), decomposition: Decomposition::Trials }
    }

    /// The number of groups of ranks that run different trials.
    pub fn count_trial_groups(self) -> usize {
        if self.decomposition == Decomposition::Trials { self.rank_count } else { 1 }
    }

    /// The subrange of `trials` that this rank takes part in.
    pub fn select_local_trials(self, trials: &Range<u32>) -> Range<u32> {
        let first = |group: usize| trials.start + (trials.len() * group).div_ceil(self.count_trial_groups()) as u32;
        first(self.rank % self.count_trial_groups())..first(self.rank % self.count_trial_groups() + 1)
    }
}
