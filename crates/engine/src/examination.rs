//! The stages that every job shares: collect, connect, judge.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use mcpwarrant_document::text::hex;
use mcpwarrant_model::{
    Cause, Connection, Finding, Gap, GapKind, Profile, Program, Redactor, RuleId, Scope, Server, ServerId,
    Setup,
};
use mcpwarrant_policy::{Coverage, Observed, Pin, secrets_worth_hiding};
use mcpwarrant_rules::Advisories;
use sha2::{Digest, Sha256};

use crate::connect::{self, Attempt};
use crate::records::{Lock, Records};
use crate::{Error, Host, Operator, Selection, advisories, collect, publish, today};

pub(crate) struct Examination<'a> {
    pub selection: &'a Selection,
    pub host: &'a Host,
    pub setup: Setup,
    pub advisories: Advisories,
    pub records: Records,
    pub read: crate::code::Read,
    /// The definitions that the model of `--judge` gave a verdict on.
    pub opinions: usize,
    attempts: Vec<Attempt>,
}

#[derive(Default)]
pub(crate) struct Judged {
    pub findings: Vec<Finding>,
    /// For each server, in the order of its tools.
    pub profiles: Vec<Vec<Profile>>,
    /// Findings that the policy gave a lower severity.
    pub lowered: usize,
}

/// Which servers are reported if their lockfile lacks them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MustBePinned {
    Configured,
    All,
}

impl<'a> Examination<'a> {
    pub(crate) fn collect(
        selection: &'a Selection,
        advisories: &[PathBuf],
        host: &'a Host,
    ) -> Result<Self, Error> {
        let mut setup = collect::collect(selection, host)?;
        let records = Records::load(selection, &mut setup, host)?;
        crate::guard::credit::add(&mut setup, host);
        let advisories = advisories::load(&mut setup, advisories, host);
        Ok(Self {
            selection,
            host,
            setup,
            advisories,
            records,
            read: <_>::default(),
            opinions: 0,
            attempts: Vec::new(),
        })
    }

    pub(crate) fn of_nothing(selection: &'a Selection, host: &'a Host) -> Self {
        let (mut setup, records, read, attempts) = Default::default();
        let advisories = advisories::load(&mut setup, &[], host);
        Self { selection, host, setup, advisories, records, read, opinions: 0, attempts }
    }

    pub(crate) fn connect(&mut self, with_configs: bool, operator: &dyn Operator) -> Result<(), Error> {
        self.attempts = connect::attempt_all(self, with_configs, operator)?;
        self.attempts
            .iter()
            .for_each(|attempt| attempt.record(&mut self.setup, attempt.server, self.selection));
        Ok(())
    }

    /// Takes over what `other` got from each server that `is_alike`, so that none is started twice.
    pub(crate) fn borrow_listings(
        &mut self,
        other: &Examination<'_>,
        is_alike: impl Fn(&Server, &Server) -> bool,
    ) {
        let key = |setup: &Setup, id: ServerId| {
            let server = setup.server(id);
            (
                server.name.clone(),
                server.project.clone(),
                setup.source(server.place.source).origin.path().map(Path::to_owned),
            )
        };
        let attempts: HashMap<_, _> =
            other.attempts.iter().map(|attempt| (key(&other.setup, attempt.server), attempt)).collect();
        for id in (0..self.setup.servers.len()).map(ServerId) {
            let attempt = attempts.get(&key(&self.setup, id));
            if let Some(attempt) =
                attempt.filter(|attempt| is_alike(self.setup.server(id), other.setup.server(attempt.server)))
            {
                attempt.record(&mut self.setup, id, self.selection);
            }
        }
    }

