//! The result of a run, masked and located, as every renderer receives it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::probe::{Probe, Probing};
use crate::review::{AgentReview, Holding, Review};
use crate::{
    Cause, Class, Confidence, Ecosystem, GapKind, RuleInfo, SafeText, Scope, Severity, Trait, Transport,
};

pub const SCHEMA_VERSION: u32 = 1;

/// What a run checked, what it found, and what it could not check. The JSON format describes each field.
#[derive(Debug)]
pub struct Report {
    pub version: &'static str,
    pub outcome: Outcome,
    pub fail_on: Option<Severity>,
    pub advisories: Advisories,
    pub policy: Option<Policy>,
    pub lockfiles: Vec<FileName>,
    pub judge: Option<Judge>,
    pub files: Vec<File>,
    pub servers: Vec<Server>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    pub not_checked: Vec<SafeText>,
    pub result: CommandResult,
    /// Every file that was read or meant to be, so that `--output` overwrites none of them.
    pub inputs: Vec<std::path::PathBuf>,
}

/// The part of a report that only one command has.
#[derive(Debug)]
pub enum CommandResult {
    Scan(ScanResult),
    Pin(Vec<Pin>),
    Diff,
    Doctor(DoctorResult),
    Probe(ProbeResult),
    Replay(ProbeResult),
    Review(ReviewResult),
    /// The review, and the inventory after the approval. That is empty if nothing was recorded.
    Approve(ReviewResult, Vec<Holding>),
    Inventory(Vec<Holding>),
}

#[derive(Debug, Default)]
pub struct ScanResult {
    pub since: Option<Since>,
    pub fixed: Vec<FileName>,
}

#[derive(Debug)]
pub struct DoctorResult {
    pub diagnoses: Vec<Diagnosis>,
    pub healthy: Vec<Healthy>,
}

#[derive(Debug)]
pub struct ProbeResult {
    pub probes: Vec<Probe>,
    pub probing: Probing,
}

#[derive(Clone, Debug)]
pub struct ReviewResult {
    pub decisions: Vec<Review>,
    pub agents: Vec<AgentReview>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// No finding at or above `fail_on`, and no failed gap. Exit code 0.
    Passed,
    /// A finding at or above `fail_on`, or for `review` a block. Exit code 1.
    Failed,
    /// Something that was asked for could not be checked, or for `review` decided. Exit code 2.
    Incomplete,
}

/// Each list is empty for a command that does not have it.
impl CommandResult {
    /// The command that the user ran.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Scan(..) => "scan",
            Self::Pin(..) => "pin",
            Self::Diff => "diff",
            Self::Doctor(..) => "doctor",
            Self::Probe(..) => "probe",
            Self::Replay(..) => "replay",
            Self::Review(..) => "review",
            Self::Approve(..) => "approve",
            Self::Inventory(..) => "inventory",
        }
    }

    pub fn since(&self) -> Option<&Since> {
        if let Self::Scan(scan) = self { scan.since.as_ref() } else { None }
    }

    pub fn fixed(&self) -> &[FileName] {
        if let Self::Scan(scan) = self { &scan.fixed } else { &[] }
    }

    pub fn pins(&self) -> &[Pin] {
        if let Self::Pin(pins) = self { pins } else { &[] }
    }

    pub fn diagnoses(&self) -> &[Diagnosis] {
        if let Self::Doctor(doctor) = self { &doctor.diagnoses } else { &[] }
    }

    pub fn healthy(&self) -> &[Healthy] {
        if let Self::Doctor(doctor) = self { &doctor.healthy } else { &[] }
    }

    pub fn probes(&self) -> &[Probe] {
        if let Self::Probe(run) | Self::Replay(run) = self { &run.probes } else { &[] }
    }

    pub fn probing(&self) -> Option<&Probing> {
        if let Self::Probe(run) | Self::Replay(run) = self { Some(&run.probing) } else { None }
    }

    pub fn decisions(&self) -> &[Review] {
        if let Self::Review(review) | Self::Approve(review, _) = self { &review.decisions } else { &[] }
    }

    pub fn agents(&self) -> &[AgentReview] {
        if let Self::Review(review) | Self::Approve(review, _) = self { &review.agents } else { &[] }
    }

    pub fn inventory(&self) -> &[Holding] {
        if let Self::Inventory(entries) | Self::Approve(_, entries) = self { entries } else { &[] }
    }
}

impl Report {
    /// The findings that no exception covers.
    pub fn open(&self) -> &[Finding] {
        &self.findings[..self.findings.partition_point(|finding| finding.accepted.is_none())]
    }

