//! Reports servers that speak only an old revision of MCP.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("outdated-protocol"),
    family: Family::UPKEEP,
    owasp: &["MCP04"],
    severity: Severity::Low,
    summary: "A server speaks only an old revision of the protocol",
    why: "it is built on an SDK that has missed the security fixes since",
    fix: "update the server, or ask its author to update its SDK",
    meaning: Meaning::ENTRY.about_protocol(),
    page: include_str!("outdated_protocol.md"),
};

/// This is the first revision that binds a token to its server. Revisions are dates, so they sort as text.
const OLDEST_SAFE_REVISION: &str = "2025-06-18";

pub(super) fn check(_: &Context<'_>, server: &Server) -> Vec<Finding> {
    let outdated = server.listing.catalog.iter().filter_map(|catalog| {
        let node = catalog.body().get("protocolVersion")?;
        let revision = node.as_str().filter(|revision| *revision < OLDEST_SAFE_REVISION)?;
        let message = format!("`{}` speaks revision {revision} of the protocol", server.name);
        Some(RULE.finding(catalog.place(node), message).evidence(revision))
    });
    outdated.collect()
}
