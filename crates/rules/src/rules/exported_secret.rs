//! Reports secrets that reach other programs because the shell exports `secrets.env`.

use std::collections::{BTreeMap, BTreeSet};

use mcpwarrant_redact::reference;

use super::inherited_environment::is_local;
use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("exported-secret"),
    family: Family::SECRETS,
    owasp: &["MCP01"],
    severity: Severity::Medium,
    summary: "A server's secret is exported from `secrets.env`, so other programs can read it",
    why: "whatever starts from that shell can read the secret, and some clients hand it to every server",
    fix: "run `mcpwarrant scan --fix` while `secrets.env` is loaded, and then stop loading it",
    meaning: Meaning::ENTRY,
    page: include_str!("exported_secret.md"),
};

/// One of a client's entries.
struct Entry<'a> {
    id: ServerId,
    server: &'a Server,
    variables: BTreeSet<&'a str>,
}

pub(super) fn check(context: &Context<'_>) -> Vec<Finding> {
    let setup = context.setup;
    let mut by_client: BTreeMap<&str, Vec<Entry<'_>>> = BTreeMap::new();
    for (id, server) in setup.servers().filter(|(_, server)| !server.disabled && !setup.exports.is_empty()) {
        if let Some(client) = server.client {
            let variables = variables_of(server);
            by_client.entry(client.id).or_default().push(Entry { id, server, variables });
        }
    }
    let used: BTreeSet<_> = by_client.values().flatten().flat_map(|entry| &entry.variables).collect();
    let is_live = |export: &&Export| export.is_loaded || used.contains(&&*export.name);
    let exported: Vec<_> = setup.exports.iter().filter(is_live).map(|export| &*export.name).collect();
    by_client.values().filter_map(|entries| finding(entries, &exported)).collect()
}

fn finding(entries: &[Entry<'_>], exported: &[&str]) -> Option<Finding> {
    let client = entries.first()?.server.client?;
    let passes_all = matches!(client.inheritance, Inheritance::Everything | Inheritance::ProbablyEverything);
    let gets_too_much = |entry: &&Entry<'_>| {
        passes_all && is_local(entry.server) && exported.iter().any(|name| !entry.variables.contains(name))
    };
    let others: Vec<_> = entries.iter().filter(gets_too_much).collect();
    let user = entries.iter().find(|entry| exported.iter().any(|name| entry.variables.contains(name)));
    let entry = user.or(others.first().copied())?;
    let (severity, message) = if others.is_empty() {
        (Severity::Low, format!("`{}` needs a secret that `secrets.env` exports", entry.server.name))
    } else {
        let names = listed(&Vec::from_iter(others.iter().map(|other| &other.server.name)), 4);
        (
            Severity::Medium,
            format!("{} passes all of `secrets.env` ({}) to {names}", client.name, listed(exported, 3)),
        )
    };
    Some(RULE.finding(entry.server.place, message).server(entry.id).severity(severity).evidence(client.id))
}

/// Returns the variables that an entry takes from its client's environment.
fn variables_of(server: &Server) -> BTreeSet<&str> {
    let connection = &server.connection;
    let texts = connection.words().iter().chain(connection.settings().iter().map(|set| &set.value));
    let references = texts.flat_map(|word| reference::find(&word.text));
    let mut names: BTreeSet<_> =
        references.filter(|found| found.style != reference::Style::Stored).map(|found| found.name).collect();
    match connection {
        Connection::Command(command) => names.extend(command.forwarded.iter().map(String::as_str)),
        Connection::Endpoint(endpoint) => {
            names.extend(endpoint.headers_from_env.iter().map(|(.., name)| name.as_str()))
        }
        Connection::Described(_) | Connection::None => {}
    }
    names
}
