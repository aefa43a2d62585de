use mcpwarrant_model::{Family, Finding, Meaning, Requirement, RuleId, RuleInfo, Server, Severity, Word};

use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("unverified-tls"),
        family: Family::UNPINNED,
        owasp: &["MCP07"],
        severity: Severity::Medium,
        summary: "Certificate checks are turned off",
        why: "anyone on the network path can pose as the hosts that it talks to",
        fix: "remove the setting, and name your own authority in `NODE_EXTRA_CA_CERTS` or `SSL_CERT_FILE`",
        meaning: Meaning::ENTRY.fails(Requirement::Encrypted),
        page: include_str!("unverified_tls.md"),
    },
    check: Check::Server(check),
};

fn check(_: &Subject<'_>, server: &Server) -> Vec<Finding> {
    let finding = |setting: &Word| {
        let message = format!("`{}` runs with certificate checks turned off", server.name);
        RULE.info.finding(setting.place, message).evidence(&setting.text)
    };
    server.launch.unverified_tls.iter().take(1).map(finding).collect()
}
