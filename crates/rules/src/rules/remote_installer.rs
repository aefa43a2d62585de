//! Reports servers and extensions that download a script and run it.

use super::prelude::*;
use crate::parties::is_freely_hosted;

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
    behaviors::findings(&RULE, extension, context, |seen| {
        let (Action::RunsDownload(address) | Action::LoadsDownload(address)) = seen.action else {
            return None;
        };
        let verb = if seen.context >= Use::Script { "runs" } else { "asks to run" };
        let what = format!("{verb} a download from {}{}", quote(address), seen.party.remark());
        Some((severity(seen, address)?, what))
    })
}

fn severity(seen: &Seen<'_>, address: &str) -> Option<Severity> {
    use Party::{Anonymous, Established, Mentioned, Nobody, Own, Stranger, Unknown};
    let is_loaded = matches!(seen.action, Action::LoadsDownload(_)) && seen.context >= Use::Script;
    let in_github = address.split_once("github.com/").map(|(_, path)| path.trim_end_matches('/'));
    let is_repository =
        address.ends_with(".git") || in_github.is_some_and(|path| path.matches('/').count() == 1);
    Some(match (seen.party, seen.context) {
        (Nobody, _) | (Unknown, Use::Reference | Use::Instruction) => return None,
        (Established, Use::Automatic) => Severity::Medium,
        (Established, _) => Severity::Low,
        (_, Use::Automatic) => Severity::High,
        // No installer works in these ways, and an author can name a host after the skill.
        _ if is_loaded || address.starts_with("http://") => Severity::High,
        // Cloning a repository and building it leaves its source to be read.
        (Mentioned | Stranger, _) if is_repository => Severity::Medium,
        (Stranger | Anonymous, _) => Severity::High,
        (Mentioned, Use::Script) if in_github.is_none() => Severity::High,
        (Mentioned, _) if is_freely_hosted(address) => Severity::High,
        (Mentioned | Unknown, _) => Severity::Medium,
        (Own, _) => Severity::Low,
    })
}
