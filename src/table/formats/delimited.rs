//! Delimited text: CSV with any common separator, or whitespace-aligned columns.

use std::io::Read;
use std::sync::mpsc::sync_channel;

use csv::{ByteRecord, ReaderBuilder, Terminator};

use crate::error::{Error, Result};
use crate::table::decimal_marks::NumberNotation;
use crate::table::layout::{Row, SAMPLE_ROWS, find_modal_width, is_comment};
use crate::table::number_parser::is_plain_number;
use crate::table::rows::{RowBatch, TableBuilder};
use crate::table::source::{FileSize, InspectReader, make_read_error};
use crate::table::{Content, ReadOptions, limits, quote_text};

/// Stands for any run of spaces and tabs.
const SPACE: u8 = b' ';

/// Reads UTF-8 text whose lines end in LF, and whose first lines are `head`.
pub fn read_delimited(
    input: impl Read,
    head: &str,
    size: FileSize,
    name: &str,
    options: &ReadOptions,
) -> Result<Content> {
    // A character of UTF-16 takes two bytes on disk.
    let size_ratio = size.decompressed / (2 * head.len() as u64).max(1);
    // Excel takes the separator from a first line like `sep=;`, and some programs write one for it.
    let hint = head.lines().next().and_then(|line| line.strip_prefix("sep=")).filter(|hint| hint.len() == 1);
    let separator = match options.separator.as_deref().or(hint) {
        Some(text) => parse_separator(text)?,
        None if options.comments == Some(false) => detect_separator(&head.replace(['#', '%'], "_")),
        None => detect_separator(head),
    };
    if size_ratio > 1 {
        let mut cells = 0;
        // An error only ends the count; the full pass reports it.
        let _ = split_rows(head.as_bytes(), separator, name, |_, row| {
            cells += if row.first().is_some_and(|first| is_comment(first)) { 0 } else { row.len() as u64 };
            Ok(true)
        });
        limits::check_cell_estimate(name, cells.saturating_mul(size_ratio), size.stored)?;
    }
    // One thread splits lines while another interns their cells.
    let (sender, batches) = sync_channel::<RowBatch>(4);
    let build = move || {
        let mut builder = TableBuilder::new(name, "line", options, separator == SPACE, size.stored);
        batches
            .iter()
            .try_for_each(|batch| batch.try_for_each_row(|line, cells| builder.push(line, cells)))
            .map(|()| builder)
    };
    std::thread::scope(|scope| {
        let builder =
            std::thread::Builder::new().spawn_scoped(scope, build).map_err(|cause| make_read_error(name, cause))?;
        let mut batch = RowBatch::default();
        let split_result = split_rows(input, separator, name, |line, cells| {
            if hint.is_none() || line > 1 {
                batch.push(line, cells);
            }
            Ok(!batch.is_full() || sender.send(std::mem::take(&mut batch)).is_ok())
        });
        drop((sender.send(batch), sender));
        // The builder's error takes precedence, since it is on an earlier line.
        let builder = builder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        split_result?;
        Ok(Content { notation: NumberNotation::new(separator), ..builder.finish()? })
    })
}

fn parse_separator(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(SPACE),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err(Error::input(format!("{} cannot be a separator", quote_text(text)))
            .help("give one ASCII character, such as `\";\"`, or `\"tab\"` or `\"space\"`")),
    }
}

/// The first lines, split at one separator.
struct SeparatorSample {
    separator: u8,
    rows: Vec<Row>,
    width: usize,
}

impl SeparatorSample {
    /// Returns `None` if `separator` yields fewer than two columns.
    fn new(head: &str, separator: u8) -> Option<Self> {
        let mut rows: Vec<Row> = Vec::new();
        // An error only ends the sample; the full pass reports it.
        let _ = split_rows(head.as_bytes(), separator, "", |_, cells| {
            if cells.iter().any(|cell| !cell.is_empty()) && !is_comment(cells[0]) {
                rows.push(cells.iter().map(|&cell| cell.into()).collect());
            }
            Ok(rows.len() < SAMPLE_ROWS)
        });
        let width = find_modal_width(&rows);
        (width > 1).then_some(Self { separator, rows, width })
    }

