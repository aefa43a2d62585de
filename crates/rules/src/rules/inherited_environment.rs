//! Reports clients that pass all their environment variables to local servers.

use std::collections::BTreeMap;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("inherited-environment"),
    family: Family::SCOPE,
    owasp: &["MCP01", "MCP02"],
    severity: Severity::Low,
    summary: "A client passes its whole environment to local servers",
    why: "each server can read every token that your shell exports, not only its own",
    fix: "keep tokens out of your shell's start-up files, or start the servers in containers",
    meaning: Meaning::ENTRY,
    page: include_str!("inherited_environment.md"),
};

pub(super) fn check(context: &Context<'_>) -> Vec<Finding> {
    let mut by_client: BTreeMap<&str, Vec<&Server>> = BTreeMap::new();
    for server in context.setup.servers.iter().filter(|server| is_local(server)) {
        if let Some(client) = server.client {
            by_client.entry(client.id).or_default().push(server);
        }
    }
    by_client.values().filter_map(|servers| finding(servers)).collect()
}

pub(super) fn is_local(server: &Server) -> bool {
    server.transport() == Some(Transport::Stdio) && !server.disabled && !server.launch.in_container
}

fn finding(servers: &[&Server]) -> Option<Finding> {
    let first = servers.first()?;
    let client = first.client?;
    let (verb, confidence) = match client.inheritance {
        Inheritance::Everything => ("passes", Confidence::High),
        Inheritance::ProbablyEverything => ("probably passes", Confidence::Medium),
        Inheritance::Filtered | Inheritance::Unknown => return None,
    };
    let names = listed(&servers.iter().map(|server| &server.name).collect::<Vec<_>>(), 4);
    let message = format!("{} {verb} its whole environment to {names}", client.name);
    Some(RULE.finding(first.place, message).confidence(confidence).evidence(client.id))
}
