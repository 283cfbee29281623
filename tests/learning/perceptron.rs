//! The perceptron rule and its verdicts.

use rheobase::internals::model::Labels;
use rheobase::internals::number::FixedPointArray;
use rheobase::internals::train::Separability;

use super::*;

/// How many Boolean functions of `inputs` inputs are learned. Every other must be called not separable.
fn learned_functions(inputs: usize) -> usize {
    let rows: Vec<Vec<usize>> = (0..1 << inputs).map(|row| (0..=inputs).map(|bit| row >> bit & 1).collect()).collect();
    let model = Model::parse(&layer(inputs, 1, &format!("data = {rows:?}\nepochs = 200"))).unwrap();
    let (mut task, options) = (TrainingTask::new(&model).unwrap(), Options { threads: Some(1), ..Options::default() });
    let is_learned = |function: &i64| {
        task.examples.labels = Labels::Numbers(
            FixedPointArray::from_integers((0..rows.len()).map(|row| function >> row & 1).collect()),
            1,
        );
        let fitted = task.fit(&options).unwrap();
        assert_eq!(fitted.is_separable(), Some(fitted.has_converged()), "function {function}");
        assert_eq!(
            fitted.train.as_ref().unwrap().accuracy() == Some(1.0),
            fitted.has_converged(),
            "function {function}"
        );
        fitted.has_converged()
    };
    (0..1i64 << rows.len()).filter(is_learned).count()
}

/// The counts of threshold functions: OEIS A000609.
#[test]
fn exactly_the_threshold_functions_are_learned() {
    assert_eq!([1, 2, 3].map(learned_functions), [4, 14, 104]);
}

#[test]
#[ignore = "trains 65,536 perceptrons"]
fn exactly_the_threshold_functions_of_four_inputs_are_learned() {
    assert_eq!(learned_functions(4), 1882);
}

/// Fausett, Fundamentals of Neural Networks: binary inputs and bipolar targets.
#[test]
fn and_ends_as_in_fausetts_textbook() {
    let keys = "data = [[1, 1, 1], [1, 0, -1], [0, 1, -1], [0, 0, -1]]\nrate = 0.5\nmargin = 0.2\norder = 'given'";
    let fitted = fit(&layer(2, 1, keys), &["population.y.model=sign"]);
    assert_eq!((fitted.has_converged(), fitted.epochs), (true, 10));
    assert_eq!((weights(&fitted.model, 0), thresholds(&fitted.model, 1)), (vec![2.0, 3.0], vec![4.0]));
}

#[test]
fn xor_takes_all_four_rows_to_refute_and_a_hidden_layer_to_learn() {
    let alone = fit(&layer(2, 1, "data = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]"), &[]);
    assert_eq!(alone.separabilities, [Separability::NotSeparable(vec![1, 2, 3, 4])]);
    let (before, layered) = (Model::parse(&example("learn-xor")).unwrap(), fit(&example("learn-xor"), &[]));
    assert!(layered.has_converged() && layered.train.unwrap().correct_count == Some(4));
    assert_eq!(weights(&layered.model, 0), weights(&before, 0));
}

#[test]
fn a_gap_of_a_millionth_is_told_from_none() {
    let separability = |y: &str| {
        fit(&layer(2, 1, &format!("data = [[0, 0, 0], [0.3, 0.9, 0], [0.1, {y}, 1], [1, 0, 0]]\nepochs = 3")), &[])
            .separabilities
    };
    assert_eq!(separability("0.300001"), [Separability::Separable]);
    assert_eq!(separability("0.3"), [Separability::NotSeparable(vec![1, 2, 3])]);
}

#[test]
fn the_verdict_respects_what_cannot_change() {
    let and = layer(2, 1, "data = [[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 1]]\nepochs = 1\nlearn_threshold = false");
    assert_eq!(fit(&and, &[]).is_separable(), Some(false));
    assert_eq!(fit(&and, &["population.y.threshold=1"]).is_separable(), Some(true));
    let not = layer(1, 1, "data = [[0, 1], [1, 0]]");
    assert!(fit(&not, &[]).has_converged());
    let excitatory = fit(&not, &["population.x.sign=excitatory"]);
    assert!(excitatory.is_separable() == Some(false) && weights(&excitatory.model, 0)[0] >= 0.0);
}

