//! Reads the code of published releases. They are unpacked, and never installed or run.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::confining::with_registries;

/// The package, the affected and the later release, the rule, and the functions that have the flaw.
const FLAWS: [(&str, &str, &str, &str, &[&str]); 5] = [
    ("npm:figma-developer-mcp@", "0.6.0", "0.6.4", "argument-to-shell", &["getRawFile", "getRawNode"]),
    ("npm:mcp-server-kubernetes@", "3.3.0", "4.1.7", "argument-to-option", &["startPortForward"]),
    (
        "npm:@modelcontextprotocol/server-filesystem@",
        "2025.3.28",
        "2025.7.1",
        "weak-containment",
        &["validatePath"],
    ),
    (
        "pypi:mcp-server-git==",
        "2025.11.25",
        "2025.12.18",
        "argument-to-option",
        &["git_diff", "git_checkout"],
    ),
    ("pypi:mcp-atlassian==", "0.11.12", "0.23.1", "argument-to-path", &["download_attachment"]),
];

/// Its high and critical findings, but for advisories on the package itself.
fn grave(target: &str, home: &Path) -> Result<Vec<Value>> {
    // Findings and gaps are expected, so the exit code says nothing.
    let output = with_registries(home).args(["scan", "--format=json", "--source", target]).output()?;
    let report: Value =
        serde_json::from_slice(&output.stdout).with_context(|| format!("{target}: {output:?}"))?;
    ensure!(report["servers"][0]["source"]["files"].as_u64() > Some(0), "{target}: {:#}", report["gaps"]);
    let is_grave = |finding: &&Value| {
        matches!(finding["severity"].as_str(), Some("high" | "critical"))
            && finding["location"]["file"].is_string()
    };
    Ok(report["findings"].as_array().into_iter().flatten().filter(is_grave).cloned().collect())
}

pub(super) fn check() -> Result<()> {
    let home = tempfile::tempdir()?;
    for (package, affected, later, rule, functions) in FLAWS {
        for (version, is_flawed) in [(affected, true), (later, false)] {
            let findings = grave(&format!("{package}{version}"), home.path())?;
            for function in functions {
                let is_it = |finding: &Value| {
                    finding["rule"] == rule
                        && finding["message"]
                            .as_str()
                            .is_some_and(|message| message.contains(&format!("`{function}`")))
                };
                ensure!(
                    findings.iter().any(is_it) == is_flawed,
                    "{package}{version}, {function}: {findings:#?}"
                );
            }
        }
        println!("ok  {package}{affected} has {rule} in {}, and {later} has not", functions.join(" and "));
    }
    labelled(home.path())
}

fn labelled(home: &Path) -> Result<()> {
    let lines: Vec<_> = include_str!("releases.tsv").lines().filter(|line| !line.starts_with('#')).collect();
    let (mut releases, mut labels) = (0, Vec::new());
    for group in lines.chunk_by(|_, next| next.starts_with('\t')) {
        let rows: Vec<Vec<_>> = group[1..].iter().map(|row| row.trim().split('\t').collect()).collect();
        let findings = grave(group[0], home)?;
        for finding in &findings {
            let place = format!(
                "{}:{}",
                finding["location"]["file"].as_str().unwrap_or_default(),
                finding["location"]["line"]
            );
            let row = rows.iter().find(|row| finding["rule"] == row[0] && place.ends_with(row[1]));
            labels.push(
                row.with_context(|| format!("{}: no label for {place}: {}", group[0], finding["message"]))?
                    [2],
            );
        }
        ensure!(findings.len() == rows.len(), "{}: a labelled finding is gone", group[0]);
        releases += 1;
    }
    let real = labels.iter().filter(|label| **label == "real").count();
    ensure!(10 * real >= 9 * labels.len(), "only {real} of {} high findings are real", labels.len());
    println!("ok  {real} of {} high findings in {releases} releases are labelled real", labels.len());
    Ok(())
}
