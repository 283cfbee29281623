//! Operating system interface: memory and disk limits, threads, file locks and atomic output.

pub mod cancellation;
pub mod destination;
pub mod guard;
pub mod lock;
pub mod machine;
pub mod progress;
pub mod temporary;
pub mod threads;
