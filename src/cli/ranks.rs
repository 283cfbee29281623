//! The program under `mpirun`: rank 0 does what the arguments say, and the others serve it.

use std::sync::{Arc, OnceLock};

use rheobase::backend::Decomposition;
use rheobase::job::{CheckedRank, CheckedRanks, dismiss, format_bytes, get_peak_memory_by_rank, serve};
use rheobase::mpi;
use rheobase::signal::Communicator;
use rheobase::{Options, Result};
use serde_json::{Value, json};

use super::print::{self, format_count, format_quantity};
use super::signals;

/// A longer table of ranks shows only the first and the largest.
const MAX_TABLE_ROWS: usize = 16;

static COMMUNICATOR: OnceLock<Arc<dyn Communicator>> = OnceLock::new();

/// Calls `lead` on rank 0 only, and returns the exit status. A launcher ends all ranks as soon as one fails, so once
/// they have joined, the others always succeed, and rank 0 reports the error.
pub fn run_on_root_rank(lead: impl FnOnce() -> u8) -> Result<u8> {
    let Some(world) = mpi::join()? else { return Ok(lead()) };
    let exchange = COMMUNICATOR.get_or_init(|| world.exchange());
    if exchange.rank() > 0 {
        serve(exchange, &mut signals::poll_stop_request);
        return Ok(0);
    }
    let status = lead();
    dismiss(&get_default_options());
    Ok(status)
}

/// The default options, on the ranks that were started.
pub fn get_default_options() -> Options {
    Options { ranks: COMMUNICATOR.get().cloned(), ..Options::default() }
}

pub fn get_rank_count() -> usize {
    COMMUNICATOR.get().map_or(1, |ranks| ranks.rank_count())
}

/// `2 threads`, or `4 ranks of 2 threads`.
pub fn format_thread_count(threads: usize) -> String {
    let ranks = if get_rank_count() > 1 { format_quantity(get_rank_count(), "rank") + " of " } else { String::new() };
    ranks + &format_quantity(threads, "thread")
}

/// The peak memory of each rank, in megabytes.
pub struct PeakMemory(Vec<Option<f64>>);

impl PeakMemory {
    pub fn measure() -> Result<Self> {
        Ok(Self(
            get_peak_memory_by_rank(&get_default_options())?
                .into_iter()
                .map(|bytes| Some(bytes? as f64 / 1e6))
                .collect(),
        ))
    }

    pub fn get_max(&self) -> Option<f64> {
        self.0.iter().flatten().copied().reduce(f64::max)
    }

    pub fn extend_json(&self, mut report: Value) -> Value {
        (report["ranks"], report["peak_mb"]) = (json!(self.0.len()), json!(self.get_max()));
        report["peak_mb_by_rank"] = json!(self.0);
        report
    }
}

/// The keys that `check --ranks` adds to its JSON object.
pub fn extend_check_json(mut report: Value, check: &CheckedRanks) -> Value {
    let rank = |it: &CheckedRank| json!({ "units": it.units, "synapses": it.synapses, "threads": it.threads, "memory_mb": it.memory_bytes / 1e6 });
    let (likely, most) = check.sum_exchanged_bytes_per_s();
    report["ranks"] = check.ranks.iter().map(rank).collect();
    report["spread"] = json!(if check.decomposition == Decomposition::Units { "units" } else { "trials" });
    report["exchanges_per_s"] = json!(check.exchanges_per_s);
    (report["exchanged_bytes_per_s"], report["most_exchanged_bytes_per_s"]) =
        (json!(likely.round()), json!(most.round()));
    report["on_one_rank"] = json!(check.colocated_populations);
    report
}

/// The lines that it adds to its text.
pub fn format_check_report(check: &CheckedRanks) -> [String; 3] {
    let ranks = check.ranks.iter().enumerate();
    let largest = ranks.clone().skip(1).max_by(|a, b| a.1.memory_bytes.total_cmp(&b.1.memory_bytes)).map(|it| it.0);
    let shown = ranks.filter(|&(rank, _)| check.ranks.len() <= MAX_TABLE_ROWS || rank == 0 || Some(rank) == largest);
    let row = |(rank, it): (usize, &CheckedRank)| {
        [
            rank.to_string(),
            format_count(it.units),
            format_count(it.synapses),
            format_count(it.threads),
            format_bytes(it.memory_bytes),
        ]
    };
    let mut total = match check.ranks.len() {
        ..=MAX_TABLE_ROWS => String::new(),
        all => format!("Of {}, the others take no more memory than the second shown.\n", format_quantity(all, "rank")),
    };
    let (likely, most) = check.sum_exchanged_bytes_per_s();
    total += &match check.decomposition {
        Decomposition::Trials => {
            "Each rank holds the whole network and runs its own trials, so they exchange no outputs.".into()
        }
        Decomposition::Units => format!(
            "In a simulated second the ranks meet {} and each receives about {} (spikes at {} Hz), or at most {}.",
            format_quantity(check.exchanges_per_s.ceil() as u64, "time"),
            format_bytes(likely),
            CheckedRanks::ASSUMED_RATE_HZ,
            format_bytes(most)
        ),
    };
    let note = |names: &Vec<String>| match &names[..] {
        [name] => format!("note: `{name}` stays on one rank, since its units take turns or compete\n"),
        _ => format!("note: `{}` stay on one rank, since delays of 0 join them\n", names.join("`, `")),
    };
    [
        print::format_table(["rank", "units", "synapses", "threads", "memory"], shown.map(row)),
        total,
        check.colocated_populations.iter().map(note).collect(),
    ]
}
