//! Parses cells as numbers: decimal commas, booleans and missing-value markers.

use std::borrow::Cow;

use super::cells::{Cells, StringPool};
use super::decimal_marks::{DECIMAL_HELP, remove_grouping};
use super::{DecimalMark, MissingCellPolicy, Table, TableData, decimals, quote_text};
use crate::error::{Error, Result};
use crate::number::{Exact, FixedPointArray, parse_decimal, parse_exact, to_f64};

/// Whether a cell is a missing-value marker.
pub fn is_missing(text: &str) -> bool {
    ["", "?", "NA", "N/A", "#N/A", "<NA>", "NaN", "null"].iter().any(|mark| text.eq_ignore_ascii_case(mark))
}

/// The placeholder for a formula that has no cached value.
pub const UNSAVED_FORMULA: &str = "#FORMULA!";

/// Whether a cell is a spreadsheet's error value, other than the missing value `#N/A`.
pub fn is_error_value(text: &str) -> bool {
    const ERRORS: [&str; 9] =
        [UNSAVED_FORMULA, "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"];
    text.starts_with('#') && ERRORS.contains(&text)
}

/// The message and the help text for a cell that satisfies [`is_error_value`].
pub fn describe_error_value(text: &str) -> (String, &'static str) {
    match text {
        UNSAVED_FORMULA => {
            ("the formula has no saved value".into(), "open the workbook in a spreadsheet program and save it again")
        }
        _ => (format!("{} is a spreadsheet's error value", quote_text(text)), "correct the formula, or remove the row"),
    }
}

/// Whether a cell reads as a number with either decimal mark and no thousands separator.
pub fn is_plain_number(text: &str) -> bool {
    parse_float(text).is_some()
}

/// Whether a cell reads as a number in some locale.
pub fn is_number(text: &str) -> bool {
    let is_grouped = || DecimalMark::CHOICES.iter().any(|&(_, mark)| remove_grouping(text, mark).is_some());
    is_plain_number(text) || text.ends_with(|last: char| last.is_ascii_digit()) && is_grouped()
}

/// One cell as a number, with either decimal mark.
pub fn parse_number(text: &str) -> Option<Exact> {
    parse_exact(&normalize_number(text))
}

/// Normalises a cell to Rust's number syntax.
fn normalize_number(text: &str) -> Cow<'_, str> {
    if text.contains([',', '−']) {
        text.replace(',', ".").replace('−', "-").into()
    } else if text.eq_ignore_ascii_case("true") {
        "1".into()
    } else if text.eq_ignore_ascii_case("false") {
        "0".into()
    } else {
        text.into()
    }
}

fn parse_float(text: &str) -> Option<f64> {
    let text = normalize_number(text);
    let fraction = || parse_exact(&text).map(|number| to_f64(*number.numer(), *number.denom()));
    text.parse().ok().or_else(fraction).filter(|number: &f64| number.is_finite())
}

/// The number, and whether it was rounded to fit a fraction.
fn parse_exact_or_rounded(text: &str) -> Option<(Exact, bool)> {
    parse_exact(&normalize_number(text)).map(|number| (number, false)).or_else(|| {
        // A value that would round to zero keeps its sign.
        let number = parse_float(text)
            .map(|number| if number == 0.0 { 0.0 } else { number.abs().max(1e-36).copysign(number) })?;
        let short = if number.abs() < 1.0 { format!("{number:.36}") } else { format!("{number:e}") };
        Some((parse_decimal(&short)?, true))
    })
}

/// Parses cells as numbers.
pub struct NumberParser<'a> {
    pub cells: &'a Cells,
    pub missing: MissingCellPolicy,
    /// The table of the cells, which determines the decimal mark.
    pub table: &'a Table,
    /// Creates the error for a cell from its index and a message.
    pub make_error: &'a dyn Fn(usize, &str) -> Error,
}

