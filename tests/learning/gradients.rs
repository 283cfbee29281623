//! One step of backpropagation against finite differences of a loss that is computed here.

use super::*;

const EXAMPLES: usize = 70;
const HIDDEN: usize = 3;
const OUTPUTS: usize = 2;

fn transfer(model: &str, u: f64) -> f64 {
    match model {
        "linear" => 1.5 * u,
        "relu" => (1.5 * u).max(0.0),
        "saturating" => (1.5 * u).clamp(0.0, 1.0),
        "logistic" => 1.0 / (1.0 + (-1.5 * u).exp()),
        "tanh" => (1.5 * u).tanh(),
        _ => 2.0 * (-u * u / 0.49).exp(),
    }
}

/// The weights into the hidden layer, out of it and past it, and then the thresholds of both layers.
fn parameters(model: &Model) -> Vec<Vec<f64>> {
    (0..3).map(|projection| weights(model, projection)).chain([1, 2].map(|layer| thresholds(model, layer))).collect()
}

fn mean_loss(all: &[Vec<f64>], rows: &[Vec<f64>], [hidden, output, loss]: [&str; 3]) -> f64 {
    let dot = |weights: &[f64], unit: usize, x: &[f64]| -> f64 {
        weights[unit * x.len()..].iter().zip(x).map(|(weight, x)| weight * x).sum()
    };
    let of_row = |row: &Vec<f64>| -> f64 {
        let (x, targets) = row.split_at(row.len() - OUTPUTS);
        let h: Vec<f64> = (0..HIDDEN).map(|unit| transfer(hidden, dot(&all[0], unit, x) - all[3][unit])).collect();
        let of_unit = |(unit, &d): (usize, &f64)| {
            let y = transfer(output, dot(&all[1], unit, &h) + dot(&all[2], unit, x) - all[4][unit]);
            if loss == "squared" { (d - y).powi(2) / 2.0 } else { -d * y.ln() - (1.0 - d) * (1.0 - y).ln() }
        };
        targets.iter().enumerate().map(of_unit).sum()
    };
    rows.iter().map(of_row).sum::<f64>() / rows.len() as f64
}

/// Checks the steps of two epochs, with momentum. One input in `one_in` is not zero.
fn check(kinds: [&str; 3], inputs: usize, one_in: u64) {
    let ([hidden, output, loss], mut draw) = (kinds, numbers(7));
    let mut cell = |at| if at >= inputs || draw(one_in) == 0 { draw(997) as f64 / 1000.0 } else { 0.0 };
    let rows: Vec<Vec<f64>> = (0..EXAMPLES).map(|_| (0..inputs + OUTPUTS).map(&mut cell).collect()).collect();
    let keys = |model| if model == "gaussian" { "sigma = 0.7, amplitude = 2" } else { "gain = 1.5" };
    let (drawn, inner, outer) = ("{ uniform = [-0.5, 0.5] }", keys(hidden), keys(output));
    let text = format!(
        "population.x = {{ model = 'input', size = {inputs} }}
        population.h = {{ model = '{hidden}', size = {HIDDEN}, threshold = [-0.21, 0.11, -0.31], {inner} }}
        population.y = {{ model = '{output}', size = {OUTPUTS}, threshold = [-0.41, 0.05], {outer} }}
        projection.in = {{ from = 'x', to = 'h', connect = 'all_to_all', weight = {drawn} }}
        projection.out = {{ from = 'h', to = 'y', connect = 'all_to_all', weight = {drawn} }}
        projection.past = {{ from = 'x', to = 'y', connect = 'all_to_all', weight = {drawn} }}
        train = {{ rule = 'backprop', data = {rows:?}, batch = {EXAMPLES}, rate = 0.25, loss = '{loss}' }}"
    );
    let slopes = |start: &[Vec<f64>]| -> Vec<f64> {
        let slope = |group: usize, at: usize| {
            let [above, below] = [1e-7, -1e-7].map(|step| {
                let mut moved = start.to_vec();
                moved[group][at] += step;
                mean_loss(&moved, &rows, kinds)
            });
            (above - below) / 2e-7
        };
        (0..5).flat_map(|group| (0..start[group].len()).map(move |at| slope(group, at))).collect()
    };
    let start = parameters(&Model::parse(&text).unwrap());
    let first = fit(&text, &["train.epochs=1"]);
    assert_near(&first.record.curves[0].1, &[mean_loss(&start, &rows, kinds)], 1e-5);
    let (once, early) = (parameters(&first.model), slopes(&start));
    let expected: Vec<f64> = start.concat().iter().zip(&early).map(|(value, slope)| value - 0.25 * slope).collect();
    assert_near(&once.concat(), &expected, 1e-5);
    let twice = parameters(&fit(&text, &["train.epochs=2", "train.momentum=0.5"]).model);
    let steps = early.iter().zip(slopes(&once)).map(|(early, late)| 0.25 * (late + 0.5 * early));
    assert_near(&twice.concat(), &once.concat().iter().zip(steps).map(|(a, b)| a - b).collect::<Vec<_>>(), 1e-5);
}

#[test]
fn every_kind_of_unit_follows_its_gradient() {
    for model in ["linear", "relu", "saturating", "logistic", "tanh", "gaussian"] {
        check([model, model, "squared"], 4, 1);
    }
}

#[test]
fn the_cross_entropy_follows_its_gradient() {
    check(["tanh", "logistic", "cross_entropy"], 4, 1);
}

#[test]
fn inputs_that_are_mostly_zero_follow_theirs() {
    check(["logistic", "logistic", "cross_entropy"], 64, 8);
}

#[test]
fn a_second_thread_changes_no_weight() {
    let mut draw = numbers(5);
    let mut cell = |at| if at == 200 { draw(2) } else { i64::from(draw(6) == 0) };
    let rows: Vec<Vec<i64>> = (0..300).map(|_| (0..=200).map(&mut cell).collect()).collect();
    let set = ["population.x={ model = 'input', size = 200 }", "population.hidden.size=150", "train.batch=100"];
    let set = set.map(String::from).into_iter().chain([format!("train.data={rows:?}"), "train.epochs=3".into()]);
    let overrides = Overrides { set: set.collect(), ..Overrides::default() };
    let model = Model::parse_with(&example("backprop"), "net.toml", "", &overrides).unwrap();
    let [one, two] = [1, 2].map(|threads| fit_model(&model, &Options { threads: Some(threads), ..Options::default() }));
    assert_eq!(weights(&one.model, 0), weights(&two.model, 0));
}
