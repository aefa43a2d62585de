//! Reports changes to how a server starts and to its OAuth scopes. Neither needs a connection to the server.

use mcpwarrant_model::{Change, Finding, Severity};

use super::{LAUNCH, SCOPES, authority, with_changes};
use crate::lock::{adds_to, launch_changes};
use crate::{Observed, Pin};

pub(super) fn finding(pin: &Pin, now: &Observed<'_>) -> Option<Finding> {
    let changes = Some(launch_changes(pin, now)).filter(|changes| !changes.is_empty())?;
    let (verb, severity) = authority(&changes)
        .map_or(("is given fewer variables or headers".to_owned(), Severity::Low), |verb| {
            (verb, Severity::High)
        });
    let finding = LAUNCH.finding(now.server.place, format!("`{}` {verb}", now.name));
    Some(with_changes(finding.severity(severity), changes))
}

pub(super) fn scopes(pin: &Pin, now: &Observed<'_>) -> Option<Finding> {
    let (old, new) = (&pin.scopes, now.scopes());
    if *old == new || pin.launch.is_none() || now.server.transport().is_none() {
        return None;
    }
    let authority = match (old, &new) {
        (Some(old), Some(new)) => adds_to(old, new).then_some("asks for a new scope"),
        (Some(_), None) => Some("no longer limits its scopes"),
        (None, _) => None,
    };
    let [old, new] = [old, &new].map(|scopes| scopes.as_ref().map(|scopes| scopes.join(" ")));
    let message = format!("`{}` {}", now.name, authority.unwrap_or("limits its scopes further"));
    let finding = SCOPES
        .finding(now.server.place, message)
        .severity(authority.map_or(Severity::Low, |_| Severity::High));
    Some(with_changes(finding, vec![Change { field: "scopes".to_owned(), old, new, authority }]))
}
