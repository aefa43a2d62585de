//! Reviews a server's code, and never runs it.
//!
//! `syntax` lowers four languages to one tree, `scopes` and `project` say what its names stand for, `tools` finds the
//! handlers, `flow` follows their arguments, and `checks` makes the findings.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod checks;
pub mod files;
mod flow;
mod lockfiles;
mod project;
mod rules;
mod scopes;
mod syntax;
mod tools;

use std::collections::BTreeSet;

pub use files::{File, Role};
use flow::Flow;
use mcpwarrant_model::{Finding, Package, Place};
use project::{Project, among};
use rayon::prelude::*;
pub use rules::RULES;
use scopes::Unit;
pub use syntax::Language;
pub use tools::Definitions;

/// Every walk of a tree is recursive, and bounded by `syntax::DEEPEST`.
const STACK_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Review {
    pub findings: Vec<Finding>,
    pub definitions: Definitions,
    pub dependencies: Vec<Package>,
    /// How many handlers were followed.
    pub handlers: usize,
    /// The names of the tools whose arguments were followed.
    pub followed_tools: BTreeSet<String>,
    /// How many handlers of resources and prompts there are. Their arguments are not followed.
    pub other_handlers: usize,
    /// How many calls register tools that could not be told.
    pub unresolved_registrations: usize,
    /// What could not be read, each with the words that complete "it".
    pub gaps: Vec<(Place, &'static str)>,
    /// Values to keep out of all output.
    pub secrets: Vec<String>,
}

/// `is_package` says that `files` came from a registry.
pub fn review(files: &[File<'_>], is_package: bool) -> std::io::Result<Review> {
    let threads =
        rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build().map_err(std::io::Error::other)?;
    Ok(threads.install(|| {
        let mut review = of_code(files);
        review.dependencies = lockfiles::dependencies(files);
        let squeezed = files.iter().filter(|file| lockfiles::is_squeezed(file));
        review
            .gaps
            .extend(squeezed.map(|file| (Place::new(file.source, 0..0), "is not laid out as npm writes it")));
        review.findings.extend(checks::supply::findings(
            files,
            &review.dependencies,
            is_package,
            &mut review.secrets,
        ));
        review
    }))
}

fn of_code(files: &[File<'_>]) -> Review {
    let mut gaps = Vec::from_iter(
        files
            .iter()
            .filter(|file| matches!(file.role, Role::Code(_)))
            .filter_map(|file| Some((Place::new(file.source, 0..0), file.illegible()?))),
    );
    let mut code: Vec<_> = files
        .iter()
        .filter_map(|file| if let Role::Code(language) = file.role { Some((file, language)) } else { None })
        .collect();
    let illegible: BTreeSet<_> = gaps.iter().map(|(place, _)| place.source).collect();
    code.retain(|(file, _)| !illegible.contains(&file.source));
    // Built output repeats its source, and of two findings that are alike the first is kept.
    code.sort_by_key(|(file, _)| file.is_built);
    let parsed: Vec<_> =
        code.par_iter().map(|(file, language)| syntax::parse(file.text, *language)).collect();
    gaps.extend(code.iter().zip(&parsed).filter_map(|((file, _), parsed)| {
        parsed.fault.map(|(at, why)| (Place::new(file.source, at..at), why))
    }));
    let units: Vec<_> = code
        .par_iter()
        .zip(&parsed)
        .enumerate()
        .map(|(index, ((file, language), parsed))| Unit::new(index, file, *language, parsed))
        .collect();

    let project = Project::new(&units);
    let tools = tools::find(&project);
    let mut flow = Flow::new(&project, &tools);
    let mut followed = BTreeSet::new();
    for tool in tools
        .iter()
        .filter(|tool| tool.handler.is_some_and(|(at, _)| followed.insert((at.key(), &tool.name))))
        .collect::<Vec<_>>()
    {
        flow.follow(tool);
    }
    let reads_credentials = |node: &&scopes::Node<'_>| {
        among("authInfo get_access_token get_http_headers", node.at.expr.last_name())
            || (among("headers Header", node.at.expr.last_name())
                && node.at.expr.owner().is_some_and(|request| among("req request r", request.last_name())))
    };
    for unit in &units {
        let scopes: BTreeSet<_> =
            unit.nodes.iter().filter(reads_credentials).map(|node| node.at.scope).collect();
        scopes
            .into_iter()
            .filter_map(|scope| unit.scopes[scope].function)
            .for_each(|function| flow.follow_alone(function));
    }
    gaps.extend(
        flow.unfinished
            .iter()
            .map(|at| (project.place(*at), "has a handler that is too long to follow to its end")),
    );

    let lost = tools.iter().filter(|tool| tool.is_lost).take(1);
    gaps.extend(lost.map(|tool| (project.place(tool.at), "has a tool whose handler was not found")));
    let first = code.first().filter(|_| project.is_spent());
    gaps.extend(first.map(|(file, _)| {
        (Place::new(file.source, 0..0), "is part of code that spells out too much text to read")
    }));

    let (mut findings, secrets) = checks::hygiene::findings(&project, &flow.hits);
    findings.extend(checks::flows::findings(&project, &flow.hits));
    findings.extend(checks::serving::findings(&project));
    let built: BTreeSet<_> =
        code.iter().filter(|(file, _)| file.is_built).map(|(file, _)| file.source).collect();
    let in_source: BTreeSet<_> = findings
        .iter()
        .filter(|finding| !built.contains(&finding.place.source))
        .map(|finding| (finding.rule.id, finding.tool.clone(), finding.evidence.clone()))
        .collect();
    let mut seen = BTreeSet::new();
    findings.retain(|finding| {
        let is_repeat = built.contains(&finding.place.source)
            && in_source.contains(&(finding.rule.id, finding.tool.clone(), finding.evidence.clone()));
        !is_repeat
            && (finding.rule.id == rules::SECRET.id
                || seen.insert((finding.rule.id, finding.place.source, finding.evidence.clone())))
    });
    Review {
        findings,
        definitions: tools::definitions(&project, &tools),
        handlers: followed.len(),
        followed_tools: followed
            .iter()
            .map(|(_, name)| name.to_string())
            .chain(flow.dispatched.drain())
            .filter(|name| !name.is_empty())
            .collect(),
        other_handlers: tools::count_other_handlers(&project),
        unresolved_registrations: tools::count_unresolved(&project),
        gaps,
        secrets,
        ..Review::default()
    }
}
