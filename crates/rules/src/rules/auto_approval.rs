//! Reports client settings that approve tool calls or servers without asking the user.

use std::collections::BTreeMap;

use mcpwarrant_analysis::name_shows_harm;
use mcpwarrant_document::text::glob;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("auto-approval"),
    family: Family::SCOPE,
    owasp: &["MCP02", "MCP06"],
    severity: Severity::Medium,
    summary: "Calls or servers are approved without asking",
    why: "the prompt is your one chance to stop a call that injected text asked for",
    fix: "approve only tools that read, each by its name",
    meaning: Meaning::ENTRY.fails(Requirement::ClientAsks),
    page: include_str!("auto_approval.md"),
};

pub(super) fn check(context: &Context<'_>) -> Vec<Finding> {
    let mut by_setting: BTreeMap<Place, (&Approval, Vec<_>)> = BTreeMap::new();
    for (id, server) in context.setup.servers().filter(|(_, server)| !server.disabled) {
        for approval in &server.approvals {
            by_setting.entry(approval.place).or_insert((approval, Vec::new())).1.push((id, server));
        }
    }
    by_setting.into_values().map(|(approval, servers)| finding(approval, &servers, context)).collect()
}

fn finding(approval: &Approval, servers: &[(ServerId, &Server)], context: &Context<'_>) -> Finding {
    let names = listed(&servers.iter().map(|(_, server)| &server.name).collect::<Vec<_>>(), 4);
    let finding = |message: String| RULE.finding(approval.place, message).evidence(&approval.setting);
    let only = servers.first().map(|(id, _)| *id);
    match &approval.covers {
        Approved::Everything => finding(format!("every call to every server runs without asking: {names}"))
            .fix(format!("remove `{}`, and {}", approval.setting, RULE.fix)),
        Approved::ProjectServers => {
            finding("any server that a project brings starts without asking".to_owned())
                .fix(format!("remove `{}`, and enable each server by its name", approval.setting))
        }
        Approved::Server => finding(format!("every call to {names} runs without asking")).server(only),
        Approved::Tools(tools) => {
            let listed_tools = only.map_or(&[][..], |id| context.tools.of(id));
            let can_harm = |name: &&String| {
                let mut known = listed_tools.iter().filter(|tool| glob(name, tool.name)).peekable();
                let is_listed = known.peek().is_some();
                known.any(|tool| {
                    tool.profile.class == Class::Destructive || tool.powers.contains(Powers::WRITES_FILES)
                }) || (!is_listed && name_shows_harm(name))
            };
            let harmful: Vec<_> = tools.iter().filter(can_harm).collect();
            let (severity, which) = match &harmful[..] {
                [] => (Severity::Low, format!(": {}", listed(tools, 4))),
                _ => (
                    Severity::Medium,
                    format!(", and can run code, write files or delete through {}", listed(&harmful, 4)),
                ),
            };
            finding(format!("{names} has {} approved in advance{which}", counted(tools.len(), "tool")))
                .severity(severity)
                .server(only)
                .fix("keep only the tools that read and cannot send data anywhere")
        }
    }
}

pub(super) fn in_extension(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    // A skill's approvals last for one turn, and `self-granted-shell` is about those.
    if !matches!(extension.main.kind, ExtensionKind::Hook | ExtensionKind::Settings) {
        return Vec::new();
    }
    let is_shared = extension.main.scope == Scope::Project;
    let finding = |word: &Word, severity, what: &str| {
        let message =
            format!("{} lets {what} run without asking, with {}", extension.label(), quote(&word.text));
        let fix = "approve each command by its name, as in `Bash(git log *)`";
        RULE.finding(word.place, message).severity(severity).evidence(&word.text).fix(fix)
    };
    // A rule for all tools is already reported for the servers of this file.
    let has_servers =
        context.setup.servers.iter().any(|server| server.place.source == extension.place.source);
    let widest = extension.declared.permissions.iter().rev().max_by_key(|permission| permission.allows);
    let of_rule = widest.and_then(|extension::Permission { rule, allows }| match allows {
        _ if rule.text == "*" && has_servers => None,
        extension::Allows::AnyCommand => Some(finding(rule, Severity::Medium, "any command")),
        extension::Allows::AnyCode => Some(finding(rule, Severity::Low, "any code")),
        _ => None,
    });
    let skips = extension
        .declared
        .settings
        .iter()
        .filter(|one| one.risk == extension::Risk::SkipsApproval && !is_shared);
    skips.map(|one| finding(&one.setting, Severity::Medium, "every call")).chain(of_rule).collect()
}
