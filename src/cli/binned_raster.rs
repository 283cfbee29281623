//! Renders a run of any size as text: each character's shade is the spike density of a bin of units and steps.

use rheobase::plot::{BinnedRaster, TraceWindow};
use rheobase::{Error, Result, Trace};

use super::print::format_quantity;

const ROWS: usize = 16;
const COLUMNS: usize = 76;
const SHADES: [char; 5] = [' ', '░', '▒', '▓', '█'];

/// A paragraph for each binary population that recorded something in the first trial.
pub fn render_binned_raster(trace: &Trace) -> Result<String> {
    let (window, mut text) = (TraceWindow::new(trace, &[], 0, [None; 2])?, String::new());
    let [first, last] = [0, window.steps.end - 1].map(|step| window.format_time(step));
    let trial = window.describe_trial().map_or(String::new(), |trial| trial + ", ");
    let mut rasters = Vec::new();
    for population in window.populations.iter().filter(|population| population.is_binary) {
        rasters
            .extend(BinnedRaster::read(&window, population, ROWS, COLUMNS)?.map(|binned| (&population.name, binned)));
    }
    let full_scale = BinnedRaster::compute_saturation_level(rasters.iter().map(|(_, binned)| binned));
    for (name, binned) in &rasters {
        let (units, steps) =
            (format_quantity(binned.units_in_row, "unit"), format_quantity(binned.steps_in_column, "step"));
        text += &format!("{name}, {trial}{first} to {last}: {units} a row, {steps} a column\n");
        let shade = |&cell: &f64| SHADES[(4.0 * cell / full_scale).round().clamp(f64::from(cell > 0.0), 4.0) as usize];
        for row in binned.cells.chunks(binned.columns) {
            text += &format!("|{}|\n", String::from_iter(row.iter().map(shade)));
        }
        text.push('\n');
    }
    let empty_error =
        || Error::input("the trace has no spikes or binary outputs").help("`rheobase plot` draws the rest");
    if text.is_empty() { Err(empty_error()) } else { Ok(text) }
}
