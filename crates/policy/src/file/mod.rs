//! Parses and applies the policy file, `mcpwarrant.toml`.

mod answers;
mod exceptions;
mod guard;
mod lists;
mod patterns;
pub(crate) mod questions;

use std::collections::BTreeMap;

pub use answers::Answers;
pub(crate) use answers::Credential;
pub(crate) use exceptions::STALE;
pub use exceptions::{Coverage, NewException, add_exception};
pub use guard::{GuardRules, Orders, add_grants, sandbox_table};
pub(crate) use lists::DENIED;
use mcpwarrant_document::limits;
use mcpwarrant_model::{Correction, Finding, RuleInfo, Severity, Threshold};
use questions::free_text_keys;
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use crate::Fault;

const VERSION: u64 = 1;

/// What a team allows, how it rates findings, and which it has accepted.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(title = "mcpwarrant policy")]
pub struct Policy {
    /// The format of this file. It is 1 if left out.
    #[schemars(range(min = 1, max = 1))]
    #[expect(dead_code, reason = "it is checked before the rest is read")]
    version: Option<std::num::NonZeroU64>,
    /// The lowest severity that fails a scan. `--fail-on` overrides it.
    pub fail_on: Option<Threshold>,
    /// If present, all that a server downloads, contacts or runs must be listed here.
    allow: Option<lists::List>,
    /// Servers that are reported and never started. It wins over `allow`.
    #[serde(default)]
    deny: lists::List,
    /// A severity for the findings of a rule, or of a family such as `MCP004`. A rule wins over its family.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Severity>", transform = without_default)]
    severity: BTreeMap<Spanned<String>, Severity>,
    /// Corrections to a tool's class and traits.
    #[serde(default, rename = "tool")]
    #[schemars(with = "Vec<Correction>")]
    tools: Vec<Spanned<Correction>>,
    /// What vendors and owners have said about each server, by its name.
    #[serde(default, rename = "server")]
    #[schemars(transform = without_default)]
    pub servers: BTreeMap<String, Answers>,
    /// The guard's rules for each server, by its name. The table `*` applies to all servers.
    #[serde(default, rename = "guard")]
    #[schemars(transform = without_default)]
    guards: BTreeMap<String, GuardRules>,
    /// Findings that were reviewed and accepted. `scan --accept` writes them.
    #[serde(default, rename = "exception")]
    exceptions: Vec<exceptions::Exception>,
}

fn without_default(schema: &mut schemars::Schema) {
    schema.remove("default");
}

pub fn policy_schema() -> serde_json::Value {
    // TOML editors read this draft.
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Policy>().to_value()
}

impl Policy {
    pub fn parse(text: &str, rules: &[&RuleInfo]) -> Result<Self, Fault> {
        let policy = Self::parse_for_any_rules(text)?;
        let in_exceptions = policy.exceptions.iter().filter_map(|exception| exception.rule.as_ref());
        let mut names = policy.severity.keys().chain(in_exceptions);
        if let Some(name) = names.find(|name| !rules.iter().any(|rule| names_rule(name.get_ref(), rule))) {
            let message = format!("no rule or family is named `{name}`; `mcpwarrant explain` lists them");
            return Err(Fault::at(text, name.span().start, message));
        }
        Ok(policy)
    }

    /// Parses a policy without checking rule names, for a caller that does not know every rule.
    pub fn parse_for_any_rules(text: &str) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Header {
            version: Option<u64>,
        }
        let mistake = |error: toml::de::Error| {
            Fault::at(text, error.span().unwrap_or_default().start, error.message().trim_end())
        };
        limits::check_toml_or_yaml(text).map_err(|why| Fault::at(text, 0, format!("it is {why}")))?;
        if let Some(version) =
            toml::from_str::<Header>(text).map_err(mistake)?.version.filter(|version| *version > VERSION)
        {
            return Err(Fault::too_new(text, "version", version, VERSION));
        }
        let policy: Self = toml::from_str(text).map_err(mistake)?;
        if let Some(tool) =
            policy.tools.iter().find(|tool| tool.get_ref().class.is_none() && tool.get_ref().traits.is_none())
        {
            return Err(Fault::at(text, tool.span().start, "a correction needs a `class` or `traits`"));
        }
        let mut keys = policy.servers.values().flat_map(|answers| answers.words.keys());
        if let Some(key) = keys.find(|key| free_text_keys().all(|known| known != key.get_ref())) {
            let known = Vec::from_iter(free_text_keys()).join(", ");
            let message = format!("`{key}` is not a question with a free-text answer; the keys are {known}");
            return Err(Fault::at(text, key.span().start, message));
        }
        Ok(policy)
    }

    pub fn corrections(&self) -> impl Iterator<Item = &Correction> {
        self.tools.iter().map(Spanned::get_ref)
    }

    /// Gives findings the policy's severities, and counts those that it lowers.
    pub fn rate(&self, findings: &mut [Finding], may_excuse: impl Fn(&Finding) -> bool) -> usize {
        let mut lowered = 0;
        for finding in findings {
            let fitting = self.severity.iter().filter(|(name, _)| names_rule(name.get_ref(), finding.rule));
            if let Some((_, severity)) =
                fitting.max_by_key(|(name, _)| name.get_ref() == finding.rule.id.as_str())
                && (*severity > finding.severity || may_excuse(finding))
            {
                lowered += usize::from(*severity < finding.severity);
                finding.severity = *severity;
            }
        }
        lowered
    }
}

fn names_rule(name: &str, rule: &RuleInfo) -> bool {
    name == rule.id.as_str() || name.eq_ignore_ascii_case(rule.family.code)
}
