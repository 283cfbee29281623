//! One sheet of a workbook, as a table.

use calamine::Data;

use super::workbook::{DISTANT_CELLS_HELP, Workbook};
use crate::error::{Error, Result};
use crate::table::cells::Scalar;
use crate::table::rows::TableBuilder;
use crate::table::{Content, ReadOptions, fold_case_and_whitespace, limits};

pub fn read_sheet(bytes: Vec<u8>, name: &str, options: &ReadOptions) -> Result<Content> {
    let mut workbook = Workbook::open(&bytes, name)?;
    let sheets = workbook.sheet_names();
    let chosen = match &options.sheet {
        Some(sheet) => vec![find_sheet(&sheets, sheet, name)?],
        None => sheets.iter().collect(),
    };
    let mut nonempty_cells = None;
    for sheet in chosen {
        let cells = workbook.read_cells(sheet)?;
        if !cells.is_empty() && nonempty_cells.replace(cells).is_some() {
            let sheets = Vec::from_iter(sheets.iter().filter(|sheet| workbook.is_worksheet(sheet)).cloned());
            return Err(Error::input(format!("{name} has several sheets: `{}`", sheets.join("`, `")))
                .help(format!("say which beside `file`, as in `sheet = \"{}\"`", sheets[0])));
        }
    }
    let cells = nonempty_cells.unwrap_or_default();
    let rows = || cells.chunk_by(|a, b| a.get_position().0 == b.get_position().0);
    let columns = || cells.iter().map(|cell| cell.get_position().1 as usize);
    let left = columns().min().unwrap_or(0);
    let shape = [rows().count(), columns().max().map_or(0, |right| right + 1 - left)];
    limits::check_shape(name, &shape)?;
    limits::check_expansion(name, &shape, bytes.len() as u64).map_err(|error| error.help(DISTANT_CELLS_HELP))?;
    let mut builder = TableBuilder::new(name, "row", options, false, bytes.len() as u64);
    for row in rows() {
        let (texts, mut line) =
            (Vec::from_iter(row.iter().map(|cell| format_cell(cell.get_value()))), vec![""; shape[1]]);
        row.iter().zip(&texts).for_each(|(cell, text)| line[cell.get_position().1 as usize - left] = text.trim());
        builder.push(u64::from(row[0].get_position().0) + 1, &line)?;
    }
    builder.finish()
}

fn find_sheet<'a>(sheets: &'a [String], requested: &str, name: &str) -> Result<&'a String> {
    let numbered = || sheets.get(requested.parse::<usize>().ok()?.checked_sub(1)?);
    sheets
        .iter()
        .find(|sheet| fold_case_and_whitespace(sheet) == fold_case_and_whitespace(requested))
        .or_else(numbered)
        .ok_or_else(|| {
            Error::input(format!("{name} has no sheet `{requested}`"))
                .suggest(requested, sheets.iter().map(String::as_str))
        })
}

fn format_cell(cell: &Data) -> String {
    let mut text = String::new();
    match cell {
        // A spreadsheet keeps 15 significant digits. Further digits are rounding error, and those of a long id are
        // lost.
        Data::Float(number) => match format!("{number:.14e}") {
            long if number.abs() >= 1e15 => text = long.replace('e', "e+"),
            rounded => rounded.parse().unwrap_or(*number).write(&mut text),
        },
        // As a serial day count, a date would be mistaken for a number.
        Data::DateTime(date) => {
            let (year, month, day, hour, minute, second, _) = date.to_ymd_hms_milli();
            text = format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");
        }
        other => text = other.to_string(),
    }
    text
}
