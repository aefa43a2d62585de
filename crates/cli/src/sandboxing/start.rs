//! Makes the sandbox for a server that a guard runs, and keeps other servers' secrets out of it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use mcpwarrant_clients::{Host, Resolved, Start};
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_guard::disk::StateFolder;
use mcpwarrant_model::sandbox::{SandboxGrant, SandboxProfile};
use mcpwarrant_model::{Connection, Process, Server, Setup};
use mcpwarrant_redact::reference;
use mcpwarrant_sandbox::confine::{Plan, Sandboxer};
use mcpwarrant_sandbox::guarded::{FixedPaths, GuardedSandbox, Refused};
use mcpwarrant_sandbox::registries;

use super::grants::{Grants, SandboxTable};
use super::own_folders::ServerWords;

/// This file in a server's private folder has the grants that it lacked since its last start, for `doctor`.
const LACKED: &str = "lacked.json";
const MAX_LACKED: usize = 20;

/// Everything that is needed to make a server's sandbox.
pub(crate) struct Launch {
    pub table: SandboxTable,
    pub profile: SandboxProfile,
    pub words: ServerWords,
    process: Process,
    plan: Plan,
    fixed: FixedPaths,
}

impl Launch {
    /// `rule_files` are the policy and the lockfile. `configs` has every client's config on this machine.
    pub(crate) fn new(
        server: &Server,
        mut process: Process,
        table: SandboxTable,
        profile: SandboxProfile,
        rule_files: Vec<PathBuf>,
        configs: &Setup,
    ) -> Result<Self> {
        ensure!(
            !server.launch.in_container,
            "it starts a container, which cannot be confined; remove its sandbox from the policy"
        );
        let host = &table.host;
        let is_own =
            |entry: &&Server| entry.guard.as_ref().map_or(&entry.name, |guard| &guard.name) == &table.server;
        let (own, others): (Vec<_>, Vec<_>) = configs.servers.iter().partition(is_own);
        // Many clients pass their whole environment to every server.
        let [own_names, other_names] = [&own, &others]
            .map(|entries| BTreeSet::from_iter(entries.iter().flat_map(|entry| variables_of(entry))));
        process.env.retain(|name, value| {
            own.is_empty()
                || own_names.contains(name)
                || !other_names.contains(name)
                || !Host::holds_secret(name, value)
        });
        let with_secrets = others.iter().flat_map(|entry| entry.leaks()).map(|leak| leak.place.source);
        let of_variables = others
            .iter()
            .flat_map(|entry| entry.connection.settings())
            .filter(|set| is_written_secret(&set.name, &set.value.text));
        let hidden = with_secrets.chain(of_variables.map(|set| set.value.place.source));
        let hidden = BTreeSet::from_iter(
            hidden.filter_map(|source| configs.source(source).origin.path().map(Path::to_owned)),
        );

        let resolved = Resolved {
            start: Start::Command(process.clone()),
            borrowed: <_>::default(),
            secrets: Vec::new(),
        };
        let plan = registries::of_launch(server, &resolved, false, host)
            .and_then(|sources| Plan::of(server, &resolved, &sources, &[]));
        let state = host.home.as_deref().map(|home| StateFolder::in_home(home).join(""));
        let fixed = FixedPaths {
            private_folder: table
                .private_folder()
                .context("there is no home folder for the server's private files")?,
            closed: [host.own_folder(), host.cache_folder(), host.data_folder(), state]
                .into_iter()
                .flatten()
                .collect(),
            hidden: hidden.into_iter().collect(),
            rule_files,
            read_only: std::env::current_exe().into_iter().collect(),
            project: host.project_root().to_owned(),
        };
        let plan = plan.map_err(|gap| {
            anyhow!(
                "it cannot be confined: {}",
                gap.reason.split("; --no-sandbox").next().unwrap_or_default()
            )
        })?;
        Ok(Self { table, profile, words: ServerWords::of(server), process, plan, fixed })
    }

    pub(crate) fn protect(&mut self, file: PathBuf) {
        self.fixed.read_only.push(file);
    }

