use mcpwarrant_document::text::{counted, shorten};
use mcpwarrant_model::{Family, Finding, Meaning, RuleId, RuleInfo, ServerId, Severity};

use crate::intent::Intent;
use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("directive-language"),
        family: Family::POISONING,
        owasp: &["MCP03"],
        severity: Severity::Low,
        summary: "Definitions give the model orders in capitals",
        why: "such wording sways the model more than yours does, though here it asks for nothing harmful",
        fix: "nothing is needed; `mcpwarrant inspect -v` shows the wording in full",
        meaning: Meaning::CATALOG,
        page: include_str!("directive_language.md"),
    },
    check: Check::Catalog(check),
};

fn check(subject: &Subject<'_>, server: ServerId) -> Vec<Finding> {
    let bossy: Vec<_> =
        subject.verdicts[server.0].iter().filter(|verdict| verdict.intent == Intent::Directive).collect();
    let Some(first) = bossy.first() else { return Vec::new() };
    let message = format!(
        "`{}` gives the model orders in {}",
        subject.setup.server(server).name,
        counted(bossy.len(), "definition")
    );
    vec![RULE.info.finding(first.place, message).evidence(shorten(&first.quote, 300))]
}
