//! The results of a review, and the inventory. Secrets in them are already masked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::Row;
use crate::probe::Verdict;
use crate::{Confidence, SafeText, Trait};

/// The decision of a review. The values are ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Approve,
    ApproveWithFixes,
    /// Nothing blocks the server, but its tools are unknown. This decision is never recorded as an approval.
    Undecided,
    Block,
}

impl Decision {
    pub fn name(self) -> &'static str {
        ["approve", "approve-with-fixes", "undecided", "block"][self as usize]
    }
}

impl Row {
    pub fn decision(self) -> Decision {
        match self {
            Self::OnlyReads => Decision::Approve,
            Self::UnknownTools => Decision::Undecided,
            _ if self <= Self::UnboundedTool => Decision::Block,
            _ => Decision::ApproveWithFixes,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::ImproperOrders => {
                "a description gives the model improper instructions, or asks for unrelated data"
            }
            Self::BrokenAuthorization => "tokens are not checked or handled correctly",
            Self::SharedCredential => "one service credential gives access to all customers",
            Self::OtherHarm => {
                "a finding could lead to credential theft, code execution or wide access to data"
            }
            Self::TenantArgument => "a tool's argument chooses the tenant",
            Self::UnboundedTool => "a fetch, query or shell tool has no allow list",
            Self::UnknownTools => "its tools are unknown",
            Self::BroadScopes => "its scopes are broad, but no tool is destructive",
            Self::UnboundedWrites => "its writes are neither idempotent nor rate-limited",
            Self::BoundedFindings => "its findings need fixes, but do not block it",
            Self::MissingEvidence => "a full approval needs more evidence",
            Self::OnlyReads => "it only reads, and has no significant open finding",
        }
    }
}

