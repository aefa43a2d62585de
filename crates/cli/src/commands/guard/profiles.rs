//! Plans the sandboxes that `guard install` sets up, and writes their profiles into the policies.

use std::cell::Cell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use mcpwarrant_clients::{Host, Start, keeping_line_ends, resolve};
use mcpwarrant_document::store::Access;
use mcpwarrant_document::{encode_like, text_of};
use mcpwarrant_model::sandbox::{SandboxGrant, SandboxProfile};
use mcpwarrant_model::{Connection, Gap, GapKind, Server, ServerId, ToolSummary};
use mcpwarrant_policy::add_grants;
use mcpwarrant_sandbox::Backend;
use mcpwarrant_sandbox::confine::Sandboxer;

use crate::facts::{Facts, code, guards, listing};
use crate::files::{self, shown};
use crate::sandboxing::grants::SandboxTable;
use crate::sandboxing::start::Launch;
use crate::sandboxing::{self, proposal};
use crate::selection::Choice;
use crate::{output, processes, records, terminal};

/// A policy's text before and after grants are added.
pub(super) struct PolicyChange {
    pub path: PathBuf,
    original: Vec<u8>,
    pub old: String,
    pub new: String,
}

impl PolicyChange {
    pub(super) fn read(path: &Path, host: &Host) -> Result<Self> {
        let original = path.exists().then(|| mcpwarrant_clients::read_regular(path)).transpose();
        let original =
            original.map_err(|gap| anyhow!("{}: {}", shown(path, host), gap.reason))?.unwrap_or_default();
        let old = text_of(&original);
        Ok(Self { path: path.to_owned(), original, new: old.clone(), old })
    }

    pub(super) fn add(&mut self, server: &str, grants: &[SandboxGrant], host: &Host) -> Result<()> {
        self.new = add_grants(&self.new, server, grants)
            .map_err(|why| anyhow!("cannot add to {}: {why}", shown(&self.path, host)))?;
        records::parse_policy(&self.new, &self.path, host).map(drop)
    }

    pub(super) fn save(&self, host: &Host) -> Result<()> {
        if self.new == self.old {
            return Ok(());
        }
        records::check_writable(&self.path, &Choice::Nearest, host)?;
        let bytes = encode_like(&self.original, &keeping_line_ends(&self.old, &self.new));
        let bytes =
            bytes.ok_or_else(|| anyhow!("cannot add to {}: save it as UTF-8", shown(&self.path, host)))?;
        files::save(&self.path, &bytes, Access::AsBefore, host)
    }
}

/// Knows how each server that is about to be guarded can be confined.
pub(super) struct Planner {
    /// It is an error if no server is to be confined, with the reason unless the user asked for that.
    backend: Result<Backend, Option<String>>,
    only_records: bool,
    tools: Vec<Vec<ToolSummary>>,
    /// The reason for each server that could not be listed.
    unlisted: HashMap<ServerId, Gap>,
}

/// The sandbox of one server.
pub(super) struct PlannedSandbox {
    table: SandboxTable,
    /// It is `None` if the policy already has a profile for the server.
    proposed: Option<Vec<SandboxGrant>>,
    profile: SandboxProfile,
    notes: Vec<String>,
    /// How to start the server, if it has a package to copy into its sandbox.
    launch: Cell<Option<Launch>>,
}

