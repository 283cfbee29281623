//! Thread pools.

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::cancellation::{get_cancellation_flag, set_cancellation_flag};
use crate::error::{Error, Result};

/// Builds a pool with `threads` threads, or one per core.
pub fn build_thread_pool(threads: Option<usize>) -> Result<ThreadPool> {
    let flag = get_cancellation_flag();
    let builder = ThreadPoolBuilder::new().start_handler(move |_| set_cancellation_flag(flag.clone()));
    let pool = builder.num_threads(threads.unwrap_or(0)).build();
    pool.map_err(|cause| Error::system(format!("cannot start threads: {cause}")))
}
