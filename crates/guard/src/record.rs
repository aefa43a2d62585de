//! Describes the guard's decisions for the log.

use mcpwarrant_document::text::shorten;
use mcpwarrant_model::Redactor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::question::is_worth_keeping;
use crate::refusal::Refusal;
use crate::{Settings, outgoing};

const MAX_TARGETS: usize = 20;

/// The request that a record is about.
#[derive(Clone, Copy, Default)]
pub(crate) struct Subject<'a> {
    pub method: Option<&'a str>,
    pub name: Option<&'a str>,
    pub arguments: Option<&'a str>,
}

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
    /// The targets that the user was asked about. The policy's `approved` takes them as they are written here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// The SHA-256 of the arguments, as the client wrote them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments_sha256: Option<String>,
    /// The arguments as JSON, with secrets masked. It is present only if the guard was told to log arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<String>,
}

impl Record {
    /// Describes a decision. `redactor` masks whatever may be a secret.
    pub(crate) fn of(
        verdict: Verdict,
        subject: Subject<'_>,
        why: Option<&Refusal>,
        redactor: &Redactor,
        settings: &Settings,
    ) -> Self {
        let clean = |text: &str| redactor.clean(&shorten(&redactor.mask(text), 500)).to_string();
        // A secret that is encoded cannot be masked in place.
        let loggable = |text: &str| {
            let masked = redactor.mask(text);
            let has_secret = match mcpwarrant_document::parse_strict_json(&masked) {
                Ok(masked) => outgoing::secret(&masked, redactor, false, settings).is_some(),
                Err(_) => {
                    text.starts_with(['{', '['])
                        || outgoing::secret_in_text(&masked, redactor, settings).is_some()
                }
            };
            if has_secret { mcpwarrant_redact::MASK.to_owned() } else { redactor.clean(text).to_string() }
        };
        let is_enforced = matches!(verdict, Verdict::Allowed | Verdict::Failed | Verdict::Noted)
            || why.is_some_and(|why| why.check == "cut-off");
        let targets =
            why.iter().flat_map(|why| &why.targets).filter(|target| is_worth_keeping(target, redactor));
        Self {
            server: settings.name.clone(),
            verdict,
            monitor: settings.is_monitoring && !is_enforced,
            method: subject.method.map(clean),
            name: subject.name.map(clean),
            check: why.map(|why| why.check.to_owned()),
            reason: why.map(|why| clean(&why.cause)),
            targets: targets.take(MAX_TARGETS).cloned().collect(),
            arguments_sha256: subject.arguments.map(|text| crate::digest(text.as_bytes())),
            arguments: subject.arguments.filter(|_| settings.machine.logs_arguments).map(loggable),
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
