//! The planner's choices where measurement leaves no doubt. A wrong one gives the right result, many times slower.

use std::collections::BTreeSet;

use rheobase::internals::backend::cpu::plan::Plan;
use rheobase::internals::network::Network;
use rheobase::{Model, Options};

use crate::support::{expect_ok, parse_model};

fn storages(model: &Model) -> Vec<&'static str> {
    let plan = expect_ok(Plan::new(expect_ok(Network::new(model)), &Options::default()));
    BTreeSet::from_iter((0..model.projections.len()).map(|index| plan.layout().storage_name(index)))
        .into_iter()
        .collect()
}

#[test]
fn each_workload_gets_its_storage() {
    for (storage, workloads) in [
        ("list", &["sparse", "cuba", "cuba-large", "microcircuit", "wave"][..]),
        ("gather", &["sparse-wide"]),
        ("dense", &["dense", "tiny"]),
        ("bit-matrix", &["brunel", "binary-async"]),
        ("lateral", &["lateral"]),
        ("convolution", &["lateral-field"]),
        ("low-rank", &["hopfield"]),
    ] {
        for name in workloads {
            assert_eq!(
                storages(&expect_ok(Model::load(format!("benches/workloads/{name}.toml")))),
                [storage],
                "{name}"
            );
        }
    }
}

#[test]
fn the_choice_follows_the_activity() {
    let noisy = |threshold: f64, inputs: u32, delay: &str| {
        storages(&parse_model(&format!(
            "[population.p]; model = 'threshold'; size = 50_000; threshold = {threshold}
             [projection.p]; from = 'p'; to = 'p'; connect = {{ fixed_indegree = {inputs} }}; delay = {delay}
             weight = {{ choice = [-0.01, 0.01] }}
             [stimulus.noise]; to = 'p'; apply = {{ noise = 1 }}"
        )))
    };
    // Half of the units are on at a threshold of 0, and one in a hundred at 2.3.
    assert_eq!(noisy(0.0, 4, "1"), ["gather"]);
    assert_eq!(noisy(2.3, 4, "1"), ["list"]);
    assert_eq!(noisy(0.0, 200, "{ uniform = [1, 10] }"), ["ring"]);
}
