//! Reviews an MCP server's source code without running it. [`review`] takes the [`File`]s and returns a [`Review`].
//!
//! `project` indexes the parsed files, and `flow` interprets them with the knowledge in `library`. That gives the
//! handlers, which `tools` describes, and the places that a caller's values reach. `checks` makes the findings.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

pub mod bundles;
mod checks;
pub mod files;
mod flow;
mod library;
mod lockfiles;
mod project;
mod rules;
mod tools;
mod words;

use std::collections::{BTreeMap, BTreeSet};

pub use files::{File, Role};
use flow::Flow;
use library::Offer;
use mcpwarrant_model::{Conduct, Finding, Package, Place};
pub use mcpwarrant_syntax::Language;
use project::{Project, Unit};
use rayon::prelude::*;
pub use rules::RULES;
pub use tools::Definitions;
use words::has_word;

/// The interpreter is recursive, which needs a large stack.
const STACK_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct Review {
    pub findings: Vec<Finding>,
    pub definitions: Definitions,
    pub dependencies: Vec<Package>,
    /// How many handlers were followed.
    pub handlers: usize,
    /// What each tool does whose code was followed to its end, by its name.
    pub tools: BTreeMap<String, Conduct>,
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
        let mut gaps = Vec::new();
        let dependencies = lockfiles::dependencies(files, &mut gaps);
        let mut review = review_code(files, &dependencies);
        review.gaps.extend(gaps);
        review.dependencies = dependencies;
        let supply = checks::supply::findings(files, &review.dependencies, is_package, &mut review.secrets);
        review.findings.extend(supply);
        review
    }))
}

fn review_code(files: &[File<'_>], dependencies: &[Package]) -> Review {
    let (mut code, mut gaps) = (Vec::new(), Vec::new());
    for file in files {
        let Role::Code(language) = file.role else { continue };
        match file.is_obfuscated() {
            true => gaps.push((file.start(), "is obfuscated")),
            false => code.push((file, language)),
        }
    }
    // Build output repeats its source, and the first of two equal findings is kept, so sources go first.
    code.sort_by_key(|(file, _)| file.is_built);
    let parsed: Vec<_> =
        code.par_iter().map(|(file, language)| mcpwarrant_syntax::parse(file.text, *language)).collect();
    gaps.extend(code.iter().zip(&parsed).filter_map(|((file, _), parsed)| {
        parsed.fault.map(|(at, why)| (Place::new(file.source, at..at), why))
    }));
    let units: Vec<_> = code
        .par_iter()
        .zip(&parsed)
        .enumerate()
        .map(|(index, ((file, language), parsed))| Unit::new(index, file, *language, &parsed.root))
        .collect();

    let (project, arena) = (Project::new(&units, files), bumpalo::Bump::new());
    let mut flow = Flow::new(&project, &arena, 1);
    flow.start_up();
    if flow.was_too_hasty() {
        flow = Flow::new(&project, &arena, 30);
        flow.start_up();
    }
    flow.follow_handlers();
    let (definitions, mut seen) = (tools::definitions(&mut flow), BTreeSet::new());
    for at in flow.unfinished.iter().filter(|at| seen.insert(at.file)) {
        gaps.push((project.place(*at), "has code that is too long to follow to its end"));
    }
    if let Some((file, _)) = code.first().filter(|_| definitions.is_cut_short) {
        gaps.push((file.start(), "is part of code whose strings expand past the size limit"));
    }

    let (mut findings, secrets) = checks::hygiene::findings(&project, &flow.hits);
    findings.extend(checks::flows::findings(&flow));
    findings.extend(checks::serving::findings(&project, &flow.listeners, dependencies));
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
                || seen.insert((
                    finding.rule.id,
                    finding.place.source,
                    finding.evidence.clone(),
                    finding.tool.clone(),
                )))
    });
    let mut tools = BTreeMap::<String, Conduct>::new();
    for (name, followed) in flow
        .handlers
        .iter()
        .filter(|tool| tool.is_tool())
        .filter_map(|tool| Some((tool.name, tool.followed?)))
    {
        tools.entry(name.to_owned()).or_default().add(followed.effects.conduct());
    }
    let is_unnamed = |handler: &&tools::Handler<'_>| handler.offer == Offer::Tool && handler.name.is_empty();
    let unnamed = flow
        .handlers
        .iter()
        .filter(is_unnamed)
        .map(|handler| handler.at.key())
        .collect::<BTreeSet<_>>()
        .len();
    let others =
        flow.handlers.iter().filter(|handler| handler.offer != Offer::Tool && handler.followed.is_some());
    let others = others.map(|handler| (handler.offer as u8, handler.name)).collect::<BTreeSet<_>>().len();
    Review {
        findings,
        definitions,
        handlers: tools.len() + unnamed + others,
        tools,
        unresolved_registrations: if flow.has_guessed_tools { 0 } else { flow.open_registrations().count() },
        gaps,
        secrets,
        ..Review::default()
    }
}
