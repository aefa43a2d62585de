//! The results of probes. Secrets in them are already masked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::SafeText;

/// The result of a probe or a check, ordered from worst to best. A probe has the worst verdict of its checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// A request that should have been refused obtained the data, the token or the effect.
    Violated,
    /// The control (a valid request) failed, or the attempt failed for an unrelated reason. The exit code is 2.
    Inconclusive,
    /// The probe did not run, because it lacks a credential or a permission.
    NotTested,
    /// The server refused every attempt, but not in the way that the specification requires.
    Irregular,
    /// The control (a valid request) succeeded, and the attempt was refused for the right reason.
    Enforced,
    /// The server does not have the protocol revision or the feature that the probe tests.
    NotApplicable,
}

impl Verdict {
    pub const ALL: [Self; 6] = [
        Self::Violated,
        Self::Inconclusive,
        Self::NotTested,
        Self::Irregular,
        Self::Enforced,
        Self::NotApplicable,
    ];

    pub fn words(self) -> &'static str {
        ["violated", "inconclusive", "not tested", "irregular", "enforced", "not applicable"][self as usize]
    }

    pub fn holds(self) -> bool {
        matches!(self, Self::Enforced | Self::Irregular)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Probe {
    pub id: crate::RuleId,
    pub verdict: Verdict,
    /// The reason for the verdict, or the flag that the probe needs in order to run.
    pub reason: SafeText,
    /// How the verdict compares with the recorded evidence. Only `replay` sets it.
    pub replay: Option<ReplayChange>,
    pub checks: Vec<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReplayChange {
    StillFailing,
    NewlyFailing,
    Fixed,
    /// The recorded verdict was `violated`, and this run reached no verdict.
    NotRetested,
    NotFailing,
}

impl ReplayChange {
    pub const NEWS: [Self; 4] = [Self::StillFailing, Self::NewlyFailing, Self::NotRetested, Self::Fixed];

    pub fn of(before: Verdict, now: Verdict) -> Self {
        match (before, now) {
            (Verdict::Violated, Verdict::Violated) => Self::StillFailing,
            (_, Verdict::Violated) => Self::NewlyFailing,
            (Verdict::Violated, now) if now.holds() => Self::Fixed,
            (Verdict::Violated, _) => Self::NotRetested,
            _ => Self::NotFailing,
        }
    }

    pub fn words(self) -> &'static str {
        ["still failing", "newly failing", "fixed", "not retested", "not failing"][self as usize]
    }
}

/// One attempt of a probe.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Check {
    /// The protocol revision that the attempt used, or null if it does not depend on one.
    pub revision: Option<&'static str>,
    pub condition: SafeText,
    pub verdict: Verdict,
    pub observed: SafeText,
    /// The requests and responses. They are written to evidence files, and not to the report.
    #[serde(skip)]
    pub exchanges: Vec<Exchange>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Proof {
    pub condition: SafeText,
    pub expected: &'static str,
    pub observed: SafeText,
    /// The clause that states the requirement. It starts with "Practice" if no specification requires it.
    pub clause: &'static str,
    /// A `curl` command that repeats the attempt, with shell variables for secrets. It is null for a stdio server.
    pub curl: Option<SafeText>,
    pub exchanges: Vec<Exchange>,
    /// The other probes that fail because of the same fault.
    pub also: Vec<crate::RuleId>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Exchange {
    /// The role is `control` for a valid request, and `attempt` for one that should be refused.
    pub role: &'static str,
    pub request: Message,
    pub response: Message,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Message {
    /// The method and URL of a request, or the status of a response.
    pub line: SafeText,
    pub headers: Vec<SafeText>,
    /// The start of the body. For a successful result, only its structure is kept.
    pub body: SafeText,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct ProbeRunInfo {
    /// The protocol revisions in which the server was probed.
    pub revisions: Vec<&'static str>,
    pub requests: usize,
    pub is_dry_run: bool,
    /// The OAuth clients and tokens that the run created and could not remove.
    pub left_behind: Option<SafeText>,
    /// Other observations from the tool calls, such as rate limits. The list is empty if no tool was called.
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Note {
    pub topic: Topic,
    /// Whether the observation is in the server's favour.
    pub is_good: bool,
    pub text: SafeText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    RateLimits,
    StructuredErrors,
    Idempotency,
    Hangs,
}
