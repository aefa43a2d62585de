//! Finds and reads the policy and the lockfiles. The run ends with an error if one of them cannot be used.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use mcpwarrant_clients::Host;
use mcpwarrant_document::path::relative_to;
use mcpwarrant_model::{Finding, Origin, Scope, Server, Setup, Source, SourceId};
use mcpwarrant_policy::{Answers, Fault, Lockfile, Policy};

use crate::files::shown;
use crate::selection::{Choice, Owner, Selection};

pub(crate) const POLICY: &str = "mcpwarrant.toml";
pub(crate) const LOCKFILE: &str = "mcpwarrant.lock";

#[derive(Default)]
pub(crate) struct Records {
    pub policy: Option<PolicyFile>,
    /// The project's lockfile, or the one named with `--lockfile`.
    pub shared: Option<LoadedLockfile>,
    pub user: Option<LoadedLockfile>,
    /// Whether `shared` was named with `--lockfile`, in which case it applies to every server.
    is_named: bool,
}

pub(crate) struct PolicyFile {
    pub path: PathBuf,
    pub source: SourceId,
    pub content: Policy,
    /// Whether it was found in a project, which may be a stranger's.
    is_of_project: bool,
}

impl PolicyFile {
    /// A project's policy cannot accept findings about the user's own servers.
    pub(crate) fn may_excuse(&self, scope: Scope) -> bool {
        !self.is_of_project || !is_personal(scope)
    }
}

pub(crate) struct LoadedLockfile {
    pub path: PathBuf,
    pub content: Lockfile,
    is_personal: bool,
    project_root: PathBuf,
}

impl Records {
    pub(crate) fn load(selection: &Selection, setup: &mut Setup, host: &Host) -> Result<Self> {
        let mut policy = None;
        if let Some(path) = policy_path(selection, host)
            && let Some(text) = read(&path, &selection.policy, host)?
        {
            let content = parse_policy(&text, &path, host)?;
            let is_of_project = is_of_project(&path, &selection.policy, host);
            let personal = || setup.servers.iter().filter(|server| is_personal(server.scope));
            let corrections = content.corrections().filter(|correction| {
                !is_of_project || personal().all(|server| server.name != correction.server)
            });
            setup.corrections = corrections.cloned().collect();
            let source = setup.add_source(Source { origin: Origin::File(path.clone()), text, root: None });
            policy = Some(PolicyFile { path, source, content, is_of_project });
        }

        let is_named = matches!(selection.lockfile, Choice::Named(_));
        let open = |owner| LoadedLockfile::open(owner, &selection.lockfile, host);
        let is_wanted = |owner| selection.owner.is_none_or(|wanted| wanted == owner);
        let shared = if is_named || is_wanted(Owner::Project) { open(Owner::Project)? } else { None };
        let user = if !is_named && is_wanted(Owner::User) { open(Owner::User)? } else { None };
        Ok(Self { policy, shared, user, is_named })
    }

    pub(crate) fn lockfiles(&self) -> impl Iterator<Item = &LoadedLockfile> {
        self.shared.iter().chain(&self.user)
    }

    /// Returns the lockfile for servers of `scope`. A project's may be a stranger's, so it never covers the user's own.
    pub(crate) fn lockfile_of(&self, scope: Scope) -> Option<&LoadedLockfile> {
        match scope {
            Scope::User | Scope::System if !self.is_named => self.user.as_ref(),
            Scope::Direct => self.lockfiles().next(),
            _ => self.shared.as_ref(),
        }
    }

    /// Makes `lock` the only lockfile, which then applies to every server.
    pub(crate) fn use_only(&mut self, lock: LoadedLockfile) {
        (self.shared, self.user, self.is_named) = (Some(lock), None, true);
    }

    pub(crate) fn answers(&self, server: &Server) -> Option<&Answers> {
        let policy = self.policy.as_ref().filter(|policy| policy.may_excuse(server.scope))?;
        policy.content.servers.get(&server.name)
    }

    pub(crate) fn denial(&self, server: &Server) -> Option<Finding> {
        self.policy.as_ref()?.content.denial(server)
    }
}

impl LoadedLockfile {
    pub(crate) fn path(owner: Owner, choice: &Choice, host: &Host) -> Option<PathBuf> {
        match (owner, choice) {
            (Owner::User, Choice::Nearest) => Some(host.own_folder()?.join(LOCKFILE)),
            _ => chosen(choice, LOCKFILE, host),
        }
    }

    fn open(owner: Owner, choice: &Choice, host: &Host) -> Result<Option<Self>> {
        let Some(path) = Self::path(owner, choice, host) else { return Ok(None) };
        read(&path, choice, host)?.map(|text| Self::parse(&text, path, owner, host)).transpose()
    }

    /// Reads the lockfile at `path`, or returns an empty one if it does not exist yet.
    pub(crate) fn open_or_new(path: PathBuf, owner: Owner, host: &Host) -> Result<Self> {
        match read(&path, &Choice::Nearest, host)? {
            Some(text) => Self::parse(&text, path, owner, host),
            None => Ok(Self::new(path, Lockfile::default(), owner, host)),
        }
    }

