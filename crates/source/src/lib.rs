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
use flow::{Flow, Listener, Sink};
use library::Offer;
use mcpwarrant_model::{Conduct, Finding, Package, Place};
pub use mcpwarrant_syntax::Language;
use project::{Project, Site, Unit};
use rayon::prelude::*;
pub use rules::RULES;
pub use tools::Definitions;
use words::has_word;

/// The interpreter is recursive, which needs a large stack.
const STACK_BYTES: usize = 256 << 20;

/// A second start-up gives each function this many times as long, if the first seems to have missed tools.
const PATIENCE: usize = 30;
/// The most files that are named as too long to follow.
const MAX_UNFINISHED: usize = 10;
const MAX_LISTENERS: usize = 200;

/// The reason of the gap for a file that a tool has made unreadable.
pub const OBFUSCATED: &str = "is obfuscated";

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
            true => gaps.push((file.start(), OBFUSCATED)),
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
    let units: Vec<_> = (code.par_iter().zip(&parsed).enumerate())
        .map(|(index, ((file, language), parsed))| Unit::new(index, file, *language, &parsed.root))
        .collect();

    let project = Project::new(&units, files);
    let ((mut review, runs), (hygiene, observed)) = rayon::join(
        || follow(&project),
        || (checks::hygiene::check(&project), checks::serving::observe(&project)),
    );
    let print =
        runs.print.filter(|_| hygiene.guards_stdout).map(|at| checks::hygiene::printing(&project, at));
    review.findings.splice(..0, hygiene.findings.into_iter().chain(print));
    review.findings.extend(checks::serving::findings(&project, &observed, &runs.listeners, dependencies));
    review.gaps.splice(..0, gaps);
    drop_repeats(&mut review.findings, files);
    Review { secrets: hygiene.secrets, ..review }
}

/// What the interpreter has seen that other checks need.
struct Runs<'a> {
    listeners: Vec<Listener<'a>>,
    /// The first place where a handler prints to standard output.
    print: Option<Site<'a>>,
}

/// Interprets the start-up and each handler.
fn follow<'a>(project: &'a Project<'a>) -> (Review, Runs<'a>) {
    let arenas = [bumpalo::Bump::new(), bumpalo::Bump::new()];
    let mut flow = Flow::new(project, &arenas[0], 1);
    flow.start_up();
    if flow.was_too_hasty() {
        let mut patient = Flow::new(project, &arenas[1], PATIENCE);
        patient.start_up();
        if patient.found() > flow.found() {
            flow = patient;
        }
    }
    flow.follow_handlers();

    let (definitions, mut seen) = (tools::definitions(&mut flow), BTreeSet::new());
    let unfinished = flow.unfinished.iter().filter(|at| seen.insert(at.file)).take(MAX_UNFINISHED);
    let mut gaps = Vec::from_iter(
        unfinished.map(|at| (project.place(*at), "has code that is too long to follow to its end")),
    );
    if let Some(unit) = project.units.first().filter(|_| definitions.is_cut_short) {
        gaps.push((unit.file.start(), "is part of code whose strings expand past the size limit"));
    }
    let mut tools = BTreeMap::<String, Conduct>::new();
    for (name, followed) in flow
        .handlers
        .iter()
        .filter(|tool| tool.is_tool())
        .filter_map(|tool| Some((tool.name, tool.followed?)))
    {
        tools.entry(name.to_owned()).or_default().add(followed.conduct());
    }
    let unnamed = |is_followed: bool| {
        let all =
            flow.handlers.iter().filter(|handler| handler.offer == Offer::Tool && handler.name.is_empty());
        BTreeSet::from_iter(
            all.filter(|handler| handler.followed.is_some() == is_followed).map(|handler| handler.at.key()),
        )
        .len()
    };
    let others =
        flow.handlers.iter().filter(|handler| handler.offer != Offer::Tool && handler.followed.is_some());
    let others = BTreeSet::from_iter(others.map(|handler| (handler.offer as u8, handler.name))).len();
    let unresolved =
        if flow.has_guessed_tools { 0 } else { flow.open_registrations().count() + unnamed(false) };
    let review = Review {
        findings: checks::flows::findings(&flow),
        definitions,
        handlers: tools.len() + unnamed(true) + others,
        tools,
        unresolved_registrations: unresolved,
        gaps,
        ..Review::default()
    };
    // These places are looked up again, because what the interpreter holds ends with its arena.
    let lasting = |at: Site<'_>| {
        project.units[at.file].nodes.iter().map(|node| node.at).find(|own| own.key() == at.key())
    };
    let listeners = flow
        .listeners
        .iter()
        .take(MAX_LISTENERS)
        .filter_map(|one| Some(Listener { at: lasting(one.at)?, is_open: one.is_open }))
        .collect();
    let print = flow.hits.iter().find(|hit| hit.sink == Sink::Stdout).and_then(|hit| lasting(hit.at));
    (review, Runs { listeners, print })
}

/// Drops the findings in build output that its source has too, and those that say the same as an earlier one.
fn drop_repeats(findings: &mut Vec<Finding>, files: &[File<'_>]) {
    let built: BTreeSet<_> = files.iter().filter(|file| file.is_built).map(|file| file.source).collect();
    let key = |finding: &Finding| (finding.rule.id, finding.tool.clone(), finding.evidence.clone());
    let in_source: BTreeSet<_> =
        findings.iter().filter(|finding| !built.contains(&finding.place.source)).map(key).collect();
    let mut seen = BTreeSet::new();
    findings.retain(|finding| {
        let is_repeat = built.contains(&finding.place.source) && in_source.contains(&key(finding));
        !is_repeat
            && (finding.rule.id == rules::SECRET.id || seen.insert((finding.place.source, key(finding))))
    });
}
