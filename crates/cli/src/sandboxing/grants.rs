//! Resolves the grants of a policy on this machine, and keeps the user's consent to those that reach outside a project.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::hex;
use mcpwarrant_guard::disk::{ApprovedTargets, remotes_of};
use mcpwarrant_model::sandbox::{HostGrant, PROJECT, SandboxGrant, SandboxProfile};
use mcpwarrant_sandbox::guarded::is_protected;
use sha2::{Digest, Sha256};

use crate::command_line::join_line;

/// One server's table in one policy.
#[derive(Clone)]
pub(crate) struct SandboxTable {
    pub server: String,
    pub policy: PathBuf,
    /// Whether others can have written the policy. Hosts then need consent too.
    pub is_shared: bool,
    /// The project of the policy. It is `None` for the user's own.
    project: Option<PathBuf>,
    /// Its working directory is where the client starts the server.
    pub host: Host,
}

pub(crate) struct Grants {
    /// Its paths are absolute, with their links resolved.
    pub in_force: SandboxProfile,
    /// The grants that lack the user's consent, resolved in the same way.
    pub waiting: Vec<SandboxGrant>,
}

/// Resolves the links in the part of `path` that exists.
pub(super) fn real(path: &Path) -> PathBuf {
    let with_rest =
        |above: &Path| Some(mcpwarrant_clients::real_path(above).ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().find_map(with_rest).map_or(path.to_owned(), |real| real.components().collect())
}

/// Whether `folder` is the home folder or lies above it.
pub(super) fn holds_home(folder: &Path, host: &Host) -> bool {
    folder.parent().is_none() || host.home.as_ref().is_some_and(|home| home.starts_with(folder))
}

impl SandboxTable {
    pub(crate) fn new(server: &str, policy: &Path, host: &Host) -> Self {
        let folder = real(policy.parent().unwrap_or(policy));
        let is_users = host.home.as_ref() == Some(&folder)
            || host.own_folder().is_some_and(|own| folder.starts_with(real(&own)));
        let there = Host { cwd: folder.clone(), ..host.clone() };
        let top = Some(there.project_root()).filter(|top| !holds_home(top, host)).unwrap_or(&folder);
        let project = (!is_users).then(|| top.to_owned());
        Self {
            server: server.to_owned(),
            policy: folder.join(policy.file_name().unwrap_or_default()),
            is_shared: project.as_ref().is_some_and(|project| !remotes_of(project).is_empty()),
            project,
            host: host.clone(),
        }
    }

    pub(crate) fn is_users(&self) -> bool {
        self.project.is_none()
    }

    fn folder(&self) -> &Path {
        self.policy.parent().unwrap_or(&self.policy)
    }

    /// Returns the folder for the server's private home folder and packages.
    pub(crate) fn private_folder(&self) -> Option<PathBuf> {
        let name = self.server.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
        let digest = Sha256::digest(format!("{}\0{}", self.policy.display(), self.server));
        Some(self.host.data_folder()?.join("servers").join(format!(
            "{}-{}",
            String::from_iter(name),
            hex(&digest[..8])
        )))
    }

    /// Returns the absolute form of a path of the profile. A client that starts in the home folder is in no project.
    fn absolute(&self, written: &str) -> Option<PathBuf> {
        let path = Path::new(written);
        let joined = match (path.strip_prefix("~"), path.strip_prefix(PROJECT)) {
            (Ok(rest), _) => self.host.home.as_ref()?.join(rest),
            (_, Ok(rest)) => {
                Some(self.host.project_root()).filter(|top| !holds_home(top, &self.host))?.join(rest)
            }
            _ => self.folder().join(path),
        };
        Some(self.host.absolute(&joined))
    }

    /// Spells an absolute path as the policy should, so that it holds on a teammate's machine too.
    pub(crate) fn spelling(&self, path: &Path) -> String {
        let below = |base: &Path, start: &str| {
            let rest = path.strip_prefix(base).ok()?.to_string_lossy();
            Some(match (start, &*rest) {
                (_, "") => start.to_owned(),
                (".", _) if !rest.starts_with(['~', '$']) => rest.into_owned(),
                _ => format!("{start}/{rest}"),
            })
        };
        let in_project = self.project.as_ref().and_then(|_| below(self.folder(), "."));
        in_project
            .or_else(|| below(self.host.home.as_ref()?, "~"))
            .unwrap_or_else(|| path.to_string_lossy().into_owned())
    }

    /// Returns `grant` with an absolute path, and whether it needs consent.
    fn resolve_one(&self, grant: SandboxGrant) -> Option<(SandboxGrant, bool)> {
        if let SandboxGrant::Host(_) = grant {
            return Some((grant, self.is_shared));
        }
        let written = self.absolute(&grant.value())?;
        let path = real(&written);
        let needs_consent = match &self.project {
            Some(project) => {
                path.strip_prefix(project).map_or(true, is_protected) || holds_home(&path, &self.host)
            }
            // A server or a project may have put a link in the place of the folder that the user meant.
            None => path != written,
        };
        Some((grant.with_path(path.to_string_lossy().into_owned()), needs_consent))
    }

    /// Describes `grant` for the user, with the place that it really opens if it goes through a link.
    pub(crate) fn describe(&self, grant: &SandboxGrant) -> String {
        let written = self.absolute(&grant.value()).filter(|_| !matches!(grant, SandboxGrant::Host(_)));
        let target = written.as_deref().map(real).filter(|target| Some(target) != written.as_ref());
        format!(
            "{grant}{}",
            target.map(|target| format!(", which is a link to `{}`", target.display())).unwrap_or_default()
        )
    }

    pub(crate) fn resolve(&self, profile: &SandboxProfile) -> Grants {
        let approved = self.approved_file().and_then(|file| ApprovedTargets::read(&file).ok());
        let approved = approved.map(|file| file.targets).unwrap_or_default();
        let in_force =
            SandboxProfile { memory_mb: profile.memory_mb, processes: profile.processes, ..<_>::default() };
        let mut grants = Grants { in_force, waiting: Vec::new() };
        for (grant, needs_consent) in profile.grants().filter_map(|grant| self.resolve_one(grant)) {
            if needs_consent && !approved.contains(&self.consent_to(&grant)) {
                grants.waiting.push(grant);
            } else {
                grants.in_force.add(grant);
            }
        }
        let always =
            approved.iter().filter_map(|target| target.strip_prefix(&self.always_reaches())?.parse().ok());
        always.for_each(|host| grants.in_force.add(SandboxGrant::Host(host)));
        grants
    }

    pub(crate) fn approved_file(&self) -> Option<PathBuf> {
        Some(ApprovedTargets::path_in(&self.host.own_folder()?))
    }

    // These sentences are kept in the user's `approved.json`, so their words are part of its format.
    fn consent_to(&self, grant: &SandboxGrant) -> String {
        format!("{} may let `{}` {grant}", self.policy.display(), self.server)
    }

    fn always_reaches(&self) -> String {
        format!("`{}` of {} may reach ", self.server, self.policy.display())
    }

    fn approve(&self, targets: Vec<String>) -> Result<()> {
        let file = self.approved_file().context("there is no home folder in which to keep your consent")?;
        if targets.is_empty() {
            Ok(())
        } else {
            ApprovedTargets::add(&file, &targets).map_err(|why| anyhow!(why))
        }
    }

    /// Records the user's consent to `grants`, which are written as in the policy or already resolved.
    pub(crate) fn consent(&self, grants: &[SandboxGrant]) -> Result<()> {
        let resolved = grants.iter().filter_map(|grant| self.resolve_one(grant.clone()));
        // A host is kept in any case, because a running guard takes a new one only with consent.
        let needed = resolved
            .filter(|(grant, needs_consent)| *needs_consent || matches!(grant, SandboxGrant::Host(_)));
        self.approve(needed.map(|(grant, _)| self.consent_to(&grant)).collect())
    }

    /// Lets the server reach `hosts`, whatever the policy says.
    pub(crate) fn allow_always(&self, hosts: &[HostGrant]) -> Result<()> {
        self.approve(hosts.iter().map(|host| format!("{}{host}", self.always_reaches())).collect())
    }

    /// Returns the command that adds `grants`. Without any, it is the command that asks for the missing consent.
    pub(crate) fn command_for(&self, grants: &[SandboxGrant]) -> String {
        let mut words = ["mcpwarrant", "guard", "grant", &self.server].map(str::to_owned).to_vec();
        words.extend(grants.iter().flat_map(|grant| [grant.names()[1].to_owned(), grant.value()]));
        words.extend(["--policy".to_owned(), self.policy.to_string_lossy().into_owned()]);
        words.extend(self.host.config_dir.iter().map(|folder| format!("--config-dir={}", folder.display())));
        join_line(&words).unwrap_or_default()
    }

    /// Says that `grant` is missing, and how to add it.
    pub(crate) fn refusal_of(&self, grant: &SandboxGrant, needs_restart: bool) -> String {
        let restart = if needs_restart { ", and restart the server" } else { "" };
        let command = self.command_for(std::slice::from_ref(grant));
        format!(
            "the sandbox did not let the server {grant}; if it should, the user can run `{command}`{restart}"
        )
    }
}
