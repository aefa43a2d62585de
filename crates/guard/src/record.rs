//! Describes the guard's decisions for the log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    Allowed,
    /// The user is asked about a call.
    Asked,
    /// The user has allowed a call.
    Approved,
    /// A message was not passed on.
    Refused,
    /// A definition is left out of its list.
    Hidden,
    /// A message was passed on with something removed, masked or marked.
    Altered,
    /// The server gave no answer that could be used.
    Failed,
    Noted,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["allowed", "asked", "approved", "refused", "hidden", "altered", "failed", "noted"][self as usize]
    }
}

/// One decision. Its texts hold no secret and no control character.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Record {
    pub server: String,
    pub verdict: Verdict,
    /// Whether the decision was only recorded, and not enforced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub monitor: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// The name of the tool or the prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The name of the check that made the decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The SHA-256 of the arguments, as the client wrote them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments_sha256: Option<String>,
    /// The arguments as JSON, with secrets masked. It is present only if the guard was told to log arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<String>,
}

impl Record {
    pub(crate) fn new(server: &str, verdict: Verdict) -> Self {
        Self {
            server: server.to_owned(),
            verdict,
            monitor: false,
            method: None,
            name: None,
            check: None,
            reason: None,
            arguments_sha256: None,
            arguments: None,
        }
    }

    /// Whether a catalog has drifted, or something was tried that nobody approved.
    pub fn is_alarming(&self) -> bool {
        match self.verdict {
            Verdict::Hidden => self.check.as_deref() != Some("denied"),
            verdict => verdict == Verdict::Refused,
        }
    }
}
