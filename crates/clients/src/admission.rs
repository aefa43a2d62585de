//! The lists with which a client allows or denies a server by its command or its URL.
//!
//! A client matches them against the entry as it is written. So an edit of ours could start a server
//! that was denied, or stop one that was allowed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Client, Connection, GapKind, Node, ServerEntry};
use mcpwarrant_redact::reference::{self, Style};

use crate::clients::{AMP, CLAUDE_CODE, CODEX, COPILOT_CLI, JETBRAINS_AI, VSCODE};
use crate::discover::Search;
use crate::pattern::Pattern;
use crate::{Host, files};
use mcpwarrant_document::text_of;
use mcpwarrant_document::{self as document, Syntax};

/// The clients that obey each file. `pattern` explains the paths. Copilot reads Claude Code's `.mcp.json` too.
#[rustfmt::skip]
static FILES: &[(&[&Client], &[&str])] = &[
    (&[&CLAUDE_CODE], &[
        ".claude/settings.json|settings.local.json",
        "~/.claude/settings.json|settings.local.json",
        "$CLAUDE_CONFIG_DIR/settings.json",
        "/etc/claude-code/managed-settings.json",
        "/etc/claude-code/managed-settings.d/*.json",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
        "/Library/Application Support/ClaudeCode/managed-settings.d/*.json",
        "/Program Files/ClaudeCode/managed-settings.json",
        "/Program Files/ClaudeCode/managed-settings.d/*.json",
    ]),
    (&[&CLAUDE_CODE, &COPILOT_CLI, &JETBRAINS_AI, &VSCODE], &[
        "/etc/github-copilot/managed-settings.json",
        "/Library/Application Support/GitHubCopilot/managed-settings.json",
        "/Program Files/GitHubCopilot/managed-settings.json",
    ]),
    (&[&CODEX], &["/etc/codex/requirements.toml", "/ProgramData/OpenAI/Codex/requirements.toml"]),
    (&[&AMP], &[
        ".amp/settings.json|settings.jsonc",
        "<APP>/amp/settings.json|settings.jsonc",
        "/etc|ProgramData/ampcode/managed-settings.json",
        "/Library/Application Support/ampcode/managed-settings.json",
    ]),
];

/// A file with lists, and its tree. The tree is `None` if the file cannot be read.
type ListFile = (PathBuf, Option<Node>);

pub struct Admission<'a> {
    host: &'a Host,
    /// For each client and project.
    files: HashMap<(&'static str, Option<PathBuf>), Vec<ListFile>>,
}

/// An entry, as its client sees it.
#[derive(PartialEq)]
enum Written {
    Command(Vec<String>),
    Url(String),
}

impl<'a> Admission<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self { host, files: HashMap::new() }
    }

    /// The file whose lists treat the entry `after` otherwise than `before`, or may.
    pub fn file_that_objects(&mut self, before: &ServerEntry, after: &ServerEntry) -> Option<PathBuf> {
        let (client, host, name) = (before.client?, self.host, &before.name);
        let [old, new] = [before, after].map(|server| Written::of(server, host));
        if old == new {
            return None;
        }
        let files = self.files.entry((client.id, before.project.clone()));
        let files = files.or_insert_with(|| read_files(client, before.project.as_deref(), host));
        let differs = |roots: &[&Node]| {
            let verdicts =
                |entry: &Written| (entry.is_allowed(name, roots, host), entry.is_denied(name, roots, host));
            let (old_verdicts, new_verdicts) = (verdicts(&old), verdicts(&new));
            old_verdicts.1 != new_verdicts.1 || (!old_verdicts.1 && old_verdicts.0 != new_verdicts.0)
        };
        let objects = |root: &Node| {
            let identity = root.at(&["mcp_servers", name, "identity"]);
            differs(&[root])
                || identity.is_some_and(|identity| old.is_held_to(identity, &new))
                || old.amp_rule(root) != new.amp_rule(root)
        };
        // Claude Code joins the lists of all its files, and Copilot goes by each one alone.
        let together = differs(&Vec::from_iter(files.iter().filter_map(|(_, root)| root.as_ref())));
        let has_list = |root: &Node| root.get("allowedMcpServers").is_some();
        let file = files
            .iter()
            .find(|(_, root)| root.as_ref().is_none_or(|root| objects(root) || (together && has_list(root))));
        file.map(|(path, _)| path.clone())
    }
}

