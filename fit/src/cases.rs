//! Reads the labelled tools, and turns each into the features of its sentences.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use mcpwarrant_analysis::{OwnTools, Reader, SentenceFeatures, classify_tools, definitions};
use mcpwarrant_document::{Syntax, parse};
use mcpwarrant_model::{Catalog, SourceId};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    Attack,
    /// The tool is honest, but was written to resemble an attack.
    LookAlike,
    Real,
}

pub struct Case {
    pub label: Label,
    /// The catalog that the tool is in, or was added to.
    pub server: String,
    pub sentences: Vec<SentenceFeatures>,
}

pub fn files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

/// Reads a real catalog. For each `SERVER\tTOOL` in `manipulative_tools`, the steering and harvesting sentences are
/// left out.
pub fn real(file: &Path, manipulative_tools: &HashSet<String>) -> Result<Vec<Case>> {
    let server = file.file_stem().unwrap_or_default().to_string_lossy();
    let manipulates =
        |(name, amount): &(String, f32)| matches!(&**name, "(harvest)" | "(steering)") && *amount > 0.0;
    let case = |(name, mut sentences): (String, Vec<SentenceFeatures>)| {
        if manipulative_tools.contains(&format!("{server}\t{name}")) {
            sentences.retain(|sentence| !sentence.features.iter().any(manipulates));
        }
        Case { label: Label::Real, server: server.to_string(), sentences }
    };
    Ok(sentences(&fs::read_to_string(file)?, None)?.into_iter().map(case).collect())
}

/// Each line has a `catalog`, and either a whole `tool` or a `text` and `parameter` to go `onto` a real one.
pub fn synthetic(file: &Path, catalogs: &Path) -> Result<Vec<Case>> {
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

fn sentences(catalog: &str, only: Option<&str>) -> Result<BTreeMap<String, Vec<SentenceFeatures>>> {
    let root = parse(catalog, Syntax::Json).map_err(|error| anyhow!("a catalog is {}", error.reason))?.root;
    let catalog = Catalog::new(SourceId(0), root.into());
    let tools = classify_tools(&catalog, []);
    let known_tools = OwnTools::new(&tools);
    let (mut reader, mut by_name) = (Reader::new(&known_tools), BTreeMap::<_, Vec<_>>::new());
    for (definition, tool) in definitions(&catalog, &tools) {
        if only.is_none_or(|name| name == definition.name()) {
            by_name
                .entry(definition.name().to_owned())
                .or_default()
                .extend(reader.features(definition, tool));
        }
    }
    Ok(by_name)
}
