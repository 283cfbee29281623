//! Runs agree with theory, which shares no code and no random number with the engine.

use crate::statistics::{assert_fits, assert_mean, assert_normal, histogram, ln_factorial};
use crate::support::{assert_near, run_model};

/// The potentials of the population `p`, from a step on.
fn potentials(text: &str, start: usize) -> Vec<Vec<f64>> {
    run_model(text).population("p").potential[start..].to_vec()
}

/// The net input of 1,000 formal units under a stimulus, at each of 100 steps.
fn net_inputs(stimulus: &str) -> Vec<Vec<f64>> {
    let population = "[population.p]; model = 'threshold'; size = 1000; threshold = 1; record = ['potential']";
    potentials(&format!("[run]; steps = 100; {population}; [stimulus.s]; to = 'p'; {stimulus}"), 1)
}

#[test]
fn poisson_counts_follow_their_distribution() {
    for mean in [0.01, 0.1, 0.7, 2.0, 9.5, 30.0, 100.0, 1000.0_f64] {
        let counts = net_inputs(&format!("apply = {{ poisson = {mean} }}; weight = 0.5")).concat();
        let counts: Vec<f64> = counts.into_iter().map(|input| input / 0.5).collect();
        assert!(counts.iter().all(|count| count.fract() == 0.0 && *count >= 0.0));
        let bins = 2 * mean as usize + 30;
        let chances: Vec<f64> = (0..bins).map(|k| (k as f64 * mean.ln() - mean - ln_factorial(k)).exp()).collect();
        let what = format!("counts of mean {mean}");
        assert_fits(&what, &histogram(counts.iter().map(|&count| count as usize), bins), &chances);
        assert_mean(&what, counts, mean, mean.sqrt());
    }
}

#[test]
fn noise_is_normal_with_its_deviation() {
    for sd in [1e-4, 0.5, 3.0, 20_000.0] {
        let noise = net_inputs(&format!("apply = {{ noise = {sd} }}")).concat();
        assert_normal(&format!("noise of {sd}"), &noise, 0.0, sd);
    }
}

#[test]
fn noise_is_independent_across_units_and_steps() {
    let noise = net_inputs("apply = { noise = 1 }").concat();
    // The neighbour in a vector, in a word, in a population, and in time.
    for lag in [1, 2, 16, 32, 64, 1000] {
        assert_mean(&format!("lag {lag}"), noise.iter().zip(&noise[lag..]).map(|(a, b)| a * b), 0.0, 1.0);
    }
}

#[test]
fn noise_gives_a_free_potential_its_deviation_at_any_dt() {
    for dt in ["0.1 ms", "1 ms", "10 ms"] {
        // Samples ten time constants apart are as good as independent.
        let text = format!(
            "[run]; dt = '{dt}'; duration = '200 ms'
             [population.p]; model = 'lif'; size = 4000; tau = '5 ms'; rest = -70; drive = 4; threshold = 0
             record = [{{ what = 'potential', every = '50 ms' }}]
             [stimulus.s]; to = 'p'; apply = {{ noise = 2 }}"
        );
        assert_normal(&format!("dt = {dt}"), &potentials(&text, 1).concat(), -66.0, 2.0);
    }
}

#[test]
fn a_rate_is_a_chance_in_each_step() {
    let recording =
        run_model("[run]; dt = '0.5 ms'; steps = 200; [population.p]; model = 'input'; size = 1000; rate = '40 Hz'");
    let outputs = recording.population("p").output.concat();
    assert_mean("share on", outputs.into_iter().map(f64::from), 0.02, (0.02 * 0.98_f64).sqrt());
}

#[test]
fn poisson_updates_come_at_their_rate() {
    let recording = run_model(
        "[run]; steps = 30
         [population.p]; model = 'threshold'; size = 20000; threshold = -1; update = { poisson = 8 }",
    );
    for t in [1, 8, 30] {
        let waiting = (-(t as f64) / 8.0).exp();
        let sd = (waiting * (1.0 - waiting) / 20_000.0).sqrt();
        assert_mean(&format!("step {t}"), [recording.population("p").activity[t]], 1.0 - waiting, sd);
    }
}

#[test]
fn equal_winners_draw_fair_lots() {
    let recording = run_model(
        "[run]; steps = 5000
         [population.p]; model = 'threshold'; size = 130; threshold = 0; winners = 1; record = ['spikes']",
    );
    let spikes = &recording.population("p").spikes;
    assert_eq!(spikes.len(), 5000);
    assert_fits("wins", &histogram(spikes.iter().map(|&(_, unit)| unit as usize), 130), &[1.0; 130]);
}

