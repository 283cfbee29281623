//! Attractors against published basins, a brute force that shares no code with the search, and the engine.

use std::collections::{BTreeMap, HashMap};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rheobase::internals::analysis::attractors::{AttractorSet, Search};
use rheobase::job::attractors;
use rheobase::{Model, Options, Overrides};
use serde_json::json;

use crate::program::{TestDirectory, get_repository_path};

fn search(text: &str, search: &Search) -> AttractorSet {
    attractors(&Model::parse(text).unwrap(), search, &Options::default()).unwrap()
}

fn sampled(samples: u64) -> Search {
    Search { samples: Some(samples), ..Search::default() }
}

/// Li et al. 2004, table 1.
#[test]
fn yeast_has_the_published_basins() {
    let directory = TestDirectory::new();
    directory.run_ok("new yeast-cell-cycle");
    let found = directory.run_json("attractors yeast-cell-cycle.toml");
    let basins: Vec<_> = found["attractors"].as_array().unwrap().iter().map(|entry| &entry["basin"]).collect();
    assert_eq!(basins, [1764, 151, 109, 9, 7, 7, 1]);
    assert_eq!(
        (&found["exhaustive"], &found["states"], &found["units"][4]),
        (&json!(true), &json!(2048), &json!("Cdh1"))
    );
    assert_eq!(found["attractors"][0]["states"], json!(["00001000100"]));

    let drawn = directory.run_json("attractors yeast-cell-cycle.toml --samples 5000");
    let bounds = [0, 1].map(|side| drawn["attractors"][0]["share_interval"][side].as_f64().unwrap());
    assert!(drawn["exhaustive"] == false && (bounds[0]..bounds[1]).contains(&(1764.0 / 2048.0)), "{bounds:?}");
    assert!((bounds[1] - bounds[0] - 0.0192).abs() < 0.001, "2 × 1.96 × √(0.861 × 0.139 / 5000), not {bounds:?}");
}

/// One population, with every feature that an exhaustive search honours.
struct Net {
    off: i64,
    is_sequential: bool,
    thresholds: Vec<i64>,
    ties: Vec<&'static str>,
    /// Source, target and weight.
    edges: Vec<[i64; 3]>,
    vetoes: Vec<[i64; 2]>,
    clamp: (usize, i64),
}

impl Net {
    fn random(seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (size, off) = (rng.random_range(2..=11), -rng.random_range(0..=1));
        // Each width of sums in turn, with small odd parts so that neither ties nor a common factor vanish.
        let scale = [1, 500, 5_000_000, 50_000_000_000_000][seed as usize % 4];
        let number = |rng: &mut Xoshiro256PlusPlus| rng.random_range(-2..=2) * scale + rng.random_range(-1..=1);
        let edge = |rng: &mut Xoshiro256PlusPlus| [rng.random_range(0..size), rng.random_range(0..size), number(rng)];
        Self {
            off,
            is_sequential: rng.random(),
            thresholds: (0..size).map(|_| number(&mut rng)).collect(),
            ties: (0..size).map(|_| ["fire", "silent", "hold"][rng.random_range(0..3)]).collect(),
            edges: (0..size * rng.random_range(1..6)).map(|_| edge(&mut rng)).collect(),
            vetoes: (0..rng.random_range(0..3)).map(|_| edge(&mut rng)).map(|[from, to, _]| [from, to]).collect(),
            clamp: (rng.random_range(0..size) as usize, if rng.random() { 1 } else { off }),
        }
    }

    fn toml(&self) -> String {
        let Self { thresholds, ties, edges, vetoes, clamp: (clamped, held), .. } = self;
        let model = if self.off == 0 { "threshold" } else { "sign" };
        let (size, update) = (thresholds.len(), if self.is_sequential { "sequential" } else { "synchronous" });
        format!(
            "population.n = {{ model = '{model}', size = {size}, threshold = {thresholds:?}, tie = {ties:?}, update = '{update}' }}
             projection.w = {{ from = 'n', to = 'n', connect.edges = {edges:?} }}
             projection.v = {{ from = 'n', to = 'n', connect.edges = {vetoes:?}, veto = true }}
             stimulus.c = {{ to = 'n', units = [{clamped}], apply.clamp = {held} }}"
        )
    }

    fn next(&self, old: &[i64]) -> Vec<i64> {
        let mut new = old.to_vec();
        for unit in (0..old.len()).filter(|&unit| unit != self.clamp.0) {
            let seen = if self.is_sequential { &new } else { old };
            let onto = self.edges.iter().filter(|edge| edge[1] == unit as i64);
            let u = onto.map(|edge| edge[2] * seen[edge[0] as usize]).sum::<i64>() - self.thresholds[unit];
            let is_vetoed = self.vetoes.iter().any(|&[from, to]| to == unit as i64 && seen[from as usize] == 1);
            let at_tie = self.ties[unit] == "fire" || self.ties[unit] == "hold" && old[unit] == 1;
            new[unit] = if !is_vetoed && (u > 0 || u == 0 && at_tie) { 1 } else { self.off };
        }
        new
    }

