use std::collections::BTreeMap;

use mcpwarrant_model::{Family, Finding, Meaning, RuleId, RuleInfo, ServerId, Severity, Trait};

use super::shared;
use crate::tools::Powers;
use crate::{Check, Rule, Subject, known};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::STEERABLE_WRITE,
        family: Family::SCOPE,
        owasp: &["MCP02", "MCP06"],
        severity: Severity::Medium,
        summary: "A server writes files for an agent that reads untrusted content",
        why: "a page or a comment can have the model write a script, a hook or a client config that then runs",
        fix: "give it only a folder that holds nothing that runs, or hide its writing tools",
        meaning: Meaning::CATALOG,
        page: include_str!("steerable_write.md"),
    },
    check: Check::Setup(check),
};

fn check(subject: &Subject<'_>) -> Vec<Finding> {
    let is_source = |id: &&ServerId| {
        subject.survey.shown(**id).any(|tool| tool.has(Trait::UntrustedInput))
            || known::traits(subject.setup.server(**id)).contains(&Trait::UntrustedInput)
    };
    let mut sources = BTreeMap::new();
    for agent in &subject.agents {
        let Some(source) = agent.servers.iter().find(is_source) else { continue };
        for id in &agent.servers {
            sources.entry(*id).or_insert(&subject.setup.server(*source).name);
        }
    }
    let finding = |(id, source)| {
        let writers: Vec<_> =
            subject.survey.shown(id).filter(|tool| tool.powers.contains(Powers::WRITES_FILES)).collect();
        let ability = format!("be steered by what `{source}` reads into writing any file");
        Some(shared::for_tools(&RULE.info, subject, id, &writers, &ability)?.server(id))
    };
    sources.into_iter().filter_map(finding).collect()
}
