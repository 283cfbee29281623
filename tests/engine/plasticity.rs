//! Learning during a run, against Brian2 and against sums done by hand.

use serde_json::Value;

use crate::support::{assert_near, run_model};

/// The rows of the projection `learn` from one input onto one unit, which copies its teacher.
fn taught(input: &str, teacher: &str, keys: &str) -> Vec<f64> {
    let recording = run_model(&format!(
        "[run]; steps = 4
         [population.x]; model = 'input'; size = 1; {input}
         [population.teacher]; model = 'input'; size = 1; values = {teacher}
         [population.y]; model = 'threshold'; size = 1; threshold = 50
         [projection.teach]; from = 'teacher'; to = 'y'; connect = 'one_to_one'; weight = 100; delay = 0
         [projection.learn]; from = 'x'; to = 'y'; connect = 'one_to_one'; record = ['weight']; {keys}"
    ));
    recording.weights("learn").concat()
}

const ALWAYS: &str = "[[1], [1], [1], [1], [1]]";

/// The numbers are those of `benches/peers/brian2_stdp.py pairs`.
#[test]
fn stdp_gives_the_weights_of_brian2() {
    let brian: Value = serde_json::from_str(include_str!("../data/stdp-brian2.json")).unwrap();
    let edges: Vec<_> = (0..3).flat_map(|to| (0..4).map(move |from| (from, to, 1 + 2 * from + to))).collect();
    let edges: Vec<_> = edges.iter().map(|(from, to, delay)| format!("[{from}, {to}, 0.5, {delay}]")).collect();
    let recording = run_model(&format!(
        "[run]; steps = 200
         [population.pre]; model = 'input'; size = 4; spikes = {}
         [population.teacher]; model = 'input'; size = 3; spikes = {}
         [population.post]; model = 'threshold'; size = 3; threshold = 50
         [projection.teach]; from = 'teacher'; to = 'post'; connect = 'one_to_one'; weight = 100; delay = 0
         [projection.learn]; from = 'pre'; to = 'post'; connect = {{ edges = [{}] }}
         plasticity.stdp = {{ potentiate = 0.2, depress = 0.12, tau_plus = 17, tau_minus = 34, min = 0, max = 1 }}
         record = [{{ what = 'weight', every = 50 }}]",
        brian["pre"],
        brian["post"],
        edges.join(", "),
    ));
    let expected: Vec<Vec<f64>> = serde_json::from_value(brian["weights_at_50_100_150_200"].clone()).unwrap();
    let (found, expected) = (recording.weights("learn")[1..].concat(), expected.concat());
    assert_eq!((found.len(), expected.len()), (48, 48));
    found.into_iter().zip(expected).for_each(|(found, expected)| assert_near(found, expected, 1e-9));
}

#[test]
fn a_spike_is_timed_by_its_arrival() {
    let rule =
        "weight = 0; plasticity.stdp = { potentiate = 1, depress = 1, tau_plus = 1, tau_minus = 2, min = -1, max = 1 }";
    // exp(−1) and exp(−1/2), to eleven decimals.
    for (delay, end) in [(1, 0.36787944117), (2, 1.0), (3, -0.60653065971)] {
        let weights = taught("spikes = [[0, 0]]", "[[0], [0], [1]]", &format!("delay = {delay}; {rule}"));
        assert_eq!(weights[4], end, "delay {delay}");
    }
}

#[test]
fn hebb_is_exact_on_typed_numbers() {
    let rule = |rate: &str| format!("weight = 0; delay = 0; plasticity.hebb = {{ rate = {rate}, min = -1, max = 1 }}");
    assert_eq!(taught("rate = 1", ALWAYS, &rule("'1/3'")), [1.0 / 3.0, 2.0 / 3.0, 1.0, 1.0, 1.0]);
    assert_eq!(taught("values = [[0.1], [0.7], [-0.3]]", ALWAYS, &rule("0.1")), [0.01, 0.08, 0.05, 0.05, 0.05]);
}

#[test]
fn wide_bounds_lose_no_small_change() {
    let keys = "weight = 0; delay = 0; plasticity.hebb = { rate = 0.001, min = 0, max = 1e8 }";
    assert_eq!(taught("values = [[0.125]]", ALWAYS, keys)[0], 0.000125);
}

#[test]
fn a_weight_outside_the_bounds_stays_until_it_first_changes() {
    let keys = "weight = 7; plasticity.hebb = { rate = -0.5, min = 0, max = 1 }";
    assert_eq!(taught("rate = 1", "[[0], [0], [1], [1]]", keys), [7.0, 7.0, 1.0, 0.5, 0.5]);
}

#[test]
fn no_weight_learns_its_way_past_dales_law() {
    for (sign, weight) in [("excitatory", 1.0), ("inhibitory", -1.0)] {
        let keys = format!("weight = {weight}; plasticity.hebb = {{ rate = {}, min = -5, max = 5 }}", -0.75 * weight);
        let weights = taught(&format!("rate = 1; sign = '{sign}'"), ALWAYS, &keys);
        assert_eq!(weights, [weight, 0.25 * weight, 0.0, 0.0, 0.0]);
    }
}
