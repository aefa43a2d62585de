//! Turns the behaviors of an extension into findings. Each rule says only how much an action matters in itself.

use std::collections::HashSet;

use mcpwarrant_document::text::shorten;
use mcpwarrant_model::behavior::{Action, Behavior, Context};
use mcpwarrant_model::{Extension, Finding, Place, RuleInfo, Setup, Severity};

use crate::parties::{self, Party};

/// One rule reports this many findings of one extension, the worst first.
const MAX_FINDINGS: usize = 10;
/// An order of secrecy is taken to be about the actions within this many bytes.
const NEARBY_BYTES: usize = 500;

/// One behavior, with the party at its address if it has one.
pub(crate) struct Seen<'a> {
    pub action: &'a Action,
    pub context: Context,
    pub party: Party,
    /// Whether an order of secrecy stands beside it.
    pub is_kept_secret: bool,
}

/// Returns a quotation of an address or a path that fits into a message.
pub(crate) fn quote(text: &str) -> String {
    format!("`{}`", shorten(text, 100).replace('`', "'"))
}

/// `rate` returns a severity and the end of a sentence whose subject is the extension.
pub(crate) fn findings(
    rule: &'static RuleInfo,
    extension: &Extension,
    setup: &Setup,
    rate: impl Fn(&Seen<'_>) -> Option<(Severity, String)>,
) -> Vec<Finding> {
    let mut parties = std::collections::HashMap::new();
    let orders = extension
        .behaviors
        .iter()
        .filter(|found| matches!(found.action, Action::Secrecy { .. }) && found.context > Context::Quoted);
    let orders = Vec::from_iter(orders.map(|found| found.place).take(MAX_FINDINGS));
    let is_kept_secret = |place: &Place| {
        orders.iter().any(|order| {
            order.source == place.source && order.span.start().abs_diff(place.span.start()) < NEARBY_BYTES
        })
    };
    let finding = |behavior: &'_ Behavior| {
        let Behavior { action, place, context, hidden } = behavior;
        // Looking up a party reads the whole text, so that is left out for the actions of other rules.
        let seen = Seen {
            action,
            context: *context,
            party: Party::Anonymous,
            is_kept_secret: is_kept_secret(place),
        };
        rate(&seen)?;
        let party = action.address().map_or(Party::Unknown, |address| {
            let key = (address.split('/').take(5).collect::<String>(), *context, place.source);
            *parties
                .entry(key)
                .or_insert_with(|| parties::of(address, *context, place.source, extension, setup))
        });
        let (severity, what) = rate(&Seen { party, ..seen })?;
        let severity = match context {
            _ if hidden.is_some() && severity == Severity::Medium && party >= Party::Unknown => {
                Severity::High
            }
            // Beside an order of secrecy, there is no innocent reading.
            _ if severity == Severity::Medium
                && party >= Party::Own
                && party != Party::Unknown
                && seen.is_kept_secret =>
            {
                Severity::High
            }
            Context::Reference if hidden.is_none() && party != Party::Anonymous => {
                severity.min(Severity::Medium)
            }
            _ => severity,
        };
        let how = hidden.map(|how| format!("; this is hidden {how}"));
        let message = format!("{} {what}{}", extension.label(), how.unwrap_or_default());
        // An inline command is seen twice: as text, and as something that runs.
        let subject = if let Action::RunsDownload(address) = action { address.clone() } else { what.clone() };
        Some((rule.finding(*place, message).severity(severity).evidence(what), *context, subject))
    };
    let mut found = Vec::from_iter(
        extension.behaviors.iter().filter(|found| found.context != Context::Quoted).filter_map(finding),
    );
    found.sort_by_key(|(finding, context, _)| std::cmp::Reverse((finding.severity, *context)));
    let mut seen = HashSet::new();
    found
        .into_iter()
        .filter_map(|(finding, _, subject)| seen.insert(subject).then_some(finding))
        .take(MAX_FINDINGS)
        .collect()
}
