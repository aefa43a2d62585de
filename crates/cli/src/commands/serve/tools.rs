//! Runs a call.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use mcpwarrant_engine::{Action, Host, Judging, Reviewing, Selection, Target};
use mcpwarrant_model::Redactor;
use serde::Deserialize;
use serde_json::{Value, json};

use super::quoting;
use crate::terminal::Terminal;

pub(super) struct Desk {
    pub host: Host,
    /// With their links followed.
    pub folders: Vec<PathBuf>,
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
                let text = format!(
                    "Nothing was checked: {}. {}",
                    quoting::quote(&Redactor::new(&[]).clean(&format!("{error:#}"))),
                    quoting::NOTICE
                );
                json!({"content": [{"type": "text", "text": text}], "isError": true})
            }
        })
    }

    /// The answer is the same for what is outside and what is not there, so that neither can be learnt.
    fn inside(&self, path: &PathBuf) -> Result<(PathBuf, &PathBuf)> {
        let whole = self.folders[0].join(path);
        let real = whole.canonicalize().ok().filter(|real| real.is_file() || real.is_dir());
        let folder =
            real.as_ref().and_then(|real| self.folders.iter().find(|folder| real.starts_with(folder)));
        let folders =
            Vec::from_iter(self.folders.iter().map(|folder| folder.display().to_string())).join(", ");
        let folder =
            folder.with_context(|| format!("{} is no file or folder below {folders}", path.display()))?;
        Ok((whole, folder))
    }

    fn examine(&self, decides: bool, subject: Subject) -> Result<Value> {
        ensure!(decides || subject.evidence.is_empty(), "only `review` takes evidence");
        let has_target = subject.path.is_some() || subject.source.is_none() || subject.server.is_some();
        let (path, folder) = self.inside(&subject.path.unwrap_or_default())?;
        let each =
            |paths: &[PathBuf]| paths.iter().map(|path| Ok(self.inside(path)?.0)).collect::<Result<Vec<_>>>();
        // A path is never a URL, a package or a command, so nothing is started or contacted.
        let mut selection = Selection {
            targets: Vec::from_iter(has_target.then_some(Target::Path(path))),
            servers: Vec::from_iter(subject.server),
            ..Selection::default()
        };
        selection.reading.paths = each(subject.source.as_slice())?;
        let (host, operator) = (Host { cwd: folder.clone(), ..self.host.clone() }, Terminal::default());
        let report = match decides {
            true => mcpwarrant_engine::review(
                &selection,
                &Reviewing { evidence: each(&subject.evidence)?, ..Reviewing::default() },
                &host,
                &operator,
            )?,
            false => {
                mcpwarrant_engine::scan(&selection, &Judging::default(), &Action::Report, &host, &operator)?
            }
        };
        Ok(quoting::of(&report))
    }
}

fn explain(Topic { rule: wanted }: Topic) -> Result<Value> {
    let rules = mcpwarrant_engine::rules()
        .filter(|rule| wanted.as_ref().is_none_or(|wanted| rule.id.eq_ignore_ascii_case(wanted)));
    let each = |rule: &mcpwarrant_model::RuleInfo| match wanted {
        Some(_) => {
            json!({"id": rule.id, "family": rule.family.code, "owasp": rule.owasp, "severity": rule.severity, "summary": rule.summary, "why": rule.why, "fix": rule.fix, "page": rule.page})
        }
        None => json!({"id": rule.id, "summary": rule.summary}),
    };
    let rules: Vec<_> = rules.map(each).collect();
    ensure!(!rules.is_empty(), "no rule has that id; with no `rule`, all are listed");
    Ok(json!({"rules": rules}))
}
