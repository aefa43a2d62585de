//! What a tool can do, as far as its definition shows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub class: Class,
    pub traits: Vec<Trait>,
    /// Why it has its class and traits.
    pub reason: String,
}

/// What a person knows better about a tool.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    pub server: String,
    pub name: String,
    pub class: Option<Class>,
    /// All of its traits. An empty list removes them.
    pub traits: Option<Vec<Trait>>,
}

/// From least to most harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    /// Gets a record or a list, or only computes.
    ScopedRead,
    /// Searches, queries or fetches whatever the caller asks for.
    BroadRead,
    Write,
    /// Deletes, changes access, or runs code.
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
    /// Returns text that strangers can write.
    UntrustedInput,
    /// Returns data that is not public.
    PrivateData,
    /// Lets the caller choose where data goes.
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

/// Something that a tool can do which deserves its own limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    RunsCode,
    Files,
    Fetches,
    Browses,
    Queries,
    Sends,
}
