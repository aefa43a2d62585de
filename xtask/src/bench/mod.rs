//! Times the binary that is shipped beside other scanners. Only ratios from one run mean anything.

mod confinement;
mod discovery;
mod extensions;
mod guard;
mod hook;
mod measure;
mod peer;
mod screening;
mod source;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::peers::{CURRENT, RIVALS, SKILL_SCANNER};
use crate::shell;
use measure::{Run, costs};

/// `only` may name one part. `discovery` needs the path of an earlier build after it, and `extensions` a folder of skills.
pub fn run(only: Option<&str>) -> Result<()> {
    if only == Some("extensions") {
        let skills =
            std::path::absolute(std::env::args().nth(3).context("name a folder of 400 or more skills")?)?;
        return shell::offline(
            || SKILL_SCANNER.install(),
            || extensions::run(&skills, tempfile::tempdir()?.path()),
        );
    }
    if only == Some("discovery") {
        let earlier =
            std::path::absolute(std::env::args().nth(3).context("name an earlier build of mcpwarrant")?)?;
        return shell::offline(|| Ok(()), || discovery::run(&earlier, tempfile::tempdir()?.path()));
    }
    anyhow::ensure!(
        only.is_none_or(|only| ["guard", "confinement", "source"].contains(&only)),
        "there is no such part"
    );
    let prepare = || {
        let build =
            ["build", "--profile", shell::profile(), "--locked", "--package", "xtask", "--features", "floor"];
        shell::run(Command::new(env!("CARGO")).args(build))?;
        if only == Some("source") {
            return source::fetch();
        }
        crate::peers::install_scripts()?;
        CURRENT.install()?;
        if only.is_none() { source::fetch().and_then(|()| RIVALS.install()) } else { Ok(()) }
    };
    shell::offline(prepare, || {
        if only == Some("source") {
            return source::run(tempfile::tempdir()?.path());
        }
        if only != Some("guard") {
            confinement::run(tempfile::tempdir()?.path())?;
        }
        if only == Some("confinement") {
            return Ok(());
        }
        guard::run(tempfile::tempdir()?.path())?;
        hook::run(tempfile::tempdir()?.path())?;
        screening::run(tempfile::tempdir()?.path())?;
        if only.is_some() {
            return Ok(());
        }
        let scratch = tempfile::tempdir()?;
        source::run(scratch.path())?;
        config(scratch.path())?;
        let tools = real_tools()?;
        catalog(&tools, scratch.path())?;
        growth(&tools, scratch.path())
    })
}

fn config(home: &Path) -> Result<()> {
    fs::copy(shell::repository().join("examples/eight-servers.json"), home.join(".mcp.json"))?;
    let programs = [shell::binary(), RIVALS.program("mcplint")];
    let arguments = &["scan", ".mcp.json", "--fail-on", "none"];
    let runs = programs.each_ref().map(|program| Run { program, arguments, prints: "mcp-server-git" });
    let [ours, theirs] = costs(runs, home)?;
    println!("8-server config: {ours}");
    println!("  mcplint-sec: {theirs}: {:.0} times as long", theirs.time.div_duration_f64(ours.time));
    Ok(())
}

fn catalog(tools: &[Value], home: &Path) -> Result<()> {
    fs::write(home.join("all.json"), json!({ "tools": tools }).to_string())?;
    let count = tools.len().to_string();
    let runs = [
        Run { program: &shell::binary(), arguments: &["scan", "all.json"], prints: "checked:" },
        Run {
            program: &RIVALS.program("mcp-tool-auditor"),
            arguments: &["--no-log-file", "--no-metrics", "scan", "import", "all.json"],
            prints: &count,
        },
        Run { program: &shell::built("floor"), arguments: &["all.json"], prints: "" },
    ];
    let [ours, theirs, floor] = costs(runs, home)?;
    println!("{count} real tools: {ours}");
    println!("  mcp-tool-auditor: {theirs}: {:.0} times as long", theirs.time.div_duration_f64(ours.time));
    println!(
        "  serde_json alone: {floor}: a scan takes {:.1} times as long",
        ours.time.div_duration_f64(floor.time)
    );
    Ok(())
}

/// Holds each kind of input against a tenth of itself.
fn growth(tools: &[Value], home: &Path) -> Result<()> {
    let prose: String = tools.iter().filter_map(|tool| tool["description"].as_str()).collect();
    let whole = |count: usize| copies(tools, count, |_| true);
    // With their schemas, so many would be over the limit on a file's size.
    let short = |count: usize| copies(tools, count, |key| matches!(key, "name" | "description"));
    let long = |bytes: usize| json!([{"name": "a", "description": prose.chars().cycle().take(bytes).collect::<String>()}]);
    let kinds = [
        ("tools", 10 * tools.len(), &whole as &dyn Fn(usize) -> Value),
        ("tools without schemas", 100_000, &short),
        ("characters in one description", 10_000_000, &long),
    ];
    for (unit, size, make) in kinds {
        fs::write(home.join("small.json"), make(size / 10).to_string())?;
        fs::write(home.join("large.json"), make(size).to_string())?;
        let program = &shell::binary();
        let both = [&["scan", "small.json"], &["scan", "large.json"]];
        let [small, large] =
            costs(both.map(|arguments| Run { program, arguments, prints: "checked: 1" }), home)?;
        let (time, memory) = (large.time.div_duration_f64(small.time), large.mebibytes / small.mebibytes);
        println!(
            "{size} {unit}: {large}: {time:.1} times the time and {memory:.1} times the memory of a tenth"
        );
    }
    Ok(())
}

/// Each round of copies has its own names and texts, so that nothing is remembered from the last.
fn copies(tools: &[Value], count: usize, keeps: fn(&str) -> bool) -> Value {
    fn vary(value: &mut Value, round: usize) {
        match value {
            Value::String(text) if text.contains(' ') => text.push_str(&format!(" {round}")),
            Value::Array(items) => items.iter_mut().for_each(|item| vary(item, round)),
            Value::Object(members) => members.values_mut().for_each(|member| vary(member, round)),
            _ => {}
        }
    }
    let copy = |(index, tool): (usize, &Value)| {
        let members = tool.as_object().into_iter().flatten().filter(|(key, _)| keeps(key));
        let mut copy: Value = members.map(|(key, value)| (key.clone(), value.clone())).collect();
        let round = index / tools.len();
        if round > 0 {
            copy["name"] = format!("{}_{round}", tool["name"].as_str().unwrap_or_default()).into();
        }
        vary(&mut copy, round);
        copy
    };
    tools.iter().cycle().take(count).enumerate().map(copy).collect()
}

/// The corpus is kept outside the repository.
fn corpus_folder() -> PathBuf {
    let shared = std::env::var_os("MCPWARRANT_SHARED");
    shared.map_or_else(|| shell::repository().join("../shared"), PathBuf::from).join("corpus")
}

fn real_tools() -> Result<Vec<Value>> {
    let folder = corpus_folder().join("catalogs");
    let entries = fs::read_dir(&folder)
        .with_context(|| format!("no catalogs at {}; set MCPWARRANT_SHARED", folder.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    let mut tools = Vec::new();
    for file in files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "json")) {
        let catalog: Value = fs::read_to_string(file)?.parse()?;
        tools.extend(catalog["tools"].as_array().into_iter().flatten().cloned());
    }
    Ok(tools)
}
