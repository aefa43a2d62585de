//! Reports parts of a config that its client rejects or ignores.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("ignored-config"),
    family: Family::UPKEEP,
    owasp: &["MCP09"],
    severity: Severity::Low,
    summary: "A client refuses or ignores part of its config",
    why: "what runs is not what the file seems to say",
    fix: "write it as the client expects",
    meaning: Meaning::ENTRY,
    page: include_str!("ignored_config.md"),
};

pub(super) fn check(_: &Context<'_>, file: &ConfigFile) -> Vec<Finding> {
    let finding = |problem: &ConfigProblem| {
        RULE.finding(problem.place, &problem.message)
            .server(problem.server)
            .evidence(&problem.message)
            .fix(&problem.fix)
    };
    file.problems.iter().map(finding).collect()
}