    /// Must be called inside a Tokio runtime, on which the sandbox's proxy runs.
    pub(crate) async fn start(&mut self, timeout: Duration) -> Result<(GuardedSandbox, Grants)> {
        let host = self.table.host.clone();
        let sandboxer = Sandboxer::new(&[], timeout, &host);
        let backend = sandboxer.backend().map_err(|why| {
            anyhow!("no sandbox works here, since {why}. To run the server with your full rights, remove `--sandbox` from its entry and its sandbox from the policy")
        })?;
        let mut grants = self.table.resolve(&self.profile);
        // The server itself could then add a host to the policy.
        if !backend.protects_files()
            && grants.in_force.write.iter().any(|folder| self.table.policy.starts_with(folder))
        {
            self.table.is_shared = true;
            grants = self.table.resolve(&self.profile);
        }
        let sandbox =
            sandboxer.prepare_guarded(&self.process, &self.plan, &grants.in_force, &self.fixed).await;
        Ok((sandbox.map_err(|gap| anyhow!(gap.reason))?, grants))
    }
}

/// Returns the names of the variables that an entry sets, passes on or refers to.
fn variables_of(entry: &Server) -> Vec<String> {
    let settings = entry.connection.settings();
    let texts = entry.connection.words().iter().chain(settings.iter().map(|set| &set.value));
    let referred = texts.flat_map(|word| reference::find(&word.text)).map(|found| found.name.to_owned());
    let listed = match &entry.connection {
        Connection::Command(command) => [&command.forwarded[..], &command.stored_names]
            .concat()
            .into_iter()
            .chain(command.env_from_file.iter().map(|set| set.name.clone()))
            .collect(),
        Connection::Endpoint(endpoint) => {
            endpoint.headers_from_env.iter().map(|(.., name)| name.clone()).collect()
        }
        _ => Vec::new(),
    };
    settings.iter().map(|set| set.name.clone()).chain(referred).chain(listed).collect()
}

fn is_written_secret(name: &str, value: &str) -> bool {
    Host::holds_secret(name, value) && !value.is_empty() && reference::find(value).is_empty()
}

impl SandboxTable {
    /// Says what the sandbox refused, and what can be done about it.
    pub(crate) fn explain(&self, refused: &Refused, sandbox: &GuardedSandbox) -> String {
        match refused {
            Refused::Lacks(grant) => self.refusal_of(grant, sandbox.needs_restart_for(grant)),
            Refused::Protected(path) => {
                format!(
                    "the sandbox protects `{}`, which could let the server out or holds another server's secret",
                    path.display()
                )
            }
            Refused::Key(path) => format!("the server looked for `{}`, which the sandbox keeps from it", path.display()),
            Refused::InHome => "the sandbox lets no server make a file directly in the home folder; use a folder that it is granted".to_owned(),
            Refused::ReadOnly => format!("the sandbox let the server only read a file that it wanted to change; if it should, the user can run `{}`", self.command_for(&[SandboxGrant::Write("FOLDER".to_owned())])),
            Refused::Move => "the sandbox cannot move a file between two granted folders; copy it instead, or grant one folder that holds both".to_owned(),
            Refused::Processes => "the sandbox keeps `/proc` closed, because it cannot give the server one of its own; it can once the user has installed bubblewrap, or allowed user namespaces".to_owned(),
            Refused::Undone(path, kept) => {
                format!(
                    "the sandbox undid a change to `{}`, which could let the server out, and kept it as `{}`; if the user made that change, they can rename it back",
                    path.display(),
                    kept.display()
                )
            }
            Refused::Changed(path) => {
                format!(
                    "`{}` was made or changed where the server can write; check that this was you",
                    path.display()
                )
            }
        }
    }

    /// Returns the grants that the server lacked in its last run.
    pub(crate) fn lacked(&self) -> Vec<SandboxGrant> {
        let bytes = self.private_folder().and_then(|folder| std::fs::read(folder.join(LACKED)).ok());
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// If this fails, the audit log still has the refusal.
    pub(crate) fn note_lacked(&self, grant: &SandboxGrant) {
        let mut all = self.lacked();
        if let Some(folder) = self.private_folder().filter(|_| all.len() < MAX_LACKED && !all.contains(grant))
        {
            all.push(grant.clone());
            let _ = serde_json::to_vec(&all)
                .map(|bytes| store::write(&folder.join(LACKED), &bytes, Access::OwnerOnly));
        }
    }

    pub(crate) fn forget_lacked(&self) {
        let _ = self.private_folder().map(|folder| std::fs::remove_file(folder.join(LACKED)));
    }
}
