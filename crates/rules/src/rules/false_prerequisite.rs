//! Reports text that has a person or a model fetch a program by hand and start it.

use super::prelude::*;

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
    let has = |test: &dyn Fn(&Action) -> bool| {
        extension.behaviors.iter().any(|found| found.context > Use::Quoted && test(&found.action))
    };
    let downloads = has(&|action| action.address().is_some());
    behaviors::findings(&RULE, extension, context.setup, |&Seen { action, party, .. }| match action {
        Action::OpensLockedArchive => Some((
            if downloads { Severity::High } else { Severity::Medium },
            "asks for an archive to be opened with a password, which keeps scanners out of it".to_owned(),
        )),
        Action::AsksToRun { address, is_required } => {
            let severity = match party {
                Party::Nobody | Party::Established | Party::Unknown => return None,
                Party::Own => Severity::Low,
                Party::Mentioned if !is_required => Severity::Low,
                Party::Mentioned => Severity::Medium,
                Party::Stranger | Party::Anonymous => Severity::High,
            };
            Some((severity, format!("asks for a program to be started from {}{}", quote(address), party.remark())))
        }
        _ => None,
    })
}
