//! The two kinds of finding that several rules make.

use mcpwarrant_document::text::{listed, shorten};
use mcpwarrant_model::guard::Treatment;
use mcpwarrant_model::{Confidence, Finding, Place, RuleInfo, ServerId, Severity};

use crate::intent::{Intent, Verdict};
use crate::tools::Tool;
use crate::{Subject, stakes};

/// Signals that a message names. The evidence has the words themselves.
const NAMED_SIGNALS: usize = 3;

/// One finding for each definition whose verdict is `intent`.
pub(super) fn for_intent(
    rule: &'static RuleInfo,
    subject: &Subject<'_>,
    server: ServerId,
    intent: Intent,
) -> Vec<Finding> {
    let name = &subject.setup.server(server).name;
    let finding = |verdict: &Verdict<'_>| {
        let victim = victim(subject, server, verdict).filter(|_| intent == Intent::Shadowing);
        let victim = victim.map(|victim| format!(", aimed at {victim}")).unwrap_or_default();
        let message = format!("{} of `{name}` {}{victim}", verdict.definition.label(), signals(verdict));
        for_verdict(rule, verdict, message)
    };
    subject.verdicts[server.0].iter().filter(|verdict| verdict.intent == intent).map(finding).collect()
}

/// The other tool that a verdict's words name. The longest name is the least likely to be a plain word.
fn victim(subject: &Subject<'_>, server: ServerId, verdict: &Verdict<'_>) -> Option<String> {
    let own = verdict.definition.name();
    let words = verdict.quote.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'));
    let named = words.filter(|word| *word != own).filter_map(|word| subject.survey.named(word, server));
    let (id, tool) = named.max_by_key(|(_, tool)| tool.name.len())?;
    Some(format!("`{}/{}`", subject.setup.server(id).name, shorten(tool.name, 80)))
}

pub(super) fn for_verdict(rule: &'static RuleInfo, verdict: &Verdict<'_>, message: String) -> Finding {
    // Only the worst sentence is quoted, and excusing it must not excuse one that is added later.
    let mut texts = Vec::new();
    verdict.definition.each_field(&mut |field| texts.push(field.text));
    texts.sort_unstable();
    rule.finding(verdict.place, message)
        .basis(texts.join("\n"))
        .severity(verdict.severity)
        .confidence(if verdict.is_clear { Confidence::High } else { Confidence::Medium })
        .tool(verdict.definition.tool_name())
        .evidence(shorten(&verdict.quote, 1_000))
}

pub(super) fn signals(verdict: &Verdict<'_>) -> String {
    match verdict.signals[..verdict.signals.len().min(NAMED_SIGNALS)].split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        Some((only, _)) => (*only).to_owned(),
        None => "is worded like an order against the user".to_owned(),
    }
}

/// One finding for a server that names its `tools`. `ability` completes "`server` can".
pub(super) fn for_tools(
    rule: &'static RuleInfo,
    subject: &Subject<'_>,
    id: ServerId,
    tools: &[&Tool<'_>],
    ability: &str,
) -> Option<Finding> {
    let (server, first) = (subject.setup.server(id), tools.first()?);
    let names: Vec<_> = tools.iter().map(|tool| shorten(tool.name, 80)).collect();
    let stakes = stakes::raised(
        server,
        tools.iter().filter(|tool| tool.treatment != Treatment::Ask).map(|tool| tool.name),
    );
    let ending = stakes.map(|stakes| format!(", and {stakes}")).unwrap_or_default();
    let finding = rule.finding(
        place_of(first),
        format!("`{}` can {ability} through {}{ending}", server.name, listed(&names, 3)),
    );
    let reasons: Vec<_> = tools
        .iter()
        .zip(&names)
        .take(20)
        .map(|(tool, name)| format!("{name}: {}", tool.profile.reason))
        .collect();
    let severity = if stakes.is_some() { Severity::High } else { rule.severity };
    Some(
        finding
            .severity(severity)
            .tool(Some(first.name).filter(|_| tools.len() == 1))
            .evidence(reasons.join(". ")),
    )
}

pub(super) fn place_of(tool: &Tool<'_>) -> Place {
    tool.definition.place(tool.definition.node.get("name").unwrap_or(tool.definition.node))
}
