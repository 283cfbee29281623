//! Mistakes that users of other simulators have reported.

use rheobase::internals::backend::cpu::engine::Simulation;
use rheobase::{Model, Options};

use crate::random::TestRng;
use crate::statistics::{assert_fits, histogram};
use crate::support::{build_network, compile_network, expect_ok, parse_model, record_model, run_model, simulate_until};

#[test]
fn a_noisy_run_has_the_same_bits_on_any_threads_and_in_two_parts() {
    let model = parse_model(
        "[population.p]; model = 'lif'; size = 1000; tau = 10; threshold = 1
         [projection.p]; from = 'p'; to = 'p'; connect = { fixed_indegree = 50 }; weight = { normal = [0, 0.2] }
         [stimulus.noise]; to = 'p'; apply = { noise = 1 }",
    );
    let on = |threads| {
        compile_network(&model, &Options { threads: Some(threads), tile_words: Some(1), ..Options::default() })
    };
    let whole = simulate_until(&on(1), 0, 15);
    assert!(whole.output(0).contains(&1.0));
    for threads in [1, 2, 8] {
        let mut parts = simulate_until(&on(threads), 0, 10);
        assert_ne!(parts.digest(), whole.digest());
        expect_ok(parts.advance(15));
        assert_eq!(parts.digest(), whole.digest(), "{threads} threads");
    }
}

#[test]
fn parallel_edges_add_up() {
    let recording = run_model(
        "[run]; steps = 5
         [population.x]; model = 'input'; size = 1; values = [[1]]; then = 'hold'
         [population.y]; model = 'threshold'; size = 1; threshold = 2; record = ['potential']
         [projection.twice]; from = 'x'; to = 'y'; connect = { edges = [[0, 0], [0, 0]] }",
    );
    assert_eq!(recording.population("y").potential[1..], [[2.0]; 5]);
}

#[test]
fn uniform_delays_give_both_ends_their_full_share() {
    let network = build_network(
        "[run]; dt = '0.1 ms'; [population.p]; model = 'sign'; size = 200
         [projection.p]; from = 'p'; to = 'p'; connect = 'all_to_all'; delay = { uniform = ['1 ms', '2 ms'] }",
    );
    let counts = histogram(network.collect_synapses(0).iter().map(|synapse| synapse.delay as usize - 10), 11);
    assert_fits("delays", &counts, &[1.0; 11]);
}

#[test]
fn strong_drive_fires_at_even_intervals() {
    let recording = run_model(
        "[run]; dt = '0.1 ms'; duration = '1 s'
         [population.p]; model = 'lif'; size = 1; tau = '10 ms'; threshold = 1; drive = 1000; refractory = '1 ms'",
    );
    assert_eq!(recording.population("p").spikes, (1..=10_000).step_by(11).map(|t| (t, 0)).collect::<Vec<_>>());
}

#[test]
fn a_spike_in_flight_survives_a_checkpoint() {
    let model = parse_model(
        "[population.x]; model = 'input'; size = 1; spikes = [[0, 8]]
         [population.y]; model = 'threshold'; size = 1; threshold = 1
         [projection.xy]; from = 'x'; to = 'y'; connect = 'one_to_one'; delay = 5",
    );
    let compiled_network = compile_network(&model, &Options::default());
    let mut resumed =
        expect_ok(Simulation::restore(&compiled_network, 0, false, &simulate_until(&compiled_network, 0, 10).save()));
    for t in 11..20 {
        expect_ok(resumed.advance(t));
        assert_eq!(resumed.output(1), [f32::from(t == 13)], "step {t}");
    }
}

#[test]
fn neighbours_and_indegrees_are_counted_once() {
    for (shape, keys, count) in [
        ("[10, 10]", "connect = { within = 1.5 }; boundary = 'periodic'", 800),
        ("[10, 10]", "connect = { within = 1.5 }", 684),
        ("[4]", "connect = { within = 2 }; boundary = 'periodic'", 12),
        ("[10]", "connect = { fixed_indegree = 0 }", 0),
        ("[10]", "connect = { fixed_indegree = 9 }", 90),
    ] {
        let network = build_network(&format!(
            "[population.p]; model = 'sign'; shape = {shape}; [projection.p]; from = 'p'; to = 'p'; autapses = false; {keys}"
        ));
        let mut synapses = network.collect_synapses(0);
        assert_eq!(synapses.len(), count, "{keys}");
        synapses.sort_unstable();
        synapses.dedup();
        assert_eq!(synapses.len(), count, "distinct, {keys}");
    }
}

