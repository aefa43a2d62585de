//! `scan --since`: judges the same files as a git revision had them, and keeps what is new.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mcpwarrant_document::limits;
use mcpwarrant_model::{Cause, Finding, Gap, Origin, Server};

use crate::examination::{Examination, Judged, MustBePinned};
use crate::records::Lock;
use crate::{Choice, Error, Host, Judging, Owner, Selection, Target};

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
        now: &mut Examination<'_>,
        judging: &Judging,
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
        let reading = crate::Reading { packages: false, ..now.selection.reading.clone() };
        let whole = Selection { unconfined: None, reading, ..now.selection.clone() };
        let bare = Selection { policy: Choice::None, lockfile: Choice::None, ..whole.clone() };
        // The change under review may be the one that mends the policy or the lockfile.
        let mut then = Examination::collect(&whole, &judging.advisories, &host)
            .or_else(|_| Examination::collect(&bare, &judging.advisories, &host))?;
        then.borrow_listings(now, starts_alike);
        then.read_code(&judging.advisories)?;
        let earlier = then.judge(Some(MustBePinned::Configured)).findings;
        let vouched = then.as_pinned(&earlier);
        if let Some(lock) = then.records.shared.as_ref().filter(|_| now.records.shared.is_none()) {
            let reason = format!("drift: the lockfile that {} had is deleted", self.name);
            now.setup.gaps.push(Gap::skipped(Cause::NothingFound, reason).in_file(&lock.path));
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
