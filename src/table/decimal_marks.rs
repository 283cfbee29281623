//! Decimal marks and thousands separators: `1.200` is 1.2 in one locale and 1200 in another.

use std::sync::OnceLock;

use super::cells::{Cells, StringPool};
use super::number_parser::is_plain_number;
use super::{DecimalMark, quote_text};

/// The help text for a number with an ambiguous decimal mark.
pub const DECIMAL_HELP: &str =
    "add `decimal = \"point\"` or `decimal = \"comma\"` beside `file`; the other mark then groups thousands";

/// Evidence about the decimal mark of a delimited text.
#[derive(Default)]
pub struct NumberNotation {
    /// `None` for the other formats, whose numbers have a decimal point.
    pub separator: Option<u8>,
    /// Whether any column has an unambiguous decimal point, and likewise a comma.
    unambiguous_marks: OnceLock<[bool; 2]>,
}

/// The number with a decimal point and no thousands separator, if it is well formed with this decimal mark.
pub fn remove_grouping(text: &str, decimal: DecimalMark) -> Option<String> {
    let (mark, other) = if decimal == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (integer_part, fraction) =
        text.split_once(mark).map_or((text, None), |(integer_part, fraction)| (integer_part, Some(fraction)));
    let separators = [other, '\'', '’', ' ', '\u{a0}', '\u{202f}'];
    let mut groups = integer_part.trim_start_matches(['-', '+', '−']).split(separators);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let is_grouped = groups
        .next()
        .is_some_and(|first| (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3 && is_digits(group));
    if integer_part.contains(separators) && !is_grouped {
        return None;
    }
    let digits = integer_part.replace(separators, "");
    Some(fraction.map_or_else(|| digits.clone(), |fraction| format!("{digits}.{fraction}")))
        .filter(|number| is_plain_number(number))
}

/// Whether `mark` can only be the decimal mark of this text: `0.5` or `12.25`, but not `1.200`.
fn has_unambiguous_decimal_mark(text: &str, mark: char) -> bool {
    let other = if mark == '.' { DecimalMark::Comma } else { DecimalMark::Point };
    text.contains(mark) && is_plain_number(text) && remove_grouping(text, other).is_none()
}

impl NumberNotation {
    pub fn new(separator: u8) -> Self {
        Self { separator: Some(separator), unambiguous_marks: OnceLock::new() }
    }

    /// The index in `pool` of the first number whose mark is ambiguous, and why. `columns` are those of the file.
    pub fn find_ambiguity(&self, pool: &StringPool, columns: &[Cells]) -> Option<(usize, String)> {
        let find = |mark: char| {
            let is_marked = |text: &str| text.contains(mark) && is_plain_number(text);
            pool.contains(mark).then(|| pool.iter().position(is_marked)).flatten()
        };
        let (code, mark, noun) = match (find(','), find('.')) {
            (None, None) => return None,
            (Some(comma), Some(point)) => {
                let (first, second) = (quote_text(pool.get(comma)), quote_text(pool.get(point)));
                return Some((comma, format!("{first} has a comma, but {second} has a point")));
            }
            (Some(code), None) => (code, ',', "comma"),
            (None, Some(code)) => (code, '.', "point"),
        };
        if pool.iter().any(|text| has_unambiguous_decimal_mark(text, mark)) {
            return None;
        }
        let [has_points, has_commas] = *self.unambiguous_marks.get_or_init(|| {
            ['.', ','].map(|mark| {
                let mut pools = columns.iter().map(|column| &column.pool).filter(|pool| pool.contains(mark));
                pools.any(|pool| pool.iter().any(|text| has_unambiguous_decimal_mark(text, mark)))
            })
        });
        // A format that writes 1.2 as `1.200` would write 950 as `950.000`.
        let suggests_thousands = || {
            pool.iter().any(|text| text.contains(mark) && text.ends_with('0'))
                && pool
                    .iter()
                    .any(|text| text.parse::<i16>().is_ok_and(|integer| (100..1000).contains(&integer.unsigned_abs())))
        };
        let is_decimal_mark = match (mark, self.separator) {
            ('.', None | Some(b',')) => !has_commas || self.separator.is_none(),
            ('.', Some(b';')) => has_points && !has_commas,
            ('.', _) => !has_commas && (has_points || !suggests_thousands()),
            (_, Some(b';')) => !has_points && (has_commas || !suggests_thousands()),
            _ => has_commas && !has_points,
        };
        (!is_decimal_mark)
            .then(|| (code, format!("the {noun} in {} could mark decimals or thousands", quote_text(pool.get(code)))))
    }
}
