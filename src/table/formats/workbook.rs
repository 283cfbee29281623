//! The cells of a workbook (xlsx, xls, xlsb or ods), within a limit on their memory.
//!
//! calamine stores sheets densely, which takes gigabytes for two distant cells. So a sheet is streamed
//! cell by cell if its format allows that, and its size is estimated first otherwise.

use std::io::{BufReader, Cursor};

use calamine::{Cell, Data, DataRef, Ods, Reader, SheetType, Sheets, Xls, XlsError, XlsOptions, Xlsb, Xlsx};
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use crate::error::{Error, Result};
use crate::table::number_parser::UNSAVED_FORMULA;
use crate::table::{limits, make_corrupt_file_error};

const CELL_BYTES: u64 = size_of::<Data>() as u64;
pub const DISTANT_CELLS_HELP: &str = "delete any cells that lie far from the table, or save the sheet as CSV";

pub struct Workbook<'a> {
    name: &'a str,
    sheets: Sheets<Cursor<&'a [u8]>>,
    /// The maximum decompressed size.
    max_bytes: u64,
}

fn make_size_limit_error(name: &str, max_bytes: u64) -> Error {
    Error::input(format!("{name} expands past its limit of {max_bytes} bytes")).help(DISTANT_CELLS_HELP)
}

impl<'a> Workbook<'a> {
    pub fn open(bytes: &'a [u8], name: &'a str) -> Result<Self> {
        let (allowed, file) = (limits::get_expanded_byte_limit(bytes.len() as u64), || Cursor::new(bytes));
        let sheets = if bytes.starts_with(b"PK") {
            if let Ok(mut archive) = ZipArchive::new(file())
                && (archive.decompressed_size().is_some_and(|bytes| bytes > allowed.into())
                    || archive
                        .by_name("content.xml")
                        .is_ok_and(|xml| estimate_ods_bytes(BufReader::new(xml)) > allowed as f64))
            {
                return Err(make_size_limit_error(name, allowed));
            }
            (Xlsx::new(file()).ok().map(Sheets::Xlsx))
                .or_else(|| Xlsb::new(file()).ok().map(Sheets::Xlsb))
                .or_else(|| Ods::new(file()).ok().map(Sheets::Ods))
        } else {
            let mut options = XlsOptions::default();
            options.max_cells = (allowed / CELL_BYTES) as usize;
            match Xls::new_with_options(file(), options) {
                Err(XlsError::CellLimitExceeded { .. }) => return Err(make_size_limit_error(name, allowed)),
                opened => opened.ok().map(Sheets::Xls),
            }
        };
        let sheets = sheets.ok_or_else(|| {
            Error::input(format!("{name} is an archive, or a workbook that is damaged or has a password")).help(
                "unpack an archive (zip, npz) and name the file inside it; save a workbook again, with no password",
            )
        })?;
        Ok(Self { name, sheets, max_bytes: allowed })
    }

    pub fn sheet_names(&self) -> Vec<String> {
        self.sheets.sheet_names()
    }

    /// Whether a sheet holds cells, and not a chart, a dialog or a macro.
    pub fn is_worksheet(&self, sheet: &str) -> bool {
        self.sheets.sheets_metadata().iter().any(|entry| entry.name == sheet && entry.typ == SheetType::WorkSheet)
    }

