//! Runs a call.

use std::path::{Component, PathBuf};

use anyhow::{Context, Result, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_model::Redactor;
use serde::Deserialize;
use serde_json::{Value, json};

use super::quoting;
use crate::commands::review::Reviewing;
use crate::commands::scan::Action;
use crate::records::LOCKFILE;
use crate::selection::{Choice, Selection};
use crate::target::Target;
use crate::terminal::Terminal;

pub(super) struct Desk {
    pub host: Host,
    /// With their links followed.
    pub folders: Vec<PathBuf>,
    pub policy: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Subject {
    path: Option<PathBuf>,
    server: Option<String>,
    source: Option<PathBuf>,
    #[serde(default)]
    evidence: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Topic {
    rule: Option<String>,
}

fn read<T: serde::de::DeserializeOwned>(arguments: &Value) -> Result<T> {
    serde_json::from_value(if arguments.is_null() { json!({}) } else { arguments.clone() })
        .context("the arguments do not fit the tool's schema")
}

impl Desk {
    /// `None` if there is no such tool.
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
                let cause = Redactor::new(&[]).clean(&format!("{error:#}"));
                // Only the engine has read a file. Any other error has our words and the caller's.
                let text = match error.is::<crate::error::Error>() {
                    true => format!("Nothing was checked: {}. {}", quoting::quote(&cause), quoting::NOTICE),
                    false => format!("Nothing was checked: {cause}."),
                };
                json!({"content": [{"type": "text", "text": text}], "isError": true})
            }
        })
    }

    /// The answer is the same for what is outside and what is not there, so that neither can be learnt.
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

    fn examine(&self, decides: bool, subject: Subject) -> Result<Value> {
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
            servers: Vec::from_iter(subject.server),
            policy: self.policy.clone().map_or(Choice::None, Choice::Named),
            lockfile: lockfile.map_or(Choice::None, Choice::Named),
            ..Selection::default()
        };
        selection.reading.paths = each(subject.source.as_slice())?;
        let (host, terminal) = (Host { cwd: folder.clone(), ..self.host.clone() }, Terminal::default());
        let report = match decides {
            true => crate::commands::review::review(
                &selection,
                &Reviewing { evidence: each(&subject.evidence)?, ..Reviewing::default() },
                &host,
                &terminal,
            )?,
            false => crate::commands::scan::scan(&selection, &[], None, &Action::Report, &host, &terminal)?,
        };
        Ok(quoting::of(&report))
    }
}

fn explain(Topic { rule: wanted }: Topic) -> Result<Value> {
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
