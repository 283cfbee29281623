//! The advisory lock that HDF5 itself uses: exclusive for a writer, shared for a reader such as h5py.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::io::Errno;

/// Linux's internal ENOTSUPP, which some NFS and Lustre mounts return.
const ENOTSUPP: i32 = 524;
/// How long to wait for a program that only tests the lock.
const LOCK_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(crate) enum LockMode {
    Shared,
    Exclusive,
}

/// An advisory file lock; a no-op on a file system without locks.
pub(crate) struct FileLock {
    file: Option<Arc<File>>,
    process_id: u32,
}

impl FileLock {
    /// Returns `None` if another program's lock conflicts.
    pub fn try_acquire(file: &Arc<File>, mode: LockMode) -> io::Result<Option<Self>> {
        let result = match mode {
            LockMode::Shared => file.try_lock_shared(),
            LockMode::Exclusive => file.try_lock(),
        };
        let unsupported = [Errno::NOLCK, Errno::NOSYS, Errno::OPNOTSUPP, Errno::from_raw_os_error(ENOTSUPP)];
        let file = match result {
            Ok(()) => Some(file.clone()),
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error))
                if Errno::from_io_error(&error).is_some_and(|it| unsupported.contains(&it)) =>
            {
                None
            }
            Err(TryLockError::Error(error)) => return Err(error),
        };
        Ok(Some(Self { file, process_id: std::process::id() }))
    }

    /// Fails with `WouldBlock` if another program's lock conflicts.
    pub fn acquire(file: &Arc<File>, mode: LockMode) -> io::Result<Self> {
        let started = Instant::now();
        loop {
            match Self::try_acquire(file, mode)? {
                Some(lock) => return Ok(lock),
                None if started.elapsed() > LOCK_TIMEOUT => return Err(ErrorKind::WouldBlock.into()),
                None => std::thread::sleep(LOCK_TIMEOUT / 10),
            }
        }
    }

    /// False on a file system that has no locks.
    pub fn is_enforced(&self) -> bool {
        self.file.is_some()
    }
}

impl Drop for FileLock {
    /// A forked child shares the lock: closing the file would not release it, and the child must not release it.
    fn drop(&mut self) {
        if let Some(file) = self.file.as_ref().filter(|_| self.process_id == std::process::id()) {
            let _ = file.unlock();
        }
    }
}
