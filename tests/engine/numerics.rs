//! Cases in which discretisation or rounding could change an outcome. Expected values come from mathematics.

use rheobase::Model;
use rheobase::internals::network::Network;
use rheobase::internals::number::exact_to_f64;

use super::program::TestDirectory;
use super::support::{assert_near, build_network, parse_model, run_model};

#[track_caller]
fn assert_refused(text: &str, expected_words: &[&str]) {
    let result = Model::parse(&text.replace("; ", "\n")).and_then(|model| Network::new(&model));
    let error = result.err().expect("the model must be refused");
    assert!(error.span().is_some() && error.help_text().is_some(), "{error}");
    assert!(expected_words.iter().all(|word| error.message().contains(word)), "{error}");
}

/// The mean activity of population `y` from step 1 on.
fn measure_activity(text: &str) -> f64 {
    let summary = TestDirectory::with_model(&text.replace("; ", "\n")).run_json("run net.toml");
    summary["populations"]["y"]["activity"].as_f64().unwrap()
}

/// Integrates tau dv/dt = −v + g (70 − v) + current by Runge and Kutta's method, and samples it every 0.1 ms.
fn solve_conductance_response(tau_syn_ms: f64, conductance: f64, current: f64, sample_count: usize) -> Vec<f64> {
    const SUBSTEP_MS: f64 = 0.001;
    let slope = |time: f64, v: f64| (-v + (conductance * (70.0 - v) + current) * (-time / tau_syn_ms).exp()) / 20.0;
    let mut v = 0.0;
    let advance = |sample: usize| {
        for time in (0..100).map(|substep| (100 * sample + substep) as f64 * SUBSTEP_MS) {
            let k1 = slope(time, v);
            let k2 = slope(time + SUBSTEP_MS / 2.0, v + k1 * SUBSTEP_MS / 2.0);
            let k3 = slope(time + SUBSTEP_MS / 2.0, v + k2 * SUBSTEP_MS / 2.0);
            let k4 = slope(time + SUBSTEP_MS, v + k3 * SUBSTEP_MS);
            v += (k1 + 2.0 * k2 + 2.0 * k3 + k4) * SUBSTEP_MS / 6.0;
        }
        v
    };
    (0..sample_count).map(advance).collect()
}

#[test]
fn conductance_responses_match_an_ode_solver() {
    for tau_syn in [0.1, 0.2, 0.5, 2.0, 10.0, 100.0] {
        for (conductance, current) in [(0.1, 0.0), (20.0, 0.0), (0.0, 5.0)] {
            let recording = run_model(&format!(
                "[run]; dt = '0.1 ms'; steps = 302
                [population.x]; model = 'input'; size = 1; spikes = [[0, '0.1 ms']]
                [population.y]; model = 'lif'; size = 1; tau = '20 ms'; threshold = 99; record = ['potential']
                [projection.g]; from = 'x'; to = 'y'; connect = 'one_to_one'; weight = {conductance}
                tau_syn = '{tau_syn} ms'; reversal = 70
                [projection.i]; from = 'x'; to = 'y'; connect = 'one_to_one'; weight = {current}
                tau_syn = '{tau_syn} ms'"
            ));
            let potentials = &recording.population("y").potential[3..];
            for (row, expected) in potentials.iter().zip(solve_conductance_response(tau_syn, conductance, current, 300))
            {
                assert_near(row[0], expected, 0.001 * expected);
            }
        }
    }
}

/// NEST's `iaf_cond_exp` fires at 6.1 Hz with these parameters, which are from Wang (2002).
#[test]
fn conductance_driven_rate_matches_nest() {
    let activity = measure_activity(
        "[run]; dt = '0.1 ms'; duration = '10 s'
        [population.y]; model = 'lif'; size = 200; tau = '20 ms'; rest = -70; threshold = -50; reset = -55
        refractory = '2 ms'; record = []
        [stimulus.background]; to = 'y'; apply = { poisson = '2000 Hz' }; weight = '2.1 / 25'; tau_syn = '2 ms'
        reversal = 0",
    );
    assert_near(activity * 1e4, 6.1, 0.25);
}

