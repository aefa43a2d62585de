//! Reports credentials that several different servers receive.

use std::collections::{BTreeMap, HashSet};

use mcpwarrant_redact::reference::{self, Style};

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("shared-credential"),
    family: Family::SECRETS,
    owasp: &["MCP01", "MCP02"],
    severity: Severity::Medium,
    summary: "Different servers are given the same credential",
    why: "each can act as the other, and you cannot revoke or trace one alone",
    fix: "give each server a credential of its own, with only the access that it needs",
    meaning: Meaning::ENTRY,
    page: include_str!("shared_credential.md"),
};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Credential<'a> {
    Written(&'a str),
    Variable(&'a str),
}

struct Use<'a> {
    id: ServerId,
    server: &'a Server,
    place: Place,
    what: String,
}

pub(super) fn check(context: &Context<'_>) -> Vec<Finding> {
    let mut uses: BTreeMap<Credential<'_>, Vec<Use<'_>>> = BTreeMap::new();
    for (id, server) in context.setup.servers().filter(|(_, server)| !server.disabled) {
        let given = server.leaks().filter(|leak| {
            !matches!(leak.holder, SecretLocation::Definition { .. })
                && leak.secret.confidence > Confidence::Low
        });
        for leak in given {
            let (place, what) = (leak.place, leak.secret.kind.to_owned());
            uses.entry(Credential::Written(&leak.value)).or_default().push(Use { id, server, place, what });
        }
        for (name, place) in secret_variables(server) {
            let what = format!("the variable `{name}`");
            uses.entry(Credential::Variable(name)).or_default().push(Use { id, server, place, what });
        }
    }
    uses.into_iter().filter_map(|(credential, uses)| finding(&credential, uses)).collect()
}

fn finding(credential: &Credential<'_>, mut uses: Vec<Use<'_>>) -> Option<Finding> {
    let (mut programs, mut names) = (HashSet::new(), HashSet::new());
    uses.retain(|used| programs.insert(program(used.server)) && names.insert(&used.server.name));
    let second = uses.get(1)?;
    let names = listed(&uses.iter().map(|used| &used.server.name).collect::<Vec<_>>(), 4);
    let severity =
        if matches!(credential, Credential::Written(_)) { Severity::Medium } else { Severity::Low };
    let finding = RULE.finding(second.place, format!("{names} share {}", second.what));
    Some(finding.severity(severity).server(second.id).evidence(format!("{} in {names}", second.what)))
}

/// Identifies the program that receives the credential. The same server in two clients does not count as sharing.
fn program(server: &Server) -> Vec<&str> {
    let host = server.launch.endpoints.first().and_then(|url| url.text.split('/').nth(2));
    let package =
        server.launch.packages.iter().rfind(|package| !package.extra).map(|package| package.name.as_str());
    match (host.or(package), &server.connection) {
        (Some(name), _) => vec![name],
        (None, Connection::Command(command)) => {
            command.words.iter().take(2).map(|word| &*word.text).collect()
        }
        (None, _) => vec![&server.name],
    }
}

fn secret_variables(server: &Server) -> impl Iterator<Item = (&str, Place)> {
    server.connection.settings().iter().flat_map(|variable| {
        let references = reference::find(&variable.value.text).into_iter();
        references
            .filter(|found| {
                !matches!(found.style, Style::Input | Style::File | Style::Other)
                    && is_secret_name(found.name)
            })
            .map(|found| (found.name, variable.value.place.part(found.range)))
    })
}
