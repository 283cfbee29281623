//! `rheobase bench`.

use std::path::{Path, PathBuf};

use rheobase::Result;
use rheobase::job::{Benchmark, bench};
use serde_json::{Value, json};

use super::arguments::{ModelOptions, create_count_parser};
use super::print::{self, format_number, format_optional_number, format_seconds};
use super::ranks::{PeakMemory, get_rank_count};

#[derive(clap::Args)]
pub struct Arguments {
    /// The model files
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,
    /// How many times to run each
    #[arg(long, value_name = "N", default_value_t = 3, allow_negative_numbers = true, value_parser = create_count_parser(1_000_000))]
    repeat: usize,
    #[command(flatten)]
    options: ModelOptions,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: Arguments) -> Result<()> {
    let mut results = Vec::new();
    for path in &arguments.models {
        let benchmark =
            bench(&arguments.options.load_model(path)?, &arguments.options.threads.to_options(), arguments.repeat)?;
        results.push(BenchmarkResult { path, benchmark, peak_memory: PeakMemory::measure()? });
    }
    if arguments.json {
        return print::write_json(
            &json!({ "results": results.iter().map(BenchmarkResult::to_json).collect::<Vec<_>>() }),
        );
    }
    let header =
        ["model", "threads", "build", "run", "spread", "steps/s", "updates/s", "real-time factor", "peak MB", "digest"];
    print::write_paragraphs(&[print::format_table(header, results.iter().map(BenchmarkResult::format_row))])
}

struct BenchmarkResult<'a> {
    path: &'a Path,
    benchmark: Benchmark,
    peak_memory: PeakMemory,
}

impl BenchmarkResult<'_> {
    fn to_json(&self) -> Value {
        let benchmark = &self.benchmark;
        self.peak_memory.extend_json(json!({
            "model": self.path.to_string_lossy(), "steps": benchmark.steps, "trials": benchmark.trials,
            "units": benchmark.units, "synapses": benchmark.synapses, "threads": benchmark.threads,
            "simd": benchmark.simd, "build_s": benchmark.build_s, "run_s": benchmark.run_s(),
            "run_s_min": benchmark.runs_s.first(), "run_s_max": benchmark.runs_s.last(),
            "steps_per_s": benchmark.steps_per_s(), "updates_per_s": benchmark.updates_per_s(),
            "real_time_factor": benchmark.real_time_factor(), "digest": print::format_digest(benchmark.digest),
        }))
    }

    fn format_row(&self) -> [String; 10] {
        let benchmark = &self.benchmark;
        [
            self.path.display().to_string(),
            if get_rank_count() > 1 {
                format!("{} × {}", get_rank_count(), benchmark.threads)
            } else {
                benchmark.threads.to_string()
            },
            format_seconds(benchmark.build_s),
            format_seconds(benchmark.run_s()),
            format!(
                "{:.0}%",
                100.0 * (benchmark.runs_s[benchmark.runs_s.len() - 1] - benchmark.runs_s[0]) / benchmark.run_s()
            ),
            format_number(benchmark.steps_per_s()),
            format_number(benchmark.updates_per_s()),
            format_optional_number(benchmark.real_time_factor()),
            format_optional_number(self.peak_memory.get_max()),
            print::format_digest(benchmark.digest),
        ]
    }
}
