//! Defines the lockfile, which records what each server and extension was when it was reviewed. Such a record is a "pin".

mod approval;
mod canonical;
mod extension;
mod format;
mod launch;
mod observed;
mod portable;
mod standing;

use std::collections::{BTreeMap, HashSet};

pub use approval::{Approval, LAPSED, is_overdue};
pub(crate) use extension::PinnedFile;
pub use extension::{ExtensionPin, ObservedExtension};
pub(crate) use launch::{adds_to, launch_changes};
use mcpwarrant_model::{Class, Ecosystem, Package, Part, Trait};
pub(crate) use observed::{CurrentDefinition, Pair};
pub use observed::{Observed, ObservedCatalog};
pub(crate) use portable::LocalValues;
pub use portable::{secrets_worth_hiding, without_folders};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use standing::Standing;

/// Resources come and go with a server's data, so they are not pinned.
pub(crate) const PARTS: [Part; 4] = [Part::Instructions, Part::Tool, Part::Prompt, Part::Template];

// An unknown field is refused, since writing the file again would lose it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lockfile {
    lockfile_version: u64,
    servers: Vec<Pin>,
    /// The skills, hooks and other extensions. It is absent if they were never pinned, as before version 3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    extensions: Option<Vec<ExtensionPin>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub name: String,
    /// The path of its config, relative to the lockfile's folder or to `~`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The project that it is limited to, if a user's config has it for only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// The reviewer's approval. Pinning a change keeps it here, but it then counts as lapsed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) launch: Option<Launch>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) scopes: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    instructions: Vec<Pinned>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Pinned>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    prompts: Vec<Pinned>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    templates: Vec<Pinned>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Launch {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub beside: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<Download>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub registries: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
    /// The values of its variables and headers that are not secrets. Version 1 of the format has none.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<Program>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Download {
    pub ecosystem: Ecosystem,
    pub name: String,
    pub spec: String,
    /// The version as the config writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The release that a floating version stood for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolved: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Program {
    pub name: String,
    pub digest: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pinned {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub traits: Vec<Trait>,
    pub digest: String,
    pub definition: Value,
}

/// What pinning did to one server's entry.
pub enum Recorded {
    Added,
    Updated,
    Unchanged,
}

pub fn lockfile_schema() -> Value {
    schemars::schema_for!(Lockfile).to_value()
}

impl Default for Lockfile {
    fn default() -> Self {
        Self { lockfile_version: 1, servers: Vec::new(), extensions: None }
    }
}

impl Lockfile {
    pub fn pins(&self) -> &[Pin] {
        &self.servers
    }

    /// Finds the server's pin. If several have its name, it prefers the same config, and then the same launch.
    pub fn find(&self, now: &Observed<'_>) -> Option<&Pin> {
        let same_name = self.servers.iter().filter(|pin| pin.name == now.name && pin.project == now.project);
        // The pin of a saved catalog has no launch, so it cannot stand for a config entry.
        let same_name = same_name.filter(|pin| pin.launch.is_some() || now.file.is_none());
        same_name.min_by_key(|pin| {
            (pin.file != now.file, pin.launch.is_none(), !launch_changes(pin, now).is_empty())
        })
    }

    /// Replaces the pins of these servers, and leaves the others alone.
    pub fn record(&mut self, servers: &[&Observed<'_>]) -> Vec<Recorded> {
        let renew = |now: &&Observed<'_>| {
            let old = self.find(now).filter(|old| old.file == now.file);
            let new = now.pin(old);
            let recorded = match old {
                None => Recorded::Added,
                Some(old) if *old == new => Recorded::Unchanged,
                Some(_) => Recorded::Updated,
            };
            (new, recorded)
        };
        let (pins, recorded): (Vec<_>, _) = servers.iter().map(renew).unzip();
        let replaced: HashSet<_> = servers.iter().map(|now| (&now.name, &now.file, &now.project)).collect();
        self.servers.retain(|pin| !replaced.contains(&pin.key()));
        self.servers.extend(pins);
        self.servers.sort_by(|left, right| left.key().cmp(&right.key()));
        self.servers.dedup();
        // The version rises only when needed, so that a teammate's older release can still read the file.
        if self.servers.iter().flat_map(|pin| &pin.launch).any(|launch| !launch.values.is_empty()) {
            self.lockfile_version = self.lockfile_version.max(format::VERSION_WITH_VALUES);
        }
        recorded
    }

    pub fn remove(&mut self, is_gone: impl Fn(&Pin) -> bool) -> Vec<Pin> {
        self.servers.extract_if(.., |pin| is_gone(pin)).collect()
    }
}

impl Pin {
    fn key(&self) -> (&String, &Option<String>, &Option<String>) {
        (&self.name, &self.file, &self.project)
    }

    pub fn has_program(&self) -> bool {
        self.launch.as_ref().is_some_and(|launch| launch.program.is_some())
    }

    /// Returns the release of `package` that was reviewed, if the pin records one.
    pub fn version_of(&self, package: &Package) -> Option<&str> {
        let mut downloads = self.launch.iter().flat_map(|launch| &launch.packages);
        let same =
            downloads.find(|known| (known.ecosystem, &known.name) == (package.ecosystem, &package.name))?;
        same.resolved.as_deref().or(same.version.as_deref())
    }

    pub(crate) fn part(&self, part: Part) -> &[Pinned] {
        match part {
            Part::Instructions => &self.instructions,
            Part::Tool => &self.tools,
            Part::Prompt => &self.prompts,
            Part::Template => &self.templates,
            Part::Identity | Part::Resource => &[],
        }
    }
}
