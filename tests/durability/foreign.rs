//! A trace from someone else is data, and ours tell nothing of this machine.

use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;

use crate::program::{TestDirectory, get_stderr, open_trace_copy};

const MODEL: &str = "run.steps = 3\npopulation.a = { model = 'threshold', units = ['x', 'y'], threshold = 0 }";

/// Changes `net.h5` through a copy in memory, whose lock no program of another test can inherit.
fn edit_trace(directory: &TestDirectory, edit: impl FnOnce(&hdf5::File)) {
    let copy = directory.path("copy.h5");
    std::fs::rename(directory.path("net.h5"), &copy).unwrap();
    edit(&hdf5::File::with_options().with_fapl(|access| access.core_filebacked(true)).open_rw(&copy).unwrap());
    std::fs::copy(&copy, directory.path("net.h5")).unwrap();
}

fn read_header(file: &hdf5::File) -> String {
    let (packed, mut json) = (file.dataset("header").unwrap().read_raw::<u8>().unwrap(), String::new());
    GzDecoder::new(&packed[..]).read_to_string(&mut json).unwrap();
    json
}

fn edit_header(directory: &TestDirectory, edit: impl FnOnce(&mut Value)) {
    edit_trace(directory, |file| {
        let mut header = serde_json::from_str(&read_header(file)).unwrap();
        edit(&mut header);
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(header.to_string().as_bytes()).unwrap();
        file.unlink("header").unwrap();
        file.new_dataset_builder().with_data(&encoder.finish().unwrap()).create("header").unwrap();
    });
}

#[test]
fn external_storage_and_links_are_refused() {
    let edits: [fn(&hdf5::File, &str); 4] = [
        |file, other| drop(file.new_dataset::<i64>().external(other, 0, 8).shape(1).create("steps_done").unwrap()),
        |file, other| file.link_external(other, "steps_done", "steps_done").unwrap(),
        |file, _| file.link_soft("checkpoints/slots", "steps_done").unwrap(),
        |file, _| file.link_hard("populations", "populations/a/cycle").unwrap(),
    ];
    for edit in edits {
        let directory = TestDirectory::with_model(MODEL);
        directory.run_ok("run net.toml");
        directory.run_ok("run net.toml -o other.h5");
        let other_bytes = std::fs::read(directory.path("other.h5")).unwrap();
        edit_trace(&directory, |file| {
            file.unlink("steps_done").unwrap();
            edit(file, directory.path("other.h5").to_str().unwrap());
        });
        for arguments in ["resume net.h5 --steps 9", "show net.h5"] {
            directory.assert_rejected(arguments, &["in net.h5 is", "their own data"]);
        }
        assert!(std::fs::read(directory.path("other.h5")).unwrap() == other_bytes);
    }
}

#[test]
fn resume_refuses_a_network_that_is_drawn_differently() {
    let directory = TestDirectory::with_model(crate::program::MIXED_MODEL);
    directory.run_ok("run net.toml");
    // Another seed stands in for another release of the generator.
    edit_header(&directory, |header| {
        header["origin"]["text"] = header["origin"]["text"].as_str().unwrap().replace("seed = 5", "seed = 6").into();
    });
    directory.assert_rejected("resume net.h5 --steps 400", &["other synapses", "net.h5"]);
}

#[test]
fn control_characters_in_names_are_not_printed() {
    let directory = TestDirectory::with_model(MODEL);
    directory.run_ok("run net.toml");
    let name = "x\u{1b}]0;title\u{7}\u{9b}2J\r";
    edit_header(&directory, |header| {
        (header["populations"][0]["names"][0], header["populations"][0]["model"]) = (name.into(), name.into());
        (header["origin"]["name"], header["origin"]["version"]) = (name.into(), name.into());
        header["origin"]["text"] = format!("# {name}\n{name}").into();
    });
    for options in
        ["", "--csv a", "--by unit", "--by unit --csv a", "--by unit --json", "--json", "--raster", "--follow"]
    {
        let printed = directory.run_ok(&format!("show net.h5 {options}"));
        assert!(
            !printed.contains(|character: char| character.is_control() && character != '\n'),
            "{options}: {printed:?}"
        );
    }
    assert_eq!(directory.run_json("show net.h5")["model"], name);
    let printed = get_stderr(&directory.build_command("resume net.h5").output().unwrap());
    assert!(printed.contains("error") && !printed.contains(['\u{1b}', '\u{7}', '\u{9b}', '\r']), "{printed:?}");
}

#[test]
fn a_trace_holds_relative_paths_and_moves_with_its_project() {
    let (directory, moved) = (TestDirectory::new(), TestDirectory::new());
    let script = "mkdir -p project/models project/runs; cd project/models; rheobase new yeast-cell-cycle
        rheobase run $PWD/yeast-cell-cycle.toml --steps 5 -o $PWD/../runs/net.h5";
    assert!(directory.run_shell(script).status.success());
    let header = read_header(&open_trace_copy(&directory.path("project/runs/net.h5")));
    assert!(!header.contains(directory.path("").file_name().unwrap().to_str().unwrap()), "{header}");
    std::fs::rename(directory.path("project"), moved.path("project")).unwrap();
    assert_eq!(moved.run_json("resume project/runs/net.h5 --steps 12")["steps_kept"], 6);
}
