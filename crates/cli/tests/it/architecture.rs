//! The crates depend on each other as `docs/architecture.md` says.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::read_to_string;

use crate::support::repository;

#[test]
fn the_table_of_crates_is_true() {
    let page = read_to_string(repository("docs/architecture.md")).unwrap();
    let row = |line: &str| {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let name = cells.get(2)?.strip_prefix('`')?.strip_suffix('`')?;
        Some((name.to_owned(), BTreeSet::from_iter(cells[4].split_terminator(", ").map(str::to_owned))))
    };
    let manifests = repository("crates").read_dir().unwrap().map(|entry| {
        let entry = entry.unwrap();
        let manifest: toml::Table = read_to_string(entry.path().join("Cargo.toml")).unwrap().parse().unwrap();
        let of_targets = manifest.get("target").into_iter().flat_map(|all| all.as_table().unwrap().values());
        let tables =
            of_targets.filter_map(|target| target.get("dependencies")).chain([&manifest["dependencies"]]);
        let names = tables.flat_map(|table| table.as_table().unwrap().keys());
        let ours = names.filter_map(|name| Some(name.strip_prefix("mcpwarrant-")?.to_owned()));
        (entry.file_name().into_string().unwrap(), ours.collect())
    });
    assert_eq!(BTreeMap::from_iter(page.lines().filter_map(row)), BTreeMap::from_iter(manifests));
}
