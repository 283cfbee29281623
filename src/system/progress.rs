//! Progress reporting.

/// A job's progress in its own unit: the steps of all trials, epochs, or points.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The completed count.
    pub done: u64,
    /// The total count.
    pub total: u64,
}