#[test]
fn a_cue_flips_units_of_its_trials_pattern() {
    let recording = run_model("[run]; steps = 1; trials = 3000
         [population.p]; model = 'sign'; size = 4; initial = { pattern = 'memory', flip = 0.15 }
         [projection.memory]; from = 'p'; to = 'p'; connect = { hebbian = [[1, 1, -1, -1], [1, -1, 1, -1], [-1, 1, 1, 1]] }");
    let patterns = [0b1100, 0b1010, 0b0111];
    let flips = (0..3000).map(|trial| code(&recording.trial(trial, "p").output[0]) ^ patterns[trial % 3]);
    let chance = |flips: u32| 0.15_f64.powi(flips.count_ones() as i32) * 0.85_f64.powi(4 - flips.count_ones() as i32);
    assert_fits("flips", &histogram(flips, 16), &(0..16).map(chance).collect::<Vec<_>>());
}

/// A state of binary units as a number, with the first unit as its highest bit.
fn code(outputs: &[f32]) -> usize {
    outputs.iter().fold(0, |code, &y| 2 * code + usize::from(y > 0.0))
}

#[test]
fn temperature_gives_the_boltzmann_distribution() {
    let weights = [[0.0, 0.8, -0.5, 0.2], [0.8, 0.0, 0.4, -0.9], [-0.5, 0.4, 0.0, 0.6], [0.2, -0.9, 0.6, 0.0]];
    let (thresholds, temperature) = ([0.3, -0.2, 0.5, 0.0], 1.5);
    for (model, off) in [("threshold", 0.0), ("sign", -1.0)] {
        let chance = |code: usize| {
            let y = [3, 2, 1, 0].map(|bit| if code >> bit & 1 == 1 { 1.0 } else { off });
            let field = |i: usize| (0..4).map(|j| weights[i][j] * y[j] / 2.0).sum::<f64>() - thresholds[i];
            ((0..4).map(|i| y[i] * field(i)).sum::<f64>() / temperature).exp()
        };
        for update in ["sequential", "random"] {
            // Samples 20 sweeps apart are as good as independent.
            let recording = run_model(&format!(
                "[run]; steps = 200000
                 [population.p]; model = '{model}'; size = 4; threshold = {thresholds:?}; temperature = {temperature}
                 update = '{update}'; record = [{{ what = 'output', every = 20 }}]
                 [projection.p]; from = 'p'; to = 'p'; connect.matrix = {{ rows = 'target', values = {weights:?} }}"
            ));
            let states = recording.population("p").output[1..].iter().map(|row| code(row));
            assert_fits(
                &format!("{model}, {update}"),
                &histogram(states, 16),
                &(0..16).map(chance).collect::<Vec<_>>(),
            );
        }
    }
}

#[test]
fn stacked_linear_layers_multiply_their_matrices() {
    let sizes = [5, 70, 17, 3];
    let weight = |layer: usize, i: usize, j: usize| ((7 * layer + 3 * i * i + 5 * j + i * j) % 19) as f64 / 10.0 - 0.9;
    let matrix = |rows, columns, entry: &dyn Fn(usize, usize) -> f64| -> Vec<Vec<f64>> {
        (0..rows).map(|i| (0..columns).map(|j| entry(i, j)).collect()).collect()
    };
    // Step t shows unit vector t, and so reads out column t of the product.
    let mut product = matrix(5, 5, &|i, j| f64::from(i == j));
    let mut text = format!("[run]; steps = 4; [population.l0]; model = 'input'; size = 5; values = {product:?}");
    for layer in 1..sizes.len() {
        let (size, inputs) = (sizes[layer], sizes[layer - 1]);
        let weights = matrix(size, inputs, &|i, j| weight(layer, i, j));
        text += &format!(
            "; [population.l{layer}]; model = 'linear'; size = {size}
             [projection.l{layer}]; from = 'l{}'; to = 'l{layer}'; delay = 0
             connect.matrix = {{ rows = 'target', values = {weights:.1?} }}",
            layer - 1
        );
        product = matrix(size, 5, &|i, j| (0..inputs).map(|k| weights[i][k] * product[k][j]).sum());
    }
    let recording = run_model(&text);
    for (unit, row) in product.iter().enumerate() {
        for (t, &expected) in row.iter().enumerate() {
            assert_near(recording.population("l3").output[t][unit].into(), expected, 1e-4);
        }
    }
}

#[test]
fn a_steady_conductance_pulls_the_potential_to_its_weighted_mean() {
    let text = "[run]; steps = 3000
        [population.x]; model = 'input'; size = 1; values = [[1]]; then = 'hold'
        [population.p]; model = 'lif'; size = 1; tau = 20; rest = -60; threshold = 0; record = ['potential']
        [projection.p]; from = 'x'; to = 'p'; connect = 'one_to_one'; weight = 0.1; tau_syn = 5; reversal = -20";
    // The mean conductance is the weight times the rate times `tau_syn`.
    let g = 0.1 * 5.0;
    assert_near(potentials(text, 3000)[0][0], (-60.0 - 20.0 * g) / (1.0 + g), 1e-9);
}
