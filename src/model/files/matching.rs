//! Matches a column's texts with the values that `where` and `sign` list.

use crate::error::{Error, Result};
use crate::table::{Categorical, Column, NameMatching, SIMILAR_NAMES_HELP, fold_name, normalize_name};

/// Whether one of `texts` is a spelling of `value`.
pub(super) fn contains_value(texts: &[String], value: &str, matching: Option<NameMatching>) -> bool {
    let canonicalize = if matching == Some(NameMatching::Merge) { fold_name } else { normalize_name };
    texts.iter().any(|text| canonicalize(text) == canonicalize(value))
}

/// For each distinct text of a column, the index of the equivalent listed value. A text that is only similar to a
/// listed value is an error unless `matching` is given.
pub(super) fn match_values(
    column: &Column,
    texts: &Categorical,
    listed: &[&str],
    matching: Option<NameMatching>,
) -> Result<Vec<Option<usize>>> {
    let spellings: Vec<_> = listed.iter().map(|value| (normalize_name(value), fold_name(value))).collect();
    let find = |(code, text): (usize, &String)| -> Result<_, Error> {
        let exact = listed.iter().position(|value| value == text);
        if exact.is_some() || matching == Some(NameMatching::Exact) {
            return Ok(exact);
        }
        let (normalized, folded) = (normalize_name(text), fold_name(text));
        let equivalent = spellings.iter().position(|spelling| spelling.0 == normalized);
        match (equivalent, spellings.iter().position(|spelling| spelling.1 == folded)) {
            (None, Some(similar)) if matching.is_none() => {
                let message = format!("`{text}` and `{}` may be two spellings of one name", listed[similar]);
                Err(column.make_error(texts.find_first_row(code), &message).help(SIMILAR_NAMES_HELP))
            }
            (equivalent, similar) => Ok(equivalent.or(similar)),
        }
    };
    texts.names.iter().enumerate().map(find).collect()
}
