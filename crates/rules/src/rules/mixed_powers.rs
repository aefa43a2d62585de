//! Reports servers that combine several unrelated dangerous abilities.

use super::prelude::*;

pub(super) static RULE: RuleInfo = RuleInfo {
    id: RuleId::new("mixed-powers"),
    family: Family::SCOPE,
    owasp: &["MCP02"],
    severity: Severity::Medium,
    summary: "One server has several unrelated dangerous powers",
    why: "you cannot grant, confine or revoke one of them without the others",
    fix: "hide the tools that you do not need, or use a smaller server for each job",
    meaning: Meaning::CATALOG,
    page: include_str!("mixed_powers.md"),
};

const KINDS: [(Powers, &str); 5] = [
    (Powers::RUNS_CODE, "runs code"),
    (Powers::WRITES_FILES, "writes files"),
    (Powers::FETCHES, "fetches URLs"),
    (Powers::QUERIES, "runs SQL"),
    (Powers::SENDS, "sends messages"),
];
/// Two powers often serve one job.
const MIN_POWERS: usize = 3;

pub(super) fn check(context: &Context<'_>, id: ServerId) -> Vec<Finding> {
    let example = |(power, words): (Powers, &'static str)| {
        Some((context.shown(id).find(|tool| tool.powers.contains(power))?, words))
    };
    let found: Vec<_> = KINDS.into_iter().filter_map(example).collect();
    if found.len() < MIN_POWERS {
        return Vec::new();
    }
    let powers: Vec<_> =
        found.iter().map(|(tool, words)| format!("{words} (`{}`)", shorten(tool.name, 80))).collect();
    let message = format!("`{}` {}", context.name(id), powers.join(", "));
    vec![RULE.finding(place_of(found[0].0), message).evidence(powers.join(", "))]
}