    fn count_ragged_rows(&self) -> usize {
        self.rows.iter().filter(|row| row.len() != self.width).count()
    }

    /// Whether this whitespace-aligned split fits the text better than the tab or comma split `delimited`.
    fn fits_better_than(&self, delimited: &Self) -> bool {
        let mut table = self.rows.iter().skip_while(|row| row.len() != self.width);
        table.clone().all(|row| row.len() == self.width)
            && match delimited.separator {
                b'\t' => delimited.rows.iter().any(|row| row.len() > 1 && row.len() != delimited.width),
                b',' => table.all(|row| row.iter().all(|cell| has_no_separator_comma(cell))),
                _ => false,
            }
    }
}

/// The separator that yields the fewest ragged rows in `head`.
fn detect_separator(head: &str) -> u8 {
    let delimited = b"\t;|,"
        .iter()
        .filter_map(|&separator| SeparatorSample::new(head, separator))
        .min_by_key(SeparatorSample::count_ragged_rows);
    let aligned = SeparatorSample::new(head, SPACE)
        .filter(|aligned| delimited.as_ref().is_none_or(|delimited| aligned.fits_better_than(delimited)));
    aligned.or(delimited).map_or(b',', |sample| sample.separator)
}

fn has_no_separator_comma(cell: &str) -> bool {
    !cell.contains(',') || is_plain_number(cell) && !cell.starts_with(',') && !cell.ends_with(',')
}

/// Calls `visit_row` with the line number and the trimmed cells of each row, until it returns `false`.
fn split_rows(
    input: impl Read,
    separator: u8,
    name: &str,
    mut visit_row: impl FnMut(u64, &[&str]) -> Result<bool>,
) -> Result<()> {
    let aligned = separator == SPACE;
    // With a final newline appended, only a row with an unclosed quote reaches the end of the input.
    let input = InspectReader(input.chain(&b"\n"[..]), |bytes: &mut [u8]| {
        if aligned {
            bytes.iter_mut().filter(|byte| b"\t\r".contains(byte)).for_each(|byte| *byte = SPACE);
        }
        Ok(())
    });
    let mut reader = ReaderBuilder::new()
        .delimiter(separator)
        .terminator(Terminator::Any(b'\n'))
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(input);
    let mut record = ByteRecord::new();
    let mut reusable_cells: Vec<&str> = Vec::new();
    while reader.read_byte_record(&mut record).map_err(|cause| make_read_error(name, cause.into()))? {
        let line = reader.position().line() - 1;
        let bytes = record.as_slice();
        if bytes.ends_with(b"\n") && bytes.len() > 1 && reader.get_ref().0.get_ref().1.is_empty() {
            let line = line + 1 - bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
            return Err(Error::input(format!("{name}, line {line}: a double quote opens and never closes"))
                .help("close it, or remove it"));
        }
        let not_utf8 = || {
            Error::input(format!("{name}, line {line} is not UTF-8 text"))
                .help("save the file as UTF-8, or name its encoding beside `file`: `encoding = \"windows-1252\"`")
        };
        let text = str::from_utf8(bytes).map_err(|_| not_utf8())?;
        let (mut cells, mut start) = (reusable_cells, 0);
        for field in &record {
            if !(aligned && field.is_empty()) {
                cells.push(trim_cell(text.get(start..start + field.len()).ok_or_else(not_utf8)?));
            }
            start += field.len();
        }
        if !visit_row(line, &cells)? {
            break;
        }
        // Collecting an empty vector reuses its allocation, and ends the borrow of `record`.
        cells.clear();
        reusable_cells = cells.into_iter().map(|_| "").collect();
    }
    Ok(())
}

/// Trims a cell, and removes quotes that the parser missed because of leading whitespace.
#[inline]
fn trim_cell(cell: &str) -> &str {
    if cell.as_bytes().first().is_some_and(u8::is_ascii_graphic) {
        return if cell.as_bytes()[cell.len() - 1].is_ascii_graphic() { cell } else { cell.trim_end() };
    }
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell)
}