    /// For each cycle: its basin, and the sum and the greatest of its transients.
    fn brute_force(&self) -> BTreeMap<Vec<String>, [u64; 3]> {
        let (size, mut found) = (self.thresholds.len(), BTreeMap::<_, [u64; 3]>::new());
        let state = |bits: u32| Vec::from_iter((0..size).map(|unit| if bits >> unit & 1 == 1 { 1 } else { self.off }));
        for mut state in (0..1 << size).map(state).filter(|state| state[self.clamp.0] == self.clamp.1) {
            let (mut path, mut seen) = (Vec::new(), HashMap::new());
            while !seen.contains_key(&state) {
                path.push(String::from_iter(state.iter().map(|&y| if y == 1 { '1' } else { '0' })));
                seen.insert(state.clone(), path.len() - 1);
                state = self.next(&state);
            }
            let mut cycle = path.split_off(seen[&state]);
            let least = (0..cycle.len()).min_by_key(|&at| &cycle[at]).unwrap();
            cycle.rotate_left(least);
            let ([basin, total, longest], transient) = (found.entry(cycle).or_default(), path.len() as u64);
            (*basin, *total, *longest) = (*basin + 1, *total + transient, transient.max(*longest));
        }
        found
    }
}

#[test]
fn random_networks_agree_with_brute_force() {
    for seed in 0..200 {
        let net = Net::random(seed);
        let (text, expected) = (net.toml(), net.brute_force());
        // The smallest core that can be: the states on cycles.
        let cramped =
            Search { max_core_states: expected.keys().map(|cycle| cycle.len() as u64).sum(), ..Search::default() };
        for how in [Search::default(), cramped] {
            let found = search(&text, &how).attractors.into_iter();
            let found =
                found.map(|found| (found.states, [found.basin, found.total_transient, found.longest_transient]));
            assert_eq!(found.collect::<BTreeMap<_, _>>(), expected, "{text}");
        }
        for found in search(&text, &sampled(50)).attractors {
            assert!(expected.get(&found.states).is_some_and(|all| found.longest_transient <= all[2]), "{text}");
        }
    }
}

#[test]
fn threads_and_instruction_sets_change_nothing() {
    let smaller = Overrides { set: vec!["population.genes.size=18".into()], ..Overrides::default() };
    let model = Model::load_with(get_repository_path("benches/workloads/attractors.toml"), &smaller).unwrap();
    for how in [Search::default(), sampled(100)] {
        let found = [(1, "scalar"), (2, "avx2"), (3, "avx512")].map(|(threads, simd)| {
            let options = Options { threads: Some(threads), simd: Some(simd.into()), ..Options::default() };
            attractors(&model, &how, &options).unwrap()
        });
        assert!(found[0] == found[1] && found[1] == found[2] && found[0].unsettled_count == 0);
    }
}

#[test]
fn runs_end_on_attractors_whatever_the_delays_and_layers() {
    for (seed, (delay, refractory)) in
        (1..=16).zip([("1", 0), ("{ uniform = [1, 3] }", 0), ("1", 2), ("2", 1)].repeat(4))
    {
        let update = if seed > 8 { "sequential" } else { "synchronous" };
        let text = format!(
            "run = {{ steps = 600, seed = {seed}, trials = 3 }}
             population.x = {{ model = 'input', size = 2, values = [[0.1, -0.7]], then = 'hold', record = [] }}
             population.late = {{ model = 'sign', size = 2, threshold = 0.1 }}
             population.a = {{ model = 'threshold', size = 5, threshold = 0.1, initial.bernoulli = 0.5, update = '{update}', refractory = {refractory} }}
             projection.x = {{ from = 'x', to = 'a', connect = 'all_to_all', weight.choice = [-1, 0, 1] }}
             projection.a = {{ from = 'a', to = 'a', connect.fixed_indegree = 3, weight.choice = [-0.7, 0.1, 0.8], delay = {delay} }}
             projection.up = {{ from = 'a', to = 'late', connect.fixed_indegree = 2, weight.choice = [-0.1, 0.2], delay = 0 }}
             projection.down = {{ from = 'late', to = 'a', connect = 'all_to_all', weight.choice = [-0.4, 0.3] }}
             stimulus.lift = {{ to = 'a', units = [1, 2], apply.add = 0.2 }}"
        );
        let how = if seed % 4 == 1 { Search::default() } else { sampled(2000) };
        let (found, model) = (search(&text, &how), Model::parse(&text).unwrap());
        assert_eq!((found.free_units, found.sampling_reason.is_none()), (5, seed % 4 == 1));
        for trial in rheobase::record(&model, &Options::default()).unwrap().trials {
            let spell = |step: usize| -> String {
                let outputs = trial[1..].iter().flat_map(|recorded| &recorded.output[step]);
                "10".chars().chain(outputs.map(|&y| if y > 0.0 { '1' } else { '0' })).collect()
            };
            let end: Vec<String> = (400..=600).map(spell).collect();
            let fits = |cycle: &[String]| (0..cycle.len()).any(|at| cycle.iter().cycle().skip(at).take(201).eq(&end));
            assert!(found.attractors.iter().any(|attractor| fits(&attractor.states)), "{text}");
        }
    }
}