    fn parse(text: &str, path: PathBuf, owner: Owner, host: &Host) -> Result<Self> {
        let advice = ". Restore it from version control, or delete it and pin again";
        let content = Lockfile::parse(text).map_err(|mut fault| {
            fault.message += if fault.message.contains("damaged") { advice } else { "" };
            unusable(&path, &fault, host)
        })?;
        Ok(Self::new(path, content, owner, host))
    }

    fn new(path: PathBuf, content: Lockfile, owner: Owner, host: &Host) -> Self {
        Self {
            path,
            content,
            is_personal: owner == Owner::User,
            project_root: host.project_root().to_owned(),
        }
    }

    /// Returns an empty lockfile that names files as this one does.
    pub(crate) fn without_content(&self) -> Self {
        Self {
            path: self.path.clone(),
            content: Lockfile::default(),
            project_root: self.project_root.clone(),
            ..*self
        }
    }

    /// Returns the file that this lockfile records as `name`.
    pub(crate) fn path_of(&self, name: &str, host: &Host) -> PathBuf {
        let in_home = name.strip_prefix("~/").and_then(|below| Some(host.home.as_ref()?.join(below)));
        let beside = self.path.with_file_name(name);
        in_home.unwrap_or_else(|| if beside.exists() { beside } else { self.project_root.join(name) })
    }

    /// Returns the name under which this lockfile records `config`. It is the same on a teammate's machine.
    pub(crate) fn name_of(&self, config: &Path, host: &Host) -> String {
        let (below, root) = (|base| relative_to(base, config), &*self.project_root);
        let own_folder = self.path.parent().filter(|folder| folder.starts_with(root));
        let in_project = own_folder.into_iter().chain([root]).filter(|_| !self.is_personal).find_map(below);
        let in_home = || Some(format!("~/{}", below(host.home.as_deref()?)?));
        let last = if self.is_personal { config.as_os_str() } else { config.file_name().unwrap_or_default() };
        in_project.or_else(in_home).unwrap_or_else(|| last.to_string_lossy().into_owned())
    }
}

/// Returns where the policy is, or where it would be written.
pub(crate) fn policy_path(selection: &Selection, host: &Host) -> Option<PathBuf> {
    chosen(&selection.policy, POLICY, host)
}

/// Whether servers of `scope` belong to the user or the machine, rather than to a project or the command line.
pub(crate) fn is_personal(scope: Scope) -> bool {
    matches!(scope, Scope::User | Scope::System)
}

pub(crate) fn is_of_project(path: &Path, choice: &Choice, host: &Host) -> bool {
    *choice == Choice::Nearest && path.parent() != host.home.as_deref()
}

/// Refuses a project's file that links out of the project, since it could point at one of the user's own files.
pub(crate) fn check_writable(path: &Path, choice: &Choice, host: &Host) -> Result<()> {
    let is_outside = path.exists() && !mcpwarrant_clients::resolves_inside(path, host.project_root());
    if is_of_project(path, choice, host) && path.is_symlink() && is_outside {
        bail!(
            "{} is a link out of the project: to write there, name it with --lockfile or --policy",
            shown(path, host)
        );
    }
    Ok(())
}

pub(crate) fn parse_policy(text: &str, path: &Path, host: &Host) -> Result<Policy> {
    Policy::parse(text, &mcpwarrant_rules::all().collect::<Vec<_>>())
        .map_err(|fault| unusable(path, &fault, host))
}

fn chosen(choice: &Choice, name: &str, host: &Host) -> Option<PathBuf> {
    match choice {
        Choice::Named(path) => Some(host.absolute(path)),
        Choice::None => None,
        Choice::Nearest => {
            let top = host.project_root();
            let folders = host.cwd.ancestors().take_while(|folder| folder.starts_with(top));
            let mut paths = folders.map(|folder| folder.join(name));
            Some(paths.find(|path| path.symlink_metadata().is_ok()).unwrap_or_else(|| top.join(name)))
        }
    }
}

/// Reads a policy or a lockfile. A missing file is `None`, unless the user named it.
fn read(path: &Path, choice: &Choice, host: &Host) -> Result<Option<String>> {
    let bytes = match (host.past.get(path), choice) {
        (Some(past), _) => return Ok(past.as_deref().map(mcpwarrant_document::text_of)),
        (None, Choice::Named(_)) => mcpwarrant_clients::read_any(path),
        (None, _)
            if path.symlink_metadata().is_err()
                || !path.parent().is_some_and(mcpwarrant_clients::is_readable) =>
        {
            return Ok(None);
        }
        (None, _) => mcpwarrant_clients::read_regular(path),
    };
    let bytes = bytes.map_err(|gap| anyhow!("{}: {}", shown(path, host), gap.reason))?;
    Ok(Some(mcpwarrant_document::text_of(&bytes)))
}

fn unusable(path: &Path, fault: &Fault, host: &Host) -> anyhow::Error {
    anyhow!("{}, line {}: {}", shown(path, host), fault.line, fault.message)
}

/// The date in UTC, against which exceptions and approvals expire.
pub(crate) fn today() -> jiff::civil::Date {
    jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date()
}
