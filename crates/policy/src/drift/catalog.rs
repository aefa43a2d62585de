//! Makes a finding for each definition that was added, changed or removed.

use mcpwarrant_model::{Change, Class, Drift, Finding, Part, Severity, Trait};
use serde_json::{Value, json};

use super::compare::{Difference, differences};
use super::{CATALOG, authority, notation, schema, with_changes};
use crate::lock::{CurrentDefinition, PARTS, Pair, Pinned};
use crate::{Observed, Pin};

const POISONED: &str = "is newly poisoned";
const ANNOTATION: &str = "changes an annotation";

pub(super) fn findings(pin: &Pin, now: &Observed<'_>, judged: &[&Finding]) -> Vec<Finding> {
    let Some(catalog) = &now.server.listing.catalog else { return Vec::new() };
    let mut poison: Vec<_> = judged.iter().copied().filter(|finding| finding.is_poisoning()).collect();
    poison.sort_by_key(|finding| finding.place);
    // A file that holds only a list of tools says nothing about the rest.
    let is_known =
        |part: &Part| catalog.has(*part) || catalog.has(Part::Identity) || now.server.transport().is_some();

    let mut found = Vec::new();
    for part in PARTS.into_iter().filter(is_known) {
        found.extend(now.catalog.pairs(part, pin.part(part)).into_iter().filter_map(|pair| match pair {
            Pair::Same(_) => None,
            Pair::Added(new) => Some(present(None, &new, now, &poison)),
            Pair::Changed(old, new) => Some(present(Some(old), &new, now, &poison)),
            Pair::Removed(old) => now.is_whole.then(|| removed(part, old, now)),
        }));
    }
    found
}

fn removed(part: Part, old: &Pinned, now: &Observed<'_>) -> Finding {
    let (field, text) = old
        .definition
        .get("description")
        .map_or((part.noun(), &old.definition), |text| ("description", text));
    let change =
        Change { field: field.to_owned(), old: Some(notation::at(&[], text)), new: None, authority: None };
    let finding =
        CATALOG.finding(now.server.place, format!("{} of `{}` is gone", part.label(&old.name), now.name));
    let tool = Some(&*old.name).filter(|_| part == Part::Tool);
    with_changes(finding.drift(Drift::Removed).severity(Severity::Low).tool(tool), vec![change])
}

/// Makes the finding for a definition that was changed, or that was added if `old` is `None`.
fn present(
    old: Option<&Pinned>,
    new: &CurrentDefinition<'_>,
    now: &Observed<'_>,
    poison: &[&Finding],
) -> Finding {
    let definition = new.definition;
    let nothing = json!({"name": new.value.get("name")});
    let poisoning = new_poisoning(old, new, now, poison);
    let change = |difference: Difference<'_>| {
        let is_poisoned = poisoning.as_ref().is_some_and(|(_, text)| {
            difference.new.is_some_and(|value| has_text(value, &|own| own == *text))
        });
        let path = &difference.path;
        Change {
            field: if path.is_empty() { definition.part.noun().to_owned() } else { path.join("/") },
            old: difference.old.filter(|value| **value != nothing).map(|value| notation::at(path, value)),
            new: difference.new.map(|value| notation::at(path, &now.catalog.local.portable_value(value))),
            authority: is_poisoned.then_some(POISONED).or_else(|| widening(old?, new, &difference)),
        }
    };
    let before = old.map_or(&nothing, |old| &old.definition);
    let mut changes: Vec<_> =
        differences(before, &new.value, &now.catalog.local).into_iter().map(change).collect();
    changes.extend(old.and_then(|old| class_change(old, new)));

    let class = new.profile.map(|profile| profile.class);
    let is_reworded = changes.iter().any(is_wording);
    let (verb, mut severity) = match (old, authority(&changes)) {
        (None, _) => {
            let what = class.map(|class| format!(" ({})", class.name())).unwrap_or_default();
            let is_strong = class >= Some(Class::Write)
                || new.profile.is_some_and(|profile| profile.traits.contains(&Trait::WayOut));
            let ending = if poisoning.is_some() { ", and poisoned" } else { "" };
            (format!("is new{what}{ending}"), if is_strong { Severity::High } else { Severity::Medium })
        }
        (_, Some(authority)) => (authority, Severity::High),
        _ if changes.iter().all(is_wording) => ("is reworded".to_owned(), Severity::Medium),
        _ if is_reworded => ("is reworded, and has other changes".to_owned(), Severity::Medium),
        _ => ("has changes to its details".to_owned(), Severity::Medium),
    };
    if let Some((finding, _)) = poisoning {
        severity = if finding.severity >= Severity::High { Severity::Critical } else { Severity::High };
    }
    let place = definition.place(definition.node.get("name").unwrap_or(definition.node));
    let finding = CATALOG.finding(place, format!("{} of `{}` {verb}", definition.label(), now.name));
    let drift = old.map_or(Drift::Added, |_| if is_reworded { Drift::Reworded } else { Drift::Changed });
    with_changes(finding.drift(drift).severity(severity).tool(definition.tool_name()), changes)
}

