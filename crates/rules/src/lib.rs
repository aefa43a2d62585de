//! The static rules. Each is a pure function from what was collected to findings.
//!
//! One rule is one file in `rules/`, with its `explain` page beside it and a line in [`RULES`].
//! What several rules need is worked out once: each tool's powers (`tools`), what each definition
//! tells the model to do (`intent`), and which servers one model sees together (`agents`).
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

/// A table of the bytes that match a pattern, for loops over all the text of a catalog.
macro_rules! byte_set {
    ($bytes:pat) => {{
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = matches!(byte as u8, $bytes);
            byte += 1;
        }
        table
    }};
}

mod advisories;
mod agents;
mod hidden;
mod intent;
mod known;
mod language;
mod outline;
mod rules;
mod stakes;
mod survey;
mod tools;

use std::sync::{Mutex, PoisonError};

use mcpwarrant_model::{Confidence, Family, Finding, Profile, RuleInfo, Server, ServerId, Setup, Severity};

pub use advisories::{Advisories, BUILT_IN_DATE};
use agents::Agent;
pub use agents::replaced;
pub use intent::{Order, Sample, Screen, Unhidden, decodings};
use intent::{Reader, Verdict};
pub use outline::outline;
use rayon::prelude::*;
use rules::RULES;
use survey::Survey;

/// Definitions that are worth handing to another thread.
const BATCH: usize = 32;

struct Rule {
    info: RuleInfo,
    check: Check,
}

enum Check {
    /// Runs once for each server, and its findings belong to that server.
    Server(fn(&Subject<'_>, &Server) -> Vec<Finding>),
    /// The same, for each server that has a catalog.
    Catalog(fn(&Subject<'_>, ServerId) -> Vec<Finding>),
    /// Runs once, to compare servers or to look at whole files.
    Setup(fn(&Subject<'_>) -> Vec<Finding>),
}

/// What the rules may look at.
struct Subject<'a> {
    setup: &'a Setup,
    advisories: &'a Advisories,
    survey: &'a Survey<'a>,
    agents: Vec<Agent>,
    /// For each server.
    verdicts: Vec<Vec<Verdict<'a>>>,
}

#[derive(Debug, Default)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    /// For each server, in the order of its tools.
    pub profiles: Vec<Vec<Profile>>,
}

pub fn all() -> impl Iterator<Item = &'static RuleInfo> {
    RULES.iter().map(|rule| &rule.info)
}

/// Builds the word tables in the background, while the caller reads its input.
pub fn prepare() {
    rayon::spawn(|| {
        tools::prepare();
        language::prepare();
        intent::prepare();
    });
}

pub fn check(setup: &Setup, advisories: &Advisories) -> Judgement {
    let survey = Survey::new(setup);
    let subject = Subject {
        setup,
        advisories,
        survey: &survey,
        agents: agents::of(setup),
        verdicts: verdicts(setup, &survey),
    };
    let of_rule = |rule: &&Rule| {
        let mut findings = Vec::new();
        if let Check::Setup(check) = rule.check {
            findings.extend(check(&subject));
        }
        for (id, server) in setup.servers() {
            let found = match rule.check {
                Check::Server(check) => check(&subject, server),
                Check::Catalog(check) if server.listing.catalog.is_some() => check(&subject, id),
                Check::Catalog(_) | Check::Setup(_) => continue,
            };
            let adjusted = |finding| doubt_if_misread(ease_if_disabled(finding, server), server).server(id);
            findings.extend(found.into_iter().map(adjusted));
        }
        findings
    };
    // Threads cost more than they save until there are definitions to read.
    let findings = if setup.servers.iter().any(|server| server.listing.catalog.is_some()) {
        RULES.par_iter().flat_map_iter(of_rule).collect()
    } else {
        RULES.iter().flat_map(of_rule).collect()
    };
    Judgement { findings, profiles: survey.into_profiles() }
}

/// The class and traits of each tool, without any rule.
pub fn profiles(server: &Server, setup: &Setup) -> Vec<Profile> {
    tools::of(server, setup).into_iter().map(|tool| tool.profile).collect()
}

/// The sentences that are weighed in each definition, or in those named `only`.
pub fn samples(setup: &Setup, only: Option<&str>) -> Vec<(String, Vec<Sample>)> {
    let survey = Survey::new(setup);
    let mut reader = Reader::new(&survey);
    let mut samples = Vec::new();
    for (id, _) in setup.servers() {
        for (definition, tool) in survey.definitions(id) {
            if only.is_none_or(|name| name == definition.name()) {
                reader.samples = Some(Vec::new());
                reader.read(id, definition, tool);
                samples.push((definition.name().to_owned(), reader.samples.take().unwrap_or_default()));
            }
        }
    }
    samples
}

/// Whether starting `server` could run a release that is reported as malware.
pub fn is_malicious(server: &Server, advisories: &Advisories) -> bool {
    server.launch.packages.iter().any(|package| advisories.is_malware(package))
}

fn verdicts<'a>(setup: &'a Setup, survey: &'a Survey<'a>) -> Vec<Vec<Verdict<'a>>> {
    // A reader remembers what it has seen, so each thread keeps its own from batch to batch.
    let idle = Mutex::new(Vec::new());
    let of_server = |(id, _)| {
        let all: Vec<_> = survey.definitions(id).collect();
        if all.is_empty() {
            return Vec::new();
        }
        let batches = all.par_chunks(BATCH).with_max_len(1).flat_map_iter(|batch| {
            let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
            let mut reader = idle().pop().unwrap_or_else(|| Reader::new(survey));
            let found: Vec<_> =
                batch.iter().filter_map(|(definition, tool)| reader.read(id, *definition, *tool)).collect();
            idle().push(reader);
            found
        });
        batches.collect()
    };
    setup.servers().map(of_server).collect()
}

/// How a server would start matters little while it cannot. Its secrets and malware still do.
fn ease_if_disabled(finding: Finding, server: &Server) -> Finding {
    if !server.disabled || ![Family::SCOPE, Family::UNPINNED].contains(&finding.rule.family) {
        return finding;
    }
    let message = format!("{} (it is switched off)", finding.message);
    Finding { message, severity: finding.severity.min(Severity::Low), ..finding }
}

/// After a flag that we do not know, the word that a finding is about may be no package at all.
fn doubt_if_misread(finding: Finding, server: &Server) -> Finding {
    let launch = &server.launch;
    let is_about_package = || launch.packages.iter().any(|package| package.spec.place == finding.place);
    let Some(flag) = launch.unknown_flag.as_ref().filter(|_| is_about_package()) else { return finding };
    let message = format!("{} (unless that word belongs to `{}`)", finding.message, flag.text);
    Finding { message, confidence: Confidence::Low, ..finding }
}
