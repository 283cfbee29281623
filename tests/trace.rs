//! A trace holds what was run, as the HDF5 library itself reads it.

mod program;

use hdf5::types::VarLenUnicode;
use program::{MIXED_MODEL, TestDirectory, open_trace_copy};
use rheobase::{Model, Options};

/// A ring on which a pattern moves one unit a step, so that every row is known.
fn shifting(model: &str, size: usize, steps: usize, record: &str, on: impl Fn(usize) -> bool) -> String {
    let off = if model == "sign" { -1 } else { 0 };
    let initial: Vec<i8> = (0..size).map(|unit| if on(unit) { 1 } else { off }).collect();
    format!(
        r#"
        run.steps = {steps}
        population.ring = {{ model = "{model}", size = {size}, threshold = 0.5, initial = {initial:?}, record = {record} }}
        projection.shift = {{ from = "ring", to = "ring", connect = {{ kernel = [1, 0, 0] }}, boundary = "periodic" }}
        "#
    )
}

#[test]
fn rasters_are_right_across_words_and_chunks() {
    // Long enough for several chunks where that is quick; one unit in 300 is sparse enough to be deflated.
    for (size, steps, one_in) in
        [(3, 700, 3), (63, 9, 2), (64, 40_000, 3), (65, 40_000, 2), (1000, 3000, 300), (4099, 600, 3)]
    {
        for (model, off) in [("threshold", 0.0), ("sign", -1.0)] {
            let on = |unit: usize| (unit * unit / 5 + unit).is_multiple_of(one_in);
            let directory = TestDirectory::with_model(&shifting(model, size, steps, r#"["output"]"#, on));
            directory.run_ok("run net.toml");
            let (shape, found) = &directory.read_datasets("net.h5")["/populations/ring/output"];
            let expected = |at: usize| if on((at % size + size - at / size % size) % size) { 1.0 } else { off };
            assert_eq!(shape, &[steps + 1, size]);
            assert_eq!((0..found.len()).find(|&at| found[at] != expected(at)), None, "{size} {model} units");
        }
    }
}

#[test]
fn a_sparse_raster_is_deflated() {
    let directory = TestDirectory::with_model(&shifting("threshold", 1024, 1023, r#"["output"]"#, |unit| unit == 0));
    directory.run_ok("run net.toml");
    let stored = open_trace_copy(&directory.path("net.h5")).dataset("populations/ring/output").unwrap().storage_size();
    assert!(stored < 1024 * 1024 / 8 / 4, "{stored} bytes");
}

#[test]
fn selections_keep_the_users_order() {
    let record = r#"[{ what = "output", units = [129, 0, 2], every = 2 }, { what = "potential", units = [3, 1] },
                     { what = "spikes", units = [4, 2] }]"#;
    let directory =
        TestDirectory::with_model(&shifting("threshold", 130, 4, &record.replace('\n', ""), |unit| unit == 0));
    directory.run_ok("run net.toml");
    let contents = directory.read_datasets("net.h5");
    let numbers = |path: &str| contents[path].1.iter().map(|&number| number as u8).collect::<Vec<_>>();
    assert_eq!(numbers("/populations/ring/output_units"), [129, 0, 2]);
    assert_eq!(numbers("/populations/ring/output"), [0, 1, 0, 0, 0, 1, 0, 0, 0]);
    assert_eq!(numbers("/populations/ring/potential")[2..], [0, 1, 0, 0, 1, 0, 0, 0]);
    assert_eq!((numbers("/spikes/ring/steps"), numbers("/spikes/ring/node_ids")), (vec![2, 4], vec![2, 4]));
}

#[test]
fn a_trace_and_a_recording_hold_the_same() {
    let graded = r#"
        [population.smooth]
        model = "tanh"
        size = 67
        record = [{ what = "output", units = [66, 1], every = 4 }, "potential"]
        [projection.blur]
        from = "spins"
        to = "smooth"
        connect = { fixed_indegree = 3 }
    "#;
    let text = MIXED_MODEL.replace("seed = 5", "trials = 5") + graded;
    let recording = rheobase::record(&Model::parse(&text).unwrap(), &Options::default()).unwrap();
    let directory = TestDirectory::with_model(&text);
    directory.run_ok("run net.toml");
    let contents = directory.read_datasets("net.h5");
    for name in ["drive", "cells", "spins", "readout", "smooth"] {
        let trials = || (0..5).map(|trial| recording.trial(trial, name));
        let stored =
            |what| contents.get(&format!("/populations/{name}/{what}")).into_iter().flat_map(|found| found.1.clone());
        let as_stored = |&value: &f64| if name == "smooth" { f64::from(value as f32) } else { value };
        assert!(stored("activity").eq(trials().flat_map(|it| it.activity.clone())), "{name}");
        assert!(stored("output").eq(trials().flat_map(|it| it.output.concat()).map(f64::from)), "{name}");
        assert!(stored("potential").eq(trials().flat_map(|it| it.potential.iter().flatten().map(as_stored))), "{name}");
    }
    let of_trial = |trial| {
        recording.trial(trial, "cells").spikes.iter().map(move |&(step, unit)| [step, unit.into(), trial as u64])
    };
    let mut spikes: Vec<_> = (0..5).flat_map(of_trial).collect();
    spikes.sort_unstable();
    assert!(spikes.len() > 100);
    for (column, name) in ["steps", "node_ids", "trials"].into_iter().enumerate() {
        assert!(
            spikes.iter().map(|spike| spike[column] as f64).eq(contents[&format!("/spikes/cells/{name}")].1.clone())
        );
    }
}

#[test]
fn a_run_of_no_steps_holds_the_initial_state() {
    let directory = TestDirectory::with_model(&shifting("sign", 3, 0, r#"["output"]"#, |unit| unit == 1));
    assert!(directory.run_json("run net.toml")["populations"]["ring"]["activity"].is_null());
    assert_eq!(directory.read_datasets("net.h5")["/populations/ring/output"], (vec![1, 3], vec![-1.0, 1.0, -1.0]));
}

#[test]
fn a_value_that_is_not_finite_stops_the_run_and_leaves_its_start() {
    let directory = TestDirectory::with_model(
        r#"
        run.steps = 1000
        population.cell = { model = "linear", size = 1, initial = 1 }
        projection.double = { from = "cell", to = "cell", connect = "one_to_one", weight = 2 }
        "#,
    );
    directory.assert_rejected("run net.toml", &["128"]);
    assert_eq!(directory.run_json("show net.h5")["complete"], false);
    assert!(directory.run_ok("show net.h5 --csv cell").starts_with("step,0\n0,1\n"));
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let directory = TestDirectory::with_model(MIXED_MODEL);
    directory.run_ok("run net.toml");
    let create = |name, format: &str, version: u32| {
        let file = hdf5::File::with_options()
            .with_fapl(|access| access.core_filebacked(true))
            .create(directory.path("open"))
            .unwrap();
        file.new_attr::<VarLenUnicode>()
            .create("format")
            .unwrap()
            .write_scalar(&format.parse::<VarLenUnicode>().unwrap())
            .unwrap();
        file.new_attr::<u32>().create("format_version").unwrap().write_scalar(&version).unwrap();
        drop(file);
        // A copy has no lock that a program started by another test could have inherited.
        std::fs::copy(directory.path("open"), directory.path(name)).unwrap();
        std::fs::remove_file(directory.path("open")).unwrap();
    };
    create("foreign.h5", "nwb", 1);
    create("newer.h5", "rheobase-trace", 2);
    create("hollow.h5", "rheobase-trace", 1);
    let whole = std::fs::read(directory.path("net.h5")).unwrap();
    directory.write("cut.h5", &whole[..whole.len() / 2]);
    directory.write("empty.h5", "");
    for command in ["show", "resume"] {
        for (file, words) in [
            ("missing.h5", "cannot read"),
            ("net.toml", "not an HDF5 file"),
            ("empty.h5", "not an HDF5 file"),
            ("foreign.h5", "not a trace"),
            ("newer.h5", "newer release"),
            ("hollow.h5", "damaged"),
            ("cut.h5", "damaged"),
        ] {
            directory.assert_rejected(&format!("{command} {file}"), &[file, words]);
        }
    }
}

#[test]
fn damage_never_crashes_the_reader_or_passes_as_another_raster() {
    let directory = TestDirectory::with_model(&shifting("threshold", 5, 9, r#"["output"]"#, |unit| unit == 0));
    directory.run_ok("run net.toml");
    let (whole, expected) =
        (std::fs::read(directory.path("net.h5")).unwrap(), directory.run_ok("show net.h5 --csv ring"));
    let find = |needle: &[u8]| whole.windows(needle.len()).position(|window| window == needle).unwrap();
    // HDF5's heap of strings, the index of chunks, our header, and the raster's bits.
    let places = [
        (find(b"GCOL"), 96),
        (find(b"TREE"), 64),
        (find(b"\x1f\x8b\x08") + 10, 16),
        (find(&[1, 0, 0, 0, 8, 1, 0]) + 21, 6),
    ];
    for at in places.into_iter().flat_map(|(start, len)| (start..start + len).step_by(3)) {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x40;
        directory.write("bad.h5", bytes);
        let output = directory.build_command("show bad.h5 --csv ring").output().unwrap();
        let is_refused = output.status.code() == Some(2) && program::get_stderr(&output).contains("bad.h5 is damaged");
        assert!(is_refused || output.stdout == expected.as_bytes(), "byte {at}: {output:?}");
    }
}
