//! Renders the report as JSON, and generates its schema. Every command writes the same fields.

use std::io::{self, Write};

use mcpwarrant_model::probe::{Probe, ProbeRunInfo};
use mcpwarrant_model::report::{
    Advisories, CommandResult, Diagnosis, Extension, File, FileName, Finding, Gap, Healthy, Judge, Outcome,
    Pin, Policy, Report, SCHEMA_VERSION, Server, Since,
};
use mcpwarrant_model::review::{AgentReview, InventoryEntry, Review};
use mcpwarrant_model::{SafeText, Severity};
use schemars::JsonSchema;
use serde::Serialize;

/// What mcpwarrant checked, what it found, and what it could not check.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "mcpwarrant report")]
struct Document<'a> {
    /// This number is raised only by a change that could break a reader. New fields and values may appear at any time.
    schema_version: u32,
    /// The version of mcpwarrant that wrote the report.
    version: &'static str,
    /// The command that wrote the report.
    #[schemars(extend("enum" = ["scan", "pin", "diff", "doctor", "probe", "replay", "review", "approve", "inventory"]))]
    command: &'static str,
    outcome: Outcome,
    /// The lowest severity that fails the run, or null if none does.
    fail_on: Option<Severity>,
    advisories: &'a Advisories,
    /// The policy that was applied, or null if there is none or `--no-policy` was given.
    policy: Option<&'a Policy>,
    /// The lockfiles that the servers were compared with, or that were written.
    lockfiles: &'a [FileName],
    /// The git revision that `--since` compared with, or null without that flag.
    since: Option<&'a Since>,
    /// The model that `--judge` asked. It is absent without that flag.
    #[serde(skip_serializing_if = "Option::is_none")]
    judge: Option<&'a Judge>,
    /// The configs that were read.
    files: &'a [File],
    servers: &'a [Server],
    /// The skills, hooks and other extensions that were read.
    extensions: &'a [Extension],
    /// The findings, worst first and then in file order. Accepted findings come last.
    findings: &'a [Finding],
    gaps: &'a [Gap],
    /// A short description of each skipped check that could hide a finding. A pass is complete only if this is empty.
    not_checked: &'a [SafeText],
    /// What `pin` did with each server and extension.
    pins: &'a [Pin],
    /// The faults that `doctor` found: one for each faulty server, and one for each config that does not load.
    diagnoses: &'a [Diagnosis],
    /// The servers in which `doctor` found no fault.
    healthy: &'a [Healthy],
    /// The result of each probe that `probe` or `replay` ran.
    probes: &'a [Probe],
    /// Details of the run of `probe` or `replay`, or null for other commands.
    probing: Option<&'a ProbeRunInfo>,
    /// The decision of `review` or `approve` about each enabled server.
    decisions: &'a [Review],
    /// The decision of `review` or `approve` about each agent as a whole.
    agents: &'a [AgentReview],
    /// The servers that `inventory` lists, or that `approve` recorded.
    inventory: Vec<&'a InventoryEntry>,
    /// The same for extensions.
    extension_inventory: Vec<&'a InventoryEntry>,
    /// The files that `--fix` rewrote.
    fixed: &'a [FileName],
}

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let result = &report.result;
    let scan = if let CommandResult::Scan(scan) = result { Some(scan) } else { None };
    let (inventory, extension_inventory) = result.inventory().iter().partition(|entry| entry.kind.is_none());
    let document = Document {
        schema_version: SCHEMA_VERSION,
        version: report.version,
        command: result.name(),
        outcome: report.outcome,
        fail_on: report.fail_on,
        advisories: &report.advisories,
        policy: report.policy.as_ref(),
        lockfiles: &report.lockfiles,
        since: scan.and_then(|scan| scan.since.as_ref()),
        judge: report.judge.as_ref(),
        files: &report.files,
        servers: &report.servers,
        extensions: &report.extensions,
        findings: &report.findings,
        gaps: &report.gaps,
        not_checked: &report.not_checked,
        pins: if let CommandResult::Pin(pins) = result { pins } else { &[] },
        diagnoses: result.diagnoses(),
        healthy: if let CommandResult::Doctor(doctor) = result { &doctor.healthy } else { &[] },
        probes: result.probes(),
        probing: match result {
            CommandResult::Probe(run) | CommandResult::Replay(run) => Some(&run.probing),
            _ => None,
        },
        decisions: result.decisions(),
        agents: result.agents(),
        inventory,
        extension_inventory,
        fixed: scan.map_or(&[], |scan| &scan.fixed),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

pub fn schema() -> serde_json::Value {
    let settings = schemars::generate::SchemaSettings::draft2020_12().for_serialize();
    settings.into_generator().into_root_schema_for::<Document<'_>>().to_value()
}
