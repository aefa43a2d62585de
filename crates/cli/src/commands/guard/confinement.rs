//! Connects a running guard to its server's sandbox, and keeps the sandbox's hosts up to date.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mcpwarrant_guard::Answer;
use mcpwarrant_guard::disk::{Sandbox, SandboxRefusal};
use mcpwarrant_model::Process;
use mcpwarrant_model::sandbox::{HostGrant, SandboxGrant, SandboxProfile};
use mcpwarrant_sandbox::guarded::{GuardedSandbox, Refused};

use super::rule_files::{Stamp, stamp};
use crate::sandboxing::grants::{Grants, SandboxTable};
use crate::sandboxing::own_folders::ServerWords;
use crate::{files, records};

pub(super) struct Confinement {
    sandbox: GuardedSandbox,
    table: SandboxTable,
    /// The policy and the file of the user's approvals.
    files: [PathBuf; 2],
    at_start: SandboxProfile,
    hosts: Mutex<Hosts>,
    words: ServerWords,
    reported_folders: Mutex<BTreeSet<String>>,
}

#[derive(Default)]
struct Hosts {
    /// The stamps of the files when `granted` was read from them.
    stamps: [Stamp; 2],
    granted: Vec<HostGrant>,
    for_session: Vec<HostGrant>,
    for_call: Vec<HostGrant>,
    declined: Vec<HostGrant>,
}

impl Confinement {
    pub(super) fn new(
        sandbox: GuardedSandbox,
        mut table: SandboxTable,
        words: ServerWords,
        at_start: SandboxProfile,
    ) -> Self {
        table.forget_lacked();
        let files = [table.policy.clone(), table.approved_file().unwrap_or_default()];
        let hosts = Mutex::new(Hosts { granted: at_start.hosts.clone(), ..Hosts::default() });
        // A host that is added while the server runs needs consent, because the agent may have added it.
        table.is_shared = true;
        Self { sandbox, table, files, at_start, hosts, words, reported_folders: Mutex::default() }
    }

    fn hosts(&self) -> MutexGuard<'_, Hosts> {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn apply(&self, hosts: &Hosts) {
        self.sandbox.set_hosts([&hosts.granted[..], &hosts.for_session, &hosts.for_call].concat());
    }

    fn follow_files(&self) {
        let (hosts, stamps) = (&mut *self.hosts(), self.files.each_ref().map(|file| stamp(file)));
        if std::mem::replace(&mut hosts.stamps, stamps) == stamps {
            return;
        }
        let text = files::read_found(&self.table.policy).unwrap_or_default();
        // A policy that is broken, perhaps in the middle of an edit, leaves the hosts as they are.
        let Ok(policy) = records::parse_policy(&text, &self.table.policy, &self.table.host) else { return };
        let Grants { in_force, waiting } =
            self.table.resolve(&policy.guard_rules(&self.table.server).sandbox.unwrap_or_default());
        let kept =
            self.at_start.hosts.iter().filter(|host| waiting.contains(&SandboxGrant::Host((*host).clone())));
        hosts.granted = in_force.hosts.into_iter().chain(kept.cloned()).collect();
        self.apply(hosts);
    }

    /// A server that cannot see its folder in the user's home makes a new one in its private home. This returns a
    /// refusal for each such folder, once.
    fn hidden_own_folders(&self) -> Vec<Refused> {
        let mut reported = self.reported_folders.lock().unwrap_or_else(PoisonError::into_inner);
        let own = self
            .sandbox
            .made_again()
            .into_iter()
            .filter(|path| self.words.owns(path) && reported.insert(path.clone()));
        let real = own.filter_map(|path| {
            Some(self.table.host.home.as_ref()?.join(path).to_string_lossy().into_owned())
        });
        real.map(SandboxGrant::Write).map(Refused::Lacks).collect()
    }

    fn describe(&self, refused: &Refused) -> SandboxRefusal {
        let (host, may_ask) = match refused {
            Refused::Lacks(grant @ SandboxGrant::Host(host)) => (
                Some(host.to_string()),
                !self.sandbox.needs_restart_for(grant) && !self.hosts().declined.contains(host),
            ),
            _ => (None, false),
        };
        if let Refused::Lacks(grant) = refused {
            self.table.note_lacked(grant);
        }
        SandboxRefusal {
            text: self.table.explain(refused, &self.sandbox),
            host,
            may_ask,
            is_certain: !matches!(refused, Refused::Changed(_)),
        }
    }
}

impl Sandbox for Confinement {
    fn command(&self) -> Process {
        self.sandbox.command()
    }

    fn stop(&self) {
        self.sandbox.stop();
    }

    fn take_refusals(&self, is_in_call: bool, is_thorough: bool) -> Vec<SandboxRefusal> {
        // A grant must apply to the very next call, and the end of a call need not wait for it.
        if is_thorough || !is_in_call {
            self.follow_files();
        }
        let mut found =
            [self.sandbox.check_files(is_in_call), self.sandbox.take_refused(is_thorough)].concat();
        found.extend(is_thorough.then(|| self.hidden_own_folders()).into_iter().flatten());
        found.iter().map(|refused| self.describe(refused)).collect()
    }

    fn refusals_in(&self, error: &str, arguments: &str, writes: bool) -> Vec<SandboxRefusal> {
        self.sandbox
            .refused_in(error, arguments, writes)
            .iter()
            .map(|refused| self.describe(refused))
            .collect()
    }

    fn closed_among(&self, targets: &[(String, u16)]) -> Vec<String> {
        self.follow_files();
        let hosts = self.hosts();
        // A server that has a service of its own may only pass an address on to that.
        if !self.at_start.hosts.is_empty() && self.at_start.limits_hosts() {
            return Vec::new();
        }
        let known = [&hosts.granted[..], &hosts.for_session, &hosts.for_call, &hosts.declined].concat();
        let wanted = targets.iter().filter_map(|(host, port)| HostGrant::of(host, *port));
        let is_open = |host: &HostGrant| {
            known
                .iter()
                .any(|grant| grant.includes(host) && !(grant.is_for_any_host() && host.is_one_service()))
        };
        let closed = wanted.filter(|host| {
            !is_open(host) && !self.sandbox.needs_restart_for(&SandboxGrant::Host(host.clone()))
        });
        closed.map(String::from).collect()
    }

    fn answer(&self, asked: &[String], answer: Answer) -> Result<(), String> {
        let (hosts, asked) = (&mut *self.hosts(), Vec::from_iter(asked.iter().flat_map(|host| host.parse())));
        match answer {
            Answer::No => hosts.declined.extend(asked),
            Answer::ThisCall => hosts.for_call.extend(asked),
            Answer::Always => {
                self.table.allow_always(&asked).map_err(|error| format!("{error:#}"))?;
                hosts.granted.extend(asked);
            }
            _ => hosts.for_session.extend(asked),
        }
        self.apply(hosts);
        Ok(())
    }

    fn calls_ended(&self) {
        let hosts = &mut *self.hosts();
        if !std::mem::take(&mut hosts.for_call).is_empty() {
            self.apply(hosts);
        }
    }
}
