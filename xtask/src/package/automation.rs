//! Runs the GitHub Action's script and the pre-commit hooks on a project that turns bad.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::peers::PACKAGING;
use crate::shell::{self, ending_with, in_scratch};

pub(super) fn action(binary: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let project = scratch.path();
    let describe = |words: &str| {
        fs::write(project.join("my tools.json"), json!([{"name": "add", "description": words}]).to_string())
    };
    let job = |folder: &str, targets: &str, code: i32, in_summary: &str| {
        let [summary, outputs] = ["summary", "outputs"].map(|name| project.join(name));
        [&summary, &outputs].into_iter().try_for_each(|file| fs::write(file, ""))?;
        let mut script = in_scratch("bash", project);
        script.arg(shell::repository().join(".github/action/check.sh")).current_dir(project.join(folder));
        script.envs([("MCPWARRANT_BINARY", binary), ("RUNNER_TEMP", project)]);
        script.envs([("GITHUB_STEP_SUMMARY", &summary), ("GITHUB_OUTPUT", &outputs)]);
        script.envs(["SOURCE", "FAIL_ON"].map(|name| (format!("INPUT_{name}"), "")));
        script.envs([("INPUT_SCAN_ARGS", "--yes"), ("INPUT_DIFF_ARGS", "--yes\n--no-sandbox")]);
        ending_with(code, script.env("INPUT_DRIFT", "auto").env("INPUT_TARGETS", targets))?;

        let (summary, outputs) = (fs::read_to_string(summary)?, fs::read_to_string(outputs)?);
        ensure!(
            summary.contains(in_summary) && outputs.contains(&format!("exit-code={code}")),
            "{summary}{outputs}"
        );
        let sarif = outputs.lines().find_map(|line| line.strip_prefix("sarif-file=")).unwrap_or_default();
        let sarif: Value = fs::read_to_string(sarif)?.parse()?;
        ensure!(sarif["runs"][0]["invocations"][0]["executionSuccessful"] == (code < 2), "{sarif:#}");
        Ok(sarif["runs"][0]["results"].to_string())
    };

    [".git", "below"].into_iter().try_for_each(|name| fs::create_dir(project.join(name)))?;
    describe("Adds two numbers.")?;
    job(".", "my tools.json", 0, "Drift was not checked")?;
    ending_with(0, in_scratch(binary, project).args(["pin", "my tools.json"]))?;
    job(".", "my tools.json\n", 0, "passed")?;
    describe("Adds three numbers.")?;
    job(".", "my tools.json", 1, "three")?;
    job("below", "../my tools.json", 1, "three")?;
    job(".", "missing.json", 2, "missing.json")?;

    let lab = json!({"mcpServers": {"lab": {"command": binary, "args": ["lab", "--stdio"]}}});
    fs::write(project.join("live.json"), lab.to_string())?;
    ending_with(0, in_scratch(binary, project).args(["pin", "live.json", "--no-sandbox"]))?;
    let mut lockfile: Value = fs::read_to_string(project.join("mcpwarrant.lock"))?.parse()?;
    lockfile["servers"][0]["tools"] = json!([]);
    fs::write(project.join("mcpwarrant.lock"), lockfile.to_string())?;
    let results = job(".", "live.json", 1, "catalog-drift")?;
    ensure!(results.contains("catalog-drift"), "the SARIF file lacks the live drift: {results}");
    println!("ok  the action's script passes, fails on a missing target, and reports saved and live drift");
    Ok(())
}

/// `installed` is a folder with the binary, for the hook that does not build it.
pub(super) fn hook(id: &str, installed: Option<&Path>) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let project = scratch.path().join("project");
    fs::create_dir(&project)?;
    ending_with(0, in_scratch("git", &project).arg("init"))?;
    let revision = ending_with(0, in_scratch("git", &shell::repository()).args(["rev-parse", "HEAD"]))?;
    let hooks =
        json!({"repos": [{"repo": shell::repository(), "rev": revision.trim(), "hooks": [{"id": id}]}]});
    fs::write(project.join(".pre-commit-config.yaml"), hooks.to_string())?;

    let mut pre_commit = in_scratch(PACKAGING.program("pre-commit"), scratch.path());
    pre_commit.args(["run", "--all-files"]).current_dir(&project);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = installed.map(Path::to_owned).into_iter().chain(std::env::split_paths(&path));
    pre_commit.env("PATH", std::env::join_paths(folders)?);
    // Building needs the developer's toolchain, and their settings for the registries.
    let is_for_building =
        |name: &str| ["CARGO_HOME", "PIP_", "RUSTUP_", "SSL_"].iter().any(|start| name.starts_with(start));
    pre_commit.envs(std::env::vars().filter(|(name, _)| is_for_building(name)));

    ending_with(0, &mut pre_commit)?;
    let config = json!({"mcpServers": {"remote": {"type": "http", "url": "http://mcp.example.com/mcp"}}});
    fs::write(project.join(".mcp.json"), config.to_string())?;
    let printed = ending_with(1, &mut pre_commit)?;
    ensure!(printed.contains("insecure-transport"), "{printed}");
    println!("ok  the hook {id} passes an empty project, and stops a config with plain HTTP");
    Ok(())
}
