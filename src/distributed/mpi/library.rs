//! A [`Communicator`] over the system's MPI.

use std::sync::{Arc, Mutex, PoisonError};

use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives, Destination, Source};

use super::World;
use crate::signal::Communicator;

/// MPI counts are 32-bit, so a message is sent in chunks of this size, and ends with a shorter one.
const CHUNK_BYTES: usize = 1 << 28;

/// Fails with a reason and a help text.
pub(super) fn initialize_mpi() -> Result<World, (&'static str, &'static str)> {
    // Any thread that ends a window calls the collective.
    let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
        .ok_or(("MPI has been started already", "join the ranks once"))?;
    if threading < Threading::Serialized {
        return Err(("its MPI does not allow threads", "build it with an MPI that has MPI_THREAD_SERIALIZED"));
    }
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        // The other ranks would deadlock waiting for this one.
        SimpleCommunicator::world().abort(101)
    }));
    let world = universe.world();
    let exchange =
        MpiCommunicator { rank: world.rank() as usize, ranks: world.size() as usize, call_lock: Mutex::new(()) };
    Ok(World { exchange: Arc::new(exchange), _library: Box::new(universe) })
}

#[derive(Debug)]
struct MpiCommunicator {
    rank: usize,
    ranks: usize,
    call_lock: Mutex<()>,
}

impl MpiCommunicator {
    fn with_world<T>(&self, call: impl FnOnce(SimpleCommunicator) -> T) -> T {
        let _turn = self.call_lock.lock().unwrap_or_else(PoisonError::into_inner);
        call(SimpleCommunicator::world())
    }
}

impl Communicator for MpiCommunicator {
    fn rank(&self) -> usize {
        self.rank
    }

    fn rank_count(&self) -> usize {
        self.ranks
    }

    fn all_gather(&self, own: &[u32], all: &mut [u32]) {
        self.with_world(|world| world.all_gather_into(own, all));
    }

    fn send(&self, to: usize, message: &[u8]) {
        let (whole, last) = message.split_at(message.len() - message.len() % CHUNK_BYTES);
        self.with_world(|world| {
            whole.chunks(CHUNK_BYTES).chain([last]).for_each(|piece| world.process_at_rank(to as i32).send(piece))
        });
    }

    fn try_receive(&self, from: usize) -> Option<Vec<u8>> {
        self.with_world(|world| {
            let sender = world.process_at_rank(from as i32);
            sender.immediate_probe()?;
            let mut message = sender.receive_vec::<u8>().0;
            let mut last = message.len();
            while last == CHUNK_BYTES {
                let piece = sender.receive_vec::<u8>().0;
                last = piece.len();
                message.extend(piece);
            }
            Some(message)
        })
    }
}
