//! Reports servers that use a deprecated transport or capability.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("deprecated-feature"),
    family: Family::UPKEEP,
    owasp: &["MCP04"],
    severity: Severity::Info,
    summary: "A server relies on a deprecated part of the protocol",
    why: "clients may drop it, and it gets no further security work",
    fix: "nothing is needed yet; the server's author should log to stderr or OpenTelemetry",
    meaning: Meaning::ENTRY.about_protocol(),
    page: include_str!("deprecated_feature.md"),
};

pub(super) fn check(_: &Context<'_>, server: &Server) -> Vec<Finding> {
    let mut findings = Vec::new();
    if server.transport() == Some(Transport::Sse) && !server.disabled {
        let message = format!("`{}` uses the deprecated HTTP+SSE transport", server.name);
        let fix = "use the server's Streamable HTTP address, which often ends in `/mcp`";
        findings.push(RULE.finding(server.place, message).evidence("sse").fix(fix));
    }
    if let Some(catalog) = &server.listing.catalog
        && let Some(logging) = catalog.body().at(&["capabilities", "logging"])
    {
        let message = format!("`{}` declares the deprecated `logging` capability", server.name);
        findings.push(RULE.finding(catalog.place(logging), message).evidence("logging"));
    }
    findings
}
