//! The models in `tests/cases` give the answers beside them, which come from NEST, Brian2, papers or arithmetic.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rheobase::internals::backend::cpu::plan::Storage;
use rheobase::internals::model::{Initial, Value};
use rheobase::internals::number::{FixedPointArray, Step};
use rheobase::{Model, Options, Overrides};
use serde::Deserialize;

use crate::support::{compile_network, expect_ok, record_model, simulate_until};

#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    tolerance: f64,
    populations: BTreeMap<String, Known>,
    #[serde(default)]
    attractors: Vec<Attractor>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Known {
    output: Option<Vec<Vec<f64>>>,
    potential: Option<Vec<Vec<f64>>>,
    spikes: Option<Vec<(Step, u32)>>,
}

#[derive(Deserialize)]
struct Attractor {
    states: [String; 1],
    basin: usize,
}

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")
}

/// A case, made to record what its answer has.
fn load(name: &str) -> (Model, Answer) {
    let json = std::fs::read_to_string(directory().join(format!("{name}.json"))).unwrap();
    let answer: Answer = serde_json::from_str(&json).unwrap();
    let record = |(name, known): (&String, &Known)| {
        let has = [known.output.is_some(), known.potential.is_some(), known.spikes.is_some()];
        let kept: Vec<_> =
            ["output", "potential", "spikes"].iter().zip(has).filter(|kept| kept.1).map(|kept| kept.0).collect();
        format!("population.{name}.record={kept:?}")
    };
    let overrides = Overrides { set: answer.populations.iter().map(record).collect(), ..Overrides::default() };
    (expect_ok(Model::load_with(directory().join(format!("{name}.toml")), &overrides)), answer)
}

fn assert_rows<T: Copy + Into<f64>>(what: &str, found: &[Vec<T>], expected: &Option<Vec<Vec<f64>>>, tolerance: f64) {
    let expected = expected.as_deref().unwrap_or_default();
    assert_eq!(found.len(), expected.len(), "{what}");
    for (t, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!(found.len(), expected.len(), "{what}");
        for (unit, (found, expected)) in found.iter().map(|&found| found.into()).zip(expected).enumerate() {
            assert!((found - expected).abs() <= tolerance, "{what}, unit {unit}, step {t}: {found}, not {expected}");
        }
    }
}

#[test]
fn every_case_gives_its_answer_in_every_storage() {
    let paths = std::fs::read_dir(directory()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<String> = paths.filter_map(|file| file.strip_suffix(".toml").map(String::from)).collect();
    assert!(!names.is_empty());
    for case in names {
        let (model, answer) = load(&case);
        for storage in [None].into_iter().chain(Storage::ALL.map(Some)) {
            let recording = record_model(&model, &Options { storage, ..Options::default() });
            for (name, known) in &answer.populations {
                let (found, what) = (recording.population(name), format!("`{name}` of {case} in {storage:?}"));
                assert_rows(&format!("output of {what}"), &found.output, &known.output, answer.tolerance);
                assert_rows(&format!("potential of {what}"), &found.potential, &known.potential, answer.tolerance);
                assert_eq!(found.spikes, known.spikes.clone().unwrap_or_default(), "spikes of {what}");
            }
        }
    }
}

#[test]
fn the_yeast_cell_cycle_has_its_published_basins() {
    let (mut model, answer) = load("li2004");
    let mut basins = BTreeMap::new();
    for start in 0..1 << 11 {
        let genes = FixedPointArray::from_integers((0..11).map(|gene| start >> gene & 1).collect());
        model.populations[0].initial = Some(Initial::Value(Value::Fixed(genes)));
        let end = simulate_until(&compile_network(&model, &Options::default()), 0, 30).output(0);
        *basins.entry(end.iter().map(f32::to_string).collect::<String>()).or_default() += 1;
    }
    let published = answer.attractors.into_iter().map(|Attractor { states: [state], basin }| (state, basin));
    assert_eq!(basins, published.collect());
}
