//! Describes a process to start, the sandbox that it ran in, and what it did there.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub name: String,
    pub arguments: Vec<String>,
    /// The complete environment of the process. It inherits nothing else.
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
}

impl Process {
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.iter().find(|(known, _)| is_same_variable(known, name)).map(|(_, value)| value.as_str())
    }

    pub fn set_variable(&mut self, name: &str, value: String) {
        self.env.retain(|known, _| !is_same_variable(known, name));
        self.env.insert(name.to_owned(), value);
    }
}

/// On Windows `Path` and `PATH` are one variable.
fn is_same_variable(one: &str, other: &str) -> bool {
    if cfg!(windows) { one.eq_ignore_ascii_case(other) } else { one == other }
}

/// How a server's process was run.
#[derive(Clone, Debug)]
pub enum Started {
    Unconfined,
    Confined(Confinement),
}

#[derive(Clone, Debug)]
pub struct Confinement {
    pub backend: &'static str,
    pub protections: Vec<Protection>,
    /// Whether a proxy recorded the hosts that the process asked for.
    pub sees_hosts: bool,
    pub reached: Vec<String>,
    pub blocked: Vec<String>,
    /// The decoy credentials that the process opened.
    pub decoys: Vec<Decoy>,
    /// The paths that the process made below its home folder.
    pub made_in_home: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Protection {
    /// The process cannot read the real home folder.
    NoHome,
    /// The process can write only in its scratch folder.
    ReadOnly,
    /// The process cannot see or signal other processes.
    NoProcesses,
    /// The process can reach only the hosts that are allowed.
    NoNetwork,
}

impl Protection {
    pub const ALL: [Self; 4] = [Self::NoHome, Self::ReadOnly, Self::NoProcesses, Self::NoNetwork];

    pub fn words(self) -> &'static str {
        ["no home", "read-only", "no other processes", "no network"][self as usize]
    }
}

/// A fake credential file that is placed in the sandbox's home folder, to detect a server that reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoy {
    /// The path, relative to the home folder.
    pub path: &'static str,
    pub kind: &'static str,
    /// A server has a legitimate use for the file if a word of its name starts with one of these, such as `aws`.
    pub trades: &'static [&'static str],
}

impl Decoy {
    /// Whether it stands for the login to one service. SSH keys, git's logins and clients' configs open far more.
    pub fn is_for_one_service(&self) -> bool {
        ![".ssh", ".git-credentials", ".claude", ".cursor"].iter().any(|start| self.path.starts_with(start))
    }

    pub const fn new(path: &'static str, kind: &'static str, trades: &'static [&'static str]) -> Self {
        Self { path, kind, trades }
    }
}
