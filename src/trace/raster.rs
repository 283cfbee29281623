//! Binary outputs, written at one bit per unit in the encoding that HDF5's scale-offset filter decodes to bytes.

use std::io::Write;
use std::ops::Range;
use std::time::{Duration, Instant};

use flate2::{Compression, write::ZlibEncoder};

use super::array::GrowableDataset;
use crate::signal::pack_bits;

/// The filter's header, after three bytes of alignment padding: one bit per value, and an 8-byte minimum of 1.
const HEADER: [u8; 24] = [0, 0, 0, 1, 0, 0, 0, 8, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
const HEADER_PADDING: usize = 3;
/// The filter mask of a chunk that skips the second filter, deflate.
const NOT_DEFLATED: u32 = 0b10;

/// Encodes bits as chunks; shared by all rasters of a trace.
pub struct ChunkEncoder {
    plain: Vec<u64>,
    created_at: Instant,
    deflate_time: Duration,
}

impl ChunkEncoder {
    pub fn new() -> Self {
        Self { plain: Vec::new(), created_at: Instant::now(), deflate_time: Duration::ZERO }
    }

    /// Encodes a chunk of `len` values, of which those past `blocks` are off. The filter stores them most significant
    /// bit first, with 1 for the fill value, and ends with a partial byte.
    fn encode_uncompressed(&mut self, blocks: &[u64], len: usize) -> &[u8] {
        let header: [u64; 3] = bytemuck::cast(HEADER);
        self.plain.clear();
        self.plain.extend(header);
        self.plain.extend(blocks.iter().map(|block| (!block).reverse_bits().to_be()));
        self.plain.resize(header.len() + len / 64 + 1, u64::MAX);
        let bytes = &mut bytemuck::cast_slice_mut(&mut self.plain)[HEADER_PADDING..=HEADER.len() + len / 8];
        bytes[bytes.len() - 1] &= !(u8::MAX >> (len % 8));
        bytes
    }

    /// Deflate helps only on long constant runs, and is limited to a tenth of the wall time so that it never stalls the
    /// run.
    fn deflate_chunk(&mut self, blocks: &[u64], len: usize) -> Option<Vec<u8>> {
        let in_budget = self.deflate_time < Duration::from_millis(2) + self.created_at.elapsed() / 10;
        if len < 1 << 15
            || !in_budget
            || 4 * blocks.iter().filter(|&&block| block == 0 || !block == 0).count() < blocks.len()
        {
            return None;
        }
        let start = Instant::now();
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        let deflated = encoder.write_all(self.encode_uncompressed(blocks, len)).and_then(|()| encoder.finish());
        self.deflate_time += start.elapsed();
        deflated.ok().filter(|bytes| bytes.len() < len / 8)
    }
}

/// The last, incomplete chunk of a trial.
#[derive(Default)]
struct PartialChunk {
    trial: u32,
    first_row: usize,
    row_count: usize,
    /// Row-major without padding, least significant bit first.
    blocks: Vec<u64>,
}

impl PartialChunk {
    /// Adds rows of `width` bits that are padded to whole blocks.
    fn append_rows(&mut self, padded: &[u64], width: usize) {
        let row_blocks = width.div_ceil(64);
        if width.is_multiple_of(64) {
            self.blocks.extend_from_slice(padded);
            self.row_count += padded.len() / row_blocks;
            return;
        }
        for row in padded.chunks_exact(row_blocks) {
            match self.row_count * width % 64 {
                0 => self.blocks.extend_from_slice(row),
                used_bits => {
                    let mut carry = self.blocks.pop().unwrap_or(0);
                    self.blocks
                        .extend(row.iter().map(|block| {
                            std::mem::replace(&mut carry, block >> (64 - used_bits)) | block << used_bits
                        }));
                    self.blocks.push(carry);
                }
            }
            self.row_count += 1;
            self.blocks.truncate((self.row_count * width).div_ceil(64));
        }
    }
}

pub struct RasterWriter {
    pub array: GrowableDataset,
    chunk_rows: usize,
    /// One for each trial that is running.
    partial_chunks: Vec<PartialChunk>,
}

impl RasterWriter {
    pub fn new(array: GrowableDataset) -> hdf5::Result<Self> {
        Ok(Self { chunk_rows: array.get_chunk_rows()?, array, partial_chunks: Vec::new() })
    }

    /// Switches to `trials`, which already have `row_count` rows in the file.
    pub fn begin_trials(&mut self, trials: Range<u32>, row_count: usize) -> hdf5::Result<()> {
        let (first_row, width) = (row_count - row_count % self.chunk_rows, self.array.row_width());
        self.partial_chunks.clear();
        for trial in trials {
            let stored: Vec<i8> = self.array.read(trial, first_row..row_count)?;
            let blocks = pack_bits(stored.len(), |index| stored[index] > 0);
            self.partial_chunks.push(PartialChunk { trial, first_row, row_count: stored.len() / width, blocks });
        }
        Ok(())
    }

    /// Appends padded rows to the running trial at `trial_index`. The dataset must already be large enough.
    pub fn append_rows(
        &mut self,
        trial_index: usize,
        mut padded: &[u64],
        encoder: &mut ChunkEncoder,
    ) -> hdf5::Result<()> {
        let width = self.array.row_width();
        while !padded.is_empty() {
            let tail = &mut self.partial_chunks[trial_index];
            let (head, rest) =
                padded.split_at(padded.len().min((self.chunk_rows - tail.row_count) * width.div_ceil(64)));
            tail.append_rows(head, width);
            padded = rest;
            if tail.row_count == self.chunk_rows {
                self.write_partial_chunk(trial_index, encoder)?;
            }
        }
        Ok(())
    }

    /// Writes the partial chunks.
    pub fn flush(&mut self, encoder: &mut ChunkEncoder) -> hdf5::Result<()> {
        (0..self.partial_chunks.len()).try_for_each(|trial_index| self.write_partial_chunk(trial_index, encoder))
    }

    fn write_partial_chunk(&mut self, trial_index: usize, encoder: &mut ChunkEncoder) -> hdf5::Result<()> {
        let tail = &mut self.partial_chunks[trial_index];
        let (len, is_full) = (self.chunk_rows * self.array.row_width(), tail.row_count == self.chunk_rows);
        // An unallocated chunk reads as off.
        if tail.blocks.iter().any(|&block| block != 0) {
            match is_full.then(|| encoder.deflate_chunk(&tail.blocks, len)).flatten() {
                Some(bytes) => self.array.write_chunk(tail.trial, tail.first_row, 0, &bytes)?,
                None => self.array.write_chunk(
                    tail.trial,
                    tail.first_row,
                    NOT_DEFLATED,
                    encoder.encode_uncompressed(&tail.blocks, len),
                )?,
            }
        }
        if is_full {
            tail.first_row += std::mem::take(&mut tail.row_count);
            tail.blocks.clear();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use hdf5::filters::ScaleOffset;

    use super::*;

    #[test]
    fn chunks_equal_the_librarys_own() {
        let directory = tempfile::tempdir().unwrap();
        for (len, off) in [(9, 0i8), (63, -1), (64, 0), (65, -1), (1000, 0), (1001, -1)] {
            let on = |i: usize| (i * i + i / 7).is_multiple_of(3);
            let path = directory.path().join(format!("{len}.h5"));
            let chunk = {
                let file = hdf5::File::create(&path).unwrap();
                let builder = file.new_dataset::<i8>().fill_value(off).scale_offset(ScaleOffset::Integer(1));
                let dataset = builder.chunk(len).shape(len).create("bits").unwrap();
                dataset.write_raw(&(0..len).map(|i| if on(i) { 1 } else { off }).collect::<Vec<_>>()).unwrap();
                file.flush().unwrap();
                dataset.chunk_info(0).unwrap()
            };
            let mut tail = PartialChunk::default();
            (0..len).for_each(|i| tail.append_rows(&[on(i).into()], 1));
            let expected = &std::fs::read(path).unwrap()[chunk.addr as usize..][..chunk.size as usize];
            assert_eq!(ChunkEncoder::new().encode_uncompressed(&tail.blocks, len), expected, "{len} numbers");
        }
    }
}
