//! Reports how an extension differs from its pin. New code and wider grants rank above new wording.

use std::collections::{HashMap, HashSet};

use mcpwarrant_model::behavior::{Context, host_of};
use mcpwarrant_model::extension::{FileRole, LoadedFile, Risk};
use mcpwarrant_model::{Change, Family, Finding, Meaning, RuleId, RuleInfo, Scope, Severity};

use super::{REPIN, authority, with_changes};
use crate::lock::PinnedFile;
use crate::{ExtensionPin, ObservedExtension};

pub(crate) static DRIFT: RuleInfo = RuleInfo {
    id: RuleId::EXTENSION_DRIFT,
    family: Family::RUG_PULLS,
    owasp: &["MCP03", "MCP04"],
    severity: Severity::High,
    summary: "A skill, hook or other extension differs from its pin",
    why: "clients do not notice when a file that you trusted changes",
    fix: REPIN,
    meaning: Meaning::ENTRY.about_records(),
    page: include_str!("extension_drift.md"),
};

pub(crate) static NOT_PINNED: RuleInfo = RuleInfo {
    id: RuleId::EXTENSION_NOT_PINNED,
    family: Family::RUG_PULLS,
    owasp: &["MCP09"],
    severity: Severity::Medium,
    summary: "A skill, hook or other extension is missing from the lockfile",
    why: "nobody has recorded a review of it, and a change to it would go unnoticed",
    fix: "review it, and run `mcpwarrant pin`",
    meaning: Meaning::ENTRY.about_records(),
    page: include_str!("extension_not_pinned.md"),
};

/// Even a line that is removed can switch other code on.
const NEW_CODE: &str = "runs changed code";

/// Returns the `pin` command that accepts this extension and no other.
fn pin_command(now: &ObservedExtension<'_>) -> String {
    let selector = now.extension.selector();
    let is_word = selector.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@:".contains(c));
    let user = if now.extension.main.scope == Scope::Project { "" } else { " --user" };
    format!("`mcpwarrant pin{user} --server {}`", if is_word { &selector } else { "KIND:NAME" })
}

pub fn extension_not_pinned(now: &ObservedExtension<'_>) -> Finding {
    let pin = now.outline();
    // It runs without anybody choosing it, so it matters as much as a new command in a pinned file.
    let severity = if pin.runs.is_empty() { Severity::Medium } else { Severity::High };
    let digests = pin.files.into_iter().map(|file| file.digest);
    NOT_PINNED
        .finding(now.extension.place, format!("{} is not in the lockfile", now.extension.label()))
        .severity(severity)
        .evidence(now.extension.selector())
        .basis(
            Vec::from_iter([pin.runs, pin.allows, pin.sets].into_iter().flatten().chain(digests)).join("\n"),
        )
        .fix(format!("review it, and record that with {}", pin_command(now)))
}

pub fn extension_drift(pin: &ExtensionPin, now: &ObservedExtension<'_>) -> Option<Finding> {
    let current = now.outline();
    let mut changes = Vec::new();
    for (field, old, new, grants) in [
        ("runs", &pin.runs, &current.runs, "starts a new command"),
        ("allows", &pin.allows, &current.allows, "approves more in advance"),
        ("sets", &pin.sets, &current.sets, "has a new setting"),
    ] {
        let protects = |index: usize| {
            field == "sets"
                && now.extension.declared.settings.get(index).is_some_and(|one| one.risk == Risk::Protects)
        };
        changes.extend(missing(new, old).map(|(index, added)| {
            change(field, None, Some(added), Some(grants).filter(|_| !protects(index)))
        }));
        changes.extend(missing(old, new).map(|(_, removed)| change(field, Some(removed), None, None)));
    }
    let mut pinned: HashMap<_, _> = pin.files.iter().map(|file| (&*file.path, file)).collect();
    let mut digests = String::new();
    for (new, file) in current.files.iter().zip(&now.extension.files) {
        let old = pinned.remove(&*new.path);
        if old.is_none_or(|old| old.digest != new.digest) {
            changes.extend(file_changes(old, new, file, now));
            digests += &new.digest;
        }
    }
    let removed = pin.files.iter().filter(|file| pinned.contains_key(&*file.path));
    changes.extend(removed.map(|file| change(&file.path, Some("the whole file"), None, None)));
    if changes.is_empty() {
        return None;
    }
    let (verb, severity) = match authority(&changes) {
        Some(verb) => (verb, Severity::High),
        None if changes.iter().all(|change| change.field == "allows") => {
            ("approves less in advance".to_owned(), Severity::Low)
        }
        None => ("has changed".to_owned(), Severity::Medium),
    };
    let finding = DRIFT.finding(now.extension.place, format!("{} {verb}", now.extension.label()));
    let mut finding = with_changes(finding.severity(severity), changes);
    finding.basis += &digests;
    Some(finding.fix(format!("review the change, and accept it with {}", pin_command(now))))
}

fn change(field: &str, old: Option<&str>, new: Option<&str>, authority: Option<&'static str>) -> Change {
    Change { field: field.to_owned(), old: old.map(str::to_owned), new: new.map(str::to_owned), authority }
}

/// Yields each line of `lines` that `others` does not have, with its index. Blank lines do not count.
fn missing<'a>(lines: &'a [String], others: &'a [String]) -> impl Iterator<Item = (usize, &'a str)> {
    let others: HashSet<_> = others.iter().map(|line| line.trim()).chain([""]).collect();
    lines.iter().map(|line| line.trim()).enumerate().filter(move |(_, line)| !others.contains(line))
}

fn file_changes(
    old: Option<&PinnedFile>,
    new: &PinnedFile,
    file: &LoadedFile,
    now: &ObservedExtension<'_>,
) -> Vec<Change> {
    let is_code = file.role == FileRole::Code;
    let before = old.map_or(Some(&[][..]), |old| old.lines.as_deref());
    let whole =
        |what: &str| change(&new.path, old.map(|old| &*old.digest), Some(what), is_code.then_some(NEW_CODE));
    let (Some(before), Some(after)) = (before, now.lines_of(file)) else {
        return vec![whole(if old.is_some() { &new.digest } else { "a new file" })];
    };
    let used = now
        .extension
        .behaviors
        .iter()
        .filter(|found| Some(found.place.source) == file.source && found.context > Context::Quoted);
    let hosts: HashSet<_> = used.filter_map(|found| host_of(found.action.address()?)).collect();
    let hosts =
        Vec::from_iter(hosts.into_iter().filter(|host| !before.iter().any(|line| line.contains(host))));
    let mut removed: HashMap<_, _> = missing(before, &after).collect();
    let mut changes = Vec::new();
    for (index, line) in missing(&after, before) {
        let has_new_host = hosts.iter().any(|host| line.contains(host));
        let authority = is_code.then_some(NEW_CODE).or(has_new_host.then_some("uses a new host"));
        changes.push(change(
            &format!("{}:{}", new.path, index + 1),
            removed.remove(&index),
            Some(line),
            authority,
        ));
    }
    changes.extend(
        missing(before, &after)
            .filter(|(index, _)| removed.contains_key(index))
            .map(|(_, line)| change(&new.path, Some(line), None, is_code.then_some(NEW_CODE))),
    );
    // Only the order of the lines, their indentation or a masked value has changed.
    if changes.is_empty() { vec![whole(&new.digest)] } else { changes }
}
