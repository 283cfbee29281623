//! Encodes labels as target outputs, and scores predictions.

use hashbrown::HashMap;

use crate::error::{Error, Result};
use crate::model::{Activation, Labels, Neuron, Population, TaskKind};
use crate::number::{Exact, FixedPointArray, format_exact, to_f64};
use crate::table::Categorical;

/// The results of the output layer, row-major.
#[derive(Default)]
pub(crate) struct Predictions {
    pub outputs: Vec<f32>,
    /// Net input minus threshold.
    pub margins: Vec<f64>,
}

/// The mapping between labels and outputs.
#[derive(Clone, Debug)]
pub(crate) struct TargetEncoding {
    pub unit_count: usize,
    pub classes: Option<Vec<String>>,
    /// The off and on values, if every target is one of them.
    pub levels: Option<[f32; 2]>,
}

/// Evaluation metrics over a set of examples.
#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    /// The number of examples.
    pub example_count: usize,
    /// The number classified correctly, if targets are classes or binary.
    pub correct_count: Option<usize>,
    /// The root of the mean of (d − y)² over examples and units.
    pub rms_error: f64,
    /// For each true class, how often each class was predicted. Empty without classes.
    pub confusion: Vec<Vec<usize>>,
}

impl Score {
    /// The fraction classified correctly.
    pub fn accuracy(&self) -> Option<f64> {
        self.correct_count.map(|correct_count| correct_count as f64 / self.example_count as f64)
    }
}

/// The index of the first of the largest values.
#[inline(always)]
pub(crate) fn argmax<T: PartialOrd + Copy>(values: &[T]) -> usize {
    let first = (0, values[0]);
    values.iter().enumerate().fold(first, |best, (index, &value)| if value > best.1 { (index, value) } else { best }).0
}

fn are_integers(numbers: &FixedPointArray) -> bool {
    numbers.numerators.iter().all(|&numerator| i128::from(numerator) % numbers.denominator == 0)
}

fn are_all_levels(numbers: &FixedPointArray, levels: [f32; 2]) -> bool {
    numbers
        .numerators
        .iter()
        .all(|&numerator| levels.iter().any(|&level| i128::from(numerator) == level as i128 * numbers.denominator))
}

/// The sorted candidate class names: text labels, or the integers of a single column.
pub(crate) fn list_class_names(labels: &Labels) -> Option<Vec<String>> {
    match labels {
        Labels::Numbers(numbers, _) if !are_integers(numbers) => None,
        _ => list_distinct_labels(labels),
    }
}

/// The distinct labels of a single column, sorted.
pub(crate) fn list_distinct_labels(labels: &Labels) -> Option<Vec<String>> {
    match labels {
        Labels::Text(ids) => {
            let mut names = ids.names.clone();
            names.sort();
            Some(names)
        }
        Labels::Numbers(numbers, 1) => {
            let mut numerators = numbers.numerators.clone();
            numerators.sort_unstable();
            numerators.dedup();
            Some(
                numerators
                    .into_iter()
                    .map(|numerator| format_exact(Exact::new(numerator.into(), numbers.denominator)))
                    .collect(),
            )
        }
        _ => None,
    }
}

/// Rejects `targets` outside the output range of graded units.
fn check_reachable(output: &Population, targets: &FixedPointArray) -> Result<()> {
    let [low, high] = output.neuron.get_output_bounds();
    let values = <[i64; 2]>::from(targets.min_max()).map(|numerator| to_f64(numerator.into(), targets.denominator));
    values.into_iter().find(|value| !(low..=high).contains(value)).map_or(Ok(()), |value| {
        let (name, model) = (&output.name, output.neuron.name());
        Err(Error::input(format!("the `{model}` units of `{name}` cannot give the target {value}"))
            .help("use `linear` outputs, or rescale the targets"))
    })
}

/// Formats the first few `names` for an error message.
fn format_name_sample(names: &[String]) -> String {
    format!("`{}`{}", names[..names.len().min(10)].join("`, `"), if names.len() > 10 { ", …" } else { "" })
}

