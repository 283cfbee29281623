//! Classifies the first rows of a text file or sheet as titles, a header or data.

use hashbrown::{HashMap, HashSet};

use super::comment_header::find_comment_header;
use super::fold_case_and_whitespace;
use super::number_parser::{is_error_value, is_missing, is_number, parse_number};
use super::write::unescape_cell;
use crate::number::exact_to_f64;

/// The number of rows from which the layout is detected.
pub const SAMPLE_ROWS: usize = 200;

/// The maximum number of names in the comment header of a table without rows.
const MAX_COMMENT_NAMES: usize = 16;

/// Common column names, which identify a header if the table has no numeric column.
const COMMON_NAMES: [&str; 18] = [
    "source",
    "target",
    "pre",
    "post",
    "from",
    "to",
    "origin",
    "name",
    "id",
    "unit",
    "cell",
    "neuron",
    "type",
    "label",
    "class",
    "weight",
    "sign",
    "transmitter",
];

/// The names of the columns.
pub enum Header {
    Absent,
    Present(Vec<String>),
    /// The first row could be data. It is treated as a header only if a column is selected by name.
    Ambiguous(Vec<String>),
}

impl Header {
    pub fn names(&self) -> &[String] {
        match self {
            Self::Absent => &[],
            Self::Present(names) | Self::Ambiguous(names) => names,
        }
    }

    /// Keeps the first `width` names, and removes the CSV writer's escaping.
    pub fn truncate_and_unescape(&mut self, width: usize) {
        if let Self::Present(names) | Self::Ambiguous(names) = self {
            *names = names[..width].iter().map(|name| unescape_cell(name).into()).collect();
        }
    }
}

/// The cells of a row that is not empty.
pub type Row = Vec<String>;

/// How a table starts.
pub struct Layout {
    /// The number of rows above the table.
    pub title_count: usize,
    pub header: Header,
    /// The index of the header among the titles, if it is one of them.
    pub header_title_index: Option<usize>,
    pub width: usize,
}

/// Whether a row starts like a comment.
pub fn is_comment(first: &str) -> bool {
    first.starts_with(['#', '%']) && !is_missing(first) && !is_error_value(first)
}

/// The most frequent cell count, ignoring comments; the greatest if tied.
pub fn find_modal_width(rows: &[Row]) -> usize {
    let mut counts = HashMap::new();
    for row in rows {
        *counts.entry(row.len()).or_insert(0) += usize::from(!is_comment(&row[0]));
    }
    counts.into_iter().max_by_key(|&(width, count)| (count, width)).map_or(0, |(width, _)| width)
}

