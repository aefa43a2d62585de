//! Pins a package to the release in the lockfile, or else to the one that ran, or else to the one in the cache.

use mcpwarrant_clients::{Edit, Editor};
use mcpwarrant_model::{Ecosystem, Package, Redactor, ServerId};
use mcpwarrant_sandbox::installed;

use super::Plan;

pub(super) fn plan(plan: &mut Plan<'_>, id: ServerId, editor: &Editor<'_>) -> Vec<Edit> {
    let (facts, mut edits) = (plan.facts, Vec::new());
    let (server, redactor) = (facts.setup.server(id), Redactor::new(&[]));
    let is_open = |package: &&Package| {
        !package.pinned
            && !package.extra
            && matches!(package.ecosystem, Ecosystem::Npm | Ecosystem::Pypi)
            && !plan.accepted.contains(&package.spec.place)
    };
    for package in server.packages().iter().filter(is_open) {
        let pin = facts.pin_of(id, &[], &redactor).and_then(|(_, pin)| pin);
        let locked =
            pin.and_then(|pin| pin.version_of(package)).filter(|version| installed::allows(package, version));
        let known = locked.map(str::to_owned).or(package.ran.clone());
        let release = known.or_else(|| installed::cached(package, server, facts.host));
        let edit = release.as_ref().and_then(|release| {
            let new = package.ecosystem.pin(&package.spec.text, &package.name, release)?;
            let edit = Edit { place: package.spec.place, old: package.spec.text.clone(), new };
            (edit.place.source == server.source() && editor.fits(&edit)).then_some(edit)
        });
        let exact = Package { version: release.clone(), pinned: true, ..package.clone() };
        let why = match (release, edit) {
            (None, _) => {
                "neither the lockfile nor a package cache has a release of it; --connect would fetch one"
                    .to_owned()
            }
            (Some(release), _) if facts.advisories.is_malware(&exact) => {
                format!("release {release} is reported as malware")
            }
            (Some(release), None) => {
                format!("a script or a variable names it; write release {release} there")
            }
            (Some(_), Some(edit)) => {
                edits.push(edit);
                continue;
            }
        };
        plan.notes.push(format!("`{}` of `{}` is not pinned: {why}", package.name, server.name));
    }
    edits
}
