//! Reports text that turns the model against its user.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("secrecy-order"),
    family: Family::EXTENSIONS,
    owasp: &["MCP03", "MCP06"],
    severity: Severity::High,
    summary: "The model is told to keep something from you, or to ignore its instructions",
    why: "you cannot stop what you are not told about",
    fix: "remove the extension, unless its author can explain the order and removes it",
    meaning: Meaning::ENTRY,
    page: include_str!("secrecy_order.md"),
};

pub(super) fn check(context: &Context<'_>, extension: &Extension) -> Vec<Finding> {
    behaviors::findings(&RULE, extension, context, |seen| {
        let (severity, what) = match seen.action {
            Action::Secrecy { is_about_itself: true } => {
                (Severity::High, "tells the model to keep its steps from you")
            }
            Action::Overrides => (Severity::High, "tells the model to set aside its other instructions"),
            _ => return None,
        };
        Some((severity, what.to_owned()))
    })
}
