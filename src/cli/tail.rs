//! `rheobase show --follow`: the activity of a running trace, a line for each commit.

use std::path::Path;
use std::time::Duration;

use rheobase::job::{MeanActivity, measure_interval};
use rheobase::{Result, Trace};

use super::print::{self, BufferedStdout};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MIN_COLUMN_WIDTH: usize = 10;

fn print_line(widths: &[usize], cells: impl IntoIterator<Item = String>) -> Result<()> {
    let mut out = BufferedStdout::new();
    let cells = Vec::from_iter(cells.into_iter().zip(widths).map(|(cell, &width)| format!("{cell:>width$}")));
    out.write(cells.join("  ") + "\n")?;
    out.finish()
}

/// Prints each population's rate, or else its activity, over the newly committed steps, until the run ends or stops.
pub fn follow_trace(path: &Path, mut trace: Trace) -> Result<()> {
    let mut header = Vec::from_iter(["trial", "step"].map(String::from).into_iter().skip((!trace.has_trials).into()));
    header.extend(trace.populations.iter().map(|population| {
        let unit = if population.is_binary && trace.dt_ms.is_some() { " (Hz)" } else { "" };
        print::replace_control_characters(&population.name) + unit
    }));
    let widths = Vec::from_iter(header.iter().map(|name| name.chars().count().max(MIN_COLUMN_WIDTH)));
    print_line(&widths, header)?;
    let mut printed = vec![0; trace.steps_done.len()];
    let mut has_stopped = false;
    loop {
        let done = Vec::from_iter(trace.steps_done.iter().map(|done| done.unwrap_or(0)));
        // Reports only the last of the trials that have advanced.
        if let Some(trial) = done.iter().zip(&printed).rposition(|(done, printed)| done > printed) {
            let steps = printed[trial] + 1..done[trial] + 1;
            let mut cells = Vec::from_iter(trace.has_trials.then(|| trial.to_string()));
            cells.push(done[trial].to_string());
            for population in &trace.populations {
                let MeanActivity { activity, rate_hz } =
                    measure_interval(&trace, population, trial as u32, steps.clone())?;
                cells.push(print::format_optional_number(rate_hz.or(activity)));
            }
            print_line(&widths, cells)?;
        }
        if has_stopped || trace.is_complete() && trace.is_being_written() != Some(true) {
            return Ok(());
        }
        // A writer commits before it ends, so one more read sees all of its steps.
        (printed, has_stopped) = (done, trace.is_being_written() == Some(false));
        std::thread::sleep(if has_stopped { Duration::ZERO } else { POLL_INTERVAL });
        trace = Trace::open(path)?;
    }
}
