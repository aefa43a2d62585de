//! What probes established, already masked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::SafeText;

/// Worst first: a probe has the first verdict that any of its checks has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The attempt got the data, the token or the effect.
    Violated,
    /// The control failed, or the attempt failed for another reason. The exit code is 2.
    Inconclusive,
    /// A credential or a permission is lacking.
    NotTested,
    /// Refused each time, but not in the way that the specification asks.
    Irregular,
    /// The control succeeded, and the attempt was refused for the right reason.
    Enforced,
    /// The revision or the feature is absent.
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
    /// What decided it, or the flag that it lacks.
    pub reason: SafeText,
    /// For `replay`: how it compares with the evidence.
    pub replay: Option<Replayed>,
    pub checks: Vec<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Replayed {
    StillFailing,
    NewlyFailing,
    Fixed,
    /// It was violated, and this run could not tell.
    NotRetested,
    NotFailing,
}

impl Replayed {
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
    /// The revision that it was made in. Null if it is about no revision.
    pub revision: Option<&'static str>,
    pub condition: SafeText,
    pub verdict: Verdict,
    pub observed: SafeText,
    /// Only evidence files have them all.
    #[serde(skip)]
    pub exchanges: Vec<Exchange>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Proof {
    pub condition: SafeText,
    pub expected: &'static str,
    pub observed: SafeText,
    /// Where the requirement is written. It starts with "Practice" if nothing demands it.
    pub clause: &'static str,
    /// The attempt, with shell variables for its secrets. Null over stdio.
    pub curl: Option<SafeText>,
    pub exchanges: Vec<Exchange>,
    /// Other probes that this fault makes fail.
    pub also: Vec<crate::RuleId>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Exchange {
    /// `control` or `attempt`.
    pub role: &'static str,
    pub request: Message,
    pub response: Message,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Message {
    /// The method and the URL, or the status.
    pub line: SafeText,
    pub headers: Vec<SafeText>,
    /// The start of it. Of a result, only the shape is kept.
    pub body: SafeText,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Probing {
    /// Those that the server was probed in.
    pub revisions: Vec<&'static str>,
    pub requests: usize,
    pub is_dry_run: bool,
    /// The clients and tokens that the run made and could not remove.
    pub left_behind: Option<SafeText>,
    /// What the calls showed beside any boundary. Empty if no tool was called.
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Note {
    pub topic: Topic,
    /// Whether it speaks for the server.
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
