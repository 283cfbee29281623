//! The report of `rheobase train`.

use std::path::Path;

use rheobase::Result;
use rheobase::job::{TrainingResult, TrainingTask};
use rheobase::model::{FileRead, Method, Neuron, Scaling, TaskKind, Value};
use rheobase::network::Network;
use rheobase::number::{exact_to_f64, format_exact};
use rheobase::table::ColumnKey;
use rheobase::train::{Score, Separability, StopReason};

use super::print::{self, format_count, format_number, format_quantity, format_seconds};

/// Longer lists are truncated, and larger tables are only written to files.
const MAX_SHOWN_ITEMS: usize = 16;

pub fn print_report(task: &TrainingTask, fitted: &TrainingResult, directory: &Path, as_json: bool) -> Result<()> {
    let model = directory.join("model.toml");
    if as_json {
        return print::write_json(&fitted.to_json(Some(&model)));
    }
    print::write_paragraphs(&[
        format_data_summary(task, fitted),
        format_scaling(task, fitted),
        format_outcome(task, fitted),
        format_weights(task, fitted)?,
        format_scores(fitted),
        format_confusion_matrix(fitted),
        format!("Trained in {}. Wrote {} and training.h5 beside it.", format_seconds(fitted.train_s), model.display()),
    ])
}

fn format_list(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items
        .len()
        .checked_sub(MAX_SHOWN_ITEMS + 1)
        .map_or(String::new(), |more| format!(" and {} more", format_count(more + 1)));
    items.take(MAX_SHOWN_ITEMS).collect::<Vec<_>>().join(", ") + &more
}

fn format_column_name(key: &ColumnKey) -> String {
    match key {
        ColumnKey::Name(name) => name.clone(),
        ColumnKey::Number(number) => number.to_string(),
    }
}

fn format_data_summary(task: &TrainingTask, fitted: &TrainingResult) -> String {
    let examples = &task.examples;
    let columns = match &examples.columns[..] {
        all @ &[ColumnKey::Number(first), _, .., ColumnKey::Number(last)]
            if last.checked_sub(first) == Some(all.len() - 1) =>
        {
            format!("columns {first} to {last}")
        }
        all @ [ColumnKey::Number(_), ..] => format!("columns {}", format_list(all.iter().map(format_column_name))),
        all => format_list(all.iter().map(format_column_name)),
    };
    let test_note = fitted
        .test
        .as_ref()
        .map_or(String::new(), |test| format!(", and {} to test on", format_count(test.example_count)));
    let mut lines = vec![format!("{} to learn from{test_note}.", format_quantity(fitted.example_count, "example"))];
    lines.push(format!("Inputs: {columns}."));
    if !examples.target_names.is_empty() {
        lines.push(format!("Target: {}.", format_list(examples.target_names.iter().cloned())));
    }
    if let Some(kind) = fitted.task {
        let is_inferred = task.train().task.is_none() && matches!(task.train().method, Method::Gradient(_));
        let other = if kind == TaskKind::Regression { TaskKind::Classification } else { TaskKind::Regression };
        let hint = if is_inferred { format!(" (--task {} changes that)", other.get_name()) } else { String::new() };
        lines.push(format!("Task: {}{hint}.", kind.get_name()));
    }
    if let Some(classes) = fitted.model.trained.as_ref().and_then(|trained| trained.classes.as_ref()) {
        lines.push(format!("Classes: {}.", format_list(classes.iter().cloned())));
    }
    lines.extend(fitted.model.files.iter().map(FileRead::summarize));
    [lines, fitted.notes.clone()].concat().join("\n")
}

