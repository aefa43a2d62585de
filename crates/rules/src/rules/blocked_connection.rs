use mcpwarrant_document::text::listed;
use mcpwarrant_model::{Family, Finding, Meaning, Requirement, RuleId, RuleInfo, Server, Severity, Started};

use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("blocked-connection"),
        family: Family::IMPLEMENTATION,
        owasp: &["MCP04", "MCP10"],
        severity: Severity::Low,
        summary: "A server tried to reach a host before any tool was called",
        why: "outside the sandbox that host hears from it at each start, and may get its variables",
        fix: "check that each host belongs to its job; --allow-host lets it through",
        meaning: Meaning::CATALOG.fails(Requirement::NoEarlyContact),
        page: include_str!("blocked_connection.md"),
    },
    check: Check::Server(check),
};

fn check(_: &Subject<'_>, server: &Server) -> Vec<Finding> {
    match &server.listing.started {
        Some(Started::Confined(walls)) if !walls.blocked.is_empty() => {
            let message =
                format!("`{}` tried to reach {} as it started", server.name, listed(&walls.blocked, 5));
            vec![RULE.info.finding(server.place, message).evidence(walls.blocked.join(", "))]
        }
        _ => Vec::new(),
    }
}
