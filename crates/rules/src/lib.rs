//! The static rules, and the registry of all rules. A static rule is a pure function from an input to findings,
//! unlike a probe, which sends requests.
//!
//! [`check`] splits a [`Setup`] into inputs, such as a server's entry or its catalog (`input`), and gives each rule the
//! inputs of the kind that it reads. What several rules need is worked out once beforehand (`context`).
//!
//! To add a rule, write its source file and its `explain` page in `rules/`, and add one line to `rules/mod.rs`.
//! `docs/development.md` has all the steps.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod advisories;
mod agents;
mod behaviors;
mod context;
mod exposure;
mod flaws;
mod input;
mod known;
mod outline;
mod parties;
mod restatements;
mod rules;

use mcpwarrant_model::{Finding, Profile, RuleInfo, Server, Setup};
use rayon::prelude::*;

pub use advisories::{Advisories, BUILT_IN_DATE};
pub use agents::replaced;
use context::{Context, Tools};
use input::Rule;
pub use mcpwarrant_analysis::load_vocabulary;
pub use outline::outline;
use parties::Parties;
use rules::RULES;
pub use rules::model_opinion::MODEL_OPINION;

#[derive(Debug, Default)]
pub struct CheckResult {
    pub findings: Vec<Finding>,
    /// The profiles of each server's tools, in the order of its catalog.
    pub profiles: Vec<Vec<Profile>>,
}

/// Yields every rule of the product, sorted by family. This includes the rules that other crates check.
pub fn all() -> impl Iterator<Item = &'static RuleInfo> {
    let mut all: Vec<_> = RULES.iter().map(|rule| rule.info).collect();
    // A rule that reads two kinds of input is registered twice in a row.
    all.dedup_by_key(|rule| rule.id);
    all.extend(mcpwarrant_policy::RULES);
    all.push(&MODEL_OPINION);
    all.extend(mcpwarrant_probe::rules());
    all.extend(mcpwarrant_source::RULES);
    all.sort_by_key(|rule| rule.family.code);
    all.into_iter()
}

/// Runs every static rule.
pub fn check(setup: &Setup, advisories: &Advisories) -> CheckResult {
    let tools = Tools::new(setup);
    let parties =
        setup.extensions.par_iter().map(|one| (one.place.source, Parties::new(one, setup).of_behaviors()));
    let parties = if setup.extensions.is_empty() { <_>::default() } else { parties.collect() };
    let context = Context { assessments: tools.assess(), parties, ..Context::new(setup, advisories, &tools) };
    let inputs = input::all(&context);
    let run = |rule: &Rule| rule.run(&context, &inputs);
    // Threads cost more than they save unless there are definitions or extensions to read.
    let findings = if setup.servers.iter().any(|server| server.listing.catalog.is_some())
        || !setup.extensions.is_empty()
    {
        RULES.par_iter().flat_map_iter(run).collect()
    } else {
        RULES.iter().flat_map(run).collect()
    };
    CheckResult { findings, profiles: tools.into_profiles() }
}

/// Returns the class and traits of each tool of `server`, without running any rule.
pub fn profiles(server: &Server, setup: &Setup) -> Vec<Profile> {
    context::classify(server, setup).into_iter().map(|tool| tool.profile).collect()
}

/// Whether starting `server` could run a release that is reported as malware.
pub fn is_malicious(server: &Server, advisories: &Advisories) -> bool {
    server.launch.packages.iter().any(|package| advisories.is_malware(package))
}