/// The count of cells up to the last that is not empty.
pub fn count_trimmed_cells(row: &[String]) -> usize {
    row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// Detects the layout of the first rows. `header` is the user's setting; `is_aligned` means whitespace separators.
pub fn detect_layout(rows: &[Row], header: Option<bool>, is_aligned: bool) -> Layout {
    let mut width = find_modal_width(rows);
    // A separator may end the rows but not the header.
    let ends_early = |row: &Row| row.len() + 1 == width && !is_comment(&row[0]);
    if rows.iter().any(ends_early) && rows.iter().all(|row| count_trimmed_cells(row) < width) {
        width -= 1;
    }
    let fits = |row: &[String]| row.len() >= width && count_trimmed_cells(row) <= width;
    let widest = rows.iter().filter(|row| fits(row)).map(|row| count_trimmed_cells(row)).max().unwrap_or(0);
    let is_title = |row: &Row| {
        // A spreadsheet pads a title with empty cells.
        let padded = 2 * count_trimmed_cells(row) <= widest && !row.iter().any(|cell| is_number(cell));
        is_comment(&row[0]) || is_text_cell(&row[0]) && (!fits(row) || padded)
    };
    let titles = rows.iter().take_while(|row| is_title(row)).count();
    let body = rows[titles..].iter().filter(|row| fits(row) && !is_comment(&row[0]));
    let body: Vec<&[String]> = body.map(|row| &row[..width]).collect();
    let without_header =
        |titles| Layout { title_count: titles, header: Header::Absent, header_title_index: None, width };
    let with_title_header = |(index, names): (usize, Row), width| Layout {
        title_count: titles,
        header: Header::Present(names),
        header_title_index: Some(index),
        width,
    };
    if titles == rows.len()
        && header != Some(false)
        && let Some(title_header) = (2..=MAX_COMMENT_NAMES).find_map(|width| find_comment_header(rows, width))
    {
        let width = title_header.1.len();
        return with_title_header(title_header, width);
    }
    if rows.get(titles).is_none_or(|first| !fits(first)) {
        let titles = rows.iter().take_while(|row| is_comment(&row[0]) || row.len() < width && is_title(row)).count();
        return without_header(titles);
    }

    let detected_header = detect_header(body[0], &body[1..], is_aligned);
    if titles > 0
        && header != Some(false)
        && detected_header != Some(true)
        && let Some(title_header) = parse_title_header(&rows[titles - 1], &body, header.is_some(), is_aligned)
            .map(|names| (titles - 1, names))
            .into_iter()
            .chain(find_comment_header(&rows[..titles], width))
            // A list such as `# columns = ['i', 'j']` is split at its commas like any row.
            .find(|(_, names)| !names[0].contains('='))
    {
        return with_title_header(title_header, width);
    }
    let header = match header.or(detected_header) {
        Some(true) => Header::Present(body[0].to_vec()),
        None => Header::Ambiguous(body[0].to_vec()),
        Some(false) => {
            // Without a header below it, a row that could be malformed data is not skipped.
            let is_plain_title = |row: &&Row| {
                is_comment(&row[0]) || count_trimmed_cells(row) == 1 || has_text_in_numeric_column(row, body[0])
            };
            let titles = rows[..titles].iter().take_while(is_plain_title).count();
            return without_header(titles);
        }
    };
    Layout { title_count: titles, header, header_title_index: None, width }
}

/// Whether a cell is text: not a number, a missing value or an error value.
pub fn is_text_cell(cell: &str) -> bool {
    !is_missing(cell) && !is_number(cell) && !is_error_value(cell)
}

/// Whether `row` has text in a column where `data` has a number.
pub fn has_text_in_numeric_column(row: &[String], data: &[String]) -> bool {
    row.iter().zip(data).any(|(cell, data)| is_text_cell(cell) && is_number(data))
}

/// Parses the header that NumPy writes as a comment, or that R writes without a cell above the row names.
fn parse_title_header(row: &[String], body: &[&[String]], is_required: bool, is_aligned: bool) -> Option<Row> {
    let mut names = row.to_vec();
    if is_comment(&row[0]) {
        names[0] = row[0][1..].trim().into();
        if names[0].is_empty() && names.len() > body[0].len() {
            names.remove(0);
        }
        // A single word may be an ordinary comment, and so may several above aligned columns.
        let separate = (!is_aligned || !row[0][1..].is_empty()) && names.len() > 1;
        if !(is_required || separate || names.iter().all(|name| contains_common_name(name))) {
            return None;
        }
    } else {
        let labels = body.iter().map(|row| &row[0]);
        let labelled = body.iter().all(|row| is_text_cell(&row[0]) && !row[1..].iter().any(|cell| is_text_cell(cell)))
            && are_distinct(labels.clone());
        // The row numbers of a filtered or sorted data frame are distinct, but not consecutive.
        let numbered = labels.clone().all(|label| label.parse::<u64>().is_ok()) && are_distinct(labels.clone());
        let is_named = || !is_aligned || row.iter().any(|name| contains_common_name(name));
        if row.len() < 2 || !(labelled || is_consecutive_from(1, labels) || numbered && is_named()) {
            return None;
        }
        names.insert(0, String::new());
    }
    (names.len() == body[0].len() && (is_required || detect_header(&names, body, is_aligned) == Some(true)))
        .then_some(names)
}

/// Whether `first` is a header above `rest`, or `None` if that is ambiguous.
fn detect_header(first: &[String], rest: &[&[String]], is_aligned: bool) -> Option<bool> {
    let below = |column: usize| rest.iter().map(move |row| &row[column]);
    let is_numeric = |column: usize| {
        let numbers = below(column).filter(|cell| is_number(cell)).count();
        numbers > below(column).filter(|cell| is_text_cell(cell)).count()
    };
    let numbers = first.iter().filter(|cell| is_number(cell)).count();
    let captions: Vec<usize> = (0..first.len()).filter(|&i| is_text_cell(&first[i]) && is_numeric(i)).collect();
    if numbers == 0 {
        // Concatenated files repeat their header.
        let is_repeat = |row: &[String]| row == first && first.iter().any(|name| contains_common_name(name));
        let cells: HashSet<&String> = rest.iter().filter(|row| !is_repeat(row)).flat_map(|row| row.iter()).collect();
        let recurs = |column: usize| is_text_cell(&first[column]) && cells.contains(&first[column]);
        // `cell_a` above `cell_b` is not a header.
        let is_caption = |column: usize| {
            let name = &first[column];
            contains_common_name(name)
                && !cells.contains(name)
                && (is_common_name(name) || !below(column).any(|cell| cell != name && contains_common_name(cell)))
        };
        return if (0..first.len()).any(is_caption) {
            Some(true)
        } else if !captions.is_empty() {
            // A name that recurs above other names may be data beside a mistyped number.
            (first[0].is_empty() || !(0..first.len()).any(|column| recurs(column) && !is_numeric(column)))
                .then_some(true)
        } else if (0..first.len()).any(recurs) {
            Some(false)
        } else {
            None
        };
    }

    // Numbers can be labels too: the ids of a matrix, or pandas' 0, 1, 2.
    let (corner, labels) = (&first[0], &first[1..]);
    let could_label = !rest.is_empty()
        && labels.iter().all(|label| label.parse::<u64>().is_ok())
        && are_distinct(labels.iter())
        && below(0).all(|label| !label.is_empty())
        && are_distinct(below(0));
    if could_label && (corner.is_empty() || captions == [0]) {
        let is_certain =
            !corner.is_empty() && labels.len() > 2 || is_consecutive_from(0, labels.iter()) || !is_numeric(0);
        return is_certain.then_some(true);
    }
    let labels = &first[usize::from(corner.is_empty())..];
    if !rest.is_empty() && is_consecutive_from(0, labels.iter()) {
        let is_text = |column| below(column).all(|cell| is_text_cell(cell));
        let is_fractional = |column| below(column).any(|cell| cell.contains(['.', ',']));
        if (0..first.len()).any(is_text) {
            return Some(true);
        }
        // pandas separates cells with one character, and many edge lists start with `0 1`.
        if labels.len() > if is_aligned { 4 } else { 1 } || (0..first.len()).all(is_fractional) {
            return None;
        }
    }

    // Columns may be named by wavelengths or times, which are monotonic.
    let parse = |cell: &String| parse_number(cell).map(exact_to_f64);
    let axis: Vec<(usize, f64)> =
        (0..first.len()).filter_map(|column| Some((column, parse(&first[column])?))).collect();
    let is_axis = axis.len() > 1 && (axis.is_sorted_by(|a, b| a.1 < b.1) || axis.is_sorted_by(|a, b| a.1 > b.1));
    let is_unique =
        |&column: &usize| is_text_cell(&first[column]) && !rest.iter().any(|row| row.contains(&first[column]));
    let unique_words: Vec<usize> = (0..first.len()).filter(is_unique).collect();
    if numbers > 1 && unique_words.iter().any(|&column| is_common_name(&first[column])) {
        return is_axis.then_some(true);
    }
    if !captions.is_empty() {
        return (captions.len() > numbers).then_some(true);
    }
    let is_category = |&column: &usize| 2 * below(column).collect::<HashSet<_>>().len() <= rest.len();
    let is_outlier = |&(column, value): &(usize, f64)| {
        let range = below(column).filter_map(parse).map(|value| (value, value));
        let range = range.reduce(|(min, max), (value, _)| (min.min(value), max.max(value)));
        range.is_some_and(|(min, max)| (value - max).max(min - value) > 3.0 * (max - min))
    };
    let is_anomalous = unique_words.iter().any(is_category) || axis.len() > 2 && axis.iter().all(is_outlier);
    if is_axis && rest.len() > 1 && is_anomalous { None } else { Some(false) }
}

fn is_common_name(name: &str) -> bool {
    COMMON_NAMES.contains(&fold_case_and_whitespace(name).as_str())
}

/// Whether `name` contains a common column name and no digit.
pub fn contains_common_name(name: &str) -> bool {
    fold_case_and_whitespace(name).split([' ', '_']).any(|word| COMMON_NAMES.contains(&word))
        && !name.contains(|c: char| c.is_ascii_digit())
}

fn are_distinct<'a>(mut cells: impl Iterator<Item = &'a String>) -> bool {
    let mut seen = HashSet::new();
    cells.all(|cell| seen.insert(cell))
}

fn is_consecutive_from<'a>(start: usize, cells: impl Iterator<Item = &'a String>) -> bool {
    cells.zip(start..).all(|(cell, count)| cell.parse() == Ok(count))
}
