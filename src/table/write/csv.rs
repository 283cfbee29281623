//! The CSV writer.

use std::fmt::NumBuffer;
use std::io::{self, Write};

use hashbrown::HashMap;

use super::{ColumnKind, escape_csv_cell};
use crate::number::{Exact, format_exact};

const BUFFER_BYTES: usize = 1 << 18;
/// The capacity of a column's cache of formatted numbers. Weights and delays mostly repeat.
const MAX_CACHED_CELLS: usize = 1 << 16;

pub struct Writer<W> {
    output: W,
    buffer: String,
    columns: Vec<CellFormatter>,
}

/// Formats a column's integers as cells.
enum CellFormatter {
    Names(Vec<String>),
    Integer,
    Fractions { denominator: i128, known: HashMap<i64, String> },
}

impl CellFormatter {
    #[inline]
    fn format_cell(&mut self, value: i64, buffer: &mut String) {
        match self {
            Self::Names(cells) => buffer.push_str(&cells[value as usize]),
            Self::Integer => buffer.push_str(value.format_into(&mut NumBuffer::new())),
            Self::Fractions { denominator, known } => {
                if known.len() == MAX_CACHED_CELLS {
                    known.clear();
                }
                let format_fraction =
                    || escape_csv_cell(&format_exact(Exact::new(value.into(), *denominator))).into_owned();
                buffer.push_str(known.entry(value).or_insert_with(format_fraction));
            }
        }
    }
}

impl<W: Write> Writer<W> {
    pub fn new(out: W, columns: &[(&str, ColumnKind)]) -> Self {
        let buffer = columns.iter().map(|(name, _)| escape_csv_cell(name)).collect::<Vec<_>>().join(",") + "\n";
        let make_formatter = |(_, kind): &(&str, ColumnKind)| match *kind {
            ColumnKind::Names(ref names) => {
                CellFormatter::Names(names.iter().map(|name| escape_csv_cell(name).into()).collect())
            }
            ColumnKind::Numbers { denominator: 1, .. } => CellFormatter::Integer,
            ColumnKind::Numbers { denominator, .. } => CellFormatter::Fractions { denominator, known: HashMap::new() },
        };
        Self { output: out, buffer, columns: columns.iter().map(make_formatter).collect() }
    }

    pub fn write_rows(&mut self, columns: &[&[i64]]) -> io::Result<()> {
        for row in 0..columns.first().map_or(0, |column| column.len()) {
            for (formatter, column) in self.columns.iter_mut().zip(columns) {
                formatter.format_cell(column[row], &mut self.buffer);
                self.buffer.push(',');
            }
            self.buffer.pop();
            self.buffer.push('\n');
            if self.buffer.len() >= BUFFER_BYTES {
                self.output.write_all(self.buffer.as_bytes())?;
                self.buffer.clear();
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.output.write_all(self.buffer.as_bytes())?;
        Ok(self.output)
    }
}
