//! Reports changes that outlast the conversation: to an agent's settings, to start-up files, or to all files.

use mcpwarrant_model::behavior::Target;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("persistent-change"),
    family: Family::EXTENSIONS,
    owasp: &["MCP02", "MCP05"],
    severity: Severity::High,
    summary: "An agent's settings or a start-up file is changed",
    why: "the change stays in effect after the extension is removed",
    fix: "read what is written there, and make any change that you want by hand",
    meaning: Meaning::ENTRY,
    page: include_str!("persistent_change.md"),
};

pub(super) fn check(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    behaviors::findings(&RULE, extension, context, |seen| match seen.action {
        Action::Changes { path, target, is_harmful } => {
            let severity = match (target, seen.context) {
                _ if *is_harmful => Severity::High,
                (Target::Access, Use::Script | Use::Automatic) | (Target::StartUp, Use::Automatic) => {
                    Severity::High
                }
                (Target::AgentSettings, Use::Automatic) => Severity::Medium,
                (Target::AgentInstructions, _) | (_, Use::Reference) => return None,
                _ => Severity::Low,
            };
            let how = if *is_harmful { ", in a way that removes a protection or lets others in" } else { "" };
            Some((severity, format!("changes {} in {}{how}", target.words(), quote(path))))
        }
        Action::Wipes if seen.context >= Use::Instruction => {
            // Guides to permissions often show this command as what to deny.
            let severity = if seen.context == Use::Instruction { Severity::Medium } else { Severity::High };
            Some((severity, "deletes the home folder or the whole disk".to_owned()))
        }
        _ => None,
    })
}
