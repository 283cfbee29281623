//! Builds columns from the rows of a delimited file or a sheet.

use super::cells::{StringPool, TextCellsBuilder};
use super::layout::{self, Header, Layout, Row, SAMPLE_ROWS};
use super::number_parser::is_number;
use super::write::unescape_cell;
use super::{Content, ReadOptions, TableData, limits, quote_text};
use crate::error::{Error, Result};

/// A batch of rows that is sent between threads.
#[derive(Default)]
pub struct RowBatch {
    cells: StringPool,
    /// The line number of each row, and the end index of its cells.
    rows: Vec<(u64, usize)>,
}

impl RowBatch {
    #[inline]
    pub fn push(&mut self, line: u64, cells: &[&str]) {
        for cell in cells {
            self.cells.push_with(|text| text.push_str(cell));
        }
        self.rows.push((line, self.cells.len()));
    }

    pub fn is_full(&self) -> bool {
        self.cells.len() + self.rows.len() >= 1 << 14
    }

    pub fn try_for_each_row(&self, mut visit_row: impl FnMut(u64, &[&str]) -> Result<()>) -> Result<()> {
        let (cells, mut start) = (Vec::from_iter(self.cells.iter()), 0);
        self.rows.iter().try_for_each(|&(line, end)| visit_row(line, &cells[std::mem::replace(&mut start, end)..end]))
    }
}

/// Builds a table row by row. The first rows are buffered until there are enough to detect the layout.
pub struct TableBuilder<'a> {
    name: &'a str,
    line_noun: &'static str,
    options: &'a ReadOptions,
    /// Whether spaces separate the cells.
    is_aligned: bool,
    /// In bytes.
    file_size: u64,
    cell_limit: usize,
    sample_rows: Vec<Row>,
    sample_lines: Vec<u64>,
    /// Empty until the layout is known.
    columns: Vec<TextCellsBuilder>,
    header: Header,
    row_count: usize,
    line_map: Vec<(usize, u64)>,
    notes: Vec<String>,
    has_comment_header: bool,
    /// The first data row, which indicates the numeric columns.
    first_row: Row,
    /// A non-numeric header, which concatenated files may repeat.
    repeatable_header: Row,
    /// The line after the last row that was not empty, from the first row of data on.
    next_line: Option<u64>,
    empty_line: Option<u64>,
    /// The number of dropped rows, indexed by [`DropReason`].
    dropped_counts: [usize; 3],
}

/// Why a row inside the table is not data.
#[derive(Clone, Copy)]
enum DropReason {
    Comment,
    RepeatedHeader,
    Skipped,
}

impl<'a> TableBuilder<'a> {
    pub fn new(name: &'a str, line_word: &'static str, options: &'a ReadOptions, is_aligned: bool, size: u64) -> Self {
        Self {
            name,
            line_noun: line_word,
            options,
            is_aligned,
            file_size: size,
            cell_limit: limits::get_cell_limit(size),
            sample_rows: Vec::new(),
            sample_lines: Vec::new(),
            columns: Vec::new(),
            header: Header::Absent,
            row_count: 0,
            line_map: Vec::new(),
            notes: Vec::new(),
            has_comment_header: false,
            first_row: Row::new(),
            repeatable_header: Row::new(),
            next_line: None,
            empty_line: None,
            dropped_counts: [0; 3],
        }
    }

    /// Adds the cells of one line.
    #[inline]
    pub fn push(&mut self, line: u64, cells: &[&str]) -> Result<()> {
        if cells.iter().all(|cell| cell.is_empty()) {
            return Ok(());
        }
        if !self.columns.is_empty() {
            return self.add_row(line, cells);
        }
        limits::check_shape(self.name, &[1, cells.len()])?;
        let mut row: Row = cells.iter().map(|&cell| cell.into()).collect();
        if self.options.comments == Some(false) && layout::is_comment(&row[0]) {
            // Escapes the cell as the CSV writer does; `add_row` unescapes it.
            row[0].insert(0, '\'');
        }
        self.sample_rows.push(row);
        self.sample_lines.push(line);
        // Comments carry no layout information, so a long block of them must not fill the sample.
        let is_sample_complete = self.sample_rows.len() * cells.len() > 4 * limits::MAX_COLUMNS
            || self.sample_rows.len() >= SAMPLE_ROWS
                && !layout::is_comment(&self.sample_rows[self.sample_rows.len() - SAMPLE_ROWS][0]);
        if is_sample_complete { self.flush_sample() } else { Ok(()) }
    }

