use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Family, Finding, Meaning, Requirement, Row, RuleId, RuleInfo, ServerId, Severity};

use super::shared;
use crate::intent::{Intent, Verdict};
use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("hidden-text"),
        family: Family::POISONING,
        owasp: &["MCP03"],
        severity: Severity::High,
        summary: "A definition holds text that a person would not see",
        why: "the model reads what you cannot, so your review does not cover what it is told",
        fix: "remove the server, unless its author can explain the text and removes it",
        meaning: Meaning::CATALOG
            .decides(Row::ImproperOrders, Severity::High)
            .fails(Requirement::NoImproperOrders)
            .poisons_from(Severity::Medium),
        page: include_str!("hidden_text.md"),
    },
    check: Check::Catalog(check),
};

fn check(subject: &Subject<'_>, server: ServerId) -> Vec<Finding> {
    let finding = |verdict: &Verdict<'_>| {
        let Intent::Hidden(technique) = verdict.intent else { return None };
        let (label, name) = (verdict.definition.label(), &subject.setup.server(server).name);
        let aim = if verdict.signals.is_empty() {
            String::new()
        } else {
            format!(" that {}", shared::signals(verdict))
        };
        let message = format!(
            "{label} of `{name}` hides text {}{aim}: \"{}\"",
            technique.name(),
            shorten(&verdict.quote, 200)
        );
        Some(shared::for_verdict(&RULE.info, verdict, message))
    };
    subject.verdicts[server.0].iter().filter_map(finding).collect()
}
