//! Writes drawn numbers as tables, and returns the TOML that reads each back.

use std::io::{BufWriter, Write};

use num_integer::Integer;

use super::directory::ExportDirectory;
use crate::error::Result;
use crate::model::{Model, Population, TomlValue};
use crate::network::Network;
use crate::neurons::ParameterKind;
use crate::number::{FixedPointArray, rescale_numerator};
use crate::table::write::ColumnKind;

const BATCH_ROWS: usize = 1 << 16;

fn get_unit_column_kind(population: &Population) -> ColumnKind {
    population.names.clone().map_or(ColumnKind::INTEGER, ColumnKind::Names)
}

/// One parameter of a population's units.
pub fn write_parameter(
    directory: &mut ExportDirectory,
    model: &Model,
    population: &Population,
    key: &str,
    mut numbers: FixedPointArray,
) -> Result<TomlValue> {
    let unit =
        match (population.neuron.descriptor().find_parameter(key).map(|parameter| parameter.kind), model.run.dt_ms) {
            (Some(ParameterKind::TimeConstant | ParameterKind::Period), Some(_)) => Some(("time_unit", "steps")),
            (Some(ParameterKind::Rate), Some(dt_ms)) => {
                numbers = FixedPointArray::from_exact(
                    &(0..population.size()).map(|unit| numbers.get_exact(unit) / dt_ms).collect::<Vec<_>>(),
                );
                Some(("rate_unit", "kHz"))
            }
            _ => None,
        };
    let units: Vec<i64> = (0..population.size() as i64).collect();
    let numerators: Vec<i64> = (0..population.size()).map(|unit| numbers.numerator(unit)).collect();
    let largest = numerators.iter().map(|numerator| numerator.unsigned_abs()).max().unwrap_or(0);
    let columns = [
        ("unit", get_unit_column_kind(population)),
        (key, ColumnKind::Numbers { denominator: numbers.denominator, largest }),
    ];
    let file = directory.write_table(&format!("{}-{key}", population.name), &columns, |table| {
        table.write_rows(&[&units, &numerators])
    })?;
    let entries = [("file", file.as_str()), ("column", key), ("unit", "unit")].into_iter().chain(unit);
    Ok(TomlValue::from_entries(entries.map(|(key, text)| (key, text.into()))))
}

/// The patterns of a Hebbian projection, one on each line.
pub fn write_patterns(directory: &mut ExportDirectory, name: &str, patterns: &[Vec<bool>]) -> Result<TomlValue> {
    let file = directory.write_file(&format!("{name}-patterns.csv"), |file| {
        let mut out = BufWriter::new(file);
        for pattern in patterns {
            writeln!(out, "{}", pattern.iter().map(|&on| if on { "1" } else { "-1" }).collect::<Vec<_>>().join(","))?;
        }
        out.flush()
    })?;
    Ok(TomlValue::from_entries([("file", file.into()), ("header", false.into())]))
}

/// The properties of a projection's synapses that decide the columns of its table.
pub struct SynapseSummary {
    pub count: u64,
    pub has_zero_delay: bool,
    denominator: i128,
    max_weight_magnitude: f64,
}

impl SynapseSummary {
    pub fn new(network: &Network, projection: usize) -> Self {
        let mut synapse_summary = Self { count: 0, has_zero_delay: false, denominator: 1, max_weight_magnitude: 0.0 };
        network.for_each_synapse(projection, &mut |synapse| {
            let (numer, denom) = synapse.weight.into_raw();
            if synapse_summary.denominator % denom != 0 {
                synapse_summary.denominator = synapse_summary.denominator.lcm(&denom);
            }
            synapse_summary.max_weight_magnitude =
                synapse_summary.max_weight_magnitude.max((numer as f64 / denom as f64).abs());
            synapse_summary.has_zero_delay |= synapse.delay == 0;
            synapse_summary.count += 1;
        });
        synapse_summary
    }
}

/// Writes the synapses of a projection with their final weights, and returns the file's name.
pub fn write_edges(
    directory: &mut ExportDirectory,
    name: &str,
    network: &Network,
    projection: usize,
    synapse_summary: &SynapseSummary,
) -> Result<String> {
    let Model { populations, projections, .. } = &network.model;
    // Weights that are not exact with any 64-bit denominator would be rounded on reading too.
    let finest = crate::number::decimal_denominator(i64::MAX as f64 / 2.0 / synapse_summary.max_weight_magnitude);
    let denominator =
        if synapse_summary.max_weight_magnitude * (synapse_summary.denominator as f64) < i64::MAX as f64 / 2.0 {
            synapse_summary.denominator
        } else {
            finest
        };
    let columns = [
        ("source", get_unit_column_kind(&populations[projections[projection].from])),
        ("target", get_unit_column_kind(&populations[projections[projection].to])),
        (
            "weight",
            ColumnKind::Numbers {
                denominator,
                largest: (synapse_summary.max_weight_magnitude * denominator as f64).ceil() as u64,
            },
        ),
        ("delay", ColumnKind::INTEGER),
    ];
    directory.write_table(name, &columns, |table| {
        let (mut batch, mut written) = (<[Vec<i64>; 4]>::default(), Ok(()));
        let mut write = |batch: &mut [Vec<i64>; 4]| {
            if written.is_ok() {
                written = table.write_rows(&batch.each_ref().map(Vec::as_slice));
            }
            batch.iter_mut().for_each(Vec::clear);
        };
        network.for_each_synapse(projection, &mut |synapse| {
            let weight = rescale_numerator(*synapse.weight.numer(), *synapse.weight.denom(), denominator) as i64;
            let row = [synapse.source.into(), synapse.target.into(), weight, synapse.delay.into()];
            batch.iter_mut().zip(row).for_each(|(column, cell)| column.push(cell));
            if batch[0].len() == BATCH_ROWS {
                write(&mut batch);
            }
        });
        write(&mut batch);
        written
    })
}
