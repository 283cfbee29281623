//! LIBSVM's `label index:value …`, as the columns `x1`, `x2`, … and then `label`.

use crate::error::{Error, Result};
use crate::table::cells::TextCellsBuilder;
use crate::table::layout::Header;
use crate::table::number_parser::is_number;
use crate::table::{Content, TableData, limits, quote_text};

/// The label and the features. A query id groups rows for ranking, and is neither.
fn split_tokens(line: &str) -> impl Iterator<Item = &str> {
    line.split_whitespace().take_while(|token| !token.starts_with('#')).filter(|token| !token.starts_with("qid:"))
}

/// Whether `name` has the form of a generated feature name: `x` and an index.
pub fn is_feature_name(name: &str) -> bool {
    name.strip_prefix('x').is_some_and(|index| index.parse::<u32>().is_ok())
}

fn parse_feature(token: &str) -> Option<(usize, &str)> {
    let (index, value) = token.split_once(':')?;
    Some((index.parse::<u32>().ok()? as usize, value))
}

/// Whether the first line with more than one token is a label and features.
pub fn is_libsvm(head: &str) -> bool {
    head.lines().find(|line| split_tokens(line).nth(1).is_some()).is_some_and(|line| {
        split_tokens(line).take(1).all(is_number)
            && split_tokens(line).skip(1).all(|token| parse_feature(token).is_some_and(|(_, value)| is_number(value)))
    })
}

pub fn read_libsvm(text: impl Iterator<Item = Result<(u64, String)>>, size: u64, name: &str) -> Result<Content> {
    let (mut labels, mut values) = (TextCellsBuilder::default(), TextCellsBuilder::default());
    let (mut lines, mut positions) = (Vec::new(), Vec::new());
    values.push("0");
    for entry in text {
        let (line, text) = entry?;
        let mut words = split_tokens(&text);
        let Some(label) = words.next() else { continue };
        let mut previous = None;
        for token in words {
            let (index, value) =
                parse_feature(token).filter(|&(index, _)| Some(index) > previous).ok_or_else(|| {
                    Error::input(format!("{name}, line {line}: {} is not the next `index:value`", quote_text(token)))
                        .help("a LIBSVM line is a label, then pairs in rising order of index")
                })?;
            previous = Some(index);
            positions.push((index, lines.len()));
            values.push(value);
        }
        labels.push(label.strip_prefix('+').unwrap_or(label));
        lines.push((lines.len(), line));
    }

    // Indices are one-based, but scikit-learn writes zero-based ones.
    let indices = positions.iter().map(|&(index, _)| index);
    let (first, last) = (indices.clone().min().unwrap_or(1).min(1), indices.max().unwrap_or(0));
    let (rows, features) = (lines.len(), last + 1 - first);
    limits::check_shape(name, &[rows, features + 1])?;
    limits::check_expansion(name, &[rows, features + 1], size)
        .map_err(|error| error.help("number the features from 1, without those that no row has"))?;
    let values = values.finish();
    let mut entries = vec![Vec::new(); features];
    for (entry, &(index, row)) in positions.iter().enumerate() {
        entries[index - first].push((row, entry + 1));
    }
    let column = |entries: Vec<(usize, usize)>| {
        let (mut cells, mut entries) = (TextCellsBuilder::default(), entries.into_iter().peekable());
        for row in 0..rows {
            cells.push(values.get(entries.next_if(|entry| entry.0 == row).map_or(0, |entry| entry.1)));
        }
        cells.finish()
    };
    let columns = entries.into_iter().map(column).chain([labels.finish()]).collect();
    let names = (first..=last).map(|index| format!("x{index}")).chain(["label".into()]).collect();
    let content = Content::new(Header::Present(names), vec![rows, features + 1], TableData::Columns(columns));
    Ok(Content { line_map: lines, line_noun: "line", is_libsvm: true, ..content })
}
