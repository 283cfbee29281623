//! The progress bar of a job, whose callback also forwards stop requests.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rheobase::job::{Progress, RunOptions};

use super::arguments::CheckpointArguments;
use super::signals;

/// A bar that draws only on a terminal.
fn create_progress_bar(progress: Progress, noun: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(&format!("{{wide_bar}} {{percent:>3}}%  {{human_pos}} {noun}, {{eta}} left"));
    let bar = ProgressBar::new(progress.total).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.with_position(progress.done).with_finish(ProgressFinish::AndClear)
}

pub fn create_run_options(checkpoints: &CheckpointArguments) -> RunOptions<'static> {
    RunOptions {
        checkpoint_every: checkpoints.checkpoint_every,
        on_progress: Box::new(create_progress_callback("steps")),
    }
}

/// Returns a callback that shows progress in units of `noun`, and requests a stop after a signal.
pub fn create_progress_callback(noun: &'static str) -> impl FnMut(Progress) -> ControlFlow<()> {
    let (mut started, mut progress_bar) = (None, None);
    move |progress: Progress| {
        if started.get_or_insert_with(Instant::now).elapsed() > Duration::from_millis(300) {
            progress_bar.get_or_insert_with(|| create_progress_bar(progress, noun)).set_position(progress.done);
        }
        if signals::poll_stop_request() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}
