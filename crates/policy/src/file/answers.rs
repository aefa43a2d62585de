//! Holds what vendors and owners have said about a server. None of it is tested.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

/// Statements about a server by its vendor or its owner. They are not tested.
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
    /// Free-text answers. Each is under the key that `review` shows beside its question.
    #[serde(default, rename = "answers")]
    #[schemars(with = "BTreeMap<String, String>", transform = super::without_default)]
    pub(crate) words: BTreeMap<Spanned<String>, String>,
}

/// Whose credential a server uses. The safest kind comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Credential {
    /// The user's own credential, scoped to the tools in use.
    Scoped,
    /// The user's own credential, with one grant for everything.
    SingleGrant,
    /// The vendor's credential, for your account alone.
    Service,
    /// The vendor's credential, which reaches all of its customers.
    AllCustomers,
}

impl Answers {
    /// Returns the answer to the question with this key, as text.
    pub(crate) fn to(&self, key: &str) -> Option<String> {
        let yes_or_no =
            |answer: Option<bool>| answer.map(|is_true| if is_true { "yes" } else { "no" }.to_owned());
        match key {
            "credential" => self.credential.map(|kind| {
                String::from(match kind {
                    Credential::Scoped => "the user's own, scoped",
                    Credential::SingleGrant => "the user's own, one grant for everything",
                    Credential::Service => "the vendor's",
                    Credential::AllCustomers => "the vendor's, for all customers",
                })
            }),
            "tenants" => yes_or_no(self.tenants),
            "production" => yes_or_no(self.production),
            "rate-limit" => yes_or_no(self.rate_limit),
            "idempotent-writes" => yes_or_no(self.idempotent_writes),
            _ => self.words.get(key).filter(|text| !text.trim().is_empty()).cloned(),
        }
    }
}
