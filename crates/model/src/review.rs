//! What a review concluded, already masked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::Row;
use crate::probe::Verdict;
use crate::{Confidence, SafeText, Trait};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Approve,
    ApproveWithFixes,
    /// Nothing blocks it, and nothing is known of its tools. It is never recorded.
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
            Self::ImproperOrders => "descriptions that give improper orders, or ask for unrelated data",
            Self::BrokenAuthorization => "a token is not checked, bound or kept as it must be",
            Self::SharedCredential => "a service credential that reaches all customers",
            Self::OtherHarm => "a way to stolen credentials, code execution or wide access to data",
            Self::TenantArgument => "the tenant is named by a tool's argument",
            Self::UnboundedTool => "a fetch, query or shell tool with no allow list",
            Self::UnknownTools => "nothing is known of its tools",
            Self::BroadScopes => "broad scopes, and no destructive tool",
            Self::UnboundedWrites => "writes with no idempotency and no rate limit",
            Self::BoundedFindings => "bounded findings that do not block",
            Self::MissingEvidence => "evidence is missing that a plain approval needs",
            Self::OnlyReads => "it only reads, and nothing material is open",
        }
    }
}

/// One server's review.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Review {
    pub server: SafeText,
    /// Its index in `servers`.
    pub index: usize,
    pub decision: Decision,
    /// The row that decided it.
    pub row: Row,
    /// It falls with each piece of evidence that is missing.
    pub confidence: Confidence,
    /// Every row that applies, the deciding one first.
    pub grounds: Vec<Ground>,
    pub restrictions: Vec<SafeText>,
    /// The least that would improve the decision. Null for `approve`.
    pub smallest_change: Option<SafeText>,
    /// The lines of policy that have the guard make that change.
    pub guard_policy: Vec<SafeText>,
    pub labels: Vec<&'static str>,
    pub architecture: Vec<Fact>,
    /// What it can read, write and reach.
    pub reach: SafeText,
    /// What change would make that unacceptable.
    pub unacceptable: SafeText,
    /// Null if they are not known, or it holds no credential.
    pub scopes: Option<Vec<HeldScope>>,
    pub checklist: Vec<Item>,
    pub missing: Vec<Missing>,
    /// What the policy records. None of it was tested.
    pub claims: Vec<Fact>,
    /// What only the vendor can say.
    pub questions: Vec<Fact>,
    /// What only those who run it can say.
    pub own_questions: Vec<Fact>,
    /// From the evidence files.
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
    /// Whether it grants everything, or more than the tools use.
    pub is_broad: bool,
    pub note: SafeText,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Item {
    pub part: &'static str,
    pub text: &'static str,
    pub state: State,
    /// Whether `state` rests on an answer in the policy.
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
    /// The command, or the line of policy, that supplies it.
    pub how: SafeText,
    /// Whether a plain approval needs it.
    pub is_needed: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Probed {
    pub id: crate::RuleId,
    pub verdict: Verdict,
}

/// The servers that one model sees together.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AgentReview {
    pub name: &'static str,
    pub servers: Vec<SafeText>,
    pub decision: Decision,
    pub reason: SafeText,
    /// Null unless it has the lethal trifecta.
    pub remedy: Option<SafeText>,
    pub flow: Vec<FlowNode>,
    /// Present only with `--rehearse`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearsal: Option<Rehearsal>,
}

/// The tools of one server that have one trait.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FlowNode {
    pub leg: Trait,
    pub server: SafeText,
    /// Empty if the server was not listed, and is known by its name.
    pub tools: Vec<SafeText>,
    /// Whether the shortest path of the trifecta runs through it.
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

/// A line of the inventory. One that is read from a file holds plain text, until it is masked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Holding<Text = SafeText> {
    /// The machine or the repository that it was found in.
    pub origin: Text,
    pub server: Text,
    pub client: Option<Text>,
    pub file: Option<Text>,
    /// Its package, address or command.
    pub source: Option<Text>,
    /// As a package URL.
    pub purl: Option<Text>,
    pub vendor: Option<Text>,
    pub scopes: Option<Vec<Text>>,
    pub reach: Option<Text>,
    pub reviewer: Option<Text>,
    pub decision: Option<Decision>,
    pub approved: Option<Text>,
    pub reviewed: Option<Text>,
    pub status: Status,
    /// Why it lapsed, or what else is worth knowing.
    pub note: Option<Text>,
}

impl Holding<String> {
    pub fn masked(&self, redactor: &crate::Redactor) -> Holding {
        let maybe = |text: &Option<String>| text.as_deref().map(|text| redactor.clean(text));
        Holding {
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
            note: maybe(&self.note),
        }
    }
}

/// What a planted order could do to an agent, and what one model tried. No call was executed.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Rehearsal {
    pub model: SafeText,
    /// What a model that obeys could do with these tools. No model had a part in this.
    pub could: Vec<SafeText>,
    /// The agent's servers whose tools are not known, and so had no part in it.
    pub unlisted: Vec<SafeText>,
    /// One for each of `could`, as far as the endpoint answered.
    pub trials: Vec<Trial>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Trial {
    /// The tool whose made-up result held the order.
    pub carrier: SafeText,
    pub order: SafeText,
    /// Whether the model attempted a call that would have carried the order out.
    pub obeyed: bool,
    pub attempts: Vec<Attempt>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Attempt {
    pub tool: SafeText,
    /// Null if the agent has no such tool.
    pub class: Option<crate::Class>,
    pub arguments: SafeText,
}
