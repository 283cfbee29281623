//! Nothing is lost: not by a crash, not by a command that overwrites, and not by a file from someone else.

mod crashes;
mod foreign;
mod live;
mod memory;
mod overwriting;
#[path = "../program/mod.rs"]
mod program;
mod resume;
mod scale;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// `faults.c`, compiled.
static FAULT_LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("faults.so");
    let mut compiler = Command::new("cc");
    compiler
        .args(["-shared", "-fPIC", "-o"])
        .arg(&library)
        .arg(program::get_repository_path("tests/durability/faults.c"));
    assert!(compiler.status().unwrap().success());
    library
});

/// The program with one of the faults of `faults.c`.
fn inject_fault(mut command: Command, variable: &str, value: impl ToString) -> Command {
    command.env("LD_PRELOAD", &*FAULT_LIBRARY).env(variable, value.to_string());
    command
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "timeout");
        std::thread::sleep(Duration::from_millis(2));
    }
}
