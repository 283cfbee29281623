//! Decimal marks, thousands separators and encodings.

use rheobase::internals::table::DecimalMark;

use super::*;

fn read_weights(text: &str, decimal: Option<DecimalMark>) -> Result<String> {
    numbers(&read_with(text, &ReadOptions { decimal, ..Default::default() })?, "w")
}

#[test]
fn an_ambiguous_mark_needs_the_key() {
    for text in ["id;w\na;1.200\nb;950\n", "id\tw\na\t1.200\nb\t950\n", "x;w\n0,5;1.200\n1;950\n"] {
        assert_refused(read_weights(text, None), &["line 2, column `w`", "`1.200`", "`decimal = \"comma\"`"]);
        assert_eq!(read_weights(text, Some(DecimalMark::Comma)).unwrap(), "1200 950");
        assert_eq!(read_weights(text, Some(DecimalMark::Point)).unwrap(), "1.2 950");
    }
    for text in ["id;w\na;1,200\nb;950\n", "x;w\n0.5;1,200\n1;950\n"] {
        assert_refused(read_weights(text, None), &["decimals or thousands"]);
        assert_eq!(read_weights(text, Some(DecimalMark::Point)).unwrap(), "1200 950");
    }
}

#[test]
fn the_file_may_show_its_decimal_mark() {
    for text in ["id,w\na,1.200\nb,950\n", "x;w\n0.5;1.200\n1;950\n", "x\tw\n0,5\t1,200\n1\t950\n"] {
        assert_eq!(read_weights(text, None).unwrap(), "1.2 950", "{text}");
    }
}

#[test]
fn thousands_are_read_with_the_key() {
    let text = "id;w\na;-1.234.567,5\nb;1 000\nc;0,25\n";
    assert_refused(read_weights("id,w\na,\"1,200.5\"\n", None), &["thousands separator", "`decimal = "]);
    assert_eq!(read_weights(text, Some(DecimalMark::Comma)).unwrap(), "-1234567.5 1000 0.25");
    assert_refused(read_weights("id;w\na;1.25\n", Some(DecimalMark::Comma)), &["line 2", "another decimal mark"]);
}

#[test]
fn a_legacy_encoding_is_named() {
    let read_encoded = |bytes: &[u8], label: &str| {
        ids(&read_with(bytes, &ReadOptions { encoding: Some(label.into()), ..Default::default() })?, "name")
    };
    assert_refused(read(b"name\nZ\xfcrich\n"), &["line 2", "`encoding = \"windows-1252\"`"]);
    assert_eq!(read_encoded(b"name\nZ\xfcrich\n", "latin1").unwrap(), ["Zürich"]);
    assert_eq!(read_encoded(b"name\n\x90\x5f\x8c\x6f\n", "shift_jis").unwrap(), ["神経"]);
    assert_refused(read_encoded(b"name\na\n", "ebcdic"), &["`ebcdic` is not a known `encoding`"]);
}
