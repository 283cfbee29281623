//! Escaping of CSV cells.
//!
//! A leading apostrophe marks text in a spreadsheet. It escapes a cell that would be evaluated as a formula, or that
//! the reader would trim or treat as a comment. A trailing apostrophe protects trailing whitespace.

use std::borrow::Cow;

use crate::number::parse_decimal;

fn needs_leading_apostrophe(text: &str) -> bool {
    text.starts_with(|first: char| "=+-@#%'＝＋－＠\u{feff}".contains(first) || first.is_whitespace())
}

fn needs_trailing_apostrophe(text: &str) -> bool {
    text.trim_end_matches('\'').ends_with(char::is_whitespace)
}

/// Escapes `text` as a CSV field: quoted if necessary, and never evaluated as a formula.
pub fn escape_csv_cell(text: &str) -> Cow<'_, str> {
    let escaped: Cow<str> = if needs_trailing_apostrophe(text) {
        format!("'{text}'").into()
    } else if needs_leading_apostrophe(text) && parse_decimal(text).is_none() {
        format!("'{text}").into()
    } else {
        text.into()
    };
    // The other separators are quoted too, so that neither a spreadsheet nor the reader splits on them.
    if escaped.contains([',', '"', '\n', '\r', ';', '\t', '|', ' ']) {
        format!("\"{}\"", escaped.replace('"', "\"\"")).into()
    } else {
        escaped
    }
}

/// Inverts [`escape_csv_cell`], given the field without its quotes.
#[inline]
pub fn unescape_cell(cell: &str) -> &str {
    let Some(text) = cell.strip_prefix('\'') else { return cell };
    match text.strip_suffix('\'') {
        Some(closed) if needs_trailing_apostrophe(closed) => closed,
        _ if needs_leading_apostrophe(text) => text,
        _ => cell,
    }
}
