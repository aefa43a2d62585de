use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Family, Finding, Meaning, RuleId, RuleInfo, ServerId, Severity};

use super::shared::place_of;
use crate::tools::Powers;
use crate::{Check, Rule, Subject};

pub(super) static RULE: Rule = Rule {
    info: RuleInfo {
        id: RuleId::new("mixed-powers"),
        family: Family::SCOPE,
        owasp: &["MCP02"],
        severity: Severity::Medium,
        summary: "One server has several unrelated dangerous powers",
        why: "you cannot grant, confine or revoke one of them without the others",
        fix: "hide the tools that you do not need, or use a smaller server for each job",
        meaning: Meaning::CATALOG,
        page: include_str!("mixed_powers.md"),
    },
    check: Check::Catalog(check),
};

const KINDS: [(Powers, &str); 5] = [
    (Powers::RUNS_CODE, "runs code"),
    (Powers::WRITES_FILES, "writes files"),
    (Powers::FETCHES, "fetches URLs"),
    (Powers::QUERIES, "runs SQL"),
    (Powers::SENDS, "sends messages"),
];
/// Two powers often serve one job.
const SEVERAL: usize = 3;

fn check(subject: &Subject<'_>, id: ServerId) -> Vec<Finding> {
    let example = |(power, words): (Powers, &'static str)| {
        Some((subject.survey.shown(id).find(|tool| tool.powers.contains(power))?, words))
    };
    let found: Vec<_> = KINDS.into_iter().filter_map(example).collect();
    if found.len() < SEVERAL {
        return Vec::new();
    }
    let powers: Vec<_> =
        found.iter().map(|(tool, words)| format!("{words} (`{}`)", shorten(tool.name, 80))).collect();
    let message = format!("`{}` {}", subject.setup.server(id).name, powers.join(", "));
    vec![RULE.info.finding(place_of(found[0].0), message).evidence(powers.join(", "))]
}
