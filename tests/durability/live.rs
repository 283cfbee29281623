//! A trace that a run is writing can be read, and cannot be replaced.

use std::io::{BufRead, BufReader};
use std::process::Child;

use rheobase::Trace;
use rustix::process::{Pid, Signal, kill_process};

use crate::program::{TestDirectory, get_stderr};
use crate::wait_until;

/// Unit i is on at the steps t with t mod 100 = i, which is 10 Hz.
const RING: &str = r#"
    run = { dt = "1 ms", steps = 50000000 }
    population.ring = { model = "threshold", size = 100, threshold = 1, initial = { default = 0, units = { 0 = 1 } }, record = ["output", "spikes"] }
    projection.shift = { from = "ring", to = "ring", connect = { kernel = [1, 0, 0] }, boundary = "periodic" }
"#;

/// A run that ends with its test.
struct RunningProcess(Child);

impl RunningProcess {
    fn start(directory: &TestDirectory, arguments: &str, trace: &str) -> Self {
        let process = Self(directory.build_command(arguments).spawn().unwrap());
        wait_until(|| Trace::open(directory.path(trace)).is_ok_and(|trace| trace.steps_done[0] > Some(200)));
        process
    }

    fn interrupt(&mut self) {
        kill_process(Pid::from_child(&self.0), Signal::INT).unwrap();
        assert_eq!(self.0.wait().unwrap().code(), Some(130));
    }
}

impl Drop for RunningProcess {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Checks the last 200 steps that a trace had when it was opened.
fn check_ring(trace: &Trace) {
    let (ring, done, mut row_count) = (&trace.populations[0], trace.steps_done[0].unwrap(), 0);
    let check_row = |step, row: &[f64]| {
        assert_eq!(row.iter().position(|&output| output == 1.0), Some(step as usize % 100));
        row_count += 1;
        Ok(())
    };
    trace.each_row_in(ring.output.as_ref().unwrap(), 0, done - 199..u64::MAX, check_row).unwrap();
    assert_eq!((row_count, trace.spike_count(ring).unwrap()), (200, Some(done as usize + 1)));
}

#[test]
fn readers_see_the_committed_steps_of_a_running_trace() {
    let directory = TestDirectory::with_model(RING);
    let mut run = RunningProcess::start(&directory, "run net.toml --checkpoint-every 0", "net.h5");
    let first = Trace::open(directory.path("net.h5")).unwrap();
    assert_eq!(first.is_being_written(), Some(true));
    assert!(directory.run_ok("show net.h5").contains("in progress"));
    directory.run_ok("plot net.h5 -o raster.svg");
    let mut commits = vec![first.steps_done[0]];
    wait_until(|| {
        let latest = Trace::open(directory.path("net.h5")).unwrap();
        [&first, &latest].into_iter().for_each(check_ring);
        commits.push(latest.steps_done[0]);
        commits.dedup();
        commits.len() > 10
    });
    assert!(commits.is_sorted());
    run.interrupt();
    check_ring(&first);
    assert_eq!(directory.list_files(""), ["net.h5", "net.toml", "raster.svg"]);
}

#[test]
fn follow_prints_rates_until_the_run_stops() {
    let directory = TestDirectory::with_model(RING);
    let mut run = RunningProcess::start(&directory, "run net.toml --checkpoint-every 0.1", "net.h5");
    let mut population_decoder = directory.build_command("show net.h5 --follow").spawn().unwrap();
    let split = |line: std::io::Result<String>| Vec::from_iter(line.unwrap().split_whitespace().map(String::from));
    let mut lines = BufReader::new(population_decoder.stdout.take().unwrap()).lines().map(split);
    assert_eq!(lines.next().unwrap(), ["step", "ring", "(Hz)"]);
    let mut rows = Vec::from_iter(lines.by_ref().take(2));
    run.interrupt();
    rows.extend(lines);
    assert!(population_decoder.wait().unwrap().success());
    assert!(rows.iter().all(|row| row[1].parse::<f64>() == Ok(10.0)), "{rows:?}");
    assert_eq!(rows.last().unwrap()[0], directory.run_json("show net.h5")["steps_done"].to_string());
}

#[test]
fn a_trace_that_is_being_written_is_not_replaced() {
    let directory = TestDirectory::with_model(RING);
    let mut run = RunningProcess::start(&directory, "run net.toml --checkpoint-every 0", "net.h5");
    directory.assert_rejected("resume net.h5", &["another program has net.h5 open"]);
    directory.assert_rejected("run net.toml --steps 5 --force", &["another program is writing net.h5"]);
    run.interrupt();

    // The old trace stays until its replacement is complete or stops at a checkpoint.
    let old_bytes = std::fs::read(directory.path("net.h5")).unwrap();
    let mut run =
        RunningProcess::start(&directory, "run net.toml --checkpoint-every 0 --force --seed 9", "net.h5.partial");
    directory.assert_rejected("run net.toml --steps 5 --force", &["another program is writing"]);
    assert!(std::fs::read(directory.path("net.h5")).unwrap() == old_bytes);
    run.interrupt();
    assert_eq!(directory.run_json("show net.h5")["seed"], 9);
    assert_eq!(directory.list_files(""), ["net.h5", "net.toml"]);
}

#[test]
fn a_full_disk_keeps_the_trace_that_force_would_replace() {
    let directory = TestDirectory::with_model(RING);
    directory.run_ok("run net.toml --steps 300");
    let output = directory.run_shell("ulimit -f 1000; rheobase run net.toml --steps 1000000 --force");
    assert!(get_stderr(&output).contains("rheobase resume net.h5.partial"), "{}", get_stderr(&output));
    let old = Trace::open(directory.path("net.h5")).unwrap();
    assert_eq!(old.steps_done, [Some(300)]);
    check_ring(&old);
}

#[test]
fn a_run_whose_trace_was_removed_fails() {
    let directory = TestDirectory::with_model(RING);
    let mut run = RunningProcess::start(&directory, "run net.toml --checkpoint-every 0", "net.h5");
    std::fs::remove_file(directory.path("net.h5")).unwrap();
    assert_eq!(run.0.wait().unwrap().code(), Some(1));
}
