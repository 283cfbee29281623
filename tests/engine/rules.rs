//! Each way to connect gives the synapses that `docs/model.md` says.

use std::collections::{BTreeMap, HashSet};

use rheobase::internals::network::Network;
use rheobase::internals::network::Synapse;
use rheobase::internals::number::{Exact, exact_to_f64};

use crate::statistics::{assert_fits, assert_mean, assert_normal, binomial, histogram, hypergeometric};
use crate::support::{build_network, compute_coordinates};

/// A population that projects onto itself.
fn recurrent(shape: &[usize], keys: &str) -> Network {
    build_network(&format!(
        "[population.p]; model = 'sign'; shape = {shape:?}; [projection.p]; from = 'p'; to = 'p'; {keys}"
    ))
}

/// What a rule promises of the synapses at one end of a unit.
enum Degree {
    Exactly(usize),
    /// Tries, and the chance of each.
    Binomial(usize, f64),
    /// All pairs, those at the unit, and those taken.
    Hypergeometric(usize, usize, usize),
}

impl Degree {
    fn check(&self, what: &str, ends: impl Iterator<Item = u32>, units: usize) {
        let degrees = histogram(ends.map(|unit| unit as usize), units);
        // Twice the greatest degree takes in the whole tail.
        let bins = 2 * degrees.iter().max().unwrap() + 1;
        let chances: Vec<f64> = match *self {
            Self::Exactly(k) => return assert!(degrees.iter().all(|&degree| degree == k), "{what}"),
            Self::Binomial(n, p) => (0..bins).map(|k| binomial(n, p, k)).collect(),
            Self::Hypergeometric(all, own, taken) => (0..bins).map(|k| hypergeometric(all, own, taken, k)).collect(),
        };
        assert_fits(what, &histogram(degrees, bins), &chances);
    }
}

/// Tries each random rule from `sources` units onto `targets`, which are the same units where `loopless`.
fn check_random_rules(sources: usize, targets: usize, loopless: bool, density: f64) {
    use Degree::*;
    // How many sources a target can have, and the reverse.
    let (ins, outs) = (sources - usize::from(loopless), targets - usize::from(loopless));
    let (pairs, share) = (ins * targets, |count: usize| (count as f64 * density) as usize);
    let (k_in, k_out, total) = (share(ins), share(outs), share(pairs));
    let ratio = |a: usize, b: usize| a as f64 / b as f64;
    let rules = [
        (format!("pairwise_bernoulli = {density}"), false, Binomial(ins, density), Binomial(outs, density)),
        (format!("fixed_indegree = {k_in}"), false, Exactly(k_in), Binomial(outs, ratio(k_in, ins))),
        (format!("fixed_indegree = {k_in}"), true, Exactly(k_in), Binomial(outs * k_in, ratio(1, ins))),
        (format!("fixed_outdegree = {k_out}"), false, Binomial(ins, ratio(k_out, outs)), Exactly(k_out)),
        (format!("fixed_outdegree = {k_out}"), true, Binomial(ins * k_out, ratio(1, outs)), Exactly(k_out)),
        (
            format!("fixed_total_number = {total}"),
            false,
            Hypergeometric(pairs, ins, total),
            Hypergeometric(pairs, outs, total),
        ),
        (
            format!("fixed_total_number = {total}"),
            true,
            Binomial(total, ratio(1, targets)),
            Binomial(total, ratio(1, sources)),
        ),
    ];
    for (rule, multapses, indegree, outdegree) in rules {
        let what = format!("{rule} from {sources} onto {targets}, multapses {multapses}");
        let network = build_network(&format!(
            "[population.a]; model = 'sign'; size = {sources}; [population.b]; model = 'sign'; size = {targets}
             [projection.p]; from = 'a'; connect = {{ {rule} }}; {}; {}",
            if loopless { "to = 'a'; autapses = false" } else { "to = 'b'" },
            if multapses { "multapses = true" } else { "" },
        ));
        let synapses = network.collect_synapses(0);
        indegree.check(&format!("in-degrees of {what}"), synapses.iter().map(|synapse| synapse.target), targets);
        outdegree.check(&format!("out-degrees of {what}"), synapses.iter().map(|synapse| synapse.source), sources);
        assert!(!loopless || synapses.iter().all(|synapse| synapse.source != synapse.target), "autapses of {what}");
        let distinct: HashSet<_> = synapses.iter().map(|synapse| (synapse.source, synapse.target)).collect();
        assert_eq!(distinct.len() < synapses.len(), multapses, "repeats of {what}");
        let spread = if rule.starts_with("pairwise") { (total as f64 * (1.0 - density)).sqrt() } else { 0.0 };
        assert_mean(&format!("count of {what}"), [synapses.len() as f64], network.synapse_count(0) as f64, spread);
    }
}

#[test]
fn sparse_random_rules_have_their_degrees() {
    check_random_rules(1500, 2100, false, 0.02);
    check_random_rules(2000, 2000, true, 0.004);
}

#[test]
fn dense_random_rules_have_their_degrees() {
    check_random_rules(450, 321, false, 0.4);
    check_random_rules(400, 400, true, 0.9);
}

