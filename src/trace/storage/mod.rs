//! A transaction layer under an HDF5 file, so that a crash at any write preserves the last commit.
//!
//! HDF5 reaches the disk only through [`driver`], which passes every read and write to a [`Storage`]. A write past the
//! committed length goes straight to the disk, where nothing refers to it yet. A write to a committed page stays in
//! memory until the commit, which moves it to the disk through a [`journal`]. So between commits the disk holds a plain
//! HDF5 file, and a reader needs no lock: its view is valid for as long as the file's first bytes are unchanged.

mod driver;
mod journal;

use std::fs::File;
use std::io::{self, ErrorKind};
use std::num::NonZero;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::fs::{Advice, fadvise};

pub(super) use self::driver::Connection;
use self::journal::{Journal, PAGE_SIZE, Pages};
use crate::system::lock::{FileLock, LockMode};

/// The bytes that hold the superblock, including the file's length, which grows with every commit.
type FileHead = [u8; 64];

/// Writeback starts after this many new bytes, so that a commit has little left to sync.
const WRITEBACK_BYTES: u64 = 4 << 20;
/// How long a journal may exist before its writer is presumed dead, on a file system without locks.
const WRITER_TIMEOUT: Duration = Duration::from_secs(3);

/// The bytes of a file, as one writer or reader sees them.
pub(super) struct Storage {
    file: Arc<File>,
    /// The file length, including uncommitted writes.
    length: u64,
    /// The end of the last page that the last commit refers to.
    committed_end: u64,
    /// The dirty pages, which differ from those on disk.
    pages: Pages,
    /// The end of the data whose writeback has begun.
    writeback_end: u64,
    /// For a reader, the head of the commit that it sees.
    snapshot: Option<FileHead>,
    /// The first failed operation. A writer commits nothing after it.
    failure: Option<io::Error>,
    /// HDF5's end of allocated addresses.
    allocated_end: u64,
    lock: Option<FileLock>,
}

