//! The steps that `pin`, `diff` and `approve` share.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use mcpwarrant_clients::Host;
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_model::{Cause, GapKind, Scope};
use mcpwarrant_policy::Pin;

use crate::error::Error;
use crate::facts::Facts;
use crate::facts::listing::{self, Listings};
use crate::files::shown;
use crate::records::{self, Lock};
use crate::selection::{Choice, Owner, Selection};
use crate::terminal::Terminal;

/// The lockfile to write, whose it is, and a selection that does not mind if it is not there yet.
pub(crate) fn destination(selection: &Selection, host: &Host) -> Result<(PathBuf, Owner, Selection), Error> {
    let owner = selection.owner.unwrap_or(Owner::Project);
    let path = Lock::path(owner, &selection.lockfile, host)
        .ok_or_else(|| Error::usage("there is no home folder for your lockfile: pass --lockfile"))?;
    let mut selection = selection.clone();
    let is_named = matches!(selection.lockfile, Choice::Named(_));
    if is_named && !path.exists() {
        selection.lockfile = Choice::None;
    }
    if owner == Owner::Project {
        records::check_writable(&path, &selection.lockfile, host)?;
    }
    Ok((path, if is_named { Owner::Project } else { owner }, selection))
}

/// Opens the lockfile anew: listing takes long, and another run may have written in the meantime.
pub(crate) fn take_turn(
    path: PathBuf,
    owner: Owner,
    host: &Host,
) -> Result<(impl Sized + use<>, Lock), Error> {
    if owner == Owner::User {
        let _ = path.parent().map(std::fs::create_dir_all);
    }
    Ok((store::reserve(&path), Lock::open_or_new(path, owner, host)?))
}

pub(crate) fn check_owner(facts: &Facts<'_>, has_named_lockfile: bool) -> Result<(), Error> {
    let Facts { setup, selection, .. } = facts;
    let is_for_project = selection.owner == Some(Owner::Project);
    let personal = setup.servers.iter().find(|server| matches!(server.scope, Scope::User | Scope::System));
    if let Some(server) = personal.filter(|_| is_for_project && !has_named_lockfile) {
        return Err(Error::usage(&format!(
            "`{}` is one of your own servers, not the project's: pass --user",
            server.name
        )));
    }
    if setup.files.is_empty() && setup.servers.is_empty() && setup.gaps.is_empty() {
        let (whose, other) = if is_for_project {
            ("this project has", "pass --user for your own servers")
        } else {
            ("you have", "leave out --user")
        };
        return Err(Error::usage(&format!("{whose} no MCP config: name a target, or {other}")));
    }
    Ok(())
}

/// Each server that is on was asked for, so one that is not listed is a failure.
pub(crate) fn list_all<'a>(facts: Facts<'a>, terminal: &Terminal) -> Result<(Facts<'a>, Listings), Error> {
    let (first, listings) = (facts.setup.gaps.len(), listing::list_servers(&facts, true, terminal)?);
    let mut facts = listings.add_to(facts);
    for gap in &mut facts.setup.gaps[first..] {
        if !matches!(gap.cause, Cause::Disabled | Cause::Unsupported) {
            gap.kind = GapKind::Failed;
        }
    }
    Ok((facts, listings))
}

/// Tells the pins whose config was read in full and no longer has them, or is itself gone.
pub(crate) fn departed(facts: &Facts<'_>, lock: &Lock) -> impl Fn(&Pin) -> bool + use<> {
    let Facts { setup, selection, host, .. } = facts;
    let name = |source| Some(lock.name_of(setup.source(source).origin.path()?, host));
    let is_sure = selection.servers.is_empty()
        && setup.gaps.iter().all(|gap| gap.server.is_some() || gap.kind == GapKind::Skipped);
    let mut known: HashSet<_> =
        setup.files.iter().filter(|_| is_sure).filter_map(|file| name(file.source)).collect();
    let is_deleted = |file: &&String| {
        lock.path.parent() == Some(&host.cwd) && !file.starts_with('~') && !host.cwd.join(file).exists()
    };
    known.extend(
        lock.content
            .pins()
            .iter()
            .flat_map(|pin| &pin.file)
            .filter(|_| is_sure && selection.targets.is_empty())
            .filter(is_deleted)
            .cloned(),
    );
    let present: HashSet<_> = setup
        .servers
        .iter()
        .filter_map(|server| Some((name(server.place.source)?, server.name.clone())))
        .collect();
    move |pin| {
        pin.file
            .as_ref()
            .is_some_and(|file| known.contains(file) && !present.contains(&(file.clone(), pin.name.clone())))
    }
}

pub(crate) fn save(lock: &Lock, host: &Host) -> Result<(), Error> {
    let text = lock.content.to_readable_text().map_err(|why| {
        Error::usage(&format!("{} would be {why}, and is left as it was", shown(&lock.path, host)))
    })?;
    crate::files::save(&lock.path, text.as_bytes(), Access::AsBefore, host)
}
