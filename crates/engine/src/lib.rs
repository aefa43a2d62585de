//! Runs the stages of each job: collect, judge, publish. Nothing here prints.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod accept;
mod advisories;
mod cloaking;
mod code;
mod collect;
mod confine;
mod connect;
mod consent;
mod credentials;
mod doctor;
mod examination;
mod fix;
pub mod guard;
mod inspect;
mod installed;
mod login;
mod opinion;
mod pin;
mod probing;
mod processes;
mod publish;
mod records;
mod registries;
mod remote;
mod review;
mod rewrite;
pub mod run;
mod scan;
mod since;
mod single;
mod target;

use std::path::PathBuf;
use std::time::Duration;

use mcpwarrant_model::report::Preview;
use mcpwarrant_model::{RuleInfo, SafeText, Threshold};

pub use accept::Accepting;
pub use code::Reading;
pub use consent::Question;
pub use doctor::doctor;
pub use inspect::inspect;
pub use login::{ClientOptions, LoginOptions, login, logins, logout};
pub use mcpwarrant_clients::{Host, confine_reads};
use mcpwarrant_document::store;
pub use mcpwarrant_policy::{lockfile_schema, policy_schema};
pub use mcpwarrant_probe::evidence::schema as evidence_schema;
pub use mcpwarrant_probe::plan::schema as plan_schema;
pub use mcpwarrant_sandbox::{HostPattern, run_if_helper};
pub use mcpwarrant_wire::{LEGACY, MODERN};
pub use opinion::Model;
pub use pin::{Pinning, diff, pin};
pub use probing::{ProbeOptions, init as probe_init, probe, replay};
pub use records::LOCKFILE;
pub use review::{Approving, Reviewing, Stocktaking, approve, inventory, review};
pub use scan::{Action, scan};
pub use target::Target;

/// The exit code that a shell gives a process that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

/// Which servers a job is about, and how to reach them.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// None stands for this project's, the user's and the system's configs.
    pub targets: Vec<Target>,
    /// Keeps only the servers of these names.
    pub servers: Vec<String>,
    /// Names the server of a target that has no name of its own.
    pub name: Option<String>,
    /// The variable that holds a bearer token for a URL target.
    pub token_variable: Option<String>,
    /// Whose stored login to use.
    pub actor: Option<String>,
    /// Variables to pass on to a command or package target.
    pub forwarded: Vec<String>,
    pub reading: Reading,
    pub allow_empty: bool,
    pub connect: bool,
    /// Lists each live server again as other clients would.
    pub check_cloaking: bool,
    pub timeout: Duration,
    /// The servers that may run unconfined. An empty list stands for all.
    pub unconfined: Option<Vec<String>>,
    /// The hosts that a confined server may reach.
    pub allowed_hosts: Vec<HostPattern>,
    pub assume_yes: bool,
    pub policy: Choice,
    pub lockfile: Choice,
    /// The model to ask for a second opinion.
    pub judge: Option<Model>,
    /// Whose servers count when no target is named.
    pub owner: Option<Owner>,
}

impl Selection {
    fn actor(&self) -> &str {
        self.actor.as_deref().unwrap_or(credentials::USUAL_ACTOR)
    }
    fn may_run_unconfined(&self, server: &mcpwarrant_model::Server) -> bool {
        self.unconfined.as_ref().is_some_and(|names| names.is_empty() || names.contains(&server.name))
    }

    /// Whether there may be servers that the user has left out.
    fn is_narrowed(&self) -> bool {
        !self.targets.is_empty() || !self.servers.is_empty() || !self.reading.paths.is_empty()
    }
}

/// Which policy or lockfile to use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    /// The nearest, from the working directory up to the top of its repository.
    #[default]
    Nearest,
    Named(PathBuf),
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Project,
    User,
}

#[derive(Debug, Default)]
pub struct Judging {
    /// OSV files, folders and archives.
    pub advisories: Vec<PathBuf>,
    /// Overrides the policy's.
    pub fail_on: Option<Threshold>,
}

/// Whoever is running the job.
pub trait Operator {
    fn can_be_asked(&self) -> bool;

    fn agrees(&self, question: &Question) -> bool;

    /// Called with the servers that are still being listed, each time that one is done.
    fn waiting_for(&self, servers: &[&SafeText]);

    /// Called with each step of a long job, and with `None` at its end.
    fn working_on(&self, step: Option<&str>);

    fn tell(&self, line: &SafeText);

    /// Shows where to log in. The URL is all visible ASCII, and no secret.
    fn show_login(&self, url: &str, is_open_in_browser: bool);

    /// A line that was typed at the terminal, if one is waiting.
    fn typed_line(&self) -> Option<String>;

    /// Shows what `--fix` would change, and tells whether to go ahead.
    fn approves(&self, preview: &Preview) -> bool;
}

/// Why a job has no result at all. Anything less is a gap in its report.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Usage(SafeText),
    #[error("interrupted")]
    Interrupted,
    #[error("cannot wait for servers: {0}")]
    Runtime(#[from] std::io::Error),
}

impl Error {
    fn usage(message: &str) -> Self {
        Self::Usage(mcpwarrant_model::Redactor::new(&[]).clean(message))
    }
}

/// Every rule, by family.
pub fn rules() -> impl Iterator<Item = &'static RuleInfo> {
    let mut all: Vec<_> = mcpwarrant_rules::all()
        .chain(mcpwarrant_policy::RULES.iter().copied())
        .chain([&opinion::MODEL_OPINION])
        .chain(mcpwarrant_probe::rules())
        .chain(mcpwarrant_source::RULES.iter().copied())
        .collect();
    all.sort_by_key(|rule| rule.family.code);
    all.into_iter()
}

/// The rules that an id, a family's code or an OWASP entry stands for.
pub fn rules_named(name: &str) -> impl Iterator<Item = &'static RuleInfo> {
    let is = move |own: &&str| own.eq_ignore_ascii_case(name);
    rules().filter(move |rule| [rule.id.as_str(), rule.family.code].iter().chain(rule.owasp).any(is))
}

/// The value of the variable that `flag` names.
fn secret_in(variable: Option<&str>, flag: &str, host: &Host) -> Result<Option<String>, Error> {
    let value = |name: &str| match host.variable(name).map(str::trim).filter(|value| !value.is_empty()) {
        Some(value) => Ok(value.to_owned()),
        // What is no such name may well be the secret itself.
        None if name
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_') =>
        {
            Err(Error::usage(&format!("{flag} names `{name}`, which is not set")))
        }
        None => {
            Err(Error::usage(&format!("{flag} takes the name of a variable that is set, never its value")))
        }
    };
    variable.map(value).transpose()
}

fn save(path: &std::path::Path, bytes: &[u8], access: store::Access, host: &Host) -> Result<(), Error> {
    store::write(path, bytes, access)
        .map_err(|error| Error::usage(&format!("cannot write {}: {error}", records::shown(path, host))))
}

fn today() -> jiff::civil::Date {
    jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date()
}