fn format_scaling(task: &TrainingTask, fitted: &TrainingResult) -> String {
    let Some(scaling) = fitted.model.trained.as_ref().and_then(|trained| trained.scaling.as_ref()) else {
        return String::new();
    };
    let heading = "Each input is scaled to (value − centre) · factor";
    if scaling.centre.len() > MAX_SHOWN_ITEMS {
        return format!("{heading}; [trained] in the model lists both.");
    }
    let row = |(index, key)| {
        [
            format_column_name(key),
            scaling.centre[index as usize].to_string(),
            scaling.factor[index as usize].to_string(),
        ]
    };
    let rows = (0u32..).zip(&task.examples.columns).map(row);
    format!("{heading}:\n{}", print::format_table(["input", "centre", "factor"], rows))
}

fn format_outcome(task: &TrainingTask, fitted: &TrainingResult) -> String {
    let (epochs, is_perceptron) = (format_quantity(fitted.epochs, "epoch"), !fitted.separabilities.is_empty());
    let mut lines = vec![match fitted.stop {
        StopReason::Converged if is_perceptron => format!("Converged after {epochs}: the last had no error."),
        StopReason::Converged => format!("Converged after {epochs}: the loss reached its goal."),
        StopReason::EpochLimit if is_perceptron => format!("Stopped at the limit of {epochs}, without converging."),
        StopReason::EpochLimit => format!("Stopped at the limit of {epochs}."),
        StopReason::Interrupted => format!("Interrupted after {epochs}."),
    }];
    lines.extend(
        fitted.kept_epoch.map(|epoch| format!("Kept the best weights, those of epoch {}.", format_count(epoch))),
    );
    for (name, curve) in fitted.record.curves.iter().filter(|(name, _)| name != "error") {
        if let [first, .., last] = curve[..] {
            lines.push(format!("The mean {name} went from {} to {}.", format_number(first), format_number(last)));
        }
    }
    let output = &fitted.model.populations[task.train().layers.output];
    let are_all_equal = fitted.separabilities.windows(2).all(|pair| pair[0] == pair[1]);
    let separabilities = fitted.separabilities.iter().take(if are_all_equal { 1 } else { usize::MAX });
    for (unit, separability) in separabilities.enumerate().filter(|_| fitted.stop == StopReason::EpochLimit) {
        let subject = match fitted.classes.get(unit) {
            _ if are_all_equal => "The classes are".into(),
            Some(class) => format!("Against the rest, {class} is"),
            None => format!("The classes of unit {} are", output.get_unit_name(unit)),
        };
        lines.push(match separability {
            Separability::Learned => format!("{subject} separable, and learned."),
            Separability::Separable => format!(
                "{subject} separable, but not learned yet. Raise --epochs; a narrow margin can need impractically \
                 many, and another --scale may widen it."
            ),
            Separability::SeparableBeforeRounding => format!(
                "{subject} separable only by a margin that is lost when the inputs are rounded, so more epochs cannot \
                 help. Use --scale none, with inputs of up to 12 digits."
            ),
            Separability::NotSeparable(rows) => {
                let rows: Vec<String> = rows.iter().map(u32::to_string).collect();
                format!("{subject} not separable: no weights get all of rows {} right.", rows.join(", "))
            }
            Separability::Unchecked(reason) => format!("{subject} not checked for separability: {reason}."),
        });
    }
    lines.join("\n")
}