#[test]
fn graded_units_follow_the_exponential_at_any_tau() {
    for (tau, initial, target) in [(1e5, 10.0, 10.04), (1e6, 0.0, 1.0), (1e9, 1.0, 2.0), (3.0, -1.0, 0.0)] {
        let recording = run_model(&format!(
            "[run]; steps = 4000000
            [population.y]; model = 'linear'; size = 1; tau = {tau}; initial = {initial}
            record = [{{ what = 'output', every = 500000 }}]
            [stimulus.step]; to = 'y'; apply = {{ add = {target} }}"
        ));
        for (index, row) in recording.population("y").output.iter().enumerate() {
            let expected: f64 = target + (initial - target) * f64::exp(-5e5 * index as f64 / tau);
            assert_near(row[0].into(), expected, 2e-7 * expected.abs() + 1e-30);
        }
    }
}

fn make_edge_model(threshold: &str, edges: &str) -> String {
    format!(
        "[run]; steps = 1; [population.x]; model = 'input'; size = 3; values = [[1, 1, 0]]
        [population.y]; model = 'threshold'; size = 1; threshold = {threshold}; tie = 'silent'
        [projection.p]; from = 'x'; to = 'y'; connect = {{ edges = {edges} }}"
    )
}

#[test]
fn rounding_that_could_decide_an_outcome_is_refused() {
    assert_refused(&make_edge_model("0.0001", "[[0, 0, 0.0001], [1, 0, -1e15]]"), &["1e-3", "1e15"]);
    assert_refused(&make_edge_model("0.0001", "[[0, 0, 1], [1, 0, -1e15]]"), &["thresholds", "1.0e-4", "e15"]);
    assert_refused(&make_edge_model("1", "[[0, 0, 0.9999], [2, 0, -1e15]]"), &["weights", "1e15"]);
    assert_refused(&make_edge_model("0", "[[0, 0, -1e-19], [1, 0, 2e-19], [2, 0, 1]]"), &["either sign"]);
    assert_refused(&make_edge_model("2e-19", "[[0, 0, 1e-19], [2, 0, 1]]"), &["2.0e-19"]);
    let unit = "[population.y]; model = 'threshold'; size = 2";
    assert_refused(&format!("{unit}; threshold = [0.0001, 1e15]"), &["thresholds", "e15"]);
    assert_refused(&format!("{unit}; threshold = {{ choice = [0.0001, 1e15] }}"), &["1e-4", "1e15"]);
    assert_refused(&format!("{unit}; threshold = 1e15; [stimulus.s]; to = 'y'; apply = {{ noise = 1e-6 }}"), &["`s`"]);
    assert_refused(
        &format!("{unit}; threshold = 1; [stimulus.s]; to = 'y'; apply = {{ add = [0.9999, -1e15] }}"),
        &["`s`"],
    );
    assert_refused("[population.x]; model = 'input'; size = 1; rate = 1e-10", &["1e-10"]);
}

#[test]
fn tiny_weights_remain_synapses() {
    let text = make_edge_model("0", "[[0, 0, 1e-19], [1, 0, 1e-37], [2, 0, 1]]");
    assert!(build_network(&text).collect_synapses(0).iter().all(|synapse| exact_to_f64(synapse.weight) > 0.0));
    assert_eq!(run_model(&text).population("y").output[1], [1.0]);

    let directory = TestDirectory::with_model(
        &make_edge_model("0", "0")
            .replace("; ", "\n")
            .replace("edges = 0", "matrix = { rows = 'target', file = 'w.csv' }"),
    );
    directory.write("w.csv", "1e-300,1e-19,1\n");
    let summary = directory.run_json("run net.toml");
    assert_eq!((summary["synapses"].as_u64(), summary["populations"]["y"]["activity"].as_f64()), (Some(3), Some(1.0)));
}

#[test]
fn mexican_hat_keeps_its_tail() {
    let recording = run_model(
        "[run]; steps = 1; [population.x]; model = 'input'; size = 31; spikes = [[15, 0]]
        [population.y]; model = 'threshold'; size = 31; threshold = 0
        [projection.p]; from = 'x'; to = 'y'
        connect.mexican_hat = { radius = 15, excite = 2, excite_sigma = 1, inhibit = 1, inhibit_sigma = 2 }",
    );
    // 2 exp(−d² / 2) exceeds exp(−d² / 8) only for d < 1.36.
    let expected = Vec::from_iter((0..31).map(|unit| f32::from((14..=16).contains(&unit))));
    assert_eq!(recording.population("y").output[1], expected);
}

