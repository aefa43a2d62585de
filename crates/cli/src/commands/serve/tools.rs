//! Runs the tool calls of `serve`, inside the folders that it was given.

use std::path::{Component, PathBuf};

use anyhow::{Context, Result, ensure};
use mcpwarrant_clients::Host;
use serde::Deserialize;
use serde_json::{Value, json};

use super::quoting;
use crate::commands::review::review;
use crate::commands::scan::{Action, scan};
use crate::output;
use crate::records::LOCKFILE;
use crate::selection::{Choice, Selection};
use crate::target::Target;

pub(super) struct Tools {
    pub host: Host,
    /// The folders that may be read, with links resolved.
    pub folders: Vec<PathBuf>,
    pub policy: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CheckArguments {
    path: Option<PathBuf>,
    server: Option<String>,
    source: Option<PathBuf>,
    #[serde(default)]
    evidence: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExplainArguments {
    rule: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct CheckFailed(anyhow::Error);

fn read<T: serde::de::DeserializeOwned>(arguments: &Value) -> Result<T> {
    serde_json::from_value(if arguments.is_null() { json!({}) } else { arguments.clone() })
        .context("the arguments do not fit the tool's schema")
}

impl Tools {
    /// Returns the result of a tool call, or `None` if there is no such tool.
    pub(super) fn call(&self, name: &str, arguments: &Value) -> Option<Value> {
        let outcome = match name {
            "scan" | "review" => read(arguments).and_then(|subject| self.examine(name == "review", subject)),
            "explain" => read(arguments).and_then(explain),
            _ => return None,
        };
        Some(match outcome {
            Ok(result) => {
                json!({"content": [{"type": "text", "text": result.to_string()}], "structuredContent": result})
            }
            Err(error) => {
                let is_from_check = error.is::<CheckFailed>();
                let cause = output::clean(&format!("{error:#}"));
                // An error from a check may repeat a file's text. Other errors hold only our words and the caller's.
                let text = match is_from_check {
                    true => format!("Nothing was checked: {}. {}", quoting::quote(&cause), quoting::NOTICE),
                    false => format!("Nothing was checked: {cause}."),
                };
                json!({"content": [{"type": "text", "text": text}], "isError": true})
            }
        })
    }

    /// Resolves `path` within the folders. A missing path and one outside get the same error, so neither is revealed.
    fn inside(&self, path: &PathBuf) -> Result<(PathBuf, &PathBuf)> {
        let whole = self.folders[0].join(path);
        let climbs = path.components().any(|part| part == Component::ParentDir);
        let real = whole.canonicalize().ok().filter(|real| !climbs && (real.is_file() || real.is_dir()));
        let folder =
            real.as_ref().and_then(|real| self.folders.iter().find(|folder| real.starts_with(folder)));
        let folders =
            Vec::from_iter(self.folders.iter().map(|folder| folder.display().to_string())).join(", ");
        let hint = if climbs { ", and a path may not have `..`" } else { "" };
        let folder = folder
            .with_context(|| format!("{} is no file or folder below {folders}{hint}", path.display()))?;
        Ok((whole, folder))
    }

    fn examine(&self, decides: bool, subject: CheckArguments) -> Result<Value> {
        ensure!(decides || subject.evidence.is_empty(), "only `review` takes evidence");
        let has_target = subject.path.is_some() || subject.source.is_none() || subject.server.is_some();
        let (path, folder) = self.inside(&subject.path.unwrap_or_default())?;
        let each =
            |paths: &[PathBuf]| paths.iter().map(|path| Ok(self.inside(path)?.0)).collect::<Result<Vec<_>>>();
        // A lockfile can only add drift, so a stranger's does no harm.
        let below = path.ancestors().take_while(|above| above.starts_with(folder));
        let lockfile = below.map(|above| above.join(LOCKFILE)).find(|path| path.symlink_metadata().is_ok());
        // A path is never a URL, a package or a command, so nothing is started or contacted.
        let mut selection = Selection {
            targets: Vec::from_iter(has_target.then_some(Target::Path(path))),
            extensions: true,
            servers: Vec::from_iter(subject.server),
            policy: self.policy.clone().map_or(Choice::None, Choice::Named),
            lockfile: lockfile.map_or(Choice::None, Choice::Named),
            ..Selection::default()
        };
        selection.code.paths = each(subject.source.as_slice())?;
        let host = Host { cwd: folder.clone(), ..self.host.clone() };
        let report = match decides {
            true => review(&selection, &each(&subject.evidence)?, false, &host),
            false => scan(&selection, None, &Action::Report, &host).map(|(report, _)| report),
        };
        Ok(quoting::of(&report.map_err(CheckFailed)?))
    }
}

fn explain(ExplainArguments { rule: wanted }: ExplainArguments) -> Result<Value> {
    let rules: Vec<_> = match &wanted {
        Some(name) => crate::commands::explain::rules_named(name).collect(),
        None => mcpwarrant_rules::all().collect(),
    };
    let each = |rule: &&mcpwarrant_model::RuleInfo| match rules.len() {
        1 => {
            json!({"id": rule.id, "family": rule.family.code, "owasp": rule.owasp, "severity": rule.severity, "summary": rule.summary, "why": rule.why, "fix": rule.fix, "page": rule.page})
        }
        _ => json!({"id": rule.id, "summary": rule.summary}),
    };
    ensure!(!rules.is_empty(), "no rule or family has that name; with no `rule`, all are listed");
    Ok(json!({"rules": rules.iter().map(each).collect::<Value>()}))
}