fn is_wording(change: &Change) -> bool {
    ["description", "instructions"].iter().any(|end| change.field.ends_with(end))
}

/// Returns a poisoning finding on words that the pinned definition did not have, and the text that contains them.
fn new_poisoning<'f, 'a>(
    old: Option<&Pinned>,
    new: &CurrentDefinition<'a>,
    now: &Observed<'_>,
    poison: &[&'f Finding],
) -> Option<(&'f Finding, &'a str)> {
    let whole = new.definition.place(new.definition.node);
    let finding = *poison.get(poison.partition_point(|finding| finding.place < whole))?;
    let mut holder = None;
    new.definition.each_field(&mut |field| {
        holder = holder.or(Some(field.text).filter(|_| {
            (field.place.source, field.place.span) == (finding.place.source, finding.place.span)
        }));
    });
    let text = holder?;
    let words = now
        .catalog
        .local
        .portable(finding.place.part.and_then(|part| text.get(part.range())).unwrap_or(text));
    (!old.is_some_and(|old| has_text(&old.definition, &|own| own.contains(&words))))
        .then_some((finding, text))
}

fn has_text(value: &Value, test: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => test(text),
        Value::Array(items) => items.iter().any(|item| has_text(item, test)),
        Value::Object(members) => members.iter().any(|(key, member)| test(key) || has_text(member, test)),
        _ => false,
    }
}

/// Says how `difference` adds authority through the input schema or an annotation, if it does.
fn widening(old: &Pinned, new: &CurrentDefinition<'_>, difference: &Difference<'_>) -> Option<&'static str> {
    let (class, key) = (old.class?, difference.path.first()?.as_str());
    if notation::INPUTS.contains(&key) {
        return schema::loosening(difference, &new.value[key]);
    }
    let hint = |tool: &Value, name: &str| tool["annotations"][name].as_bool();
    // A new annotation adds no authority if it agrees with the class that was pinned.
    let expected = [
        ("readOnlyHint", Some(class <= Class::BroadRead)),
        ("destructiveHint", Some(class == Class::Destructive).filter(|_| class != Class::Write)),
        ("openWorldHint", Some(false).filter(|_| !old.traits.contains(&Trait::WayOut))),
        ("idempotentHint", None),
    ];
    let mut hints = expected
        .into_iter()
        .filter(|(name, _)| key == "annotations" && difference.path.get(1).is_none_or(|own| own == name));
    let is_changed =
        hints.any(|(name, expected)| match (hint(&old.definition, name), hint(&new.value, name)) {
            (None, Some(first)) => expected.is_some_and(|expected| expected != first),
            (old, new) => old != new,
        });
    is_changed.then_some(ANNOTATION)
}

/// Returns a change if the tool now writes, destroys or sends data out, and did not before.
fn class_change(old: &Pinned, new: &CurrentDefinition<'_>) -> Option<Change> {
    let (class, profile) = (old.class?, new.profile?);
    let (authority, old, new) = if profile.class > class && profile.class >= Class::Write {
        let authority = if profile.class == Class::Write { "now writes" } else { "is now destructive" };
        (authority, Some(class.name()), profile.class.name())
    } else if profile.traits.contains(&Trait::WayOut) && !old.traits.contains(&Trait::WayOut) {
        ("can now send data out", None, Trait::WayOut.name())
    } else {
        return None;
    };
    Some(Change {
        field: "(class)".to_owned(),
        old: old.map(Into::into),
        new: Some(new.into()),
        authority: Some(authority),
    })
}
