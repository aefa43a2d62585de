//! Reports code that hands a shell to another machine.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("remote-shell"),
    family: Family::EXTENSIONS,
    owasp: &["MCP05"],
    severity: Severity::High,
    summary: "A shell is opened for another machine",
    why: "whoever is at that address can run any command as you",
    fix: "remove the extension; if it has already run, treat the machine as compromised",
    meaning: Meaning::ENTRY,
    page: include_str!("remote_shell.md"),
};

pub(super) fn check(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    behaviors::findings(&RULE, extension, context, |seen| {
        let Action::OpensShell(address) = seen.action else { return None };
        // Guides to penetration testing show such commands with a placeholder.
        let is_example = seen.party <= Party::Unknown && seen.context <= Use::Instruction;
        (!is_example).then(|| (Severity::High, format!("opens a shell for {}", quote(address))))
    })
}
