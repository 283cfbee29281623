//! `peak_frequency` has a value for a rhythm, and none for noise.

use rheobase::job::measure;
use rheobase::{Model, Options};

/// The peak frequency of the population `a` in each trial that has one.
fn find_peaks(run: &str, tables: &str) -> Vec<f64> {
    let text = format!("run = {{ {run} }}\nmeasure.rhythm = {{ of = 'a', what = 'peak_frequency' }}\n{tables}");
    measure(&Model::parse(&text).unwrap(), &Options::default()).unwrap()[0].values.iter().flatten().copied().collect()
}

/// At a false-positive rate of 0.1%, more than five in 1,000 trials have the probability 0.0006.
#[test]
fn independent_poisson_trains_have_no_rhythm() {
    for (size, rate, steps) in [(100, 100, 2000), (1, 20, 2000), (64, 1000, 50)] {
        let population = format!("population.a = {{ model = 'input', size = {size}, rate = '{rate} Hz' }}");
        let peaks = find_peaks(&format!("dt = '0.1 ms', steps = {steps}, trials = 1000"), &population);
        assert!(peaks.len() <= 5, "{population}: {peaks:?}");
    }
    let population = "population.a = { model = 'input', size = 10, rate = '100 Hz' }";
    assert_eq!(find_peaks("dt = '0.1 ms', steps = 300_000, trials = 3", population), [0.0; 0]);
}

#[test]
fn a_step_in_the_rate_is_no_rhythm() {
    let tables = "population.a = { model = 'lif', size = 100, tau = '20 ms', threshold = 1 }
                  stimulus.cue = { to = 'a', apply.poisson = '60 Hz', weight = 2, start = '100 ms' }";
    assert_eq!(find_peaks("dt = '0.1 ms', duration = '200 ms', trials = 20", tables), [0.0; 0]);
}

#[test]
fn filtered_noise_seldom_has_a_rhythm() {
    let tables = "population.x = { model = 'input', size = 20, rate = '100 Hz' }
                  population.a = { model = 'linear', size = 1, tau = '5 ms', initial = 0.2 }
                  projection.xa = { from = 'x', to = 'a', connect = 'all_to_all' }";
    let peaks = find_peaks("dt = '0.1 ms', steps = 4000, trials = 200", tables);
    assert!(peaks.len() <= 20, "{peaks:?}");
}

#[test]
fn a_few_regular_spikes_have_their_rhythm() {
    let population = "population.a = { model = 'threshold', size = 1, threshold = 0, refractory = '99.9 ms' }";
    for duration in [1000, 1030, 1570] {
        let peaks = find_peaks(&format!("dt = '0.1 ms', duration = '{duration} ms'"), population);
        assert!(peaks.len() == 1 && (peaks[0] - 10.0).abs() < 0.2, "{duration} ms: {peaks:?}");
    }
}

/// A sine of 40 Hz modulates the firing probability by about 30%.
#[test]
fn a_rhythm_is_found_in_noise() {
    let rows = Vec::from_iter((0..25).map(|step| [(f64::from(step) / 25.0 * std::f64::consts::TAU).sin()]));
    let tables = format!(
        "population.x = {{ model = 'input', size = 1, values = {rows:.3?}, then = 'repeat' }}
         population.a = {{ model = 'threshold', size = 50, threshold = 3, temperature = 1 }}
         projection.xa = {{ from = 'x', to = 'a', connect = 'all_to_all', weight = 0.3 }}"
    );
    let peaks = find_peaks("dt = '1 ms', duration = '2 s', trials = 50", &tables);
    assert!(peaks.len() == 50 && peaks.iter().all(|peak| (peak - 40.0).abs() < 0.5), "{peaks:?}");
}