/// Reads into `buffer`, zero-filling past the end of the file.
fn read_padded(file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match file.read_at(buffer, offset) {
            Ok(0) => break,
            Ok(count) => (buffer, offset) = (&mut buffer[count..], offset + count as u64),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    buffer.fill(0);
    Ok(())
}

pub(super) fn read_head(file: &File) -> io::Result<FileHead> {
    let mut head = [0; _];
    read_padded(file, &mut head, 0).map(|()| head)
}

/// Returns the overlap of a byte range and a page, relative to the byte range and relative to the page.
fn find_overlap(offset: u64, length: usize, page: u64) -> (Range<usize>, Range<usize>) {
    let page_start = page * PAGE_SIZE;
    let (start, end) = (offset.max(page_start), (offset + length as u64).min(page_start + PAGE_SIZE));
    ((start - offset) as usize..(end - offset) as usize, (start - page_start) as usize..(end - page_start) as usize)
}

/// Completes the commit that a dead writer left in a file, if there is one and this process may write to the file.
/// Otherwise readers see that commit through its journal.
pub(super) fn recover_file(path: &Path) -> io::Result<()> {
    let head = read_head(&File::open(path)?)?;
    if !Journal::is_pending(&head) {
        return Ok(());
    }
    let Ok(file) = File::options().read(true).write(true).open(path).map(Arc::new) else { return Ok(()) };
    let Some(lock) = FileLock::try_acquire(&file, LockMode::Exclusive)? else { return Ok(()) };
    let started = Instant::now();
    while !lock.is_enforced() && started.elapsed() < WRITER_TIMEOUT && read_head(&file)? == head {
        std::thread::sleep(Duration::from_millis(10));
    }
    if read_head(&file)? == head
        && let Some(journal) = Journal::read(&file, &head)?
    {
        // If the disk is still full, the journal stays valid.
        let _ = journal.apply(&file);
    }
    Ok(())
}

impl Storage {
    fn new(file: Arc<File>) -> io::Result<Self> {
        let length = file.metadata()?.len();
        let (pages, snapshot, failure, lock) = Default::default();
        let committed_end = length.next_multiple_of(PAGE_SIZE);
        Ok(Self {
            file,
            length,
            committed_end,
            pages,
            writeback_end: length,
            snapshot,
            failure,
            allocated_end: 0,
            lock,
        })
    }

    /// Opens a file as its only writer. Fails with `WouldBlock` while another program has it open.
    pub fn open_writer(path: &Path) -> io::Result<Self> {
        let file = Arc::new(File::options().read(true).write(true).open(path)?);
        let lock = FileLock::acquire(&file, LockMode::Exclusive)?;
        if let Some(journal) = Journal::read(&file, &read_head(&file)?)? {
            journal.apply(&file)?;
        }
        Ok(Self { lock: Some(lock), ..Self::new(file)? })
    }

    /// Opens the last commit for reading.
    pub fn open_reader(file: &Arc<File>) -> io::Result<Self> {
        loop {
            let head = read_head(file)?;
            let (journal, storage) = (Journal::read(file, &head), Self::new(file.clone())?);
            if read_head(file)? == head {
                let (pages, length) = journal?.map_or((Pages::new(), storage.length), |it| (it.pages, it.file_length));
                return Ok(Self { pages, length, snapshot: Some(head), ..storage });
            }
        }
    }

    /// Whether a writer has committed since this reader opened the file.
    pub fn is_outdated(&self) -> bool {
        self.snapshot.is_some_and(|snapshot| read_head(&self.file).is_ok_and(|head| head != snapshot))
    }

    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        read_padded(&self.file, buffer, offset)?;
        if self.is_outdated() {
            return Err(io::Error::other("the file has changed"));
        }
        let length = buffer.len();
        for (&index, page) in self.pages.range(offset / PAGE_SIZE..(offset + length as u64).div_ceil(PAGE_SIZE)) {
            let (in_buffer, in_page) = find_overlap(offset, length, index);
            buffer[in_buffer].copy_from_slice(&page[in_page]);
        }
        Ok(())
    }

    /// HDF5 cannot recover from a failed write, so the error is deferred to [`Self::check_failure`] and the bytes stay
    /// in memory.
    fn write(&mut self, offset: u64, bytes: &[u8]) {
        let end = offset + bytes.len() as u64;
        self.length = self.length.max(end);
        let committed_count = self.committed_end.clamp(offset, end) - offset;
        let (mut buffered, appended) = bytes.split_at(committed_count as usize);
        if self.failure.is_none() && !appended.is_empty() {
            self.failure = self.file.write_all_at(appended, offset + committed_count).err();
            if let Some(count) =
                NonZero::new(end.saturating_sub(self.writeback_end)).filter(|it| it.get() >= WRITEBACK_BYTES)
            {
                // This only starts the writeback early, so its result does not matter.
                let _ = fadvise(&self.file, self.writeback_end, Some(count), Advice::DontNeed);
                self.writeback_end = end;
            }
        }
        if self.failure.is_some() {
            buffered = bytes;
        } else if buffered.is_empty() {
            return;
        }
        for index in offset / PAGE_SIZE..(offset + buffered.len() as u64).div_ceil(PAGE_SIZE) {
            let (in_buffer, in_page) = find_overlap(offset, buffered.len(), index);
            let page = self.pages.entry(index).or_insert_with(|| {
                let mut page = Box::new([0; PAGE_SIZE as usize]);
                if in_page.len() < page.len()
                    && let Err(error) = read_padded(&self.file, &mut *page, index * PAGE_SIZE)
                {
                    self.failure.get_or_insert(error);
                }
                page
            });
            page[in_page].copy_from_slice(&buffered[in_buffer]);
        }
    }

    pub fn check_failure(&self) -> io::Result<()> {
        self.failure.as_ref().map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.to_string())))
    }

    /// The memory used by uncommitted writes.
    pub fn count_pending_bytes(&self) -> u64 {
        self.pages.len() as u64 * PAGE_SIZE
    }

    /// Removes what a dead writer appended after its last commit. HDF5 must have opened the file and written nothing.
    pub fn discard_uncommitted_tail(&mut self) -> io::Result<()> {
        self.length = self.length.min(self.allocated_end);
        (self.committed_end, self.writeback_end) = (self.length.next_multiple_of(PAGE_SIZE), self.length);
        self.file.set_len(self.length)
    }

    /// Makes all writes durable, atomically. HDF5 must have flushed.
    pub fn commit(&mut self) -> io::Result<()> {
        self.check_failure()?;
        if self.file.metadata()?.nlink() == 0 {
            return Err(io::Error::other("another program has removed or replaced it"));
        }
        let journal = Journal { pages: std::mem::take(&mut self.pages), file_length: self.length };
        self.failure = match self.committed_end {
            0 => self.file.set_len(self.length).and_then(|()| self.file.sync_data()),
            committed_end => journal.write(&self.file, committed_end).and_then(|()| journal.apply(&self.file)),
        }
        .err();
        match self.failure {
            Some(_) => self.pages = journal.pages,
            None => (self.committed_end, self.writeback_end) = (self.length.next_multiple_of(PAGE_SIZE), self.length),
        }
        self.check_failure()
    }
}
