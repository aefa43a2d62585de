//! Finds and reads the policy and the lockfiles. One that cannot be used ends the run.

use std::path::{Path, PathBuf};

use mcpwarrant_clients::Host;
use mcpwarrant_model::{Finding, Origin, Scope, Server, Setup, Source, SourceId};
use mcpwarrant_policy::{Answers, Fault, Lockfile, Policy};

use crate::error::Error;
use crate::files::shown;
use crate::selection::{Choice, Owner, Selection};

const POLICY: &str = "mcpwarrant.toml";
pub(crate) const LOCKFILE: &str = "mcpwarrant.lock";

#[derive(Default)]
pub(crate) struct Records {
    pub policy: Option<PolicyFile>,
    /// The project's, or the one that was named.
    pub shared: Option<Lock>,
    pub(crate) user: Option<Lock>,
    /// Whether `shared` was named, and so is for every server.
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
    /// A project cannot excuse anything about the user's own servers.
    pub(crate) fn may_excuse(&self, scope: Scope) -> bool {
        !self.is_of_project || matches!(scope, Scope::Project | Scope::Direct)
    }
}

pub(crate) struct Lock {
    pub path: PathBuf,
    pub content: Lockfile,
    is_personal: bool,
}

impl Records {
    pub(crate) fn load(selection: &Selection, setup: &mut Setup, host: &Host) -> Result<Self, Error> {
        let mut policy = None;
        if let Some(path) = policy_path(selection, host)
            && let Some(text) = read(&path, &selection.policy, host)?
        {
            let content = parse_policy(&text, &path, host)?;
            let is_of_project = is_of_project(&path, &selection.policy, host);
            let is_personal = |name: &String| {
                setup
                    .servers
                    .iter()
                    .any(|server| server.name == *name && matches!(server.scope, Scope::User | Scope::System))
            };
            let corrections = content
                .corrections()
                .filter(|correction| !(is_of_project && is_personal(&correction.server)));
            setup.corrections = corrections.cloned().collect();
            let source = setup.add_source(Source { origin: Origin::File(path.clone()), text, root: None });
            policy = Some(PolicyFile { path, source, content, is_of_project });
        }

        let is_named = matches!(selection.lockfile, Choice::Named(_));
        let open = |owner| Lock::open(owner, &selection.lockfile, host);
        let is_wanted = |owner| selection.owner.is_none_or(|wanted| wanted == owner);
        let shared = if is_named || is_wanted(Owner::Project) { open(Owner::Project)? } else { None };
        let user = if !is_named && is_wanted(Owner::User) { open(Owner::User)? } else { None };
        Ok(Self { policy, shared, user, is_named })
    }

    pub(crate) fn lockfiles(&self) -> impl Iterator<Item = &Lock> {
        self.shared.iter().chain(&self.user)
    }

    /// A project's lockfile may be a stranger's, so it has no say about the user's own servers.
    pub(crate) fn lockfile_of(&self, scope: Scope) -> Option<&Lock> {
        match scope {
            Scope::User | Scope::System if !self.is_named => self.user.as_ref(),
            Scope::Direct => self.lockfiles().next(),
            _ => self.shared.as_ref(),
        }
    }

    /// Makes `lock` the one lockfile, for every server.
    pub(crate) fn use_only(&mut self, lock: Lock) {
        (self.shared, self.user, self.is_named) = (Some(lock), None, true);
    }

    pub(crate) fn answers(&self, server: &Server) -> Option<&Answers> {
        self.policy
            .as_ref()
            .filter(|policy| policy.may_excuse(server.scope))?
            .content
            .servers
            .get(&server.name)
    }

    pub(crate) fn denial(&self, server: &Server) -> Option<Finding> {
        self.policy.as_ref()?.content.denial(server)
    }
}

impl Lock {
    pub(crate) fn path(owner: Owner, choice: &Choice, host: &Host) -> Option<PathBuf> {
        match (owner, choice) {
            (Owner::User, Choice::Nearest) => Some(host.own_folder()?.join(LOCKFILE)),
            _ => chosen(choice, LOCKFILE, host),
        }
    }

    fn open(owner: Owner, choice: &Choice, host: &Host) -> Result<Option<Self>, Error> {
        let Some(path) = Self::path(owner, choice, host) else { return Ok(None) };
        read(&path, choice, host)?.map(|text| Self::parse(&text, path, owner, host)).transpose()
    }

