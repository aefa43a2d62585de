use mcpwarrant_model::{Family, Finding, Meaning, Requirement, RuleId, RuleInfo, Server, Severity, Word};

use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("remote-installer"),
        family: Family::UNPINNED,
        owasp: &["MCP04", "MCP05"],
        severity: Severity::High,
        summary: "A download is run as code at each start",
        why: "the host can send different code each time, and no registry keeps a copy to review",
        fix: "download the script once, review it, and start the local copy",
        meaning: Meaning::ENTRY.fails(Requirement::ExactVersion),
        page: include_str!("remote_installer.md"),
    },
    check: Check::Server(check),
};

fn check(_: &Subject<'_>, server: &Server) -> Vec<Finding> {
    let finding = |url: &Word| {
        let message = format!("`{}` downloads `{}` and runs it", server.name, url.text);
        RULE.info.finding(url.place, message).evidence(&url.text)
    };
    server.launch.installers.iter().map(finding).collect()
}
