//! `scan --since`: judges the same files as a git revision had them, and keeps what is new.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mcpwarrant_clients::Host;
use mcpwarrant_document::limits;
use mcpwarrant_model::{Cause, Finding, Gap, Origin, Redactor, Server};

use crate::error::Error;
use crate::facts::listing::Listings;
use crate::facts::{Facts, code, pins};
use crate::judge::{Judged, MustBePinned, judge};
use crate::records::Lock;
use crate::selection::{Choice, Owner, Selection};
use crate::target::Target;

pub(crate) struct Revision<'a> {
    name: &'a str,
    commit: String,
    repository: PathBuf,
}

impl<'a> Revision<'a> {
    pub(crate) fn find(name: &'a str, host: &Host) -> Result<Self, Error> {
        let repository = host.project_root().to_owned();
        if !repository.join(".git").exists() {
            return Err(Error::usage("--since needs the working directory to be in a git repository"));
        }
        let found = git(
            &repository,
            &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")],
            "",
        );
        let commit = found.map_err(|why| {
            Error::usage(&format!(
                "--since: git cannot find `{name}` ({why}). A shallow clone has to fetch it first"
            ))
        })?;
        Ok(Self { name, commit: String::from_utf8_lossy(&commit).trim().to_owned(), repository })
    }

    /// Returns the revision's name, and how many findings it had already.
    pub(crate) fn keep_new(
        &self,
        judged: &mut Judged,
        now: &Facts<'_>,
        listings: &Listings,
        osv: &[PathBuf],
    ) -> Result<(String, usize), Error> {
        let programs = now.setup.servers.iter().filter(|server| server.program.is_some());
        let programs = programs
            .filter_map(|server| Some(mcpwarrant_clients::local_program(server, &now.setup, now.host)?.1));
        let mut host = now.host.clone();
        let lockfile = Lock::path(Owner::Project, &now.selection.lockfile, now.host);
        for path in now.inputs().map(Path::to_owned).chain(programs).chain(lockfile) {
            // The user's own files are in no revision, and count as unchanged.
            let is_named = |target: &Target| matches!(target, Target::Path(named) if path.starts_with(now.host.absolute(named)));
            match path.strip_prefix(&self.repository) {
                Ok(relative) => drop(host.past.insert(path.clone(), self.read(relative)?)),
                Err(_)
                    if now.selection.targets.iter().any(is_named)
                        || now
                            .selection
                            .reading
                            .paths
                            .iter()
                            .any(|top| path.starts_with(now.host.absolute(top))) =>
                {
                    drop(host.past.insert(path.clone(), None))
                }
                Err(_) => {}
            }
        }

        // A package that is named on the command line is in no revision.
        let reading = crate::selection::Reading { packages: false, ..now.selection.reading.clone() };
        let whole = Selection { unconfined: None, reading, ..now.selection.clone() };
        let bare = Selection { policy: Choice::None, lockfile: Choice::None, ..whole.clone() };
        // The change under review may be the one that mends the policy or the lockfile.
        let then = Facts::read(&whole, osv, &host).or_else(|_| Facts::read(&bare, osv, &host))?;
        let then = pins::add(code::add(listings.reuse_for(then, now, starts_alike), osv)?, false);
        let earlier = judge(&then, Some(MustBePinned::Configured)).findings;
        let vouched = as_pinned(&then, &earlier);
        if let Some(lock) = then.records.shared.as_ref().filter(|_| now.records.shared.is_none()) {
            let reason = format!("drift: the lockfile that {} had is deleted", self.name);
            judged.gaps.push(Gap::skipped(Cause::NothingFound, reason).in_file(&lock.path));
        }

        let key =
            |finding: &Finding| (finding.fingerprint.clone(), finding.severity, finding.accepted.is_some());
        let earlier: HashSet<_> = earlier.iter().map(key).collect();
        // Git cannot tell when a live server changed. Only the lockfile of that time can.
        let is_undated = |finding: &Finding| {
            let live =
                finding.server.map(|id| now.setup.server(id)).filter(|server| server.transport().is_some());
            let has_drifted =
                finding.drift.is_some() || finding.changes.iter().any(|change| change.field == "release");
            let origin = &now.setup.source(finding.place.source).origin;
            *origin == Origin::Arguments
                || live.is_some_and(|server| match vouched.get(&server.name) {
                    Some(true) => has_drifted,
                    Some(false) => has_drifted || *origin == Origin::Live,
                    None => has_drifted || finding.is_poisoning(),
                })
        };
        let before = judged.findings.len();
        judged.findings.retain(|finding| is_undated(finding) || !earlier.contains(&key(finding)));
        Ok((self.name.to_owned(), before - judged.findings.len()))
    }

    /// `None` if the revision has no such file.
    fn read(&self, relative: &Path) -> Result<Option<Vec<u8>>, Error> {
        let path = Vec::from_iter(relative.iter().map(|part| part.to_string_lossy())).join("/");
        let ask = |mode: &str| {
            let answer = git(
                &self.repository,
                &["cat-file", mode, "--follow-symlinks"],
                &format!("{}:{path}\n", self.commit),
            );
            answer.map_err(|why| Error::usage(&format!("--since: git cannot read {path}: {why}")))
        };
        let header =
            if path.contains('\n') { Vec::new() } else { ask("--batch-check=%(objecttype) %(objectsize)")? };
        let size =
            String::from_utf8_lossy(&header).strip_prefix("blob ").and_then(|size| size.trim().parse().ok());
        let Some(size) = size.filter(|size| *size <= limits::BYTES) else { return Ok(None) };
        Ok(ask("--batch=")?.get(1..=size).map(<[u8]>::to_vec))
    }
}

/// A server that is named on the command line is in no revision.
fn starts_alike(then: &Server, now: &Server) -> bool {
    let texts = |server: &Server| {
        let settings = server.connection.settings().iter().flat_map(|set| [&set.name, &set.value.text]);
        server.connection.words().iter().map(|word| &word.text).chain(settings).cloned().collect::<Vec<_>>()
    };
    now.scope != mcpwarrant_model::Scope::Direct && !then.disabled && texts(then) == texts(now)
}

/// The repository may be a stranger's, so git is kept from fetching, which could run its commands.
fn git(repository: &Path, arguments: &[&str], input: &str) -> Result<Vec<u8>, String> {
    let mut command = Command::new("git");
    command
        .args(["-c", "protocol.allow=never"])
        .args(arguments)
        .current_dir(repository)
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_ALLOW_PROTOCOL", "");
    let run = |command: &mut Command| {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // If git has already given up, its own message says why.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    };
    let output = run(&mut command).map_err(|error| format!("cannot start git: {error}"))?;
    let why = || {
        String::from_utf8_lossy(&output.stderr)
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("fatal: ")
            .to_owned()
    };
    if output.status.success() { Ok(output.stdout) } else { Err(why()) }
}

/// For each name that has a pin, whether `findings` leave its definitions as they were pinned.
fn as_pinned(facts: &Facts<'_>, findings: &[Finding]) -> HashMap<String, bool> {
    let redactor = Redactor::new(&[]);
    let pinned = facts
        .setup
        .servers()
        .filter(|(id, _)| facts.pin_of(*id, &[], &redactor).is_some_and(|(_, pin)| pin.is_some()));
    let mut names: HashMap<_, _> = pinned.map(|(_, server)| (server.name.clone(), true)).collect();
    let drifted =
        findings.iter().filter(|finding| finding.drift.is_some()).filter_map(|finding| finding.server);
    names.extend(drifted.map(|id| (facts.setup.server(id).name.clone(), false)));
    names
}
