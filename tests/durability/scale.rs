//! Models with very many tables.

use crate::program::TestDirectory;

#[test]
fn show_takes_little_memory_for_each_population() {
    let table = |index| {
        format!(
            "population.p{index} = {{ model = 'threshold', size = 2, threshold = 0, record = ['output', 'spikes'] }}\n"
        )
    };
    let directory = TestDirectory::with_model(&String::from_iter(
        ["run.steps = 3\n".into()].into_iter().chain((0..1500).map(table)),
    ));
    directory.run_ok("run net.toml");
    // With all of its 7,500 datasets open, the trace would take over 400 MB.
    let output = directory.run_shell("ulimit -d 200000; rheobase show net.h5 --json");
    let summary: serde_json::Value = serde_json::from_slice(&output.stdout).expect("show must succeed");
    assert_eq!(summary["populations"]["p1499"]["spikes"], 6);
}

#[test]
fn an_export_keeps_many_projections_in_order() {
    let table = |index| format!("projection.p{index} = {{ from = 'a', to = 'a', connect.fixed_indegree = 1 }}\n");
    let head =
        "run.steps = 3\npopulation.a = { model = 'threshold', size = 9, threshold = 170, initial.bernoulli = 0.5 }\n";
    let directory = TestDirectory::with_model(&String::from_iter([head.into()].into_iter().chain((0..300).map(table))));
    directory.run_ok("export net.toml -o exported");
    let names = directory.run_json("check exported/model.toml")["projections"].as_object().unwrap().clone();
    assert!(names.keys().cloned().eq((0..300).map(|index| format!("p{index}"))));
    assert_eq!(directory.run_json("run exported/model.toml")["digest"], directory.run_json("run net.toml")["digest"]);
}