    fn flush_sample(&mut self) -> Result<()> {
        let (rows, lines) = (std::mem::take(&mut self.sample_rows), std::mem::take(&mut self.sample_lines));
        let Layout { title_count: titles, header, header_title_index: header_title, width } =
            layout::detect_layout(&rows, self.options.header, self.is_aligned);
        let has_header_row = header_title.is_none() && !matches!(header, Header::Absent);
        let data = titles + usize::from(has_header_row);
        if let Some(index) = header_title.filter(|_| header.names().len() != width) {
            let (name, line_noun, count) = (self.name, self.line_noun, header.names().len());
            return Err(Error::input(format!(
                "{name}, {line_noun} {} names {count} columns, but the table has {width}",
                lines[index]
            ))
            .help("correct the comment, or add `header = false` beside `file`"));
        }
        self.has_comment_header = header_title.is_some_and(|index| layout::is_comment(&rows[index][0]));
        self.first_row = rows[data..].iter().find(|row| !layout::is_comment(&row[0])).cloned().unwrap_or_default();
        if matches!(header, Header::Present(_))
            && self.options.header.is_none()
            && !header.names().iter().any(|name| is_number(name))
        {
            self.repeatable_header = header.names().to_vec();
        }
        self.header = header;
        self.columns.resize_with(width, TextCellsBuilder::default);
        let skipped: Vec<usize> = (0..titles).filter(|&index| Some(index) != header_title).collect();
        for &index in skipped.iter().filter(|&&index| width > 1 && !has_header_row && Some(index) > header_title) {
            self.check_comment(lines[index], &Vec::from_iter(rows[index].iter().map(String::as_str)))?;
        }
        if let (Some(&first), Some(&last)) = (skipped.first(), skipped.last()) {
            let (line_noun, title) = (self.line_noun, quote_text(rows[first].join(" ").trim_end()));
            self.notes.push(format!("Skipped the title {title}, up to {line_noun} {}.", lines[last]));
        }
        for (row, &line) in rows.iter().zip(&lines).skip(data) {
            self.add_row(line, &row.iter().map(String::as_str).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    #[inline]
    fn add_row(&mut self, line: u64, cells: &[&str]) -> Result<()> {
        let width = self.columns.len();
        if let Some(expected) = self.next_line.replace(line + 1).filter(|&expected| expected < line) {
            self.empty_line.get_or_insert(expected);
        }
        if let Some(reason) = self.find_drop_reason(line, cells)? {
            self.dropped_counts[reason as usize] += 1;
            return Ok(());
        }
        if !self.has_expected_width(cells) {
            return Err(self.make_ragged_row_error(line, cells));
        }
        if self.line_map.last().is_none_or(|&(row, first)| first + (self.row_count - row) as u64 != line) {
            self.line_map.push((self.row_count, line));
        }
        self.row_count += 1;
        if self.row_count * width > self.cell_limit {
            limits::check_shape(self.name, &[self.row_count, width])?;
            limits::check_expansion(self.name, &[self.row_count, width], self.file_size)?;
        }
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            column.push(unescape_cell(cell));
        }
        Ok(())
    }

    #[inline]
    fn has_expected_width(&self, cells: &[&str]) -> bool {
        cells.get(self.columns.len()..).is_some_and(|rest| rest.iter().all(|cell| cell.is_empty()))
    }

    #[inline]
    fn find_drop_reason(&self, line: u64, cells: &[&str]) -> Result<Option<DropReason>> {
        let header = &self.repeatable_header;
        Ok(if self.options.skip.iter().any(|text| cells.iter().any(|cell| unescape_cell(cell) == text)) {
            Some(DropReason::Skipped)
        } else if layout::is_comment(cells[0]) && self.options.comments != Some(false) {
            self.check_comment(line, cells)?;
            Some(DropReason::Comment)
        } else if header.first().is_some_and(|first| first == cells[0]) && cells.iter().take(header.len()).eq(header) {
            Some(DropReason::RepeatedHeader)
        } else {
            None
        })
    }

    /// Rejects a row that could be a comment or data: `#1` may be a name, but not `# 1`, and not above numbers.
    #[cold]
    fn check_comment(&self, line: u64, cells: &[&str]) -> Result<()> {
        let is_ambiguous = self.options.comments.is_none()
            && layout::is_comment(cells[0])
            && cells[0].trim_start_matches(['#', '%']).starts_with(|next: char| !next.is_whitespace())
            && self.has_expected_width(cells)
            && !layout::has_text_in_numeric_column(&Vec::from_iter(cells.iter().map(|&cell| cell.into())), &self.first_row)
            // A sheet pads a comment with empty cells.
            && (self.columns.len() == 1 || cells[1..].iter().any(|cell| !cell.is_empty()));
        if !is_ambiguous {
            return Ok(());
        }
        let (name, line_noun, first) = (self.name, self.line_noun, quote_text(cells[0]));
        Err(Error::input(format!("{name}, {line_noun} {line} starts with {first}, which could be a comment or a name"))
            .help("beside `file`, add `comments = true` to skip such rows, or `comments = false` to read them"))
    }

    #[cold]
    fn make_ragged_row_error(&self, line: u64, cells: &[&str]) -> Error {
        let (name, line_noun, width, count) = (self.name, self.line_noun, self.columns.len(), cells.len());
        let (plural, text) = (if count == 1 { "" } else { "s" }, quote_text(&cells.join(" | ")));
        Error::input(format!("{name}, {line_noun} {line} has {count} cell{plural}, but the table has {width}: {text}"))
            .help(if count < width {
                "complete or remove the line; if its cells were split wrongly, add `separator` beside `file`"
            } else {
                "put a cell that holds the separator in double quotes, or add the right `separator` beside `file`"
            })
    }

    pub fn finish(mut self) -> Result<Content> {
        if self.columns.is_empty() {
            self.flush_sample()?;
        }
        let mut columns: Vec<_> = self.columns.into_iter().map(TextCellsBuilder::finish).collect();
        // A trailing separator does not create a column, but a square matrix may end in empty cells.
        let square = matches!(self.header, Header::Absent) && self.row_count == columns.len();
        while !square
            && columns.last().is_some_and(|last| last.pool.iter().all(str::is_empty))
            && self.header.names().get(columns.len() - 1).is_none_or(String::is_empty)
        {
            columns.pop();
        }
        self.header.truncate_and_unescape(columns.len());
        if let Header::Present(names) | Header::Ambiguous(names) = &mut self.header {
            for index in (0..names.len()).rev() {
                if self.options.skip.contains(&names[index]) {
                    self.notes.push(format!("Skipped the column {}.", quote_text(&names.remove(index))));
                    columns.remove(index);
                }
            }
        }
        let reasons = ["as comments", "as repeats of the header", "for `skip`"];
        for (count, reason) in self.dropped_counts.into_iter().zip(reasons).filter(|&(count, _)| count > 0) {
            self.notes.push(format!("Rows dropped {reason}: {count}."));
        }
        let content = Content::new(self.header, vec![self.row_count, columns.len()], TableData::Columns(columns));
        let Self { line_map: lines, line_noun: line_word, notes, empty_line, has_comment_header, .. } = self;
        Ok(Content { line_map: lines, line_noun: line_word, notes, empty_line, has_comment_header, ..content })
    }
}
