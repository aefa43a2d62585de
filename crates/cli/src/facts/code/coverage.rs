//! Says which parts of a server's code were not read.

use std::collections::{BTreeMap, BTreeSet};

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::{Part, Server};

/// Returns each unread part as a short name and a reason that starts with a colon.
pub(super) fn not_read(
    server: &Server,
    followed: &BTreeSet<String>,
    handlers: usize,
    other_handlers: usize,
    unresolved_registrations: usize,
    languages: &BTreeMap<&str, usize>,
) -> Vec<(String, String)> {
    let definitions = server.listing.catalog.iter().flat_map(|catalog| catalog.definitions(Part::Tool));
    let tools: BTreeSet<_> = definitions.map(|tool| tool.name()).collect();
    let lost = Vec::from_iter(tools.iter().filter(|name| !followed.contains(**name)));
    // If a server has only one tool, its handler does not need to mention the tool's name.
    let is_only_tool = tools.len() == 1 && handlers > 0 && followed.is_empty();

    let mut parts = Vec::new();
    if handlers > 0 && tools.is_empty() && followed.is_empty() {
        let why = format!(
            ": no tool's name was found, so there may be many more than the {} followed",
            counted(handlers, "handler")
        );
        parts.push(("the code of its tools".to_owned(), why));
    } else if handlers > 0 && !lost.is_empty() && !is_only_tool {
        let what = format!("the code of {} of {}", lost.len(), counted(tools.len(), "tool"));
        parts.push((what, format!(": no handler was found for {}", listed(&lost, 6))));
    }
    // The list of a running server shows whether any tool was missed.
    if parts.is_empty() && handlers > 0 && unresolved_registrations > 0 && server.transport().is_none() {
        let what = format!("the tools of {}", counted(unresolved_registrations, "registration"));
        parts.push((what, ": the tools that are registered there could not be determined".to_owned()));
    }
    if other_handlers > 0 {
        let what = format!("{} of resources or prompts", counted(other_handlers, "handler"));
        parts.push((what, ": only the arguments of tools are followed".to_owned()));
    }
    for (name, count) in languages {
        let what = counted(*count, &format!("{name} file"));
        parts.push((what, ": only TypeScript, JavaScript, Python and Go are read".to_owned()));
    }
    parts
}
