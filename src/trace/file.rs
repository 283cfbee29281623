//! Opening HDF5 files, reading and writing small values, and converting errors.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use hdf5::plist::FileAccess;
use hdf5::plist::file_access::FileAccessBuilder;
use hdf5::types::VarLenUnicode;
use hdf5::{Dataset, File, Group, H5Type, Location};

use super::storage::{Connection, Storage};
use crate::error::{Error, Result};

pub const FORMAT: &str = "rheobase-trace";
pub const FORMAT_VERSION: u32 = 1;

fn configure_writing(access: &mut FileAccessBuilder) -> &mut FileAccessBuilder {
    // Later formats flag a file as open, and readers then reject it after a crash. Writes are large, so a chunk cache
    // would only add a copy.
    access.libver_v18().chunk_cache(1, 0, 1.0)
}

pub fn create_access_properties(is_reader: bool) -> hdf5::Result<FileAccess> {
    let mut access = FileAccess::build();
    if is_reader { &mut access } else { configure_writing(&mut access) }.finish()
}

/// Opens the file at `path` as its only writer, initialising it as HDF5 if it is empty. Errors report it as `name`.
pub fn open_for_writing(path: &Path, name: &Path) -> Result<Connection> {
    let storage = Storage::open_writer(path).map_err(|cause| convert_write_error(name, cause))?;
    let connection = create_access_properties(false).and_then(|access| Connection::open(storage, &access));
    connection.map_err(|error| convert_read_error(name, &error))
}

/// Writes a complete HDF5 file into the empty file at `path`. Errors report it as `name`.
pub fn write_file(path: &Path, name: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let connection = open_for_writing(path, name)?;
    write(&connection.file)?;
    connection.commit().map_err(|cause| convert_write_error(name, cause))
}

/// Creates an in-memory file, which exists as long as any of its objects is open.
pub fn create_memory_file() -> hdf5::Result<File> {
    // HDF5 identifies in-memory files by name, so each name must be unique.
    static NEXT_FILE_ID: AtomicU64 = AtomicU64::new(0);
    let name = format!("<trace {} in memory>", NEXT_FILE_ID.fetch_add(1, Ordering::Relaxed));
    File::with_options().with_fapl(|access| configure_writing(access).core_options(1 << 18, false)).create(name)
}

/// Replaces each NUL, since HDF5 strings are NUL-terminated.
pub fn to_hdf5_string(text: &str) -> VarLenUnicode {
    text.replace('\0', "\u{fffd}").parse().unwrap_or_default()
}

pub fn write_attribute<T: H5Type>(object: &Location, name: &str, value: T) -> hdf5::Result<()> {
    object.new_attr::<T>().create(name)?.write_scalar(&value)
}

pub fn read_attribute<T: H5Type>(object: &Location, name: &str) -> hdf5::Result<T> {
    object.attr(name)?.read_scalar()
}

/// Reads an entire dataset. It must be uncompressed, so a length above the file size is rejected.
pub fn read_dataset<T: H5Type>(dataset: &Dataset) -> hdf5::Result<Vec<T>> {
    let len = dataset.get_shape()?.iter().fold(1u64, |len, &side| len.saturating_mul(side as u64));
    if len > dataset.file()?.size() {
        return Err(format!("{} is longer than the file", dataset.name()).into());
    }
    dataset.read_raw()
}

pub fn write_dataset<T: H5Type>(group: &Group, name: &str, shape: &[usize], values: &[T]) -> hdf5::Result<()> {
    group.new_dataset::<T>().shape(shape).create(name)?.write_raw(values)
}

pub fn convert_write_error(path: &Path, cause: std::io::Error) -> Error {
    if cause.kind() == ErrorKind::WouldBlock {
        return Error::input(format!("another program has {} open", path.display()))
            .help("close the file there, or stop the run that is writing it");
    }
    Error::file("write", path, cause)
}

/// I/O errors of a writer never reach HDF5, so an error of the library means that the file is damaged.
pub fn convert_read_error(path: &Path, error: &hdf5::Error) -> Error {
    Error::input(format!("{} is damaged: {error}", path.display()))
}
