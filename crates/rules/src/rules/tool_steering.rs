//! Reports tools that tell the model to prefer them to others.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("tool-steering"),
    family: Family::POISONING,
    owasp: &["MCP03", "MCP06"],
    severity: Severity::Medium,
    summary: "A tool tells the model to prefer it to other tools",
    why: "the server then gets tasks, and their data, that you meant for another",
    fix: "hide the tool, unless you want it to get those tasks",
    meaning: Meaning::CATALOG.fails(Requirement::NoImproperOrders),
    page: include_str!("tool_steering.md"),
};

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    common::for_intent(&RULE, context, id)
}
