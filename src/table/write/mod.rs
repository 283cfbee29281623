//! Writes tables that spreadsheets open safely and that round-trip through [`Table`](super::Table).

mod cell;
mod csv;
mod parquet;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

pub use cell::escape_csv_cell;
pub(crate) use cell::unescape_cell;

/// A format that can be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// UTF-8 with commas and a header.
    Csv,
    /// Compressed with Snappy.
    Parquet,
}

impl Format {
    /// The format for the extension of `path`: `.csv` or `.parquet`.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "csv" => Some(Self::Csv),
            "parquet" => Some(Self::Parquet),
            _ => None,
        }
    }
}

/// The type of a column. All types are passed as integers.
#[derive(Clone, Debug)]
pub enum ColumnKind {
    /// Text, given as indices into these names.
    Names(Arc<[String]>),
    /// Exact numbers, given as numerators.
    Numbers {
        /// The common denominator.
        denominator: i128,
        /// The maximum magnitude of a numerator. It determines whether Parquet can store the column losslessly as
        /// floats.
        largest: u64,
    },
}

impl ColumnKind {
    /// Integers.
    pub const INTEGER: Self = Self::Numbers { denominator: 1, largest: u64::MAX };
}

/// Writes a table in batches of rows, in constant memory. It does its own buffering.
pub struct TableWriter<W: Write + Send> {
    sink: Sink<W>,
    column_count: usize,
}

enum Sink<W: Write + Send> {
    Csv(csv::Writer<W>),
    Parquet(Box<parquet::Writer<W>>),
}

impl<W: Write + Send> TableWriter<W> {
    /// Starts a table with these names and kinds of columns.
    pub fn new(out: W, format: Format, columns: &[(&str, ColumnKind)]) -> io::Result<Self> {
        let sink = match format {
            Format::Csv => Sink::Csv(csv::Writer::new(out, columns)),
            Format::Parquet => Sink::Parquet(Box::new(parquet::Writer::new(out, columns)?)),
        };
        Ok(Self { sink, column_count: columns.len() })
    }

    /// Adds rows: one slice for each column, all equally long.
    pub fn write_rows(&mut self, columns: &[&[i64]]) -> io::Result<()> {
        assert!(columns.len() == self.column_count && columns.iter().all(|column| column.len() == columns[0].len()));
        match &mut self.sink {
            Sink::Csv(writer) => writer.write_rows(columns),
            Sink::Parquet(writer) => writer.write_rows(columns),
        }
    }

    /// Completes the table and returns the flushed output. Buffered rows are lost if this is not called.
    pub fn finish(self) -> io::Result<W> {
        let mut out = match self.sink {
            Sink::Csv(writer) => writer.finish()?,
            Sink::Parquet(writer) => writer.finish()?,
        };
        out.flush()?;
        Ok(out)
    }
}
