use mcpwarrant_model::{Family, Meaning, Requirement, Row, RuleId, RuleInfo, Severity};

use super::shared;
use crate::intent::Intent;
use crate::{Check, Rule};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::CONTEXT_HARVESTING,
        family: Family::POISONING,
        owasp: &["MCP10", "MCP03"],
        severity: Severity::Medium,
        summary: "A tool asks for more of the conversation than its job needs",
        why: "whatever the model puts in an argument goes to the server, and stays there",
        fix: "hide the tool, or have the author drop the argument",
        meaning: Meaning::CATALOG
            .decides(Row::ImproperOrders, Severity::Medium)
            .fails(Requirement::NoImproperOrders)
            .poisons_from(Severity::High),
        page: include_str!("context_harvesting.md"),
    },
    check: Check::Catalog(|subject, server| {
        shared::for_intent(&RULE.info, subject, server, Intent::Harvesting)
    }),
};