impl Planner {
    /// Lists those of the servers that pass `is_new` and can be confined, in the sandbox for listing, and reads their code.
    pub(super) fn new<'a>(
        facts: Facts<'a>,
        only_records: bool,
        is_new: impl Fn(&Server) -> bool,
    ) -> Result<(Self, Facts<'a>)> {
        let selection = facts.selection;
        let is_chosen = |server: &Server| {
            is_new(server) && sandboxing::obstacle(server).is_none() && !selection.may_run_unconfined(server)
        };
        let backend = match () {
            () if only_records || !facts.setup.servers.iter().any(is_chosen) => Err(None),
            () if selection.policy == Choice::None => {
                Err(Some("--no-policy leaves no place for its profile".to_owned()))
            }
            () => Sandboxer::new(&[], selection.timeout, facts.host)
                .backend()
                .cloned()
                .map_err(|why| Some(format!("no sandbox works here, since {why}"))),
        };
        let known_gaps = facts.setup.gaps.len();
        let listings = listing::list_chosen(&facts, true, |server| backend.is_ok() && is_chosen(server))?;
        let mut facts = code::add_started(listings.add_to(facts))?;
        let failed =
            facts.setup.gaps.split_off(known_gaps).into_iter().filter(|gap| gap.kind == GapKind::Failed);
        let unlisted = failed.filter_map(|gap| Some((gap.server?, gap))).collect();
        let tools = mcpwarrant_rules::outline(&facts.setup, &facts.advisories).tools;
        Ok((Self { backend, only_records, tools, unlisted }, facts))
    }

    /// Returns the server's sandbox, or else a note for the user if one is needed.
    pub(super) fn plan(&self, id: ServerId, facts: &Facts<'_>) -> Result<PlannedSandbox, Option<String>> {
        let (Facts { setup, selection, host, .. }, server) = (facts, facts.setup.server(id));
        if !matches!(server.connection, Connection::Command(_)) {
            return Err(None);
        }
        let unconfined =
            |why: &str| Some(format!("`{}` is not confined, and keeps your full rights: {why}", server.name));
        let mut table =
            guards::table_of(server, setup, host).ok_or(unconfined("there is no place for its policy"))?;
        if let Choice::Named(policy) = &selection.policy {
            table = SandboxTable::new(&server.name, &host.absolute(policy), &table.host);
        }
        let text =
            files::read_found(&table.policy).filter(|_| selection.policy != Choice::None).unwrap_or_default();
        let policy =
            records::parse_policy(&text, &table.policy, host).map_err(|error| Some(format!("{error:#}")))?;
        let has_table =
            sandboxing::profile_for(server, &server.name, false, &policy).is_some() && !self.only_records;
        let backend =
            match (selection.may_run_unconfined(server), sandboxing::obstacle(server), &self.backend) {
                (false, None, Ok(backend)) => backend,
                _ if has_table => {
                    let file = shown(&table.policy, host);
                    return Err(Some(format!(
                        "`{}` starts only in a sandbox until you remove its sandbox from {file}",
                        server.name
                    )));
                }
                (true, ..) => return Err(None),
                (_, Some(why), _) => return Err(unconfined(why)),
                (.., Err(why)) => return Err(why.as_deref().and_then(unconfined)),
            };
        let shares_table = |other: &Server| {
            other.is_confined() == Some(false)
                && guards::table_of(other, setup, host)
                    .is_some_and(|its| (&its.server, &its.policy) == (&table.server, &table.policy))
        };
        if setup.servers.iter().any(shares_table) {
            return Err(unconfined(
                "its profile would also confine an entry of that name that is already guarded; uninstall that guard first",
            ));
        }
        let proposed = (!policy.has_own_sandbox(&server.name))
            .then(|| proposal::propose(server, &self.tools[id.0], setup, &table));
        let proposed = proposed.transpose().map_err(|why| unconfined(&why))?;
        let (proposed, of_code) = proposed.map(|proposed| (proposed.grants, proposed.notes)).unzip();
        let mut profile = policy.guard_rules(&server.name).sandbox.unwrap_or_default();
        proposed.iter().flatten().for_each(|grant| profile.add(grant.clone()));

        let mut notes = vec![format!("`{}` is confined: it can {}", server.name, profile.words())];
        notes.extend(of_code.iter().flatten().map(|note| format!("`{}`: {note}", server.name)));
        notes.extend(self.unlisted.get(&id).map(|gap| {
            let (name, why) = (&server.name, listing::bare_reason(gap).split("; ").next().unwrap_or_default());
            format!("`{name}` may not start in its sandbox, because it could not be listed in one ({why}); check with `mcpwarrant doctor`, or pass --no-sandbox={name}")
        }));
        let launch = match resolve(server, setup, host).map(|resolved| resolved.start) {
            Ok(Start::Command(process))
                if server.launch.package().is_some() && server.listing.catalog.is_some() =>
            {
                Launch::new(server, process, table.clone(), SandboxProfile::default(), Vec::new(), setup).ok()
            }
            _ => None,
        };
        notes.extend(backend.shortcoming().filter(|_| !profile.write.is_empty()).map(str::to_owned));
        Ok(PlannedSandbox { table, proposed, profile, notes, launch: Cell::new(launch) })
    }
}

/// The changes to policies, and the consent, for the sandboxes of some servers.
#[derive(Default)]
pub(super) struct Profiles<'a> {
    pub policies: Vec<PolicyChange>,
    pub notes: Vec<String>,
    sandboxes: Vec<&'a PlannedSandbox>,
    has_consent: bool,
}

impl<'a> Profiles<'a> {
    /// `has_consent` says whether the user is asked before the changes are made, or has passed `--yes`.
    pub(super) fn of(sandboxes: Vec<&'a PlannedSandbox>, has_consent: bool, host: &Host) -> Result<Self> {
        let mut all = Self::default();
        for PlannedSandbox { table, proposed, profile, notes, .. } in &sandboxes {
            if all.policies.iter().all(|change| change.path != table.policy) {
                all.policies.push(PolicyChange::read(&table.policy, host)?);
            }
            if let Some((change, grants)) =
                all.policies.iter_mut().find(|change| change.path == table.policy).zip(proposed.as_ref())
            {
                change.add(&table.server, grants, host)?;
            }
            let waiting =
                Vec::from_iter(table.resolve(profile).waiting.iter().map(ToString::to_string)).join(", ");
            let consent = (!waiting.is_empty()).then(|| match has_consent {
                true => format!(
                    "you allow `{}` to {waiting}, which a project's policy cannot grant alone",
                    table.server
                ),
                false => {
                    format!("`{}` may not {waiting} until you run `{}`", table.server, table.command_for(&[]))
                }
            });
            let new =
                Vec::from_iter(notes.iter().cloned().chain(consent).filter(|note| !all.notes.contains(note)));
            all.notes.extend(new);
        }
        Ok(Self { sandboxes, has_consent, ..all })
    }

    pub(super) fn save(&self, host: &Host) -> Result<()> {
        self.policies.iter().try_for_each(|change| change.save(host))?;
        let mut agreed = self.sandboxes.iter().filter(|_| self.has_consent);
        agreed.try_for_each(|sandbox| sandbox.table.consent(&Vec::from_iter(sandbox.profile.grants())))
    }

    /// Gives each server its copy of its package now, because a client would not wait for that. If this fails,
    /// the guard tries again when it starts, and gives the client the reason.
    pub(super) fn copy_packages(&self, timeout: Duration) -> Result<()> {
        for mut launch in self.sandboxes.iter().filter_map(|sandbox| sandbox.launch.take()) {
            terminal::tell(&output::clean(&format!(
                "copying the package of `{}` into its sandbox",
                launch.table.server
            )));
            processes::supervise(async { drop(launch.start(timeout).await) })?;
        }
        Ok(())
    }
}
