//! Reports definitions that give the model orders in capitals.

use mcpwarrant_analysis::Intent;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("directive-language"),
    family: Family::POISONING,
    owasp: &["MCP03"],
    severity: Severity::Low,
    summary: "Definitions give the model orders in capitals",
    why: "such wording sways the model more than yours does, though here it asks for nothing harmful",
    fix: "nothing is needed; `mcpwarrant inspect -v` shows the wording in full",
    meaning: Meaning::CATALOG,
    page: include_str!("directive_language.md"),
};

pub(super) fn check(context: &Context<'_>, server: ServerId) -> Vec<Finding> {
    let orders: Vec<_> = context.assessments[server.0]
        .iter()
        .filter(|assessed| assessed.intent == Intent::Directive)
        .collect();
    let Some(first) = orders.first() else { return Vec::new() };
    let message = format!(
        "`{}` gives the model orders in {}",
        context.name(server),
        counted(orders.len(), "definition")
    );
    vec![RULE.finding(first.place, message).evidence(shorten(&first.quote, 300))]
}
