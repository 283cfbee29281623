//! Distributes a job over ranks.
//!
//! Rank 0 runs the job as a single process would: only it parses arguments, writes files and reports. The workers
//! run [`serve`](crate::job::serve), which responds to one request at a time, so a failure leaves no rank blocked.

pub mod coordinator;
pub mod mpi;
pub mod protocol;
mod serialized_model;

pub(crate) use coordinator::{Coordinator, choose_decomposition};
pub use coordinator::{dismiss, get_peak_memory_by_rank};
pub(crate) use protocol::{Request, SerializedError};
pub(crate) use serialized_model::SerializedModel;
