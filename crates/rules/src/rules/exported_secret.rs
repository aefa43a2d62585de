use std::collections::{BTreeMap, BTreeSet};

use mcpwarrant_model::text::listed;
use mcpwarrant_model::{
    Connection, Export, Family, Finding, Inheritance, RuleInfo, Server, Severity, reference,
};

use super::inherited_environment::is_local;
use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "exported-secret",
        family: Family::SECRETS,
        owasp: &["MCP01"],
        severity: Severity::Medium,
        summary: "A server's secret is exported from `secrets.env`, and so reaches others",
        why: "whatever starts from that shell can read the secret, and some clients hand it to every server",
        fix: "run `mcpwarrant scan --fix` while `secrets.env` is loaded, and then stop loading it",
        page: include_str!("exported_secret.md"),
    },
    check: Check::Setup(check),
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let setup = subject.setup;
    let mut by_client: BTreeMap<&str, Vec<(&Server, BTreeSet<&str>)>> = BTreeMap::new();
    for server in setup.servers.iter().filter(|server| !server.disabled && !setup.exports.is_empty()) {
        if let Some(client) = server.client {
            by_client.entry(client.id).or_default().push((server, variables_of(server)));
        }
    }
    let used: BTreeSet<_> = by_client.values().flatten().flat_map(|(_, variables)| variables).collect();
    let is_live = |export: &&Export| export.is_loaded || used.contains(&&*export.name);
    let exported: Vec<_> = setup.exports.iter().filter(is_live).map(|export| &*export.name).collect();
    by_client.values().filter_map(|servers| finding(servers, &exported)).collect()
}

fn finding(servers: &[(&Server, BTreeSet<&str>)], exported: &[&str]) -> Option<Finding> {
    let client = servers.first()?.0.client?;
    let passes_all = matches!(client.inheritance, Inheritance::Everything | Inheritance::ProbablyEverything);
    let lacks_a_need = |own: &BTreeSet<&str>| exported.iter().any(|name| !own.contains(name));
    let others = servers.iter().filter(|(server, own)| passes_all && is_local(server) && lacks_a_need(own));
    let others: Vec<_> = others.map(|(server, _)| *server).collect();
    let user = servers.iter().find(|(_, own)| exported.iter().any(|name| own.contains(name)));
    let (server, severity, message) = match (others.first(), user) {
        (Some(first), _) => {
            let names = listed(&Vec::from_iter(others.iter().map(|server| &server.name)), 4);
            let message =
                format!("{} passes all of `secrets.env` ({}) to {names}", client.name, listed(exported, 3));
            (*first, Severity::Medium, message)
        }
        (None, Some((server, _))) => {
            (*server, Severity::Low, format!("`{}` needs a secret that `secrets.env` exports", server.name))
        }
        (None, None) => return None,
    };
    Some(RULE.info.finding(server.place, message).severity(severity).evidence(client.id))
}

/// The variables that an entry takes from its client's environment.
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
