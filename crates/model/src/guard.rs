//! Describes the guard in front of a server: how an entry starts it, and what its policy enforces.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Class;
use mcpwarrant_document::text::glob;

/// An entry that starts its server through `mcpwarrant run` or `mcpwarrant guard`. The entry's connection is that
/// of the server behind it.
#[derive(Clone, Debug)]
pub struct Wrapper {
    /// The whole command, as the client sees it.
    pub words: Vec<crate::Word>,
    /// The folder of the stored secrets that the wrapper fills in.
    pub secrets: Option<String>,
}

/// The arguments with which an entry runs `mcpwarrant guard`.
#[derive(Clone, Debug)]
pub struct GuardArguments {
    /// The server name that the guard looks up in the policy and the lockfile.
    pub name: String,
    pub policy: Option<String>,
    pub has_no_policy: bool,
    pub lockfile: Option<String>,
    /// The folder in which the guard looks for the policy and the lockfile.
    pub project: Option<String>,
    /// The agent whose state the guard shares, if the entry names one.
    pub agent: Option<String>,
    pub only_records: bool,
    /// Whether the entry has `--sandbox`, so that its server is confined even if the policy grants it nothing.
    pub requires_sandbox: bool,
    /// The place where the entry names the `mcpwarrant` program.
    pub program: crate::Place,
    /// Whether that program is missing from this machine.
    pub is_missing: bool,
    /// The flags for the agent, the log, the hook and monitoring, as `guard install` writes them.
    pub options: Vec<String>,
    /// This is `None` until the guard's policy has been read.
    pub enforced: Option<Enforced>,
}

impl GuardArguments {
    /// Lists what the guard enforces, for a report.
    pub fn words(&self) -> String {
        let Some(guard) = &self.enforced else {
            return if self.only_records { "it only records" } else { "its policy is not known" }.to_owned();
        };
        let ToolRules { allow, ask, deny, classes, read_only } = &guard.tools;
        let has_rules = allow.is_some() || !ask.is_empty() || !deny.is_empty() || !classes.is_empty();
        let all = [
            (true, "holds the catalog to its pin"),
            (*read_only, "read-only"),
            (has_rules, "rules for tools"),
            (guard.limits_hosts, "allowed hosts"),
            (guard.limits_paths, "allowed paths"),
            (guard.limits_recipients, "allowed recipients"),
            (guard.limits_rate, "a rate limit"),
            (guard.stops_trifecta, "stops the trifecta"),
            (guard.sandbox.is_some(), "confines it"),
        ];
        Vec::from_iter(all.into_iter().filter(|(is_so, _)| *is_so).map(|(_, words)| words)).join("; ")
    }
}

#[derive(Clone, Debug)]
pub struct Enforced {
    pub tools: ToolRules,
    pub limits_hosts: bool,
    pub limits_paths: bool,
    pub limits_recipients: bool,
    pub limits_rate: bool,
    pub stops_trifecta: bool,
    /// It is `None` if the server is not confined.
    pub sandbox: Option<EnforcedSandbox>,
}

#[derive(Clone, Debug)]
pub struct EnforcedSandbox {
    /// The profile as the policy writes it, with the hosts that the user has always allowed.
    pub profile: crate::sandbox::SandboxProfile,
    /// Whether it opens the whole home folder, or settings and keys in it.
    pub opens_home: bool,
}

/// What the guard does with a call to a tool. The values are ordered from least to most strict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Treatment {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolRules {
    pub allow: Option<Vec<String>>,
    pub ask: Vec<String>,
    pub deny: Vec<String>,
    pub classes: BTreeMap<Class, Treatment>,
    pub read_only: bool,
}

impl ToolRules {
    /// Returns the names in the rules that match none of `tools`. They are probably typos.
    pub fn idle_names(&self, tools: &[&str]) -> Vec<&str> {
        let all = self.deny.iter().chain(&self.ask).chain(self.allow.iter().flatten());
        all.map(String::as_str).filter(|name| !name.contains('*') && !tools.contains(name)).collect()
    }

    /// Returns how a call to `tool` is treated, and the key of the policy that decides it. A tool whose annotations
    /// declare it destructive gets the stricter treatment of that class and its own.
    pub fn treat(&self, tool: &str, class: Class, declares_destructive: bool) -> (Treatment, &'static str) {
        let own = self.treat_as(tool, class);
        let declared = declares_destructive.then(|| self.treat_as(tool, Class::Destructive));
        declared.filter(|declared| declared.0 > own.0).unwrap_or(own)
    }

    fn treat_as(&self, tool: &str, class: Class) -> (Treatment, &'static str) {
        let names = |list: &[String]| list.iter().any(|pattern| glob(pattern, tool));
        let is_named = self.allow.iter().flatten().any(|name| name == tool);
        match (self.classes.get(&class), self.allow.as_deref().map(names)) {
            _ if names(&self.deny) => (Treatment::Deny, "deny"),
            _ if self.read_only && class >= Class::Write => (Treatment::Deny, "read-only"),
            // A denied class is overridden only by the tool's exact name, not by a pattern.
            (Some(Treatment::Deny), _) if !is_named && !self.ask.iter().any(|name| name == tool) => {
                (Treatment::Deny, "classes")
            }
            _ if names(&self.ask) => (Treatment::Ask, "ask"),
            (_, Some(false)) => (Treatment::Deny, "allow"),
            (Some(treatment), _) if !is_named => (*treatment, "classes"),
            _ => (Treatment::Allow, "allow"),
        }
    }
}
