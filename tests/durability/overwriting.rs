//! No command replaces one of its inputs, even with `--force`, or leaves a temporary file.

use std::collections::BTreeMap;

use rustix::process::{Pid, Signal, kill_process};

use crate::program::TestDirectory;
use crate::wait_until;

const MODEL: &str = r#"
    run.steps = 3
    population.a = { model = "threshold", size = 2, threshold = 1 }
    projection.p = { from = "a", to = "a", connect.edges.file = "edges.csv" }
"#;
const EDGES: &str = "source,target\n0,1\n1,0\n";
const EXAMPLES: &str = "x,y,label\n0,0,0\n0,1,0\n1,0,0\n1,1,1\n";

fn read_all_files(directory: &TestDirectory) -> BTreeMap<String, Vec<u8>> {
    directory
        .list_files("")
        .into_iter()
        .map(|name| (name.clone(), std::fs::read(directory.path(&name)).unwrap()))
        .collect()
}

#[test]
fn an_output_in_the_place_of_an_input_is_refused() {
    let directory = TestDirectory::new();
    directory.write("model.toml", MODEL);
    directory.write("edges.csv", EDGES);
    directory.write("examples.csv", EXAMPLES);
    directory.write("summary.csv", EDGES);
    directory.write("swept.toml", MODEL.replace("edges.csv", "summary.csv"));
    std::os::unix::fs::symlink("edges.csv", directory.path("link.svg")).unwrap();
    let before = read_all_files(&directory);
    for arguments in [
        "run model.toml -o model.toml",
        "run model.toml -o ./edges.csv",
        "run model.toml --save .",
        "export model.toml -o .",
        "attractors model.toml --dot model.toml",
        "attractors model.toml --dot edges.csv",
        "plot model.toml -o link.svg",
        "train examples.csv -o trained --log examples.csv",
        "sweep swept.toml --vary seed=1,2 -o .",
    ] {
        directory.assert_rejected(&format!("{arguments} --force"), &["is an input of this command"]);
        assert_eq!(read_all_files(&directory), before, "{arguments}");
    }
    directory.assert_rejected("sweep model.toml --vary seed=1,2 -o . --force", &["summary.csv", "no sweep wrote it"]);
    assert_eq!(read_all_files(&directory), before);
}

#[test]
fn a_table_gives_way_to_an_input_of_its_name() {
    let probe = TestDirectory::new();
    probe.write("examples.csv", EXAMPLES);
    probe.run_ok("train examples.csv -o trained");
    let table = probe.list_files("trained").into_iter().find(|name| name.ends_with(".csv")).unwrap();

    let directory = TestDirectory::new();
    directory.write(&table, EXAMPLES);
    directory.run_ok(&format!("train {table} -o . --force"));
    assert_eq!(directory.read(&table), EXAMPLES);
    assert_eq!(directory.run_ok(&format!("predict model.toml {table}")), probe.run_ok("predict trained examples.csv"));
}

#[test]
fn an_export_beside_its_model_shares_the_models_files() {
    let directory = TestDirectory::with_model(MODEL);
    directory.write("edges.csv", EDGES);
    directory.run_ok("export net.toml -o . --force");
    assert_eq!(directory.list_files(""), ["edges.csv", "model.toml", "net.toml"]);
    assert_eq!(directory.run_json("run model.toml")["synapses"], 2);
}

#[test]
fn a_trained_model_names_its_data_by_a_relative_path() {
    let (directory, moved) = (TestDirectory::new(), TestDirectory::new());
    directory.write("examples.csv", EXAMPLES);
    let script =
        "mkdir project; mv examples.csv project; rheobase train $PWD/project/examples.csv -o $PWD/project/trained";
    assert!(directory.run_shell(script).status.success());
    assert!(directory.read("project/trained/model.toml").contains("\"../examples.csv\""));
    std::fs::rename(directory.path("project"), moved.path("project")).unwrap();
    moved.run_ok("train project/trained/model.toml -o again");
}

#[test]
fn ctrl_c_during_an_export_leaves_nothing() {
    let directory = TestDirectory::with_model(
        "population.a = { model = 'threshold', size = 20000, threshold = 1 }
        projection.p = { from = 'a', to = 'a', connect.fixed_indegree = 5000 }",
    );
    let mut export = directory.build_command("export net.toml -o exported").spawn().unwrap();
    wait_until(|| directory.list_files("").len() > 1);
    kill_process(Pid::from_child(&export), Signal::INT).unwrap();
    assert_eq!(export.wait().unwrap().code(), Some(130));
    assert_eq!(directory.list_files(""), ["net.toml"]);
}
