//! Checks an edit against the lists with which a client allows or denies servers by their command or URL.
//!
//! A client matches them against the entry as it is written. So an edit of ours could start a server
//! that was denied, or stop one that was allowed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use mcpwarrant_document::text::glob;
use mcpwarrant_document::{self as document, Syntax, text_of};
use mcpwarrant_model::{Client, Connection, GapKind, Node, ServerEntry};
use mcpwarrant_redact::reference::{self, Style};

use crate::pattern::Pattern;
use crate::profile::WrittenLaunch;
use crate::search::Search;
use crate::{Host, files, known};

/// A file with lists, and its tree. The tree is `None` if the file cannot be read.
type ListFile = (PathBuf, Option<Node>);

pub struct AllowLists<'a> {
    host: &'a Host,
    /// The files are read once for each client and project.
    files: HashMap<(&'static str, Option<PathBuf>), Vec<ListFile>>,
}

impl<'a> AllowLists<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self { host, files: HashMap::new() }
    }

    /// Returns a file whose lists may treat the entry differently after the edit.
    pub fn file_that_objects(&mut self, before: &ServerEntry, after: &ServerEntry) -> Option<PathBuf> {
        let (client, host, name) = (before.client?, self.host, &before.name);
        let [old, new] = [before, after].map(|server| WrittenLaunch::of(server, host));
        if old == new {
            return None;
        }
        let files = self.files.entry((client.id, before.project.clone()));
        let files = files.or_insert_with(|| read_files(client, before.project.as_deref(), host));
        let differs = |roots: &[&Node]| {
            let verdicts = |entry: &WrittenLaunch| {
                (entry.is_allowed(name, roots, host), entry.is_denied(name, roots, host))
            };
            let (old_verdicts, new_verdicts) = (verdicts(&old), verdicts(&new));
            old_verdicts.1 != new_verdicts.1 || (!old_verdicts.1 && old_verdicts.0 != new_verdicts.0)
        };
        let objects = |root: &Node| {
            differs(&[root]) || (known::profile(Some(client)).lists_treat_differently)(root, name, &old, &new)
        };
        // Some clients join the lists of all their files, and others apply each file alone.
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
    let patterns = known::profile(Some(client)).allow_lists.iter().copied().flatten();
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

impl WrittenLaunch {
    fn of(server: &ServerEntry, host: &Host) -> Self {
        let expands = known::profile(server.client).expands_before_matching;
        let expand = |word: &mcpwarrant_model::Word| {
            if expands { expanded(&word.text, host) } else { word.text.clone() }
        };
        match (&server.wrapper, &server.connection) {
            (Some(wrapper), _) => Self::Command(wrapper.words.iter().map(expand).collect()),
            (None, Connection::Endpoint(endpoint)) => Self::Url(expand(&endpoint.url)),
            (None, connection) => Self::Command(connection.words().iter().map(expand).collect()),
        }
    }

    /// A rule with a name counts only if the list has no rule for this kind of entry, a command or a URL.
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

    /// A rule that denies a URL also denies it with any query.
    fn is_denied(&self, name: &str, roots: &[&Node], host: &Host) -> bool {
        let bare = match self {
            Self::Url(url) => url.split_once('?').map(|(bare, _)| Self::Url(bare.to_owned())),
            Self::Command(_) => None,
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
}

/// Splits a URL into its origin, in lower case, and the rest.
fn split_url(url: &str) -> (String, String) {
    let host = url.find("://").map_or(0, |at| at + 3);
    let (origin, path) = url.split_at(url[host..].find(['/', '?']).map_or(url.len(), |length| host + length));
    (origin.trim_end_matches('.').to_lowercase(), path.to_owned())
}

/// `text` with `${NAME}` and `${NAME:-default}` expanded. An unset variable stays as it is written.
fn expanded(text: &str, host: &Host) -> String {
    reference::replace(text, |found| {
        let value = host.variable(found.name).or(found.default.clone().map(|default| &text[default]));
        value.filter(|_| found.style == Style::Braced)
    })
}
