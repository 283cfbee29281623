//! The directory of a trained model.

use std::path::Path;

use super::TrainingResult;
use crate::error::{Error, Result};
use crate::export;
use crate::export::ExportDirectory;
use crate::model::{DetachedTable, Model, ModelDocument, Scaling, TableEditor, TomlValue, Train, Trained};
use crate::network::Network;

pub const CURVES_FILE: &str = "training.h5";

/// Refuses a log that has the name of another output in `directory`.
pub fn check_log_name(log: &Path, directory: &Path) -> Result<()> {
    if ["model.toml", CURVES_FILE].iter().any(|name| directory.join(name) == log) {
        return Err(Error::input(format!("training writes {}", log.display())).help("give the log another name"));
    }
    Ok(())
}

/// Writes the tables and `training.h5`, and returns the text of the model.
pub fn write_trained_model(
    fitted: &TrainingResult,
    train: &Train,
    directory: &mut ExportDirectory,
    path: &Path,
) -> Result<String> {
    let model = &fitted.model;
    let curves = directory.write_file(CURVES_FILE, |_| Ok(()))?;
    fitted.record.save(&directory.staging_path().join(&curves), &path.join(&curves))?;
    let mut document = export::materialize(model, directory, &train.learn)?;
    let network = Network::new(model)?;
    let mut temperatures = Vec::new();
    for &index in &train.layers.order {
        let population = &model.populations[index];
        let mut keys = document.edit_table(&["population", &population.name])?;
        if train.learn_threshold && train.learn.iter().any(|&learns| model.projections[learns].to == index) {
            let thresholds =
                export::write_parameter(directory, model, population, "threshold", network.get_thresholds(index))?;
            keys.set("threshold", thresholds);
        }
        // Without its temperature a unit gives the answers that were reported. Further training finds it in [train].
        temperatures.extend(keys.remove("temperature").map(|temperature| (population.name.clone(), temperature)));
    }
    let learn = list_projection_names(&document, model, &train.learn);
    let old_temperatures = document.get_value(&["train", "temperature"]).and_then(|table| table.list_entries());
    let mut keys = document.edit_table(&["train"])?;
    if !temperatures.is_empty() {
        temperatures.extend(old_temperatures.unwrap_or_default());
        keys.set("temperature", TomlValue::from_entries(temperatures));
    }
    if keys.contains_key("learn") {
        keys.set("learn", learn);
    }
    if let Some(trained) = &model.trained {
        let mut root = document.edit_root();
        root.remove("trained");
        build_trained_table(root.attach_table("trained", DetachedTable::default()), trained, model);
    }
    Ok(document.to_string())
}

/// The exported projection names: a table with several targets has become one for each.
fn list_projection_names(document: &ModelDocument, model: &Model, projections: &[usize]) -> TomlValue {
    let count_targets = |name| {
        let targets = document.get_value(&["projection", name, "to"]).and_then(|to| to.list_elements());
        targets.map_or(1, |targets| targets.len())
    };
    let tables = document.list_keys(&["projection"]).into_iter();
    let names: Vec<&str> = tables.flat_map(|name| std::iter::repeat_n(name, count_targets(name))).collect();
    let indices = (0..model.projections.len()).filter(|index| projections.contains(index));
    TomlValue::from_elements(indices.map(|index| names[index]))
}

fn build_trained_table(mut table: TableEditor, trained: &Trained, model: &Model) {
    table.set("format_version", i64::from(Trained::FORMAT_VERSION));
    table.set("input", &model.populations[trained.input].name);
    table.set("output", &model.populations[trained.output].name);
    if let Some(classes) = &trained.classes {
        table.set("classes", TomlValue::from_wrapped_elements(classes.iter()));
    }
    if !trained.columns.is_empty() {
        table.set("columns", TomlValue::from_wrapped_elements(&trained.columns));
    }
    let scaling = trained.scaling.iter().flat_map(|scaling| [("centre", &scaling.centre), ("factor", &scaling.factor)]);
    for (key, values) in trained.fill.iter().map(|fill| ("fill", fill)).chain(scaling) {
        table.set(key, TomlValue::from_wrapped_elements(values.iter().copied()));
    }
    if let Some(scaling) = trained.scaling.as_ref().filter(|scaling| scaling.decimals != Scaling::MIN_DECIMALS) {
        table.set("decimals", i64::from(scaling.decimals));
    }
}
