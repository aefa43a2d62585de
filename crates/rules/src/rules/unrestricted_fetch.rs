//! Reports tools that open any URL.

use mcpwarrant_model::Act;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("unrestricted-fetch"),
    family: Family::SCOPE,
    owasp: &["MCP02", "MCP10"],
    severity: Severity::Medium,
    summary: "A tool or a browser opens any URL",
    why: "it can reach hosts inside your network, and a URL can carry your data out",
    fix: "give the server a list of allowed hosts, or run it where only the internet is reachable",
    meaning: Meaning::CATALOG
        .decides(Row::UnboundedTool, Severity::Medium)
        .fails(Requirement::NoFreeFetch)
        .about_tools(&[Power::Fetches, Power::Browses]),
    page: include_str!("unrestricted_fetch.md"),
};

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    let server = context.setup.server(id);
    let tools: Vec<_> =
        context.shown(id).filter(|tool| tool.powers.intersects(Powers::FETCHES | Powers::BROWSES)).collect();
    let is_browser = tools.iter().any(|tool| tool.powers.contains(Powers::BROWSES));
    let ability =
        if is_browser { "point a browser at any host, internal ones too," } else { "fetch any URL" };
    // A guard sees the addresses in a call, and not the links that a browser follows.
    let is_guarded = !is_browser && server.enforced().is_some_and(|guard| guard.limits_hosts);
    let is_confined = server.sandbox().is_some_and(|sandbox| sandbox.profile.limits_hosts())
        && !common::may_act_elsewhere(server);
    let finding = common::for_act(&RULE, context, id, tools, Act::FetchesAnyUrl, ability);
    Vec::from_iter(finding.filter(|_| !is_guarded && !is_confined && !has_allow_list(server)))
}

/// Looks for a flag or variable such as `--allowed-origins`. `--allowed-hosts` usually protects the server's own port.
fn has_allow_list(server: &Server) -> bool {
    let Connection::Command(command) = &server.connection else { return false };
    let flags = command.words.iter().enumerate().filter(|(_, word)| word.text.starts_with("--"));
    let flags = flags.filter_map(|(index, word)| {
        word.text.split_once('=').or_else(|| Some((&word.text, &command.words.get(index + 1)?.text)))
    });
    let variables = command.env.iter().map(|set| (&*set.name, &*set.value.text));
    let names_hosts = |value: &str| {
        !value.starts_with('-') && (value.contains(['$', '%', '.', ':']) || value.contains("localhost"))
    };
    flags.chain(variables).filter(|(_, value)| names_hosts(value)).any(|(name, _)| {
        let words = name_words(name);
        let has = |list: &[&str]| words.iter().take(5).any(|word| list.contains(&word.as_str()));
        has(&["allowed", "allow", "allowlist", "whitelist"])
            && has(&["origins", "domains", "domain", "urls", "url", "sites"])
    })
}