impl TargetEncoding {
    /// The encoding for a model whose `classes`, if any, are already known.
    pub fn from_population(output: &Population, classes: Option<Vec<String>>) -> Self {
        let signed = match &output.neuron {
            Neuron::Binary(binary) => binary.signed,
            Neuron::Graded(graded) => matches!(graded.activation, Activation::Tanh),
            _ => false,
        };
        Self { unit_count: output.size(), classes, levels: Some([if signed { -1.0 } else { 0.0 }, 1.0]) }
    }

    /// Decides whether `labels` are classes or output values. `known_classes` are those of previous training.
    pub fn fit(
        output: &Population,
        labels: &Labels,
        known_classes: Option<&Vec<String>>,
        task: Option<TaskKind>,
    ) -> Result<Self> {
        let mut encoding = Self::from_population(output, known_classes.cloned());
        let (units, output_levels, name) = (encoding.unit_count, encoding.levels.unwrap_or_default(), &output.name);
        let is_bounded = output.is_binary() || ["logistic", "tanh"].contains(&output.neuron.name());
        let reject_regression = |reason: String, help: &str| {
            Err(Error::input(format!("`task` is \"regression\", but {reason}")).help(help))
        };
        let names = match (labels, task) {
            (Labels::None, _) => return Ok(Self { levels: None, ..encoding }),
            (Labels::Text(_), Some(TaskKind::Regression)) => {
                return reject_regression("the targets are words".into(), "choose a numeric column with `target`");
            }
            (_, Some(TaskKind::Regression)) if output.is_binary() => {
                return reject_regression(format!("`{name}` is binary"), "use `linear` outputs and the rule `delta`");
            }
            (_, Some(TaskKind::Regression)) if known_classes.is_some() => {
                return reject_regression("[trained] lists classes".into(), "start from an untrained model");
            }
            (Labels::Numbers(numbers, _), Some(TaskKind::Regression)) => {
                return check_reachable(output, numbers).map(|()| Self { levels: None, ..encoding });
            }
            _ if known_classes.is_some() => return Ok(encoding),
            (Labels::Text(_), _) => list_class_names(labels),
            (Labels::Numbers(numbers, _), Some(TaskKind::Classification)) => {
                list_distinct_labels(labels).filter(|_| units > 1 || !are_all_levels(numbers, output_levels))
            }
            (Labels::Numbers(numbers, _), None) => {
                list_class_names(labels).filter(|_| units > 1 || is_bounded && !are_all_levels(numbers, output_levels))
            }
        };
        match (names, labels) {
            (Some(names), _) if names.len() == 1 => {
                Err(Error::input(format!("every example is of the class {}", format_name_sample(&names)))
                    .help("choose the column of the classes with `target`"))
            }
            (Some(names), _) if names.len() != units.max(2) => {
                let (count, needed) = (names.len(), if names.len() == 2 { 1 } else { names.len() });
                Err(Error::input(format!("there are {count} classes, but `{name}` has the size {units}")).help(
                    format!(
                        "give it `size = {needed}`, or choose another `target` than {}",
                        format_name_sample(&names)
                    ),
                ))
            }
            (None, Labels::Numbers(numbers, _)) if !output.is_binary() => {
                encoding.levels =
                    [output_levels, [0.0, 1.0], [-1.0, 1.0]].into_iter().find(|&pair| are_all_levels(numbers, pair));
                if encoding.levels.is_none() && task.is_some() {
                    return Err(Error::input("`task` is \"classification\", but the targets are not all off or on")
                        .help("give one column of classes with `target`, or columns of 0 and 1"));
                }
                check_reachable(output, numbers).map(|()| encoding)
            }
            (None, Labels::Numbers(numbers, _)) if !are_all_levels(numbers, output_levels) => Err(Error::input(
                format!("`{name}` gives {} or 1, and the targets have other values", output_levels[0]),
            )
            .help("choose the column of the classes with `target`, or use graded units and `delta`")),
            (classes, _) => Ok(Self { classes, ..encoding }),
        }
    }

