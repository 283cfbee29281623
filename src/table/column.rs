//! One column of a table, as names or as numbers.

use std::borrow::Cow;
use std::hash::Hash;

use hashbrown::HashMap;

use super::cells::Cells;
use super::names::{define_names, has_lost_digits};
use super::number_parser::{NumberParser, describe_error_value, is_error_value, is_missing, is_number};
use super::{NameMatching, Table, quote_text};
use crate::error::{Error, Result};
use crate::number::FixedPointArray;

/// How a missing number (an empty cell, `?`, `NA`, `NaN`, `null`) is handled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingCellPolicy {
    /// An error.
    Reject,
    /// Zero if the cell is empty, else an error.
    BlankIsZero,
    /// Zero. [`Column::find_missing_rows`] lists the rows.
    Zero,
}

/// A dictionary-encoded text column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Categorical {
    /// The distinct texts, in order of first appearance.
    pub names: Vec<String>,
    /// For each row, its index in `names`.
    pub codes: Vec<u32>,
}

impl Categorical {
    /// Encodes the text of each row.
    pub fn from_texts<T: AsRef<str> + Eq + Hash>(texts: impl IntoIterator<Item = T>) -> Self {
        let texts = texts.into_iter();
        let (mut names, mut name_codes) = (Vec::new(), HashMap::with_capacity(texts.size_hint().0.min(1 << 18)));
        let code = |text| {
            *name_codes.entry(text).or_insert_with_key(|text: &T| {
                names.push(text.as_ref().into());
                names.len() as u32 - 1
            })
        };
        Self { codes: texts.map(code).collect(), names }
    }

    /// The first row that has name `code`.
    pub fn find_first_row(&self, code: usize) -> usize {
        self.codes.iter().position(|&other| other as usize == code).unwrap_or(0)
    }
}

/// A column of a [`Table`], optionally filtered. Row indices are zero-based and count only the selected rows.
pub struct Column<'a> {
    table: &'a Table,
    index: usize,
    cells: Cow<'a, Cells>,
    /// For each row of the table, whether it is selected.
    row_mask: Option<&'a [bool]>,
}

impl<'a> Column<'a> {
    pub(super) fn new(table: &'a Table, index: usize, cells: Cow<'a, Cells>) -> Self {
        Self { table, index, cells, row_mask: None }
    }

    pub(super) fn cells(&self) -> &Cells {
        &self.cells
    }

    /// Selects rows by `row_mask`, which has an entry for each row of the table. Other rows are not validated.
    /// Errors still report the file's original line numbers.
    pub fn filter_rows(self, row_mask: &'a [bool]) -> Self {
        assert!(
            self.row_mask.is_none() && row_mask.len() == self.row_count(),
            "`keep` takes one mark for each row of the table"
        );
        let cells = Cow::Owned(self.cells.select((0..row_mask.len()).filter(|&row| row_mask[row])));
        Self { cells, row_mask: Some(row_mask), ..self }
    }

    /// Its index in the table, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its name, or `column 3`.
    pub fn name(&self) -> String {
        self.table.format_column_name(self.index)
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.cells.codes.len()
    }

    /// One cell, without padding.
    pub fn get_text(&self, row: usize) -> &str {
        self.cells.get(row)
    }

    /// Creates an error about one cell, with the file, the line and the column.
    pub fn make_error(&self, row: usize, message: &str) -> Error {
        let table_row = self.row_mask.and_then(|mask| (0..mask.len()).filter(|&row| mask[row]).nth(row));
        self.table.make_cell_error(table_row.unwrap_or(row), self.index, message)
    }

    /// Whether it has at least one number, and otherwise only missing values.
    pub fn is_numeric(&self) -> bool {
        let mut present = self.cells.pool.iter().filter(|text| !is_missing(text)).peekable();
        present.peek().is_some() && present.all(is_number)
    }

    /// Iterates over the string pool, which may contain duplicates.
    pub fn iter_distinct(&self) -> impl Iterator<Item = &str> + Clone {
        self.cells.pool.iter()
    }

