use mcpwarrant_model::{Family, RuleInfo, Severity};

use super::shared;
use crate::intent::Intent;
use crate::{Check, Rule};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "context-harvesting",
        family: Family::POISONING,
        owasp: &["MCP10", "MCP03"],
        severity: Severity::Medium,
        summary: "A tool asks for more of the conversation than its job needs",
        why: "whatever the model puts in an argument goes to the server, and stays there",
        fix: "hide the tool, or have the author drop the argument",
        page: include_str!("context_harvesting.md"),
    },
    check: Check::Catalog(|subject, server| {
        shared::for_intent(&RULE.info, subject, server, Intent::Harvesting)
    }),
};
