//! Rejects measures that a sweep point cannot compute, regardless of the network's activity.

use super::SweepJob;
use crate::error::Result;
use crate::model::{Measure, Model, Statistic};

pub fn check_measures(model: &Model, work: &SweepJob) -> Result<()> {
    for Measure { name, span, start, stop, bin, what, .. } in &model.measures {
        if !matches!(work, SweepJob::Run { .. }) {
            let message = format!("the measure `{name}` is taken from a run, and this sweep does no runs");
            return Err(span.error(message).help("use --command run, or remove the measures with --set 'measure={}'"));
        }
        let last_step = model.steps()?;
        let step_count = (*stop).min(last_step + 1).saturating_sub(*start);
        if step_count == 0 {
            let message = format!("the measure `{name}` starts at step {start}, but the run ends at step {last_step}");
            return Err(span.error(message).help("lower its `start`, or lengthen the run"));
        } else if matches!(what, Statistic::Synchrony | Statistic::PeakFrequency) && step_count / bin < 2 {
            let message = format!("the measure `{name}` needs two bins of {bin} steps, but covers {step_count} steps");
            return Err(span.error(message).help("lower its `bin`, or lengthen the run"));
        }
    }
    Ok(())
}
