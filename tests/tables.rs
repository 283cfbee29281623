//! The table reader and writer, on a small file for each quirk.

use std::io::Write;
use std::path::{Path, PathBuf};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rheobase::internals::error::{Fault, Result};
use rheobase::internals::number::{Exact, FixedPointArray, format_exact, parse_decimal, parse_exact};
use rheobase::internals::table::write::{ColumnKind, Format, TableWriter, escape_csv_cell};
use rheobase::internals::table::{ColumnKey, MissingCellPolicy, ReadOptions, Table};

fn read_with(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Table> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    Table::read(file.path(), options)
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Table> {
    read_with(bytes, &ReadOptions::default())
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tables").join(name)
}

fn open(name: &str) -> Result<Table> {
    Table::read(&fixture(name), &ReadOptions::default())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn spelled(numbers: &FixedPointArray) -> String {
    (0..numbers.numerators.len()).map(|index| format_exact(numbers.get_exact(index))).collect::<Vec<_>>().join(" ")
}

fn key(column: &str) -> ColumnKey {
    column.parse().map_or_else(|_| ColumnKey::Name(column.into()), ColumnKey::Number)
}

fn numbers(table: &Table, column: &str) -> Result<String> {
    Ok(spelled(&table.get_column(&key(column))?.read_numbers(MissingCellPolicy::Reject)?))
}

fn ids(table: &Table, column: &str) -> Result<Vec<String>> {
    let ids = table.get_column(&key(column))?.read_ids()?;
    Ok(ids.codes.iter().map(|&code| ids.names[code as usize].clone()).collect())
}

fn dense(table: Result<Table>) -> String {
    spelled(&table.unwrap().read_matrix().unwrap().into_dense().unwrap())
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("no error, where one should say {parts:?}") };
    assert_eq!(error.fault(), Fault::Input);
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}\nshould say {parts:?}");
}

#[path = "tables/binary.rs"]
mod binary;
#[path = "tables/decimals.rs"]
mod decimals;
#[path = "tables/locales.rs"]
mod locales;
#[path = "tables/text.rs"]
mod text;
#[path = "tables/writing.rs"]
mod writing;
