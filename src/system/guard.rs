//! Prevents a job from overwriting a file that it reads, with or without `force`.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::error::{Error, Result};

/// The files that a job reads, by device and inode, so that equivalent paths and links are detected.
#[derive(Clone, Debug, Default)]
pub struct InputFiles(HashSet<(u64, u64)>);

pub fn identify_file(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

impl InputFiles {
    pub fn with_file(mut self, path: &Path) -> Self {
        self.0.extend(identify_file(path));
        self
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn contains(&self, path: &Path) -> bool {
        identify_file(path).is_some_and(|identity| self.0.contains(&identity))
    }

    /// Fails if writing `path` would replace one of the inputs.
    pub fn reject_overwrite(&self, path: &Path) -> Result<()> {
        if !self.contains(path) {
            return Ok(());
        }
        Err(Error::input(format!(
            "{} is an input of this command: part of the model, its data or its trace",
            path.display()
        ))
        .help("give the output another name or directory"))
    }
}
