//! The limits of `ulimit -v` and `ulimit -d`, which count what is mapped, whether or not it is ever written.

use rustix::process::{Resource, getrlimit};

use super::read_status_bytes;

/// A thread's stack, with its guard page and signal stack.
pub const THREAD_BYTES: f64 = 2.2e6;
/// What glibc maps while it makes a `malloc` arena for a thread.
const ARENA_BYTES: f64 = (128 << 20) as f64;

/// What this process can still map, if there is a limit.
pub fn read_free_bytes() -> Option<u64> {
    let read_free =
        |(resource, key)| Some(getrlimit(resource).current?.saturating_sub(read_status_bytes(key).unwrap_or(0)));
    [(Resource::As, "VmSize:"), (Resource::Data, "VmData:")].into_iter().filter_map(read_free).min()
}

/// Makes new threads share the existing `malloc` arenas, unless each can have its own beside `job_bytes`.
pub fn limit_arenas(thread_count: usize, job_bytes: f64) {
    if read_free_bytes().is_some_and(|free| job_bytes + thread_count as f64 * ARENA_BYTES > free as f64) {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        {
            use std::ffi::c_int;
            const M_ARENA_MAX: c_int = -8;
            unsafe extern "C" {
                safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
            }
            mallopt(M_ARENA_MAX, 1);
        }
    }
}
