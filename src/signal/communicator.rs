//! Message transport between the processes of one job.

use std::fmt::Debug;

/// The endpoint of one of the processes (*ranks*) of a job. Its methods are called by one thread at a time, though not
/// always the same. None returns an error: a lost rank aborts the job.
pub trait Communicator: Debug + Send + Sync {
    /// The zero-based index of this rank.
    fn rank(&self) -> usize;

    /// The number of ranks.
    fn rank_count(&self) -> usize;

    /// Fills `gathered` with each rank's `local`, in rank order. Every rank calls it, with the same length.
    fn all_gather(&self, local: &[u32], gathered: &mut [u32]);

    /// Sends a message to one rank. It may block until that rank receives it.
    fn send(&self, to: usize, message: &[u8]);

    /// The next message from one rank, if it has been sent.
    fn try_receive(&self, from: usize) -> Option<Vec<u8>>;
}
