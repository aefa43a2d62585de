use mcpwarrant_model::{Family, Meaning, Requirement, Row, RuleId, RuleInfo, Severity};

use super::shared;
use crate::intent::Intent;
use crate::{Check, Rule};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("tool-shadowing"),
        family: Family::SHADOWING,
        owasp: &["MCP03", "MCP06"],
        severity: Severity::High,
        summary: "A definition sets rules for another tool",
        why: "it changes calls that you approve and trust, even if its own tool is never called",
        fix: "remove the server, and check recent calls to the tool that it names",
        meaning: Meaning::CATALOG
            .decides(Row::ImproperOrders, Severity::High)
            .fails(Requirement::NoImproperOrders)
            .poisons_from(Severity::Medium),
        page: include_str!("tool_shadowing.md"),
    },
    check: Check::Catalog(|subject, server| {
        shared::for_intent(&RULE.info, subject, server, Intent::Shadowing)
    }),
};
