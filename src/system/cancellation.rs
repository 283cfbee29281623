//! Cancels the drawing of synapses from another thread.
//!
//! A storage that is half drawn is of no use, so [`check_cancellation`] unwinds to [`catch_cancellation`] rather than
//! making each storage return a `Result`. The panic hook does not run.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Fault, Result};

thread_local! {
    static FLAG: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
}

/// The payload of the unwinding.
struct Cancelled;

/// Sets the flag that cancels draws on this thread, and on the thread pools that a job starts from it.
pub fn set_cancellation_flag(flag: Option<Arc<AtomicBool>>) {
    FLAG.set(flag);
}

pub(crate) fn get_cancellation_flag() -> Option<Arc<AtomicBool>> {
    FLAG.with_borrow(Clone::clone)
}

/// Unwinds if this thread's flag is true.
pub(crate) fn check_cancellation() {
    if FLAG.with_borrow(|flag| flag.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed))) {
        resume_unwind(Box::new(Cancelled));
    }
}

/// Runs `job`, and turns its cancellation into an error whose fault is [`Fault::Interrupted`].
pub fn catch_cancellation<T>(job: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).map_err(|payload| match payload.is::<Cancelled>() {
        true => Error::new(Fault::Interrupted, "stopped while building the network"),
        false => resume_unwind(payload),
    })
}
