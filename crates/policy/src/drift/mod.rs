//! Reports how a server differs from its pin, and how much that matters.
//!
//! A change "adds authority" if it lets the server do more than was reviewed, as a new argument or a new scope does.

mod catalog;
mod compare;
pub(crate) mod extension;
mod launch;
mod notation;
mod schema;

use mcpwarrant_model::{Change, Family, Finding, Meaning, Requirement, RuleId, RuleInfo, Scope, Severity};

use crate::{Observed, Pin, joined_with_and};

const REPIN: &str = "review the change, and run `mcpwarrant pin` to accept it";

pub(crate) static CATALOG: RuleInfo = RuleInfo {
    id: RuleId::CATALOG_DRIFT,
    family: Family::RUG_PULLS,
    owasp: &["MCP03", "MCP02"],
    severity: Severity::Medium,
    summary: "A definition differs from the one that was pinned",
    why: "the model follows what a server says today, not what was reviewed",
    fix: REPIN,
    meaning: Meaning::CATALOG.about_records().fails(Requirement::AsPinned),
    page: include_str!("catalog_drift.md"),
};

pub(crate) static LAUNCH: RuleInfo = RuleInfo {
    id: RuleId::LAUNCH_DRIFT,
    family: Family::RUG_PULLS,
    owasp: &["MCP04"],
    severity: Severity::High,
    summary: "The launch of a server differs from its pin",
    why: "other code runs under a name that was approved",
    fix: REPIN,
    meaning: Meaning::ENTRY.about_records().fails(Requirement::AsPinned),
    page: include_str!("launch_drift.md"),
};

pub(crate) static SCOPES: RuleInfo = RuleInfo {
    id: RuleId::SCOPE_DRIFT,
    family: Family::RUG_PULLS,
    owasp: &["MCP02"],
    severity: Severity::High,
    summary: "A server's OAuth scopes differ from those that were pinned",
    why: "its token can then do what nobody approved",
    fix: REPIN,
    meaning: Meaning::ENTRY.about_records().fails(Requirement::AsPinned),
    page: include_str!("scope_drift.md"),
};

pub(crate) static NOT_PINNED: RuleInfo = RuleInfo {
    id: RuleId::SERVER_NOT_PINNED,
    family: Family::RUG_PULLS,
    owasp: &["MCP09"],
    severity: Severity::Medium,
    summary: "A server is missing from the lockfile",
    why: "nobody has recorded a review of it, and a change to it would go unnoticed",
    fix: "review it, and run `mcpwarrant pin`",
    meaning: Meaning::ENTRY.about_records(),
    page: include_str!("server_not_pinned.md"),
};

/// Compares a server with its pin. `judged` are the static rules' findings on it, which show any new poisoning.
pub fn drift(pin: &Pin, now: &Observed<'_>, judged: &[&Finding]) -> Vec<Finding> {
    let all = launch::finding(pin, now)
        .into_iter()
        .chain(launch::scopes(pin, now))
        .chain(catalog::findings(pin, now, judged));
    let advise = |finding: Finding| match finding.severity {
        Severity::Critical => {
            finding.fix("remove the poisoned server, or go back to the release that was reviewed")
        }
        _ => finding.fix(format!("review the change, and accept it with {}", pin_command(now))),
    };
    all.map(|finding| advise(finding.server(now.id))).collect()
}

/// Returns the `pin` command that accepts this server and no other.
fn pin_command(now: &Observed<'_>) -> String {
    let is_word = now.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c))
        && !now.name.starts_with('-');
    let name = if is_word { &now.name } else { "NAME" };
    match now.server.scope {
        Scope::Project => format!("`mcpwarrant pin --server {name}`"),
        Scope::User | Scope::System => format!("`mcpwarrant pin --user --server {name}`"),
        Scope::Direct => "`mcpwarrant pin` and the same target".to_owned(),
    }
}

pub fn not_pinned(now: &Observed<'_>) -> Finding {
    let launch = now.launch(str::to_owned).unwrap_or_default();
    NOT_PINNED
        .finding(now.server.place, format!("`{}` is not in the lockfile", now.name))
        .server(now.id)
        .evidence(&now.name)
        .fix(format!("review it, and record that with {}", pin_command(now)))
        .basis(launch.command.join(" ") + &launch.url.unwrap_or_default())
}

/// Attaches `changes`, with those that add authority first. The fingerprint then covers every word of each change.
fn with_changes(finding: Finding, mut changes: Vec<Change>) -> Finding {
    changes.sort_by_key(|change| (change.authority.is_none(), change.field != "description"));
    let texts = changes
        .iter()
        .flat_map(|change| [&change.old, &change.new])
        .map(|text| text.as_deref().unwrap_or_default());
    let basis = texts.collect::<Vec<_>>().join("\n");
    let fields: Vec<_> = changes.iter().map(|change| &*change.field).collect();
    finding.evidence(fields.join(", ")).basis(basis).changes(changes)
}

/// Describes the authority that `changes` add, such as "takes a new argument". Returns `None` if they add none.
fn authority(changes: &[Change]) -> Option<String> {
    let mut reasons = Vec::new();
    for reason in changes.iter().filter_map(|change| change.authority) {
        reasons.extend(Some(reason).filter(|reason| !reasons.contains(reason)));
    }
    (!reasons.is_empty()).then(|| joined_with_and(&reasons))
}
