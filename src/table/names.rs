//! Spellings of the names of units and classes.
//!
//! *Equivalent* spellings (`2.0` and `2`, two Unicode forms) are one name. *Similar* ones (`007` and `7`, `avfl` and
//! `AVFL`) are an error unless the key `names` specifies whether to merge them.

use std::borrow::Cow;

use hashbrown::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::number_parser::is_missing;
use super::{Categorical, quote_text};
use crate::error::{Error, Result};
use crate::number::parse_decimal;

/// The value of the key `names`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NameMatching {
    /// Every distinct text is a name.
    Exact,
    /// Similar spellings are one name.
    Merge,
}

impl NameMatching {
    /// The values of the key `names`.
    pub const CHOICES: [(&str, Self); 2] = [("exact", Self::Exact), ("merge", Self::Merge)];
}

/// The help text for two similar spellings.
pub const SIMILAR_NAMES_HELP: &str =
    "beside `file`, add `names = \"merge\"` if they are one name, or `names = \"exact\"` if they are two";

/// The canonical form that all equivalent spellings share.
pub fn normalize_name(name: &str) -> Cow<'_, str> {
    let text = normalize_text(name);
    parse_float_id(&text).map_or(text, |id| id.to_string().into())
}

/// NFC, without invisible characters and padding.
pub(super) fn normalize_text(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.trim().into();
    }
    let is_visible = |character: &char| !matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}');
    let spaced =
        text.chars().filter(is_visible).map(|character| if character.is_whitespace() { ' ' } else { character });
    spaced.nfc().collect::<String>().trim().to_owned().into()
}

/// Whether `text` is in float notation. `2E5` is not: it is a common name for a well or a clone.
fn is_float_notation(text: &str) -> bool {
    text.contains(['.', '+']) && (text.contains('.') || text[1..].contains('+')) && parse_decimal(text).is_some()
}

/// The integer that a float such as `2.0` or `1.870e+02` stands for, unless it may have lost digits.
fn parse_float_id(text: &str) -> Option<i128> {
    // With a decimal comma, only `2,0` is certain: `2,000` could be thousands.
    if let Some(integer_part) = text.strip_suffix(",0") {
        return parse_float_id(&format!("{integer_part}.0"));
    }
    let number = Some(text).filter(|text| text.is_ascii() && is_float_notation(text)).and_then(parse_decimal)?;
    let id = Some(number.to_integer()).filter(|id| number.is_integer() && id.abs() < 1 << 53)?;
    let digit_count = text.bytes().take_while(|byte| !b"eE".contains(byte)).filter(u8::is_ascii_digit).count();
    // R writes 100000 as 1e+05.
    let is_round = digit_count <= 2 && id.abs() < 100_000_000_000;
    (is_round || digit_count > id.abs().checked_ilog10().unwrap_or(0) as usize).then_some(id)
}

/// Whether an integer id has been rounded by a float or by a spreadsheet's display.
pub(super) fn has_lost_digits(text: &str) -> bool {
    if !text.contains(['.', '+']) || !text.is_ascii() {
        return false;
    }
    let text = text.replace(',', ".");
    is_float_notation(&text)
        && parse_decimal(&text).is_some_and(|number| number.is_integer())
        && parse_float_id(&text).is_none()
}

/// The text that all similar spellings share: without letter case, leading zeros, final punctuation and the kind of
/// word separator.
pub fn fold_name(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii_digit()) && !name.starts_with('0') {
        return name.into();
    }
    let name = normalize_name(name);
    let lowercase =
        if name.is_ascii() { name.to_ascii_lowercase() } else { name.nfkc().collect::<String>().to_lowercase() };
    let (mut folded, mut characters) =
        (String::with_capacity(name.len()), lowercase.trim_end_matches(['.', ',', ';']).chars().peekable());
    while let Some(character) = characters.next() {
        let starts_number = || !folded.ends_with(|last: char| last.is_ascii_digit() || last == '.');
        match character {
            '0' if starts_number() && characters.peek().is_some_and(char::is_ascii_digit) => {}
            ' ' | '\t' | '\r' | '\n' if folded.ends_with('-') => {}
            ' ' | '\t' | '\r' | '\n' | '_' | '\u{2010}'..='\u{2015}' | '−' => folded.push('-'),
            _ => folded.push(character),
        }
    }
    folded.into()
}

