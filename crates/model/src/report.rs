//! The result of a run, as every renderer receives it. Secrets are masked, and places have become lines and columns.

use schemars::JsonSchema;
use serde::Serialize;

use crate::probe::{Probe, ProbeRunInfo};
use crate::review::{AgentReview, InventoryEntry, Review};
use crate::{
    Cause, Class, Confidence, Ecosystem, ExtensionKind, GapKind, RuleInfo, SafeText, Scope, Severity, Trait,
    Transport,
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
    pub extensions: Vec<Extension>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    pub not_checked: Vec<SafeText>,
    pub result: CommandResult,
    /// The paths of all input files, so that `--output` can refuse to overwrite one.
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
    /// Holds the review and the updated inventory. The inventory is empty if no approval was recorded.
    Approve(ReviewResult, Vec<InventoryEntry>),
    Inventory(Vec<InventoryEntry>),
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
    pub probing: ProbeRunInfo,
}

#[derive(Clone, Debug)]
pub struct ReviewResult {
    pub decisions: Vec<Review>,
    pub agents: Vec<AgentReview>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// No finding is at or above `fail_on`, and no check failed to run. The exit code is 0.
    Passed,
    /// A finding is at or above `fail_on`, or `review` blocked a server. The exit code is 1.
    Failed,
    /// A requested check could not be done, or `review` could not decide. The exit code is 2.
    Incomplete,
}

/// The accessors return an empty list for a command that has no such result.
impl CommandResult {
    /// Returns the name of the command that the user ran.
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

    pub fn diagnoses(&self) -> &[Diagnosis] {
        if let Self::Doctor(doctor) = self { &doctor.diagnoses } else { &[] }
    }

    pub fn probes(&self) -> &[Probe] {
        if let Self::Probe(run) | Self::Replay(run) = self { &run.probes } else { &[] }
    }

    pub fn decisions(&self) -> &[Review] {
        if let Self::Review(review) | Self::Approve(review, _) = self { &review.decisions } else { &[] }
    }

    pub fn agents(&self) -> &[AgentReview] {
        if let Self::Review(review) | Self::Approve(review, _) = self { &review.agents } else { &[] }
    }

    pub fn inventory(&self) -> &[InventoryEntry] {
        if let Self::Inventory(entries) | Self::Approve(_, entries) = self { entries } else { &[] }
    }
}

impl Report {
    /// Returns the findings that no exception of the policy accepts.
    pub fn open(&self) -> &[Finding] {
        &self.findings[..self.findings.partition_point(|finding| finding.accepted.is_none())]
    }

    /// Returns the worst decision about any server, agent or extension, or `None` if nothing was reviewed.
    pub fn worst_decision(&self) -> Option<crate::review::Decision> {
        let of_agents = self.result.agents().iter().map(|agent| agent.decision);
        let of_extensions = self.extensions.iter().filter_map(|extension| extension.decision);
        self.result
            .decisions()
            .iter()
            .map(|server| server.decision)
            .chain(of_agents)
            .chain(of_extensions)
            .max()
    }

