//! Which columns of a file of examples are inputs, and which are targets.

use hashbrown::HashSet;

use crate::error::{Error, Result, SourceSpan};
use crate::model::DataFile;
use crate::table::{ColumnKey, Table};

/// A shorter column may contain 0, 1, 2, … as real data, as in a truth table or a small example.
const MIN_NUMBERED_ROWS: usize = 10;

fn find_indices(table: &Table, keys: &[(ColumnKey, SourceSpan)]) -> Result<Vec<usize>> {
    keys.iter().map(|(key, span)| table.resolve_column_index(key).map_err(|error| error.with_span(span))).collect()
}

/// The columns of the inputs in `table`, and of the targets in `labels` or else in `table`.
///
/// `known_columns` are the inputs of previous training, and `input_count` is the size of the input population.
pub(super) fn choose_columns(
    file: &DataFile,
    (table, labels): (&Table, Option<&Table>),
    supervised: bool,
    (known_columns, input_count): (&[ColumnKey], usize),
) -> Result<(Vec<usize>, Vec<usize>)> {
    let mut excluded: HashSet<usize> = find_indices(table, &file.ignore)?.into_iter().collect();
    excluded.extend(table.find_index_columns());
    let explicit_targets = find_indices(labels.unwrap_or(table), &file.target)?;
    let named = match (table.get_column_names()?, known_columns.first()) {
        (Some(_), Some(ColumnKey::Name(_))) => {
            Some(known_columns.iter().map(|key| table.find_feature(key)).collect::<Result<Vec<_>>>()?)
        }
        _ => None,
    };
    excluded.extend(named.iter().flatten());
    let list_remaining =
        |excluded: &HashSet<usize>| Vec::from_iter((0..table.column_count()).filter(|index| !excluded.contains(index)));
    let targets = match labels {
        _ if !explicit_targets.is_empty() || !supervised => explicit_targets,
        Some(labels) => {
            let index_columns = labels.find_index_columns();
            (0..labels.column_count()).filter(|index| !index_columns.contains(index)).collect()
        }
        None if table.shape().len() > 2 => {
            return Err(Error::input(format!("{} holds images, and no targets", file.path))
                .help("name the file of targets with `labels` beside `file`"));
        }
        None => vec![choose_default_target(table, &list_remaining(&excluded))?],
    };
    excluded.extend(targets.iter().filter(|_| labels.is_none()));
    if let Some(named) = named {
        return Ok((named, targets));
    }
    let mut inputs = list_remaining(&excluded);
    if inputs.is_empty() {
        return Err(Error::input(format!("no column of {} is left for the inputs", file.path))
            .help("if it should have more columns, add `separator` beside `file`"));
    }
    check_no_row_index(table, &inputs)?;
    if table.is_libsvm() {
        // The highest features may be 0 in every row.
        inputs.resize(inputs.len().max(input_count), table.column_count());
    }
    Ok((inputs, targets))
}

/// Returns the last of `candidates`. Fails as ambiguous if only another one has a typical target name.
fn choose_default_target(table: &Table, candidates: &[usize]) -> Result<usize> {
    let Some(&last) = candidates.last() else {
        return Err(Error::input(format!("no column of {} is left for the target", table.name()))
            .help("choose it with `target`, or name a file of targets with `labels`"));
    };
    const NAMES: [&str; 3] = ["label", "class", "target"];
    let is_named = |&index: &usize| NAMES.contains(&table.format_column_name(index).to_lowercase().as_str());
    match candidates.iter().copied().find(is_named).filter(|_| !table.has_word_in_name(last, &NAMES)) {
        Some(named) => {
            let (first, second) = (table.format_column_key(named), table.format_column_key(last));
            Err(Error::input(format!("the target of {} could be {first}, or the last column, {second}", table.name()))
                .help(format!("add `target = {first}` or `target = {second}` beside `file`")))
        }
        None => Ok(last),
    }
}

/// Rejects an input that is a row index: in a file sorted by class, it leaks the class.
fn check_no_row_index(table: &Table, inputs: &[usize]) -> Result<()> {
    if table.options().index.is_some() || inputs.len() < 2 || table.row_count() < MIN_NUMBERED_ROWS {
        return Ok(());
    }
    // Arrays are program output, and have no index column.
    for &index in inputs.iter().filter(|_| !table.is_array() && !table.is_libsvm()) {
        let is_named = table.has_word_in_name(index, &["id", "index", "idx", "unnamed"]);
        if !is_named && index > 0 {
            continue;
        }
        let column = table.get_column_at(index)?;
        let is_id = || {
            column.iter_distinct().all(|text| text.parse::<u64>().is_ok())
                && column.to_categorical().names.len() == column.row_count()
        };
        if column.is_row_numbering() || is_named && is_id() {
            let (name, file, choice) = (column.name(), table.name(), table.format_column_key(index));
            return Err(Error::input(format!("`{name}` of {file} numbers the rows, and would be an input")).help(
                format!("beside `file`, add `ignore = [{choice}]` to leave it out, or `index = false` to keep it"),
            ));
        }
    }
    Ok(())
}
