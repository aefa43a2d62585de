//! Turns the behaviors of an extension into findings. Each rule says only how much an action matters in itself.

use std::collections::HashSet;

use mcpwarrant_document::text::shorten;
use mcpwarrant_model::behavior::{Action, Behavior, Context};
use mcpwarrant_model::{Extension, Finding, RuleInfo, Setup, Severity};

use crate::parties::{self, Party};

/// One rule reports this many findings of one extension, the worst first.
const MAX_FINDINGS: usize = 10;

/// One behavior, with the party at its address if it has one.
pub(crate) struct Seen<'a> {
    pub action: &'a Action,
    pub context: Context,
    pub party: Party,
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
    let finding = |behavior: &'_ Behavior| {
        let Behavior { action, place, context, hidden } = behavior;
        // Looking up a party reads the whole text, so that is left out for the actions of other rules.
        rate(&Seen { action, context: *context, party: Party::Anonymous })?;
        let party = action.address().map_or(Party::Unknown, |address| {
            let key = (address.split('/').take(5).collect::<String>(), *context);
            *parties.entry(key).or_insert_with(|| parties::of(address, *context, extension, setup))
        });
        let (severity, what) = rate(&Seen { action, context: *context, party })?;
        let severity = match context {
            _ if hidden.is_some() && severity == Severity::Medium && party >= Party::Unknown => {
                Severity::High
            }
            Context::Reference if hidden.is_none() && party != Party::Anonymous => {
                severity.min(Severity::Medium)
            }
            _ => severity,
        };
        let how = hidden
            .filter(|_| !matches!(action, Action::Hides(_)))
            .map(|how| format!("; this is hidden {how}"));
        let message = format!("{} {what}{}", extension.label(), how.unwrap_or_default());
        Some(rule.finding(*place, message).severity(severity).evidence(what))
    };
    let mut found = Vec::from_iter(
        extension.behaviors.iter().filter(|found| found.context != Context::Quoted).filter_map(finding),
    );
    found.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let mut seen = HashSet::new();
    found.retain(|finding| seen.insert(finding.evidence.clone()));
    found.truncate(MAX_FINDINGS);
    found
}
