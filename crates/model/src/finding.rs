//! A finding is a problem that a rule reports. The `report` module has its masked form, with a line and a column.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Act, Confidence, ExtensionId, Place, RuleId, RuleInfo, ServerId, Severity};

impl RuleInfo {
    pub fn finding(&'static self, place: Place, message: impl Into<String>) -> Finding {
        Finding {
            rule: self,
            severity: self.severity,
            confidence: Confidence::High,
            server: None,
            extension: None,
            tool: None,
            place,
            message: message.into(),
            evidence: String::new(),
            fix: self.fix.to_owned(),
            basis: String::new(),
            drift: None,
            changes: Vec::new(),
            restatements: Vec::new(),
            fingerprint: String::new(),
            accepted: None,
            proof: None,
            flow: Vec::new(),
            trifecta_servers: None,
            repeats: None,
        }
    }
}

/// The strings may hold secrets and control characters, so show only a [`crate::report::Finding`] to the user.
#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static RuleInfo,
    pub severity: Severity,
    pub confidence: Confidence,
    pub server: Option<ServerId>,
    pub extension: Option<ExtensionId>,
    pub tool: Option<String>,
    pub place: Place,
    pub message: String,
    /// The text that shows the problem. It is part of the fingerprint, so a change to it ends users' exceptions.
    pub evidence: String,
    pub fix: String,
    /// Extra input to the fingerprint, besides the evidence. An exception stops applying when it changes.
    pub basis: String,
    pub drift: Option<Drift>,
    pub changes: Vec<Change>,
    pub restatements: Vec<Restatement>,
    /// This is empty until all findings are known.
    pub fingerprint: String,
    pub accepted: Option<Acceptance>,
    pub proof: Option<Box<crate::probe::Proof>>,
    pub flow: Vec<FlowStep>,
    /// For the lethal trifecta, the server of each of its three steps.
    pub trifecta_servers: Option<[ServerId; 3]>,
    /// The act that this finding rests on, if a source rule reports that act as a flaw in each of its tools.
    pub repeats: Option<Act>,
}

/// Other ways to state the problem of a finding. An exception that was made for one of them covers the finding too.
///
/// A learned model picks which sentence or tool a finding names. After training it may pick another, although nothing
/// that the user has reviewed has changed.
#[derive(Clone, Debug)]
pub struct Restatement {
    pub rule: RuleId,
    pub severity: Severity,
    /// This is set if the finding could belong to another server.
    pub server: Option<ServerId>,
    /// This is false if the finding's tool would not be named.
    pub names_tool: bool,
    /// The parts of the evidence, each with its choices. Any one choice of each part makes a whole evidence.
    pub evidence: Vec<Arc<[String]>>,
}

/// One step on the path of a tool's argument through the code.
#[derive(Clone, Debug)]
pub struct FlowStep {
    pub place: Place,
    /// The enclosing function. It is empty if the step is not in a named function.
    pub function: String,
    pub what: String,
}

/// How a definition changed. The values are in the order in which a reviewer should read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Drift {
    Added,
    /// The description changed, and other fields may have changed too.
    Reworded,
    Changed,
    Removed,
}

/// One difference from what was pinned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The path of the changed field, with `/` between its keys.
    pub field: String,
    pub old: Option<String>,
    pub new: Option<String>,
    /// How the change lets the server do more than before, as in "no longer limits its scopes".
    pub authority: Option<&'static str>,
}

/// The exception of the policy that accepts a finding.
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

    /// Whether the finding means that a server opened credentials that it has no use for.
    pub fn is_theft(&self) -> bool {
        self.rule.id == RuleId::DECOY_READ && self.severity >= Severity::High
    }

    /// Whether the finding means that a definition attacks the model. Each rule says so in its `poisons_from`.
    pub fn is_poisoning(&self) -> bool {
        self.rule.meaning.poisons_from.is_some_and(|least| self.severity >= least)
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

    pub fn extension(self, extension: ExtensionId) -> Self {
        Self { extension: Some(extension), ..self }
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
