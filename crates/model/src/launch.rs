//! Describes what a server's entry downloads, contacts and exposes, looking through wrappers such as `sh -c`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Word;

#[derive(Debug, Default)]
pub struct Launch {
    /// The outermost package comes first, so a bridge comes before the server that it wraps.
    pub packages: Vec<Package>,
    /// The server's URL, or a bridge's target.
    pub endpoints: Vec<Word>,
    /// The package indexes that replace the default one.
    pub registries: Vec<Word>,
    /// The downloads that are run as code, as in `curl URL | sh`.
    pub installers: Vec<Word>,
    /// The flags and variables that turn certificate checks off.
    pub unverified_tls: Vec<Word>,
    pub grants: Vec<Grant>,
    pub in_container: bool,
    /// Every command that is run, including wrappers, launchers and the commands in scripts.
    pub runs: Vec<Run>,
    /// The helper commands that the entry defines, and its alternative ways to start the server.
    pub beside: Vec<String>,
    /// The random-looking arguments, which may be secrets or identifiers. The lockfile stores only their digests.
    pub opaque: Vec<String>,
    /// A launcher flag that we do not know. The word that we took for the package may be this flag's value.
    pub unknown_flag: Option<Word>,
}

/// One command of a launch. `sh -c "node a.js"` has two.
#[derive(Debug)]
pub struct Run {
    /// The program and its first arguments.
    pub words: Vec<Word>,
    /// Whether the command does work of its own, instead of only launching a package, a URL or another command.
    pub is_own: bool,
}

/// The local script or program that is the server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// The program's name, as the entry writes it.
    pub name: String,
    pub digest: String,
}

impl Launch {
    /// Returns the outermost package that is downloaded.
    pub fn package(&self) -> Option<&Package> {
        self.packages.iter().find(|package| !package.extra)
    }
}

#[derive(Clone, Debug)]
pub struct Package {
    pub ecosystem: Ecosystem,
    /// The name as it is written, without a version, extras or a registry prefix.
    pub name: String,
    pub version: Option<String>,
    /// Whether `version` names one release and no other.
    pub pinned: bool,
    /// Whether the package is installed in addition to the server, as with `uvx --with`.
    pub extra: bool,
    /// The whole word that names the package, such as `some-server@1.4.2`.
    pub spec: Word,
    /// The release that an unpinned version resolved to when the server was started.
    pub ran: Option<String>,
    /// The folder of the project's own copy, if the launcher ran that instead of a release from a registry.
    pub own_copy: Option<std::path::PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ecosystem {
    Npm,
    Pypi,
    Oci,
    Jsr,
    Go,
    Nuget,
    Cargo,
    Maven,
    Git,
    Url,
    Smithery,
}

impl Ecosystem {
    /// Reads the names that OSV and the MCP registry use.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "npm" => Self::Npm,
            "pypi" => Self::Pypi,
            "oci" | "docker" => Self::Oci,
            "jsr" => Self::Jsr,
            "go" => Self::Go,
            "nuget" => Self::Nuget,
            "cargo" | "crates.io" => Self::Cargo,
            "maven" => Self::Maven,
            "mcpb" => Self::Url,
            _ => return None,
        })
    }

    /// Rewrites `spec`, which names the package `name`, to require exactly `version`. Aliases and extras are kept.
    pub fn pin(self, spec: &str, name: &str, version: &str) -> Option<String> {
        let is_plain = version.starts_with(|c: char| c.is_ascii_digit())
            && version.chars().all(|c| c.is_ascii_alphanumeric() || ".+-".contains(c));
        let spec = Some(spec).filter(|spec| is_plain && !spec.contains(['$', '%', '{', ';']))?;
        match self {
            Self::Npm => {
                let real = spec.find("npm:").map_or(0, |at| at + "npm:".len());
                spec[real..].starts_with(name).then(|| format!("{}{name}@{version}", &spec[..real]))
            }
            Self::Pypi => {
                let rest = spec.strip_prefix(name)?;
                let (extras, rest) = rest.split_at(rest.find(']').map_or(0, |at| at + 1));
                Some(format!("{name}{extras}{}{version}", if rest.starts_with('@') { "@" } else { "==" }))
            }
            _ => None,
        }
    }

    /// Returns `name` in the form in which the registry compares names.
    pub fn normalize(self, name: &str) -> String {
        let lower = name.to_lowercase();
        if self != Self::Pypi {
            return lower;
        }
        lower.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
    }
}

/// Access to the host machine that an entry gives to its server.
#[derive(Clone, Debug)]
pub struct Grant {
    pub reach: Reach,
    pub word: Word,
}

/// What a [`Grant`] gives access to. The values are ordered from widest to narrowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    EngineSocket,
    Privileged,
    Disk,
    Home,
    /// A folder in a home folder that holds keys or logins.
    Credentials,
    /// The system's settings, such as `/etc`.
    System,
    HostNamespace,
    HostNetwork,
}
