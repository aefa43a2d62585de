use mcpwarrant_model::{Family, Finding, RuleInfo, ServerId, Severity, Trait};

use super::shared;
use crate::tools::Powers;
use crate::{Check, Rule, Subject, known};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: "steerable-write",
        family: Family::SCOPE,
        owasp: &["MCP02", "MCP06"],
        severity: Severity::Medium,
        summary: "A server writes files for an agent that reads untrusted content",
        why: "a page or a comment can have the model write a script, a hook or a client config that then runs",
        fix: "give it only a folder that holds nothing that runs, or hide its writing tools",
        page: include_str!("steerable_write.md"),
    },
    check: Check::Catalog(check),
};

fn check(subject: &Subject<'_>, id: ServerId) -> Vec<Finding> {
    let writers: Vec<_> =
        subject.survey.shown(id).filter(|tool| tool.powers.contains(Powers::WRITES_FILES)).collect();
    let is_source = |other: &&ServerId| {
        subject.survey.shown(**other).any(|tool| tool.has(Trait::UntrustedInput))
            || known::traits(subject.setup.server(**other)).contains(&Trait::UntrustedInput)
    };
    let agents = subject.agents.iter().filter(|agent| !writers.is_empty() && agent.servers.contains(&id));
    let Some(source) = agents.flat_map(|agent| &agent.servers).find(is_source) else { return Vec::new() };
    let ability =
        format!("be steered by what `{}` reads into writing any file", subject.setup.server(*source).name);
    shared::for_tools(&RULE.info, subject, id, &writers, &ability).into_iter().collect()
}
