//! The output directory of an export. Files are staged in a temporary directory until all are written.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{Error, Result};
use crate::model::Model;
use crate::system::destination::{Destination, sync_parent_directory};
use crate::system::guard::{InputFiles, identify_file};
use crate::system::temporary::{Temporary, lock_temporary_paths};
use crate::table::write::{ColumnKind, Format, TableWriter};

const MODEL_FILE: &str = "model.toml";

pub struct ExportDirectory {
    path: PathBuf,
    /// Inside `path` if that exists, else next to it.
    staging_directory: Temporary<TempDir>,
    existed: bool,
    format: Format,
    names: Vec<String>,
    /// In lower case, since some file systems ignore letter case.
    taken_names: HashSet<String>,
    inputs: InputFiles,
}

/// The absolute path with symlinks in its parent resolved, or unresolved if the parent does not exist.
pub fn resolve_parent(path: &Path) -> io::Result<PathBuf> {
    let resolved = path.with_file_name(".").canonicalize().ok().zip(path.file_name());
    resolved.map_or_else(|| std::path::absolute(path), |(parent, name)| Ok(parent.join(name)))
}

impl ExportDirectory {
    pub fn new(path: &Path, format: Format, force: bool, inputs: InputFiles) -> Result<Self> {
        let existed = path.symlink_metadata().is_ok();
        if existed
            && path.read_dir().map_err(|cause| Error::file("write into", path, cause))?.next().is_some()
            && !force
        {
            return Err(Error::input(format!("{} exists, and is not empty", path.display()))
                .help("choose another directory, or add --force to write into this one"));
        }
        inputs.reject_overwrite(&path.join(MODEL_FILE))?;
        let staging =
            Destination::New(if existed { path.join(MODEL_FILE) } else { path.into() }).create_temp_directory()?;
        let (names, taken_names) = (vec![MODEL_FILE.into()], HashSet::from([MODEL_FILE.into()]));
        Ok(Self { path: path.into(), staging_directory: staging, existed, format, names, taken_names, inputs })
    }

    /// Adds input files that must not be overwritten.
    pub fn protect_inputs(&mut self, inputs: InputFiles) -> Result<()> {
        self.inputs.extend(inputs);
        self.inputs.reject_overwrite(&self.path.join(MODEL_FILE))
    }

    /// The absolute path that the directory will have.
    pub fn resolve_path(&self) -> Result<PathBuf> {
        let resolved = if self.existed { self.path.canonicalize() } else { resolve_parent(&self.path) };
        resolved.map_err(|cause| Error::file("write into", &self.path, cause))
    }

    pub fn staging_path(&self) -> &Path {
        &self.staging_directory
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// Writes a file, adding a numeric prefix to its name if that is taken. Returns the name used.
    pub fn write_file(&mut self, requested: &str, write: impl FnOnce(File) -> io::Result<()>) -> Result<String> {
        let (mut name, mut number) = (requested.to_owned(), 1);
        while self.inputs.contains(&self.path.join(&name)) || !self.taken_names.insert(name.to_lowercase()) {
            number += 1;
            name = format!("{number}-{requested}");
        }
        let written = File::create(self.staging_path().join(&name)).and_then(write);
        written.map_err(|cause| Error::file("write", &self.path.join(&name), cause))?;
        self.names.push(name.clone());
        Ok(name)
    }

    /// Copies a file that a model names.
    pub fn copy_file(&mut self, model: &Model, path: &str) -> Result<String> {
        let original = model.directory.join(path);
        let name = original.file_name().unwrap_or_default().to_string_lossy();
        let is_in_place =
            identify_file(&original).is_some_and(|file| identify_file(&self.path.join(&*name)) == Some(file));
        if is_in_place && model.memory_files.get(path).is_none() {
            return Ok(name.into());
        }
        let mut reader: Box<dyn Read> = match model.memory_files.get(path) {
            Some(bytes) => Box::new(&bytes[..]),
            None => Box::new(File::open(&original).map_err(|cause| Error::file("read", &original, cause))?),
        };
        self.write_file(&name, |mut writer| io::copy(&mut reader, &mut writer).map(drop))
    }

    pub fn write_table(
        &mut self,
        stem: &str,
        columns: &[(&str, ColumnKind)],
        fill: impl FnOnce(&mut TableWriter<File>) -> io::Result<()>,
    ) -> Result<String> {
        let format = self.format;
        self.write_file(&format!("{stem}.{}", if format == Format::Csv { "csv" } else { "parquet" }), |file| {
            let mut writer = TableWriter::new(file, format, columns)?;
            fill(&mut writer).and_then(|()| writer.finish()).map(drop)
        })
    }

    /// Makes the files durable before they are renamed.
    fn sync_files(&self) -> io::Result<()> {
        // Each sync waits for the disk, so for many files one sync of the file system is quicker.
        #[cfg(target_os = "linux")]
        if self.names.len() > 32 {
            return Ok(rustix::fs::syncfs(File::open(self.staging_path())?)?);
        }
        self.names.iter().try_for_each(|name| File::open(self.staging_path().join(name))?.sync_all())?;
        sync_parent_directory(&self.staging_path().join(MODEL_FILE))
    }

    /// Writes `model`, moves all files to their final paths and returns those.
    pub fn finish(self, model: &str) -> Result<Vec<PathBuf>> {
        let commit = || {
            fs::write(self.staging_path().join(MODEL_FILE), model)?;
            self.sync_files()?;
            let _signals_deferred = lock_temporary_paths();
            match self.existed {
                // The model comes last, so that it never names a file that is missing.
                true => self
                    .names
                    .iter()
                    .rev()
                    .try_for_each(|name| fs::rename(self.staging_path().join(name), self.path.join(name))),
                false => fs::rename(self.staging_path(), &self.path),
            }?;
            sync_parent_directory(&if self.existed { self.path.join(MODEL_FILE) } else { self.path.clone() })
        };
        commit().map_err(|cause| Error::file("write", &self.path, cause))?;
        Ok(self.names.iter().map(|name| self.path.join(name)).collect())
    }
}
