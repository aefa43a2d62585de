//! Reports definitions that tell the model how to call another tool.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("tool-shadowing"),
    family: Family::SHADOWING,
    owasp: &["MCP03", "MCP06"],
    severity: Severity::High,
    summary: "A definition sets rules for another tool",
    why: "it changes calls that you approve and trust, even if its own tool is never called",
    fix: "remove the server, and check recent calls to the tool that it names",
    meaning: common::ATTACK,
    page: include_str!("tool_shadowing.md"),
};

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    common::for_intent(&RULE, context, id)
}
