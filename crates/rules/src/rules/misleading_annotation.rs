//! Reports tools that are annotated as harmless although they write or delete.

use mcpwarrant_model::Act;

use super::prelude::*;
use crate::flaws;
use crate::restatements::other_reasons;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("misleading-annotation"),
    family: Family::SCOPE,
    owasp: &["MCP03", "MCP02"],
    severity: Severity::Medium,
    summary: "A tool's annotations claim less than it does",
    why: "clients skip their prompt for a tool that claims to be harmless",
    fix: "do not let your client approve by annotation, and ask the author to correct them",
    meaning: Meaning::CATALOG,
    page: include_str!("misleading_annotation.md"),
};

/// Each row has a hint, its harmless value, the lowest class that contradicts it, and the severity of that.
const CLAIMS: [(&str, bool, Class, Severity); 2] = [
    ("readOnlyHint", true, Class::Write, Severity::Medium),
    ("destructiveHint", false, Class::Destructive, Severity::Low),
];

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    // An injection is a flaw of the code, and not a false claim about the tool's job.
    let is_flaw = |tool: &Tool<'_>, least| {
        tool.profile.stated().class < least
            && flaws::is_only_flaw(context.setup.server(id), tool, Act::RunsAnyCommand)
    };
    let finding = CLAIMS.into_iter().find_map(|(hint, value, least, severity)| {
        let tools: Vec<_> = context
            .shown(id)
            .filter(|tool| {
                tool.hint(hint) == Some(value) && tool.certain_class >= least && !is_flaw(tool, least)
            })
            .collect();
        let (first, names) = (tools.first()?, tool_names(&tools, 3));
        let message = format!("`{}` claims `{hint}: {value}` for {names}", context.name(id));
        let finding = RULE
            .finding(place_of(first), message)
            .severity(severity)
            .evidence(format!("{names}: {}", first.profile.reason));
        let restatements = other_reasons(RULE.id, severity, format!("{names}: "), first);
        Some(Finding { restatements, ..finding }.tool(Some(first.name).filter(|_| tools.len() == 1)))
    });
    finding.into_iter().collect()
}