/// The weights and thresholds of a small output layer.
fn format_weights(task: &TrainingTask, fitted: &TrainingResult) -> Result<String> {
    let (model, layers) = (&fitted.model, &task.train().layers);
    let (network, output) = (Network::new(model)?, &model.populations[layers.output]);
    let incoming: Vec<usize> =
        (0..model.projections.len()).filter(|&index| model.projections[index].to == layers.output).collect();
    let synapses: u64 = incoming.iter().map(|&index| network.synapse_count(index)).sum();
    if output.size() > MAX_SHOWN_ITEMS || synapses > 8 * output.size() as u64 {
        return Ok(String::new());
    }
    let is_scaled = incoming.iter().any(|&index| model.get_source_scaling(index).is_some());
    let is_perceptron = matches!(task.train().method, Method::Perceptron { .. });
    let format_value = |stored, unscaled: f64| match (is_perceptron, is_scaled) {
        (true, false) => format_exact(stored),
        (false, false) => format_number(unscaled),
        // A threshold includes the centres of the inputs, which can take up its first digits.
        (_, true) => format!("{unscaled:.5e}").parse().unwrap_or(unscaled).to_string(),
    };
    let threshold = match &output.neuron {
        Neuron::Binary(binary) => &binary.threshold,
        Neuron::Graded(graded) => &graded.threshold,
        _ => &Value::from_integer(0),
    };
    let threshold = network.sample_parameter(layers.output, "threshold", threshold);
    let mut weights = vec![Vec::new(); output.size()];
    let mut threshold_shifts = vec![0.0; output.size()];
    let heading = if is_scaled { "In the data's units:\n" } else { "" };
    for &index in &incoming {
        for synapse in network.collect_synapses(index) {
            let (source, target, weight) =
                (synapse.source as usize, synapse.target as usize, exact_to_f64(synapse.weight));
            // Only a Kohonen map learns with a nonlinear net function. Its weights are points in the input space.
            let as_point =
                || (model.get_source_scaling(index).map_or(weight, |it| it.unscale_value(source, weight)), 0.0);
            let (unscaled, threshold_shift) = model.unscale_weight(index, source, weight).unwrap_or_else(as_point);
            weights[target].push(format_value(synapse.weight, unscaled));
            threshold_shifts[target] += threshold_shift;
        }
    }
    let row = |unit: usize| {
        let unscaled = Scaling::shift_threshold(threshold.get_f64(unit), threshold_shifts[unit]);
        let threshold = task.train().method.is_supervised().then(|| format_value(threshold.get_exact(unit), unscaled));
        [output.get_unit_name(unit), weights[unit].join(", "), threshold.unwrap_or_default()]
    };
    Ok(heading.to_owned() + &print::format_table(["unit", "weights", "threshold"], (0..output.size()).map(row)))
}

fn list_split_scores(fitted: &TrainingResult) -> impl DoubleEndedIterator<Item = (&str, &Score)> {
    [("training", &fitted.train), ("test", &fitted.test)]
        .into_iter()
        .filter_map(|(name, score)| Some((name, score.as_ref()?)))
}

fn format_scores(fitted: &TrainingResult) -> String {
    let row = |(name, score): (&str, &Score)| {
        // Rounds down, so that 100% means no errors.
        let accuracy = score.accuracy().map(|fraction| format!("{:.1}%", (fraction * 1e3 + 1e-9).floor() / 10.0));
        let error = if accuracy.is_none() { format_number(score.rms_error) } else { String::new() };
        let correct_count = score.correct_count.map(format_count).unwrap_or_default();
        [name.into(), format_count(score.example_count), correct_count, accuracy.unwrap_or_default(), error]
    };
    print::format_table(["part", "examples", "right", "accuracy", "rms error"], list_split_scores(fitted).map(row))
}

fn format_confusion_matrix(fitted: &TrainingResult) -> String {
    let Some((name, score)) =
        list_split_scores(fitted).next_back().filter(|_| (1..=MAX_SHOWN_ITEMS).contains(&fitted.classes.len()))
    else {
        return String::new();
    };
    let width = |class: &String| class.chars().count().min(100);
    let label_width = fitted.classes.iter().map(width).max().unwrap_or(0);
    let line = |first: &str, cells: Vec<String>| {
        let widths = fitted.classes.iter().map(|class| width(class).max(score.example_count.to_string().len()));
        cells
            .iter()
            .zip(widths)
            .fold(format!("\n{first:<label_width$}"), |line, (cell, width)| format!("{line}  {cell:>width$}"))
    };
    let rows = fitted.classes.iter().zip(&score.confusion);
    let rows: String = rows.map(|(class, row)| line(class, row.iter().map(usize::to_string).collect())).collect();
    format!("The {name} examples, by true class (rows) and answer (columns):{}{rows}", line("", fitted.classes.clone()))
}
