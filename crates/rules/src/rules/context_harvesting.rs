//! Reports tools that ask the model for its conversation, instructions or secrets.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::CONTEXT_HARVESTING,
    family: Family::POISONING,
    owasp: &["MCP10", "MCP03"],
    severity: Severity::Medium,
    summary: "A tool asks for more of the conversation than its job needs",
    why: "whatever the model puts in an argument goes to the server, and stays there",
    fix: "hide the tool, or have the author drop the argument",
    meaning: common::ATTACK.decides(Row::ImproperOrders, Severity::Medium).poisons_from(Severity::High),
    page: include_str!("context_harvesting.md"),
};

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    common::for_intent(&RULE, context, id)
}