#[test]
fn drawn_weights_and_delays_are_independent_and_follow_their_laws() {
    let synapses =
        recurrent(&[300], "connect = 'all_to_all'; weight = { normal = [2, 3] }; delay = { choice = [1, 2] }")
            .collect_synapses(0);
    for delay in [1, 2] {
        let weights: Vec<f64> = synapses.iter().filter(|s| s.delay == delay).map(|s| exact_to_f64(s.weight)).collect();
        assert_normal(&format!("weights at delay {delay}"), &weights, 2.0, 3.0);
    }
}

#[test]
fn within_keeps_each_neighbour_by_chance() {
    let keys = "connect = { within = 2 }; boundary = 'periodic'";
    let all: HashSet<_> = recurrent(&[50, 50], keys).collect_synapses(0).iter().map(|s| (s.source, s.target)).collect();
    let network = recurrent(&[50, 50], &format!("{keys}; probability = 0.3"));
    let kept = network.collect_synapses(0);
    assert!(kept.iter().all(|synapse| all.contains(&(synapse.source, synapse.target))));
    Degree::Binomial(13, 0.3).check("in-degrees", kept.iter().map(|synapse| synapse.target), 2500);
    Degree::Binomial(13, 0.3).check("out-degrees", kept.iter().map(|synapse| synapse.source), 2500);
    assert_eq!(network.synapse_count(0), 2500 * 13 * 3 / 10);
}

#[test]
fn regular_rules_list_every_pair() {
    let pairs = |keys: &str| {
        let network = recurrent(&[65], keys);
        let mut pairs: Vec<_> =
            network.collect_synapses(0).iter().map(|synapse| (synapse.source, synapse.target)).collect();
        assert_eq!(network.synapse_count(0), pairs.len() as u64);
        pairs.sort_unstable();
        pairs
    };
    let those = |keep: fn(&(u32, u32)) -> bool| (0..65 * 65).map(|n| (n / 65, n % 65)).filter(keep).collect::<Vec<_>>();
    assert_eq!(pairs("connect = 'all_to_all'"), those(|_| true));
    assert_eq!(pairs("connect = 'all_to_all'; autapses = false"), those(|(source, target)| source != target));
    assert_eq!(pairs("connect = 'one_to_one'"), those(|(source, target)| source == target));
}

#[test]
fn listed_weights_and_delays_go_by_the_target() {
    let synapse = |source, target, tenths, delay| Synapse { source, target, weight: Exact::new(tenths, 10), delay };
    for rule in [
        "edges = [[1, 0, 0.5], [0, 1, -2]]",
        "matrix = { rows = 'target', values = [[0, 0.5], [-2, 0]] }",
        "matrix = { rows = 'source', values = [[0, -2], [0.5, 0]] }",
    ] {
        let network = recurrent(&[2], &format!("connect = {{ {rule} }}; weight = [3, 0.1]; delay = [4, 7]"));
        assert_eq!(network.collect_synapses(0), [synapse(1, 0, 15, 4), synapse(0, 1, -2, 7)], "{rule}");
        assert_eq!(network.synapse_count(0), 2, "{rule}");
    }
}

#[test]
fn hebbian_weights_follow_their_formula() {
    let given = "[[1, 0, 0, 1, 1], [0, 0, 1, 1, 0]]";
    for (size, patterns, count) in [(5, given, 2), (65, "{ random = 3 }", 3), (70, "{ random = 130 }", 130)] {
        let network = recurrent(&[size], &format!("connect = {{ hebbian = {patterns} }}; weight = 0.5"));
        let patterns = network.collect_patterns(0);
        assert_eq!(patterns.len(), count);
        let (synapses, mut found) = (network.collect_synapses(0), vec![Exact::from(0); size * size]);
        synapses.iter().for_each(|s| found[s.target as usize * size + s.source as usize] += s.weight);
        for (i, j) in (0..size * size).map(|pair| (pair / size, pair % size)) {
            let overlap: i128 = patterns
                .iter()
                .map(|xi| {
                    if i == j {
                        0
                    } else if xi[i] == xi[j] {
                        1
                    } else {
                        -1
                    }
                })
                .sum();
            assert_eq!(found[i * size + j], Exact::new(overlap, 2 * size as i128), "from {j} to {i} of {size}");
        }
        assert_eq!(network.synapse_count(0), synapses.len() as u64);
    }
    let patterns = |rule: &str| recurrent(&[5], &format!("connect = {{ hebbian = {rule} }}")).collect_patterns(0);
    assert_eq!(patterns(given), [[true, false, false, true, true], [false, false, true, true, false]]);
    let codes =
        patterns("{ random = 3000 }").into_iter().map(|xi| xi.iter().fold(0, |code, &on| 2 * code + usize::from(on)));
    assert_fits("random patterns", &histogram(codes, 32), &[1.0; 32]);
}

/// No rule below reaches further along an axis.
const REACH: i64 = 4;

