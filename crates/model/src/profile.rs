//! Describes what a tool can do, as far as its definition and its code show.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub class: Class,
    pub traits: Vec<Trait>,
    /// The definition does not show what the tool does, so it counts as a write.
    pub is_guess: bool,
    /// Explains why the tool was given this class.
    pub reason: String,
    /// The profile that the tool had before its code corrected it.
    pub before_code: Option<Box<Self>>,
}

impl Profile {
    /// Returns the profile that the definition and the policy give alone. Pins and the guard go by it, because they
    /// must not depend on whether the code was read.
    pub fn stated(&self) -> &Self {
        self.before_code.as_deref().unwrap_or(self)
    }
}

/// Overrides the class or the traits that mcpwarrant inferred for a tool.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    pub server: String,
    pub name: String,
    pub class: Option<Class>,
    /// The complete list of the tool's traits. An empty list removes them all.
    pub traits: Option<Vec<Trait>>,
}

/// How much harm a tool can do. The classes are ordered from least to most harmful.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// The tool returns one record or list, or only computes a value.
    ScopedRead,
    /// The tool searches, queries or fetches whatever the caller asks for.
    BroadRead,
    Write,
    /// The tool deletes data, changes access, or runs code.
    Destructive,
}

impl Class {
    pub fn name(self) -> &'static str {
        match self {
            Self::ScopedRead => "scoped-read",
            Self::BroadRead => "broad-read",
            Self::Write => "write",
            Self::Destructive => "destructive",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Trait {
    /// The tool returns text that outsiders can write.
    UntrustedInput,
    /// The tool returns data that is not public.
    PrivateData,
    /// The tool lets the caller choose where data is sent.
    WayOut,
}

impl Trait {
    pub const ALL: [Self; 3] = [Self::UntrustedInput, Self::PrivateData, Self::WayOut];

    pub fn name(self) -> &'static str {
        match self {
            Self::UntrustedInput => "untrusted-input",
            Self::PrivateData => "private-data",
            Self::WayOut => "way-out",
        }
    }
}

/// A capability of a tool that is risky enough to need limits of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    RunsCode,
    Files,
    Fetches,
    Browses,
    Queries,
    Sends,
}
