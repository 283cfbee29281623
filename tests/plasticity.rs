//! Learned weights in the trace, across `resume`, and in the models that `--save` and `export` write.

mod program;

use program::{MIXED_MODEL, TestDirectory, assert_datasets_equal, open_trace_copy};

/// Drawn synapses onto two targets that learn, one projection that is not recorded, and one without synapses.
const PLASTIC: &str = r#"
    [projection.timing]
    from = "drive"
    to = ["cells", "readout"]
    connect = { fixed_indegree = 4 }
    multapses = true
    weight = { uniform = [0, 0.5] }
    delay = { uniform = ["0.1 ms", "1 ms"] }
    plasticity.stdp = { potentiate = 0.01, depress = 0.02, tau_plus = "2 ms", tau_minus = "3 ms", min = 0, max = 0.5 }
    record = [{ what = "weight", every = 7 }]

    [projection.together]
    from = "spins"
    to = "spins"
    connect = { within = 1 }
    weight = 0
    plasticity.hebb = { rate = "1 / 300", min = -0.2, max = 0.2 }

    [projection.none]
    from = "drive"
    to = "readout"
    connect = { fixed_indegree = 0 }
    plasticity.hebb = { rate = 1, min = 0, max = 1 }
    record = ["weight"]
"#;

fn directory() -> TestDirectory {
    TestDirectory::with_model(&format!("{MIXED_MODEL}{PLASTIC}"))
}

#[test]
fn the_examples_in_the_docs_run() {
    program::check_page("docs/plasticity.md");
}

#[test]
fn the_trace_holds_what_a_recording_holds() {
    let directory = directory();
    directory.run_ok("run net.toml --trials 3");
    let overrides = rheobase::Overrides { trials: Some(3), ..Default::default() };
    let model = rheobase::Model::load_with(directory.path("net.toml"), &overrides).unwrap();
    let (recording, contents) =
        (rheobase::record(&model, &Default::default()).unwrap(), directory.read_datasets("net.h5"));
    let shapes = [("timing/cells", [3, 43, 280]), ("timing/readout", [3, 43, 12]), ("none/readout", [0, 0, 0])];
    assert_eq!(recording.projections.len(), shapes.len());
    for (recorded, (path, shape)) in recording.projections.iter().zip(shapes) {
        let dataset = |name: &str| &contents[&format!("/projections/{path}/{name}")];
        assert_eq!(dataset("weight"), &(shape.to_vec(), recorded.trials.concat().concat()));
        for (at, name) in ["source", "target", "delay"].into_iter().enumerate() {
            let column = recorded.synapses.iter().map(|one| f64::from([one.source, one.target, one.delay][at]));
            assert_eq!(dataset(name).1, column.collect::<Vec<_>>());
        }
        assert!(recorded.synapses.is_sorted_by_key(|synapse| (synapse.target, synapse.source, synapse.delay)));
    }
    let [first, second, _] = &recording.projections[0].trials[..] else { panic!("there are three trials") };
    assert!(first[0] == second[0] && first[42] != second[42], "each trial learns for itself");
    let weight = open_trace_copy(&directory.path("net.h5")).dataset("projections/timing/cells/weight").unwrap();
    assert_eq!(weight.attr("every").unwrap().read_scalar::<u64>().unwrap(), 7);
}

#[test]
fn the_disk_figure_counts_weights() {
    let disk_mb = |every: u32| {
        let set = format!("--set projection.timing.record=[{{what='weight',every={every}}}]");
        directory().run_json(&format!("check net.toml --steps 1000 {set}"))["disk_mb"].as_f64().unwrap()
    };
    assert!((disk_mb(1) - disk_mb(1000) - 999.0 * 292.0 * 8e-6).abs() < 1e-9);
}

#[test]
fn a_run_in_parts_learns_the_same() {
    for trials in ["", "--trials 3"] {
        let directory = directory();
        directory.run_ok(&format!("run net.toml {trials} -o whole.h5 --save whole"));
        directory.run_ok(&format!("run net.toml {trials} --steps 0 -o parts.h5"));
        for (steps, threads) in [(6, 1), (7, 3), (150, 2), (300, 1)] {
            directory.run_ok(&format!("resume parts.h5 --steps {steps} --threads {threads}"));
        }
        directory.run_ok("resume parts.h5 --save parts");
        assert_datasets_equal(&directory.read_datasets("parts.h5"), &directory.read_datasets("whole.h5"));
        assert_eq!(directory.list_files("parts"), directory.list_files("whole"));
        for table in ["timing-cells.csv", "together.csv"] {
            assert_eq!(directory.read(&format!("parts/{table}")), directory.read(&format!("whole/{table}")));
        }
    }
}

#[test]
fn an_export_learns_the_same() {
    let directory = directory();
    directory.run_ok("run net.toml");
    directory.run_ok("export net.toml -o spelled");
    directory.run_ok("run spelled/model.toml");
    let renamed = |path: String| path.replace("timing-cells", "timing").replace("timing-readout", "timing");
    let found =
        directory.read_datasets("model.h5").into_iter().map(|(path, dataset)| (renamed(path), dataset)).collect();
    assert_datasets_equal(&found, &directory.read_datasets("net.h5"));
}

#[test]
fn a_saved_model_starts_where_the_first_trial_ended() {
    let directory = directory();
    assert_eq!(
        directory.run_json("run net.toml --steps 280 --trials 2 --save learned")["saved"][0],
        "learned/model.toml"
    );
    directory.run_ok("run learned/model.toml --steps 0");
    let ended = &directory.read_datasets("net.h5")["/projections/timing/cells/weight"].1[40 * 280..41 * 280];
    let started = &directory.read_datasets("model.h5")["/projections/timing-cells/cells/weight"].1[..280];
    // Synapses of one pair and delay may have changed places.
    let sorted = |weights: &[f64]| {
        let mut weights = weights.to_vec();
        weights.chunks_mut(4).for_each(|onto_one| onto_one.sort_by(f64::total_cmp));
        weights
    };
    assert_eq!(sorted(started), sorted(ended));
}

#[test]
fn a_saved_memory_keeps_the_patterns_that_it_starts_from() {
    let directory = TestDirectory::with_model(
        "run.steps = 1
         population.net = { model = 'sign', size = 3, initial = { pattern = 'memory' } }
         [projection.memory]
         from = 'net'
         to = 'net'
         connect = { hebbian = [[1, 1, -1]] }
         weight = 3
         plasticity.hebb = { rate = 0.5, min = -9, max = 9 }",
    );
    let digest = directory.run_json("run net.toml --save learned")["digest"].clone();
    assert!(directory.read("learned/memory.csv").contains("1,0,1.5,1\n2,0,-1.5,1\n"));
    assert_eq!(directory.run_json("run learned/model.toml")["digest"], digest);
}

#[test]
fn a_directory_that_is_taken_is_refused_before_the_run() {
    let directory = directory();
    directory.run_ok("run net.toml --steps 5 --save learned -o first.h5");
    let before = directory.read("learned/together.csv");
    directory.assert_rejected("run net.toml --save learned", &["learned exists", "--force"]);
    directory.assert_rejected("run net.toml --save net.toml", &["net.toml"]);
    directory.assert_rejected("resume first.h5 --steps 9 --save learned", &["learned exists"]);
    assert_eq!(directory.list_files(""), ["first.h5", "learned", "net.toml"]);
    assert_eq!(directory.run_json("show first.h5")["steps_done"], 5);
    directory.run_ok("resume first.h5 --steps 9 --save learned --force");
    assert_ne!(directory.read("learned/together.csv"), before);
}
