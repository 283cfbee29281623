//! What we write, and reading it back.

use super::*;

fn written(format: Format, columns: &[(&str, ColumnKind)], values: &[&[i64]]) -> Vec<u8> {
    let mut writer = TableWriter::new(Vec::new(), format, columns).unwrap();
    writer.write_rows(values).unwrap();
    writer.finish().unwrap()
}

#[test]
fn a_cell_is_never_a_formula() {
    let cases = [("=1+1", "'=1+1"), ("@a", "'@a"), ("+a", "'+a"), ("-1+a", "'-1+a"), ("\t=a", "\"'\t=a\"")];
    for (text, cell) in cases.into_iter().chain([("-1.5", "-1.5"), ("a;=b", "\"a;=b\""), ("AVAL", "AVAL")]) {
        assert_eq!(escape_csv_cell(text), cell);
    }
}

#[test]
fn any_name_reads_back() {
    const LETTERS: [char; 14] = ['a', '1', '=', '-', '\'', '"', ' ', ',', ';', '\t', '\n', '\r', '#', 'é'];
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for _ in 0..500 {
        let mut name = || (0..rng.random_range(1..5)).map(|_| LETTERS[rng.random_range(0..LETTERS.len())]).collect();
        let names: Vec<String> = (0..3).map(|_| name()).collect();
        let kind = ColumnKind::Names(names.clone().into());
        for format in [Format::Csv, Format::Parquet] {
            let bytes = written(format, &[("source", kind.clone()), ("target", kind.clone())], &[&[0, 1, 2][..]; 2]);
            println!("{names:?}");
            let table = read(bytes).unwrap();
            assert_eq!([ids(&table, "source").unwrap(), ids(&table, "target").unwrap()], [&names[..]; 2]);
        }
    }
}

#[test]
fn numbers_read_back_exactly() {
    let kind = |denominator, largest| ColumnKind::Numbers { denominator, largest };
    let long = 1_234_567_890_123_456_789;
    let columns =
        [("n", ColumnKind::INTEGER), ("w", kind(20, 25)), ("third", kind(3, 3)), ("long", kind(100, long as u64))];
    let values: [&[i64]; 4] = [&[7, -8], &[2, -25], &[-1, 3], &[long, 0]];
    let csv = written(Format::Csv, &columns, &values);
    assert_eq!(csv, b"n,w,third,long\n7,0.1,'-1/3,12345678901234567.89\n-8,-1.25,1,0\n");
    for bytes in [csv, written(Format::Parquet, &columns, &values)] {
        let table = read(bytes).unwrap();
        let found = ["n", "w", "third", "long"].map(|name| numbers(&table, name).unwrap());
        assert_eq!(found, ["7 -8", "0.1 -1.25", "-1/3 1", "12345678901234567.89 0"]);
    }
}

#[test]
fn a_long_table_spans_buffers_and_row_groups() {
    let values: Vec<i64> = (0..1_200_000).map(|row| row % 1001).collect();
    for format in [Format::Csv, Format::Parquet] {
        let table = read(written(format, &[("n", ColumnKind::INTEGER)], &[&values])).unwrap();
        assert!(
            table.get_column(&key("n")).unwrap().read_numbers(MissingCellPolicy::Reject).unwrap().numerators == values
        );
    }
}