#[test]
fn absent_synapses_stay_absent_but_the_zeros_of_a_matrix_learn() {
    let second = layer(2, 1, "data = [[0, 0, 0], [0, 1, 1], [1, 0, 0], [1, 1, 1]]");
    let listed = fit(&second, &["projection.xy.connect={ edges = [[0, 0]] }"]);
    assert_eq!((listed.is_separable(), weights(&listed.model, 0).len()), (Some(false), 1));
    assert!(
        fit(&second, &["projection.xy.connect={ matrix = { rows = 'target', values = [[0, 0]] } }"]).has_converged()
    );
}

/// Inputs of each size start in, or grow into, another width of integer.
#[test]
fn a_layer_matches_a_plain_loop_at_every_size_and_instruction_set() {
    const UNITS: usize = 7;
    for (limit, inputs) in [(3, 70), (400, 40), (30_000, 3), (1 << 29, 2), (1 << 36, 5)] {
        // Beside the widest inputs, a threshold of 1e-6 has no exact 64-bit form, and the model would be refused.
        let learn_threshold = limit < 1 << 31;
        let mut draw = numbers(limit);
        let mut row = || (0..inputs + UNITS).map(|at| draw(if at < inputs { limit } else { 2 })).collect::<Vec<_>>();
        let rows: Vec<Vec<i64>> = (0..60).map(|_| row()).collect();
        let errs = |w: &[i128], row: &[i64], unit: usize| {
            let u = (0..inputs).map(|at| w[at] * i128::from(row[at])).sum::<i128>() - w[inputs];
            i128::from(row[inputs + unit]) - i128::from(u >= 0)
        };
        let (mut all, mut epochs) = (vec![vec![0i128; inputs + 1]; UNITS], Vec::new());
        for _ in 0..8 {
            for (row, unit) in rows.iter().flat_map(|row| (0..UNITS).map(move |unit| (row, unit))) {
                let delta = errs(&all[unit], row, unit);
                (0..inputs).for_each(|at| all[unit][at] += delta * i128::from(row[at]));
                all[unit][inputs] -= delta * i128::from(learn_threshold);
            }
            let wrong = rows.iter().filter(|row| (0..UNITS).any(|unit| errs(&all[unit], row, unit) != 0)).count();
            epochs.push((wrong, all.clone()));
        }
        let (_, best) = epochs.iter().min_by_key(|(wrong, _)| wrong).unwrap();
        let keys = format!("rate = 1e-6\nepochs = 8\norder = 'given'\nlearn_threshold = {learn_threshold}");
        let text = layer(inputs, UNITS, &format!("data = {rows:?}\n{keys}"));
        for simd in ["scalar", "avx2", "avx512"] {
            let options = Options { simd: Some(simd.into()), ..Options::default() };
            let model = fit_model(&Model::parse(&text).unwrap(), &options).model;
            let expected: Vec<f64> = best.iter().flat_map(|w| &w[..inputs]).map(|&w| w as f64 / 1e6).collect();
            assert_eq!(weights(&model, 0), expected, "inputs below {limit}, {simd}");
            assert_eq!(thresholds(&model, 1), best.iter().map(|w| w[inputs] as f64 / 1e6).collect::<Vec<_>>());
        }
    }
}

#[test]
fn many_examples_give_the_same_weights_on_one_thread_and_two() {
    let mut draw = numbers(1);
    let rows: Vec<Vec<i64>> = (0..1100).map(|_| (0..=130).map(|_| draw(30)).collect()).collect();
    let model = Model::parse(&layer(130, 30, &format!("data = {rows:?}\nepochs = 4"))).unwrap();
    let [one, two] = [1, 2].map(|threads| fit_model(&model, &Options { threads: Some(threads), ..Options::default() }));
    assert_eq!((weights(&one.model, 0), one.kept_epoch), (weights(&two.model, 0), two.kept_epoch));
    std::assert_matches!(&one.separabilities[0], Separability::Unchecked(why) if why.contains("128 inputs"));
}
