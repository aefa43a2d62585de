//! Finds each server's pin, and gathers what only a comparison with a pin needs.

use std::io::Read;
use std::path::Path;

use mcpwarrant_document::text::hex;
use mcpwarrant_model::{Cause, Connection, Gap, GapKind, Profile, Program, Redactor, Scope, ServerId};
use mcpwarrant_policy::{Observed, Pin};
use sha2::{Digest, Sha256};

use super::Facts;
use crate::facts::access;
use crate::records::{LoadedLockfile, is_personal};

/// Adds the scopes of each approved server, and the digest of each local program whose pin has one.
/// With `digests_all`, every local program gets a digest.
pub(crate) fn add(mut facts: Facts<'_>, digests_all: bool) -> Facts<'_> {
    let redactor = Redactor::new(&[]);
    for id in (0..facts.setup.servers.len()).map(ServerId) {
        let server = facts.setup.server(id);
        if server.disabled {
            continue;
        }
        let pin = facts.pin_of(id, &[], &redactor).and_then(|(_, pin)| pin);
        let scopes = pin.filter(|pin| pin.approval.is_some()).and_then(|_| access::scopes(server, &facts));
        let needs_digest = digests_all || pin.is_some_and(Pin::has_program);
        let program = needs_digest.then(|| {
            let (word, path) = mcpwarrant_clients::local_program(server, &facts.setup, facts.host)?;
            Some(Program { name: word.text.clone(), digest: digest(&facts, &path)? })
        });
        let is_local = matches!(server.connection, Connection::Command(_)) && server.package().is_none();
        if digests_all && is_local && program == Some(None) {
            let reason = "its command names no script or program that could be read for a digest";
            facts.setup.gaps.push(Gap::skipped(Cause::Unsupported, reason).of(id));
        }
        facts.scopes.extend(scopes.map(|(scopes, _)| (id, scopes)));
        facts.setup.servers[id.0].program = program.flatten();
    }
    facts
}

fn digest(facts: &Facts<'_>, path: &Path) -> Option<String> {
    let mut file: Box<dyn Read> = match facts.host.past.get(path) {
        Some(past) => Box::new(past.as_deref()?),
        None => Box::new(mcpwarrant_clients::require_regular(path).and_then(mcpwarrant_clients::open).ok()?),
    };
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = file.read(&mut buffer).ok()? {
        hasher.update(&buffer[..length]);
    }
    Some(format!("sha256:{}", hex(&hasher.finalize())))
}

impl Facts<'_> {
    /// Returns the server as it is now, in the form in which `lock` would record it.
    pub(crate) fn observe<'o>(
        &'o self,
        id: ServerId,
        lock: &LoadedLockfile,
        profiles: &'o [Vec<Profile>],
        redactor: &'o Redactor,
    ) -> Observed<'o> {
        let server = self.setup.server(id);
        let config =
            self.setup.source(server.place.source).origin.path().filter(|_| server.scope != Scope::Direct);
        let file = config.map(|path| redactor.mask(&lock.name_of(path, self.host)));
        let mut observed =
            Observed::new(id, server, file, profiles.get(id.0).map_or(&[], Vec::as_slice), redactor);
        let project = server.project.as_ref().filter(|_| is_personal(server.scope));
        observed.project = project.map(|folder| redactor.mask(&lock.name_of(folder, self.host)));
        // A gap about the code or the model's opinion does not make the listing incomplete.
        let mut gaps =
            self.setup.gaps.iter().filter(|gap| {
                gap.server == Some(id) && !gap.is_about_code && gap.cause != Cause::Inconclusive
            });
        observed.is_whole = !gaps.any(|gap| gap.kind == GapKind::Failed || gap.cause == Cause::EmptyCatalog);
        observed
    }

    /// Returns the server as it is now and its pin, or `None` if no lockfile applies to the server.
    pub(crate) fn pin_of<'o>(
        &'o self,
        id: ServerId,
        profiles: &'o [Vec<Profile>],
        redactor: &'o Redactor,
    ) -> Option<(Observed<'o>, Option<&'o Pin>)> {
        let look_up = |lock: &'o LoadedLockfile| {
            let now = self.observe(id, lock, profiles, redactor);
            let pin = lock.content.find(&now);
            (now, pin)
        };
        let own = self.records.lockfile_of(self.setup.server(id).scope).map(look_up);
        // A pin in the user's lockfile counts only if it is for the same config, and not just the same name.
        let personal = || {
            let found = self.records.user.as_ref().map(look_up);
            found.filter(|(now, pin)| pin.is_some_and(|pin| pin.file == now.file))
        };
        if own.as_ref().is_some_and(|(_, pin)| pin.is_some()) { own } else { personal().or(own) }
    }
}
