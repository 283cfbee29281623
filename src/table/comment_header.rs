//! Column names in a comment above the table, as PyNN and `numpy.savetxt` write them.

use super::layout::{Row, contains_common_name, is_comment};

/// Short names that identify a header in a comment, but not in an ordinary row.
const SHORT_NAMES: [&str; 14] = ["i", "j", "u", "v", "w", "d", "t", "x", "y", "src", "dst", "delay", "time", "sender"];

/// The names in a comment, and whether it declares them with `columns =` or `columns:`.
fn split_names(comment: &Row) -> (Row, bool) {
    let text = comment.join(" ").replace("u'", "'");
    let text = text.trim_start_matches(['#', '%']).trim_start();
    let list = text
        .split_once(['=', ':'])
        .filter(|(key, _)| ["columns", "fields"].contains(&key.trim().to_lowercase().as_str()))
        .map(|(_, list)| list);
    let is_separator = |character: char| character.is_whitespace() || ",;|[]()'\"".contains(character);
    let names = list.unwrap_or(text).split(is_separator).filter(|name| !name.is_empty());
    (names.map(String::from).collect(), list.is_some_and(|list| list.contains(char::is_alphabetic)))
}

/// The index of the comment in `titles` that names the columns, and its names. Only a comment that declares its
/// names may have a count other than `width`.
pub fn find_comment_header(titles: &[Row], width: usize) -> Option<(usize, Row)> {
    titles.iter().enumerate().rev().filter(|(_, row)| is_comment(&row[0])).find_map(|(index, row)| {
        let (names, is_declared) = split_names(row);
        let is_known =
            |name: &&String| contains_common_name(name) || SHORT_NAMES.contains(&name.to_lowercase().as_str());
        let is_list = names.iter().all(|name| name.starts_with(char::is_alphabetic) && !name.contains([':', '=']));
        let is_header = is_list && names.len() == width && 2 * names.iter().filter(is_known).count() >= width.max(3);
        (is_header || is_declared && (names.len() == width || row.concat().contains('['))).then_some((index, names))
    })
}
