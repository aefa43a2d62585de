//! Reports hosts that a server tried to reach while it started in the sandbox.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("blocked-connection"),
    family: Family::IMPLEMENTATION,
    owasp: &["MCP04", "MCP10"],
    severity: Severity::Low,
    summary: "A server tried to reach a host before any tool was called",
    why: "outside the sandbox that host hears from it at each start, and may get its variables",
    fix: "check that each host belongs to its job; --allow-host lets it through",
    meaning: Meaning::CATALOG.fails(Requirement::NoEarlyContact),
    page: include_str!("blocked_connection.md"),
};

pub(super) fn check(_: &Context<'_>, server: &Server, run: &Confinement) -> Vec<Finding> {
    if run.blocked.is_empty() {
        return Vec::new();
    }
    let message = format!("`{}` tried to reach {} as it started", server.name, listed(&run.blocked, 5));
    vec![RULE.finding(server.place, message).evidence(run.blocked.join(", "))]
}