    /// Returns the target outputs, row-major.
    pub fn encode_labels(&self, labels: &Labels) -> Result<Vec<f32>> {
        let (ids, classes) = match (labels, &self.classes) {
            (Labels::None, _) => return Ok(Vec::new()),
            (Labels::Text(ids), Some(classes)) => (ids.clone(), classes),
            (Labels::Numbers(numbers, 1), Some(classes)) => (
                Categorical::from_texts((0..numbers.numerators.len()).map(|row| format_exact(numbers.get_exact(row)))),
                classes,
            ),
            (&Labels::Numbers(ref numbers, width), None) if width == self.unit_count => {
                return Ok((0..numbers.numerators.len()).map(|index| numbers.get_f64(index) as f32).collect());
            }
            (Labels::Numbers(_, width), _) => {
                return Err(Error::input(format!(
                    "the output has the size {}, and a target has {width}",
                    self.unit_count
                ))
                .help("give one column of classes, or a column for each output unit"));
            }
            (Labels::Text(_), None) => return Err(Error::input("these targets are words, but the others are numbers")),
        };
        let class_indices: HashMap<&String, usize> = classes.iter().zip(0..).collect();
        let find = |name: &String| {
            let unknown = || Error::input(format!("`{name}` is none of the classes {}", format_name_sample(classes)));
            class_indices.get(name).copied().ok_or_else(|| unknown().suggest(name, classes.iter().map(String::as_str)))
        };
        let class_of = ids.names.iter().map(find).collect::<Result<Vec<_>>>()?;
        let (levels, first) = (self.levels.unwrap_or_default(), usize::from(self.unit_count == 1));
        let row = |class: usize| (first..first + self.unit_count).map(move |unit| levels[usize::from(unit == class)]);
        Ok(ids.codes.iter().flat_map(|&code| row(class_of[code as usize])).collect())
    }

    /// Whether there is one unit per class, so that the largest u decides the class.
    pub fn is_one_hot(&self) -> bool {
        self.classes.is_some() && self.unit_count > 1
    }

    /// The midpoint of the off and on values.
    pub fn midpoint(&self) -> f32 {
        self.levels.map_or(0.0, |[off, on]| off.midpoint(on))
    }

    /// The class names. A single binary unit has two classes, named after its levels.
    pub fn list_class_names(&self) -> Vec<String> {
        let levels =
            self.levels.filter(|_| self.unit_count == 1).map(|levels| levels.map(|level| level.to_string()).into());
        self.classes.clone().or(levels).unwrap_or_default()
    }

    /// Decodes one row into an index into [`Self::list_class_names`]. To decode targets, pass them as `margins` too.
    #[inline(always)]
    pub fn decode_class<T: PartialOrd + Copy>(&self, outputs: &[f32], margins: &[T]) -> usize {
        if self.is_one_hot() { argmax(margins) } else { usize::from(outputs[0] > self.midpoint()) }
    }

    /// Whether one row is classified correctly. Requires `levels`.
    #[inline(always)]
    pub fn is_correct<T: PartialOrd + Copy>(&self, outputs: &[f32], margins: &[T], targets: &[f32]) -> bool {
        let midpoint = self.midpoint();
        match self.is_one_hot() {
            true => targets[argmax(margins)] > midpoint,
            false => outputs.iter().zip(targets).all(|(&y, &d)| (y > midpoint) == (d > midpoint)),
        }
    }

    pub fn compute_score(&self, predictions: &Predictions, targets: &[f32]) -> Score {
        let (classes, mut correct_count) = (self.list_class_names().len(), 0);
        let mut confusion = vec![vec![0; classes]; classes];
        let rows = predictions.outputs.chunks(self.unit_count).zip(predictions.margins.chunks(self.unit_count));
        for ((outputs, margins), expected) in rows.zip(targets.chunks(self.unit_count)) {
            correct_count += usize::from(self.is_correct(outputs, margins, expected));
            if classes > 0 {
                confusion[self.decode_class(expected, expected)][self.decode_class(outputs, margins)] += 1;
            }
        }
        let squares: f64 = predictions.outputs.iter().zip(targets).map(|(&y, &d)| f64::from(d - y).powi(2)).sum();
        let rms_error = (squares / targets.len() as f64).sqrt();
        Score {
            example_count: targets.len() / self.unit_count,
            correct_count: self.levels.map(|_| correct_count),
            rms_error,
            confusion,
        }
    }
}
