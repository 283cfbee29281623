//! Training and prediction. Expected values come from textbooks, from mathematics, or from plain loops written here.

mod commands;
mod data;
mod errors;
mod expansion;
mod gradients;
mod perceptron;
#[path = "../program/mod.rs"]
mod program;
mod rules;
mod scaling;
mod tables;
mod tasks;

use rheobase::internals::network::Network;
use rheobase::internals::number::exact_to_f64;
use rheobase::job::{TrainingResult, TrainingTask};
use rheobase::{Model, Options, Overrides};

fn fit_model(model: &Model, options: &Options) -> TrainingResult {
    TrainingTask::new(model).and_then(|task| task.fit(options)).unwrap_or_else(|error| panic!("{error}"))
}

/// Trains a model's text, with overrides as `--set` takes them.
fn fit(text: &str, set: &[&str]) -> TrainingResult {
    let overrides = Overrides { set: set.iter().map(|&pair| pair.into()).collect(), ..Overrides::default() };
    let model = Model::parse_with(text, "net.toml", "", &overrides).unwrap_or_else(|error| panic!("{error}"));
    fit_model(&model, &Options::default())
}

fn example(name: &str) -> String {
    std::fs::read_to_string(program::get_repository_path(&format!("configs/{name}.toml"))).unwrap()
}

/// The weights of a projection, target by target.
fn weights(model: &Model, projection: usize) -> Vec<f64> {
    Network::new(model)
        .unwrap()
        .collect_synapses(projection)
        .iter()
        .map(|synapse| exact_to_f64(synapse.weight))
        .collect()
}

fn thresholds(model: &Model, population: usize) -> Vec<f64> {
    use rheobase::internals::model::Neuron::{Binary, Graded};
    let value = match &model.populations[population].neuron {
        Binary(binary) => &binary.threshold,
        Graded(graded) => &graded.threshold,
        _ => panic!("no formal units"),
    };
    let numbers = Network::new(model).unwrap().sample_parameter(population, "threshold", value);
    (0..model.populations[population].size()).map(|unit| numbers.get_f64(unit)).collect()
}

/// One layer of `outputs` threshold units that start from zero, with these keys in `[train]`.
fn layer(inputs: usize, outputs: usize, train: &str) -> String {
    format!(
        "population.x = {{ model = 'input', size = {inputs} }}
        population.y = {{ model = 'threshold', size = {outputs}, threshold = 0 }}
        projection.xy = {{ from = 'x', to = 'y', connect = 'all_to_all', weight = 0 }}
        [train]
        rule = 'perceptron'
        {train}"
    )
}

/// Whole numbers below `limit`, from a linear congruential generator.
fn numbers(mut state: u64) -> impl FnMut(u64) -> i64 {
    move |limit| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 20) % limit) as i64
    }
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_near = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near, "{found:?} is not within {tolerance} of {expected:?}");
}
