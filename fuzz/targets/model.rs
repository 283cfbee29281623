//! Any text as a model in `configs/`, as far as `check` takes it.

#![no_main]

use rheobase::internals::backend::cpu::plan::Plan;
use rheobase::internals::network::Network;
use rheobase::{Model, Options, Overrides, Result};

fn check(text: &str) -> Result<()> {
    let model = Model::parse_with(text, "fuzz.toml", "configs", &Overrides::default())?;
    Plan::new(Network::new(&model)?, &Options { threads: Some(2), ..Options::default() }).map(drop)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = check(text).map_err(|error| error.to_string());
});
