//! Renders the report as SARIF 2.1.0, in the form that GitHub code scanning reads.

use std::io::{self, Write};

use mcpwarrant_model::report::{Diagnosis, Finding, FlowStep, Gap, Location, Outcome, Report};
use mcpwarrant_model::{GapKind, RuleInfo, Severity};
use serde_json::{Value, json};

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    // Code scanning ranks an alert by its rule, so a rule is as severe as its worst result.
    let mut rules: Vec<(&RuleInfo, Severity)> = Vec::new();
    for finding in report.open() {
        if rules.iter().all(|(rule, _)| rule.id != finding.rule) {
            rules.push((finding.info, finding.severity));
        }
    }
    // Code scanning discards a run that did not succeed, with all its results. That is right only where nothing was
    // checked, since it then keeps the earlier alerts open.
    let has_checked = report.outcome != Outcome::Incomplete
        || report.files.len() + report.servers.len() + report.findings.len() > 0;
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "mcpwarrant",
                "semanticVersion": report.version,
                "rules": rules.iter().map(|(info, worst)| rule(info, *worst)).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": has_checked,
                "toolExecutionNotifications": report.gaps.iter().map(notification).chain(report.result.diagnoses().iter().map(fault)).collect::<Value>(),
            }],
            "columnKind": "unicodeCodePoints",
            "results": report.open().iter().map(result).collect::<Value>(),
            "properties": {
                "outcome": report.outcome,
                "notChecked": report.not_checked,
                // Code scanning ignores suppressions, so an accepted finding in `results` would be an open alert.
                "acceptedResults": report.accepted().iter().map(result).collect::<Value>(),
                "advisoriesDate": report.advisories.date,
                "probes": report.result.probes(),
            },
        }],
    });
    serde_json::to_writer_pretty(&mut *out, &log)?;
    writeln!(out)
}

/// Returns SARIF's level and GitHub's security score for a severity.
fn rank(severity: Severity) -> (&'static str, &'static str) {
    match severity {
        Severity::Critical => ("error", "9.5"),
        Severity::High => ("error", "8.0"),
        Severity::Medium => ("warning", "5.5"),
        Severity::Low => ("note", "2.0"),
        Severity::Info => ("note", "0.1"),
    }
}

fn rule(info: &RuleInfo, worst: Severity) -> Value {
    let owasp = info.owasp.iter().map(|entry| format!("owasp-{}", entry.to_lowercase()));
    let tags: Vec<_> =
        ["security".to_owned(), info.family.code.to_owned()].into_iter().chain(owasp).collect();
    json!({
        "id": info.id,
        "shortDescription": {"text": info.summary},
        "fullDescription": {"text": format!("{}: {}.", info.summary, info.why)},
        "help": {"text": info.page, "markdown": info.page},
        "defaultConfiguration": {"level": rank(info.severity).0},
        "properties": {"tags": tags, "security-severity": rank(worst).1},
    })
}

fn result(finding: &Finding) -> Value {
    let location = &finding.location;

    let suppressions = finding.accepted.iter().map(|accepted| {
        json!({"kind": "external", "status": "accepted", "justification": accepted.reason, "properties": {"expires": accepted.expires}})
    });
    let proof = finding.proof.as_ref().map(|proof| {
        format!(
            " Condition: {}. Expected: {}. Observed: {}. {}.",
            proof.condition, proof.expected, proof.observed, proof.clause
        )
    });
    let step = |step: &FlowStep| {
        let within = step.function.iter().map(|name| json!({"name": name, "kind": "function"}));
        json!({"location": {"physicalLocation": physical(&step.location), "logicalLocations": within.collect::<Value>(), "message": message(&step.message)}})
    };
    let flows = (!finding.flow.is_empty())
        .then(|| json!({"threadFlows": [{"locations": finding.flow.iter().map(step).collect::<Value>()}]}));
    json!({
        "codeFlows": flows.into_iter().collect::<Value>(),
        "suppressions": suppressions.collect::<Value>(),
        "ruleId": finding.rule,
        "level": rank(finding.severity).0,
        "message": message(&format!("{}.{} Fix: {}.", finding.message, proof.unwrap_or_default(), finding.fix)),
        "locations": [{"physicalLocation": physical(location)}],
        "partialFingerprints": {"primaryLocationLineHash": finding.fingerprint},
        "properties": {
            "severity": finding.severity,
            "confidence": finding.confidence,
            "server": finding.server,
            "tool": finding.tool,
            "pointer": location.pointer,
            "evidence": finding.evidence,
            "changes": finding.changes,
            "proof": finding.proof,
        },
    })
}

fn physical(location: &Location) -> Value {
    json!({
        "artifactLocation": artifact(location.file.as_ref().map_or("command-line", |file| &file.uri)),
        "region": {"startLine": location.line.unwrap_or(1), "startColumn": location.column.unwrap_or(1)},
    })
}

fn fault(diagnosis: &Diagnosis) -> Value {
    let text = format!("{}. Fix: {}.", crate::wording::fault(diagnosis), crate::wording::remedy(diagnosis));
    json!({"descriptor": {"id": diagnosis.cause}, "level": "error", "message": message(&text)})
}

fn notification(gap: &Gap) -> Value {
    let server = gap.server.as_ref().map(|name| format!("`{name}`: ")).unwrap_or_default();
    let locations =
        gap.file.iter().map(|file| json!({"physicalLocation": {"artifactLocation": artifact(&file.uri)}}));
    json!({
        "descriptor": {"id": gap.cause},
        "level": if gap.kind == GapKind::Failed { "error" } else { "note" },
        "message": message(&format!("{server}{}", gap.reason)),
        "locations": locations.collect::<Value>(),
    })
}

/// The brackets around a masked secret are not allowed in a URI.
fn artifact(uri: &str) -> Value {
    json!({"uri": uri.replace('[', "%5B").replace(']', "%5D")})
}

/// SARIF reads `{0}` as a placeholder and `[text](target)` as a link, even in plain text.
fn message(text: &str) -> Value {
    json!({"text": text.replace('{', "{{").replace('}', "}}").replace("](", "] (")})
}
