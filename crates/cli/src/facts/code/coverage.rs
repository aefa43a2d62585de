//! Says which parts of a server's code were not read.

use std::collections::{BTreeMap, BTreeSet};

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::{Cause, Conduct, Gap, GapKind, Part, Server};

use super::folder::OtherFiles;

pub(super) const LANGUAGES: &str = "TypeScript, JavaScript, Python, Go, Rust, Java and C#";

/// A part of the code that was not read.
pub(super) struct UnreadPart {
    /// A short name for the part.
    pub what: String,
    why: String,
    kind: GapKind,
}

impl UnreadPart {
    fn new(kind: GapKind, what: impl Into<String>, why: impl Into<String>) -> Self {
        Self { what: what.into(), why: why.into(), kind }
    }

    pub(super) fn gap(&self) -> Gap {
        Gap { kind: self.kind, ..Gap::skipped(Cause::NotRead, format!("{}: {}", self.what, self.why)) }
    }
}

fn listed_tools(server: &Server) -> BTreeSet<&str> {
    server
        .listing
        .catalog
        .iter()
        .flat_map(|catalog| catalog.definitions(Part::Tool))
        .map(|tool| tool.name())
        .collect()
}

/// Gives the followed tools the names that the server lists. A framework may add a prefix or change the case.
pub(super) fn by_listed_name<T: Clone>(
    server: &Server,
    mut followed: BTreeMap<String, T>,
) -> BTreeMap<String, T> {
    let plain = |name: &str| name.replace(|one: char| !one.is_alphanumeric(), "").to_lowercase();
    let listed = listed_tools(server);
    let unlisted = followed.iter().filter(|(name, _)| !listed.contains(name.as_str()));
    let unlisted: BTreeMap<_, _> = unlisted.map(|(name, conduct)| (plain(name), conduct.clone())).collect();
    for name in listed {
        let mut ends =
            [0].into_iter().chain(name.match_indices(['_', '-', '.', '/']).take(2).map(|(at, _)| at));
        if let Some(conduct) = ends.find_map(|start| unlisted.get(&plain(&name[start..]))) {
            followed.entry(name.to_owned()).or_insert_with(|| conduct.clone());
        }
    }
    followed
}

pub(super) fn not_followed(server: &Server, followed: &BTreeMap<String, Conduct>) -> Vec<String> {
    listed_tools(server).into_iter().filter(|name| !followed.contains_key(*name)).map(str::to_owned).collect()
}

/// Returns the tools whose code was not followed.
pub(super) fn of_tools(
    server: &Server,
    followed: &BTreeMap<String, Conduct>,
    handlers: usize,
    unresolved_registrations: usize,
) -> Option<UnreadPart> {
    let (tools, lost) = (listed_tools(server), not_followed(server, followed));
    if handlers == 0 {
        None
    } else if tools.is_empty() && followed.is_empty() {
        let why = format!(
            "no tool's name was found, so there may be many more than the {} followed",
            counted(handlers, "handler")
        );
        Some(UnreadPart::new(GapKind::Skipped, "the code of its tools", why))
    } else if !lost.is_empty() {
        let what = format!("the code of {} of {}", lost.len(), counted(tools.len(), "tool"));
        Some(UnreadPart::new(GapKind::Failed, what, format!("no handler was found for {}", listed(&lost, 6))))
    } else {
        // The list of a running server shows whether any tool was missed.
        (unresolved_registrations > 0 && server.transport().is_none()).then(|| {
            let what = format!("the tools of {}", counted(unresolved_registrations, "registration"));
            UnreadPart::new(
                GapKind::Failed,
                what,
                "the tools that are registered there could not be determined",
            )
        })
    }
}

/// Returns the files in a language that is not read. That is a failure if one of them may be the server.
pub(super) fn of_language(name: &str, files: &OtherFiles) -> UnreadPart {
    let (what, why) = (counted(files.count, &format!("{name} file")), format!("only {LANGUAGES} are read"));
    match &files.server {
        Some(path) => {
            UnreadPart::new(GapKind::Failed, what, format!("{why}, and `{path}` may be part of the server"))
        }
        None => UnreadPart::new(GapKind::Skipped, what, why),
    }
}

/// Returns the bundles that were read through their source maps.
pub(super) fn of_bundles(paths: &[&str]) -> Option<UnreadPart> {
    let what = format!("the real code of {} with a source map", counted(paths.len(), "bundle"));
    let why = format!(
        "the code of {} was read through the map, which is the publisher's claim and may differ from what runs",
        listed(paths, 3)
    );
    (!paths.is_empty()).then(|| UnreadPart::new(GapKind::Skipped, what, why))
}
