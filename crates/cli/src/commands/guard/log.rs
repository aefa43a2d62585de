use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_document::text::counted;
use mcpwarrant_guard::disk::audit::{self, Line, Summary};
use mcpwarrant_model::report::Outcome;

use super::state::{Format, print, print_json};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The log [default: ~/.local/state/mcpwarrant/audit.jsonl]
    file: Option<PathBuf>,

    /// A last hash from an earlier run, which the log must still have
    #[arg(long, value_name = "HASH", value_parser = hash)]
    expect: Option<String>,

    /// How to write the result
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

/// Someone who rewrites the log could search for a shorter one.
fn hash(text: &str) -> Result<String, &'static str> {
    let is_hash = (24..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_hash.then(|| text.to_lowercase()).ok_or("expected a hash, or at least its first 24 digits")
}

pub(super) fn summary(path: &Path, expected: Option<&str>) -> Result<Summary> {
    let failed = || format!("cannot read the log {}", path.display());
    ensure!(path.metadata().with_context(failed)?.is_file(), "{}: it is not a plain file", failed());
    let file = File::open(path).with_context(failed)?;
    audit::verify(BufReader::new(audit::Patient(&file)), expected).with_context(failed)
}

pub(super) fn run(arguments: &Arguments, host: &Host) -> Result<Outcome> {
    let path = arguments.file.clone().map_or_else(|| super::prepare::usual_log(host), Ok)?;
    let summary = summary(&path, arguments.expect.as_deref())?;
    ensure!(
        summary.lines > 0 || arguments.expect.is_some(),
        "{} is empty, so there is nothing to verify",
        path.display()
    );
    match arguments.format {
        Format::Json => print_json("guard log", serde_json::to_value(&summary)?)?,
        Format::Text => drop(print(&lines(&summary))?),
    }
    Ok(if summary.breaks.is_empty() { Outcome::Passed } else { Outcome::Failed })
}

fn lines(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::new();
    for (server, verdicts) in &summary.servers {
        lines.push(format!(
            "`{server}`: {}",
            Vec::from_iter(verdicts.iter().map(|(verdict, count)| format!("{count} {}", verdict.name())))
                .join(", ")
        ));
    }
    lines.extend(
        (!summary.latest_alarms.is_empty())
            .then(|| [String::new(), "latest alarms:".to_owned()])
            .into_iter()
            .flatten(),
    );
    lines.extend(summary.latest_alarms.iter().map(|Line { time, record, .. }| {
        let subject =
            record.name.as_ref().map_or(record.server.clone(), |name| format!("{}/{name}", record.server));
        let verdict = format!("{}{}", if record.monitor { "would be " } else { "" }, record.verdict.name());
        format!("  {time}  {verdict} `{subject}`: {}", record.reason.as_deref().unwrap_or_default())
    }));
    lines.push(String::new());
    lines.extend(
        summary.breaks.iter().map(|broken| format!("broken at line {}: {}", broken.line, broken.cause)),
    );
    lines.extend(
        summary
            .cut_short
            .iter()
            .map(|line| format!("line {line} was cut short while it was written, as by a full disk")),
    );
    let span = summary
        .first_time
        .as_ref()
        .zip(summary.last_time.as_ref())
        .map(|(first, last)| format!(", from {first} to {last}"))
        .unwrap_or_default();
    lines.push(format!(
        "{}: {}{span}",
        if summary.breaks.is_empty() { "verified" } else { "failed" },
        counted(summary.lines, "line")
    ));
    lines.extend(
        summary
            .last_hash
            .as_ref()
            .map(|hash| format!("last hash, to keep elsewhere for --expect, is {hash}")),
    );
    lines
}
