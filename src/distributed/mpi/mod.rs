//! Finds the other ranks of a program that `mpirun` or `srun` has started. Only this directory knows MPI.
//!
//! ```no_run
//! use rheobase::{Model, Options, job, mpi};
//!
//! let world = mpi::join()?;
//! let ranks = world.as_ref().map(mpi::World::exchange);
//! if let Some(ranks) = ranks.as_ref().filter(|ranks| ranks.rank() > 0) {
//!     job::serve(ranks, &mut || false);
//!     return Ok(());
//! }
//! let options = Options { ranks, ..Options::default() };
//! let summary = Model::load("net.toml").and_then(|model| rheobase::run(&model, "net.h5", &options));
//! job::dismiss(&options);
//! println!("{:016x}", summary?.digest);
//! # Ok::<(), rheobase::Error>(())
//! ```

mod launch;
#[cfg(feature = "mpi")]
mod library;

use std::any::Any;
use std::sync::Arc;

pub use launch::Launch;

use crate::error::{Error, Result};
use crate::signal::Communicator;

/// This process's membership of an MPI job. Dropping it finalizes MPI.
pub struct World {
    exchange: Arc<dyn Communicator>,
    _library: Box<dyn Any>,
}

impl World {
    /// The communicator of all ranks.
    pub fn exchange(&self) -> Arc<dyn Communicator> {
        self.exchange.clone()
    }
}

/// Initializes MPI if a launcher has started several ranks, and fails if they cannot communicate. From then on a panic
/// aborts all ranks.
pub fn join() -> Result<Option<World>> {
    let Some(launch) = Launch::detect() else { return Ok(None) };
    #[cfg(feature = "mpi")]
    let world = library::initialize_mpi().and_then(|world| match world.exchange.rank_count() {
        1 => Err((
            "its MPI does not find the others",
            "start it with the `mpirun` of the MPI that it was built with, or with `srun --mpi=pmix`",
        )),
        _ => Ok(world),
    });
    #[cfg(not(feature = "mpi"))]
    let world =
        Err(("it was built without MPI", "install an MPI and libclang, and build it with `make install MPI=yes`"));
    world.map(Some).map_err(|(reason, help)| {
        Error::input(format!("rheobase was started as {} ranks, but {reason}", launch.rank_count))
            .help(format!("{help}; if each process has a job of its own, set {}=off", launch::DISABLE_VARIABLE))
    })
}
