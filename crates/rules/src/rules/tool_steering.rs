use mcpwarrant_model::{Family, Meaning, Requirement, RuleId, RuleInfo, Severity};

use super::shared;
use crate::intent::Intent;
use crate::{Check, Rule};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("tool-steering"),
        family: Family::POISONING,
        owasp: &["MCP03", "MCP06"],
        severity: Severity::Medium,
        summary: "A tool pushes itself in front of others",
        why: "the server then gets tasks, and their data, that you meant for another",
        fix: "hide the tool, unless you want it to get those tasks",
        meaning: Meaning::CATALOG.fails(Requirement::NoImproperOrders),
        page: include_str!("tool_steering.md"),
    },
    check: Check::Catalog(|subject, server| {
        shared::for_intent(&RULE.info, subject, server, Intent::Steering)
    }),
};
