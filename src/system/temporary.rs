//! Temporary outputs, and a registry of their paths so that a signal handler can remove them before exit.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

static TEMPORARY_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// While the guard is held, no temporary output is created, dropped or removed by a signal.
pub fn lock_temporary_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A `tempfile` file or directory whose path is in the registry.
pub struct Temporary<T> {
    pub inner: T,
    registration: Registration,
}

struct Registration(PathBuf);

impl<T: AsRef<Path>> Temporary<T> {
    pub fn create(create: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<Self> {
        let mut paths = lock_temporary_paths();
        let inner = create()?;
        paths.push(inner.as_ref().into());
        Ok(Self { registration: Registration(inner.as_ref().into()), inner })
    }
}

impl<T> Deref for Temporary<T> {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.registration.0
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        lock_temporary_paths().retain(|path| *path != self.0);
    }
}

/// Removes every output that is not complete, and ends the process without running destructors.
pub fn remove_temporary_outputs_and_exit(status: i32) -> ! {
    const MAX_ATTEMPTS: usize = 100;
    let paths = lock_temporary_paths();
    for path in paths.iter() {
        // Another thread may still be adding files to a directory.
        for _ in (0..MAX_ATTEMPTS).take_while(|_| path.exists()) {
            let _ = if path.is_dir() { std::fs::remove_dir_all(path) } else { std::fs::remove_file(path) };
        }
    }
    signal_hook::low_level::exit(status)
}
