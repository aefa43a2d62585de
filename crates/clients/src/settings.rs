//! A client's settings file, and the kinds of rules for approving and hiding tools that several clients share.

use std::path::PathBuf;
use std::sync::Arc;

use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Approval, Approved, Client, Node, Place, Scope, SourceId};

/// A file that can disable a server from outside its entry, hide its tools or approve its calls.
pub(crate) struct Settings {
    pub client: &'static Client,
    pub scope: Scope,
    /// The project that it is for. The user's and the system's settings have none, and apply everywhere.
    pub project: Option<PathBuf>,
    /// False for a project's file that only lists servers, from which a client takes no settings.
    pub is_for_settings: bool,
    pub source: SourceId,
    pub root: Arc<Node>,
}

/// One rule in a list where the last rule that matches a tool decides.
pub(crate) struct Rule<'a> {
    /// The names of the server's tools that it matches, with `*` for any text.
    pub tools: &'a str,
    pub is_for_every_server: bool,
    pub allows: bool,
    pub node: &'a Node,
}

impl Settings {
    pub(crate) fn approval(&self, covers: Approved, setting: &str, node: &Node) -> Approval {
        Approval { covers, setting: setting.to_owned(), place: Place::new(self.source, node.span) }
    }

    /// Reads the list at `path`. Its rules are `server` alone, or `server`, `separator` and a tool, as in `@notes/read`.
    pub(crate) fn by_name(&self, path: &[&str], server: &str, separator: &str) -> Option<Approval> {
        let still_asks = |rule: &Node| {
            let mut asks = self.root.get("permissions").into_iter().flat_map(|node| node.strings_at("ask"));
            asks.any(|ask| Some(ask) == rule.as_str() || ask.trim_end_matches("__*") == server)
        };
        let rules = self.root.at(path)?.items().iter().filter_map(|rule| {
            let rest = rule.as_str()?.strip_prefix(server)?;
            Some((rule, if rest.is_empty() { "*" } else { rest.strip_prefix(separator)? }))
        });
        let rules: Vec<_> = rules.filter(|(rule, _)| !still_asks(rule)).collect();
        let tools = rules.iter().map(|(_, tool)| (*tool).to_owned());
        let (rule, covers) = match rules.iter().find(|(_, tool)| *tool == "*") {
            Some((rule, _)) => (*rule, Approved::Server),
            None => (rules.first()?.0, Approved::Tools(tools.collect())),
        };
        Some(self.approval(covers, &path.join("."), rule))
    }

    /// Returns the approval for the tools that `rules` allow, if there are any.
    pub(crate) fn by_last_rule(&self, rules: Vec<Rule<'_>>, setting: &str) -> Option<Approval> {
        // Each rule is compared with the later denials, so their number is limited. Dropping one can only add approvals.
        const MAX_DENIALS: usize = 64;
        let mut later = Vec::<&str>::new();
        let mut allowing = Vec::new();
        for rule in rules.iter().rev() {
            if rule.allows && !later.iter().any(|tools| glob(tools, rule.tools)) {
                allowing.push(rule);
            } else if !rule.allows && later.len() < MAX_DENIALS {
                later.push(rule.tools);
            }
        }
        allowing.reverse();
        let widest = allowing.iter().find(|rule| rule.tools == "*");
        let covers = match widest {
            Some(rule) if rule.is_for_every_server => Approved::Everything,
            Some(_) => Approved::Server,
            None => Approved::Tools(allowing.iter().map(|rule| rule.tools.to_owned()).collect()),
        };
        Some(self.approval(covers, setting, widest.or(allowing.first())?.node))
    }
}

/// Spells a server's name as clients do when they put it into the names of its tools.
pub(crate) fn name_in_tools(server: &str) -> String {
    server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// Returns the tools that `rules` name, for a server whose tools all start with `prefix`.
pub(crate) fn tools_named<'a>(rules: impl Iterator<Item = &'a str>, prefix: &str) -> Vec<String> {
    let tools = rules.filter_map(|rule| {
        let covers_all = prefix.strip_suffix("__") == Some(rule)
            || rule.strip_suffix('*').is_some_and(|start| prefix.starts_with(start));
        if covers_all { Some("*") } else { rule.strip_prefix(prefix) }
    });
    tools.map(str::to_owned).collect()
}