    /// The file as it is now, or an empty one if there is none yet.
    pub(crate) fn open_or_new(path: PathBuf, owner: Owner, host: &Host) -> Result<Self, Error> {
        match read(&path, &Choice::Nearest, host)? {
            Some(text) => Self::parse(&text, path, owner, host),
            None => Ok(Self { path, content: Lockfile::default(), is_personal: owner == Owner::User }),
        }
    }

    fn parse(text: &str, path: PathBuf, owner: Owner, host: &Host) -> Result<Self, Error> {
        let advice = ". Restore it from version control, or delete it and pin again";
        let content = Lockfile::parse(text).map_err(|mut fault| {
            fault.message += if fault.message.contains("damaged") { advice } else { "" };
            unusable(&path, &fault, host)
        })?;
        Ok(Self { path, content, is_personal: owner == Owner::User })
    }

    /// How this lockfile names a config, so that it reads the same on a teammate's machine.
    pub(crate) fn name_of(&self, config: &Path, host: &Host) -> String {
        let below = |base: &Path| {
            Some(
                Vec::from_iter(config.strip_prefix(base).ok()?.iter().map(|part| part.to_string_lossy()))
                    .join("/"),
            )
        };
        let own_folder = self.path.parent().filter(|folder| folder.starts_with(host.project_root()));
        let in_project =
            own_folder.into_iter().chain([host.project_root()]).filter(|_| !self.is_personal).find_map(below);
        let in_home = || Some(format!("~/{}", below(host.home.as_deref()?)?));
        let last = if self.is_personal { config.as_os_str() } else { config.file_name().unwrap_or_default() };
        in_project.or_else(in_home).unwrap_or_else(|| last.to_string_lossy().into_owned())
    }
}

/// Where the policy is, or would be written.
pub(crate) fn policy_path(selection: &Selection, host: &Host) -> Option<PathBuf> {
    chosen(&selection.policy, POLICY, host)
}

pub(crate) fn is_of_project(path: &Path, choice: &Choice, host: &Host) -> bool {
    *choice == Choice::Nearest && path.parent() != host.home.as_deref()
}

/// A stranger's project could link its lockfile or policy to one of the user's own.
pub(crate) fn check_writable(path: &Path, choice: &Choice, host: &Host) -> Result<(), Error> {
    let is_outside = path.exists() && !mcpwarrant_clients::leads_into(path, host.project_root());
    if is_of_project(path, choice, host) && path.is_symlink() && is_outside {
        return Err(Error::usage(&format!(
            "{} is a link out of the project: name it with its flag to write there",
            shown(path, host)
        )));
    }
    Ok(())
}

pub(crate) fn parse_policy(text: &str, path: &Path, host: &Host) -> Result<Policy, Error> {
    Policy::parse(text, &mcpwarrant_rules::all().collect::<Vec<_>>())
        .map_err(|fault| unusable(path, &fault, host))
}

fn chosen(choice: &Choice, name: &str, host: &Host) -> Option<PathBuf> {
    match choice {
        Choice::Named(path) => Some(host.absolute(path)),
        Choice::None => None,
        Choice::Nearest => {
            let top = host.project_root();
            let mut paths = host
                .cwd
                .ancestors()
                .take_while(|folder| folder.starts_with(top))
                .map(|folder| folder.join(name));
            Some(paths.find(|path| path.symlink_metadata().is_ok()).unwrap_or_else(|| top.join(name)))
        }
    }
}

/// `None` if the file is not there, and nobody named it.
fn read(path: &Path, choice: &Choice, host: &Host) -> Result<Option<String>, Error> {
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
    let bytes = bytes.map_err(|gap| Error::usage(&format!("{}: {}", shown(path, host), gap.reason)))?;
    Ok(Some(mcpwarrant_document::text_of(&bytes)))
}

fn unusable(path: &Path, fault: &Fault, host: &Host) -> Error {
    Error::usage(&format!("{}, line {}: {}", shown(path, host), fault.line, fault.message))
}

/// The date in UTC, against which exceptions and approvals expire.
pub(crate) fn today() -> jiff::civil::Date {
    jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date()
}
