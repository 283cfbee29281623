//! Generates a model for a file of examples.

use std::path::Path;

use super::TrainingTask;
use super::task_kind::infer_task_kind;
use crate::error::{Error, Result};
use crate::model::{Labels, Model, ModelDocument, Overrides, TaskKind, TomlValue};
use crate::train::{has_extreme_outliers, list_class_names, list_distinct_labels};

/// What the examples decide about the model.
#[derive(Clone, Copy)]
struct ModelShape {
    examples: usize,
    inputs: usize,
    outputs: usize,
    /// Whether the targets are measurements rather than classes.
    is_regression: bool,
    /// Whether inputs are scaled by their quartiles.
    uses_robust_scaling: bool,
}

/// Reads a file of examples, and makes a layered network for them with `hidden` layers of these sizes.
///
/// Without a `rule`, it is `backprop` if there are hidden layers, else `perceptron`, or `delta` for measurements.
/// The overrides apply to the model's text, in which `train.data` names the file.
pub fn generate_model(
    file: &Path,
    rule: Option<&str>,
    hidden: &[usize],
    overrides: &Overrides,
) -> Result<TrainingTask> {
    let name = file.to_str().ok_or_else(|| Error::input(format!("the name {} is not Unicode", file.display())))?;
    let choose = |is_real| match rule {
        Some(rule) => rule,
        None if !hidden.is_empty() => "backprop",
        None if is_real => "delta",
        None => "perceptron",
    };
    let parse = |shape: ModelShape, overrides: &Overrides| {
        let document = build_document(name, choose(shape.is_regression), hidden, shape)?;
        Model::parse_with(&document.to_string(), "the model for these flags", "", overrides)
    };
    // The first model serves only to read the examples.
    let reads = |set: &&String| ["train.data", "train.missing", "train.task"].iter().any(|key| set.starts_with(key));
    let reading = Overrides { set: overrides.set.iter().filter(reads).cloned().collect(), ..Overrides::default() };
    let mut shape = ModelShape { examples: 1, inputs: 1, outputs: 1, is_regression: false, uses_robust_scaling: false };
    let task = TrainingTask::new(&parse(shape, &reading)?)?;
    let examples = &task.examples;
    (shape.examples, shape.inputs) = (examples.rows.len(), examples.columns.len());
    if let Labels::None = examples.labels {
        shape.outputs = if rule == Some("kohonen") { 10 } else { 1 };
    } else {
        let kind = task.train.task.map_or_else(|| infer_task_kind(examples, rule), Ok)?;
        shape.is_regression = kind == TaskKind::Regression;
        shape.outputs = match &examples.labels {
            &Labels::Numbers(_, width) if shape.is_regression || width > 1 => width,
            // Fractions that were not declared to be classes are refused later, with a remedy.
            labels if task.train.task.is_none() && list_class_names(labels).is_none() => 1,
            labels => list_distinct_labels(labels).map(|names| names.len()).filter(|&count| count > 2).unwrap_or(1),
        };
        shape.uses_robust_scaling = choose(shape.is_regression) == "perceptron" && has_extreme_outliers(examples);
    }
    let model = parse(shape, overrides)?;
    Ok(TrainingTask { train: model.train.clone().unwrap_or(task.train), model, ..task })
}

/// A number with one significant digit.
fn round_to_one_digit(number: f64) -> f64 {
    format!("{number:.0e}").parse().unwrap_or(number)
}

fn format_number(number: f64) -> TomlValue {
    TomlValue::from_digits(&number.to_string())
}

/// The units of a generated layer.
#[derive(Clone, Copy)]
enum LayerKind {
    Threshold,
    Stochastic,
    Logistic,
    Linear,
    Gaussian,
}

fn build_document(file: &str, rule: &str, hidden: &[usize], shape: ModelShape) -> Result<ModelDocument> {
    use LayerKind::*;
    // A linear unit overshoots once the rate passes 2 / |x|².
    let stable_rate =
        vec![("rate", format_number(round_to_one_digit(0.01 / *hidden.last().unwrap_or(&shape.inputs) as f64)))];
    let classification_keys = vec![
        ("batch", (shape.examples / 100).clamp(1, 32).into()),
        ("momentum", 0.9.into()),
        ("loss", "cross_entropy".into()),
        ("goal", 0.005.into()),
    ];
    let (hidden_kind, output_kind, rule_keys) = match rule {
        "delta" | "backprop" if shape.is_regression => (Logistic, Linear, stable_rate),
        "delta" | "backprop" => (Logistic, Logistic, classification_keys),
        "reward" => (Stochastic, Stochastic, Vec::new()),
        "hebb" | "oja" => (Logistic, Linear, stable_rate),
        "kohonen" => (Logistic, Gaussian, Vec::new()),
        _ => (Threshold, Threshold, Vec::new()),
    };
    let mut document = ModelDocument::default();
    document.append_table(&["population", "x"])?.set("model", "input").set("size", shape.inputs);
    let hidden_layers = hidden.iter().enumerate().map(|(index, &size)| (format!("h{}", index + 1), size, hidden_kind));
    let (mut source, mut source_size) = ("x".to_owned(), shape.inputs);
    for (name, size, kind) in hidden_layers.chain([("y".into(), shape.outputs, output_kind)]) {
        let bound = round_to_one_digit((6.0 / (source_size + size) as f64).sqrt()).min(1.0);
        let uniform =
            TomlValue::from_entries([("uniform", TomlValue::from_elements([-bound, bound].map(format_number)))]);
        let initial_value = if matches!(kind, Threshold) && name == "y" { 0_i64.into() } else { uniform };
        let mut population = document.append_table(&["population", &name])?;
        match kind {
            // Fixed hidden units need random thresholds, or every hyperplane would pass through the inputs' centre.
            Threshold => population.set("model", "threshold").set("threshold", initial_value.clone()),
            Stochastic => population.set("model", "threshold").set("threshold", 0_i64).set("temperature", 1_i64),
            Logistic => population.set("model", "logistic"),
            Linear => population.set("model", "linear"),
            Gaussian => population.set("model", "gaussian").set("net", "distance"),
        };
        population.set("size", size);
        let mut projection = document.append_table(&["projection", &format!("{source}-{name}")])?;
        projection.set("from", source).set("to", &name).set("connect", "all_to_all");
        projection.set("weight", initial_value).set("delay", 0_i64);
        (source, source_size) = (name, size);
    }
    let mut train = document.append_table(&["train"])?;
    train.set("rule", rule).set("input", "x").set("output", "y");
    train.set("data", TomlValue::from_entries([("file", file.into())]));
    train.set("scale", if shape.uses_robust_scaling { "robust" } else { "standard" });
    for (key, value) in rule_keys {
        train.set(key, value);
    }
    Ok(document)
}
