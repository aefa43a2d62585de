//! Defines the policy's `[guard]` tables.

mod granting;
mod tightening;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

pub use granting::{add_grants, sandbox_table};
use mcpwarrant_document::text::glob;
use mcpwarrant_model::Class;
use mcpwarrant_model::guard::{Enforced, ToolRules, Treatment};
use mcpwarrant_model::sandbox::SandboxProfile;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Policy;
use super::patterns::{ListKind, UrlPattern};

/// The rules that the guard enforces on a server. In the name of a tool or a recipient, `*` stands for any text.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    rename_all = "kebab-case",
    expecting = "a table such as `[guard.NAME]`, or `[guard.\"*\"]` for every server"
)]
pub struct GuardRules {
    /// If present, a tool that is neither here nor under `ask` is hidden.
    allow: Option<Vec<String>>,
    /// Each call of these tools needs the user's approval.
    #[serde(default)]
    ask: Vec<String>,
    /// These tools are hidden and refused.
    #[serde(default)]
    deny: Vec<String>,
    /// What to do about each class of tools.
    #[serde(default)]
    #[schemars(transform = super::without_default)]
    classes: BTreeMap<Class, Treatment>,
    /// Hides each tool that writes.
    read_only: Option<bool>,
    /// Tools and prompts that need no pin, such as those that only some clients are offered.
    #[serde(default)]
    pub unpinned: Vec<String>,
    /// Tools and prompts that are offered although they look poisoned, as long as they match the lockfile.
    #[serde(default)]
    pub trust: Vec<String>,
    /// If present, each address in a call must be one of these: `[SCHEME://]HOST[:PORT][/PATH]`.
    hosts: Option<Vec<UrlPattern>>,
    /// If present, each path in a call must be in one of these folders. A relative one starts at this file.
    #[serde(default, deserialize_with = "folders")]
    #[schemars(transform = super::without_default)]
    pub paths: Option<Vec<String>>,
    /// If present, each recipient in a call must be one of these.
    pub recipients: Option<Vec<String>>,
    /// Targets that need no approval, as `guard log` proposes them. Unlike the lists above, it forbids nothing.
    #[serde(default)]
    pub approved: Vec<String>,
    /// What to do about a call that holds a secret. The default is `deny`.
    pub secrets: Option<Treatment>,
    /// What to do about a call whose target may come from a stranger's text. The default is `ask`.
    pub trifecta: Option<Treatment>,
    /// The most tool calls in any 60 seconds.
    pub calls_per_minute: Option<NonZeroUsize>,
    /// The seconds after which a tool call is cancelled.
    pub timeout: Option<NonZeroU32>,
    /// What to do about orders to the model in a result. The default is `mark`.
    pub orders: Option<Orders>,
    /// Whether secrets in results are masked. The default is true.
    pub mask_secrets: Option<bool>,
    /// Whether the server may have the client's model run its prompts. The default is false.
    pub sampling: Option<bool>,
    /// If present, the server runs in a sandbox that opens only what this grants.
    pub sandbox: Option<SandboxProfile>,
    /// Whether a list of allowed values is new and not confirmed. It then forbids, but does not yet spare a question.
    #[serde(skip)]
    has_unconfirmed_list: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Orders {
    Allow,
    Mark,
    Block,
}

fn folders<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    let all = Vec::<String>::deserialize(from)?;
    match all.iter().any(|folder| folder.contains('*') || folder.starts_with('$')) {
        true => Err(serde::de::Error::custom(
            "expected folders such as `docs` or `~/notes`, with no `*` and no variable",
        )),
        false => Ok(Some(all)),
    }
}

fn merged(mut own: SandboxProfile, all: SandboxProfile) -> SandboxProfile {
    all.grants().for_each(|grant| own.add(grant));
    SandboxProfile {
        memory_mb: own.memory_mb.or(all.memory_mb),
        processes: own.processes.or(all.processes),
        ..own
    }
}

impl Policy {
    pub fn has_own_sandbox(&self, server: &str) -> bool {
        self.guards.get(server).is_some_and(|rules| rules.sandbox.is_some())
    }

