//! Binary formats, limits and damaged files.

use super::*;

#[test]
fn parquet() {
    let table = open("types.parquet").unwrap();
    assert_eq!(ids(&table, "id").unwrap(), ["720575940600000001", "720575940600000002", "720575940600000001"]);
    assert_eq!(ids(&table, "name").unwrap(), ["AVAL", "DA1", "AVAL"]);
    assert_eq!(ids(&table, "unsigned").unwrap(), ["18446744073709551615", "0", "1"]);
    assert_eq!(
        spelled(&table.get_column(&key("single")).unwrap().read_numbers(MissingCellPolicy::Zero).unwrap()),
        "0.1 0.7 0"
    );
    assert_eq!(numbers(&table, "double").unwrap(), "0.1 -2.5 3");
    assert_eq!(numbers(&table, "decimal").unwrap(), "1.25 -0.1 3");
    assert_eq!(numbers(&table, "flag").unwrap(), "1 0 1");
    assert_refused(numbers(&table, "single"), &["row 3, column `single`", "empty"]);
    assert_refused(ids(&table, "float_id"), &["row 1", "lost digits"]);
    assert_refused(numbers(&table, "9"), &["lists"]);
    assert_refused(numbers(&table, "date"), &["dates"]);
}

#[test]
fn npy() {
    assert_eq!(dense(open("fortran.npy")), "0.1 0.2 0.3 4 5 -6");
    let cube = open("cube.npy").unwrap();
    assert_eq!((cube.shape(), cube.column_count()), (&[2, 2, 3][..], 6));
    assert_eq!(numbers(&cube, "5").unwrap(), "4 10");
    assert_refused(open("complex.npy"), &["astype"]);
}

const IDX: &[u8] = &[0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 2, 0, 255, 7, 9];

#[test]
fn idx() {
    assert_eq!(read(gzip(IDX)).unwrap().shape(), [2, 1, 2]);
    assert_eq!(dense(read(IDX)), "0 255 7 9");
    assert_eq!(dense(read([0, 0, 0x0b, 1, 0, 0, 0, 1, 0xff, 0xfe])), "-2");
    assert_refused(read(&IDX[..19]), &["size"]);
}

#[test]
fn workbooks() {
    let sheet = |sheet: &str| {
        Table::read(&fixture("sheets.xlsx"), &ReadOptions { sheet: Some(sheet.into()), ..Default::default() })
    };
    assert_refused(open("sheets.xlsx"), &["`Chemical`, `Damaged`", "sheet = "]);
    assert_refused(sheet("Chemcal"), &["did you mean `Chemical`?"]);
    let table = sheet("chemical").unwrap();
    assert_eq!(ids(&table, "pre").unwrap(), ["AVAL", "AVAR"]);
    assert_eq!(ids(&table, "post").unwrap(), ["12", "13"]);
    assert_eq!(numbers(&table, "weight").unwrap(), "0.3 2");
    assert!(table.format_row_location(1).ends_with("sheets.xlsx, row 5"));
    assert_refused(ids(&sheet("2").unwrap(), "id"), &["row 2", "lost digits"]);
    assert_refused(numbers(&sheet("2").unwrap(), "weight"), &["2020-01-02", "not a number"]);
    assert_eq!(numbers(&open("legacy.xls").unwrap(), "weight").unwrap(), "0.5 -2");
}

#[test]
fn blanks_between_far_cells_take_no_memory() {
    // Filled in, the 16,384 × 1,048,576 cells would be half a terabyte.
    let table = open("far.xlsx").unwrap();
    assert_eq!(table.shape(), [2, 16384]);
    assert!(table.format_row_location(1).ends_with("far.xlsx, row 1048576"));
    assert_refused(open("far.xls"), &["expands past its limit of 268435456 bytes", "far from the table"]);
    let sheet = open("repeats.ods").unwrap();
    assert_eq!(dense(Ok(sheet)), "1 1 2 1 1 2 0 0 3");
    assert_refused(open("far.ods"), &["expands past its limit of 268435456 bytes"]);
}

#[test]
fn images() {
    let picture = open("grey.png").unwrap();
    assert!(picture.is_image() && picture.shape() == [2, 3]);
    assert_eq!(dense(Ok(picture)), "0 0.2 1 1 0.4 1/255");
    assert_eq!(dense(open("white.jpg")), "1 1 1 1 1 1");
    assert_eq!(dense(read("P2\n2 1\n255\n51 255\n")), "0.2 1");
    assert_eq!(ids(&read("P1 P2 1\nP2 P1 2\n").unwrap(), "1").unwrap(), ["P1", "P2"]);
    assert_eq!(numbers(&read("P1 1 P2\nP2 -1 P1\n").unwrap(), "2").unwrap(), "1 -1");
}

