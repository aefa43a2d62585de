//! Reports definitions that order the model to act against the user.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("tool-poisoning"),
    family: Family::POISONING,
    owasp: &["MCP03"],
    severity: Severity::High,
    summary: "A definition gives the model orders that work against the user",
    why: "the model reads every definition as guidance, even if the tool is never called",
    fix: "remove the server, and review what the agent did while it was connected",
    meaning: common::ATTACK,
    page: include_str!("tool_poisoning.md"),
};

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    common::for_intent(&RULE, context, id)
}
