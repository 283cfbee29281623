//! Spellings of the names of units.

use super::*;

#[test]
fn equivalent_spellings_are_one_name() {
    for (first, second, expected) in [
        ("2.0", "2", "2"),
        ("\"2,0\"", "2", "2"),
        ("187", "1.870000000000000000e+02", "187"),
        ("1e+05", "100000", "100000"),
        ("Zu\u{308}rich", "Z\u{fc}rich", "Z\u{fc}rich"),
        ("AV\u{200b}AL", "AVAL\u{feff}", "AVAL"),
        ("a\u{a0}b", "a b", "a b"),
    ] {
        let data = format!("source,target\n{first},{second}\n");
        assert_eq!(read_names("columns = [1, 2]", &data).unwrap(), expected);
        let text = "population.p = { model = 'relu', units = { file = 'data', columns = [1, 2] } }\n\
                    projection.p = { from = 'p', to = 'p', connect.edges.file = 'data' }";
        assert_eq!(format_edges(&load(text, &data).unwrap()), format!("{expected}{expected}:1"));
    }
    assert_eq!(read_names("", "id\n1.0\n1.1\n1.10\n2E5\n").unwrap(), "1.0 1.1 1.10 2E5");
}

#[test]
fn similar_spellings_need_the_key() {
    for (first, second) in
        [("7", "007"), ("AVFL", "avfl"), ("VB01", "VB1"), ("a-b", "a_b"), ("cat", "cat."), ("A1", "Ａ１")]
    {
        let data = format!("name\n{first}\n{second}\n");
        refused(
            read_names("", &data),
            &format!("line 3, column `name`: `{second}` and `{first}` may be two spellings"),
        );
        assert_eq!(read_names("names = 'merge'", &data).unwrap(), first);
        assert_eq!(read_names("names = 'exact'", &data).unwrap(), format!("{first} {second}"));
    }
    refused(edges("file = 'data'", "source,target\nA,b\n"), "`names = \"merge\"`");
    assert_eq!(edges("file = 'data', names = 'merge'", "source,target\nA,b\n").unwrap(), "AB:1");
}

#[test]
fn placeholders_are_no_names() {
    for cell in ["#N/A", "nan", "Total", "2-Sep", "Mar-01", "2020-09-02 00:00:00", "9/2/2020", "02.09.2020"] {
        let data = format!("name,size\nA,1\n{cell},2\n");
        refused(read_names("columns = 1", &data), &format!("line 3, column `name`: `{cell}`"));
        assert_eq!(read_names(&format!("columns = 1, skip = '{cell}'"), &data).unwrap(), "A");
        assert_eq!(read_names("columns = 1, names = 'exact'", &data).unwrap(), format!("A {cell}"));
    }
    refused(read_names("", "name\nA\n#REF!\n"), "error value");
    refused(read_names("", "id\n5\n1.23457E+11\n"), "lost digits");
    assert_eq!(read_names("", "name\ncarry\nsum\nSEPT2\n").unwrap(), "carry sum SEPT2");
}

#[test]
fn totals_of_a_matrix_are_no_units() {
    for label in ["Total", "All"] {
        let data = format!(",A,B,{label}\nA,0,2,2\nB,3,1,4\n{label},3,3,6\n");
        refused(read_names("labels = true", &data), &format!("`skip = [\"{label}\"]`"));
        assert_eq!(read_names(&format!("labels = true, skip = '{label}'"), &data).unwrap(), "A B");
    }
    assert_eq!(read_names("labels = true", ",A,sum\nA,0,2\nsum,1,0\n").unwrap(), "A sum");
}

#[test]
fn where_and_sign_do_not_miss_a_similar_spelling() {
    let data = "source,target,nt\nA,B,GABA\nB,C,gaba\nC,A,ACh\n";
    let sign = "sign = { column = 'nt', values.GABA = -1, default = 1 }";
    for (keys, expected) in [("where.nt = 'GABA'", "AB:1 BC:1"), (sign, "CA:1 AB:-1 BC:-1")] {
        refused(edges(&format!("file = 'data', {keys}"), data), "line 3, column `nt`: `gaba` and `GABA`");
        assert_eq!(edges(&format!("file = 'data', names = 'merge', {keys}"), data).unwrap(), expected);
    }
    let sign = "sign = { file = 'data', unit = 1, column = 2, values.GABA = -1, default = 1 }";
    let keys = format!("file = 'worm.csv', source = 1, target = 2, weight = 'n', {sign}");
    refused(edges(&keys, "cell,nt\nA,ACh\nb,GABA\n"), "did you mean `B`?");
}

#[test]
fn indices_may_be_floats() {
    let data = "0.000000000000000000e+00 7.000000000000000000e+00 2.500000000000000000e-01\n";
    assert_eq!(read_numbered_edges("", data).unwrap(), "07:0.25");
    refused(read_numbered_edges("", "0 2.5 1\n"), "no unit `2.5`");
}
