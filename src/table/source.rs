//! A file as a byte stream: hashed as it is read, and decompressed if it is gzip.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::read::MultiGzDecoder;
use sha2::{Digest, Sha256};

use super::limits;
use crate::error::{Error, Result};

/// The bytes of a file.
pub type Input<'a> = &'a mut (dyn Read + Send);

/// The size of a file in bytes.
#[derive(Clone, Copy)]
pub struct FileSize {
    /// On disk; 0 for a pipe.
    pub stored: u64,
    /// A lower bound on the decompressed size.
    pub decompressed: u64,
}

/// The size of the last member of a gzip file, modulo 2^32, which its trailer states.
fn read_gzip_size(file: &File, stored: u64) -> Option<u64> {
    /// The maximum expansion of deflate. A greater ratio means a truncated file without a trailer.
    const MAX_RATIO: u64 = 1032;
    let mut trailer = [0; 4];
    file.read_exact_at(&mut trailer, stored.checked_sub(4)?).ok()?;
    Some(u32::from_le_bytes(trailer).into()).filter(|&unpacked| unpacked / MAX_RATIO <= stored)
}

/// Runs `parse` on the file's content and size, and returns its result with the file's SHA-256.
pub fn read_and_hash<T>(path: &Path, parse: impl FnOnce(Input, FileSize) -> Result<T>) -> Result<(T, String)> {
    let make_error = |cause| Error::file("read", path, cause);
    let file = File::open(path).map_err(make_error)?;
    let size = file.metadata().map_err(make_error)?.len();
    let limit = limits::get_expanded_byte_limit(size);
    let mut hasher = Sha256::new();
    let mut hashed = InspectReader(&file, |bytes: &mut [u8]| {
        hasher.update(bytes);
        Ok(())
    });
    let mut input = peek(&mut hashed, 2).map_err(make_error)?;
    let parsed = if get_peeked_bytes(&input) == b"\x1f\x8b" {
        let mut total = 0;
        parse(
            &mut InspectReader(MultiGzDecoder::new(input), |bytes: &mut [u8]| {
                total += bytes.len() as u64;
                fail_if(total > limit, || format!("it expands past its limit of {limit} bytes; unpack it first"))
            }),
            FileSize { stored: size, decompressed: read_gzip_size(&file, size).unwrap_or(size) },
        )
    } else {
        parse(&mut input, FileSize { stored: size, decompressed: size })
    }?;
    io::copy(&mut hashed, &mut io::sink()).map_err(make_error)?;
    Ok((parsed, hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()))
}

/// A stream whose first bytes [`get_peeked_bytes`] returns without consuming them.
pub type Peeked<R> = io::Chain<Cursor<Vec<u8>>, R>;

/// Reads ahead by up to `count` bytes.
pub fn peek<R: Read>(mut input: R, count: usize) -> io::Result<Peeked<R>> {
    let mut head = Vec::new();
    input.by_ref().take(count as u64).read_to_end(&mut head)?;
    Ok(Cursor::new(head).chain(input))
}

/// The bytes that were read ahead.
pub fn get_peeked_bytes<R>(input: &Peeked<R>) -> &[u8] {
    input.get_ref().0.get_ref()
}

/// A reader that passes each chunk to a callback, which may modify it or fail.
pub struct InspectReader<R, F>(pub R, pub F);

impl<R: Read, F: FnMut(&mut [u8]) -> io::Result<()>> Read for InspectReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1(&mut buffer[..count])?;
        Ok(count)
    }
}

/// Fails with `InvalidData` if `is_invalid` is true.
pub fn fail_if(is_invalid: bool, message: impl FnOnce() -> String) -> io::Result<()> {
    if is_invalid { Err(io::Error::new(io::ErrorKind::InvalidData, message())) } else { Ok(()) }
}

/// Converts a read error. One without an OS error code is an input error.
pub fn make_read_error(name: &str, cause: io::Error) -> Error {
    match cause.raw_os_error() {
        Some(_) => Error::file("read", Path::new(name), cause),
        None => Error::input(format!("cannot read {name}: {cause}")),
    }
}
