//! `rheobase resume`.

use std::path::PathBuf;

use rheobase::Result;
use rheobase::job::{LearnedModelExporter, resume_with};

use super::arguments::{CheckpointArguments, ThreadArguments};
use super::{progress as follow, run};

#[derive(clap::Args)]
pub struct Arguments {
    /// The trace to add to
    trace: PathBuf,
    /// The last step to compute [default: the planned end]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    steps: Option<u64>,
    /// Write the model into this directory as the run ends, with the weights that it has learned
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Save into a directory that holds files
    #[arg(short, long, requires = "save")]
    force: bool,
    #[command(flatten)]
    threads: ThreadArguments,
    #[command(flatten)]
    checkpoints: CheckpointArguments,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: Arguments) -> Result<()> {
    let saver =
        arguments.save.map(|directory| LearnedModelExporter::new(directory, arguments.force, None)).transpose()?;
    let run_options = follow::create_run_options(&arguments.checkpoints);
    let summary = resume_with(&arguments.trace, arguments.steps, &arguments.threads.to_options(), run_options)?;
    run::save_and_report(&summary, saver, arguments.json)
}
