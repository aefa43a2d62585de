//! Lists the other ways in which a release may have stated a finding, so that an exception outlasts a change of the models.

use std::sync::Arc;

use mcpwarrant_analysis::{Assessment, Intent, Powers, Tool, sentences};
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Restatement, RuleId, RuleInfo, Severity};
use mcpwarrant_redact::secret::name_words;

pub(crate) const MAX_QUOTE_CHARS: usize = 1_000;
const MAX_OTHER_QUOTES: usize = 200;
/// The number of ways to state a list grows quickly with its length.
const MAX_LISTED_TOOLS: usize = 10;
const MAX_WORDS: usize = 8;

/// Exceptions that were made with 0.1.0 may have one of these after the reason for a tool's class.
const SQL_ENDING: &str = "; what it starts can reach the network";
const WRITE_ENDINGS: [&str; 4] = [
    SQL_ENDING,
    "; it sends where the caller says",
    "; it posts where outsiders can read",
    "; the caller picks a URL",
];

/// An exception covers the same quote however it is rated, and a quote that has grown around it unless that goes from
/// medium to critical. It also covers any other sentence of the definition that gets the same rule, and no higher severity.
pub(crate) fn other_quotes(rule: &RuleInfo, assessed: &Assessment<'_>, texts: &[&str]) -> Vec<Restatement> {
    let quotes = |texts: &[&str]| -> Arc<[String]> {
        let all = texts.iter().flat_map(|text| sentences(text).map(|range| &text[range]).chain([*text]));
        all.take(MAX_OTHER_QUOTES).map(|quote| shorten(quote, MAX_QUOTE_CHARS).into_owned()).collect()
    };
    let (same_words, any_words) = (quotes(&[&assessed.quote]), quotes(texts));
    let same_quote = Arc::from([shorten(&assessed.quote, MAX_QUOTE_CHARS).into_owned()]);
    let intents = [Intent::Poisoning, Intent::Shadowing, Intent::Harvesting, Intent::Steering];
    let others = intents
        .map(Intent::rule)
        .into_iter()
        .filter(|other| *other != rule.id && assessed.intent.rule() == rule.id);
    let mut found = Vec::new();
    for other in [rule.id].into_iter().chain(others) {
        for severity in [Severity::Medium, Severity::High, Severity::Critical] {
            let any_words = Some(&any_words).filter(|_| other == rule.id && severity >= assessed.severity);
            let restate = |quotes: &Arc<[String]>| Restatement {
                rule: other,
                severity,
                server: None,
                names_tool: true,
                evidence: vec![quotes.clone()],
            };
            let is_far_worse = (severity, assessed.severity) == (Severity::Medium, Severity::Critical);
            found.extend(
                [if is_far_worse { &same_quote } else { &same_words }]
                    .into_iter()
                    .chain(any_words)
                    .map(restate),
            );
        }
    }
    found
}

/// An exception covers a list of tools if it was made for the same list, or for one that also had similar tools of the
/// server. It never covers a tool that its own list did not have.
pub(crate) fn other_lists<'a>(
    rule: RuleId,
    severity: Severity,
    listed: &[&Tool<'_>],
    all: impl Iterator<Item = &'a Tool<'a>>,
) -> Vec<Restatement> {
    let Some(mut room) = MAX_LISTED_TOOLS.checked_sub(listed.len()) else { return Vec::new() };
    let (mut evidence, mut has_started) = (Vec::new(), false);
    for tool in all {
        let own = listed.iter().find(|one| {
            one.definition.place(one.definition.node) == tool.definition.place(tool.definition.node)
        });
        let has_same_parameter = |one: &&&Tool<'_>| {
            let quoted = one.profile.reason.split('`').nth(1);
            room > 0 && tool.parameters.iter().any(|parameter| Some(parameter.name) == quoted)
        };
        let Some(like) = own.or_else(|| listed.iter().find(has_same_parameter)) else { continue };
        let (before, after) = match (has_started, own) {
            (true, _) => (". ", ""),
            (false, Some(_)) => ("", ""),
            (false, None) => ("", ". "),
        };
        let endings = [""].into_iter().chain(like.powers.contains(Powers::WRITES_SQL).then_some(SQL_ENDING));
        let stated = endings.map(|ending| {
            format!("{before}{}: {}{ending}{after}", shorten(tool.name, 80), like.profile.reason)
        });
        evidence.push(Arc::from_iter(own.is_none().then(String::new).into_iter().chain(stated)));
        has_started |= own.is_some();
        room -= usize::from(own.is_none());
    }
    // Only a list of one tool has that tool in its fingerprint.
    let ways = [false].into_iter().chain((listed.len() == 1).then_some(true));
    ways.map(|names_tool| Restatement {
        rule,
        severity,
        server: None,
        names_tool,
        evidence: evidence.clone(),
    })
    .collect()
}

/// An exception covers the text `start`, whichever word of the tool's name is quoted after it as the reason.
pub(crate) fn other_reasons(
    rule: RuleId,
    severity: Severity,
    start: String,
    tool: &Tool<'_>,
) -> Vec<Restatement> {
    let words = name_words(&shorten(tool.name, 80)).into_iter().take(MAX_WORDS);
    let reasons = words.map(|word| format!("its name says `{word}`")).chain([tool.profile.reason.clone()]);
    let endings = [""].into_iter().chain(WRITE_ENDINGS).map(str::to_owned);
    let evidence = vec![[start].into(), reasons.collect(), endings.collect()];
    vec![Restatement { rule, severity, server: None, names_tool: true, evidence }]
}
