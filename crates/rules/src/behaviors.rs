//! Turns the behaviors of an extension into findings. Each rule says only how much an action matters in itself.

use std::cmp::Reverse;
use std::collections::HashSet;

use mcpwarrant_document::text::shorten;
use mcpwarrant_model::behavior::{Action, Behavior, Context as Use, host_of};
use mcpwarrant_model::{Extension, Finding, Place, RuleInfo, Severity};

use crate::context::Context;
use crate::parties::Party;

/// One rule reports this many findings of one extension, the worst first.
const MAX_FINDINGS: usize = 10;
/// An order of secrecy is taken to be about the actions within this many bytes.
const NEARBY_BYTES: usize = 500;
const MAX_QUOTE_CHARS: usize = 160;

/// One behavior, with the party at its address if it has one.
pub(crate) struct Seen<'a> {
    pub action: &'a Action,
    pub context: Use,
    pub party: Party,
    /// Whether an order of secrecy stands beside it.
    pub is_kept_secret: bool,
    behavior: &'a Behavior,
}

/// Returns a quotation of an address, a path or a command that fits into a message.
pub(crate) fn quote(text: &str) -> String {
    let short = shorten(text, MAX_QUOTE_CHARS);
    let host = host_of(text).filter(|_| short == "…").map(|host| format!("{host}/…"));
    format!("`{}`", host.as_deref().unwrap_or(&short).replace('`', "'"))
}

/// Yields the behaviors that the extension means, and does not only quote.
pub(crate) fn seen<'a>(extension: &'a Extension, context: &'a Context<'_>) -> impl Iterator<Item = Seen<'a>> {
    let parties = context.parties.get(&extension.place.source).into_iter().flatten();
    let meant = extension.behaviors.iter().zip(parties).filter(|(found, _)| found.context > Use::Quoted);
    let orders = meant.clone().filter(|(found, _)| matches!(found.action, Action::Secrecy { .. }));
    let orders = Vec::from_iter(orders.map(|(found, _)| found.place).take(MAX_FINDINGS));
    meant.map(move |(behavior, party)| {
        let Behavior { action, place, context, .. } = behavior;
        let is_near = |order: &Place| {
            order.source == place.source && order.span.start().abs_diff(place.span.start()) < NEARBY_BYTES
        };
        Seen {
            action,
            context: *context,
            party: *party,
            is_kept_secret: orders.iter().any(is_near),
            behavior,
        }
    })
}

/// `rate` returns a severity and the end of a sentence whose subject is the extension.
pub(crate) fn findings(
    rule: &'static RuleInfo,
    extension: &Extension,
    context: &Context<'_>,
    rate: impl Fn(&Seen<'_>) -> Option<(Severity, String)>,
) -> Vec<Finding> {
    let rated = seen(extension, context)
        .filter_map(|seen| rate(&seen).map(|(own, what)| (severity(own, &seen), what, seen)));
    let mut rated = Vec::from_iter(rated);
    rated.sort_by_key(|(severity, _, seen)| Reverse((*severity, seen.context)));
    let mut subjects = HashSet::new();
    // An inline command is seen twice: as text, and as something that runs.
    rated.retain(|(_, what, seen)| {
        subjects.insert(if let Action::RunsDownload(address) = seen.action { address } else { what }.clone())
    });
    let finding = |(severity, what, seen): (Severity, String, Seen<'_>)| {
        let how = seen.behavior.hidden.map(|how| format!("; this is hidden {how}")).unwrap_or_default();
        rule.finding(seen.behavior.place, format!("{} {what}{how}", extension.label()))
            .severity(severity)
            .evidence(what)
    };
    rated.into_iter().take(MAX_FINDINGS).map(finding).collect()
}

/// Adjusts the severity of an action by how it comes about.
fn severity(own: Severity, seen: &Seen<'_>) -> Severity {
    let is_hidden = seen.behavior.hidden.is_some();
    let is_concealed = (is_hidden && seen.party >= Party::Unknown)
        || (seen.is_kept_secret && seen.party >= Party::Own && seen.party != Party::Unknown);
    match seen.context {
        _ if own == Severity::Medium && is_concealed => Severity::High,
        Use::Reference if !is_hidden && seen.party != Party::Anonymous => own.min(Severity::Medium),
        _ => own,
    }
}