    /// Every file that was read or meant to be.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &Path> {
        let read = self.setup.sources.iter().filter_map(|source| source.origin.path());
        let missed = self.setup.gaps.iter().filter_map(|gap| gap.file.as_deref());
        read.chain(missed).chain(self.records.lockfiles().map(|lock| &*lock.path))
    }

    /// Reads the local program of each server whose pin has its digest, or of `all` that have one.
    pub(crate) fn digest_programs(&mut self, all: bool) {
        let redactor = Redactor::new(&[]);
        for id in (0..self.setup.servers.len()).map(ServerId) {
            let is_pinned =
                || self.pin_of(id, &[], &redactor).is_some_and(|(_, pin)| pin.is_some_and(Pin::has_program));
            let server = self.setup.server(id);
            if !server.disabled && (all || is_pinned()) {
                let found = mcpwarrant_clients::local_program(server, &self.setup, self.host);
                let program = found.and_then(|(word, path)| {
                    Some(Program { name: word.text.clone(), digest: self.digest(&path)? })
                });
                let is_local =
                    matches!(server.connection, Connection::Command(_)) && server.launch.package().is_none();
                if all && is_local && program.is_none() {
                    let reason = "its command names no script or program that could be read for a digest";
                    self.setup.gaps.push(Gap::skipped(Cause::Unsupported, reason).of(id));
                }
                self.setup.servers[id.0].program = program;
            }
        }
    }

    fn digest(&self, path: &Path) -> Option<String> {
        let mut file: Box<dyn Read> = match self.host.past.get(path) {
            Some(past) => Box::new(past.as_deref()?),
            None => {
                Box::new(mcpwarrant_clients::require_regular(path).and_then(mcpwarrant_clients::open).ok()?)
            }
        };
        let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
        while let length @ 1.. = file.read(&mut buffer).ok()? {
            hasher.update(&buffer[..length]);
        }
        Some(format!("sha256:{}", hex(&hasher.finalize())))
    }

    pub(crate) fn observe<'o>(
        &'o self,
        id: ServerId,
        lock: &Lock,
        profiles: &'o [Vec<Profile>],
        redactor: &'o Redactor,
    ) -> Observed<'o> {
        let server = self.setup.server(id);
        let config =
            self.setup.source(server.place.source).origin.path().filter(|_| server.scope != Scope::Direct);
        let file = config.map(|path| redactor.mask(&lock.name_of(path, self.host)));
        let mut observed =
            Observed::new(id, server, file, profiles.get(id.0).map_or(&[], Vec::as_slice), redactor);
        let project = server.project.as_ref().filter(|_| matches!(server.scope, Scope::User | Scope::System));
        observed.project = project.map(|folder| redactor.mask(&lock.name_of(folder, self.host)));
        // A model's silence says nothing about the listing.
        let mut gaps =
            self.setup.gaps.iter().filter(|gap| gap.server == Some(id) && gap.cause != Cause::Inconclusive);
        observed.is_whole = !gaps.any(|gap| gap.kind == GapKind::Failed || gap.cause == Cause::EmptyCatalog);
        observed
    }

    /// The server and its pin, if it has a lockfile.
    pub(crate) fn pin_of<'o>(
        &'o self,
        id: ServerId,
        profiles: &'o [Vec<Profile>],
        redactor: &'o Redactor,
    ) -> Option<(Observed<'o>, Option<&'o Pin>)> {
        let look_up = |lock: &'o Lock| {
            let now = self.observe(id, lock, profiles, redactor);
            let pin = lock.content.find(&now);
            (now, pin)
        };
        let own = self.records.lockfile_of(self.setup.server(id).scope).map(look_up);
        // A namesake among the user's servers is another server.
        let personal = || {
            self.records
                .user
                .as_ref()
                .map(look_up)
                .filter(|(now, pin)| pin.is_some_and(|pin| pin.file == now.file))
        };
        if own.as_ref().is_some_and(|(_, pin)| pin.is_some()) { own } else { personal().or(own) }
    }

    /// For each name that has a pin, whether `findings` leave its definitions as they were pinned.
    pub(crate) fn as_pinned(&self, findings: &[Finding]) -> HashMap<String, bool> {
        let redactor = Redactor::new(&[]);
        let pinned = self
            .setup
            .servers()
            .filter(|(id, _)| self.pin_of(*id, &[], &redactor).is_some_and(|(_, pin)| pin.is_some()));
        let mut names: HashMap<_, _> = pinned.map(|(_, server)| (server.name.clone(), true)).collect();
        let drifted =
            findings.iter().filter(|finding| finding.drift.is_some()).filter_map(|finding| finding.server);
        names.extend(drifted.map(|id| (self.setup.server(id).name.clone(), false)));
        names
    }

    /// The static rules and the policy's lists, and drift unless `pinned` is `None`.
    pub(crate) fn judge(&mut self, pinned: Option<MustBePinned>) -> Judged {
        let mcpwarrant_rules::Judgement { mut findings, profiles } =
            mcpwarrant_rules::check(&self.setup, &self.advisories);

        crate::opinion::drop_repeats(&mut self.read.findings, &findings);
        findings.append(&mut self.read.findings);
        self.read.relocate(&mut findings, &self.setup);
        findings.extend(
            self.setup.servers().filter_map(|(id, server)| Some(self.records.denial(server)?.server(id))),
        );
        if let Some(pinned) = pinned.filter(|_| self.records.lockfiles().next().is_some()) {
            self.digest_programs(false);
            findings.extend(self.drift(&findings, &profiles, pinned));
        }
        publish::identify(&mut findings, &self.setup, self.host);

        let Some(policy) = &self.records.policy else { return Judged { findings, profiles, lowered: 0 } };
        self.setup.gaps.extend(crate::guard::credit::idle_rules(
            &policy.content,
            &self.setup,
            self.selection.is_narrowed() || self.selection.owner.is_some(),
        ));
        let coverage = Coverage {
            setup: &self.setup,
            is_narrowed: self.selection.is_narrowed()
                || self.setup.gaps.iter().any(|gap| gap.server.is_none() && gap.kind == GapKind::Failed),
            rules: &crate::rules().collect::<Vec<_>>(),
        };
        let mut stale = policy.content.stale(&findings, &coverage, policy.source, today());
        publish::identify(&mut stale, &self.setup, self.host);
        let may_excuse = |finding: &Finding| policy.may_excuse(self.setup.scope_of(finding));
        policy.content.accept(&mut findings, today(), may_excuse);
        findings.extend(stale);
        let lowered = policy.content.rate(&mut findings, may_excuse);
        Judged { findings, profiles, lowered }
    }

    /// For findings that no scan would have, and that say nothing about its exceptions.
    pub(crate) fn under_policy(&self, mut findings: Vec<Finding>) -> Judged {
        publish::identify(&mut findings, &self.setup, self.host);
        let lowered = self.records.policy.as_ref().map_or(0, |policy| {
            let may_excuse = |finding: &Finding| policy.may_excuse(self.setup.scope_of(finding));
            policy.content.accept(&mut findings, today(), may_excuse);
            policy.content.rate(&mut findings, may_excuse)
        });
        Judged { findings, lowered, ..Judged::default() }
    }

    fn lapse(&self, pin: &Pin, now: &Observed<'_>, drift: &[Finding]) -> Option<Finding> {
        let approval = pin.approval.as_ref()?;
        let changed = drift.first().map(|finding| match finding.rule.id {
            RuleId::CATALOG_DRIFT => "its catalog has changed",
            RuleId::SCOPE_DRIFT => "its scopes have changed",
            _ => "its launch has changed",
        });
        let scopes = crate::review::access::scopes(now.server, self).map(|(scopes, _)| scopes);
        let lost_prompts = (now.server.is_unprompted() && !approval.unprompted)
            .then_some("its calls are now approved automatically");
        let why = changed.or(lost_prompts).or_else(|| pin.lapse(scopes.as_deref(), today()))?;
        let message = format!("the approval of `{}`, of {}, has lapsed: {why}", now.name, approval.reviewed);
        Some(mcpwarrant_policy::LAPSED.finding(now.server.place, message).evidence(why).server(now.id))
    }

    fn drift(&self, judged: &[Finding], profiles: &[Vec<Profile>], pinned: MustBePinned) -> Vec<Finding> {
        let redactor = secrets_worth_hiding(&self.setup.secrets);
        let mut by_server: HashMap<_, Vec<_>> = HashMap::new();
        judged.iter().for_each(|finding| by_server.entry(finding.server).or_default().push(finding));
        let of_server = |(id, server): (ServerId, &Server)| {
            // With `--lockfile`, a scan holds the user's own servers against a file that is not meant for them.
            let is_expected = pinned == MustBePinned::All
                || server.scope == Scope::Project
                || (server.scope != Scope::Direct && self.records.user.is_some());
            match self.pin_of(id, profiles, &redactor) {
                Some((now, Some(pin))) => {
                    let mut drift = mcpwarrant_policy::drift(
                        pin,
                        &now,
                        by_server.get(&Some(id)).map_or(&[], Vec::as_slice),
                    );
                    drift.extend(self.lapse(pin, &now, &drift));
                    drift
                }
                Some((now, None))
                    if is_expected && !matches!(server.connection, Connection::Described(_)) =>
                {
                    vec![mcpwarrant_policy::not_pinned(&now)]
                }
                _ => Vec::new(),
            }
        };
        let is_comparable = |server: &Server| {
            !server.disabled && !server.code.as_ref().is_some_and(|code| code.gives_catalog)
        };
        self.setup.servers().filter(|(_, server)| is_comparable(server)).flat_map(of_server).collect()
    }
}
