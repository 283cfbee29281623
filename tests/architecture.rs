//! The rules of ARCHITECTURE.md that the compiler does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

fn resolve_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Each source file at or below a path, with its code but not its comments.
fn read_sources(path: &Path) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| read_sources(&entry.unwrap().path())).collect();
    }
    if path.extension().is_none_or(|extension| extension != "rs") {
        return Vec::new();
    }
    let text = std::fs::read_to_string(path).unwrap();
    vec![(path.into(), Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//"))).join("\n"))]
}

/// The identifiers that follow `prefix` in some code.
fn list_imports<'a>(code: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    code.split(prefix).skip(1).filter_map(|rest| rest.split(|it: char| !it.is_alphanumeric() && it != '_').next())
}

/// The entries of `src/` in the order of the map.
fn read_module_order() -> Vec<String> {
    let page = std::fs::read_to_string(resolve_path("ARCHITECTURE.md")).unwrap();
    let map = page.split("## Map").nth(1).unwrap().split("\n## ").next().unwrap();
    let rows = map.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).skip(1);
    rows.map(String::from).collect()
}

#[test]
fn a_module_imports_only_those_above_it_in_the_map() {
    let entries = read_module_order();
    let modules = Vec::from_iter(entries.iter().map(|entry| entry.trim_end_matches(".rs").trim_end_matches('/')));
    assert_eq!(modules.len() + ["lib.rs", "main.rs"].len(), resolve_path("src").read_dir().unwrap().count());
    for (index, entry) in entries.iter().enumerate() {
        for (path, code) in read_sources(&resolve_path("src").join(entry)) {
            for import in list_imports(&code, "crate::").chain(list_imports(&code, "rheobase::")) {
                assert!(!modules[index + 1..].contains(&import), "{} imports `{import}`", path.display());
            }
        }
    }
}

#[test]
fn the_files_of_the_engine_form_no_cycle() {
    let directory = resolve_path("src/backend/cpu/engine");
    let mut imports: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (path, code) in read_sources(&directory) {
        let top =
            path.strip_prefix(&directory).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let is_nested = path.parent() != Some(&directory) && !path.ends_with("mod.rs");
        let imported = list_imports(&code, if is_nested { "engine::" } else { "super::" }).filter(|name| *name != top);
        imports.entry(top.into()).or_default().extend(imported.map(String::from));
    }
    while let Some(leaf) = imports.iter().find(|(_, names)| names.iter().all(|name| !imports.contains_key(name))) {
        imports.remove(&leaf.0.clone());
    }
    assert!(imports.is_empty(), "these files are in or above a cycle: {:?}", imports.keys());
}

#[test]
fn the_list_of_unsafe_code_is_complete() {
    let page = std::fs::read_to_string(resolve_path("ARCHITECTURE.md")).unwrap();
    let section = page.split("## Unsafe code").nth(1).unwrap().split("\n## ").next().unwrap();
    let listed = BTreeSet::from_iter(section.split('`').filter(|text| text.ends_with(".rs")).map(PathBuf::from));
    let sources = read_sources(&resolve_path("src")).into_iter().filter(|(_, code)| code.contains("unsafe "));
    assert_eq!(listed, sources.map(|(path, _)| path.strip_prefix(resolve_path("src")).unwrap().into()).collect());
}
