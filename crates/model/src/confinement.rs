//! A process to start, the walls around it, and what it did inside them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub name: String,
    pub arguments: Vec<String>,
    /// Its whole environment.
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
    /// Whether a proxy was there to note hosts.
    pub sees_hosts: bool,
    pub reached: Vec<String>,
    pub blocked: Vec<String>,
    /// Those that it opened.
    pub decoys: Vec<Decoy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Protection {
    /// It cannot read the real home folder.
    NoHome,
    /// It can write only in its scratch area.
    ReadOnly,
    /// It cannot see or signal other processes.
    NoProcesses,
    /// It can reach only the hosts that are allowed.
    NoNetwork,
}

impl Protection {
    pub const ALL: [Self; 4] = [Self::NoHome, Self::ReadOnly, Self::NoProcesses, Self::NoNetwork];

    pub fn words(self) -> &'static str {
        ["no home", "read-only", "no other processes", "no network"][self as usize]
    }
}

/// A worthless credential in the scratch home.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decoy {
    /// From the home folder.
    pub path: &'static str,
    pub kind: &'static str,
    /// The starts of words that name a server with a use for it.
    pub trades: &'static [&'static str],
}

impl Decoy {
    pub const fn new(path: &'static str, kind: &'static str, trades: &'static [&'static str]) -> Self {
        Self { path, kind, trades }
    }
}
