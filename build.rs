//! Lists the files of `configs/`, so that `rheobase new` has every example built in.

use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=configs");
    let mut names = Vec::new();
    for entry in fs::read_dir("configs")? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        // A trace that somebody ran there is no example.
        if !name.starts_with('.') && !name.ends_with(".h5") {
            names.push(name);
        }
    }
    names.sort_by_key(|name| name.trim_end_matches(".toml").to_owned());
    let entry =
        |name| format!("({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/configs/\", {name:?}))),\n");
    let list = format!("&[\n{}]", names.iter().map(entry).collect::<String>());
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("configs.rs"), list)?)
}