/// The unit that lies at an offset along an axis, if that offset counts.
fn neighbour(from: i64, offset: i64, side: i64, boundary: &str) -> Option<i64> {
    let place = from + offset;
    match boundary {
        "open" => (0..side).contains(&place).then_some(place),
        "periodic" => (-side < 2 * offset && 2 * offset <= side).then_some(place.rem_euclid(side)),
        // d c b a | a b c d | d c b a
        _ => Some(place.rem_euclid(2 * side).min((-1 - place).rem_euclid(2 * side))),
    }
}

/// Compares a lateral rule with its weight for each offset, which it may round by `rounding`.
fn check_lateral(shape: &[usize], rule: &str, rounding: f64, weight: impl Fn(&[i64]) -> Option<f64>) {
    let (size, box_shape) = (shape.iter().product(), vec![2 * REACH as usize + 1; shape.len()]);
    let offsets = (0..box_shape.iter().product())
        .map(|cell| compute_coordinates(cell, &box_shape).iter().map(|c| c - REACH).collect());
    let taps: Vec<(Vec<i64>, f64)> =
        offsets.filter_map(|offset: Vec<i64>| weight(&offset).map(|w| (offset, w))).collect();
    for (boundary, autapses) in ["open", "reflect", "periodic"].into_iter().flat_map(|b| [(b, true), (b, false)]) {
        let what = format!("{rule} on {shape:?}, {boundary}, autapses {autapses}");
        // By pair: the weight that is still missing, and its tolerance.
        let mut owed: BTreeMap<(usize, usize), (f64, f64)> = BTreeMap::new();
        for (target, (offset, weight)) in (0..size).flat_map(|target| taps.iter().map(move |tap| (target, tap))) {
            let mut axes = compute_coordinates(target, shape).into_iter().zip(offset).zip(shape);
            let source = axes.try_fold(0, |unit, ((from, &offset), &side)| {
                Some(unit * side + neighbour(from, offset, side as i64, boundary)? as usize)
            });
            if let Some(source) = source.filter(|&source| autapses || source != target) {
                let pair = owed.entry((source, target)).or_default();
                *pair = (pair.0 + weight, pair.1 + rounding + 1e-12);
            }
        }
        let network =
            recurrent(shape, &format!("connect = {{ {rule} }}; boundary = '{boundary}'; autapses = {autapses}"));
        let synapses = network.collect_synapses(0);
        for synapse in &synapses {
            let pair = owed.get_mut(&(synapse.source as usize, synapse.target as usize));
            pair.unwrap_or_else(|| panic!("{what} has {synapse:?}")).0 -= exact_to_f64(synapse.weight);
        }
        for (pair, (missing, tolerance)) in owed {
            assert!(missing.abs() <= tolerance, "{what}: the weight of {pair:?} lacks {missing}");
        }
        assert_eq!(network.synapse_count(0), synapses.len() as u64, "count of {what}");
    }
}

#[test]
fn round_lateral_rules_match_their_edge_lists() {
    let shapes: [&[usize]; 9] = [&[2], &[3], &[8], &[70], &[1, 6], &[4, 5], &[10, 12], &[2, 3, 4], &[5, 6, 7]];
    let square = |offset: &[i64]| offset.iter().map(|d| d * d).sum::<i64>() as f64;
    for shape in shapes {
        check_lateral(shape, "within = 1.5", 0.0, |offset| (square(offset) <= 2.25).then_some(1.0));
        check_lateral(shape, "rings = [[0, 5], [2, 0.3], [4, -1]]", 0.0, |offset| {
            [(0.0, 5.0), (4.0, 0.3), (16.0, -1.0)].into_iter().find(|ring| square(offset) <= ring.0).map(|ring| ring.1)
        });
        let hat = "mexican_hat = { radius = 3, excite = 2, excite_sigma = 1, inhibit = 0.5, inhibit_sigma = 3 }";
        check_lateral(shape, hat, 1.5e-4, |offset| {
            let weight = 2.0 * (-square(offset) / 2.0).exp() - 0.5 * (-square(offset) / 18.0).exp();
            offset.iter().all(|d| d.abs() <= 3).then_some(weight)
        });
    }
}

#[test]
fn kernels_match_their_edge_lists() {
    fn at<T: Copy, const N: usize>(list: [T; N], offset: i64) -> Option<T> {
        list.get(usize::try_from(N as i64 / 2 + offset).ok()?).copied()
    }
    let line = [1.0, 0.0, -2.0, 0.5, 3.0];
    let sheet = [line, [4.0, 5.0, 6.0, 0.0, -7.0], [0.1, 8.0, 9.0, 10.0, 11.0]];
    let block = [[[1.0, 2.0, 3.0]], [[4.0, 0.0, 6.0]], [[7.0, 8.0, -9.0]]];
    for side in [5, 6, 66] {
        check_lateral(&[side], &format!("kernel = {line:?}"), 0.0, |d| at(line, d[0]));
        check_lateral(&[3, side], &format!("kernel = {sheet:?}"), 0.0, |d| at(at(sheet, d[0])?, d[1]));
        check_lateral(&[4, 2, side], &format!("kernel = {block:?}"), 0.0, |d| at(at(at(block, d[0])?, d[1])?, d[2]));
    }
}
