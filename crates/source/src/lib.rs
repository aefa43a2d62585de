//! Reviews an MCP server's source code without running it. [`review`] takes the [`File`]s and returns a [`Review`].
//!
//! `syntax` converts JavaScript, TypeScript, Python and Go to one kind of tree. `scopes` and `project` resolve names,
//! `tools` finds the tool handlers, `flow` follows their arguments, and `checks` makes the findings.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod checks;
pub mod files;
mod flow;
mod lockfiles;
mod project;
mod rules;
mod scopes;
pub mod syntax;
mod tools;
mod words;

use std::collections::BTreeSet;

pub use files::{File, Role};
use flow::Flow;
use mcpwarrant_model::{Finding, Package, Place};
use project::Project;
use rayon::prelude::*;
pub use rules::RULES;
use scopes::Unit;
pub use syntax::Language;
pub use tools::Definitions;
use words::has_word;

/// Trees are walked recursively, up to `syntax::MAX_DEPTH` levels, which needs a large stack.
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
    /// How many calls register a tool that could not be identified.
    pub unresolved_registrations: usize,
    /// What could not be read. Each reason is a phrase such as "does not parse", with the file as its subject.
    pub gaps: Vec<(Place, &'static str)>,
    /// Values to keep out of all output.
    pub secrets: Vec<String>,
}

/// Reviews `files`. Set `is_package` if they are a published package and not a working copy.
pub fn review(files: &[File<'_>], is_package: bool) -> std::io::Result<Review> {
    let threads =
        rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build().map_err(std::io::Error::other)?;
    Ok(threads.install(|| {
        let mut review = review_code(files);
        review.dependencies = lockfiles::dependencies(files, &mut review.gaps);
        let supply = checks::supply::findings(files, &review.dependencies, is_package, &mut review.secrets);
        review.findings.extend(supply);
        review
    }))
}

fn review_code(files: &[File<'_>]) -> Review {
    let (mut code, mut gaps) = (Vec::new(), Vec::new());
    for file in files {
        let Role::Code(language) = file.role else { continue };
        match file.unreadable_reason() {
            Some(why) => gaps.push((file.start(), why)),
            None => code.push((file, language)),
        }
    }
    // Build output repeats its source, and the first of two equal findings is kept, so sources go first.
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
    for tool in &tools {
        if tool.handler.is_some_and(|(at, _)| followed.insert((at.key(), &tool.name))) {
            flow.follow(tool);
        }
    }
    let reads_credentials = |node: &&scopes::Node<'_>| {
        has_word("authInfo get_access_token get_http_headers", node.at.expr.last_name())
            || (has_word("headers Header", node.at.expr.last_name())
                && has_word("req request r", node.at.expr.owner_name()))
    };
    for unit in &units {
        let scopes: BTreeSet<_> =
            unit.nodes.iter().filter(reads_credentials).map(|node| node.at.scope).collect();
        for function in scopes.into_iter().filter_map(|scope| unit.scopes[scope].function) {
            flow.follow_function(function);
        }
    }
    for at in &flow.unfinished {
        gaps.push((project.place(*at), "has a handler that is too long to follow to its end"));
    }
    if let Some(tool) = tools.iter().find(|tool| tool.lacks_handler) {
        gaps.push((project.place(tool.at), "has a tool whose handler was not found"));
    }
    if let Some((file, _)) = code.first().filter(|_| project.is_over_budget()) {
        gaps.push((file.start(), "is part of code whose strings expand past the size limit"));
    }

    let (mut findings, secrets) = checks::hygiene::findings(&project, &flow.hits);
    findings.extend(checks::flows::findings(&project, &flow.hits));
    findings.extend(checks::serving::findings(&project));
    let built: BTreeSet<_> =
        code.iter().filter(|(file, _)| file.is_built).map(|(file, _)| file.source).collect();
    let key = |finding: &Finding| (finding.rule.id, finding.tool.clone(), finding.evidence.clone());
    let in_source: BTreeSet<_> =
        findings.iter().filter(|finding| !built.contains(&finding.place.source)).map(key).collect();
    let mut seen = BTreeSet::new();
    findings.retain(|finding| {
        let is_repeat = built.contains(&finding.place.source) && in_source.contains(&key(finding));
        !is_repeat
            && (finding.rule.id == rules::SECRET.id
                || seen.insert((finding.rule.id, finding.place.source, finding.evidence.clone())))
    });
    let followed_tools = followed.iter().map(|(_, name)| name.to_string()).chain(flow.dispatched);
    Review {
        findings,
        definitions: tools::definitions(&project, &tools),
        handlers: followed.len(),
        followed_tools: followed_tools.filter(|name| !name.is_empty()).collect(),
        other_handlers: tools::count_other_handlers(&project),
        unresolved_registrations: tools::count_unresolved(&project),
        gaps,
        secrets,
        ..Review::default()
    }
}