#[test]
fn limits() {
    let repeated = |start: &[u8], byte, mebibytes| [gzip(start), gzip(&vec![byte; 1 << 20]).repeat(mebibytes)].concat();
    assert_refused(read(repeated(IDX, 0, 300)), &["expands past its limit of 268435456 bytes"]);
    assert_refused(read(repeated(b"a", b'a', 100)), &["a line is longer than 67108864 bytes"]);
    assert_refused(read("1,".repeat(1_000_000)), &["1000001 columns"]);
    assert_refused(read([0, 0, 8, 2, 0, 1, 0, 0, 0, 1, 0, 0]), &["4294967296 cells"]);
    assert_refused(read("1 900000:1\n".repeat(200)), &["180000200 cells", "is 16777216"]);
    assert_refused(read("P5\n60000 60000\n255\n"), &["limit"]);
    assert_refused(read(&gzip(b"1,2\n3,4\n")[..20]), &["cannot read"]);
}

/// `TABLE_MUTATIONS` sets the count of damaged copies of each sample, for a longer search.
#[test]
fn damaged_files_get_errors() {
    let files = [
        "types.parquet",
        "fortran.npy",
        "cube.npy",
        "sheets.xlsx",
        "legacy.xls",
        "repeats.ods",
        "grey.png",
        "white.jpg",
    ];
    let texts = [
        "Title\n# remark\nsource;target;weight\n\"a\";'=b;0,5\nb;é;-2e3\n",
        ",0,1\n0,1/3,\n1,NA,8\n",
        "# a b\n1 2\n3\t4\n",
        "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 1\n2 1 -1\n",
        "%%MatrixMarket matrix array real skew-symmetric\n2 2\n1\n",
        "+1 1:0.5 3:-1\n-1 2:4\n",
        "P2\n2 1\n255\n51 255\n",
    ];
    let samples = files.map(|name| std::fs::read(fixture(name)).unwrap()).into_iter().chain(texts.map(Vec::from));
    let copies = std::env::var("TABLE_MUTATIONS").map_or(300, |count| count.parse().unwrap());
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for sample in samples.chain([IDX.into()]) {
        for _ in 0..copies {
            let mut bytes = sample.clone();
            for _ in 0..rng.random_range(1..5) {
                let (at, other) = (rng.random_range(0..bytes.len()), sample[rng.random_range(0..sample.len())]);
                match rng.random_range(0..4) {
                    0 => bytes[at] = rng.random(),
                    1 => bytes[at] = other,
                    2 => bytes.insert(at, other),
                    _ => drop(bytes.remove(at)),
                }
            }
            let header = [None, None, Some(true), Some(false)][rng.random_range(0..4)];
            let outcome = read_with(bytes, &ReadOptions { header, ..Default::default() }).and_then(|table| {
                for column in (0..table.column_count().min(10)).filter_map(|index| table.get_column_at(index).ok()) {
                    drop((
                        column.read_ids(),
                        column.read_numbers(MissingCellPolicy::Zero),
                        column.read_floats(MissingCellPolicy::Reject),
                    ));
                }
                table.read_matrix()
            });
            assert!(outcome.err().is_none_or(|error| error.fault() == Fault::Input));
        }
    }
}

#[test]
fn a_pnm_sample_is_a_fraction_of_its_maxval() {
    assert_eq!(dense(read("P2\n3 1\n2\n0 1 2\n")), "0 0.5 1");
    assert_eq!(dense(read(b"P5\n2 1\n1000\n\x00\x01\x01\xf4")), "0.001 0.5");
    assert_eq!(dense(read("P3\n2 1\n10\n3 3 3 10 10 10\n")), "0.3 1");
    assert_eq!(dense(read("P1\n2 1\n1 0\n")), "0 1");
}

#[test]
fn a_formula_needs_a_saved_value() {
    assert_refused(open("formula.xlsx").unwrap().read_matrix(), &["row 1, column 3", "no saved value"]);
    assert_eq!(dense(open("formula-saved.xlsx")), "0 1 0 3 0 4 5 6 0");
}

#[test]
fn a_chart_sheet_is_no_table() {
    assert_eq!(numbers(&open("chart.xls").unwrap(), "weight").unwrap(), "0.5");
    assert_eq!(dense(open("chart.xlsb")), "5 6 7 8");
}

#[test]
fn the_index_of_a_parquet_matrix_labels_its_rows() {
    let matrix = open("labelled.parquet").unwrap().read_matrix().unwrap();
    assert_eq!(matrix.row_labels.unwrap(), ["B", "A", "C"]);
    assert_eq!(matrix.column_labels.unwrap(), ["C", "A"]);
    assert_eq!(matrix.values.numerators, [0, 2, 3, 0, 4, 5]);
}

#[test]
fn parquet_has_half_floats_and_byte_array_decimals() {
    use ::parquet::data_type::ByteArrayType;
    use ::parquet::file::writer::SerializedFileWriter;
    assert_eq!(numbers(&open("half.parquet").unwrap(), "half").unwrap(), "0.1 -2.5 2050");

    let schema = ::parquet::schema::parser::parse_message_type("message m { required binary w (DECIMAL(9, 2)); }");
    let mut writer = SerializedFileWriter::new(Vec::new(), schema.unwrap().into(), Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<ByteArrayType>().write_batch(&[vec![0x01, 0x2c].into(), vec![0xf6].into()], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    assert_eq!(numbers(&read(writer.into_inner().unwrap()).unwrap(), "w").unwrap(), "3 -0.1");
}
