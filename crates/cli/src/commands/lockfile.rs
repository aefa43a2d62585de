//! The steps that `pin`, `diff` and `approve` share.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_model::{Cause, GapKind, Server};
use mcpwarrant_policy::Pin;

use crate::facts::Facts;
use crate::facts::listing::{self, Listings};
use crate::files::{self, shown};
use crate::records::{self, LoadedLockfile, is_personal};
use crate::selection::{Choice, Owner, Selection};

/// The lockfile that a command will write.
pub(super) struct Destination {
    path: PathBuf,
    owner: Owner,
    /// Whether the user named it with `--lockfile`.
    pub is_named: bool,
}

impl Destination {
    /// Finds the lockfile to write. If a named one does not exist yet, `selection` is changed not to read it.
    pub(super) fn choose(selection: &mut Selection, host: &Host) -> Result<Self> {
        let owner = selection.owner.unwrap_or(Owner::Project);
        let path = LoadedLockfile::path(owner, &selection.lockfile, host)
            .context("there is no home folder for your lockfile: pass --lockfile")?;
        let is_named = matches!(selection.lockfile, Choice::Named(_));
        if is_named && !path.exists() {
            selection.lockfile = Choice::None;
        }
        if owner == Owner::Project {
            records::check_writable(&path, &selection.lockfile, host)?;
        }
        Ok(Self { path, owner: if is_named { Owner::Project } else { owner }, is_named })
    }

    /// Locks the file and reads it again, because another run may have written it while servers were being listed.
    pub(super) fn open(self, host: &Host) -> Result<(Option<File>, LoadedLockfile)> {
        if self.owner == Owner::User {
            let _ = self.path.parent().map(std::fs::create_dir_all);
        }
        Ok((store::reserve(&self.path), LoadedLockfile::open_or_new(self.path, self.owner, host)?))
    }
}

/// Fails if the servers belong to the user while the lockfile is the project's, or if there is no config at all.
pub(super) fn check_owner(facts: &Facts<'_>, has_named_lockfile: bool) -> Result<()> {
    let Facts { setup, selection, .. } = facts;
    let is_for_project = selection.owner == Some(Owner::Project);
    let personal = setup.servers.iter().find(|server| is_personal(server.scope));
    if let Some(server) = personal.filter(|_| is_for_project && !has_named_lockfile) {
        bail!("`{}` is one of your own servers, not the project's: pass --user", server.name);
    }
    let is_only_personal =
        setup.servers.is_empty() && setup.extensions.iter().all(|one| is_personal(one.main.scope));
    if let Some(extension) =
        setup.extensions.first().filter(|_| is_only_personal && is_for_project && !has_named_lockfile)
    {
        bail!("{} is your own, not the project's: pass --user", extension.label());
    }
    if setup.files.is_empty()
        && setup.servers.is_empty()
        && setup.extensions.is_empty()
        && setup.gaps.is_empty()
    {
        ensure!(is_for_project, "you have no MCP config or extension: name a target, or leave out --user");
        bail!("this project has no MCP config or extension: name a target, or pass --user for your own");
    }
    Ok(())
}

/// Lists every enabled server. Each one was asked for, so a server that cannot be listed is a failure.
pub(super) fn list_all<'a>(facts: Facts<'a>) -> Result<(Facts<'a>, Listings)> {
    let (first, listings) = (facts.setup.gaps.len(), listing::list_servers(&facts, true)?);
    let mut facts = listings.add_to(facts);
    for gap in &mut facts.setup.gaps[first..] {
        if !matches!(gap.cause, Cause::Disabled | Cause::Unsupported) {
            gap.kind = GapKind::Failed;
        }
    }
    Ok((facts, listings))
}

/// Returns a test for pins whose server is gone: its config was deleted, or was read in full and no longer has it.
pub(super) fn is_removed(facts: &Facts<'_>, lock: &LoadedLockfile) -> impl Fn(&Pin) -> bool + use<> {
    let Facts { setup, selection, host, .. } = facts;
    let name = |source| Some(lock.name_of(setup.source(source).origin.path()?, host));
    let is_sure = selection.servers.is_empty()
        && setup.gaps.iter().all(|gap| gap.server.is_some() || gap.kind == GapKind::Skipped);
    let mut known: HashSet<_> =
        setup.files.iter().filter(|_| is_sure).filter_map(|file| name(file.source)).collect();
    let is_deleted = |file: &&String| {
        lock.path.parent() == Some(&host.cwd) && !file.starts_with('~') && !host.cwd.join(file).exists()
    };
    if is_sure && selection.targets.is_empty() {
        known.extend(lock.content.pins().iter().flat_map(|pin| &pin.file).filter(is_deleted).cloned());
    }
    let key = |server: &Server| Some((name(server.place.source)?, server.name.clone()));
    let present: HashSet<_> = setup.servers.iter().filter_map(key).collect();
    move |pin| {
        let Some(file) = &pin.file else { return false };
        known.contains(file) && !present.contains(&(file.clone(), pin.name.clone()))
    }
}

pub(super) fn save(lock: &LoadedLockfile, host: &Host) -> Result<()> {
    let text = lock
        .content
        .to_readable_text()
        .map_err(|why| anyhow!("{} would be {why}, and is left as it was", shown(&lock.path, host)))?;
    files::save(&lock.path, text.as_bytes(), Access::AsBefore, host)
}
