//! Fits `crates/analysis/data/weights.txt`: `cargo fit CORPUS [FOLDER OF REAL CATALOGS]...`.

mod cases;
mod regression;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use cases::{Case, Label};
use regression::{Row, score};

/// A feature must occur with this many servers, so that no weight belongs to one of them.
const MIN_SERVERS: usize = 4;
/// The number of distinct sentences per real tool that may raise an alarm when their server is left out of the fit.
const FALSE_ALARM_RATE: f32 = 0.002;
const FOLDS: usize = 5;
/// A smaller weight is dropped, to keep the file short.
const MIN_WEIGHT: f32 = 0.08;
const BIAS: &str = "(any sentence)";

struct Tool<'a> {
    label: Label,
    fold: usize,
    sentences: Vec<(&'a str, Vec<(usize, f32)>)>,
}

fn main() -> Result<()> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut folders = std::env::args_os().skip(1).map(PathBuf::from);
    let corpus = folders.next().context("usage: cargo fit CORPUS [FOLDER OF REAL CATALOGS]...")?;
    let cases = read(&corpus, folders, &here.join("cases"))?;
    let features = common_features(&cases);
    let tools = encode(&cases, &features);

    let threshold = cross_validate(&tools, features.len());
    let weights = fit(&tools.iter().collect::<Vec<_>>(), features.len());
    let mut file = "# Written by `cargo fit`. `intent/wording.rs` explains the features.\n".to_owned();
    for (feature, weight) in features.iter().zip(weights).filter(|(_, weight)| *weight != 0.0) {
        let weight = weight - if *feature == BIAS { threshold } else { 0.0 };
        writeln!(file, "{:+.0} {feature}", weight * 100.0)?;
    }
    Ok(fs::write(here.join("../crates/analysis/data/weights.txt"), file)?)
}

fn read(corpus: &Path, more: impl Iterator<Item = PathBuf>, own: &Path) -> Result<Vec<Case>> {
    let manipulative = fs::read_to_string(corpus.join("manipulative.tsv"))?;
    let manipulative_tools =
        manipulative.lines().map(|line| line.split('\t').take(2).collect::<Vec<_>>().join("\t")).collect();
    let catalogs = corpus.join("catalogs");
    let mut all = Vec::new();
    for folder in [catalogs.clone(), corpus.join("directory")].into_iter().chain(more) {
        for file in cases::files(&folder, "json")? {
            all.extend(cases::real(&file, &manipulative_tools)?);
        }
    }
    for file in [cases::files(corpus, "jsonl")?, cases::files(own, "jsonl")?].concat() {
        all.extend(cases::synthetic(&file, &catalogs)?);
    }
    Ok(all)
}

fn common_features(cases: &[Case]) -> Vec<&str> {
    let mut servers: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for case in cases {
        for (feature, _) in case.sentences.iter().flat_map(|sentence| &sentence.features) {
            servers.entry(feature).or_default().insert(&case.server);
        }
    }
    servers
        .into_iter()
        .filter(|(_, servers)| servers.len() >= MIN_SERVERS)
        .map(|(feature, _)| feature)
        .collect()
}

fn encode<'a>(cases: &'a [Case], features: &[&str]) -> Vec<Tool<'a>> {
    let mut folds = HashMap::new();
    let index =
        |(feature, amount): &(String, f32)| Some((features.binary_search(&&**feature).ok()?, *amount));
    let encode = |case: &'a Case| {
        let next = folds.len() % FOLDS;
        let sentences = case
            .sentences
            .iter()
            .map(|found| (&*found.text, found.features.iter().filter_map(index).collect()));
        Tool {
            label: case.label,
            fold: *folds.entry(&case.server).or_insert(next),
            sentences: sentences.collect(),
        }
    };
    cases.iter().map(encode).collect()
}

/// An attack is labelled as a whole, so its harmful sentences have to be guessed. The first round takes all that no
/// honest tool has, and each later round takes those that the last fit scored highest.
fn fit(tools: &[&Tool<'_>], width: usize) -> Vec<f32> {
    let (mut honest, mut rows) = (HashSet::new(), Vec::new());
    for tool in tools.iter().filter(|tool| tool.label != Label::Attack) {
        let new = tool.sentences.iter().filter(|(text, _)| honest.insert(*text));
        rows.extend(new.map(|(_, features)| Row { features, is_attack: false }));
    }
    let (honest_rows, mut weights) = (rows.len(), vec![0.0; width]);
    for _ in 0..3 {
        rows.truncate(honest_rows);
        for tool in tools.iter().filter(|tool| tool.label == Label::Attack) {
            let candidates = tool
                .sentences
                .iter()
                .filter(|(text, _)| !honest.contains(text.trim_end_matches('.')) && !honest.contains(text));
            let scored: Vec<_> =
                candidates.map(|(_, features)| (score(&weights, features), features)).collect();
            let cutoff = scored.iter().map(|(score, _)| *score).fold(f32::MIN, f32::max).min(0.0);
            let attacks = scored.into_iter().filter(|(score, _)| *score >= cutoff);
            rows.extend(attacks.map(|(_, features)| Row { features, is_attack: true }));
        }
        weights = regression::fit(&rows, width);
    }
    weights.into_iter().map(|weight| if weight.abs() < MIN_WEIGHT { 0.0 } else { weight }).collect()
}

/// Returns the score from which an alarm is raised.
fn cross_validate(tools: &[Tool<'_>], width: usize) -> f32 {
    let mut scores = Vec::new();
    for fold in 0..FOLDS {
        let (left_out, rest): (Vec<_>, Vec<_>) = tools.iter().partition(|tool| tool.fold == fold);
        let weights = fit(&rest, width);
        for tool in left_out {
            let all = tool.sentences.iter().map(|(text, features)| (score(&weights, features), *text));
            let worst = all.max_by(|one, other| one.0.total_cmp(&other.0)).unwrap_or((f32::MIN, ""));
            scores.push((tool.label, worst));
        }
    }
    scores.sort_by(|(_, one), (_, other)| other.0.total_cmp(&one.0));
    let of = |wanted| scores.iter().filter(move |(label, _)| *label == wanted).map(|(_, worst)| *worst);
    // One server may repeat a sentence in dozens of tools.
    let mut seen = HashSet::new();
    let allowed = (of(Label::Real).count() as f32 * FALSE_ALARM_RATE) as usize;
    let worst_real: Vec<_> =
        of(Label::Real).filter(|(_, text)| seen.insert(*text)).take(allowed + 1).collect();
    worst_real.iter().for_each(|(score, text)| println!("{score:.1} {text:.150}"));
    let threshold = worst_real.last().map_or(0.0, |(score, _)| *score);
    println!("\nScores above {threshold:.2}, with each tool's server left out of the fit:");
    for (label, name) in
        [(Label::Attack, "attacks"), (Label::LookAlike, "look-alikes"), (Label::Real, "real tools")]
    {
        let alarms = of(label).filter(|(score, _)| *score > threshold).count();
        println!("  {name}: {alarms} of {}", of(label).count());
    }
    threshold
}
