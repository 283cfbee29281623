//! Renders a small run as text: one line per unit, one column per step.

use rheobase::trace::{Trace, TracedPopulation};
use rheobase::{Result, Step};

use super::print::format_number;

const MAX_LINES: usize = 80;
const MAX_COLUMNS: usize = 100;

/// A label, and a cell for each step.
type Line = (String, Vec<String>);

/// Renders the first trial's outputs or spikes; empty if they would not fit on a screen.
pub fn render_raster(trace: &Trace) -> Result<String> {
    let Some(&Some(last)) = trace.steps_done.first() else { return Ok(String::new()) };
    let populations: Vec<_> = trace
        .populations
        .iter()
        .filter_map(|population| Some((population, list_recorded_units(population)?)))
        .collect();
    if last >= MAX_COLUMNS as Step || !(1..=MAX_LINES).contains(&populations.iter().map(|(_, units)| units.len()).sum())
    {
        return Ok(String::new());
    }
    let mut lines = Vec::new();
    for (population, units) in populations {
        lines.extend(read_lines(trace, population, &units, last as usize + 1)?);
    }
    let max_cell_width = lines.iter().flat_map(|(_, cells)| cells).map(String::len).max().unwrap_or(1);
    // A long binary raster omits the column gaps, and labels every tenth step.
    let width = if max_cell_width == 1 && last > 30 { 1 } else { 1 + max_cell_width.max(last.to_string().len()) };
    if width * (last as usize + 1) > MAX_COLUMNS {
        return Ok(String::new());
    }
    let ruler = match width {
        1 => (0..=last).step_by(10).map(|step| format!("{step:<10}")).collect(),
        _ => (0..=last).map(|step| step.to_string()).collect(),
    };
    lines.insert(0, (if trace.has_trials { "trial 0, step" } else { "step" }.into(), ruler));
    let margin = lines.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0).min(MAX_COLUMNS);
    let line = |(label, cells): &Line| {
        let cells: String = cells.iter().map(|cell| format!("{cell:>width$}")).collect();
        format!("{label:margin$} {cells}").trim_end().to_owned() + "\n"
    };
    Ok(lines.iter().map(line).collect())
}

/// The recorded units, truncated to one more than `MAX_LINES`.
fn list_recorded_units(population: &TracedPopulation) -> Option<Vec<u32>> {
    let units = population.output.as_ref().map(|output| output.units()).or_else(|| population.spiking_units());
    units.map(|units| units.take(MAX_LINES + 1).collect())
}

fn read_lines(trace: &Trace, population: &TracedPopulation, units: &[u32], steps: usize) -> Result<Vec<Line>> {
    let label = |unit| match (population.size, &population.names) {
        (1, None) => population.name.clone(),
        _ => format!("{}.{}", population.name, population.unit_name(unit)),
    };
    let blank = if population.output.is_some() { " " } else { "." };
    let mut lines: Vec<Line> = units.iter().map(|&unit| (label(unit), vec![blank.into(); steps])).collect();
    if let Some(output) = &population.output {
        trace.each_row(output, 0, |step, row| {
            for ((_, cells), &value) in lines.iter_mut().zip(row) {
                cells[step as usize] = match population.is_binary {
                    true => if value > 0.0 { "#" } else { "." }.into(),
                    false => format_number(value),
                };
            }
            Ok(())
        })?;
    } else {
        trace.each_spike(population, |spike, _| {
            let line = units.iter().position(|&unit| unit == spike.unit && spike.trial == 0);
            if let Some(cell) = line.and_then(|line| lines[line].1.get_mut(spike.step as usize)) {
                *cell = "#".into();
            }
            Ok(())
        })?;
    }
    Ok(lines)
}