#[test]
fn weights_learn_or_their_bounds_are_refused() {
    let make_model = |rule: &str| {
        format!(
            "[run]; steps = 1000; [population.a]; model = 'threshold'; size = 10; threshold = 0; initial = 1
            [projection.p]; from = 'a'; to = 'a'; connect = 'all_to_all'; weight = 0.5; record = ['weight']
            plasticity.{rule}"
        )
    };
    assert_refused(&make_model("hebb = { rate = 0.0001, min = 0, max = 1e15 }"), &["1e-4", "1e15"]);
    let stdp = "tau_plus = 5, tau_minus = 5, min = 0";
    assert_refused(
        &make_model(&format!("stdp = {{ potentiate = 0.01, depress = 0.01, {stdp}, max = 1e15 }}")),
        &["1e-2"],
    );
    assert_refused(&make_model(&format!("stdp = {{ potentiate = 1e-12, depress = 1, {stdp}, max = 1 }}")), &["1e-12"]);
    let recording = run_model(&make_model("hebb = { rate = 0.0001, min = 0, max = 1e12 }"));
    assert_eq!(recording.projections[0].trials[0][1000], [0.6; 100]);
}

#[test]
fn one_sided_weight_draws_are_never_zero() {
    for law in ["lognormal = [0, 3]", "uniform = [0, 1]", "normal = [0, 1], min = 0"] {
        let network = build_network(&format!(
            "[population.a]; model = 'threshold'; size = 300; threshold = 1
            [projection.p]; from = 'a'; to = 'a'; connect = 'all_to_all'; weight = {{ {law} }}"
        ));
        let weights = Vec::from_iter(network.collect_synapses(0).iter().map(|synapse| exact_to_f64(synapse.weight)));
        assert!(weights.iter().all(|&weight| weight > 0.0), "{law}");
        if law.starts_with("lognormal") {
            let variance = weights.iter().map(|weight| weight.ln().powi(2)).sum::<f64>() / weights.len() as f64;
            assert_near(variance.sqrt(), 3.0, 0.03);
        }
    }
}

#[test]
fn continuous_draws_do_not_tie() {
    let population = "[run]; steps = 1; [population.y]; size = 1000000; record = []";
    for model in ["model = 'threshold'", "model = 'lif'", "model = 'lif'; tau = 10"] {
        assert_eq!(measure_activity(&format!("{population}; {model}; threshold = {{ uniform = [0, 1] }}")), 0.0);
    }
    let below_one = "{ uniform = [0, 1] }";
    let stimulus = format!("[stimulus.s]; to = 'y'; apply = {{ add = {below_one} }}");
    assert_eq!(measure_activity(&format!("{population}; model = 'threshold'; threshold = 1; {stimulus}")), 0.0);
    assert_eq!(measure_activity(&format!("{population}; model = 'lif'; threshold = 1; initial = {below_one}")), 0.0);
}

#[test]
fn noise_crosses_a_threshold_with_the_normal_probability() {
    // 1 − Φ(threshold / 1.9). The standard error of 10^8 samples is 5e-5.
    for (threshold, expected) in [(0.0, 0.5), (0.004, 0.499_160), (1.9, 0.158_655)] {
        let activity = measure_activity(&format!(
            "[run]; steps = 1000; [population.y]; model = 'threshold'; size = 100000; threshold = {threshold}
            record = []; [stimulus.n]; to = 'y'; apply = {{ noise = 1.9 }}"
        ));
        assert_near(activity, expected, 1.5e-4);
    }
}

/// A new release of `rand` or `rand_distr`, or another `libm`, must not change what a seed gives.
#[test]
fn each_kind_of_draw_keeps_its_digest() {
    let mut mismatches = Vec::new();
    for line in include_str!("../data/draw-digests.txt").lines().filter(|line| !line.starts_with('#')) {
        let [expected, population, rest] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        let model = parse_model(&format!(
            "[run]; steps = 20; seed = 7; [population.y]; size = 1000; {population}
            [population.x]; model = 'input'; size = 1000; rate = 0.3
            [projection.p]; from = 'x'; to = 'y'; {rest}"
        ));
        let digest = format!("{:016x}", rheobase::record(&model, &Default::default()).unwrap().digest);
        if digest != expected {
            mismatches.push(format!("{digest} | {population} | {rest}"));
        }
    }
    assert!(mismatches.is_empty(), "these draws have changed:\n{}", mismatches.join("\n"));
}
