//! Dictionary-encoded cells: codes into a string pool, so that a repeated id or weight is stored and parsed once.

use std::fmt::Write;

use hashbrown::HashMap;

use super::dictionary::Dictionary;

/// The limit on interned values per column. Measurements rarely repeat, so further lookups would only cost time.
const MAX_INTERNED_VALUES: usize = 1 << 20;

/// Strings concatenated in one buffer.
#[derive(Clone, Default)]
pub struct StringPool {
    text: String,
    ends: Vec<usize>,
}

impl StringPool {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &str {
        &self.text[if index == 0 { 0 } else { self.ends[index - 1] }..self.ends[index]]
    }

    /// Whether any string contains `character`.
    pub fn contains(&self, character: char) -> bool {
        self.text.contains(character)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Adds the string that `write` appends, and returns its code.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut String)) -> u32 {
        write(&mut self.text);
        self.ends.push(self.text.len());
        self.ends.len() as u32 - 1
    }
}

/// A sequence of cells. The pool is in order of first appearance, has no unused string, and may have duplicates.
#[derive(Clone, Default)]
pub struct Cells {
    pub pool: StringPool,
    pub codes: Vec<u32>,
}

impl Cells {
    /// `count` cells, at least one, with the same text.
    pub fn repeat(text: &str, count: usize) -> Self {
        Self { pool: StringPool { text: text.into(), ends: vec![text.len()] }, codes: vec![0; count] }
    }

    pub fn get(&self, index: usize) -> &str {
        self.pool.get(self.codes[index] as usize)
    }

    /// The index of the first cell with `code`.
    pub fn find_first_cell(&self, code: usize) -> usize {
        self.codes.iter().position(|&other| other as usize == code).expect("the pool has no unused text")
    }

    /// The cells at `indices`.
    pub fn select(&self, indices: impl Iterator<Item = usize>) -> Self {
        let mut pool = StringPool::default();
        let mut recoded = vec![None; self.pool.len()];
        let codes = indices.map(|index| {
            *recoded[self.codes[index] as usize]
                .get_or_insert_with(|| pool.push_with(|text| text.push_str(self.get(index))))
        });
        Self { codes: codes.collect(), pool }
    }

    /// Interleaves columns of equal length in row-major order.
    pub fn interleave(columns: &[&Self]) -> Self {
        let rows = columns.first().map_or(0, |column| column.codes.len());
        let mut cells = TextCellsBuilder::default();
        let mut recoded: Vec<Vec<u32>> = vec![Vec::new(); columns.len()];
        cells.cells.codes.reserve_exact(rows * columns.len());
        for row in 0..rows {
            for (column, recoded) in columns.iter().zip(&mut recoded) {
                let code = column.codes[row] as usize;
                if code == recoded.len() {
                    recoded.push(cells.intern_text(column.pool.get(code)));
                }
                cells.cells.codes.push(recoded[code]);
            }
        }
        cells.cells
    }
}

/// A string of up to 23 bytes, then its length: a key that is compared without a pointer dereference.
#[derive(Clone, Copy)]
struct InlineString([u64; 3]);

impl InlineString {
    const LENGTH_OFFSET: usize = 23;

    #[inline]
    fn new(text: &str) -> Option<Self> {
        // Copying into a buffer and reloading it as `u64`s would cause a store-forwarding stall.
        let word = |offset: usize| {
            let rest = text.as_bytes().get(offset..).unwrap_or_default();
            let last = || rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            rest.first_chunk().map_or_else(last, |&bytes| u64::from_le_bytes(bytes))
        };
        (text.len() <= Self::LENGTH_OFFSET)
            .then(|| Self([word(0), word(8), word(16) | (text.len() as u64) << 56].map(u64::to_le)))
    }

    fn as_str(&self) -> &str {
        let bytes = bytemuck::bytes_of(&self.0);
        str::from_utf8(&bytes[..bytes[Self::LENGTH_OFFSET].into()]).expect("it was made from a text")
    }
}

/// Builds [`Cells`] from strings.
#[derive(Default)]
pub struct TextCellsBuilder {
    cells: Cells,
    short_codes: Dictionary<4>,
    long_codes: HashMap<Box<str>, u32>,
    /// Cells not yet looked up. Batching the lookups overlaps their cache misses.
    pending: Vec<InlineString>,
}

