//! Reports servers that run with certificate checks turned off.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("unverified-tls"),
    family: Family::UNPINNED,
    owasp: &["MCP07"],
    severity: Severity::Medium,
    summary: "Certificate checks are turned off",
    why: "anyone on the network path can pose as the hosts that it talks to",
    fix: "remove the setting, and name your own authority in `NODE_EXTRA_CA_CERTS` or `SSL_CERT_FILE`",
    meaning: Meaning::ENTRY.fails(Requirement::Encrypted),
    page: include_str!("unverified_tls.md"),
};

pub(super) fn check(_: &Context<'_>, server: &Server) -> Vec<Finding> {
    let finding = |setting: &Word| {
        let message = format!("`{}` runs with certificate checks turned off", server.name);
        RULE.finding(setting.place, message).evidence(&setting.text)
    };
    server.launch.unverified_tls.iter().take(1).map(finding).collect()
}
