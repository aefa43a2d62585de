//! The conformance suite's server scenarios end the same through the guard as without it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{PERMISSIVE, Stage, Way, node};

const SUITE: &str = "node_modules/@modelcontextprotocol/conformance/dist/index.js";
/// Each revision, and how many checks must pass directly for the comparison to mean something.
const REVISIONS: [(&str, usize); 2] = [("2025-11-25", 80), ("2026-07-28", 145)];

/// By scenario and check, each status with its message.
type Checks = BTreeMap<(String, String), Vec<(String, String)>>;

fn run(stage: &Stage, url: &str, revision: &str) -> Result<Checks> {
    let (folder, mut checks) = (tempfile::tempdir_in(&stage.home)?, Checks::new());
    let mut suite = stage.command(&node(SUITE));
    suite.args(["server", "--suite=all", "--timeout=15000", "--url", url, "--spec-version", revision]);
    // It fails if any scenario does, so only the saved checks tell.
    suite.arg("--output-dir").arg(folder.path()).stdout(Stdio::null()).stderr(Stdio::null()).status()?;
    for entry in fs::read_dir(&folder)? {
        let entry = entry?;
        let name = entry.file_name().display().to_string();
        // The name ends in a time, which has six hyphens with the one before it.
        let scenario = name.rsplitn(7, '-').last().context("a result has no name")?;
        let saved: Vec<Value> = serde_json::from_slice(&fs::read(entry.path().join("checks.json"))?)?;
        for check in saved.iter().filter(|check| check["status"] != "INFO") {
            let [id, status, why] = ["id", "status", "errorMessage"]
                .map(|key| check[key].as_str().unwrap_or_default().to_owned());
            checks.entry((scenario.to_owned(), id)).or_default().push((status, why));
        }
    }
    Ok(checks)
}

/// The checks that pass, and that in words.
fn score(checks: &Checks) -> (usize, String) {
    let all = || {
        checks.iter().flat_map(|((scenario, _), each)| each.iter().map(move |(status, _)| (scenario, status)))
    };
    let count = |wanted: &str| all().filter(|(_, status)| *status == wanted).count();
    let scenarios = BTreeSet::from_iter(all().map(|(scenario, _)| scenario)).len();
    let failed =
        BTreeSet::from_iter(all().filter(|(_, status)| *status == "FAILURE").map(|(scenario, _)| scenario));
    let passed = count("SUCCESS");
    (
        passed,
        format!("{passed} of {} checks pass ({} of {scenarios} scenarios fail)", all().count(), failed.len()),
    )
}

pub(super) fn compare(stage: &mut Stage) -> Result<()> {
    let mut faults = Vec::new();
    for (revision, fewest) in REVISIONS {
        // A server for each side, so that neither hears the other's change notices.
        let (own, behind) =
            (stage.serve(&node("fixture.js"), "mcp")?, stage.serve(&node("fixture.js"), "mcp")?);
        let Way::Url(guard) = stage.guard(&Way::Url(behind), PERMISSIVE, true)? else {
            bail!("the guard has no URL")
        };
        let (direct, guarded) = std::thread::scope(|scope| {
            let direct = scope.spawn(|| run(stage, &own, revision));
            let guarded = run(stage, &guard, revision);
            (direct.join(), guarded)
        });
        let (direct, guarded) = (direct.ok().context("the direct run panicked")??, guarded?);
        let known = faults.len();
        for key in BTreeSet::from_iter(direct.keys().chain(guarded.keys())) {
            let [before, after] =
                [&direct, &guarded].map(|side| side.get(key).map_or(&[][..], Vec::as_slice));
            if !before.iter().map(|(status, _)| status).eq(after.iter().map(|(status, _)| status)) {
                faults.push(format!(
                    "{revision} {key:?}: {before:?} directly, but {after:?} through the guard"
                ));
            }
        }
        let ((passed, before), (_, after)) = (score(&direct), score(&guarded));
        faults.extend((passed < fewest).then(|| format!("{revision}: only {passed} checks pass directly")));
        let mark = if faults.len() == known { "ok" } else { "no" };
        println!("{mark}  conformance {revision}: directly {before}; through the guard {after}");
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
