//! Analyses of networks and traces: attractors, measures and statistics.

pub mod attractors;
mod intervals;
mod measure;
pub mod statistics;
pub mod trains;

pub use intervals::{IntervalStatistics, SpikeTrainAccumulator};
pub(crate) use measure::MeasureAccumulator;
pub use measure::Measured;
