use mcpwarrant_model::{
    Family, Finding, Meaning, Power, Requirement, Row, RuleId, RuleInfo, ServerId, Severity,
};

use super::shared;
use crate::tools::Powers;
use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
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
    },
    check: Check::Catalog(check),
};

fn check(subject: &Subject<'_>, id: ServerId) -> Vec<Finding> {
    let with =
        |power| subject.survey.shown(id).filter(|tool| tool.powers.contains(power)).collect::<Vec<_>>();
    let finding = shared::for_tools(
        &RULE.info,
        subject,
        id,
        &with(Powers::WRITES_SQL),
        "run any SQL, writes included,",
    );
    finding
        .or_else(|| shared::for_tools(&RULE.info, subject, id, &with(Powers::QUERIES), "read any table"))
        .into_iter()
        .collect()
}
