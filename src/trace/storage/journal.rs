//! The redo journal of one commit. It is stored in the file itself, after the data, so that moving or copying the file
//! preserves it.
//!
//! A commit has four steps, with a sync after each:
//!
//! 1. Append the journal.
//! 2. Replace the file's first bytes by a marker that points to it. This is the commit point, and programs that do not
//!    support the journal no longer recognise the file as HDF5.
//! 3. Copy the pages to their offsets.
//! 4. Restore the first bytes. The journal is then truncated.
//!
//! Steps 3 and 4 are idempotent. As in SQLite, a write within one sector is assumed to be atomic.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;

use flate2::Crc;

use super::{FileHead, read_padded};

pub const PAGE_SIZE: u64 = 4096;
/// The marker is this, then the journal's offset, its page count, the file's length and a CRC-32, as little-endian u64.
const MAGIC: [u8; 8] = *b"\x89RHEOJ\x01\n";
const MARKER_SIZE: usize = 40;
/// An entry of the journal is the page's index, as a little-endian u64, and its bytes.
const ENTRY_SIZE: u64 = 8 + PAGE_SIZE;
/// The maximum number of pages in one system call.
const PAGES_PER_WRITE: usize = 256;

/// Pages by their index.
pub type Pages = BTreeMap<u64, Box<[u8; PAGE_SIZE as usize]>>;

pub struct Journal {
    pub pages: Pages,
    /// The length of the file after the commit.
    pub file_length: u64,
}

impl Journal {
    /// Whether a file is between steps 2 and 4 of a commit.
    pub fn is_pending(head: &FileHead) -> bool {
        head.starts_with(&MAGIC)
    }

    /// Steps 1 and 2. The pages include the first, since every commit changes the superblock.
    pub fn write(&self, file: &File, committed_end: u64) -> io::Result<()> {
        if !self.pages.contains_key(&0) {
            return Err(io::Error::other("HDF5 has not updated the superblock"));
        }
        let start = self.file_length.next_multiple_of(PAGE_SIZE).max(committed_end);
        let (mut offset, mut crc, mut entries) = (start, Crc::new(), Vec::new());
        for pages in Vec::from_iter(&self.pages).chunks(PAGES_PER_WRITE) {
            entries.clear();
            for (index, page) in pages {
                entries.extend(index.to_le_bytes());
                entries.extend_from_slice(&page[..]);
            }
            file.write_all_at(&entries, offset)?;
            crc.update(&entries);
            offset += entries.len() as u64;
        }
        file.sync_data()?;
        let fields = [start, self.pages.len() as u64, self.file_length, crc.sum().into()].map(u64::to_le_bytes);
        file.write_all_at(&[&MAGIC, fields.as_flattened()].concat(), 0)?;
        file.sync_data()
    }

    /// Reads the journal that `head` points to, if it is a marker.
    pub fn read(file: &File, head: &FileHead) -> io::Result<Option<Self>> {
        if !Self::is_pending(head) {
            return Ok(None);
        }
        let [start, page_count, file_length, expected_crc] =
            std::array::from_fn(|field| u64::from_le_bytes(head.as_chunks().0[1 + field]));
        let damaged = || io::Error::new(ErrorKind::InvalidData, "the journal of its last commit is damaged");
        if file_length > start || page_count.saturating_mul(ENTRY_SIZE).saturating_add(start) > file.metadata()?.len() {
            return Err(damaged());
        }
        let (mut pages, mut crc, mut entry) = (Pages::new(), Crc::new(), [0; ENTRY_SIZE as usize]);
        for offset in (0..page_count).map(|entry| start + entry * ENTRY_SIZE) {
            read_padded(file, &mut entry, offset)?;
            crc.update(&entry);
            let (index, page) = entry.first_chunk().zip(entry.last_chunk()).ok_or_else(damaged)?;
            pages.insert(u64::from_le_bytes(*index), Box::new(*page));
        }
        let is_in_range = pages.contains_key(&0) && pages.keys().all(|&index| index < start / PAGE_SIZE);
        if !is_in_range || u64::from(crc.sum()) != expected_crc {
            return Err(damaged());
        }
        Ok(Some(Self { pages, file_length }))
    }

    /// Steps 3 and 4.
    pub fn apply(&self, file: &File) -> io::Result<()> {
        let (pages, mut bytes) = (Vec::from_iter(&self.pages), Vec::new());
        let runs = pages.chunk_by(|(first, _), (second, _)| **first + 1 == **second);
        for run in runs.flat_map(|run| run.chunks(PAGES_PER_WRITE)) {
            bytes.clear();
            run.iter().for_each(|(_, page)| bytes.extend_from_slice(&page[..]));
            let skipped = if *run[0].0 == 0 { MARKER_SIZE } else { 0 };
            file.write_all_at(&bytes[skipped..], run[0].0 * PAGE_SIZE + skipped as u64)?;
        }
        file.sync_data()?;
        file.write_all_at(&self.pages[&0][..MARKER_SIZE], 0)?;
        file.sync_data()?;
        file.set_len(self.file_length)
    }
}
