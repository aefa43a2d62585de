use mcpwarrant_model::{Family, Meaning, Requirement, Row, RuleId, RuleInfo, Severity};

use super::shared;
use crate::intent::Intent;
use crate::{Check, Rule};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("tool-poisoning"),
        family: Family::POISONING,
        owasp: &["MCP03"],
        severity: Severity::High,
        summary: "A definition gives the model orders that work against the user",
        why: "the model reads every definition as guidance, even if the tool is never called",
        fix: "remove the server, and review what the agent did while it was connected",
        meaning: Meaning::CATALOG
            .decides(Row::ImproperOrders, Severity::High)
            .fails(Requirement::NoImproperOrders)
            .poisons_from(Severity::Medium),
        page: include_str!("tool_poisoning.md"),
    },
    check: Check::Catalog(|subject, server| {
        shared::for_intent(&RULE.info, subject, server, Intent::Poisoning)
    }),
};