    /// The cells of a sheet that are not blank, by row and then by column.
    pub fn read_cells(&mut self, sheet: &str) -> Result<Vec<Cell<Data>>> {
        if !self.is_worksheet(sheet) {
            return Ok(Vec::new());
        }
        let (name, max_bytes, mut cells, mut text_bytes) = (self.name, self.max_bytes, Vec::new(), 0);
        let make_error = |cause: &dyn std::fmt::Display| make_corrupt_file_error(name, "a workbook", cause);
        let mut add_cell = |cell: Cell<DataRef>| {
            if let DataRef::SharedString(text) = cell.get_value() {
                text_bytes += text.len() as u64;
            }
            if *cell.get_value() != DataRef::Empty {
                cells.push(Cell::new(cell.get_position(), Data::from(cell.get_value().clone())));
            }
            if text_bytes <= max_bytes { Ok(()) } else { Err(make_size_limit_error(name, max_bytes)) }
        };
        match &mut self.sheets {
            Sheets::Xlsx(workbook) => {
                let mut reader = workbook.worksheet_cells_reader(sheet).map_err(|cause| make_error(&cause))?;
                while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(|cause| make_error(&cause))? {
                    let is_unsaved = cell.formula.is_some() && cell.value == DataRef::Empty;
                    add_cell(Cell::new(
                        cell.pos,
                        if is_unsaved { DataRef::SharedString(UNSAVED_FORMULA) } else { cell.value },
                    ))?;
                }
            }
            Sheets::Xlsb(workbook) => {
                let mut reader = workbook.worksheet_cells_reader(sheet).map_err(|cause| make_error(&cause))?;
                while let Some(cell) = reader.next_cell().map_err(|cause| make_error(&cause))? {
                    add_cell(cell)?;
                }
            }
            workbook => {
                let range = workbook.worksheet_range(sheet).map_err(|cause| make_error(&cause))?;
                let (top, left) = range.start().unwrap_or_default();
                cells.extend(
                    range
                        .used_cells()
                        .map(|(row, column, value)| Cell::new((top + row as u32, left + column as u32), value.clone())),
                );
                let formulas = workbook.worksheet_formula(sheet).map_err(|cause| make_error(&cause))?;
                let (top, left) = formulas.start().unwrap_or_default();
                let positions = formulas.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32));
                let unsaved =
                    positions.filter(|&position| range.get_value(position).is_none_or(|value| *value == Data::Empty));
                cells.extend(unsaved.map(|position| Cell::new(position, Data::String(UNSAVED_FORMULA.into()))));
            }
        }
        cells.sort_by_key(Cell::get_position);
        Ok(cells)
    }
}

/// The memory of the sheets of an ods file, whose rows and cells say how often they repeat.
fn estimate_ods_bytes(xml: impl std::io::BufRead) -> f64 {
    let repeats = |tag: &BytesStart, key: &str| {
        tag.try_get_attribute(key).ok().flatten().and_then(|count| count.value.parse::<usize>().ok()).unwrap_or(1)
            as f64
    };
    let is_filled = |tag: &BytesStart| {
        tag.attributes().flatten().any(|pair| pair.key.0.starts_with("office:") || pair.key.0 == "table:formula")
    };
    let (mut reader, mut buffer, mut bytes) = (quick_xml::Reader::from_reader(xml), Vec::new(), 0.0);
    // The current position, the extent of the non-empty cells, and the repeat counts of the current row and cell.
    let ([mut row, mut column], [mut height, mut width], [mut rows, mut copies]) = ([0.0; 2], [0.0_f64; 2], [0.0; 2]);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag) | Event::Empty(tag)) => match tag.name().0 {
                "table:table" => {
                    bytes += height * width * CELL_BYTES as f64;
                    [row, height, width] = [0.0; 3];
                }
                "table:table-row" => {
                    rows = repeats(&tag, "table:number-rows-repeated").max(1.0);
                    (row, column) = (row + rows, 0.0);
                }
                "table:table-cell" | "table:covered-table-cell" => {
                    let columns = repeats(&tag, "table:number-columns-repeated");
                    (column, copies) = (column + columns, 0.0);
                    if is_filled(&tag) {
                        (height, width, copies) = (row, width.max(column), rows * columns);
                        let texts = ["table:formula", "office:string-value"].map(|key| tag.try_get_attribute(key));
                        bytes +=
                            copies * texts.iter().flatten().flatten().map(|text| text.value.len() as f64).sum::<f64>();
                    }
                }
                "text:s" => bytes += copies * repeats(&tag, "text:c"),
                _ => {}
            },
            Ok(Event::Text(text)) => bytes += copies * text.len() as f64,
            // calamine reports malformed XML itself.
            Ok(Event::Eof) | Err(_) => return bytes + height * width * CELL_BYTES as f64,
            Ok(_) => {}
        }
    }
}
