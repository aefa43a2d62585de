//! The result of a run, masked and located. Serialized, it is the JSON format.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Cause, Class, Confidence, Ecosystem, GapKind, RuleInfo, SafeText, Scope, Severity, Trait, Transport,
};

pub const SCHEMA_VERSION: u32 = 1;

/// What mcpwarrant checked, what it found, and what it could not check.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(title = "mcpwarrant report")]
pub struct Report {
    /// Raised only by a change that could break a reader. New fields and values may appear at any time.
    pub schema_version: u32,
    /// The version of mcpwarrant that wrote the report.
    pub version: &'static str,
    /// The command that wrote it.
    #[serde(rename = "command")]
    pub job: Job,
    pub outcome: Outcome,
    /// The least severity that fails the run, or null if none does.
    pub fail_on: Option<Severity>,
    pub advisories: Advisories,
    /// Null if there is none, or with `--no-policy`.
    pub policy: Option<Policy>,
    /// The lockfiles that servers were held against, or that were written.
    pub lockfiles: Vec<FileName>,
    /// Null without `--since`.
    pub since: Option<Since>,
    /// Only with `--judge`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<Judge>,
    /// The configs that were read.
    pub files: Vec<File>,
    pub servers: Vec<Server>,
    /// Worst first, then in file order. Accepted findings come last.
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    /// The skipped gaps that could hide a finding, in a few words each. A pass is whole only if this is empty.
    pub not_checked: Vec<SafeText>,
    /// What `pin` did.
    pub pins: Vec<Pin>,
    /// What `doctor` found: one for each faulty server, or config that does not load.
    pub diagnoses: Vec<Diagnosis>,
    /// The servers in which `doctor` found no fault.
    pub healthy: Vec<Healthy>,
    /// What `probe` or `replay` established, for each probe.
    pub probes: Vec<crate::probe::Probe>,
    /// Null for other commands.
    pub probing: Option<crate::probe::Probing>,
    /// What `review` or `approve` decided, for each server that is switched on.
    pub decisions: Vec<crate::review::Review>,
    /// The same for each agent as a whole.
    pub agents: Vec<crate::review::AgentReview>,
    /// What `inventory` lists, or what `approve` recorded.
    pub inventory: Vec<crate::review::Holding>,
    /// The files that `--fix` rewrote.
    pub fixed: Vec<FileName>,
    /// Every file that was read or meant to be. Never shown.
    #[serde(skip)]
    pub inputs: Vec<std::path::PathBuf>,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Job {
    #[default]
    Scan,
    Pin,
    Diff,
    Doctor,
    Probe,
    Replay,
    Review,
    Approve,
    Inventory,
}

impl Job {
    pub fn name(self) -> &'static str {
        match self {
            Self::Scan => "scan",
            Self::Pin => "pin",
            Self::Diff => "diff",
            Self::Doctor => "doctor",
            Self::Probe => "probe",
            Self::Replay => "replay",
            Self::Review => "review",
            Self::Approve => "approve",
            Self::Inventory => "inventory",
        }
    }
}

impl Report {
    /// The findings that no exception covers.
    pub fn open(&self) -> &[Finding] {
        &self.findings[..self.findings.partition_point(|finding| finding.accepted.is_none())]
    }

    /// Of any server or agent. `None` if nothing was reviewed.
    pub fn worst_decision(&self) -> Option<crate::review::Decision> {
        self.decisions
            .iter()
            .map(|one| one.decision)
            .chain(self.agents.iter().map(|agent| agent.decision))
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