    /// Whether most cells that are not missing start with a number, as `2` and `2 nS` do.
    pub fn is_mostly_numeric(&self) -> bool {
        let vote = |text: &str| {
            let unsigned = text.trim_start_matches(['-', '+', '−', '.', '<', '>', '~', '(', '$', '€']);
            // A unit suffix has no digits, but an id such as `5HT2A` or `2020-01-02` has further digits.
            let number = unsigned.trim_end_matches(|last: char| !last.is_ascii_digit());
            match text {
                _ if is_missing(text) => 0,
                _ if is_number(text) || is_number(number) || is_error_value(text) => 1,
                _ => -1,
            }
        };
        let votes: Vec<i64> = self.cells.pool.iter().map(vote).collect();
        votes.contains(&1) && self.cells.codes.iter().map(|&code| votes[code as usize]).sum::<i64>() >= 0
    }

    /// The rows whose value is missing.
    pub fn find_missing_rows(&self) -> Vec<usize> {
        let missing: Vec<bool> = self.cells.pool.iter().map(is_missing).collect();
        (0..self.row_count()).filter(|&row| missing[self.cells.codes[row] as usize]).collect()
    }

    /// Encodes the cells verbatim, including empty ones.
    pub fn to_categorical(&self) -> Categorical {
        let Categorical { names, codes: recoded } = Categorical::from_texts(self.cells.pool.iter());
        Categorical { names, codes: self.cells.codes.iter().map(|&code| recoded[code as usize]).collect() }
    }

    /// As [`Column::to_categorical`], but rejects spreadsheet error values.
    pub fn read_categories(&self) -> Result<Categorical> {
        if let Some(code) = self.cells.pool.iter().position(is_error_value) {
            let (message, help) = describe_error_value(self.cells.pool.get(code));
            return Err(self.make_error(self.cells.find_first_cell(code), &message).help(help));
        }
        Ok(self.to_categorical())
    }

    /// As [`Column::read_ids`], for a column that defines its names: equivalent spellings get one code.
    pub fn read_names(&self, matching: Option<NameMatching>) -> Result<Categorical> {
        let spellings = self.read_ids()?;
        let make_error = |code, message: &str| self.make_error(spellings.find_first_row(code), message);
        let ids = define_names(&Vec::from_iter(spellings.names.iter().map(String::as_str)), matching, &make_error)?;
        Ok(Categorical {
            codes: spellings.codes.iter().map(|&code| ids.codes[code as usize]).collect(),
            names: ids.names,
        })
    }

    /// Reads the cells as identifiers. Rejects empty cells, and long ids that lost digits as floats.
    pub fn read_ids(&self) -> Result<Categorical> {
        for (code, text) in self.cells.pool.iter().enumerate() {
            let error = |message: &str| self.make_error(self.cells.find_first_cell(code), message);
            if text.is_empty() {
                return Err(error("the cell is empty").help("fill in the name, or remove the row"));
            }
            if has_lost_digits(text) {
                return Err(error(&format!("the id {} has lost digits by being stored as a float", quote_text(text)))
                    .help("export the table again from its source, with this column as text or 64-bit integers"));
            }
        }
        self.read_categories()
    }

    /// One exact number for each row. A binary float counts as its shortest decimal.
    pub fn read_numbers(&self, missing: MissingCellPolicy) -> Result<FixedPointArray> {
        self.with_number_parser(missing, |numerals| numerals.parse_numbers())
    }

    /// One finite float for each row.
    pub fn read_floats(&self, missing: MissingCellPolicy) -> Result<Vec<f64>> {
        self.with_number_parser(missing, |numerals| numerals.parse_floats())
    }

    fn with_number_parser<T>(&self, missing: MissingCellPolicy, read: impl FnOnce(NumberParser) -> T) -> T {
        let error = &|row, message: &str| self.make_error(row, message);
        read(NumberParser { cells: &self.cells, missing, table: self.table, make_error: error })
    }
}
