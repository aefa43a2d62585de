//! Says which parts of a server's code were not read.

use std::collections::{BTreeMap, BTreeSet};

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::{Conduct, Part, Server};

pub(super) const LANGUAGES: &str = "TypeScript, JavaScript, Python, Go, Rust, Java and C#";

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
pub(super) fn by_listed_name(
    server: &Server,
    mut followed: BTreeMap<String, Conduct>,
) -> BTreeMap<String, Conduct> {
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

/// Returns each unread part as a short name and a reason that starts with a colon.
pub(super) fn not_read(
    server: &Server,
    followed: &BTreeMap<String, Conduct>,
    handlers: usize,
    unresolved_registrations: usize,
    languages: &BTreeMap<&str, usize>,
) -> Vec<(String, String)> {
    let tools = listed_tools(server);
    let lost = not_followed(server, followed);

    let mut parts = Vec::new();
    if handlers > 0 && tools.is_empty() && followed.is_empty() {
        let why = format!(
            ": no tool's name was found, so there may be many more than the {} followed",
            counted(handlers, "handler")
        );
        parts.push(("the code of its tools".to_owned(), why));
    } else if handlers > 0 && !lost.is_empty() {
        let what = format!("the code of {} of {}", lost.len(), counted(tools.len(), "tool"));
        parts.push((what, format!(": no handler was found for {}", listed(&lost, 6))));
    }
    // The list of a running server shows whether any tool was missed.
    if parts.is_empty() && handlers > 0 && unresolved_registrations > 0 && server.transport().is_none() {
        let what = format!("the tools of {}", counted(unresolved_registrations, "registration"));
        parts.push((what, ": the tools that are registered there could not be determined".to_owned()));
    }
    for (name, count) in languages {
        let what = counted(*count, &format!("{name} file"));
        parts.push((what, format!(": only {LANGUAGES} are read")));
    }
    parts
}
