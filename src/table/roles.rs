//! Detects columns and rows that are not data: a data frame's index, and totals.

use super::names::{format_skip_help, is_total};
use super::{Column, NameMatching, Table, TableData, quote_text};
use crate::error::Result;

/// The lowercase words of a column's name: `synDelay (ms)` has `syn`, `delay` and `ms`.
fn split_words(name: &str) -> Vec<String> {
    let (mut words, mut follows_lowercase) = (String::new(), false);
    for character in name.chars() {
        if !character.is_alphabetic() || follows_lowercase && character.is_uppercase() {
            words.push(' ');
        }
        words.extend(character.to_lowercase().filter(|lowercase| lowercase.is_alphabetic()));
        follows_lowercase = character.is_lowercase();
    }
    words.split_whitespace().map(String::from).collect()
}

/// Whether pandas, R or readr gives this name to the row index when it saves or reloads a table.
fn is_index_name(name: &str) -> bool {
    ["", "#", "...1"].contains(&name)
        || name.to_lowercase().starts_with("unnamed: 0")
        || name.starts_with("__index_level_")
}

impl Table {
    /// The columns that hold the row index of a data frame.
    pub fn find_index_columns(&self) -> Vec<usize> {
        let names = self.content.header.names();
        let mut columns = match (self.options.index, &self.content.data) {
            (Some(false), _) => return Vec::new(),
            (_, TableData::Parquet(file)) => file.index_columns.clone(),
            _ => Vec::new(),
        };
        columns.extend((0..names.len()).take_while(|&index| is_index_name(&names[index])));
        if columns.is_empty() && self.options.index == Some(true) {
            columns.push(0);
        }
        // A table of one column has no index beside its data.
        if columns.len() < self.column_count() { columns } else { Vec::new() }
    }

    /// Whether the header is pandas' default, `0,1,2`.
    pub fn has_default_header(&self) -> bool {
        let names = self.content.header.names();
        let mut names = names.iter().filter(|name| !is_index_name(name)).zip(0usize..).peekable();
        names.peek().is_some() && names.all(|(name, number)| name.parse() == Ok(number))
    }

    /// Whether the name of column `index` contains one of these lowercase words, or its plural.
    pub fn has_word_in_name(&self, index: usize, words: &[&str]) -> bool {
        let is_listed = |word: &String| words.contains(&word.as_str()) || words.contains(&word.trim_end_matches('s'));
        self.get_header_name(index).is_some_and(|name| split_words(name).iter().any(is_listed))
    }

    /// Rejects the last row if `column` labels it as a total.
    pub fn check_total_row(&self, column: &Column) -> Result<()> {
        let Some(last) = column.row_count().checked_sub(1) else { return Ok(()) };
        let text = column.get_text(last);
        let is_total_row = (is_total(text) || is_aggregate(text)) && (0..last).all(|row| column.get_text(row) != text);
        if is_total_row && self.options.names != Some(NameMatching::Exact) {
            return Err(column
                .make_error(last, &format!("{} labels a total", quote_text(text)))
                .help(format_skip_help(text)));
        }
        Ok(())
    }
}

/// Whether a cell may label a summary of the other rows. Such words are also common unit names.
pub(super) fn is_aggregate(text: &str) -> bool {
    ["sum", "all", "mean", "average"].iter().any(|label| text.eq_ignore_ascii_case(label))
}

impl Column<'_> {
    /// Whether the cells are 0, 1, 2, … or 1, 2, 3, …, in any order, as a row index is.
    pub fn is_row_numbering(&self) -> bool {
        let mut seen = vec![false; self.row_count() + 1];
        let mut mark = |number: usize| seen.get_mut(number).is_some_and(|seen| !std::mem::replace(seen, true));
        (0..self.row_count()).all(|row| self.get_text(row).parse().is_ok_and(&mut mark))
            && !(seen[0] && seen[self.row_count()])
    }
}