impl TextCellsBuilder {
    #[inline]
    pub fn push(&mut self, text: &str) {
        const PREFETCH_THRESHOLD: usize = 1 << 12;
        const LOOKUP_BATCH_SIZE: usize = 64;
        if (PREFETCH_THRESHOLD..MAX_INTERNED_VALUES).contains(&self.short_codes.len())
            && let Some(short) = InlineString::new(text)
        {
            self.pending.push(short);
            if self.pending.len() == LOOKUP_BATCH_SIZE {
                self.flush_pending();
            }
        } else {
            self.flush_pending();
            let code = self.intern_text(text);
            self.cells.codes.push(code);
        }
    }

    pub fn finish(mut self) -> Cells {
        self.flush_pending();
        self.cells
    }

    #[inline]
    fn flush_pending(&mut self) {
        self.pending.iter().for_each(|short| self.short_codes.prefetch_slot(&short.0));
        for index in 0..self.pending.len() {
            let code = self.intern_inline(self.pending[index]);
            self.cells.codes.push(code);
        }
        self.pending.clear();
    }

    #[inline]
    fn intern_text(&mut self, text: &str) -> u32 {
        let mut add = || self.cells.pool.push_with(|buffer| buffer.push_str(text));
        if self.short_codes.len() + self.long_codes.len() >= MAX_INTERNED_VALUES {
            return add();
        }
        match InlineString::new(text) {
            Some(short) => self.intern_inline(short),
            None => self
                .long_codes
                .get(text)
                .copied()
                .unwrap_or_else(|| *self.long_codes.entry(text.into()).or_insert_with(add)),
        }
    }

    #[inline(always)]
    fn intern_inline(&mut self, short: InlineString) -> u32 {
        self.short_codes
            .get_or_insert_with(&short.0, || self.cells.pool.push_with(|buffer| buffer.push_str(short.as_str())))
    }
}

/// Builds [`Cells`] from binary values of one type.
#[derive(Default)]
pub struct ScalarCellsBuilder {
    pub cells: Cells,
    value_codes: Dictionary<2>,
    null_code: Option<u32>,
}

impl ScalarCellsBuilder {
    #[inline(always)]
    pub fn push(&mut self, value: Option<impl Scalar>) {
        let Cells { pool, codes } = &mut self.cells;
        codes.push(match value {
            None => *self.null_code.get_or_insert_with(|| pool.push_with(|_| ())),
            Some(value) if self.value_codes.len() >= MAX_INTERNED_VALUES => pool.push_with(|text| value.write(text)),
            Some(value) => {
                self.value_codes.get_or_insert_with(&[value.bits()], || pool.push_with(|text| value.write(text)))
            }
        });
    }

    /// As [`Self::push`] for many values, with prefetching.
    pub fn extend<S: Scalar>(&mut self, values: impl Iterator<Item = Option<S>> + Clone) {
        const PREFETCH_DISTANCE: usize = 24;
        let mut lookahead = values.clone().skip(PREFETCH_DISTANCE);
        for value in values {
            if let Some(Some(upcoming)) = lookahead.next() {
                self.value_codes.prefetch_slot(&[upcoming.bits()]);
            }
            self.push(value);
        }
    }
}

/// A binary value with a text representation.
pub trait Scalar: Copy {
    /// A bit pattern that is unique to the value.
    fn bits(self) -> u64;
    /// Appends the text.
    fn write(self, text: &mut String);
}

macro_rules! whole_scalars {
    ($($type:ty)*) => {$(
        impl Scalar for $type {
            fn bits(self) -> u64 {
                self as u64
            }

            fn write(self, text: &mut String) {
                write!(text, "{self}").expect("a String takes any text");
            }
        }
    )*};
}
whole_scalars!(bool u8 u16 u32 u64 i8 i16 i32 i64);

macro_rules! float_scalars {
    ($($type:ty)*) => {$(
        /// The shortest decimal that round-trips, so that 0.1 is exactly 1/10.
        impl Scalar for $type {
            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            fn write(self, text: &mut String) {
                let mut buffer = zmij::Buffer::new();
                let decimal = buffer.format(self);
                text.push_str(decimal.strip_suffix(".0").unwrap_or(decimal));
            }
        }
    )*};
}
float_scalars!(f32 f64);

/// The shortest decimal that round-trips as a 16-bit float.
impl Scalar for half::f16 {
    fn bits(self) -> u64 {
        self.to_bits().into()
    }

    fn write(self, text: &mut String) {
        let value = self.to_f64();
        let mut roundings = (0..5).filter_map(|precision| format!("{value:.precision$e}").parse::<f64>().ok());
        // Integers stay as they are, since they may be indices.
        roundings.find(|&rounded| value.fract() != 0.0 && Self::from_f64(rounded) == self).unwrap_or(value).write(text);
    }
}
