//! A job that does not fit is refused with the figure, and `check` says what a job takes.

use std::process::Output;

use crate::program::{TestDirectory, get_stderr};

const BINARY: &str = r#"model = "threshold", threshold = 1, temperature = 1, initial = { bernoulli = 0.5 }"#;
const LIF: &str = r#"model = "lif", tau = "10 ms", threshold = 15, drive = 14"#;
const GRADED: &str = r#"model = "tanh", initial = { uniform = [0, 1] }, record = []"#;

/// One population with these keys, and a projection onto itself unless `projection` is empty.
fn create_model(run: &str, units: &str, size: u64, projection: &str) -> TestDirectory {
    let mut text = format!("run = {{ {run} }}\npopulation.a = {{ {units}, size = {size} }}\n");
    if !projection.is_empty() {
        text += &format!(r#"projection.p = {{ from = "a", to = "a", {projection} }}"#);
    }
    TestDirectory::with_model(&text)
}

fn run_with_limit(directory: &TestDirectory, limit: &str, arguments: &str) -> Output {
    directory.run_shell(&format!("ulimit {limit}; RUST_BACKTRACE=0 exec rheobase {arguments}"))
}

#[track_caller]
fn assert_refused(output: &Output, expected: &str) {
    assert!(output.status.code() == Some(2) && get_stderr(output).contains(expected), "{}", get_stderr(output));
}

#[track_caller]
fn assert_estimate_is_near_peak(directory: &TestDirectory) {
    let estimate = directory.run_json("check net.toml --threads 2")["memory_mb"].as_f64().unwrap();
    let peak = directory.run_json("run net.toml --threads 2")["peak_mb"].as_f64().unwrap();
    let model = directory.read("net.toml");
    assert!(peak > 100.0, "a peak of {peak} MB is too small to test: {model:.300}");
    assert!((1.0 / 1.5..1.5).contains(&(peak / estimate)), "estimate {estimate} MB, peak {peak} MB: {model:.300}");
}

#[test]
fn two_billion_units_are_refused_within_a_small_address_space() {
    let directory = create_model("steps = 1", BINARY, 2_000_000_000, "connect = { pairwise_bernoulli = 0.02 }");
    assert_refused(&run_with_limit(&directory, "-v 300000", "run net.toml"), "PB of memory");
    let check = run_with_limit(&directory, "-v 300000", "check net.toml");
    assert!(String::from_utf8_lossy(&check.stdout).contains("too little to run it"), "{}", get_stderr(&check));
}

#[test]
fn a_run_under_an_address_limit_succeeds_or_is_refused() {
    let projection = "connect = { fixed_indegree = 400 }, weight = { normal = [0, 1] }";
    let directory = create_model("steps = 1", BINARY, 20_000, projection);
    for (option, thread_count) in [("-v", 2), ("-v", 16), ("-d", 2)] {
        // The first limit that is not refused is the one most likely to abort.
        let run = |megabytes: u32| {
            let arguments = format!("run net.toml --force --threads {thread_count}");
            run_with_limit(&directory, &format!("{option} {megabytes}000"), &arguments)
        };
        let first_limit = if option == "-v" { 100 } else { 20 };
        let mut outputs = (first_limit..400).step_by(4).map(run);
        assert_refused(&outputs.next().unwrap(), "MB of memory");
        let accepted = outputs.find(|output| !get_stderr(output).contains("is free")).unwrap();
        assert!(accepted.status.success(), "ulimit {option}, {thread_count} threads: {}", get_stderr(&accepted));
    }
}

#[test]
fn the_estimate_covers_events_in_flight() {
    let projection =
        |degree, delay| format!("connect = {{ fixed_indegree = {degree} }}, weight = -0.1, delay = {delay}");
    assert_estimate_is_near_peak(&create_model(
        "steps = 1200",
        BINARY,
        1000,
        &projection(20, "{ uniform = [1, 10000] }"),
    ));
    assert_estimate_is_near_peak(&create_model("steps = 300", BINARY, 6000, &projection(20, "{ uniform = [1, 200] }")));
}

#[test]
fn the_estimate_covers_units_and_checkpoints() {
    let timed = r#"dt = "0.1 ms", steps = 4"#;
    let drawn = r#"model = "threshold", threshold = { normal = [0, 1] }, refractory = { uniform = [1, 5] }"#;
    assert_estimate_is_near_peak(&create_model("steps = 4", drawn, 3_000_000, ""));
    assert_estimate_is_near_peak(&create_model(timed, LIF, 5_000_000, ""));
    assert_estimate_is_near_peak(&create_model("steps = 4", GRADED, 7_000_000, ""));
    assert_estimate_is_near_peak(&create_model(timed, &format!("{LIF}, record = ['potential']"), 2_500_000, ""));
}

#[test]
fn the_estimate_covers_trials_and_plasticity() {
    assert_estimate_is_near_peak(&create_model(r#"dt = "0.1 ms", steps = 4, trials = 10000"#, LIF, 10, ""));
    let projection = "connect = { fixed_indegree = 400 }, plasticity.hebb = { rate = 0.25, min = 0, max = 2 }";
    assert_estimate_is_near_peak(&create_model("steps = 4", BINARY, 5000, projection));
}

#[test]
fn the_estimate_covers_many_populations() {
    let populations = (0..1500).map(|index| format!("population.p{index} = {{ {BINARY}, size = 10 }}\n"));
    assert_estimate_is_near_peak(&TestDirectory::with_model(&format!(
        "run.steps = 4\n{}",
        String::from_iter(populations)
    )));
}
