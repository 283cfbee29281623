//! Rank 0's handle on the worker ranks. A single process is a coordinator without workers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::protocol::{Request, SerializedError, make_version_mismatch_error, receive_message, send_message};
use crate::backend::cpu::plan::{Layout, Options};
use crate::backend::{Decomposition, RankContext};
use crate::error::{Error, Result};
use crate::network::Network;
use crate::signal::Communicator;
use crate::system::machine::{Machine, format_bytes, get_peak_memory};

/// A network larger than this is never replicated on each rank.
const MAX_REPLICATED_BYTES: u64 = 1_000_000_000;

/// Trials need no communication, so they are partitioned if most ranks get one and the network is small.
pub fn choose_decomposition(network: &Network, options: &Options, rank_count: usize) -> Decomposition {
    let is_small = || Layout::new(network, options).is_ok_and(|plan| plan.shared_bytes <= MAX_REPLICATED_BYTES);
    let has_enough_trials = 2 * network.model.count_trials() as usize > rank_count;
    if rank_count == 1 || has_enough_trials && is_small() { Decomposition::Trials } else { Decomposition::Units }
}

/// The response to [`Request::Handshake`].
#[derive(Serialize, Deserialize)]
pub struct HandshakeResponse(String, Machine);

impl HandshakeResponse {
    pub fn new() -> Self {
        Self(env!("CARGO_PKG_VERSION").into(), Machine::detect())
    }
}

#[derive(Default)]
pub struct Coordinator {
    communicator: Option<Arc<dyn Communicator>>,
    /// Indexed by rank; empty for a single process.
    machines: Vec<Machine>,
}

impl Coordinator {
    pub fn new(options: &Options) -> Result<Self> {
        let Some(exchange) = options.ranks.clone().filter(|ranks| ranks.rank_count() > 1) else {
            return Ok(Self::default());
        };
        if exchange.rank() > 0 {
            return Err(Error::input("only rank 0 starts a job").help("call `job::serve` on the other ranks"));
        }
        let coordinator = Self { communicator: Some(exchange), machines: Vec::new() };
        let handshakes = coordinator.request_all(|_| Request::Handshake, || Ok(HandshakeResponse::new()))?;
        match handshakes.iter().position(|handshake| handshake.0 != handshakes[0].0) {
            Some(rank) => Err(make_version_mismatch_error(rank)),
            None => Ok(Self { machines: handshakes.into_iter().map(|handshake| handshake.1).collect(), ..coordinator }),
        }
    }

    pub fn count_ranks(&self) -> usize {
        self.communicator.as_ref().map_or(1, |exchange| exchange.rank_count())
    }

    /// Sends each worker a request and runs `run_local` meanwhile. Returns the responses by rank, or the first error.
    pub fn request_all<T: DeserializeOwned>(
        &self,
        make_request: impl FnMut(usize) -> Request,
        run_local: impl FnOnce() -> Result<T>,
    ) -> Result<Vec<T>> {
        self.send_request(1..self.count_ranks(), make_request);
        let mut responses = vec![run_local()];
        responses.extend(self.receive_responses(1..self.count_ranks()));
        responses.into_iter().collect()
    }

    /// Makes the workers load a model. Each reads whole files before it keeps its partition, so the ranks of a machine
    /// load in rounds if its free memory cannot hold this rank's peak usage for all of them at once.
    pub fn request_model_load<T: DeserializeOwned>(
        &self,
        mut make_request: impl FnMut(usize) -> Request,
    ) -> Result<Vec<T>> {
        let (rounds, mut responses) = (self.assign_load_rounds(get_peak_memory().unwrap_or(0)), BTreeMap::new());
        for round in BTreeSet::from_iter(rounds.values()) {
            let ranks = rounds.keys().copied().filter(|rank| rounds[rank] == *round);
            self.send_request(ranks.clone(), &mut make_request);
            responses.extend(ranks.clone().zip(self.receive_responses(ranks).into_iter().collect::<Result<Vec<T>>>()?));
        }
        Ok(responses.into_values().collect())
    }

    /// Assigns each worker the round in which it may allocate `bytes`.
    fn assign_load_rounds(&self, bytes: u64) -> BTreeMap<usize, u64> {
        let assign_round = |(rank, machine): (usize, &Machine)| {
            let concurrency = machine.free_bytes.map_or(u64::MAX, |free| free / bytes.max(1)).max(1);
            (
                rank,
                self.iter_colocated_ranks(rank).filter(|other| (1..rank).contains(other)).count() as u64 / concurrency,
            )
        };
        self.machines.iter().enumerate().skip(1).map(assign_round).collect()
    }

    fn send_request(&self, ranks: impl Iterator<Item = usize>, mut make_request: impl FnMut(usize) -> Request) {
        if let Some(communicator) = &self.communicator {
            ranks.for_each(|rank| send_message(&**communicator, rank, &make_request(rank)));
        }
    }

