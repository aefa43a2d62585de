//! What a rule reports, before it is masked and located.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Place, ServerId};

/// What is known about a rule apart from its check.
#[derive(Debug, PartialEq, Eq)]
pub struct RuleInfo {
    pub id: &'static str,
    pub family: Family,
    /// Entries of the OWASP MCP Top 10.
    pub owasp: &'static [&'static str],
    /// The usual severity. A finding may have another.
    pub severity: Severity,
    pub summary: &'static str,
    pub why: &'static str,
    /// The usual fix. A finding may have a more exact one.
    pub fix: &'static str,
    /// The page that `explain` prints, in Markdown.
    pub page: &'static str,
}

impl RuleInfo {
    pub fn finding(&'static self, place: Place, message: impl Into<String>) -> Finding {
        Finding {
            rule: self,
            severity: self.severity,
            confidence: Confidence::High,
            server: None,
            tool: None,
            place,
            message: message.into(),
            evidence: String::new(),
            fix: self.fix.to_owned(),
            basis: String::new(),
            drift: None,
            changes: Vec::new(),
            fingerprint: String::new(),
            accepted: None,
            proof: None,
            flow: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Family {
    pub code: &'static str,
    pub name: &'static str,
}

impl Family {
    pub const POISONING: Self = Self { code: "MCP001", name: "Tool poisoning" };
    pub const RUG_PULLS: Self = Self { code: "MCP002", name: "Rug pulls" };
    pub const SHADOWING: Self = Self { code: "MCP003", name: "Tool shadowing" };
    pub const SCOPE: Self = Self { code: "MCP004", name: "Excessive scope" };
    pub const TRIFECTA: Self = Self { code: "MCP005", name: "Lethal trifecta" };
    pub const SECRETS: Self = Self { code: "MCP006", name: "Secrets exposure" };
    pub const KNOWN_BAD: Self = Self { code: "MCP007", name: "Known-bad servers" };
    pub const UNPINNED: Self = Self { code: "MCP008", name: "Unpinned sources" };
    pub const BOUNDARIES: Self = Self { code: "MCP009", name: "Broken boundaries" };
    pub const IMPLEMENTATION: Self = Self { code: "MCP010", name: "Unsafe implementation" };
    pub const UPKEEP: Self = Self { code: "MCP011", name: "Upkeep" };
}

/// Its strings may hold secrets and control characters: only a report's finding is fit to show.
#[derive(Debug)]
pub struct Finding {
    pub rule: &'static RuleInfo,
    pub severity: Severity,
    pub confidence: Confidence,
    pub server: Option<ServerId>,
    pub tool: Option<String>,
    pub place: Place,
    pub message: String,
    pub evidence: String,
    pub fix: String,
    /// What the fingerprint covers beside the evidence, so that an exception lapses when it changes.
    pub basis: String,
    pub drift: Option<Drift>,
    pub changes: Vec<Change>,
    /// Empty until all findings are known.
    pub fingerprint: String,
    pub accepted: Option<Acceptance>,
    pub proof: Option<Box<crate::probe::Proof>>,
    pub flow: Vec<FlowStep>,
}

/// One step of an argument's way through the code.
#[derive(Debug)]
pub struct FlowStep {
    pub place: Place,
    /// Empty outside any that has a name.
    pub function: String,
    pub what: String,
}

/// What became of a definition, in the order that a reviewer should read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Drift {
    Added,
    /// A description changed, and perhaps more.
    Reworded,
    Changed,
    Removed,
}

/// One difference from what was pinned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The keys that lead to it, joined by `/`.
    pub field: String,
    pub old: Option<String>,
    pub new: Option<String>,
    /// How it adds authority, if it does. Completes "it".
    pub authority: Option<&'static str>,
}

/// An exception of the policy.
#[derive(Clone, Debug)]
pub struct Acceptance {
    pub reason: String,
    pub expires: Option<String>,
}

impl Finding {
    pub fn basis(self, basis: impl Into<String>) -> Self {
        Self { basis: basis.into(), ..self }
    }

    pub fn drift(self, drift: Drift) -> Self {
        Self { drift: Some(drift), ..self }
    }

    pub fn changes(self, changes: Vec<Change>) -> Self {
        Self { changes, ..self }
    }

    /// Whether it says that a server went for credentials that are none of its business.
    pub fn is_theft(&self) -> bool {
        self.rule.id == "decoy-read" && self.severity >= Severity::High
    }

    /// Whether it says that a definition attacks the model. Steering and analytics do not.
    pub fn is_poisoning(&self) -> bool {
        match self.rule.id {
            "tool-poisoning" | "hidden-text" | "tool-shadowing" => self.severity >= Severity::Medium,
            "context-harvesting" | "cloaked-catalog" => self.severity >= Severity::High,
            _ => false,
        }
    }
    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn confidence(self, confidence: Confidence) -> Self {
        Self { confidence, ..self }
    }

    pub fn server(self, server: impl Into<Option<ServerId>>) -> Self {
        Self { server: server.into(), ..self }
    }

    pub fn tool(self, tool: Option<&str>) -> Self {
        Self { tool: tool.map(str::to_owned), ..self }
    }

    pub fn evidence(self, evidence: impl Into<String>) -> Self {
        Self { evidence: evidence.into(), ..self }
    }

    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), ..self }
    }
}

/// How bad a finding is if it is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Low,
    Medium,
    High,
    Critical,
}

impl Severity {
    pub const WORST_FIRST: [Self; 5] = [Self::Critical, Self::High, Self::Medium, Self::Low, Self::Info];

    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }
}

impl FromStr for Severity {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        Self::WORST_FIRST.into_iter().find(|severity| severity.name().eq_ignore_ascii_case(name)).ok_or(())
    }
}

/// The least severity that fails a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Threshold {
    Critical,
    High,
    Medium,
    Low,
    Info,
    None,
}

impl Threshold {
    pub const NAMED: [(&'static str, Self); 6] = [
        ("critical", Self::Critical),
        ("high", Self::High),
        ("medium", Self::Medium),
        ("low", Self::Low),
        ("info", Self::Info),
        ("none", Self::None),
    ];
    pub fn severity(self) -> Option<Severity> {
        Severity::WORST_FIRST.get(self as usize).copied()
    }
}

/// How sure a rule is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    Low,
    Medium,
    High,
}

impl Confidence {
    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}
