//! Reports servers that write files in an agent that also reads untrusted text.

use std::collections::BTreeMap;

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::STEERABLE_WRITE,
    family: Family::SCOPE,
    owasp: &["MCP02", "MCP06"],
    severity: Severity::Medium,
    summary: "A server writes files for an agent that reads untrusted content",
    why: "a page or a comment can have the model write a script, a hook or a client config that then runs",
    fix: "give it only a folder that holds nothing that runs, or hide its writing tools",
    meaning: Meaning::CATALOG,
    page: include_str!("steerable_write.md"),
};

pub(super) fn check(context: &Context<'_>) -> Vec<Finding> {
    let is_source = |id: &&ServerId| {
        context.shown(**id).any(|tool| tool.has(Trait::UntrustedInput))
            || known::traits(context.setup.server(**id)).contains(&Trait::UntrustedInput)
    };
    let mut sources = BTreeMap::new();
    for agent in &context.agents {
        let Some(source) = agent.servers.iter().find(is_source) else { continue };
        for id in &agent.servers {
            sources.entry(*id).or_insert(context.name(*source));
        }
    }
    let finding = |(id, source)| {
        let writers: Vec<_> =
            context.shown(id).filter(|tool| tool.powers.contains(Powers::WRITES_FILES)).collect();
        let ability = format!("be steered by what `{source}` reads into writing any file");
        Some(common::for_tools(&RULE, context, id, &writers, &ability)?.server(id))
    };
    sources.into_iter().filter_map(finding).collect()
}
