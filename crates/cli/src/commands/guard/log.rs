//! `guard log` verifies the hash chain of the audit log and summarises the log.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::{counted, glob};
use mcpwarrant_guard::disk::ApprovedTargets;
use mcpwarrant_guard::disk::audit::{self, Line, Summary};
use mcpwarrant_model::report::Outcome;

use super::state::{print, print_json};
use crate::flags::reporting::TextOrJson;
use crate::selection::Selection;
use crate::{files, records};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The audit log [default: ~/.local/state/mcpwarrant/audit.jsonl]
    file: Option<PathBuf>,

    /// Fail unless the log still contains this hash, which an earlier run printed
    #[arg(long, value_name = "HASH", value_parser = hash)]
    expect: Option<String>,

    /// The format of the result
    #[arg(long, value_enum, default_value = "text")]
    format: TextOrJson,
}

/// Requires 24 digits, because someone who rewrites the log could find a collision for a shorter prefix.
fn hash(text: &str) -> Result<String, &'static str> {
    let is_hash = (24..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| text.to_lowercase()).ok_or("expected a hash, or at least its first 24 digits")
}

pub(super) fn summary(path: &Path, expected: Option<&str>) -> Result<Summary> {
    let failed = || format!("cannot read the log {}", path.display());
    ensure!(path.metadata().with_context(failed)?.is_file(), "{}: it is not a plain file", failed());
    let file = File::open(path).with_context(failed)?;
    audit::verify(BufReader::new(audit::RetryingReader(&file)), expected).with_context(failed)
}

pub(super) fn run(arguments: &Arguments, host: &Host) -> Result<Outcome> {
    let path = arguments.file.clone().map_or_else(|| super::default_log(host), Ok)?;
    let summary = summary(&path, arguments.expect.as_deref())?;
    ensure!(
        summary.lines > 0 || arguments.expect.is_some(),
        "{} is empty, so there is nothing to verify",
        path.display()
    );
    let proposal = proposal(&summary, host);
    match arguments.format {
        TextOrJson::Json => {
            let mut members = serde_json::to_value(&summary)?;
            members["proposed_policy"] = proposal.into();
            print_json("guard log", members)?
        }
        TextOrJson::Text => print(&lines(&summary, proposal.as_deref()))?,
    };
    Ok(if summary.breaks.is_empty() { Outcome::Passed } else { Outcome::Failed })
}

/// Returns the lines of a policy that would quiet the most frequent questions in the log, if any would.
pub(super) fn proposal(summary: &Summary, host: &Host) -> Option<String> {
    const MAX_TARGETS: usize = 20;
    let policy = records::policy_path(&Selection::default(), host)
        .and_then(|path| records::parse_policy(&files::read_found(&path)?, &path, host).ok());
    let mut known = policy.map(|policy| policy.guard_rules("*").approved).unwrap_or_default();
    known.extend(
        host.own_folder()
            .and_then(|folder| ApprovedTargets::read(&ApprovedTargets::path_in(&folder)).ok())
            .into_iter()
            .flat_map(|own| own.targets),
    );
    // In the policy a `*` would stand for any text.
    let is_new = |target: &str| !target.contains('*') && !known.iter().any(|pattern| glob(pattern, target));
    let mut targets = Vec::from_iter(summary.asked_targets.iter().filter(|(target, _)| is_new(target)));
    targets.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let line = |(target, count): &(&String, &usize)| {
        format!("  {}, # asked {}\n", serde_json::Value::from(target.as_str()), counted(**count, "time"))
    };
    let lines = String::from_iter(targets.iter().take(MAX_TARGETS).map(line));
    (!lines.is_empty()).then(|| format!("[guard.\"*\"]\napproved = [\n{lines}]\n"))
}

pub(super) fn proposal_lines(proposal: Option<&str>) -> Vec<String> {
    let heading = "\nThis policy would quiet the questions so far. A stranger may have chosen a target, so keep only those that you trust.";
    proposal.into_iter().flat_map(|text| heading.lines().chain(text.lines())).map(str::to_owned).collect()
}

fn lines(summary: &Summary, proposal: Option<&str>) -> Vec<String> {
    let mut lines = Vec::new();
    for (server, verdicts) in &summary.servers {
        let counts = verdicts.iter().map(|(verdict, count)| format!("{count} {}", verdict.name()));
        lines.push(format!("`{server}`: {}", Vec::from_iter(counts).join(", ")));
    }
    let describe = |Line { time, record, .. }: &Line| {
        let subject =
            record.name.as_ref().map_or(record.server.clone(), |name| format!("{}/{name}", record.server));
        let verdict = format!("{}{}", if record.monitor { "would be " } else { "" }, record.verdict.name());
        format!("  {time}  {verdict} `{subject}`: {}", record.reason.as_deref().unwrap_or_default())
    };
    let alarms = Vec::from_iter(summary.latest_alarms.iter().filter(|line| line.record.targets.is_empty()));
    for (heading, latest) in
        [("latest alarms:", alarms), ("latest questions:", summary.latest_questions.iter().collect())]
    {
        if !latest.is_empty() {
            lines.extend(
                [String::new(), heading.to_owned()].into_iter().chain(latest.into_iter().map(describe)),
            );
        }
    }
    lines.extend(proposal_lines(proposal));
    lines.push(String::new());
    for broken in &summary.breaks {
        lines.push(format!("broken at line {}: {}", broken.line, broken.cause));
    }
    for line in &summary.cut_short {
        lines.push(format!("line {line} was cut short while it was written, for example by a full disk"));
    }
    let times = summary.first_time.as_ref().zip(summary.last_time.as_ref());
    let span = times.map(|(first, last)| format!(", from {first} to {last}")).unwrap_or_default();
    let result = if summary.breaks.is_empty() { "verified" } else { "failed" };
    lines.push(format!("{result}: {}{span}", counted(summary.lines, "line")));
    if let Some(hash) = &summary.last_hash {
        lines.push(format!("last hash, to keep elsewhere for --expect, is {hash}"));
    }
    lines
}
