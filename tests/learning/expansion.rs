//! Small files that expand to more cells than memory holds.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

use super::data::gzip;
use super::program::{TestDirectory, get_repository_path, get_stderr};

fn make_zip(name: &str, content: &[u8]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    writer.start_file(name, SimpleFileOptions::default()).unwrap();
    writer.write_all(content).unwrap();
    writer.finish().unwrap().into_inner()
}

/// Sets the size in the trailer of a gzip file, which spares the test packing so many bytes as one member.
fn with_stated_size(mut file: Vec<u8>, size: u32) -> Vec<u8> {
    *file.last_chunk_mut().unwrap() = size.to_le_bytes();
    file
}

#[test]
fn an_expanding_file_is_refused_with_its_size_within_an_address_limit() {
    let directory = TestDirectory::new();
    let read_fixture = |name: &str| std::fs::read(get_repository_path("tests/tables").join(name)).unwrap();
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (120000000, 2), }\n";
    let npy = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    for (name, content, expected) in [
        ("rows.csv.gz", gzip("0,0\n0,1\n".repeat(125_000).as_bytes()).repeat(40), "the limit for its"),
        (
            "member.csv.gz",
            with_stated_size(gzip("0,0\n0,1\n".repeat(125_000).as_bytes()).repeat(250), 250_000_000),
            "by its size and first lines",
        ),
        ("wide.libsvm", "0 1:1 999999:1\n".repeat(130).into(), "130000000 cells"),
        ("zeros.npz", make_zip("arr_0.npy", &npy), "240000000 cells"),
        (
            "sparse.mtx",
            "%%MatrixMarket matrix coordinate real general\n30000 30000 1\n1 1 1\n".into(),
            "900000000 cells",
        ),
        ("white.pbm", "P4\n30000 30000\n".into(), "900000000 cells"),
        ("sparse.npz", read_fixture("sparse.npz"), "900000000 cells"),
        ("wide.xlsx", read_fixture("wide.xlsx"), "18022400 cells"),
        ("zeros.parquet", read_fixture("zeros.parquet"), "40000000 cells"),
    ] {
        directory.write(name, content);
        let output =
            directory.run_shell(&format!("ulimit -v 1000000; rheobase train {name} --threads 2 --epochs 1 -o out"));
        let message = get_stderr(&output);
        assert_eq!(output.status.code(), Some(2), "{name}: {message}");
        assert!(message.contains(name) && message.contains(expected), "{message}");
    }
}
