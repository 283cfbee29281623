//! Delimited text, Matrix Market and LIBSVM.

use super::*;

const PLAIN: &str = "source,target,weight\na,b,0.5\nb,c,-2\n";

#[test]
fn every_way_of_saving_gives_the_same_table() {
    let texts = [
        PLAIN,
        "\u{feff}Source,TARGET,Weight\r\na,b,0.5\r\nb,c,-2",
        "source,target,weight\ra,b,.5\rb,c,−2\r",
        "source;target;weight\na;b;0,5\nb;c;-2\n",
        "sep=;\nsource;target;weight\na;b;0,500\nb;c;-2\n",
        "source\ttarget\tweight\na\tb\t0,5\nb\tc\t-2\n",
        "source|target|weight\na|b|5e-1\nb|c|-2\n",
        "  source  target weight\r\n  a       b         0.5 \r\n  b\tc          -2\r\n",
        "source\ttarget\tweight\na\t\tb\t0.5\nb\t\t\tc\t-2\n",
        " source , target , weight \n a , \"b\" , 0.5\nb, c, -2\n",
        "\"source\",\"target\",\"weight\"\r\n\"a\",\"b\",\"0,5\"\r\n\"b\",\"c\",\"-2\"\r\n",
        "source,target,weight,\na,b,0.5,\nb,c,-2,\n",
        "source,target,weight\na,b,0.5,\nb,c,-2,\n",
        "Synapses of the worm\n\nsource,target,weight\n\na,b,0.5\n,,\n  \nb,c,-2\n\n",
        "Synapses,,\n,,\nsource,target,weight\na,b,0.5\nb,c,-2\n",
        "# made by hand\n# source,target,weight\na,b,0.5\n# and, then, back\nb,c,-2\n",
        "# source target weight\na b 0.5\nb c -2\n",
    ];
    let utf16 = "\u{feff}".encode_utf16().chain(PLAIN.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in texts.map(Vec::from).into_iter().chain([utf16, gzip(PLAIN.as_bytes())]) {
        println!("{:?}", String::from_utf8_lossy(&bytes));
        let table = read(bytes).unwrap();
        assert_eq!(table.shape(), [2, 3]);
        assert_eq!(ids(&table, "source").unwrap(), ["a", "b"]);
        assert_eq!(ids(&table, "2").unwrap(), ["b", "c"]);
        assert_eq!(numbers(&table, "weight").unwrap(), "0.5 -2");
    }
}

#[test]
fn a_first_row_of_data_is_kept() {
    for text in ["a,b,0.5\nb,c,-2", "0,1,0.5\n1,2,-2", "a b 0,5\nb c -2,0", "1;2;0,5\n2;3;-2", "Title\n0,1,.5\n1,2,-2"]
    {
        let table = read(text).unwrap();
        assert_eq!(table.get_column_names().unwrap(), None, "{text}");
        assert_eq!(numbers(&table, "3").unwrap(), "0.5 -2", "{text}");
    }
    assert_eq!(read("a,b\nb,c\n").unwrap().row_count(), 2);
    assert_eq!(read("Title\n1,2\n3,4\n").unwrap().notes(), ["Skipped the title `Title`, up to line 1."]);
}

#[test]
fn a_doubtful_header_is_settled_by_a_name_or_by_the_key() {
    for text in ["x,y\na,b\n", "a,b,oops\nb,c,1\n", "1,2,oops\n3,4,5\n", "0,1\n0.5,0.25\n", ",7,9\n7,,1\n9,1,\n"] {
        assert_refused(
            read(text).unwrap().get_column(&ColumnKey::Number(1)).map(drop),
            &["`header = true` or `header = false`"],
        );
    }
    assert_eq!(ids(&read("x,y\na,b\n").unwrap(), "Y").unwrap(), ["b"]);
    let said = |header| read_with("x,y\na,b\n", &ReadOptions { header: Some(header), ..Default::default() }).unwrap();
    assert_eq!(ids(&said(true), "1").unwrap(), ["a"]);
    assert_eq!(ids(&said(false), "1").unwrap(), ["x", "a"]);
}

#[test]
fn a_separator_can_be_named() {
    let with = |text, separator: &str| {
        read_with(text, &ReadOptions { separator: Some(separator.into()), ..Default::default() })
    };
    assert_eq!(numbers(&with("a:1\nb:2\n", ":").unwrap(), "2").unwrap(), "1 2");
    assert_eq!(numbers(&with("0,5\n1,5\n", "tab").unwrap(), "1").unwrap(), "0.5 1.5");
    assert_refused(with(PLAIN, "::"), &["cannot be a separator"]);
    assert_refused(numbers(&read("x:y\n1:2\n").unwrap(), "y"), &["`x:y`", "`separator`"]);
    assert_refused(read_with(PLAIN, &ReadOptions { sheet: Some("1".into()), ..Default::default() }), &["no effect"]);
}

#[test]
fn ids_stay_text() {
    let table = read("id\n720575940600000001\n007\n720575940600000002\n007\nNA\n").unwrap();
    let column = table.get_column(&key("id")).unwrap().read_ids().unwrap();
    assert_eq!(column.names, ["720575940600000001", "007", "720575940600000002", "NA"]);
    assert_eq!(column.codes, [0, 1, 2, 1, 3]);
    assert_refused(ids(&read("id\n5\n7.20576E+17\n").unwrap(), "id"), &["line 3", "lost digits"]);
}

#[test]
fn many_distinct_ids_keep_their_order() {
    const DISTINCT: usize = 1_100_000;
    let name = |row: usize| format!("{:0width$}", row % DISTINCT, width = 21 + row % 4);
    let text: String = (0..DISTINCT + 10_000).map(|row| name(row) + "\n").collect();
    let ids = read(text).unwrap().get_column_at(0).unwrap().read_ids().unwrap();
    assert!(ids.names.into_iter().eq((0..DISTINCT).map(name)));
    assert!(ids.codes.into_iter().eq((0..DISTINCT as u32).chain(0..10_000)));
}

#[test]
fn errors_name_the_line_and_the_column() {
    let weights = |rows: &str| numbers(&read(format!("Title\r\nname\tweight\r\n\r\na\t1\r\n{rows}"))?, "weight");
    assert_refused(weights("\r\nb\t2\r\nc\t3 mV"), &["line 7, column `weight`: `3 mV` is not a number"]);
    assert_refused(weights("b\t?"), &["line 5", "missing"]);
    assert_refused(weights("b\tinf"), &["line 5", "not a number"]);
    assert_refused(weights("b\t1e19"), &["line 5", "too large"]);
    assert_refused(weights("b\t1,234"), &["line 5", "decimals or thousands"]);
    assert_refused(weights("b\t1,5\nc\t1.234"), &["line 5", "`1,5` has a comma, but `1.234` has a point"]);
    assert_refused(weights("b\t2\nc\t3\t4"), &["line 6 has 3 cells, but the table has 2"]);
    assert_refused(weights("b\t\"2\nc\t3\n"), &["line 5", "never closes"]);
    assert_refused(read("2\n3\n1,2,3\n4,5,6\n7,8,9\n"), &["line 1 has 1 cell"]);
    assert_refused(read("a,b\nb,c,1\nc,d,2\n"), &["line 1 has 2 cells"]);
    assert_refused(read(b"name,size\nZ\xfcrich,1\n"), &["line 2 is not UTF-8"]);
    assert_refused(numbers(&read(PLAIN).unwrap(), "wieght"), &["did you mean `weight`?"]);
    assert_refused(numbers(&read(PLAIN).unwrap(), "4"), &["from 1 to 3"]);
    assert_refused(numbers(&read("w,w\n1,2\n").unwrap(), "w"), &["columns 1 and 2"]);
    for empty in ["", "\n\n", "source,target\n"] {
        assert_refused(read(empty), &["no rows"]);
    }
}

#[test]
fn the_caller_decides_on_missing_values_and_dropped_rows() {
    let table = read("type,w\nS,1.5\nEJ,?\nS,\nS,NA\n").unwrap();
    let column = table.get_column(&key("w")).unwrap();
    assert!(column.is_numeric());
    assert_eq!(column.find_missing_rows(), [1, 2, 3]);
    assert_eq!(column.read_floats(MissingCellPolicy::Zero).unwrap(), [1.5, 0.0, 0.0, 0.0]);
    let kept = column.filter_rows(&[true, false, true, true]);
    assert_refused(kept.read_numbers(MissingCellPolicy::BlankIsZero), &["line 5", "`NA`"]);
}

#[test]
fn digits_beyond_any_denominator_are_rounded_and_flagged() {
    let numbers = read("1\n1e-300\n").unwrap().read_matrix().unwrap().values;
    assert_eq!((spelled(&numbers).as_str(), numbers.is_rounded), ("1 0.000000000000000001", true));
}

#[test]
fn a_matrix_has_labels_and_blanks_for_zero() {
    for text in [",b,a,c\na,1,,\nb,,-2,\n", "pre/post,b,a,c\na,1,0,0\nb,0,-2,0\n", "b a c\na 1 0 0\nb 0 -2 0\n"] {
        let matrix = read(text).unwrap().read_matrix().unwrap();
        assert_eq!(matrix.row_labels.unwrap(), ["a", "b"], "{text}");
        assert_eq!(matrix.column_labels.unwrap(), ["b", "a", "c"]);
        assert_eq!(matrix.values.numerators, [1, 0, 0, 0, -2, 0]);
    }
    assert_eq!(dense(read(",0,1\n0,5,6\n1,7,8\n")), "5 6 7 8");
    assert_eq!(dense(read("1,\n2,\n")), "1 0 2 0");
    assert_refused(read(",a,b\na,1,2\nb,3,x\n").unwrap().read_matrix(), &["line 3, column `b`"]);
    assert_refused(read(",a,b\na,1,2\na,3,4\n").unwrap().read_matrix(), &["line 3", "label `a`"]);
}

#[test]
fn matrix_market() {
    let market = |kind: &str, body: &str| read(format!("%%MatrixMarket matrix {kind}\n% remark\n\n{body}"));
    assert_eq!(dense(market("coordinate real general", "2 3 3\n1 3 .5\n2 1 1\n2 1 2\n")), "0 0 0.5 3 0 0");
    assert_eq!(dense(market("coordinate pattern symmetric", "2 2 2\n1 1\n2 1\n")), "1 1 1 0");
    assert_eq!(dense(market("array integer general", "2 2\n1\n2\n3\n4\n")), "1 3 2 4");
    assert_eq!(dense(market("array real skew-symmetric", "2 2\n7\n")), "0 -7 7 0");
    let large = market("coordinate integer general", "200000 200000 1\n5 200000 3\n").unwrap().read_matrix().unwrap();
    assert_eq!(large.iter_entries().collect::<Vec<_>>(), [(4, 199_999, 3)]);
    assert_refused(large.into_dense(), &["40000000000 cells"]);
    assert_refused(market("coordinate real general", "2 2 1\n0 1 1\n"), &["line 5", "rows 1 to 2"]);
    assert_refused(market("coordinate real general", "2 2 2\n1 1 1\n"), &["announces 2 entries, but has 1"]);
    assert_refused(market("coordinate complex general", ""), &["`real`"]);
}

#[test]
fn libsvm() {
    let table = read("+1 1:0.5 3:-1 \n-1 2:4 # remark\n").unwrap();
    assert_eq!(table.get_column_names().unwrap().unwrap(), ["x1", "x2", "x3", "label"]);
    assert_eq!(dense(Ok(table)), "0.5 0 -1 1 0 4 0 -1");
    assert_eq!(dense(read("1 0:2 1:3\n")), "2 3 1");
    assert_refused(read("1 1:2\n1 2:1 2:1\n"), &["line 2", "rising order"]);
    assert_refused(read("1 4000000000:1\n"), &["limit"]);
}

#[test]
fn the_hash_is_of_the_file() {
    // From FIPS 180-2.
    let table = read_with("abc", &ReadOptions { header: Some(false), ..Default::default() }).unwrap();
    assert_eq!(table.sha256(), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

#[test]
fn a_text_far_past_the_limit_is_refused_from_its_start() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "1,2,3\n".repeat(200_000)).unwrap();
    file.as_file().set_len(1 << 34).unwrap();
    assert_refused(
        rheobase::internals::table::Table::read(file.path(), &Default::default()),
        &["by its size", "1000000000"],
    );
}

#[test]
fn a_matrix_market_banner_may_be_misspelt() {
    for banner in ["%MatrixMarket", "%%matrixmarket", "\n% MatrixMarket"] {
        assert_eq!(dense(read(format!("{banner} matrix coordinate real general\n2 2 1\n1 2 5\n"))), "0 5 0 0");
    }
    let doubled = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 2 5\n2 1 5\n";
    assert_refused(read(doubled), &["row 1, column 2 in both triangles"]);
}

#[test]
fn a_header_of_numbers_is_no_example() {
    assert_eq!(read("400,410,420,label\n1,2,3,a\n4,5,6,b\n").unwrap().get_column_names().unwrap().unwrap()[3], "label");
    assert_eq!(read("400,410,420,label\n1,2,3,0\n4,5,6,1\n").unwrap().row_count(), 2);
    for text in ["400,410,420,fruit\n1,2,3,a\n4,5,6,b\n", "400,410,420\n1,2,3\n4,5,6\n"] {
        assert_refused(read(text).unwrap().get_column_names().map(drop), &["`header = true`"]);
    }
}
