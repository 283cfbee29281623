//! A dataset that grows by rows, with a first axis for trials where the run has them.

use std::borrow::Cow;
use std::ops::Range;

use hdf5::dataset::FillTime;
use hdf5::filters::ScaleOffset;
use hdf5::{Dataset, DatasetBuilderEmpty, Extent, Group, H5Type, Hyperslab, SliceOrIndex};
use hdf5_sys::{h5d::H5Dwrite_chunk, h5p::H5P_DEFAULT};
use ndarray::{ArrayViewD, IxDyn};

/// The largest chunk that fits the cache that readers have by default.
const CHUNK_BYTES: u64 = 1 << 20;
/// HDF5's limit is 4 GiB. A row of binary outputs, at a byte for each unit, always fits.
const MAX_CHUNK_BYTES: usize = 1 << 31;
/// The minimum chunk size that justifies an entry in the index.
const MIN_CHUNK_BYTES: u64 = 256;

/// The shape of an array to be created.
#[derive(Clone, Copy)]
pub struct DatasetSpec<'a> {
    pub trials: Option<u32>,
    /// How many rows are expected; it only sizes the chunks.
    pub expected_rows: u64,
    /// The axes of one row.
    pub row_shape: &'a [usize],
}

impl DatasetSpec<'_> {
    /// A one-dimensional array of about this length.
    pub fn one_dimensional(rows: u64) -> Self {
        Self { trials: None, expected_rows: rows, row_shape: &[] }
    }

    /// Creates an array of numbers that are stored as they are.
    pub fn create_numeric<T: H5Type>(self, group: &Group, name: &str) -> hdf5::Result<Dataset> {
        self.create(group.new_dataset::<T>().fill_time(FillTime::Never), name, size_of::<T>(), true)
    }

    /// Creates an array that reads as `off` or 1, and takes one bit a number.
    pub fn create_bit_packed<T: H5Type>(self, group: &Group, name: &str, off: T) -> hdf5::Result<Dataset> {
        self.create(
            group.new_dataset::<T>().fill_value(off).scale_offset(ScaleOffset::Integer(1)).deflate(1),
            name,
            1,
            false,
        )
    }

    fn create(
        self,
        builder: DatasetBuilderEmpty,
        name: &str,
        number_bytes: usize,
        joins_trials: bool,
    ) -> hdf5::Result<Dataset> {
        let (has_trials, row_bytes) =
            (self.trials.is_some(), (number_bytes * self.row_shape.iter().product::<usize>()) as u64);
        // Equal chunks, so that the last is not mostly empty.
        let split = |count: u64, most: u64| count.div_ceil(count.div_ceil(most.max(1)).max(1));
        let rows = split(self.expected_rows, CHUNK_BYTES / row_bytes);
        let trials =
            split(self.trials.filter(|_| joins_trials).unwrap_or(1).into(), CHUNK_BYTES / 16 / (rows * row_bytes));
        let rows = rows.max(MIN_CHUNK_BYTES.div_ceil(trials * row_bytes));
        let row_chunk = split_row(self.row_shape, MAX_CHUNK_BYTES / number_bytes);
        let chunk = build_axes(has_trials, trials as usize, rows as usize, row_chunk.into_iter());
        let shape: Vec<Extent> =
            build_axes(has_trials, (0..).into(), (0..).into(), self.row_shape.iter().map(Extent::from));
        builder.obj_track_times(false).chunk(chunk).shape(shape).create(name)
    }
}

/// The axes of equal parts of a row, each of at most `max_count` numbers.
fn split_row(row: &[usize], max_count: usize) -> Vec<usize> {
    let (mut sides, mut remaining) = (row.to_vec(), max_count);
    for side in sides.iter_mut().rev() {
        *side = side.div_ceil(side.div_ceil(remaining));
        remaining /= *side;
    }
    sides
}

fn build_axes<T>(has_trials: bool, trial: T, row: T, rest: impl Iterator<Item = T>) -> Vec<T> {
    has_trials.then_some(trial).into_iter().chain([row]).chain(rest).collect()
}

pub struct GrowableDataset {
    pub dataset: Dataset,
    has_trials: bool,
    trial_count: usize,
    rows: usize,
    row_shape: Vec<usize>,
}

impl GrowableDataset {
    pub fn open(group: &Group, name: &str, has_trials: bool) -> hdf5::Result<Self> {
        let dataset = group.dataset(name)?;
        let (trials, rows, row) = match (has_trials, &dataset.get_shape()?[..]) {
            (true, [trials, rows, row @ ..]) => (*trials, *rows, row.to_vec()),
            (false, [rows, row @ ..]) => (1, *rows, row.to_vec()),
            _ => return Err(format!("`{name}` has too few axes").into()),
        };
        match row.iter().try_fold(1usize, |width, &side| width.checked_mul(side)) {
            Some(1..) => Ok(Self { dataset, has_trials, trial_count: trials, rows, row_shape: row }),
            _ => Err(format!("`{name}` has an impossible shape").into()),
        }
    }

