//! Any bytes as a table, read in every way that a model can ask for.

#![no_main]

use std::sync::LazyLock;

use rheobase::Result;
use rheobase::internals::table::{MissingCellPolicy, ReadOptions, Table};
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

fn read(options: &ReadOptions) -> Result<()> {
    let table = Table::read(FILE.path(), options)?;
    let _ = (table.get_column_names(), table.find_column("source"));
    let _ = table.read_matrix().map(|matrix| matrix.iter_entries().take(1000).count());
    for index in 0..table.column_count().min(4) {
        let column = table.get_column_at(index)?;
        let _ = (column.read_ids(), column.read_numbers(MissingCellPolicy::BlankIsZero));
        let _ = (column.read_floats(MissingCellPolicy::Reject), column.find_missing_rows());
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(
    // The reader turns a panic of the Parquet library into an error. Any other is a finding.
    init: {
        let abort = std::panic::take_hook();
        // The first binary file makes the reader set a hook of its own, which would hide them all.
        std::fs::write(FILE.path(), b"PAR1\0").unwrap();
        read(&ReadOptions::default()).unwrap_err();
        std::panic::set_hook(Box::new(move |panic| {
            if panic.location().is_none_or(|location| !location.file().contains("/parquet-")) {
                abort(panic);
            }
        }));
    },
    |bytes: &[u8]| {
        std::fs::write(FILE.path(), bytes).unwrap();
        let header = [None, Some(true), Some(false)][bytes.len() % 3];
        let _ = read(&ReadOptions { header, ..ReadOptions::default() }).map_err(|error| error.to_string());
    }
);
