//! The report as JSON, and the schema of that. Every command writes the same fields, so that one reader serves all.

use std::io::{self, Write};

use mcpwarrant_model::probe::{Probe, Probing};
use mcpwarrant_model::report::{
    Advisories, Diagnosis, File, FileName, Finding, Gap, Healthy, Judge, Outcome, Pin, Policy, Report,
    SCHEMA_VERSION, Server, Since,
};
use mcpwarrant_model::review::{AgentReview, Holding, Review};
use mcpwarrant_model::{SafeText, Severity};
use schemars::JsonSchema;
use serde::Serialize;

/// What mcpwarrant checked, what it found, and what it could not check.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "mcpwarrant report")]
struct Document<'a> {
    /// Raised only by a change that could break a reader. New fields and values may appear at any time.
    schema_version: u32,
    /// The version of mcpwarrant that wrote the report.
    version: &'static str,
    /// The command that wrote it.
    #[schemars(extend("enum" = ["scan", "pin", "diff", "doctor", "probe", "replay", "review", "approve", "inventory"]))]
    command: &'static str,
    outcome: Outcome,
    /// The least severity that fails the run, or null if none does.
    fail_on: Option<Severity>,
    advisories: &'a Advisories,
    /// Null if there is none, or with `--no-policy`.
    policy: Option<&'a Policy>,
    /// The lockfiles that servers were held against, or that were written.
    lockfiles: &'a [FileName],
    /// Null without `--since`.
    since: Option<&'a Since>,
    /// Only with `--judge`.
    #[serde(skip_serializing_if = "Option::is_none")]
    judge: Option<&'a Judge>,
    /// The configs that were read.
    files: &'a [File],
    servers: &'a [Server],
    /// Worst first, then in file order. Accepted findings come last.
    findings: &'a [Finding],
    gaps: &'a [Gap],
    /// The skipped gaps that could hide a finding, in a few words each. A pass is whole only if this is empty.
    not_checked: &'a [SafeText],
    /// What `pin` did.
    pins: &'a [Pin],
    /// What `doctor` found: one for each faulty server, or config that does not load.
    diagnoses: &'a [Diagnosis],
    /// The servers in which `doctor` found no fault.
    healthy: &'a [Healthy],
    /// What `probe` or `replay` established, for each probe.
    probes: &'a [Probe],
    /// Null for other commands.
    probing: Option<&'a Probing>,
    /// What `review` or `approve` decided, for each server that is switched on.
    decisions: &'a [Review],
    /// The same for each agent as a whole.
    agents: &'a [AgentReview],
    /// What `inventory` lists, or what `approve` recorded.
    inventory: &'a [Holding],
    /// The files that `--fix` rewrote.
    fixed: &'a [FileName],
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let result = &report.result;
    let document = Document {
        schema_version: SCHEMA_VERSION,
        version: report.version,
        command: result.name(),
        outcome: report.outcome,
        fail_on: report.fail_on,
        advisories: &report.advisories,
        policy: report.policy.as_ref(),
        lockfiles: &report.lockfiles,
        since: result.since(),
        judge: report.judge.as_ref(),
        files: &report.files,
        servers: &report.servers,
        findings: &report.findings,
        gaps: &report.gaps,
        not_checked: &report.not_checked,
        pins: result.pins(),
        diagnoses: result.diagnoses(),
        healthy: result.healthy(),
        probes: result.probes(),
        probing: result.probing(),
        decisions: result.decisions(),
        agents: result.agents(),
        inventory: result.inventory(),
        fixed: result.fixed(),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

pub fn schema() -> serde_json::Value {
    let settings = schemars::generate::SchemaSettings::draft2020_12().for_serialize();
    settings.into_generator().into_root_schema_for::<Document<'_>>().to_value()
}
