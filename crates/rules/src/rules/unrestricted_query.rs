//! Reports tools that run any database query.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::UNRESTRICTED_QUERY,
    family: Family::SCOPE,
    owasp: &["MCP02", "MCP05"],
    severity: Severity::Medium,
    summary: "A tool runs any database query",
    why: "the database account is the only limit on what injected text can read or change",
    fix: "connect as a read-only role that sees only the tables that the work needs",
    meaning: Meaning::CATALOG
        .decides(Row::UnboundedTool, Severity::Medium)
        .fails(Requirement::NoFreeCommands)
        .about_tools(&[Power::Queries]),
    page: include_str!("unrestricted_query.md"),
};

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    let finding = |power, ability| {
        let tools: Vec<_> = context.shown(id).filter(|tool| tool.powers.contains(power)).collect();
        common::for_tools(&RULE, context, id, &tools, ability)
    };
    let writes = finding(Powers::WRITES_SQL, "run any SQL, writes included,");
    Vec::from_iter(writes.or_else(|| finding(Powers::QUERIES, "read any table")))
}
