//! Atomic output. A job writes to a temporary file and renames it, so partial output is never visible,
//! and a process that has the old file open can still read it.

use std::fs::{File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::{Builder, TempDir, TempPath};

use super::guard::InputFiles;
use super::lock::{FileLock, LockMode};
use super::temporary::Temporary;
use crate::error::{Error, Result};

/// An output path, and the policy if it already exists.
#[derive(Clone, Debug)]
pub enum Destination {
    /// An existing file is an error.
    New(PathBuf),
    /// An existing file is replaced.
    Replace(PathBuf),
    /// If `net.h5` exists, `net-2.h5` is used, and so on.
    Numbered(PathBuf),
}

impl Destination {
    /// [`Self::Replace`] if `force`, else [`Self::New`].
    pub fn from_path(path: impl Into<PathBuf>, force: bool) -> Self {
        if force { Self::Replace(path.into()) } else { Self::New(path.into()) }
    }

    /// The path, before any numbering.
    pub fn path(&self) -> &Path {
        let (Self::New(path) | Self::Replace(path) | Self::Numbered(path)) = self;
        path
    }

    pub(crate) fn directory(&self) -> &Path {
        self.path().parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    fn make_write_error(&self, cause: std::io::Error) -> Error {
        if cause.kind() == ErrorKind::AlreadyExists {
            Error::input(format!("{} exists", self.path().display()))
                .help("choose another name, or add --force to replace it")
        } else {
            Error::file("write", self.path(), cause)
        }
    }

    /// Fails before the job runs if the output cannot be written, or would overwrite one of `inputs`.
    pub(crate) fn check_writable(&self, inputs: &InputFiles) -> Result<()> {
        if let Self::Replace(path) = self {
            inputs.reject_overwrite(path)?;
            inputs.reject_overwrite(self.get_partial_destination().path())?;
        }
        match (self, self.path().metadata()) {
            (Self::Numbered(_), _) | (_, Err(_)) => {}
            (_, Ok(metadata)) if !metadata.is_file() => {
                let description = if metadata.is_dir() { "a directory" } else { "not a plain file" };
                return Err(
                    Error::input(format!("{} is {description}", self.path().display())).help("give the name of a file")
                );
            }
            (Self::New(_), Ok(_)) => return Err(self.make_write_error(ErrorKind::AlreadyExists.into())),
            (Self::Replace(_), Ok(_)) => {}
        }
        self.lock_replaced_file()?;
        self.get_partial_destination().lock_replaced_file()?;
        self.create_temp_file().map(drop)
    }

    /// The destination of an incomplete trace, so that the trace it replaces stays intact.
    pub(crate) fn get_partial_destination(&self) -> Self {
        Self::from_path(self.path().with_added_extension("partial"), matches!(self, Self::Replace(_)))
    }

    /// Locks the file that would be replaced, if there is one. Fails if a run is writing it.
    pub(crate) fn lock_replaced_file(&self) -> Result<Option<FileLock>> {
        let Self::Replace(path) = self else { return Ok(None) };
        let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return Ok(None) };
        let lock =
            FileLock::try_acquire(&Arc::new(file), LockMode::Shared).map_err(|cause| self.make_write_error(cause))?;
        lock.map(Some).ok_or_else(|| {
            Error::input(format!("another program is writing {}", path.display()))
                .help("stop it, or choose another name")
        })
    }

    /// `tempfile` defaults to owner-only permissions; `mode` gives outputs those of an ordinary new file.
    fn create_temporary<T: AsRef<Path>>(
        &self,
        mode: u32,
        make: impl FnOnce(&Builder, &Path) -> std::io::Result<T>,
    ) -> Result<Temporary<T>> {
        self.directory().read_dir().map_err(|cause| Error::file("write into", self.directory(), cause))?;
        let mut builder = Builder::new();
        builder.prefix(".rheobase-").permissions(Permissions::from_mode(mode));
        Temporary::create(|| make(&builder, self.directory()))
            .map_err(|cause| self.make_write_error(cause.kind().into()))
    }

    /// Creates an empty file in the destination's directory, which is removed unless it is persisted.
    pub(crate) fn create_temp_file(&self) -> Result<Temporary<TempPath>> {
        self.create_temporary(0o666, |builder, directory| Ok(builder.tempfile_in(directory)?.into_temp_path()))
    }

    /// As [`Self::create_temp_file`], for a directory.
    pub(crate) fn create_temp_directory(&self) -> Result<Temporary<TempDir>> {
        self.create_temporary(0o777, |builder, directory| builder.tempdir_in(directory))
    }

    /// Renames `temporary` to the destination, and returns the final path.
    pub(crate) fn persist(&self, temporary: Temporary<TempPath>) -> Result<PathBuf> {
        let mut temp_path = temporary.inner;
        let (mut path, mut number) = (self.path().to_owned(), 1);
        File::open(&temp_path).and_then(|file| file.sync_all()).map_err(|cause| self.make_write_error(cause))?;
        let _lock = self.lock_replaced_file()?;
        loop {
            let result =
                if let Self::Replace(_) = self { temp_path.persist(&path) } else { temp_path.persist_noclobber(&path) };
            match (result, self) {
                (Ok(()), _) => {
                    return sync_parent_directory(&path).map(|()| path).map_err(|cause| self.make_write_error(cause));
                }
                (Err(failure), Self::Numbered(first)) if failure.error.kind() == ErrorKind::AlreadyExists => {
                    (temp_path, number) = (failure.path, number + 1);
                    let mut name = first.file_stem().unwrap_or_default().to_owned();
                    name.push(format!("-{number}"));
                    path = first.with_file_name(name).with_added_extension(first.extension().unwrap_or_default());
                }
                (Err(failure), _) => return Err(self.make_write_error(failure.error)),
            }
        }
    }

    /// Writes `bytes` atomically.
    pub(crate) fn write_file(&self, bytes: &[u8]) -> Result<PathBuf> {
        let temporary = self.create_temp_file()?;
        std::fs::write(&*temporary, bytes).map_err(|cause| self.make_write_error(cause))?;
        self.persist(temporary)
    }
}

/// Makes the directory entry of `path` durable.
pub(crate) fn sync_parent_directory(path: &Path) -> std::io::Result<()> {
    match File::open(path.with_file_name(".")).and_then(|directory| directory.sync_all()) {
        // Some file systems cannot sync a directory.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}

/// Renames a file whose contents are durable already.
pub(crate) fn rename_durably(from: &Path, to: &Path) -> std::io::Result<()> {
    std::fs::rename(from, to).and_then(|()| sync_parent_directory(to))
}