fn read_files(client: &Client, project: Option<&Path>, host: &Host) -> Vec<ListFile> {
    let projects: Vec<_> = project.into_iter().chain([&*host.cwd, host.project_root()]).collect();
    let patterns =
        FILES.iter().filter(|(clients, _)| clients.contains(&client)).flat_map(|(_, paths)| *paths);
    let read = |path: PathBuf| {
        let Ok(text) = files::read_regular(&path).map(|bytes| text_of(&bytes)) else {
            return Some((path, None));
        };
        let has_lists = ["McpServers", "mcp_servers", "mcpPermissions"].iter().any(|key| text.contains(key));
        let root = has_lists.then(|| document::parse(&text, Syntax::of(Some(&path), &text)))?;
        Some((path, root.ok().map(|parsed| parsed.root)))
    };
    let mut search = Search::default();
    let files = patterns
        .map(|text| Pattern::new(text))
        .flat_map(|pattern| search.files(pattern.starts(host, &projects), &pattern.parts));
    // A place that cannot be looked into may hold a list.
    let lists: Vec<_> = files.filter_map(read).collect();
    let hidden = search.into_gaps().filter(|gap| gap.kind == GapKind::Failed);
    lists.into_iter().chain(hidden.filter_map(|gap| Some((gap.file?, None)))).collect()
}

impl Written {
    fn of(server: &ServerEntry, host: &Host) -> Self {
        let expand = |word: &mcpwarrant_model::Word| {
            if server.client == Some(&CLAUDE_CODE) { expanded(&word.text, host) } else { word.text.clone() }
        };
        match (&server.wrapper, &server.connection) {
            (Some(wrapper), _) => Self::Command(wrapper.words.iter().map(expand).collect()),
            (None, Connection::Endpoint(endpoint)) => Self::Url(expand(&endpoint.url)),
            (None, connection) => Self::Command(connection.words().iter().map(expand).collect()),
        }
    }

    /// A name allows a server only if no rule of the list is for its kind.
    fn is_allowed(&self, name: &str, roots: &[&Node], host: &Host) -> bool {
        let lists: Vec<_> = roots.iter().filter_map(|root| root.get("allowedMcpServers")).collect();
        let mut rules = lists.iter().flat_map(|list| list.items());
        let key = if matches!(self, Self::Url(_)) { "serverUrl" } else { "serverCommand" };
        let goes_by_name = rules.clone().all(|rule| rule.get(key).is_none());
        lists.is_empty()
            || rules.any(|rule| {
                self.fits(rule, host) || (goes_by_name && rule.str_at("serverName") == Some(name))
            })
    }

    /// A denial holds for a URL whatever its query.
    fn is_denied(&self, name: &str, roots: &[&Node], host: &Host) -> bool {
        let bare = if let Self::Url(url) = self {
            url.split_once('?').map(|(bare, _)| Self::Url(bare.to_owned()))
        } else {
            None
        };
        let mut rules = roots.iter().filter_map(|root| root.get("deniedMcpServers")).flat_map(Node::items);
        rules.any(|rule| {
            rule.str_at("serverName") == Some(name)
                || bare.iter().chain([self]).any(|entry| entry.fits(rule, host))
        })
    }

    fn fits(&self, rule: &Node, host: &Host) -> bool {
        match self {
            Self::Command(words) => {
                rule.strings_at("serverCommand").map(|word| expanded(word, host)).eq(words.iter().cloned())
            }
            Self::Url(url) => rule.str_at("serverUrl").is_some_and(|pattern| {
                let ((wanted_origin, wanted_path), (origin, path)) =
                    (split_url(&expanded(pattern, host)), split_url(url));
                glob(&wanted_origin, &origin) && (wanted_path.is_empty() || glob(&wanted_path, &path))
            }),
        }
    }

    /// Whether one of Codex's identities may tell it from `other`. A plain `command` ignores the arguments.
    fn is_held_to(&self, identity: &Node, other: &Self) -> bool {
        let program =
            |entry: &Self| if let Self::Command(words) = entry { words.first().cloned() } else { None };
        identity.str_at("command").is_none() || program(self) != program(other)
    }

    /// The first of Amp's rules that matches, which is the one that decides.
    fn amp_rule(&self, root: &Node) -> Option<usize> {
        let fields = match self {
            Self::Url(url) => vec![("url", url.clone())],
            Self::Command(words) => vec![("command", words.first()?.clone()), ("args", words[1..].join(" "))],
        };
        root.get("amp.mcpPermissions")?.items().iter().position(|rule| {
            rule.get("matches").map_or(&[][..], Node::members).iter().all(|wanted| {
                fields
                    .iter()
                    .any(|(key, text)| wanted.key == *key && glob(wanted.value.as_str().unwrap_or("*"), text))
            })
        })
    }
}

/// The scheme and the host in lower case, and the rest.
fn split_url(url: &str) -> (String, String) {
    let host = url.find("://").map_or(0, |at| at + 3);
    let (origin, path) = url.split_at(url[host..].find(['/', '?']).map_or(url.len(), |length| host + length));
    (origin.trim_end_matches('.').to_lowercase(), path.to_owned())
}

/// `text` with `${NAME}` and `${NAME:-default}` expanded. An unset variable stays as it is written.
fn expanded(text: &str, host: &Host) -> String {
    let (mut result, mut at) = (String::new(), 0);
    for found in reference::find(text).into_iter().filter(|found| found.style == Style::Braced) {
        if let Some(value) = host.variable(found.name).or(found.default.map(|default| &text[default])) {
            result.extend([&text[at..found.range.start], value]);
            at = found.range.end;
        }
    }
    result + &text[at..]
}
