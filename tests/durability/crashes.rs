//! Kills and power cuts at any write. `RHEOBASE_TEST_CRASHES=all` tries every write instead of a seeded sample.

use std::os::unix::fs::{FileExt, MetadataExt};

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rheobase::{Options, Trace};

use crate::inject_fault;
use crate::program::{Datasets, TestDirectory, assert_datasets_equal};

/// Over 64 chunks of potentials, so that HDF5 splits a node of its index.
const MODEL: &str = r#"
    run.steps = 100
    population.a = { model = "threshold", size = 64, threshold = 0, temperature = 1, record = ["output", "spikes", "potential"] }
"#;
const LAST_STEP: u64 = 8000;
const SECTOR_SIZE: usize = 512;

#[derive(Clone)]
enum Change {
    Write(u64, Vec<u8>),
    Truncate(u64),
    Sync,
}

/// A command that is crashed, and what it gives when left alone.
struct Scenario {
    directory: TestDirectory,
    arguments: String,
    initial_bytes: Option<Vec<u8>>,
    changes: Vec<Change>,
    expected: Datasets,
    expected_digest: String,
}

impl Scenario {
    /// A first run, or the extension of a finished trace.
    fn new(is_extension: bool) -> Self {
        let directory = TestDirectory::with_model(MODEL);
        let summary = directory.run_json(&format!("run net.toml --steps {LAST_STEP} -o whole.h5"));
        let initial_bytes = is_extension.then(|| {
            directory.run_ok("run net.toml");
            std::fs::read(directory.path("net.h5")).unwrap()
        });
        let command = if is_extension { "resume net.h5" } else { "run net.toml" };
        let arguments = format!("{command} --steps {LAST_STEP} --checkpoint-every 0");
        assert!(
            inject_fault(directory.build_command(&arguments), "WRITE_LOG", "log").output().unwrap().status.success()
        );
        Self {
            changes: read_changes(&directory),
            expected: directory.read_datasets("whole.h5"),
            expected_digest: summary["digest"].as_str().unwrap().into(),
            directory,
            arguments,
            initial_bytes,
        }
    }

    fn restore_initial_file(&self) {
        let _ = std::fs::remove_file(self.directory.path("net.h5"));
        self.initial_bytes.iter().for_each(|bytes| self.directory.write("net.h5", bytes));
    }

    /// Puts the file on the disk as it is after some changes.
    fn write_state<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) {
        self.restore_initial_file();
        let file =
            std::fs::File::options().create(true).write(true).truncate(false).open(self.directory.path("net.h5"));
        let file = file.unwrap();
        for change in changes {
            match change {
                Change::Write(offset, bytes) => file.write_all_at(bytes, *offset).unwrap(),
                Change::Truncate(length) => file.set_len(*length).unwrap(),
                Change::Sync => {}
            }
        }
    }

    /// Checks with the HDF5 library alone that the rows up to `steps_done` are right, and counts them.
    fn check_rows(&self) -> usize {
        let found = self.directory.read_datasets("net.h5");
        let row_count = (found["/steps_done"].1[0] + 1.0) as usize;
        let spike_count = self.expected["/spikes/a/steps"].1.partition_point(|&step| step < row_count as f64);
        for (path, count) in [
            ("/populations/a/activity", row_count),
            ("/populations/a/output", 64 * row_count),
            ("/populations/a/potential", 64 * row_count),
            ("/spikes/a/node_ids", spike_count),
            ("/spikes/a/timestamps", spike_count),
        ] {
            assert!(found[path].1[..count] == self.expected[path].1[..count], "{path} in {row_count} rows");
        }
        row_count
    }

    /// Recovers and resumes the file, and returns how many rows it had.
    fn check_recovery(&self, resumes_first: bool) -> usize {
        let path = self.directory.path("net.h5");
        // Before recovery, another reader either refuses the file or gets the right rows.
        let unrecovered_rows = std::fs::read(&path).unwrap().starts_with(b"\x89HDF").then(|| self.check_rows());
        let recovered_rows = (!resumes_first).then(|| {
            let row_count = Trace::open(&path).unwrap().steps_done[0].map_or(0, |done| done as usize + 1);
            assert_eq!(self.check_rows(), row_count);
            row_count
        });
        let summary = rheobase::resume(&path, Some(LAST_STEP), &Options::default()).unwrap();
        assert_eq!(format!("{:016x}", summary.digest), self.expected_digest);
        assert_datasets_equal(&self.directory.read_datasets("net.h5"), &self.expected);
        // Every commit of these runs has a checkpoint.
        assert!(unrecovered_rows.iter().chain(&recovered_rows).all(|&rows| rows == summary.steps_kept as usize));
        assert!(self.initial_bytes.is_none() || summary.steps_kept > 100, "the finished run has lost rows");
        summary.steps_kept as usize
    }

    /// A seeded sample of the indices of changes, and those of one whole commit.
    fn select_crash_points(&self, first: usize, seed: u64) -> Vec<usize> {
        let mut points = Vec::from_iter(first..=self.changes.len());
        if std::env::var("RHEOBASE_TEST_CRASHES").is_err() {
            let last_commit = points.split_off(points.len() - 14);
            points.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
            points.truncate(10);
            points.extend(last_commit);
            points.sort_unstable();
        }
        points
    }
}

