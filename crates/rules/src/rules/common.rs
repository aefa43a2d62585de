//! Builds the two kinds of finding that several rules make: one about a text, and one about a set of tools.

use mcpwarrant_analysis::{Assessment, Intent};
use mcpwarrant_model::Act;
use mcpwarrant_model::guard::Treatment;

use super::prelude::*;
use crate::context::treatment;
use crate::flaws;
use crate::restatements::{MAX_QUOTE_CHARS, other_lists, other_quotes};

/// The meaning of the rules that find an attack on the model.
pub(super) const ATTACK: Meaning = Meaning::CATALOG
    .decides(Row::ImproperOrders, Severity::High)
    .fails(Requirement::NoImproperOrders)
    .poisons_from(Severity::Medium);

/// A message names only this many reasons. The evidence quotes the text itself.
const MAX_REASONS_NAMED: usize = 3;

/// Makes one finding for each definition whose intent `rule` reports.
pub(super) fn for_intent(rule: &'static RuleInfo, context: &Context<'_>, server: ServerId) -> Vec<Finding> {
    let finding = |assessed: &Assessment<'_>| {
        let victim = victim(context, server, assessed).filter(|_| assessed.intent == Intent::Shadowing);
        let victim = victim.map(|victim| format!(", aimed at {victim}")).unwrap_or_default();
        let label = assessed.definition.label();
        let message = format!("{label} of `{}` {}{victim}", context.name(server), reasons(assessed));
        for_assessment(rule, assessed, message)
    };
    context.assessments[server.0].iter().filter(|found| found.intent.rule() == rule.id).map(finding).collect()
}

/// Finds the other tool that the quoted text names. The longest name is the least likely to be a plain word.
fn victim(context: &Context<'_>, server: ServerId, assessed: &Assessment<'_>) -> Option<String> {
    let own = assessed.definition.name();
    let words = assessed.quote.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'));
    let named = words.filter(|word| *word != own).filter_map(|word| context.tools.named(word, server));
    let (id, tool) = named.max_by_key(|(_, tool)| tool.name.len())?;
    Some(format!("`{}/{}`", context.name(id), shorten(tool.name, 80)))
}

pub(super) fn for_assessment(rule: &'static RuleInfo, assessed: &Assessment<'_>, message: String) -> Finding {
    // The fingerprint covers all the text, so that an exception for this sentence does not cover one added later.
    let mut texts = Vec::new();
    assessed.definition.each_field(&mut |field| texts.push(field.text));
    texts.sort_unstable();
    let restatements = other_quotes(rule, assessed, &texts);
    Finding { restatements, ..rule.finding(assessed.place, message) }
        .basis(texts.join("\n"))
        .severity(assessed.severity)
        .confidence(if assessed.is_certain { Confidence::High } else { Confidence::Medium })
        .tool(assessed.definition.tool_name())
        .evidence(shorten(&assessed.quote, MAX_QUOTE_CHARS))
}

pub(super) fn reasons(assessed: &Assessment<'_>) -> String {
    match assessed.reasons[..assessed.reasons.len().min(MAX_REASONS_NAMED)].split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        Some((only, _)) => (*only).to_owned(),
        None => "is worded like an order against the user".to_owned(),
    }
}

/// Makes one finding for all of `tools`. `ability` is a verb phrase, such as "fetch any URL".
pub(super) fn for_tools(
    rule: &'static RuleInfo,
    context: &Context<'_>,
    id: ServerId,
    tools: &[&Tool<'_>],
    ability: &str,
) -> Option<Finding> {
    let (server, first) = (context.setup.server(id), tools.first()?);
    let unprompted = tools.iter().filter(|tool| treatment(server, tool) != Treatment::Ask);
    let urgency = exposure::urgency(server, unprompted.map(|tool| tool.name));
    let ending = urgency.map(|reason| format!(", and {reason}")).unwrap_or_default();
    let message = format!("`{}` can {ability} through {}{ending}", server.name, tool_names(tools, 3));
    let reason = |tool: &&Tool<'_>| format!("{}: {}", shorten(tool.name, 80), tool.profile.reason);
    let reasons: Vec<_> = tools.iter().take(20).map(reason).collect();
    let severity = if urgency.is_some() { Severity::High } else { rule.severity };
    let finding = rule.finding(place_of(first), message).severity(severity).evidence(reasons.join(". "));
    let restatements = other_lists(rule.id, severity, tools, context.shown(id));
    Some(Finding { restatements, ..finding }.tool(Some(first.name).filter(|_| tools.len() == 1)))
}

/// Like [`for_tools`], for a power that a source rule may have reported as the flaw `act`. If it has for all `tools`, the
/// finding is marked as a repeat. Otherwise the tools that have the power only through such a flaw are left out.
pub(super) fn for_act(
    rule: &'static RuleInfo,
    context: &Context<'_>,
    id: ServerId,
    mut tools: Vec<&Tool<'_>>,
    act: Act,
    ability: &str,
) -> Option<Finding> {
    let server = context.setup.server(id);
    let is_repeat = tools.iter().all(|tool| flaws::is_reported(server, tool, act));
    tools.retain(|tool| is_repeat || !flaws::is_only_flaw(server, tool, act));
    Some(Finding { repeats: is_repeat.then_some(act), ..for_tools(rule, context, id, &tools, ability)? })
}

/// Lists the names of the first `limit` tools, and counts the rest.
pub(super) fn tool_names(tools: &[&Tool<'_>], limit: usize) -> String {
    listed(&Vec::from_iter(tools.iter().map(|tool| shorten(tool.name, 80))), limit)
}

pub(super) fn place_of(tool: &Tool<'_>) -> Place {
    tool.definition.place(tool.definition.node.get("name").unwrap_or(tool.definition.node))
}

/// Whether a confined server has a credential and a host to use it at. Its tools may then run there, outside the sandbox.
pub(super) fn may_act_elsewhere(server: &Server) -> bool {
    let has_credential = server.leaks().next().is_some()
        || server.connection.settings().iter().any(|setting| is_secret_name(&setting.name))
        || server.sandbox().is_some_and(|sandbox| sandbox.opens_home);
    has_credential && server.sandbox().is_some_and(|sandbox| !sandbox.profile.hosts.is_empty())
}
