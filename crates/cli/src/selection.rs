//! Says which servers a command is about and how it may reach them. The shared flags are resolved into this once.

use std::path::PathBuf;
use std::time::Duration;

use mcpwarrant_model::{Connection, Server};
use mcpwarrant_sandbox::HostPattern;
use url::Url;

use crate::target::Target;

/// The name of a login that was stored without `--as`.
pub(crate) const DEFAULT_ACTOR: &str = "default";

#[derive(Clone, Debug, Default)]
pub(crate) struct Selection {
    /// If this is empty, the configs of the project, the user and the system are read.
    pub targets: Vec<Target>,
    /// Keeps only the servers and extensions of these names.
    pub servers: Vec<String>,
    /// Names the server of a target that has no name of its own.
    pub name: Option<String>,
    /// The variable that holds a bearer token for a URL target.
    pub token_variable: Option<String>,
    /// The name of the stored login to use.
    pub actor: Option<String>,
    /// Variables to pass on to a command or package target.
    pub forwarded: Vec<String>,
    pub code: CodeSelection,
    /// OSV files, folders and archives to read in addition to the built-in advisories.
    pub advisories: Vec<PathBuf>,
    /// Whether to read skills, hooks and other extensions too.
    pub extensions: bool,
    pub allow_empty: bool,
    pub connect: bool,
    /// Lists each live server again as other clients would.
    pub check_cloaking: bool,
    pub timeout: Duration,
    /// The servers that may run without a sandbox. An empty list means all of them.
    pub unconfined: Option<Vec<String>>,
    /// The hosts that a confined server may reach.
    pub allowed_hosts: Vec<HostPattern>,
    pub assume_yes: bool,
    pub policy: Choice,
    pub lockfile: Choice,
    /// The model to ask for a second opinion.
    pub judge: Option<Model>,
    /// Whose servers to keep when no target is named.
    pub owner: Option<Owner>,
}

impl Selection {
    pub(crate) fn actor(&self) -> &str {
        self.actor.as_deref().unwrap_or(DEFAULT_ACTOR)
    }
    pub(crate) fn may_run_unconfined(&self, server: &Server) -> bool {
        self.unconfined.as_ref().is_some_and(|names| names.is_empty() || names.contains(&server.name))
    }

    /// Whether `server` was named as a package, such as `npm:notes`.
    pub(crate) fn names_package(&self, server: &Server) -> bool {
        let Connection::Command(command) = &server.connection else { return false };
        self.targets.contains(&Target::Package(command.words.iter().map(|word| word.text.clone()).collect()))
    }

    /// Whether the user chose particular servers, rather than all that are configured.
    pub(crate) fn is_narrowed(&self) -> bool {
        !self.targets.is_empty() || !self.servers.is_empty() || !self.code.paths.is_empty()
    }
}

/// Which policy or lockfile to use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Choice {
    /// The nearest file, searching from the working directory up to the top of its repository.
    #[default]
    Nearest,
    Named(PathBuf),
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Project,
    User,
}

/// Which source code to read.
#[derive(Clone, Debug, Default)]
pub(crate) struct CodeSelection {
    pub paths: Vec<PathBuf>,
    /// Whether to read the code of each package target.
    pub packages: bool,
    /// Whether to read tests, examples and vendored code too.
    pub all_files: bool,
}

/// A model behind an OpenAI-compatible endpoint.
#[derive(Clone, Debug)]
pub(crate) struct Model {
    pub url: Url,
    pub name: String,
    /// The variable that holds its key.
    pub token_variable: Option<String>,
}
