//! Unit names and unit lists from files.

use hashbrown::{HashMap, HashSet};

use super::open_file;
use super::open_file::OpenFile;
use crate::error::{Error, Result};
use crate::model::cursor::{Fields, Item};
use crate::model::units::{Units, format_count};
use crate::table::{Column, define_names};

/// The names of a population's units, in order of first appearance, row by row.
pub fn read_unit_names(item: Item) -> Result<Vec<String>> {
    let fields = open_file::read_file_fields(item, &["columns", "where", "labels"])?;
    let open_file = OpenFile::new(&fields)?;
    if fields.read_optional("labels", Item::read_bool)? == Some(true) {
        fields.reject_key("columns", "beside `labels`")?;
        fields.reject_key("where", "beside `labels`")?;
        return read_matrix_labels(&open_file);
    }
    let columns = select_columns(&open_file, &fields)?;
    let ids = open_file.file.with_span(columns.iter().map(Column::read_ids).collect::<Result<Vec<_>>>())?;
    // Each name's first cell, in row-major order.
    let mut first_cell = HashMap::with_capacity(ids.first().map_or(0, |ids| ids.names.len()));
    for (column, ids) in ids.iter().enumerate() {
        let mut next = 0;
        for (row, &code) in ids.codes.iter().enumerate() {
            if code == next {
                let cell = first_cell.entry(&ids.names[code as usize]).or_insert((row, column));
                (*cell, next) = ((row, column).min(*cell), next + 1);
            }
        }
    }
    let mut names: Vec<_> = first_cell.into_iter().collect();
    names.sort_unstable_by_key(|&(_, cell)| cell);
    let make_error = |index: usize, message: &str| {
        let (row, column) = names[index].1;
        columns[column].make_error(row, message)
    };
    let spellings: Vec<&str> = names.iter().map(|(name, _)| name.as_str()).collect();
    let names = open_file.file.with_span(define_names(&spellings, open_file.table.options().names, &make_error))?.names;
    add_units_note(&open_file, names.len(), &columns);
    Ok(names)
}

/// The labels of a matrix: those of its rows, then any others of its columns.
fn read_matrix_labels(open_file: &OpenFile) -> Result<Vec<String>> {
    let matrix = open_file.file.with_span(open_file.table.read_matrix())?;
    let mut seen = HashSet::new();
    let labels = [&matrix.row_labels, &matrix.column_labels].into_iter().flatten().flatten();
    let spellings: Vec<&str> = labels.map(String::as_str).filter(|&name| seen.insert(name)).collect();
    let make_error = |index: usize, message: &str| match index < matrix.row_labels.as_ref().map_or(0, Vec::len) {
        true => Error::input(format!("{}: {message}", open_file.table.format_row_location(index))),
        false => Error::input(format!("{}, header: {message}", open_file.table.name())),
    };
    let names = open_file.file.with_span(define_names(&spellings, open_file.table.options().names, &make_error))?.names;
    if names.is_empty() {
        return Err(open_file.file.error("this matrix has no labels").help("give the population a `size`"));
    }
    open_file.add_note(format!("{} from the labels", format_count(names.len(), "unit")));
    Ok(names)
}

/// Distinct units of a population, in order of first appearance, row by row.
pub fn read_unit_list(item: Item, units: &Units) -> Result<Vec<u32>> {
    let fields = open_file::read_file_fields(item, &["columns", "where"])?;
    let open_file = OpenFile::new(&fields)?;
    let columns = select_columns(&open_file, &fields)?;
    let found = columns.iter().map(|column| open_file.resolve_units(column, units)).collect::<Result<Vec<_>>>()?;
    let mut seen = HashSet::new();
    let cells = (0..found[0].len()).flat_map(|row| found.iter().map(move |column| column[row]));
    let listed: Vec<u32> = cells.filter(|&unit| seen.insert(unit)).collect();
    add_units_note(&open_file, listed.len(), &columns);
    Ok(listed)
}

fn select_columns<'a>(open_file: &'a OpenFile, fields: &Fields) -> Result<Vec<Column<'a>>> {
    match fields.get("columns") {
        Some(choices) => {
            let indices = choices
                .read_one_or_more()?
                .into_iter()
                .map(|choice| open_file.resolve_column_index(choice))
                .collect::<Result<Vec<_>>>()?;
            open_file.table.preload_columns(&indices);
            indices.into_iter().map(|index| open_file.get_column_at(index)).collect()
        }
        None => {
            let index_columns = open_file.table.find_index_columns();
            if open_file.table.column_count() != index_columns.len() + 1 {
                return Err(open_file.make_ambiguous_column_error("columns"));
            }
            open_file.file.with_span(open_file.table.get_column_names())?;
            Ok(vec![open_file.get_column_at((0..).find(|index| !index_columns.contains(index)).unwrap_or(0))?])
        }
    }
}

fn add_units_note(open_file: &OpenFile, count: usize, columns: &[Column]) {
    let columns: Vec<String> = columns.iter().map(Column::name).collect();
    open_file.add_note(format!("{} from `{}`", format_count(count, "unit"), columns.join("` and `")));
}
