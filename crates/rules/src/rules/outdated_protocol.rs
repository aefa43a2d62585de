use mcpwarrant_model::{Family, Finding, Meaning, RuleId, RuleInfo, Server, Severity};

use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("outdated-protocol"),
        family: Family::UPKEEP,
        owasp: &["MCP04"],
        severity: Severity::Low,
        summary: "A server speaks only an old revision of the protocol",
        why: "it is built on an SDK that has missed the security fixes since",
        fix: "update the server, or ask its author to update its SDK",
        meaning: Meaning::ENTRY.about_protocol(),
        page: include_str!("outdated_protocol.md"),
    },
    check: Check::Server(check),
};

/// The first revision that binds a token to its server. Revisions are dates, so they sort as text.
const OLDEST_CURRENT: &str = "2025-06-18";

fn check(_: &Subject<'_>, server: &Server) -> Vec<Finding> {
    let outdated = server.listing.catalog.iter().filter_map(|catalog| {
        let node = catalog.body().get("protocolVersion")?;
        let revision = node.as_str().filter(|revision| *revision < OLDEST_CURRENT)?;
        let message = format!("`{}` speaks revision {revision} of the protocol", server.name);
        Some(RULE.info.finding(catalog.place(node), message).evidence(revision))
    });
    outdated.collect()
}