#[test]
fn a_delayed_kernel_gives_the_trace_of_its_edge_file_in_any_order() {
    let kernel = [[1, -2, 0], [3, 0, -1], [-1, 2, -2]];
    let mut rows = Vec::new();
    for (y, x) in (0..10).flat_map(|y| (0..12).map(move |x| (y, x))) {
        for (dy, dx) in (-1..=1).flat_map(|dy| (-1..=1).map(move |dx| (dy, dx))) {
            if (0..10).contains(&(y + dy)) && (0..12).contains(&(x + dx)) {
                let weight = kernel[(1 + dy) as usize][(1 + dx) as usize];
                rows.push(format!("{},{},{weight}\n", (y + dy) * 12 + x + dx, y * 12 + x));
            }
        }
    }
    let directory = tempfile::tempdir().unwrap();
    let trace = |connect: &str, delay: &str| {
        let text = format!(
            "run.steps = 100
             population.p = {{ model = 'sign', shape = [10, 12], initial = {{ bernoulli = 0.5 }} }}
             projection.p = {{ from = 'p', to = 'p', connect = {{ {connect} }}, delay = {delay} }}"
        );
        std::fs::write(directory.path().join("model.toml"), text).unwrap();
        record_model(&expect_ok(Model::load(directory.path().join("model.toml"))), &Options::default())
    };
    let listed = |rows: &[String], delay: &str| {
        std::fs::write(directory.path().join("edges.csv"), format!("source,target,weight\n{}", rows.concat())).unwrap();
        trace("edges = { file = 'edges.csv' }", delay)
    };
    assert!(listed(&rows, "15") == trace(&format!("kernel = {kernel:?}"), "15"));
    // Drawn delays would show it if the rows kept their order.
    let in_order = listed(&rows, "{ uniform = [1, 15] }");
    TestRng::new(1).shuffle(&mut rows);
    assert!(listed(&rows, "{ uniform = [1, 15] }") == in_order);
}

#[test]
fn an_overflow_stops_the_run_with_its_unit_and_step() {
    let model = parse_model(
        "[run]; steps = 100
         [population.p]; model = 'linear'; units = ['calm', 'wild']; initial = 1
         [projection.p]; from = 'p'; to = 'p'; connect = 'one_to_one'; weight = [1, 1e6]",
    );
    let error = rheobase::record(&model, &Options::default()).unwrap_err().to_string();
    assert!(error.contains("wild") && error.contains("step 7"), "{error}");
}

/// This would never end if the clock took each step.
#[test]
fn the_clock_jumps_over_idle_steps() {
    let model = parse_model(
        "[population.x]; model = 'input'; size = 1; spikes = [[0, 5], [0, 900_000_000_000]]
         [population.y]; model = 'threshold'; size = 1000; threshold = 1; refractory = 1_000_000_000
         [projection.xy]; from = 'x'; to = 'y'; connect = 'all_to_all'; delay = 1000",
    );
    let mut simulation = Simulation::new(&compile_network(&model, &Options::default()), 0, false);
    for (t, output) in [(900_000_000_999, 0.0), (900_000_001_000, 1.0), (1_000_000_000_000, 0.0)] {
        expect_ok(simulation.advance(t));
        assert_eq!(simulation.output(1), [output; 1000], "step {t}");
    }
}

#[test]
fn a_distance_meets_its_threshold_exactly() {
    let weights: Vec<String> = (1..=20).map(|tenths| format!("{tenths} / 10")).collect();
    for (net, power) in [("radial", 2), ("distance", 1)] {
        for (radius, added) in [(0.1, 0.0), (1.0, 0.1), (0.5, 0.7)] {
            let thresholds: Vec<_> = weights.iter().map(|w| format!("({w} / {radius}) ^ {power} + {added}")).collect();
            for (tie, output) in [("fire", 1.0), ("silent", 0.0)] {
                let recording = run_model(&format!(
                    "[run]; steps = 1; [population.x]; model = 'input'; size = 1
                     [population.y]; model = 'threshold'; size = 20; threshold = {thresholds:?}; tie = '{tie}'
                     net = '{net}'; radius = {radius}
                     [projection.xy]; from = 'x'; to = 'y'; connect = 'all_to_all'; weight = {weights:?}
                     [stimulus.add]; to = 'y'; apply = {{ add = {added} }}"
                ));
                assert_eq!(recording.population("y").output[1], [output; 20], "{net}, {tie}, {radius}, {added}");
            }
        }
    }
}

#[test]
fn a_zero_is_no_veto_even_where_zero_weights_count() {
    for rule in ["kernel = [0, 0, 1]", "matrix = { rows = 'target', values = [[0, 1], [0, 0]] }"] {
        let network = build_network(&format!(
            "[population.p]; model = 'sign'; size = 2; net = 'radial'
             [projection.p]; from = 'p'; to = 'p'; veto = true; connect = {{ {rule} }}"
        ));
        assert_eq!((network.collect_synapses(0).len(), network.synapse_count(0)), (1, 1), "{rule}");
    }
}

/// These sums differ by less than a 64-bit float can tell.
#[test]
fn winners_are_ranked_exactly() {
    let recording = run_model(
        "[run]; steps = 20
         [population.x]; model = 'input'; size = 1; values = [[1]]; then = 'hold'
         [population.y]; model = 'threshold'; size = 2; threshold = 0; winners = 1
         [projection.much]; from = 'x'; to = 'y'; connect = 'all_to_all'; weight = 3e8
         [projection.little]; from = 'x'; to = 'y'; connect = 'all_to_all'; weight = [0, 1e-9]",
    );
    assert_eq!(recording.population("y").output[1..], [[0.0, 1.0]; 20]);
}
