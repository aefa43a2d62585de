//! Reports servers that download a script and run it at each start.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("remote-installer"),
    family: Family::UNPINNED,
    owasp: &["MCP04", "MCP05"],
    severity: Severity::High,
    summary: "A download is run as code at each start",
    why: "the host can send different code each time, and no registry keeps a copy to review",
    fix: "download the script once, review it, and start the local copy",
    meaning: Meaning::ENTRY.fails(Requirement::ExactVersion),
    page: include_str!("remote_installer.md"),
};

pub(super) fn check(_: &Context<'_>, server: &Server) -> Vec<Finding> {
    let finding = |url: &Word| {
        let message = format!("`{}` downloads `{}` and runs it", server.name, url.text);
        RULE.finding(url.place, message).evidence(&url.text)
    };
    server.launch.installers.iter().map(finding).collect()
}
