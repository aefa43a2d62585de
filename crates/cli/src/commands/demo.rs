//! `demo` runs this program against the lab's practice server, in a temporary project and home folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::styling::Style;
use mcpwarrant_lab::{FAULTS, Lab};
use mcpwarrant_model::report::Outcome;
use serde_json::json;
use tokio::process::Command;
use tokio::runtime::Runtime;

use crate::output::{self, Colour};
use crate::processes;

const BOLD: Style = Style::new().bold();

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Write the HTML report to this file
    #[arg(long, short, value_name = "FILE", default_value = "mcpwarrant-demo.html")]
    output: PathBuf,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Outcome> {
    let scratch = tempfile::tempdir().context("cannot make a scratch folder")?;
    let project = scratch.path().join("project");
    let step = |story: &str, lab: &(Runtime, Lab), line: &str, code| {
        let printed = run_in(scratch.path(), lab, line, code)?;
        say(&format!("{BOLD}{story}{BOLD:#}\n$ mcpwarrant {line}\n{printed}"))
    };

    let sound = start_lab(0, &[])?;
    let entry = json!({"type": "http", "url": sound.1.facts.url, "headers": {"Authorization": "Bearer ${DESK_TOKEN}"}});
    std::fs::create_dir(&project)?;
    std::fs::write(project.join(".mcp.json"), format!("{:#}", json!({"mcpServers": {"desk": entry}})))?;
    step("1. A team adds a help desk's server, and pins what it offers.", &sound, "pin --yes", 0)?;
    let port = url::Url::parse(&sound.1.facts.url)?.port().context("the lab has no port")?;
    drop(sound);

    let faulty = &start_lab(port, &["poisoned", "token-audience"])?;
    step("2. A rug pull: the vendor poisons a description, and the pin shows it.", faulty, "diff --yes", 1)?;
    let probe =
        "probe --yes --only token-audience --other-audience-token-env FOREIGN_TOKEN --evidence probes.json";
    let story = "3. A broken boundary: the new release accepts a token that is meant for another service.";
    step(story, faulty, probe, 1)?;
    step("4. The evidence becomes a decision.", faulty, "review --connect --yes --probes probes.json", 1)?;
    let page =
        run_in(scratch.path(), faulty, "review --connect --yes --probes probes.json --format html", 1)?;
    output::write(Some(&arguments.output), Colour::Unused, |out| out.write_all(page.as_bytes()))?;
    let path = arguments.output.display();
    output::print_lines([format!(
        "The whole review is in {path}. Next, try `mcpwarrant scan` on your own setup."
    )])
}

/// The lab only answers while its runtime is running a task, and it stops when the runtime is dropped.
fn start_lab(port: u16, faults: &[&str]) -> Result<(Runtime, Lab)> {
    let runtime = processes::runtime()?;
    let faults: Vec<_> = FAULTS.iter().filter(|fault| faults.contains(&fault.name)).collect();
    let lab = runtime.block_on(Lab::start(port, &faults, None)).context("cannot start the lab")?;
    Ok((runtime, lab))
}

fn say(text: &str) -> Result<()> {
    output::write(None, Colour::Used, |out| writeln!(out, "{text}"))
}

/// Runs `mcpwarrant` with the arguments in `line` and returns its stdout. It fails unless the exit code is `code`.
fn run_in(folder: &Path, (runtime, lab): &(Runtime, Lab), line: &str, code: i32) -> Result<String> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(line.split(' ')).current_dir(folder.join("project")).env_clear();
    command.envs(std::env::var_os("SYSTEMROOT").map(|path| ("SYSTEMROOT", path)));
    command.envs([("HOME", folder), ("MCPWARRANT_ROOT", folder)]);
    command.env("CLICOLOR_FORCE", if line.contains("html") { "" } else { "1" });
    command.env("DESK_TOKEN", &lab.facts.token).env("FOREIGN_TOKEN", &lab.facts.other_audience_token);
    let output = runtime.block_on(async { command.output().await })?;
    let [printed, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    ensure!(output.status.code() == Some(code), "the demo's `mcpwarrant {line}` failed: {printed}{errors}");
    Ok(printed.into_owned())
}
