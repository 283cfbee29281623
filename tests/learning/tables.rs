//! Every row and column of a file of examples is accounted for.

use serde_json::json;

use super::program::{TestDirectory, get_repository_path};

/// Twenty rows sorted by class, each after `prefix(row)`.
fn format_rows(prefix: impl Fn(usize) -> String) -> String {
    (0..20).map(|row| format!("{}{},{},{}\n", prefix(row), row % 3, row % 2, ["no", "yes"][row / 10])).collect()
}

#[test]
fn the_index_of_a_data_frame_is_no_input() {
    let directory = TestDirectory::new();
    directory.write("frame.parquet", std::fs::read(get_repository_path("tests/tables/pandas-index.parquet")).unwrap());
    directory.write("frame.csv", format!(",a,b,label\n{}", format_rows(|row| format!("{row},"))));
    directory.write("twice.csv", format!(",Unnamed: 0,a,b,label\n{}", format_rows(|row| format!("{row},{row},"))));
    for data in ["frame.parquet", "frame.csv", "twice.csv"] {
        let report = directory.run_ok(&format!("train {data} --epochs 5 -o out --force"));
        assert!(
            report.contains(&format!("Read {data}: ")) && report.contains("Target column: `label`. Unused"),
            "{report}"
        );
        assert!(directory.read("out/model.toml").contains("columns = [\"a\", \"b\"]"), "{data}");
        directory.run_ok(&format!("predict out {data}"));
    }
}

#[test]
fn a_column_that_numbers_the_rows_needs_a_key() {
    let directory = TestDirectory::new();
    directory.write("bare.csv", format_rows(|row| format!("{row},")));
    directory.write("named.csv", format!("sample_id,a,b,label\n{}", format_rows(|row| format!("{},", 7 * row + 100))));
    for data in ["bare.csv", "named.csv"] {
        directory.assert_rejected(&format!("train {data} -o out"), &[data, "numbers the rows", "--ignore", "--index"]);
        for (flags, expected) in [("--ignore 1", "2 inputs"), ("--index", "2 inputs"), ("--index false", "3 inputs")] {
            assert!(
                directory.run_ok(&format!("train {flags} {data} --epochs 5 -o out --force")).contains(expected),
                "{flags}"
            );
        }
    }
}

#[test]
fn a_label_column_before_the_last_needs_the_key() {
    let directory = TestDirectory::new();
    directory.write("digits.csv", "label,p1,p2\n0,0,1\n1,1,0\n");
    directory.assert_rejected("train digits.csv -o out", &["`target = \"label\"`", "--target"]);
    directory.write("train.csv", "a,b,y\n0,1,0\n1,0,1\n");
    directory.write("test.csv", "y,a,b\n0,0,1\n1,1,0\n");
    assert_eq!(directory.run_json("train train.csv --test test.csv -o out")["test_accuracy"], 1.0);
}

#[test]
fn classes_have_one_spelling() {
    let directory = TestDirectory::new();
    let get_classes =
        |flags: &str| directory.run_json(&format!("train data.csv {flags} -o out --force"))["classes"].clone();
    directory.write("data.csv", "x,class\n0,cafe\u{301}\n1,caf\u{e9}\u{200b}\n5,tea\n");
    assert_eq!(get_classes(""), json!(["café", "tea"]));
    directory.write("data.csv", "x,class\n0,cat\n1,Cat\n5,dog\n");
    directory.assert_rejected("train data.csv -o other", &["line 3", "`Cat` and `cat`", "--names"]);
    assert_eq!(get_classes("--names merge"), json!(["cat", "dog"]));
    assert_eq!(get_classes("--names exact"), json!(["Cat", "cat", "dog"]));
    directory.write("data.csv", "x,class\n0,0\n1,0\n5,1\n6,l\n");
    directory.assert_rejected("train data.csv -o other", &["line 5", "`l` is not a number"]);
    directory.write("data.csv", "name,x,class\na,0,0\nb,5,1\nc,6,1\nTotal,11,2\n");
    directory.assert_rejected("train data.csv --ignore name -o other", &["line 5", "`Total` labels a total", "--skip"]);
    assert_eq!(get_classes("--ignore name --skip Total"), json!(["0", "1"]));
}

#[test]
fn train_and_predict_take_the_keys_of_a_file() {
    let directory = TestDirectory::new();
    directory.write("data.csv", b"0;1\n950;gr\xfcn\n#5;rot\n1.200;rot\n");
    let flags = "--encoding latin1 --decimal comma --comments --header";
    directory.run_ok(&format!("train {flags} data.csv -o out"));
    assert_eq!(directory.run_ok(&format!("predict out data.csv {flags}")), "class\ngrün\nrot\n");
}

#[test]
fn a_libsvm_file_may_omit_the_highest_feature() {
    let directory = TestDirectory::new();
    directory.write("train", "+1 qid:1 1:1 3:0.5\n-1 qid:1 2:1 3:0.5\n");
    directory.write("test", "+1 qid:2 1:1\n-1 qid:2 2:1\n");
    assert_eq!(directory.run_json("train train --test test -o out")["test_accuracy"], 1.0);
    assert_eq!(directory.run_ok("predict out test"), "class\n1\n-1\n");
}

#[test]
fn run_prints_a_line_for_each_file() {
    let directory = TestDirectory::with_model(
        "run.steps = 1\npopulation.p = { model = 'threshold', threshold = 1, units = { file = 'e.csv', columns = [1, 2] } }\n\
         projection.p = { from = 'p', to = 'p', connect.edges.file = 'e.csv' }",
    );
    directory.write("e.csv", "source,target,side\na,b,left\n");
    let expected = "\nRead e.csv: 2 units from `source` and `target` (1 row). Edges from `p` to `p`, with source `source`, \
                    target `target`: 1 excitatory and 0 inhibitory synapses (1 row). Unused columns: `side`.\n";
    let report = directory.run_ok("run net.toml");
    assert!(report.contains(expected), "{report}");
}
