//! `scan --since` also scans the files as they were in a git revision, and keeps only the findings that are new.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::limits;
use mcpwarrant_model::{Cause, Finding, Gap, Origin, Redactor, Server};

use crate::facts::listing::Listings;
use crate::facts::{Facts, code, pins};
use crate::git;
use crate::judge::{Judged, MustBePinned, judge};
use crate::records::LoadedLockfile;
use crate::selection::{Choice, CodeSelection, Owner, Selection};
use crate::target::Target;

pub(crate) struct Revision<'a> {
    name: &'a str,
    commit: String,
    repository: PathBuf,
}

impl<'a> Revision<'a> {
    pub(crate) fn find(name: &'a str, host: &Host) -> Result<Self> {
        let repository = host.project_root().to_owned();
        ensure!(
            repository.join(".git").exists(),
            "--since needs the working directory to be in a git repository"
        );
        let arguments = ["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")];
        let commit = git::run(&repository, &arguments, "").map_err(|why| {
            anyhow!("--since: git cannot find `{name}` ({why:#}). A shallow clone has to fetch it first")
        })?;
        Ok(Self { name, commit: String::from_utf8_lossy(&commit).trim().to_owned(), repository })
    }

    /// Removes the findings that the revision already had. Returns the revision's name and how many were removed.
    pub(crate) fn keep_new(
        &self,
        judged: &mut Judged,
        now: &Facts<'_>,
        listings: &Listings,
    ) -> Result<(String, usize)> {
        let programs = now.setup.servers.iter().filter(|server| server.program.is_some());
        let programs = programs
            .filter_map(|server| Some(mcpwarrant_clients::local_program(server, &now.setup, now.host)?.1));
        let mut host = now.host.clone();
        let lockfile = LoadedLockfile::path(Owner::Project, &now.selection.lockfile, now.host);
        let targets = now.selection.targets.iter().filter_map(|target| match target {
            Target::Path(path) => Some(path),
            _ => None,
        });
        let named: Vec<_> =
            targets.chain(&now.selection.code.paths).map(|path| host.absolute(path)).collect();
        for path in now.inputs().map(Path::to_owned).chain(programs).chain(lockfile) {
            // Outside the repository, a file that was named counts as new, and the user's own count as unchanged.
            if let Ok(relative) = path.strip_prefix(&self.repository) {
                host.past.insert(path.clone(), self.read(relative)?);
            } else if named.iter().any(|top| path.starts_with(top)) {
                host.past.insert(path, None);
            }
        }

        // A package that is named on the command line is in no revision.
        let code = CodeSelection { packages: false, ..now.selection.code.clone() };
        let whole = Selection { unconfined: None, code, ..now.selection.clone() };
        let without_records = Selection { policy: Choice::None, lockfile: Choice::None, ..whole.clone() };
        // The change under review may be the one that repairs the policy or the lockfile.
        let then = Facts::read(&whole, &host).or_else(|_| Facts::read(&without_records, &host))?;
        let then = pins::add(code::add(listings.reuse_for(then, now, starts_alike))?, false);
        let earlier = judge(&then, Some(MustBePinned::Configured)).findings;
        let matched_its_pin = as_pinned(&then, &earlier);
        if let Some(lock) = then.records.shared.as_ref().filter(|_| now.records.shared.is_none()) {
            let reason = format!("drift: the lockfile that {} had is deleted", self.name);
            judged.gaps.push(Gap::skipped(Cause::NothingFound, reason).in_file(&lock.path));
        }

        let key =
            |finding: &Finding| (finding.fingerprint.clone(), finding.severity, finding.accepted.is_some());
        let earlier: HashSet<_> = earlier.iter().map(key).collect();
        // Git does not record what a live server offered, so only that revision's lockfile can show that a finding is old.
        let may_be_new = |finding: &Finding| {
            let live =
                finding.server.map(|id| now.setup.server(id)).filter(|server| server.transport().is_some());
            let has_drifted =
                finding.drift.is_some() || finding.changes.iter().any(|change| change.field == "release");
            let origin = &now.setup.source(finding.place.source).origin;
            *origin == Origin::Arguments
                || live.is_some_and(|server| match matched_its_pin.get(&server.name) {
                    Some(true) => has_drifted,
                    Some(false) => has_drifted || *origin == Origin::Live,
                    None => has_drifted || finding.is_poisoning(),
                })
        };
        let before = judged.findings.len();
        judged.findings.retain(|finding| may_be_new(finding) || !earlier.contains(&key(finding)));
        Ok((self.name.to_owned(), before - judged.findings.len()))
    }

    /// Returns the file as the revision had it, or `None` if the revision has no such file.
    fn read(&self, relative: &Path) -> Result<Option<Vec<u8>>> {
        let path = Vec::from_iter(relative.iter().map(|part| part.to_string_lossy())).join("/");
        let ask = |mode: &str| {
            let request = format!("{}:{path}\n", self.commit);
            git::run(&self.repository, &["cat-file", mode, "--follow-symlinks"], &request)
                .with_context(|| format!("--since: git cannot read {path}"))
        };
        let header =
            if path.contains('\n') { Vec::new() } else { ask("--batch-check=%(objecttype) %(objectsize)")? };
        let size =
            String::from_utf8_lossy(&header).strip_prefix("blob ").and_then(|size| size.trim().parse().ok());
        let Some(size) = size.filter(|size| *size <= limits::BYTES) else { return Ok(None) };
        Ok(ask("--batch=")?.get(1..=size).map(<[u8]>::to_vec))
    }
}

/// Whether both entries start the same server. A server named on the command line is in no revision.
fn starts_alike(then: &Server, now: &Server) -> bool {
    let texts = |server: &Server| {
        let settings = server.connection.settings().iter().flat_map(|set| [&set.name, &set.value.text]);
        server.connection.words().iter().map(|word| &word.text).chain(settings).cloned().collect::<Vec<_>>()
    };
    now.scope != mcpwarrant_model::Scope::Direct && !then.disabled && texts(then) == texts(now)
}

/// Returns, for each server with a pin, whether `findings` show its definitions to be as they were pinned.
fn as_pinned(facts: &Facts<'_>, findings: &[Finding]) -> HashMap<String, bool> {
    let redactor = Redactor::new(&[]);
    let has_pin = |id| facts.pin_of(id, &[], &redactor).is_some_and(|(_, pin)| pin.is_some());
    let pinned = facts.setup.servers().filter(|(id, _)| has_pin(*id));
    let mut names: HashMap<_, _> = pinned.map(|(_, server)| (server.name.clone(), true)).collect();
    let drifted =
        findings.iter().filter(|finding| finding.drift.is_some()).filter_map(|finding| finding.server);
    names.extend(drifted.map(|id| (facts.setup.server(id).name.clone(), false)));
    names
}