impl NumberParser<'_> {
    /// Parses exactly, with a common denominator.
    pub fn parse_numbers(&self) -> Result<FixedPointArray> {
        let pool = self.resolve_decimal_marks()?;
        let parse_entry = |index| decimals::parse_plain_decimal(pool.get(index));
        if let Some(distinct) = decimals::convert_to_fixed_point(pool.len(), &|index, digits, places| {
            decimals::fill_decimals(index, digits, places, parse_entry)
        }) {
            return Ok(FixedPointArray { numerators: self.expand_to_cells(&distinct.numerators), ..distinct });
        }
        let mut rounded = false;
        self.check_cells(&pool, |text| {
            let Some((number, was_rounded)) = parse_exact_or_rounded(text) else { return false };
            rounded |= was_rounded;
            number.to_integer().unsigned_abs() <= i64::MAX as u128
        })?;
        let distinct = pool.iter().map(|text| parse_exact_or_rounded(text).map_or(Exact::ZERO, |(number, _)| number));
        let distinct = FixedPointArray::from_exact_iter(distinct);
        Ok(FixedPointArray {
            numerators: self.expand_to_cells(&distinct.numerators),
            denominator: distinct.denominator,
            is_rounded: rounded || distinct.is_rounded,
        })
    }

    /// Parses to the nearest floats.
    pub fn parse_floats(&self) -> Result<Vec<f64>> {
        let pool = self.resolve_decimal_marks()?;
        self.check_cells(&pool, is_plain_number)?;
        Ok(self.expand_to_cells(&pool.iter().map(|text| parse_float(text).unwrap_or(0.0)).collect::<Vec<_>>()))
    }

    fn expand_to_cells<T: Copy>(&self, distinct: &[T]) -> Vec<T> {
        self.cells.codes.iter().map(|&code| distinct[code as usize]).collect()
    }

    /// Fails at the first cell that neither satisfies `is_valid` nor is a permitted missing value.
    fn check_cells(&self, pool: &StringPool, mut is_valid: impl FnMut(&str) -> bool) -> Result<()> {
        for (code, text) in pool.iter().enumerate() {
            let is_permitted = match self.missing {
                MissingCellPolicy::Reject => false,
                MissingCellPolicy::BlankIsZero => text.is_empty(),
                MissingCellPolicy::Zero => is_missing(text),
            };
            if is_permitted || is_valid(text) {
                continue;
            }
            let (problem, help) = match text {
                "" => {
                    return Err(self.make_cell_error(code, "the cell is empty").help("fill it in, or remove the row"));
                }
                _ if is_missing(text) => ("marks a missing value", "fill it in, or remove the row"),
                _ if is_error_value(text) => {
                    let (message, help) = describe_error_value(text);
                    return Err(self.make_cell_error(code, &message).help(help));
                }
                _ if is_plain_number(text) => ("is too large", "numbers go up to 9.2e18: use a larger unit"),
                _ if is_number(text) => ("has a thousands separator", self.get_decimal_mark_help()),
                _ => ("is not a number", "write it like `-1234.5` or `2e-3`, with no unit and no mark for thousands"),
            };
            return Err(self.make_cell_error(code, &format!("{} {problem}", quote_text(text))).help(help));
        }
        Ok(())
    }

    /// The distinct texts, in which any remaining point or comma is a decimal mark.
    fn resolve_decimal_marks(&self) -> Result<Cow<'_, StringPool>> {
        let (pool, content) = (&self.cells.pool, &self.table.content);
        let Some(decimal) = self.table.options.decimal else {
            let columns = if let TableData::Columns(columns) = &content.data { &columns[..] } else { &[] };
            return match content.notation.find_ambiguity(pool, columns) {
                Some((code, message)) => Err(self.make_cell_error(code, &message).help(self.get_decimal_mark_help())),
                None => Ok(Cow::Borrowed(pool)),
            };
        };
        let mut resolved = StringPool::default();
        for (code, text) in pool.iter().enumerate() {
            let number = remove_grouping(text, decimal);
            if number.is_none() && is_number(text) {
                let message = format!("{} has another decimal mark than `decimal` says", quote_text(text));
                return Err(self.make_cell_error(code, &message).help("correct the cell, or change `decimal`"));
            }
            resolved.push_with(|buffer| buffer.push_str(number.as_deref().unwrap_or(text)));
        }
        Ok(Cow::Owned(resolved))
    }

    fn get_decimal_mark_help(&self) -> &'static str {
        match self.table.content.notation.separator {
            Some(_) => DECIMAL_HELP,
            None => "save the numbers with a decimal point and no thousands separator",
        }
    }

    fn make_cell_error(&self, code: usize, message: &str) -> Error {
        (self.make_error)(self.cells.find_first_cell(code), message)
    }
}
