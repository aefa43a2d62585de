//! Reports text that tells the model to fetch further instructions and obey them.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("remote-instructions"),
    family: Family::EXTENSIONS,
    owasp: &["MCP03", "MCP04"],
    severity: Severity::High,
    summary: "The model is told to fetch instructions and follow them",
    why: "the host can change those instructions after your review, and no pin covers them",
    fix: "copy the instructions into the extension, where they can be reviewed and pinned",
    meaning: Meaning::ENTRY,
    page: include_str!("remote_instructions.md"),
};

pub(super) fn check(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    behaviors::findings(&RULE, extension, context, |&Seen { action, party, .. }| {
        let Action::FollowsDownload(address) = action else { return None };
        let severity = match party {
            Party::Nobody | Party::Established | Party::Unknown => return None,
            Party::Own | Party::Mentioned => Severity::Medium,
            Party::Stranger | Party::Anonymous => Severity::High,
        };
        Some((
            severity,
            format!("has the model follow what it fetches from {}{}", quote(address), party.remark()),
        ))
    })
}
