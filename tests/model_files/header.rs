//! First rows and comments that could be a header or data.

use super::*;

#[test]
fn pandas_default_header_is_never_an_edge() {
    refused(read_numbered_edges("", "0,1,2\n2,3,5\n"), "`header = true` or `header = false`");
    refused(read_numbered_edges("", "0\t1\n2\t3\n"), "`header = true` or `header = false`");
    assert_eq!(read_numbered_edges("header = true", "0,1,2\n2,3,5\n").unwrap(), "23:5");
    assert_eq!(read_numbered_edges("header = false", "0,1,2\n2,3,5\n").unwrap(), "01:2 23:5");
    assert_eq!(read_numbered_edges("", "0 1 2\n2 3 5\n").unwrap(), "01:2 23:5");
    assert_eq!(read_numbered_edges("", ",0,1,2\n0,2,3,5\n1,2,4,6\n").unwrap(), "23:5 24:6");
    assert_eq!(edges("file = 'data'", "0,1,2\nA,B,5\n").unwrap(), "AB:5");
}

#[test]
fn the_row_count_settles_a_default_header() {
    for data in ["0,1,2\n0,0,3\n4,0,0\n", "0,1,2\n0,1,2\n0,0,3\n4,0,0\n"] {
        let rule = "connect.matrix = { file = 'data', rows = 'target' }";
        let text =
            format!("population.p = {{ model = 'relu', size = 3 }}\nprojection.p = {{ from = 'p', to = 'p', {rule} }}");
        let Rule::Matrix(matrix) = &load(&text, data).unwrap().projections[0].rule else { panic!() };
        assert_eq!(matrix.numerators, [0, 1, 2, 0, 0, 3, 4, 0, 0]);
    }
}

#[test]
fn a_comment_names_the_columns() {
    let expected = "23:0.5@20";
    for data in [
        "# columns = ['i', 'j', 'delay', 'weight']\n2 3 2 0.5\n",
        "# columns = [\"i\", \"j\", \"delay\", \"weight\"]\n# dt = 0.1\n2\t3\t2\t0.5\n",
        "# columns = ['i', 'j', 'delay', 'weight']\n2,3,2,0.5\n",
        "# i j delay weight\n2 3 2 0.5\n",
        "# i j delay weight\n2,3,2,0.5\n",
        "# src,dst,delay,weight\n2 3 2 0.5\n",
        "# made by hand today\n2 3 0.5 2\n",
        "\"source\" \"target\" \"delay\" \"weight\"\n\"7\" 2 3 2 0.5\n",
        "#,source,target,delay,weight\n1,2,3,2,0.5\n",
    ] {
        assert_eq!(read_numbered_edges("time_unit = 'ms'", data).unwrap(), expected, "{data}");
    }
    refused(
        read_numbered_edges("", "# columns = ['i', 'j']\n2 3 0.5\n"),
        "line 1 names 2 columns, but the table has 3",
    );
}

#[test]
fn a_row_that_starts_like_a_comment_needs_the_key() {
    for data in ["source,target,weight\nA,B,1\n#B,C,2\n", "#B,C,2\nA,B,1\n"] {
        refused(edges("file = 'data'", data), "`#B`, which could be a comment or a name");
        assert_eq!(edges("file = 'data', comments = true", data).unwrap(), "AB:1");
    }
    assert_eq!(read_names("columns = [1, 2], comments = false", "#1,#2,5\n#2,a,1\n").unwrap(), "#1 #2 a");
    assert_eq!(read_numbered_edges("", "1,2,5\n#2,3,1\n").unwrap(), "12:5");
}

#[test]
fn a_repeated_header_is_no_row() {
    assert_eq!(read_names("columns = [1, 2]", "source,target\na,b\nsource,target\nb,c\n").unwrap(), "a b c");
}

#[test]
fn a_first_name_like_the_others_is_no_header() {
    refused(read_names("", "cell_a\ncell_b\n"), "`header = true` or `header = false`");
}