    pub fn accepted(&self) -> &[Finding] {
        &self.findings[self.open().len()..]
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Diagnosis {
    /// The server's name, or null if the fault is in a config as a whole.
    pub server: Option<SafeText>,
    pub file: Option<FileName>,
    /// The code of the cause, such as `B3`. The letter names the group of causes.
    pub cause: &'static str,
    pub summary: SafeText,
    pub evidence: Vec<SafeText>,
    pub fix: SafeText,
    /// Whether the fix gives the server more access than it has now.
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
    /// The number of definitions that the model judged.
    pub definitions: usize,
}

/// The policy file that was applied, and what it changed.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Policy {
    pub file: FileName,
    /// The number of findings whose severity the policy lowered.
    pub lowered: usize,
    /// The number of tools whose class or traits the policy corrected.
    pub corrected: usize,
    /// Whether `fail_on` comes from the policy.
    pub sets_fail_on: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Since {
    pub revision: SafeText,
    /// The number of findings that are left out because that git revision already had them.
    pub earlier: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Pin {
    /// The name of the server. For an extension it is its kind and its name, as in `skill:notes`.
    pub server: SafeText,
    /// The kind of the extension, or null for a server.
    pub kind: Option<ExtensionKind>,
    pub result: PinResult,
    /// Says what was pinned, what changed, or why the server was refused.
    pub detail: SafeText,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PinResult {
    Added,
    Updated,
    Unchanged,
    /// The pin was removed, because the config no longer has the server.
    Removed,
    /// The server was not pinned. Any earlier pin is kept.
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
    /// The state is `guarded`, `monitored`, or `guard-broken` if the guard cannot start on this machine.
    pub state: &'static str,
    /// A description of what the guard enforces.
    pub does: String,
    /// Whether the server runs in a sandbox. It is null for one that is remote or in a container, or whose guard is broken.
    pub confined: Option<bool>,
}

/// The security advisories that packages were checked against.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Advisories {
    /// The date up to which the built-in list is complete.
    pub date: &'static str,
    /// Whether that date is more than 90 days ago.
    pub is_stale: bool,
    /// The number of records that were read through `--advisories`.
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

/// A file's path. It is relative if the file is below the working directory, and otherwise absolute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct FileName {
    pub path: SafeText,
    /// The path with `~` in place of the home folder.
    #[serde(skip)]
    pub short: SafeText,
    /// The path relative to the repository if possible, and otherwise a `file:` URL.
    #[serde(skip)]
    pub uri: SafeText,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Server {
    pub name: SafeText,
    /// The client's id, or null if there is no config or its client is unknown.
    pub client: Option<&'static str>,
    pub file: Option<FileName>,
    pub scope: Scope,
    /// The id of the plugin or extension that provides the server.
    pub plugin: Option<SafeText>,
    /// The transport, or null for a saved catalog.
    pub transport: Option<Transport>,
    pub disabled: bool,
    /// The outermost package that is downloaded to start the server.
    pub package: Option<Package>,
    /// The server's URL, or the URL that its bridge (such as `mcp-remote`) connects to.
    pub url: Option<SafeText>,
    /// The program that is started.
    pub command: Option<SafeText>,
    /// The protocol revision in which the catalog was listed.
    pub protocol_version: Option<SafeText>,
    /// The server's tools, or null if they were not listed.
    pub tools: Option<Vec<Tool>>,
    /// How the server's process was confined, or null if no process was started.
    pub sandbox: Option<Sandbox>,
    /// The guard in front of the server, or null if there is none.
    pub guard: Option<Guard>,
    /// What was read of the server's code, or null if it was not read.
    pub source: Option<SourceRead>,
}

/// A skill, command, subagent, hook, plugin, instruction file or settings file that an agent loads.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Extension {
    pub kind: ExtensionKind,
    pub name: SafeText,
    /// The client's id, or null if several clients load it.
    pub client: Option<&'static str>,
    pub file: FileName,
    pub scope: Scope,
    /// The name of the plugin that provides it.
    pub plugin: Option<SafeText>,
    /// What its client runs by itself.
    pub starts: Vec<Start>,
    /// The built-in tools that it approves in advance.
    pub permissions: Vec<Permission>,
    /// The hosts that it contacts, with those of its hooks and scripts first.
    pub hosts: Vec<SafeText>,
    /// The credentials that it reads.
    pub secrets: Vec<SafeText>,
    /// Every file that it can run or load.
    pub files: Vec<FileName>,
    /// The decision of `review` or `approve`, or null for other commands.
    pub decision: Option<crate::review::Decision>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Start {
    pub when: crate::extension::When,
    /// The client's name for the event.
    pub event: SafeText,
    /// The command, the script, the URL or the prompt.
    pub runs: SafeText,
    /// What the user has to agree to before it runs.
    pub consent: &'static str,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Permission {
    pub rule: SafeText,
    /// Whether it allows any command, any code, any host or any file.
    pub is_broad: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SourceRead {
    /// The number of code files that were read.
    pub files: usize,
    /// The number of tools, resources and prompts whose arguments were followed.
    pub handlers: usize,
    /// The number of dependencies that the code locks or pins to a release.
    pub dependencies: usize,
    /// Whether `tools` was extracted from the code instead of listed by the running server.
    pub gives_tools: bool,
    /// The listed tools whose code was not found, or was not followed to its end.
    pub tools_not_followed: Vec<SafeText>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FlowStep {
    pub location: Location,
    /// The enclosing function, or null if the step is not in a named function.
    pub function: Option<SafeText>,
    pub message: SafeText,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Sandbox {
    /// The sandbox backend, or null if the server ran unconfined.
    pub backend: Option<&'static str>,
    /// The protections that took effect.
    pub protections: Vec<crate::Protection>,
    /// The allowed hosts that the server reached.
    pub hosts_reached: Vec<SafeText>,
    /// The hosts that the sandbox blocked, or null if the backend cannot observe them.
    pub hosts_blocked: Option<Vec<SafeText>>,
    /// The decoy credential files that the server opened, relative to its home folder.
    pub decoys_read: Vec<&'static str>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Package {
    pub ecosystem: Ecosystem,
    pub name: SafeText,
    /// The version, tag, range, git ref or digest, as the entry writes it.
    pub version: Option<SafeText>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Tool {
    pub name: SafeText,
    pub class: Class,
    pub traits: Vec<Trait>,
    /// Whether the class is `write` only because the definition does not show what the tool does.
    pub guess: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub rule: crate::RuleId,
    pub family: &'static str,
    /// The related entries of the OWASP MCP Top 10.
    pub owasp: &'static [&'static str],
    pub severity: Severity,
    pub confidence: Confidence,
    /// The server's name, or null if the finding is about a file or a client.
    pub server: Option<SafeText>,
    pub tool: Option<SafeText>,
    pub location: Location,
    pub message: SafeText,
    pub evidence: SafeText,
    pub fix: SafeText,
    /// Identifies the finding across runs. It stays the same when lines move, and changes when the evidence does.
    pub fingerprint: String,
    /// The exception of the policy that accepts the finding. An accepted finding does not fail the run.
    pub accepted: Option<Acceptance>,
    /// How the definition changed. Only `catalog-drift` findings have it.
    pub drift: Option<crate::Drift>,
    /// The differences from the lockfile. Those that give the server new authority come first.
    pub changes: Vec<Change>,
    /// The requests and responses that prove the finding, if a probe reported it.
    pub proof: Option<Box<crate::probe::Proof>>,
    /// The steps from a tool's argument to its unsafe use, if the finding is in source code.
    pub flow: Vec<FlowStep>,
    /// The index of the server in `servers`. It distinguishes servers that have the same name.
    pub server_index: Option<usize>,
    /// The kind and the name of the extension that the finding is about, as in `skill:notes`.
    pub extension: Option<SafeText>,
    /// The index of that extension in `extensions`.
    pub extension_index: Option<usize>,
    #[serde(skip)]
    pub info: &'static RuleInfo,
    #[serde(skip)]
    pub snippet: Option<Snippet>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Acceptance {
    pub reason: SafeText,
    /// The last day on which the exception applies.
    pub expires: Option<SafeText>,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Change {
    /// The path of the changed field, with `/` between its keys.
    pub field: SafeText,
    /// The pinned value, or null if the field was added.
    pub old: Option<SafeText>,
    /// The current value, or null if the field was removed.
    pub new: Option<SafeText>,
    /// How the change lets the server do more than before, or null if it does not.
    pub authority: Option<&'static str>,
}

/// The edits that `--fix` is about to make.
#[derive(Debug, Default)]
pub struct Preview {
    pub hunks: Vec<Hunk>,
    /// The steps that the user has to take by hand.
    pub notes: Vec<SafeText>,
}

#[derive(Debug)]
pub struct Hunk {
    pub file: FileName,
    pub line: usize,
    pub old: Vec<SafeText>,
    pub new: Vec<SafeText>,
}

/// Where a finding is. For a live server, the position is that of its config entry, and the pointer is into its
/// catalog.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Location {
    pub file: Option<FileName>,
    /// The line number, starting at 1.
    pub line: Option<usize>,
    /// The column in Unicode code points, starting at 1.
    pub column: Option<usize>,
    /// A JSON Pointer to the value, or null if the finding is in a comment or in an unstructured file.
    pub pointer: Option<SafeText>,
}

/// One line, split around the words that a finding is about.
#[derive(Clone, Debug)]
pub struct Snippet {
    /// The line number, if the line comes from a file.
    pub line: Option<usize>,
    /// Whether the line was cut at its start, and whether it was cut at its end.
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
    /// The text, split into lines.
    pub instructions: Vec<SafeText>,
    pub lists: Vec<(crate::Part, Vec<Entry>)>,
    /// The catalog as JSON, in the format of a saved catalog.
    pub json: SafeText,
}

/// A tool, prompt, resource or template of an [`Inspection`].
#[derive(Debug)]
pub struct Entry {
    pub name: SafeText,
    /// The class and traits of a tool, and the reason for them.
    pub profile: Option<(Class, Vec<Trait>, SafeText)>,
    /// The names of the arguments. An optional one ends in `?`.
    pub arguments: Vec<SafeText>,
    /// The text, split into lines.
    pub description: Vec<SafeText>,
}
