//! `[train]`.

use super::cursor::{Fields, Item};
use super::data::{self, Data};
use super::scalar::{Domain, DomainKind};
use super::units::Units;
use super::{Layers, Model, Neuron, Value, layers, value};
use crate::error::{Result, SourceSpan};
use crate::number::Exact;

pub(super) const KEYS: &[&str] = &[
    "rule",
    "task",
    "input",
    "output",
    "data",
    "test",
    "missing",
    "learn",
    "learn_threshold",
    "rate",
    "epochs",
    "order",
    "scale",
    "margin",
    "batch",
    "momentum",
    "loss",
    "goal",
    "penalty",
    "temperature",
    "neighbourhood",
];

/// The maximum number of epochs. Each adds a point to every learning curve.
const MAX_EPOCHS: u64 = 100_000_000;

/// How a model is trained.
#[derive(Clone, Debug)]
pub struct Train {
    /// The value of `rule`, which is the span of errors about the whole table.
    pub span: SourceSpan,
    /// The name of the rule.
    pub name: String,
    /// The rule and its own keys.
    pub method: Method,
    /// The task kind, if the user specifies it.
    pub task: Option<TaskKind>,
    /// The layers that evaluate an example.
    pub layers: Layers,
    /// The examples.
    pub data: Data,
    /// Held-out examples.
    pub test: Option<Test>,
    /// The projections that change; at least one, all among those of `layers`.
    pub learn: Vec<usize>,
    /// Whether the thresholds of their targets change too. Never with an unsupervised rule.
    pub learn_threshold: bool,
    /// Positive.
    pub rate: Exact,
    /// At least 1.
    pub epochs: u64,
    /// Whether the examples are reshuffled for each epoch.
    pub shuffle: bool,
    /// How inputs are scaled, unless earlier training has fixed the scaling.
    pub scale: Option<Scale>,
}

/// The learning rules.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Method {
    Perceptron {
        margin: Option<Exact>,
    },
    /// `delta` and `backprop`.
    Gradient(Gradient),
    /// With the temperature of each stochastic population.
    Reward {
        penalty: f64,
        temperatures: Vec<(usize, Value)>,
    },
    Hebb,
    Oja,
    /// With the initial width of the neighbourhood, in units.
    Kohonen {
        neighbourhood: Option<f64>,
    },
}

/// The keys of `delta` and `backprop`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Gradient {
    pub batch: usize,
    pub momentum: f64,
    pub cross_entropy: bool,
    /// The mean loss at which training stops.
    pub goal: Option<f64>,
}

impl Method {
    /// Whether examples have targets.
    pub fn is_supervised(&self) -> bool {
        !matches!(self, Self::Hebb | Self::Oja | Self::Kohonen { .. })
    }
}

/// Where the test examples come from.
#[derive(Clone, Debug)]
#[allow(missing_docs, clippy::large_enum_variant)]
pub enum Test {
    Fraction(f64, SourceSpan),
    Data(Data),
}

impl Train {
    /// The files of its examples and their labels.
    pub(crate) fn iter_paths(&self) -> impl Iterator<Item = &str> {
        let test = if let Some(Test::Data(data)) = &self.test { Some(data) } else { None };
        let files = [Some(&self.data), test]
            .into_iter()
            .filter_map(|data| if let Data::File(file) = data? { Some(file) } else { None });
        files.flat_map(|file| file.labels.iter().map(|(path, _)| path).chain([&file.path])).map(String::as_str)
    }
}

/// Ways to scale each input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// To a mean of 0 and a deviation of 1.
    Standard,
    /// From 0 to 1.
    Range,
    /// To a median of 0 and an interquartile range of 1.
    Robust,
}

/// The kind of supervised task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    /// Classes, or outputs that are off or on.
    Classification,
    /// Continuous values.
    Regression,
}

impl TaskKind {
    /// The value of `task`.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Classification => "classification",
            Self::Regression => "regression",
        }
    }
}

pub(super) fn read_train(table: Item, model: &Model) -> Result<Train> {
    let fields = table.read_fields(KEYS)?;
    let rule = fields.require_key("rule")?;
    let rules = ["perceptron", "delta", "backprop", "reward", "hebb", "oja", "kohonen"];
    let name = rule.read_choice(&rules.map(|name| (name, name)))?;
    let layers = layers::read_layers(&fields, model)?;
    let method = read_method(name, &fields, model, &layers)?;
    let (supervised, inputs) = (method.is_supervised(), model.populations[layers.input].size());
    let missing = fields.read_optional("missing", data::read_missing_policy)?;
    let read_data = |item| data::read_data(item, inputs, supervised, missing);
    let test = |test: Item<'_>| match test.value().is_array() || test.value().is_table() {
        true => data::read_data(test, inputs, supervised, missing).map(Test::Data),
        false => Ok(Test::Fraction(read_proper_fraction(test)?, test.get_span())),
    };
    let scales = [
        ("none", None),
        ("standard", Some(Scale::Standard)),
        ("range", Some(Scale::Range)),
        ("robust", Some(Scale::Robust)),
    ];
    let tasks = [TaskKind::Classification, TaskKind::Regression].map(|kind| (kind.get_name(), kind));
    let train = Train {
        span: rule.get_span(),
        name: name.into(),
        task: if supervised { fields.read_optional("task", |task| task.read_choice(&tasks))? } else { None },
        data: read_data(fields.require_key("data")?)?,
        test: if supervised { fields.read_optional("test", test)? } else { None },
        learn: read_learn(name, &method, &fields, model, &layers)?,
        learn_threshold: supervised && fields.read_optional("learn_threshold", Item::read_bool)?.unwrap_or(true),
        rate: fields.read_optional("rate", |rate| rate.read_scalar(&Domain::POSITIVE))?.unwrap_or(Exact::new(1, 10)),
        epochs: fields.read_optional("epochs", |epochs| epochs.read_count(1, MAX_EPOCHS))?.unwrap_or(1000),
        shuffle: fields
            .read_optional("order", |order| order.read_choice(&[("random", true), ("given", false)]))?
            .unwrap_or(true),
        scale: fields.read_optional("scale", |scale| scale.read_choice(&scales))?.flatten(),
        method,
        layers,
    };
    fields.reject_unread_keys(&format!("with the rule `{name}`"))?;
    Ok(train)
}