    /// Receives every response even after an error, so that each worker is ready for the next request.
    fn receive_responses<T: DeserializeOwned>(&self, ranks: impl Iterator<Item = usize>) -> Vec<Result<T>> {
        let Some(communicator) = &self.communicator else { return Vec::new() };
        let response = |rank| {
            let response: Result<T, SerializedError> = receive_message(&**communicator, rank)?;
            response.map_err(|failure| Error::from(failure).prefixed(&format!("on rank {rank}: ")))
        };
        ranks.map(response).collect()
    }

    /// The ranks on the same machine as `rank`, including itself.
    fn iter_colocated_ranks(&self, rank: usize) -> impl Iterator<Item = usize> {
        (0..self.machines.len()).filter(move |&other| self.machines[other].name == self.machines[rank].name)
    }

    /// Ranks with the same CPU affinity divide its cores.
    pub fn get_rank_context(&self, rank: usize, spread: Decomposition) -> RankContext {
        let Some(machine) = self.machines.get(rank) else { return RankContext::single_process() };
        let sharing_rank_count = self
            .iter_colocated_ranks(rank)
            .filter(|&other| self.machines[other].cpu_affinity == machine.cpu_affinity)
            .count();
        RankContext {
            rank,
            rank_count: self.count_ranks(),
            core_count: (machine.core_count / sharing_rank_count).max(1),
            decomposition: spread,
        }
    }

    /// A rank's share of its machine's free memory, if there are several ranks.
    pub fn get_memory_share(&self, rank: usize) -> Option<u64> {
        Some(self.machines.get(rank)?.free_bytes? / self.iter_colocated_ranks(rank).count() as u64)
    }

    /// Fails if the ranks of any machine together need more than it has.
    pub fn check_memory(&self, bytes: impl Fn(usize) -> f64) -> Result<()> {
        for (rank, Machine { name, free_bytes, .. }) in self.machines.iter().enumerate() {
            let needed: f64 = self.iter_colocated_ranks(rank).map(&bytes).sum();
            if let Some(free) = free_bytes.filter(|&free| needed > free as f64) {
                let (needed, free) = (format_bytes(needed), format_bytes(free as f64));
                return Err(Error::input(format!(
                    "the ranks on {name} need about {needed} of memory, and {free} is free"
                ))
                .help("use more machines; `rheobase check --ranks N` gives the memory of each rank"));
            }
        }
        Ok(())
    }
}

/// Makes the workers return from [`serve`](super::serve). Call it when rank 0 has no more jobs.
pub fn dismiss(options: &Options) {
    if let Some(communicator) = &options.ranks {
        (1..communicator.rank_count()).for_each(|rank| send_message(&**communicator, rank, &Request::Shutdown));
    }
}

/// The peak memory usage of each rank in bytes, if the operating system reports it.
pub fn get_peak_memory_by_rank(options: &Options) -> Result<Vec<Option<u64>>> {
    Coordinator { communicator: options.ranks.clone(), machines: Vec::new() }
        .request_all(|_| Request::GetPeakMemory, || Ok(get_peak_memory()))
}

#[cfg(test)]
mod tests {
    use super::{Coordinator, Decomposition, Machine};

    /// Two machines with 10 GB each. The ranks of the first share 8 cores; those of the second have disjoint cores.
    fn make_coordinator() -> Coordinator {
        let placements =
            [("a", "0-7", 8), ("a", "0-7", 8), ("a", "0-7", 8), ("a", "0-7", 8), ("b", "0-3", 4), ("b", "4-7", 4)];
        let machine = |(name, cores, count): (&str, &str, usize)| Machine {
            name: name.into(),
            cpu_affinity: Some(cores.into()),
            core_count: count,
            free_bytes: Some(10_000_000_000),
        };
        Coordinator { communicator: None, machines: placements.map(machine).into() }
    }

    #[test]
    fn ranks_share_the_cores_and_the_memory_of_a_machine() {
        assert_eq!(
            [0, 3, 4, 5].map(|rank| make_coordinator().get_rank_context(rank, Decomposition::Units).core_count),
            [2, 2, 4, 4]
        );
        assert!(make_coordinator().check_memory(|_| 2.4e9).is_ok());
        let error = make_coordinator().check_memory(|rank| if rank < 4 { 1e9 } else { 6e9 }).unwrap_err();
        assert_eq!(error.message(), "the ranks on b need about 12.0 GB of memory, and 10.0 GB is free");
    }

    #[test]
    fn ranks_load_in_rounds_only_if_memory_is_insufficient() {
        let rounds = |gigabytes: u64| {
            Vec::from_iter(make_coordinator().assign_load_rounds(gigabytes * 1_000_000_000).into_values())
        };
        assert_eq!([rounds(1), rounds(4), rounds(11)], [[0, 0, 0, 0, 0], [0, 0, 1, 0, 0], [0, 1, 2, 0, 1]]);
    }
}
