//! Each example of learning in `configs/` does what it is known for.

use super::*;

/// The outputs of `y` when the trained model is run.
fn outputs(fitted: &TrainingResult) -> Vec<f64> {
    let recording = rheobase::record(&fitted.model, &Options::default()).unwrap();
    recording.population("y").output.iter().flatten().map(|&y| y.into()).collect()
}

#[test]
fn gates_are_learned() {
    assert_eq!(outputs(&fit(&example("learn-and"), &[])), [0.0, 0.0, 0.0, 1.0]);
    for name in ["learn-xor", "backprop", "reward"] {
        for seed in 1..=3 {
            let fitted = fit(&example(name), &[&format!("seed={seed}")]);
            assert!(fitted.has_converged(), "{name}, seed {seed}");
            assert_near(&outputs(&fitted), &[0.0, 1.0, 1.0, 0.0], 0.1);
        }
    }
}

#[test]
fn sign_units_learn_from_reward_too() {
    let fitted =
        fit(&example("reward"), &["population.y.model=sign", "population.hidden.model=sign", "train.rate=0.1"]);
    assert_eq!(outputs(&fitted), [-1.0, 1.0, 1.0, -1.0]);
}

/// The columns are orthogonal, so each coefficient is the mean of the column times the target.
#[test]
fn an_adaline_ends_at_the_least_squares_weights() {
    let fitted = fit(&example("delta"), &[]);
    assert_near(&[weights(&fitted.model, 0), thresholds(&fitted.model, 1)].concat(), &[0.5; 3], 1e-5);
    assert_near(&[fitted.train.unwrap().rms_error], &[0.5], 1e-5);
}

#[test]
fn fixed_radial_units_let_the_delta_rule_learn_xor() {
    let text = "population.x = { model = 'input', size = 2 }
        population.h = { model = 'gaussian', size = 2, net = 'distance' }
        population.y = { model = 'linear', size = 1 }
        projection.in = { from = 'x', to = 'h', connect = { matrix = { rows = 'target', values = [[0, 0], [1, 1]] } } }
        projection.out = { from = 'h', to = 'y', connect = 'all_to_all', weight = 0 }
        train = { rule = 'delta', data = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], rate = 0.5 }";
    // w (1 + e⁻²) = θ, and 2 w / e = θ + 1.
    let weight = 1.0 / (2.0 * (-1f64).exp() - 1.0 - (-2f64).exp());
    assert_near(&weights(&fit(text, &[]).model, 1), &[weight; 2], 1e-3);
}

/// Each example multiplies the weights' part along itself by 1 + η |x|².
#[test]
fn hebbs_weights_grow_fastest_along_the_main_axis() {
    let parts = |w: Vec<f64>| [0.6 * w[0] + 0.8 * w[1], 0.8 * w[0] - 0.6 * w[1]];
    let [along, across] = parts(weights(&Model::parse(&example("hebb")).unwrap(), 0));
    let found = parts(weights(&fit(&example("hebb"), &[]).model, 0));
    assert_near(&found, &[along * 1.25f64.powi(40), across * 1.01f64.powi(40)], 1e-2);
}

#[test]
fn oja_finds_the_principal_components_in_order() {
    let found = weights(&fit(&example("oja"), &[]).model, 0);
    let signed: Vec<f64> = found.chunks(2).flat_map(|w| [w[0].abs(), w[1] * w[0].signum()]).collect();
    assert_near(&signed, &[0.6, 0.8, 0.8, -0.6], 0.01);
}

#[test]
fn a_kohonen_chain_orders_itself() {
    for seed in 1..=5 {
        let fitted = fit(&example("kohonen"), &[&format!("seed={seed}")]);
        let mut centres = weights(&fitted.model, 0);
        let nearest = rheobase::job::predict(
            &fitted.model,
            rheobase::internals::number::FixedPointArray::from_integers(vec![0, 1]),
            &Options::default(),
        );
        let mut ends = nearest.unwrap().classes.unwrap();
        if centres[0] > centres[7] {
            centres.reverse();
            ends.reverse();
        }
        assert!(centres.is_sorted() && ends == ["0", "7"], "{centres:?}, {ends:?}");
        assert_near(&centres, &(0..8).map(|unit| (f64::from(unit) + 0.5) / 8.0).collect::<Vec<_>>(), 0.05);
    }
}
