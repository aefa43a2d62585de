//! Compares how a server starts with how its pin says that it started.

use mcpwarrant_model::Change;

use super::{Download, Launch, LocalValues, Observed, Pin};

/// Whether `new` has a name that is not in `sorted`.
pub(crate) fn adds_to(sorted: &[String], new: &[String]) -> bool {
    new.iter().any(|name| sorted.binary_search(name).is_err())
}

pub(crate) fn launch_changes(pin: &Pin, now: &Observed<'_>) -> Vec<Change> {
    let (Some(old), Some(new)) = (&pin.launch, now.launch(str::to_owned)) else { return Vec::new() };
    let old = &with_exact_versions(old, &new);
    let specs =
        |launch: &Launch| launch.packages.iter().map(|package| package.spec.clone()).collect::<Vec<_>>();
    let one = |text: &Option<String>| Vec::from_iter(text.clone());
    let differ =
        |field, old: &[String], new: &[String], authority| difference(field, old, new, authority, &now.entry);
    let names = |field, old: &[String], new: &[String], added| {
        differ(field, old, new, adds_to(old, new).then_some(added))
    };
    let program =
        |launch: &Launch| Vec::from_iter(launch.program.as_ref().map(|program| program.digest.clone()));

    let packages = differ("packages", &specs(old), &specs(&new), Some(other_package(old, &new)));
    let command = differ(
        "command",
        &old.command,
        &new.command,
        Some(match &packages {
            Some(_) => other_package(old, &new),
            None if old.command.first() == new.command.first() => "has other arguments",
            None => "runs another command",
        }),
    );
    let releases =
        old.packages.iter().zip(&new.packages).filter(|_| packages.is_none()).filter_map(|(old, new)| {
            differ("release", &[old.resolved.clone()?], &[new.resolved.clone()?], Some("ran another release"))
        });
    let mut changes: Vec<_> = releases.collect();
    let rest = [
        command.or(packages),
        differ("url", &one(&old.url), &one(&new.url), Some("has another URL")),
        differ("cwd", &one(&old.cwd), &one(&new.cwd), Some("starts in another folder")),
        differ("beside", &old.beside, &new.beside, Some("has another helper or fallback")),
        differ("registries", &old.registries, &new.registries, Some("downloads from another registry")),
        names("variables", &old.variables, &new.variables, "is given a new variable"),
        names("headers", &old.headers, &new.headers, "is sent a new header"),
        differ("program", &program(old), &program(&new), Some("has a changed program"))
            .filter(|_| old.program.is_some()),
    ];
    changes.extend(rest.into_iter().flatten());
    // Taking a setting away can add authority too, as with a read-only switch.
    let is_named =
        |name| [&new.variables, &new.headers].iter().any(|names| names.binary_search(name).is_ok());
    let settings = now.settings();
    for (name, stored) in &old.values {
        let (new, authority) = match settings.get(name) {
            Some(value) if now.entry.setting_fits(stored, value) => continue,
            Some(value) => (Some(now.entry.portable(value)), "has a changed setting"),
            // `--fix` has moved the value to a file, because it contains a secret.
            None if is_named(name) => continue,
            None => (None, "has lost a setting"),
        };
        changes.push(Change {
            field: format!("values/{name}"),
            old: Some(stored.clone()),
            new,
            authority: Some(authority),
        });
    }
    changes
}

fn other_package(old: &Launch, new: &Launch) -> &'static str {
    let name = |package: &Download| (package.ecosystem, package.name.clone());
    if old.packages.iter().map(name).eq(new.packages.iter().map(name)) {
        "runs another version"
    } else {
        "runs another package"
    }
}

/// Rewrites `old` to name the releases that it resolved to, where `new` does. `--fix` makes that edit, and it is not
/// drift.
fn with_exact_versions(old: &Launch, new: &Launch) -> Launch {
    let mut exact = old.clone();
    for (package, present) in exact.packages.iter_mut().zip(&new.packages) {
        let pinned = package
            .resolved
            .as_ref()
            .and_then(|release| package.ecosystem.pin(&package.spec, &package.name, release));
        let Some(pinned) = pinned.filter(|pinned| *pinned == present.spec) else { continue };
        for (word, present) in exact.command.iter_mut().zip(&new.command) {
            if let Some(at) = present
                .find(&pinned)
                .filter(|at| word.get(*at..).is_some_and(|rest| rest.starts_with(&package.spec)))
            {
                word.replace_range(at..at + package.spec.len(), &pinned);
            }
        }
        package.spec = pinned;
    }
    exact
}

fn difference(
    field: &str,
    old: &[String],
    new: &[String],
    authority: Option<&'static str>,
    local: &LocalValues<'_>,
) -> Option<Change> {
    if old.len() == new.len() && old.iter().zip(new).all(|(old, new)| local.fits(old, new)) {
        return None;
    }
    let line = |words: &[String]| {
        let quoted = |word: &String| {
            if word.contains(' ') || word.is_empty() { format!("'{word}'") } else { word.clone() }
        };
        (!words.is_empty()).then(|| words.iter().map(quoted).collect::<Vec<_>>().join(" "))
    };
    let new: Vec<_> = new.iter().map(|word| local.portable(word)).collect();
    Some(Change { field: field.to_owned(), old: line(old), new: line(&new), authority })
}