fn read_proper_fraction(item: Item) -> Result<f64> {
    match item.read_float(&Domain::new(DomainKind::Number, 0, 1))? {
        1.0 => Err(item.error(format!("`{}` must be below 1", item.key))),
        fraction => Ok(fraction),
    }
}

fn read_method(name: &str, fields: &Fields, model: &Model, layers: &Layers) -> Result<Method> {
    let losses = [("squared", false), ("cross_entropy", true)];
    Ok(match name {
        "perceptron" => Method::Perceptron {
            margin: fields.read_optional("margin", |margin| margin.read_scalar(&Domain::NON_NEGATIVE))?,
        },
        "delta" | "backprop" => Method::Gradient(Gradient {
            batch: fields.read_optional("batch", |batch| batch.read_count(1, u32::MAX.into()))?.unwrap_or(1) as usize,
            momentum: fields.read_optional("momentum", read_proper_fraction)?.unwrap_or(0.0),
            cross_entropy: fields.read_optional("loss", |loss| loss.read_choice(&losses))?.unwrap_or(false),
            goal: fields.read_optional("goal", |goal| goal.read_float(&Domain::NON_NEGATIVE))?,
        }),
        "reward" => Method::Reward {
            penalty: fields
                .read_optional("penalty", |penalty| penalty.read_float(&Domain::PROBABILITY))?
                .unwrap_or(0.05),
            temperatures: read_temperatures(fields, model, layers)?,
        },
        "hebb" => Method::Hebb,
        "oja" => Method::Oja,
        _ => Method::Kohonen {
            neighbourhood: fields.read_optional("neighbourhood", |width| width.read_float(&Domain::POSITIVE))?,
        },
    })
}

/// A population's own temperature, or the one that it has only in training.
fn read_temperatures(fields: &Fields, model: &Model, layers: &Layers) -> Result<Vec<(usize, Value)>> {
    let get_own_temperature = |&index: &usize| match &model.populations[index].neuron {
        Neuron::Binary(binary) => Some((index, binary.temperature.clone()?)),
        _ => None,
    };
    let mut temperatures: Vec<_> = layers.order.iter().filter_map(get_own_temperature).collect();
    for entry in fields.read_optional("temperature", Item::read_entries)?.unwrap_or_default() {
        let index = model.population(entry.key).map_err(|error| error.with_span(&entry.get_key_span()))?;
        let population = &model.populations[index];
        if !layers.order.contains(&index) || !matches!(population.neuron, Neuron::Binary(_)) {
            return Err(entry
                .get_key_span()
                .error(format!("`{}` is no layer of `threshold` or `sign` units", entry.key)));
        }
        if get_own_temperature(&index).is_some() {
            return Err(entry.get_key_span().error(format!("`{}` has a `temperature` of its own", entry.key)));
        }
        temperatures.push((index, value::read_value(entry, &Domain::POSITIVE, &Units::from_population(population))?));
    }
    Ok(temperatures)
}

fn read_learn(name: &str, method: &Method, fields: &Fields, model: &Model, layers: &Layers) -> Result<Vec<usize>> {
    let (can_learn, restriction): (&dyn Fn(usize) -> bool, _) = match method {
        Method::Reward { temperatures, .. } => {
            (&|to| temperatures.iter().any(|&(index, _)| index == to), "into units with a `temperature`")
        }
        _ if name == "backprop" => {
            (&|to| matches!(model.populations[to].neuron, Neuron::Graded(_)), "into graded units, such as `logistic`")
        }
        _ => (&|to| to == layers.output, "into the output layer"),
    };
    let iter_trainable = || layers.projections.iter().copied().filter(|&index| can_learn(model.projections[index].to));
    let make_error = |item: Item| item.error(format!("the rule `{name}` changes only projections {restriction}"));
    let Some(listed) = fields.get("learn") else {
        let rule = fields.require_key("rule")?;
        return if iter_trainable().next().is_some() {
            Ok(iter_trainable().collect())
        } else {
            Err(make_error(rule).help("the model has none"))
        };
    };
    let mut learn = Vec::new();
    for entry in listed.read_one_or_more()? {
        let requested = entry.read_name()?;
        let names = || iter_trainable().map(|index| model.projections[index].name.as_str());
        if !model.projections.iter().any(|projection| projection.name == requested) {
            return Err(entry.error(format!("there is no projection `{requested}`")).suggest(requested, names()));
        } else if !names().any(|name| name == requested) {
            return Err(make_error(entry).suggest("", names()));
        }
        learn.extend(iter_trainable().filter(|&index| model.projections[index].name == requested));
    }
    Ok(learn)
}
