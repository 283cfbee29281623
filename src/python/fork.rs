//! Keeps HDF5 usable in the child of a `fork`, which has none of the parent's other threads.
//!
//! The library's global lock is the only one that jobs share: each job has its own thread pools and its own files.

use std::cell::RefCell;
use std::ffi::c_int;
use std::time::Duration;

use hdf5_sys::LOCK;
use parking_lot::ReentrantMutexGuard;
use parking_lot::lock_api::RawMutexFair;

/// A thread that starts to wait for `LOCK` holds a lock of `parking_lot` for a moment, which the child must not inherit.
const PARKING_DELAY: Duration = Duration::from_millis(2);

thread_local! {
    static GUARD: RefCell<Option<ReentrantMutexGuard<'static, ()>>> = const { RefCell::new(None) };
}

unsafe extern "C" {
    safe fn pthread_atfork(prepare: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) -> c_int;
}

/// Call it once.
pub fn register_fork_handlers() -> std::io::Result<()> {
    match pthread_atfork(lock_before_fork, unlock_in_parent, unlock_in_child) {
        0 => Ok(()),
        code => Err(std::io::Error::from_raw_os_error(code)),
    }
}

/// Waits until no other thread is inside the library. No such thread needs the interpreter, so this cannot deadlock.
extern "C" fn lock_before_fork() {
    // `sync` first waits for the library's initialisation.
    GUARD.set(Some(hdf5::sync::sync(|| LOCK.lock())));
    std::thread::sleep(PARKING_DELAY);
}

extern "C" fn unlock_in_parent() {
    GUARD.take();
}

/// A fair unlock hands the lock to the next waiting thread. None of those exists here, so this unlocks for each of them.
extern "C" fn unlock_in_child() {
    if let Some(guard) = GUARD.take() {
        ReentrantMutexGuard::unlock_fair(guard);
    }
    while LOCK.is_locked() && !LOCK.is_owned_by_current_thread() {
        // SAFETY: the lock was handed to a thread that does not exist in this process, and that never made a guard.
        unsafe { LOCK.raw().unlock_fair() };
    }
}
