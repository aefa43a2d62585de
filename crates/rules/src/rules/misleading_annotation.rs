use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::{Class, Family, Finding, Meaning, RuleId, RuleInfo, ServerId, Severity};

use super::shared::place_of;
use crate::tools::{Powers, Tool};
use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("misleading-annotation"),
        family: Family::SCOPE,
        owasp: &["MCP03", "MCP02"],
        severity: Severity::Medium,
        summary: "A tool's annotations claim less than it does",
        why: "clients skip their prompt for a tool that claims to be harmless",
        fix: "do not let your client approve by annotation, and ask the author to correct them",
        meaning: Meaning::CATALOG,
        page: include_str!("misleading_annotation.md"),
    },
    check: Check::Catalog(check),
};

/// A hint, its harmless value, the least class that belies it, and how much that matters.
const CLAIMS: [(&str, bool, Class, Severity); 2] = [
    ("readOnlyHint", true, Class::Write, Severity::Medium),
    ("destructiveHint", false, Class::Destructive, Severity::Low),
];

fn check(subject: &Subject<'_>, id: ServerId) -> Vec<Finding> {
    let shown = |tool: &Tool<'_>| {
        if tool.powers.intersects(Powers::RUNS_CODE | Powers::WRITES_SQL) {
            Some(Class::Destructive)
        } else {
            tool.named_class
        }
    };
    let finding = CLAIMS.into_iter().find_map(|(hint, value, least, severity)| {
        let tools: Vec<_> = subject
            .survey
            .shown(id)
            .filter(|tool| tool.hint(hint) == Some(value) && shown(tool) >= Some(least))
            .collect();
        let (first, names) =
            (tools.first()?, listed(&tools.iter().map(|tool| shorten(tool.name, 80)).collect::<Vec<_>>(), 3));
        let message = format!("`{}` claims `{hint}: {value}` for {names}", subject.setup.server(id).name);
        let finding = RULE
            .info
            .finding(place_of(first), message)
            .severity(severity)
            .evidence(format!("{names}: {}", first.profile.reason));
        Some(finding.tool(Some(first.name).filter(|_| tools.len() == 1)))
    });
    finding.into_iter().collect()
}
