//! What a rule reports, before it is masked and located.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::Serialize;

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
}

impl Finding {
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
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