    /// Of any server or agent. `None` if nothing was reviewed.
    pub fn worst_decision(&self) -> Option<crate::review::Decision> {
        self.result
            .decisions()
            .iter()
            .map(|one| one.decision)
            .chain(self.result.agents().iter().map(|agent| agent.decision))
            .max()
    }

    pub fn accepted(&self) -> &[Finding] {
        &self.findings[self.open().len()..]
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Diagnosis {
    /// Null for a fault of a whole config.
    pub server: Option<SafeText>,
    pub file: Option<FileName>,
    /// A letter for the group, and a number, such as `B3`.
    pub cause: &'static str,
    pub summary: SafeText,
    pub evidence: Vec<SafeText>,
    pub fix: SafeText,
    /// Whether the fix gives the server more than it has.
    pub widens_permissions: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Healthy {
    pub server: SafeText,
    pub detail: SafeText,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Judge {
    pub model: SafeText,
    /// Those that it gave a verdict on.
    pub definitions: usize,
}

/// What the policy changed.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Policy {
    pub file: FileName,
    /// Findings that it gave a lower severity.
    pub lowered: usize,
    /// Tools whose class or traits it corrected.
    pub corrected: usize,
    /// Whether `fail_on` is its choice.
    pub sets_fail_on: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Since {
    pub revision: SafeText,
    /// Findings that are left out, since that revision had them too.
    pub earlier: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Pin {
    pub server: SafeText,
    pub result: PinResult,
    /// What it holds, what changed, or why it was refused.
    pub detail: SafeText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PinResult {
    Added,
    Updated,
    Unchanged,
    /// Its config no longer has it.
    Removed,
    /// An earlier pin stays as it was.
    Refused,
}

impl PinResult {
    pub const ALL: [Self; 5] = [Self::Added, Self::Updated, Self::Unchanged, Self::Removed, Self::Refused];

    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Updated => "updated",
            Self::Unchanged => "unchanged",
            Self::Removed => "removed",
            Self::Refused => "refused",
        }
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Guard {
    /// `guarded`, `monitored`, or `guard-broken` if it cannot start here.
    pub state: &'static str,
    /// What it does, in words.
    pub does: String,
}

/// The advisories that packages were held against.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Advisories {
    /// The day up to which the built-in list is complete.
    pub date: &'static str,
    /// Whether that day is over 90 days ago.
    pub is_stale: bool,
    /// Records read through `--advisories`.
    pub added: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct File {
    pub path: FileName,
    pub client: Option<&'static str>,
    pub scope: Scope,
    #[serde(skip)]
    pub client_name: Option<&'static str>,
}

/// A path: relative if it is below the working directory, otherwise absolute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct FileName {
    pub path: SafeText,
    /// With `~` for the home folder.
    #[serde(skip)]
    pub short: SafeText,
    /// Relative to the repository where possible, otherwise a `file:` URL.
    #[serde(skip)]
    pub uri: SafeText,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Server {
    pub name: SafeText,
    /// Null if the client cannot be told from the file, or there is no file.
    pub client: Option<&'static str>,
    pub file: Option<FileName>,
    pub scope: Scope,
    /// The plugin or extension that brings it, by its client's id for that.
    pub plugin: Option<SafeText>,
    /// Null for a saved catalog.
    pub transport: Option<Transport>,
    pub disabled: bool,
    /// The outermost thing that is downloaded to start it.
    pub package: Option<Package>,
    /// Its address, or its bridge's target.
    pub url: Option<SafeText>,
    /// The program that is started.
    pub command: Option<SafeText>,
    /// The revision of the protocol that its catalog was listed in.
    pub protocol_version: Option<SafeText>,
    /// Null if the tools were not listed.
    pub tools: Option<Vec<Tool>>,
    /// Null if no process was started.
    pub sandbox: Option<Sandbox>,
    /// Null if no guard is in front of it.
    pub guard: Option<Guard>,
    /// Null if its code was not read.
    pub source: Option<SourceRead>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SourceRead {
    /// Those in TypeScript, JavaScript, Python or Go.
    pub files: usize,
    /// The handlers whose arguments were followed. One may serve many tools.
    pub handlers: usize,
    /// The releases that it locks or pins.
    pub dependencies: usize,
    /// Whether `tools` are those that the code spells out, and not what a running server listed.
    pub gives_tools: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FlowStep {
    pub location: Location,
    /// Null outside any that has a name.
    pub function: Option<SafeText>,
    pub message: SafeText,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Sandbox {
    /// Null if it ran unconfined.
    pub backend: Option<&'static str>,
    /// Those that took effect.
    pub protections: Vec<crate::Protection>,
    /// The allowed hosts that it reached.
    pub hosts_reached: Vec<SafeText>,
    /// The hosts that it was kept from. Null if they could not be seen.
    pub hosts_blocked: Option<Vec<SafeText>>,
    /// The planted credentials that it opened, from its home folder.
    pub decoys_read: Vec<&'static str>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Package {
    pub ecosystem: Ecosystem,
    pub name: SafeText,
    /// As written: a version, tag, range, git ref or digest.
    pub version: Option<SafeText>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Tool {
    pub name: SafeText,
    pub class: Class,
    pub traits: Vec<Trait>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub rule: crate::RuleId,
    pub family: &'static str,
    /// Entries of the OWASP MCP Top 10.
    pub owasp: &'static [&'static str],
    pub severity: Severity,
    pub confidence: Confidence,
    /// Null if the finding is about a file or a client.
    pub server: Option<SafeText>,
    pub tool: Option<SafeText>,
    pub location: Location,
    pub message: SafeText,
    pub evidence: SafeText,
    pub fix: SafeText,
    /// Stays the same when lines move, and changes with the evidence.
    pub fingerprint: String,
    /// The policy's exception for it. An accepted finding does not fail the run.
    pub accepted: Option<Acceptance>,
    /// For `catalog-drift`: what became of the definition.
    pub drift: Option<crate::Drift>,
    /// For drift: each difference from the lockfile, new authority first.
    pub changes: Vec<Change>,
    /// For a broken boundary: what was sent, and what came of it.
    pub proof: Option<Box<crate::probe::Proof>>,
    /// For a finding in code: each step from the argument to the harm.
    pub flow: Vec<FlowStep>,
    /// The index of its server in `servers`, which tells namesakes apart.
    pub server_index: Option<usize>,
    #[serde(skip)]
    pub info: &'static RuleInfo,
    #[serde(skip)]
    pub snippet: Option<Snippet>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Acceptance {
    pub reason: SafeText,
    /// The last day on which it holds.
    pub expires: Option<SafeText>,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Change {
    /// The keys that lead to it, joined by `/`.
    pub field: SafeText,
    /// Null if it was added.
    pub old: Option<SafeText>,
    /// Null if it was removed.
    pub new: Option<SafeText>,
    /// How it adds authority, if it does.
    pub authority: Option<&'static str>,
}

/// What `--fix` is about to do.
#[derive(Debug, Default)]
pub struct Preview {
    pub hunks: Vec<Hunk>,
    /// What the user has to do afterwards, or instead.
    pub notes: Vec<SafeText>,
}

#[derive(Debug)]
pub struct Hunk {
    pub file: FileName,
    pub line: usize,
    pub old: Vec<SafeText>,
    pub new: Vec<SafeText>,
}

/// For a live server, the file, line and column are its config entry's, and the pointer is into its catalog.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Location {
    pub file: Option<FileName>,
    /// From 1.
    pub line: Option<usize>,
    /// From 1, in Unicode code points.
    pub column: Option<usize>,
    /// A JSON Pointer. Null in a comment or a file with no structure.
    pub pointer: Option<SafeText>,
}

/// One line, split around the words that a finding is about.
#[derive(Clone, Debug)]
pub struct Snippet {
    /// Its number, if it is a line of a file.
    pub line: Option<usize>,
    /// Whether the line goes on before what is shown, and after it.
    pub is_cut: [bool; 2],
    pub before: SafeText,
    pub focus: SafeText,
    pub after: SafeText,
}

/// Something that was not checked.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Gap {
    pub server: Option<SafeText>,
    pub file: Option<FileName>,
    pub kind: GapKind,
    pub cause: Cause,
    pub reason: SafeText,
}

/// One server's catalog, ready to show or save.
#[derive(Debug)]
pub struct Inspection {
    pub name: SafeText,
    /// The name and version that the server gives itself.
    pub identity: Option<SafeText>,
    pub protocol_version: Option<SafeText>,
    /// A line each.
    pub instructions: Vec<SafeText>,
    pub lists: Vec<(crate::Part, Vec<Entry>)>,
    /// The saved-catalog format.
    pub json: SafeText,
}

/// A tool, prompt, resource or template of an [`Inspection`].
#[derive(Debug)]
pub struct Entry {
    pub name: SafeText,
    /// For a tool: its class, its traits, and why.
    pub profile: Option<(Class, Vec<Trait>, SafeText)>,
    /// Optional ones end in `?`.
    pub arguments: Vec<SafeText>,
    /// A line each.
    pub description: Vec<SafeText>,
}