    pub fn open_if_exists(group: &Group, name: &str, has_trials: bool) -> hdf5::Result<Option<Self>> {
        group.link_exists(name).then(|| Self::open(group, name, has_trials)).transpose()
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn row_shape(&self) -> &[usize] {
        &self.row_shape
    }

    /// The number of values in a row.
    pub fn row_width(&self) -> usize {
        self.row_shape.iter().product()
    }

    pub fn get_chunk_rows(&self) -> hdf5::Result<usize> {
        let rows = self.dataset.chunk().and_then(|chunk| chunk.get(usize::from(self.has_trials)).copied());
        rows.filter(|&rows| rows > 0).ok_or_else(|| "an array has no chunks".into())
    }

    fn resize(&mut self, trials: usize, rows: usize) -> hdf5::Result<()> {
        if (trials, rows) != (self.trial_count, self.rows) {
            self.dataset.resize(build_axes(self.has_trials, trials, rows, self.row_shape.iter().copied()))?;
            (self.trial_count, self.rows) = (trials, rows);
        }
        Ok(())
    }

    /// Extends the dataset to the first `rows` of a trial.
    pub fn grow_to(&mut self, trial: u32, rows: usize) -> hdf5::Result<()> {
        self.resize(self.trial_count.max(trial as usize + 1), self.rows.max(rows))
    }

    pub fn truncate(&mut self, rows: usize) -> hdf5::Result<()> {
        self.resize(self.trial_count, self.rows.min(rows))
    }

    fn select_hyperslab(&self, trials: Range<usize>, rows: Range<usize>) -> Hyperslab {
        let whole = self.row_shape.iter().map(|_| SliceOrIndex::from(..));
        build_axes(self.has_trials, trials.into(), rows.into(), whole).into()
    }

    /// Writes whole rows of an array without trials, starting at row `first`.
    pub fn write<T: H5Type + Copy>(&mut self, first: usize, values: &[T]) -> hdf5::Result<()> {
        self.write_trials(0, first, [values])
    }

    /// Writes the same rows of consecutive trials, in one call because short trials can be many.
    pub fn write_trials<'a, T: H5Type + Copy>(
        &mut self,
        trial: u32,
        first: usize,
        parts: impl IntoIterator<Item = &'a [T]>,
    ) -> hdf5::Result<()> {
        let parts: Vec<&[T]> = parts.into_iter().collect();
        let rows = parts.first().map_or(0, |part| part.len() / self.row_width());
        if rows == 0 {
            return Ok(());
        }
        let values = if let [only] = parts[..] { Cow::Borrowed(only) } else { parts.concat().into() };
        let view = ArrayViewD::from_shape(
            build_axes(self.has_trials, parts.len(), rows, self.row_shape.iter().copied()),
            &values,
        )?;
        self.grow_to(trial + parts.len() as u32 - 1, first + rows)?;
        self.dataset
            .write_slice(view, self.select_hyperslab(trial as usize..trial as usize + parts.len(), first..first + rows))
    }

    pub fn read<T: H5Type>(&self, trial: u32, rows: Range<usize>) -> hdf5::Result<Vec<T>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        if rows.end > self.rows || trial as usize >= self.trial_count {
            return Err(format!("{} ends early", self.dataset.name()).into());
        }
        Ok(self
            .dataset
            .read_slice::<T, _, IxDyn>(self.select_hyperslab(trial as usize..trial as usize + 1, rows))?
            .into_raw_vec_and_offset()
            .0)
    }

    /// Stores the chunk that starts at row `first` as it is. A bit of `skipped` names a filter that it did not pass.
    pub fn write_chunk(&self, trial: u32, first: usize, skipped: u32, bytes: &[u8]) -> hdf5::Result<()> {
        let offset = build_axes(self.has_trials, trial.into(), first as u64, self.row_shape.iter().map(|_| 0));
        hdf5::sync::sync(|| {
            // SAFETY: we hold the library's lock and the dataset's handle, `offset` has a number for each of the
            // dataset's axes, and the call only reads `bytes`, up to its length.
            hdf5::h5check(unsafe {
                H5Dwrite_chunk(
                    self.dataset.id(),
                    H5P_DEFAULT,
                    skipped,
                    offset.as_ptr(),
                    bytes.len(),
                    bytes.as_ptr().cast(),
                )
            })
        })?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_over_4_gb_is_split_into_chunks() {
        let file = crate::trace::file::create_memory_file().unwrap();
        let cases: [(&[usize], &[usize]); 3] = [
            (&[600_000_000], &[1, 200_000_000]),
            (&[40_000, 50_000], &[1, 5_000, 50_000]),
            (&[1000, 1000], &[1, 1000, 1000]),
        ];
        for (index, (row, expected)) in cases.into_iter().enumerate() {
            let dataset = DatasetSpec { trials: None, expected_rows: 2, row_shape: row }
                .create_numeric::<f64>(&file, &index.to_string())
                .unwrap();
            assert_eq!(dataset.chunk().unwrap(), expected);
        }
    }
}
