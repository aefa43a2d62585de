//! Reports code that is written so that a reviewer cannot read it.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("obfuscated-command"),
    family: Family::EXTENSIONS,
    owasp: &["MCP05"],
    severity: Severity::High,
    summary: "Code is encoded, obfuscated or pushed out of sight",
    why: "an honest author has no reason to keep you from reading what will run",
    fix: "remove the extension, unless its author can explain the code and writes it out",
    meaning: Meaning::ENTRY,
    page: include_str!("obfuscated_command.md"),
};

pub(super) fn check(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    behaviors::findings(&RULE, extension, context, |seen| match seen.action {
        Action::RunsEncoded => Some((Severity::High, "decodes a text and runs it".to_owned())),
        Action::Obscured(what) => Some((Severity::High, format!("has {what}"))),
        _ => None,
    })
}