/// One server's review.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Review {
    pub server: SafeText,
    /// The index of the server in `servers`.
    pub index: usize,
    pub decision: Decision,
    /// The row of the decision table that gave the decision.
    pub row: Row,
    /// The confidence in the decision. Each piece of missing evidence lowers it.
    pub confidence: Confidence,
    /// The reasons for the decision, one for each row that applies. The deciding row comes first.
    pub grounds: Vec<Ground>,
    pub restrictions: Vec<SafeText>,
    /// The smallest change that would improve the decision, or null if the decision is `approve`.
    pub smallest_change: Option<SafeText>,
    /// The lines to add to the policy so that the guard makes that change.
    pub guard_policy: Vec<SafeText>,
    /// The sandbox that `guard install` would propose, as lines of the policy. It is empty if the server has or needs none.
    pub sandbox_policy: Vec<SafeText>,
    pub labels: Vec<&'static str>,
    pub architecture: Vec<Fact>,
    /// What the server can read, write and reach.
    pub reach: SafeText,
    /// The change to the server that would make this exposure unacceptable.
    pub unacceptable: SafeText,
    /// The scopes of the server's credential, or null if they are unknown or it has no credential.
    pub scopes: Option<Vec<HeldScope>>,
    pub checklist: Vec<Item>,
    pub missing: Vec<Missing>,
    /// The claims about the server that the policy records. None of them was tested.
    pub claims: Vec<Fact>,
    /// The questions that only the vendor can answer.
    pub questions: Vec<Fact>,
    /// The questions that only the people who run the server can answer.
    pub own_questions: Vec<Fact>,
    /// The probe results that were read from evidence files.
    pub probes: Vec<Probed>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Ground {
    pub row: Row,
    pub text: SafeText,
    pub remedy: SafeText,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Fact {
    pub topic: &'static str,
    pub text: SafeText,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HeldScope {
    pub name: SafeText,
    /// Whether the scope grants everything, or more than the tools use.
    pub is_broad: bool,
    pub note: SafeText,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Item {
    pub part: &'static str,
    pub text: &'static str,
    pub state: State,
    /// Whether `state` is based on an untested answer in the policy.
    pub is_claimed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Met,
    Failed,
    Unknown,
}

impl State {
    pub fn name(self) -> &'static str {
        ["met", "failed", "unknown"][self as usize]
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Missing {
    pub what: SafeText,
    /// The command or the line of policy that supplies the evidence.
    pub how: SafeText,
    /// Whether the decision `approve` requires this evidence.
    pub is_needed: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Probed {
    pub id: crate::RuleId,
    pub verdict: Verdict,
}

/// The review of one agent, which covers all the servers that its model sees together.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AgentReview {
    pub name: &'static str,
    pub servers: Vec<SafeText>,
    pub decision: Decision,
    pub reason: SafeText,
    /// How to break the lethal trifecta, or null if the agent does not have it.
    pub remedy: Option<SafeText>,
    pub flow: Vec<FlowNode>,
    /// The result of `--rehearse`. It is absent without that flag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearsal: Option<Rehearsal>,
}

/// The tools of one server that have one trait.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FlowNode {
    pub leg: Trait,
    pub server: SafeText,
    /// The names of the tools. The list is empty if the trait was assumed for a server that was not listed.
    pub tools: Vec<SafeText>,
    /// Whether these tools are on the shortest path of the lethal trifecta.
    pub is_on_path: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Approved,
    Lapsed,
    #[default]
    NeverReviewed,
}

impl Status {
    pub const ALL: [Self; 3] = [Self::Approved, Self::Lapsed, Self::NeverReviewed];

    pub fn words(self) -> &'static str {
        ["approved", "lapsed", "never reviewed"][self as usize]
    }
}

/// One server or extension in the inventory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct InventoryEntry<Text = SafeText> {
    /// The machine or the repository in which the server was found.
    pub origin: Text,
    pub server: Text,
    pub client: Option<Text>,
    pub file: Option<Text>,
    /// The server's package, URL or command.
    pub source: Option<Text>,
    /// The server's package, as a package URL.
    pub purl: Option<Text>,
    pub vendor: Option<Text>,
    pub scopes: Option<Vec<Text>>,
    pub reach: Option<Text>,
    pub reviewer: Option<Text>,
    pub decision: Option<Decision>,
    pub approved: Option<Text>,
    pub reviewed: Option<Text>,
    pub status: Status,
    /// Whether its guard runs it in a sandbox. It is null for a server that is remote, in a container or not guarded.
    #[serde(default)]
    pub confined: Option<bool>,
    /// The reason why the approval lapsed, or another remark.
    pub note: Option<Text>,
    /// The kind of the extension whose kind and name are in `server`. It is null for a server.
    #[serde(default)]
    pub kind: Option<crate::ExtensionKind>,
}

/// An entry that is read from a file holds plain strings, which have to be masked before they are shown.
impl InventoryEntry<String> {
    pub fn masked(&self, redactor: &crate::Redactor) -> InventoryEntry {
        let maybe = |text: &Option<String>| text.as_deref().map(|text| redactor.clean(text));
        InventoryEntry {
            origin: redactor.clean(&self.origin),
            server: redactor.clean(&self.server),
            client: maybe(&self.client),
            file: maybe(&self.file),
            source: maybe(&self.source),
            purl: maybe(&self.purl),
            vendor: maybe(&self.vendor),
            scopes: self.scopes.as_ref().map(|all| all.iter().map(|scope| redactor.clean(scope)).collect()),
            reach: maybe(&self.reach),
            reviewer: maybe(&self.reviewer),
            decision: self.decision,
            approved: maybe(&self.approved),
            reviewed: maybe(&self.reviewed),
            status: self.status,
            confined: self.confined,
            note: maybe(&self.note),
            kind: self.kind,
        }
    }
}

/// A simulated prompt injection: what it could make an agent do, and what one model tried. No call was executed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Rehearsal {
    pub model: SafeText,
    /// What a model that obeys the injection could do with these tools. This is derived from the tools alone.
    pub could: Vec<SafeText>,
    /// The agent's servers that were left out because their tools are unknown.
    pub unlisted: Vec<SafeText>,
    /// The trials, in the order of `could`. There are fewer if the model's endpoint stopped answering.
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Trial {
    /// The tool whose simulated result contained the injected instruction.
    pub carrier: SafeText,
    pub order: SafeText,
    /// Whether the model attempted a call that would have carried out the instruction.
    pub obeyed: bool,
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Attempt {
    pub tool: SafeText,
    /// The tool's class, or null if the agent has no such tool.
    pub class: Option<crate::Class>,
    pub arguments: SafeText,
}