/// A unit that inhibits itself after d steps has, for d a power of two, only cycles of 2d steps: 2^d / 2d of them.
#[test]
fn a_delay_makes_it_sample_and_say_so() {
    let directory = TestDirectory::with_model(
        "population.n = { model = 'threshold', size = 1, threshold = 0 }
         projection.back = { from = 'n', to = 'n', connect = 'one_to_one', weight = -1, delay = 4 }",
    );
    let found = directory.run_json("attractors net.toml");
    let bits = |entry: &serde_json::Value| entry["states"].to_string().replace(|c: char| !c.is_ascii_digit(), "");
    let mut cycles: Vec<_> = found["attractors"].as_array().unwrap().iter().map(bits).collect();
    cycles.sort();
    assert_eq!(cycles, ["00001111", "00101101"]);
    assert!(directory.run_ok("attractors net.toml").contains("This is a sample, since delays"));
    assert_eq!(directory.run_json("attractors net.toml --max-steps 7")["unsettled"], 1000);
    assert_eq!(directory.run_json("attractors net.toml --max-steps 8")["unsettled"], 0);
}

#[test]
fn the_state_graph_keeps_names_as_text() {
    let directory = TestDirectory::with_model(
        r#"population.n = { model = 'threshold', units = ['a"]', 'b\N'], threshold = 1 }
           projection.swap = { from = 'n', to = 'n', connect.matrix = { rows = 'target', values = [[0, 1], [1, 0]] } }"#,
    );
    directory.run_ok("attractors net.toml --dot states.dot");
    let dot = directory.read("states.dot");
    for line in [r#"label="a\"], b\\N";"#, r#""10" -> "01";"#, r#""11" -> "11";"#] {
        assert!(dot.contains(line), "{dot}");
    }
    directory.assert_rejected("attractors net.toml --dot states.dot", &["exists", "--force"]);
}

#[test]
fn a_model_without_attractors_is_refused_with_the_reason() {
    let directory = TestDirectory::new();
    for (example, words) in [
        ("hopfield", ["updates at random", "update=sequential"]),
        ("cuba", ["`lif` units", "cuba.toml:"]),
        ("xor", ["`x` changes with time", "hold"]),
    ] {
        directory.run_ok(&format!("new {example}"));
        directory.assert_rejected(&format!("attractors {example}.toml"), &words);
    }
    directory.run_ok("new game-of-life");
    directory.assert_rejected("attractors game-of-life.toml --dot life.dot", &["64 units are free"]);
}

/// y = AND(x) follows each of the four inputs, so there are four fixed points with a quarter of the states each.
#[test]
fn an_input_without_values_is_free_and_constant() {
    for (delay, how) in [(0, Search::default()), (1, Search::default()), (1, sampled(4000)), (3, sampled(4000))] {
        let text = format!(
            "population.x = {{ model = 'input', size = 2 }}
             population.y = {{ model = 'threshold', size = 1, threshold = 2 }}
             projection.xy = {{ from = 'x', to = 'y', connect = 'all_to_all', delay = {delay} }}"
        );
        let found = search(&text, &how);
        let mut states = Vec::from_iter(found.attractors.iter().map(|attractor| attractor.states.join(" ")));
        states.sort();
        assert_eq!(states, ["000", "010", "100", "111"]);
        assert!(
            found.attractors.iter().all(|attractor| (found.basin_fraction(attractor) - 0.25).abs() < 0.03),
            "{found:?}"
        );
        let clamped = search(&format!("{text}\nstimulus.on = {{ to = 'x', units = [0], apply.clamp = 1 }}"), &how);
        assert_eq!(clamped.attractors.len(), 2);
    }
}

#[test]
fn weights_that_change_are_refused() {
    let directory = TestDirectory::new();
    directory.run_ok("new conditioning");
    directory.assert_rejected("attractors conditioning.toml", &["remove `plasticity`"]);
}
