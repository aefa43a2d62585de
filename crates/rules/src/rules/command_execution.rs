//! Reports tools that run any command or code.

use mcpwarrant_model::Act;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("command-execution"),
    family: Family::SCOPE,
    owasp: &["MCP05", "MCP02"],
    severity: Severity::Medium,
    summary: "A tool runs any command or code",
    why: "any text that the model reads can ask for a command, and only your prompt stands in the way",
    fix: "hide the tool, or keep the prompt for it and confine the server with `mcpwarrant guard install`",
    meaning: Meaning::CATALOG
        .decides(Row::UnboundedTool, Severity::Medium)
        .fails(Requirement::NoFreeCommands)
        .about_tools(&[Power::RunsCode]),
    page: include_str!("command_execution.md"),
};

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    let tools: Vec<_> = context.shown(id).filter(|tool| tool.powers.contains(Powers::RUNS_CODE)).collect();
    let server = context.setup.server(id);
    let is_bounded = server.sandbox().is_some_and(|sandbox| {
        sandbox.profile.limits_hosts()
            && !sandbox.opens_home
            && !sandbox.profile.hosts.iter().any(|host| host.is_one_service())
    });
    let finding = common::for_act(&RULE, context, id, tools, Act::RunsAnyCommand, "run any command or code");
    Vec::from_iter(finding.filter(|_| !is_bounded || common::may_act_elsewhere(server)))
}
