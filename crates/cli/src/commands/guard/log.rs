//! `guard log` verifies the hash chain of the audit log and summarises the log.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::counted;
use mcpwarrant_guard::disk::audit::{self, Line, Summary};
use mcpwarrant_model::report::Outcome;

use super::state::{print, print_json};
use crate::flags::reporting::TextOrJson;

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
    match arguments.format {
        TextOrJson::Json => print_json("guard log", serde_json::to_value(&summary)?)?,
        TextOrJson::Text => print(&lines(&summary))?,
    };
    Ok(if summary.breaks.is_empty() { Outcome::Passed } else { Outcome::Failed })
}

fn lines(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::new();
    for (server, verdicts) in &summary.servers {
        let counts = verdicts.iter().map(|(verdict, count)| format!("{count} {}", verdict.name()));
        lines.push(format!("`{server}`: {}", Vec::from_iter(counts).join(", ")));
    }
    if !summary.latest_alarms.is_empty() {
        lines.extend([String::new(), "latest alarms:".to_owned()]);
    }
    lines.extend(summary.latest_alarms.iter().map(|Line { time, record, .. }| {
        let subject =
            record.name.as_ref().map_or(record.server.clone(), |name| format!("{}/{name}", record.server));
        let verdict = format!("{}{}", if record.monitor { "would be " } else { "" }, record.verdict.name());
        format!("  {time}  {verdict} `{subject}`: {}", record.reason.as_deref().unwrap_or_default())
    }));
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