/// The logged changes to `net.h5`.
fn read_changes(directory: &TestDirectory) -> Vec<Change> {
    let (log, trace_inode) =
        (std::fs::read(directory.path("log")).unwrap(), directory.path("net.h5").metadata().unwrap().ino());
    let (mut remaining, mut changes) = (&log[..], Vec::new());
    while let Some(header) = remaining.split_off(..32) {
        let [kind, inode, offset, length] =
            std::array::from_fn(|field| u64::from_ne_bytes(header.as_chunks().0[field]));
        let bytes = remaining.split_off(..length as usize).unwrap();
        assert_eq!(inode, trace_inode);
        changes
            .push([Change::Write(offset, bytes.into()), Change::Truncate(offset), Change::Sync][kind as usize].clone());
    }
    changes
}

#[test]
fn a_kill_at_any_write_keeps_every_committed_step() {
    for is_extension in [false, true] {
        let (scenario, mut previous_rows) = (Scenario::new(is_extension), 0);
        for point in scenario.select_crash_points(1, 1) {
            scenario.restore_initial_file();
            inject_fault(scenario.directory.build_command(&scenario.arguments), "EXIT_AT_WRITE", point)
                .output()
                .unwrap();
            // A new trace gets its name with its first commit.
            if scenario.directory.path("net.h5").exists() {
                previous_rows = scenario.check_recovery(point % 3 == 0);
            } else {
                assert_eq!(previous_rows, 0);
            }
        }
    }
}

#[test]
fn a_power_cut_may_drop_tear_and_reorder_unsynced_writes() {
    for is_extension in [false, true] {
        let scenario = Scenario::new(is_extension);
        let is_sync = |change: &Change| matches!(change, Change::Sync);
        let first = if is_extension { 0 } else { scenario.changes.iter().position(is_sync).unwrap() + 1 };
        let mut previous_rows = 0;
        for point in scenario.select_crash_points(first, 2) {
            let issued = &scenario.changes[..point];
            let (durable, unsynced) = issued.split_at(issued.iter().rposition(is_sync).map_or(0, |index| index + 1));
            scenario.write_state(durable);
            let durable_rows =
                Trace::open(scenario.directory.path("net.h5")).unwrap().steps_done[0].map_or(0, |done| done + 1);
            assert!(durable_rows >= previous_rows, "a later crash keeps fewer rows");
            previous_rows = durable_rows;

            let mut rng = Xoshiro256PlusPlus::seed_from_u64(point as u64);
            let mut survivors = Vec::from_iter(unsynced.iter().flat_map(split_into_sectors).filter(|_| rng.random()));
            survivors.shuffle(&mut rng);
            scenario.write_state(durable.iter().chain(&survivors));
            assert!(scenario.check_recovery(point % 3 == 0) as u64 >= durable_rows, "crash point {point}");
        }
        assert_eq!(previous_rows, LAST_STEP + 1, "a run that has ended is durable");
    }
}

fn split_into_sectors(change: &Change) -> Vec<Change> {
    let Change::Write(offset, bytes) = change else { return vec![change.clone()] };
    let (first, rest) = bytes.split_at(bytes.len().min(SECTOR_SIZE - *offset as usize % SECTOR_SIZE));
    let mut end = *offset;
    let write_next = |sector: &[u8]| {
        end += sector.len() as u64;
        Change::Write(end - sector.len() as u64, sector.into())
    };
    [first].into_iter().chain(rest.chunks(SECTOR_SIZE)).map(write_next).collect()
}

#[test]
fn a_resumed_run_never_lowers_steps_done() {
    let directory = TestDirectory::with_model(MODEL);
    let mut run =
        directory.build_command("run net.toml --steps 100000000 --set population.a.record=[]").spawn().unwrap();
    let read_steps_done = || Trace::open(directory.path("net.h5")).ok().and_then(|trace| trace.steps_done[0]);
    crate::wait_until(|| read_steps_done().is_some());
    run.kill().and_then(|()| run.wait()).unwrap();
    // There is no checkpoint yet, so the run starts again from step 0, and commits after every batch.
    let committed = read_steps_done();
    let resume = directory.build_command("resume net.h5 --checkpoint-every 0");
    assert_eq!(inject_fault(resume, "EXIT_AT_WRITE", 40).output().unwrap().status.code(), Some(137));
    assert!(read_steps_done() >= committed);
}

#[test]
fn a_file_system_without_locks_is_no_obstacle() {
    for errno in [37, 524] {
        let directory = TestDirectory::with_model(MODEL);
        directory.run_ok("new learn-and");
        for arguments in [
            "run net.toml",
            "run net.toml --force",
            "resume net.h5 --steps 200",
            "show net.h5",
            "train learn-and.toml -o trained",
            "plot trained -o curves.svg",
            "sweep net.toml --vary seed=1,2 --traces -o swept",
        ] {
            let output = inject_fault(directory.build_command(arguments), "FLOCK_ERRNO", errno).output().unwrap();
            assert!(output.status.success(), "{arguments}: {output:?}");
        }
        assert_eq!(directory.run_json("show net.h5")["steps_done"], 200);
    }
}