    /// Returns the rules of the server's own table, merged over those of the table `*`.
    pub fn guard_rules(&self, server: &str) -> GuardRules {
        let [own, all] = [server, "*"].map(|name| self.guards.get(name).cloned().unwrap_or_default());
        GuardRules {
            allow: own.allow.or(all.allow),
            ask: [own.ask, all.ask].concat(),
            deny: [own.deny, all.deny].concat(),
            classes: all.classes.into_iter().chain(own.classes).collect(),
            read_only: own.read_only.or(all.read_only),
            unpinned: [own.unpinned, all.unpinned].concat(),
            trust: [own.trust, all.trust].concat(),
            hosts: own.hosts.or(all.hosts),
            paths: own.paths.or(all.paths),
            recipients: own.recipients.or(all.recipients),
            approved: [own.approved, all.approved].concat(),
            secrets: own.secrets.or(all.secrets),
            trifecta: own.trifecta.or(all.trifecta),
            calls_per_minute: own.calls_per_minute.or(all.calls_per_minute),
            timeout: own.timeout.or(all.timeout),
            orders: own.orders.or(all.orders),
            mask_secrets: own.mask_secrets.or(all.mask_secrets),
            sampling: own.sampling.or(all.sampling),
            sandbox: own.sandbox.into_iter().chain(all.sandbox).reduce(merged),
            has_unconfirmed_list: false,
        }
    }

    /// Returns the tool rules of the server's own table. Those of `*` are left out, since they need not fit its tools.
    pub fn own_tool_rules(&self, server: &str) -> ToolRules {
        self.guards.get(server).map(GuardRules::tools).unwrap_or_default()
    }

    /// Yields the names of the servers that have their own table.
    pub fn guarded(&self) -> impl Iterator<Item = &str> {
        self.guards.keys().map(String::as_str).filter(|name| *name != "*")
    }
}

impl GuardRules {
    pub fn tools(&self) -> ToolRules {
        ToolRules {
            allow: self.allow.clone(),
            ask: self.ask.clone(),
            deny: self.deny.clone(),
            classes: self.classes.clone(),
            read_only: self.read_only == Some(true),
        }
    }

    pub fn limits_hosts(&self) -> bool {
        self.hosts.is_some()
    }

    pub fn allows_url(&self, url: &str) -> bool {
        self.hosts.as_ref().is_none_or(|hosts| hosts.iter().any(|host| host.covers(url, ListKind::Allow)))
    }

    /// Whether `url` is on the list of hosts, so that a call to it needs no approval.
    pub fn lists_url(&self, url: &str) -> bool {
        !self.has_unconfirmed_list && self.allows_url(url) && !self.allows_any_host()
    }

    /// Returns the recipients that need no approval.
    pub fn listed_recipients(&self) -> &[String] {
        self.recipients
            .as_deref()
            .filter(|all| !self.has_unconfirmed_list && !lists_anyone(all))
            .unwrap_or_default()
    }

    /// Returns the folders in which a change needs no approval.
    pub fn listed_paths(&self) -> &[String] {
        self.paths.as_deref().filter(|_| !self.has_unconfirmed_list).unwrap_or_default()
    }

    /// A list that allows these made-up hosts is too wide to count as one.
    fn allows_any_host(&self) -> bool {
        ["https://unlisted.invalid/", "https://unlisted-host.com/"].iter().any(|url| self.allows_url(url))
    }

    /// Leaves out the sandbox, which depends on the server's entry too.
    pub fn enforced(&self) -> Enforced {
        Enforced {
            sandbox: None,
            tools: self.tools(),
            limits_hosts: !self.allows_any_host(),
            limits_paths: self.paths.is_some(),
            limits_recipients: self.recipients.is_some(),
            limits_rate: self.calls_per_minute.is_some(),
            stops_trifecta: self.trifecta != Some(Treatment::Allow) && !lists_anyone(&self.approved),
        }
    }
}

fn lists_anyone(patterns: &[String]) -> bool {
    patterns.iter().any(|pattern| glob(pattern, "anyone@unlisted-host.com"))
}
