//! The memory, disk space and cores that are available.

pub mod address_space;
mod cgroup;

use std::path::Path;

use serde::{Deserialize, Serialize};
use sysinfo::System;

use crate::error::{Error, Result};

/// The resources of a rank's host, as reported to rank 0.
#[derive(Serialize, Deserialize)]
pub struct Machine {
    pub name: String,
    /// The process's CPU affinity list, and the number of cores that it may use.
    pub cpu_affinity: Option<String>,
    pub core_count: usize,
    pub free_bytes: Option<u64>,
}

impl Machine {
    pub fn detect() -> Self {
        Self {
            name: System::host_name().unwrap_or_default(),
            cpu_affinity: read_process_status("Cpus_allowed_list:"),
            core_count: count_cores(),
            free_bytes: get_shared_available_memory(),
        }
    }
}

/// The memory that this process can still allocate, within its cgroup and resource limits.
pub fn get_available_memory() -> Option<u64> {
    get_shared_available_memory().into_iter().chain(address_space::read_free_bytes()).min()
}

/// The memory that all processes on this host can still allocate together.
pub fn get_shared_available_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let machine = Some(system.available_memory()).filter(|&bytes| bytes > 0);
    machine.into_iter().chain(cgroup::read_free_bytes(Path::new("/"))).min()
}

/// Fails if an array of this size in bytes would not fit in memory.
pub fn check_array_memory(needed: f64, help: &str) -> Result<()> {
    // The query takes longer than reading a small array.
    let free = (needed > 1e7).then(get_available_memory).flatten();
    let Some(free) = free.filter(|&free| needed > free as f64) else { return Ok(()) };
    let (needed, free) = (format_bytes(needed), format_bytes(free as f64));
    Err(Error::input(format!("this array needs {needed} of memory, and {free} is free")).help(help))
}

/// Fails if the file system of a directory has insufficient space for `what`.
pub fn check_disk_space(directory: &Path, needed: f64, what: &str, help: &str) -> Result<()> {
    // Some network and virtual file systems report no size at all.
    let disk = rustix::fs::statvfs(directory).ok().filter(|disk| disk.f_blocks > 0);
    let free = disk.map_or(f64::INFINITY, |disk| disk.f_bavail as f64 * disk.f_frsize as f64);
    if needed <= free {
        return Ok(());
    }
    Err(Error::input(format!(
        "{what} needs about {} of disk, and {} is free",
        format_bytes(needed),
        format_bytes(free)
    ))
    .help(help))
}

/// A field of `/proc/self/status`, on Linux.
fn read_process_status(key: &str) -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(key)?.trim().to_owned()))
}

fn read_status_bytes(key: &str) -> Option<u64> {
    Some(read_process_status(key)?.strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

/// The peak resident memory of this process, if the operating system reports it.
pub fn get_peak_memory() -> Option<u64> {
    read_status_bytes("VmHWM:")
}

/// Formats a size with a decimal prefix: `1.5 GB`.
pub fn format_bytes(bytes: f64) -> String {
    let units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
    let power = ((bytes.max(1.0) * 1.0005).log10() as usize / 3).min(units.len() - 1);
    let number = bytes / 1000f64.powi(power as i32);
    format!("{number:.*} {}", usize::from(power > 0 && number < 99.95), units[power])
}

/// The number of cores that this process may use.
pub fn count_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
