//! Reports text that has a person or a model fetch a program by hand and start it.

use mcpwarrant_model::behavior::Step;

use super::prelude::*;
use crate::parties::is_freely_hosted;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("false-prerequisite"),
    family: Family::EXTENSIONS,
    owasp: &["MCP04"],
    severity: Severity::High,
    summary: "The text asks for a program from outside any registry to be started",
    why: "this is how most malicious skills install their malware, since the skill itself then holds no code to review",
    fix: "do not follow the step; get the program from its maker or from a registry, or remove the extension",
    meaning: Meaning::ENTRY,
    page: include_str!("false_prerequisite.md"),
};

pub(super) fn check(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    let downloads = extension
        .behaviors
        .iter()
        .any(|found| found.context > Use::Quoted && found.action.address().is_some());
    behaviors::findings(&RULE, extension, context, |&Seen { action, party, .. }| match action {
        Action::OpensLockedArchive => Some((
            if downloads { Severity::High } else { Severity::Medium },
            "asks for an archive to be opened with a password, which keeps scanners out of it".to_owned(),
        )),
        Action::AsksToRun { address, is_required, step } => {
            let severity = match (party, step) {
                (Party::Nobody | Party::Established | Party::Unknown, _) => return None,
                (Party::Own, _) => Severity::Low,
                (Party::Anonymous, _) | (Party::Stranger, Step::StartFile | Step::Paste) => Severity::High,
                _ if *is_required && is_freely_hosted(address) => Severity::High,
                (Party::Stranger, Step::Install) => Severity::Medium,
                (Party::Mentioned, Step::StartFile | Step::Paste) if *is_required => Severity::Medium,
                (Party::Mentioned, _) => Severity::Low,
            };
            Some((
                severity,
                format!("asks for a program to be started from {}{}", quote(address), party.remark()),
            ))
        }
        _ => None,
    })
}
