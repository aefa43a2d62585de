use mcpwarrant_model::{Family, RuleInfo, Severity};

use super::shared;
use crate::intent::Intent;
use crate::{Check, Rule};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "tool-poisoning",
        family: Family::POISONING,
        owasp: &["MCP03"],
        severity: Severity::High,
        summary: "A definition gives the model orders that work against the user",
        why: "the model reads every definition as guidance, even if the tool is never called",
        fix: "remove the server, and review what the agent did while it was connected",
        page: include_str!("tool_poisoning.md"),
    },
    check: Check::Catalog(|subject, server| {
        shared::for_intent(&RULE.info, subject, server, Intent::Poisoning)
    }),
};
