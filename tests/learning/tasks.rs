//! Regression is told from classification, and `task` overrides that.

use serde_json::json;

use super::program::TestDirectory;
use super::*;

type TargetFunction = fn(i64) -> i64;

fn write_function(directory: &TestDirectory, copies: usize, function: TargetFunction) {
    let rows: String = (0..5).map(|x| format!("{x},{}\n", function(x))).collect();
    directory.write("data.csv", rows.repeat(copies));
}

#[test]
fn whole_measurements_are_fitted_as_numbers() {
    let directory = TestDirectory::new();
    directory.write("new.csv", "10\n");
    let cases: [(usize, TargetFunction, &str); 4] = [
        (1, |x| 2 * x, "--rule delta"),
        (1, |x| 2 * x, ""),
        (10, |x| 2 * x, "--rule delta"),
        (1, |x| x + 1, "--rule delta --header false"),
    ];
    for (copies, function, flags) in cases {
        write_function(&directory, copies, function);
        assert!(directory.run_ok(&format!("train data.csv {flags} -o out --force")).contains("Task: regression"));
        let output = directory.run_json("predict out new.csv")["outputs"][0][0].as_f64().unwrap();
        assert_near(&[output], &[function(10) as f64], 0.01);
    }
}

#[test]
fn class_indices_and_repeated_codes_are_classes() {
    let directory = TestDirectory::new();
    let cases: [(usize, TargetFunction); 2] = [(1, |x| 2 * x % 5), (3, |x| 10 * x * x)];
    for (copies, function) in cases {
        write_function(&directory, copies, function);
        let report = directory.run_json("train data.csv --rule delta --epochs 1");
        assert!(report["task"] == "classification" && report["classes"].as_array().unwrap().len() == 5, "{report}");
    }
}

#[test]
fn the_task_key_chooses() {
    let directory = TestDirectory::new();
    write_function(&directory, 1, |x| 2 * x);
    assert_eq!(
        directory.run_json("train data.csv --rule delta --task classification")["classes"],
        json!(["0", "2", "4", "6", "8"])
    );
    directory.write("doses.csv", "0,0.5\n1,1.5\n");
    let report = directory.run_json("train doses.csv --task classification");
    assert!(report["classes"] == json!(["0.5", "1.5"]) && report["train_accuracy"] == 1.0, "{report}");
    directory.write("bits.csv", "0,0\n1,1\n");
    let report = directory.run_json("train bits.csv --task regression");
    assert!(report["task"] == "regression" && report["train_accuracy"].is_null(), "{report}");
}

#[test]
fn a_task_that_the_model_cannot_do_is_refused() {
    let directory = TestDirectory::with_model(&example("backprop"));
    directory.write("words.csv", "0,cat\n1,dog\n");
    directory.write("numbers.csv", "0,0,0.5\n1,1,2.5\n");
    directory.assert_rejected("train words.csv --task regression", &["the targets are words"]);
    directory.assert_rejected("train numbers.csv --task regression --rule perceptron", &["is binary", "`delta`"]);
    directory.assert_rejected("train net.toml --data numbers.csv", &["cannot give the target 2.5", "`linear`"]);
}

#[test]
fn a_rate_with_all_the_digits_of_a_float_trains() {
    let and = layer(2, 1, "data = [[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 1]]\nrate = 0.012345678901234567");
    for start in ["0", "{ uniform = [-1, 1] }"] {
        let fitted = fit(&and, &[&format!("projection.xy.weight={start}")]);
        assert!(fitted.has_converged() && fitted.train.unwrap().correct_count == Some(4));
        assert_eq!(exact_to_f64(fitted.rate), 0.012_345_7);
    }
}

#[test]
fn the_output_directory_is_named_after_the_source_and_never_overwritten() {
    let directory = TestDirectory::with_model(&example("learn-and"));
    for flags in ["", "", "--force"] {
        directory.run_ok(&format!("train net.toml {flags}"));
    }
    assert_eq!(directory.list_files(""), ["net-trained", "net-trained-2", "net.toml"]);
}