/// Whether a cell labels a row or a column of totals.
pub(super) fn is_total(text: &str) -> bool {
    const LABELS: [&str; 7] = ["total", "totals", "grand total", "subtotal", "total result", "gesamt", "summe"];
    LABELS.iter().any(|label| text.trim_end_matches(':').eq_ignore_ascii_case(label))
}

/// Whether a cell is a date as spreadsheets write it: `2-Sep`, `Sep-02`, `9/2/2020`, `2020-09-02 00:00:00`.
fn is_date(text: &str) -> bool {
    const MONTHS: [&str; 16] = [
        "jan", "feb", "mar", "mrz", "apr", "may", "mai", "jun", "jul", "aug", "sep", "oct", "okt", "nov", "dec", "dez",
    ];
    if !text.contains(['-', '/', '.']) {
        return false;
    }
    let parts: Vec<&str> = text.split(['-', '/', '.', ' ', ':', 'T']).filter(|part| !part.is_empty()).collect();
    let is_month = |part: &str| MONTHS.iter().any(|month| part.eq_ignore_ascii_case(month));
    let is_within = |part: &str, first: u32, last: u32| part.parse().is_ok_and(|value| (first..=last).contains(&value));
    let (is_day, is_year) = (|part| is_within(part, 1, 31), |part| is_within(part, 1900, 2100));
    match parts[..] {
        [day, month] | [day, month, _] if is_month(month) => is_day(day),
        [month, year] => is_month(month) && is_within(year, 0, 2100),
        [first, second, third, ..] => {
            let is_short = text.contains('/') && third.len() == 2 && is_within(third, 0, 99);
            is_day(second) && (is_year(first) && is_day(third) || is_day(first) && (is_year(third) || is_short))
        }
        _ => false,
    }
}

/// Converts the distinct `spellings` of a file into names, and returns the name index of each spelling.
///
/// `make_error` builds an error from the index of a spelling and a message.
pub fn define_names(
    spellings: &[&str],
    matching: Option<NameMatching>,
    make_error: &dyn Fn(usize, &str) -> Error,
) -> Result<Categorical> {
    if matching == Some(NameMatching::Exact) {
        return Ok(Categorical::from_texts(spellings));
    }
    // Alongside `2.1` and `2.2`, the name `2.0` is not an integer id formatted as a float.
    let is_fraction = |text: &str| {
        text.contains(['.', ',']) && is_float_notation(&text.replace(',', ".")) && parse_float_id(text).is_none()
    };
    let has_fractions = spellings.iter().any(|text| is_fraction(text));
    let has_only_dates = spellings.iter().all(|text| is_date(text));
    let mut ids = Categorical { names: Vec::new(), codes: Vec::with_capacity(spellings.len()) };
    let mut codes: HashMap<Cow<str>, u32> = HashMap::with_capacity(spellings.len());
    for (index, &spelling) in spellings.iter().enumerate() {
        let name = if has_fractions { normalize_text(spelling) } else { normalize_name(spelling) };
        let problem = match &*name {
            name if is_missing(name) => Some("marks a missing value"),
            name if name.contains('\u{1b}') => Some("has a terminal's escape codes"),
            name if is_total(name) => Some("labels a total"),
            name if !has_only_dates && is_date(name) => Some("is a date, which a spreadsheet may have made of a name"),
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(
                make_error(index, &format!("{} {problem}", quote_text(spelling))).help(format_skip_help(spelling))
            );
        }
        let code = *codes.entry(fold_name(spelling)).or_insert(ids.names.len() as u32);
        match ids.names.get(code as usize) {
            None => ids.names.push(name.into()),
            Some(first) if matching.is_none() && normalize_name(first) != normalize_name(&name) => {
                let message =
                    format!("{} and {} may be two spellings of one name", quote_text(spelling), quote_text(first));
                return Err(make_error(index, &message).help(SIMILAR_NAMES_HELP));
            }
            Some(_) => {}
        }
        ids.codes.push(code);
    }
    Ok(ids)
}

/// The help text for a cell that is probably not a name.
pub(super) fn format_skip_help(text: &str) -> String {
    format!("correct it; or beside `file`, add `skip = [{text:?}]` to drop it, or `names = \"exact\"` to keep it")
}
