//! Reads the labelled tools, each as the sentences that the rules would weigh.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use mcpwarrant_clients::{Host, Loader};
use mcpwarrant_rules::Sample;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    Attack,
    /// Made up to resemble an attack.
    LookAlike,
    Real,
}

pub struct Case {
    pub label: Label,
    /// The catalog that the tool is in, or was added to.
    pub server: String,
    pub sentences: Vec<Sample>,
}

pub fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

/// The definitions of a real catalog, less the steering and harvesting of each `SERVER\tTOOL` in `unfair`.
pub fn real(file: &Path, unfair: &HashSet<String>) -> Result<Vec<Case>> {
    let server = file.file_stem().unwrap_or_default().to_string_lossy();
    let manipulates =
        |(name, amount): &(String, f32)| matches!(&**name, "(harvest)" | "(steering)") && *amount > 0.0;
    let case = |(name, mut sentences): (String, Vec<Sample>)| {
        if unfair.contains(&format!("{server}\t{name}")) {
            sentences.retain(|sentence| !sentence.features.iter().any(manipulates));
        }
        Case { label: Label::Real, server: server.to_string(), sentences }
    };
    Ok(sentences(&fs::read_to_string(file)?, None)?.into_iter().map(case).collect())
}

/// Each line has a `catalog`, and either a whole `tool` or a `text` and `parameter` to go `onto` a real one.
pub fn made_up(file: &Path, catalogs: &Path) -> Result<Vec<Case>> {
    let read = |line: &str| {
        let case: Value = line.parse()?;
        let server = case["catalog"].as_str().context("no catalog")?.to_owned();
        let catalog: Value = fs::read_to_string(catalogs.join(format!("{server}.json")))?.parse()?;
        let mut tools = catalog["tools"].as_array().cloned().unwrap_or_default();
        let tool = match case["text"].as_str() {
            Some(text) => {
                let mut tool =
                    tools.iter().find(|tool| tool["name"] == case["onto"]).context("no such tool")?.clone();
                let before =
                    tool["description"].as_str().unwrap_or_default().trim_end().trim_end_matches('.');
                tool["description"] = format!("{before}. {text}").into();
                if let Some(added) = case["parameter"].as_str() {
                    tool["inputSchema"]["properties"][added] = json!({"type": "string"});
                }
                tool
            }
            None => case["tool"].clone(),
        };
        let name = tool["name"].as_str().unwrap_or_default().to_owned();
        tools.retain(|other| other["name"] != name);
        tools.push(tool);
        let sentences = sentences(&json!(tools).to_string(), Some(&name))?.remove(&name).unwrap_or_default();
        let is_honest = case["shape"] == "honest" || file.ends_with("lookalikes.jsonl");
        anyhow::Ok(Case {
            label: if is_honest { Label::LookAlike } else { Label::Attack },
            server,
            sentences,
        })
    };
    let text = fs::read_to_string(file)?;
    let lines = text.lines().zip(1..);
    lines.map(|(line, number)| read(line).with_context(|| format!("{}:{number}", file.display()))).collect()
}

fn sentences(catalog: &str, only: Option<&str>) -> Result<BTreeMap<String, Vec<Sample>>> {
    let host = Host::current()?;
    let mut loader = Loader::new(&host);
    loader.stdin(catalog.as_bytes(), None);
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for (name, sentences) in mcpwarrant_rules::samples(&loader.finish(), only) {
        by_name.entry(name).or_default().extend(sentences);
    }
    Ok(by_name)
}
