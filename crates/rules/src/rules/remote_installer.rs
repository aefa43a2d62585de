//! Reports servers and extensions that download a script and run it.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("remote-installer"),
    family: Family::UNPINNED,
    owasp: &["MCP04", "MCP05"],
    severity: Severity::High,
    summary: "A download is run as code",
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

pub(super) fn in_extension(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    behaviors::findings(&RULE, extension, context.setup, |&Seen { action, context, party, .. }| {
        let (Action::RunsDownload(address) | Action::LoadsDownload(address)) = action else { return None };
let is_loaded = matches!(action, Action::LoadsDownload(_)) && context >= Use::Script;
        let severity = match (party, context) {
            (Party::Nobody, _) => return None,
(Party::Unknown, _) if context <= Use::Instruction => return None,
// No installer works in this way, and an author can name a host after the skill.
(Party::Own | Party::Mentioned | Party::Unknown, _) if is_loaded => Severity::High,
(Party::Own | Party::Mentioned, _) if address.starts_with("http://") => Severity::High,
// Cloning a repository and building it leaves its source to be read.
(Party::Mentioned | Party::Stranger, _) if context < Use::Automatic && is_repository(address) => Severity::Medium,
            (Party::Established, Use::Automatic) => Severity::Medium,
            (_, Use::Automatic) | (Party::Stranger | Party::Anonymous, _) => Severity::High,
            (Party::Mentioned, _) if context == Use::Script || crate::parties::is_freely_hosted(address) => Severity::High,
(Party::Established | Party::Own, _) => Severity::Low,
            (Party::Unknown | Party::Mentioned, _) => Severity::Medium,
        };
        let verb = if context >= Use::Script { "runs" } else { "asks to run" };
        Some((severity, format!("{verb} a download from {}{}", quote(address), party.remark())))
    })
}

fn is_repository(address: &str) -> bool {
    address.ends_with(".git") || address.split_once("github.com/").is_some_and(|(_, path)| path.trim_end_matches('/').matches('/').count() == 1)
}
