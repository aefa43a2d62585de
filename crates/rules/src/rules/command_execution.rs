use mcpwarrant_model::{
    Family, Finding, Meaning, Power, Requirement, Row, RuleId, RuleInfo, ServerId, Severity,
};

use super::shared;
use crate::tools::Powers;
use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("command-execution"),
        family: Family::SCOPE,
        owasp: &["MCP05", "MCP02"],
        severity: Severity::Medium,
        summary: "A tool runs any command or code",
        why: "any text that the model reads can ask for a command, and only your prompt stands in the way",
        fix: "hide the tool, or keep the prompt for it and run the server in a container",
        meaning: Meaning::CATALOG
            .decides(Row::UnboundedTool, Severity::Medium)
            .fails(Requirement::NoFreeCommands)
            .about_tools(&[Power::RunsCode]),
        page: include_str!("command_execution.md"),
    },
    check: Check::Catalog(check),
};

fn check(subject: &Subject<'_>, id: ServerId) -> Vec<Finding> {
    let tools: Vec<_> =
        subject.survey.shown(id).filter(|tool| tool.powers.contains(Powers::RUNS_CODE)).collect();
    shared::for_tools(&RULE.info, subject, id, &tools, "run any command or code").into_iter().collect()
}
