//! What vendors and owners have said about a server. None of it is tested.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

/// What is known of a server only because someone said so.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Answers {
    /// Who makes it.
    pub vendor: Option<String>,
    /// Whose credential it uses.
    pub credential: Option<Credential>,
    /// The scopes of a token that does not show them.
    pub scopes: Option<Vec<String>>,
    /// Whether it serves more than one customer or organisation.
    pub tenants: Option<bool>,
    /// Whether it reaches production.
    pub production: Option<bool>,
    /// Whether calls are limited for each tenant.
    pub rate_limit: Option<bool>,
    /// Whether a write that is repeated takes effect once.
    pub idempotent_writes: Option<bool>,
    /// Answers in words, each under the key that `review` gives its question.
    #[serde(default, rename = "answers")]
    #[schemars(with = "BTreeMap<String, String>", transform = super::without_default)]
    pub(crate) words: BTreeMap<Spanned<String>, String>,
}

/// Safest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Credential {
    /// The user's own, scoped to the tools in use.
    Scoped,
    /// The user's own, with one grant for everything.
    SingleGrant,
    /// The vendor's, for your account alone.
    Service,
    /// The vendor's, which reaches all of its customers.
    AllCustomers,
}

impl Answers {
    /// The answer to the question of that key, in words.
    pub(crate) fn to(&self, key: &str) -> Option<String> {
        let yes_or_no =
            |answer: Option<bool>| answer.map(|is_so| if is_so { "yes" } else { "no" }.to_owned());
        match key {
            "credential" => self.credential.map(|kind| {
                [
                    "the user's own, scoped",
                    "the user's own, one grant for everything",
                    "the vendor's",
                    "the vendor's, for all customers",
                ][kind as usize]
                    .to_owned()
            }),
            "tenants" => yes_or_no(self.tenants),
            "production" => yes_or_no(self.production),
            "rate-limit" => yes_or_no(self.rate_limit),
            "idempotent-writes" => yes_or_no(self.idempotent_writes),
            _ => self
                .words
                .iter()
                .find(|(known, _)| known.get_ref() == key)
                .map(|(_, text)| text.clone())
                .filter(|text| !text.trim().is_empty()),
        }
    }
}
