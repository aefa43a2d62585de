//! Settings outside an entry that switch its server off, hide its tools or approve its calls.

use std::path::PathBuf;
use std::sync::Arc;

use mcpwarrant_model::{Approval, Approved, Client, Node, Place, Scope, Server, SourceId};

use crate::clients::{AMAZON_Q, CLAUDE_CODE, CODEX, GEMINI_CLI, GOOSE, KIRO, OPENCODE, VSCODE, ZED};
use crate::entry::flag;

/// A path of keys, the value that removes the prompts, and what it covers.
type Blanket = (&'static Client, &'static [&'static str], &'static str, Approved);

static BLANKET_APPROVALS: &[Blanket] = &[
    (&CLAUDE_CODE, &["permissions", "defaultMode"], "bypassPermissions", Approved::Everything),
    (&CLAUDE_CODE, &["enableAllProjectMcpServers"], "true", Approved::ProjectServers),
    (&VSCODE, &["chat.tools.global.autoApprove"], "true", Approved::Everything),
    (&VSCODE, &["chat.tools.autoApprove"], "true", Approved::Everything),
    (&VSCODE, &["settings", "chat.tools.global.autoApprove"], "true", Approved::Everything),
    (&CODEX, &["approval_policy"], "never", Approved::Everything),
    (&ZED, &["agent", "always_allow_tool_actions"], "true", Approved::Everything),
    (&ZED, &["agent", "tool_permissions", "default"], "allow", Approved::Everything),
    (&ZED, &["session", "trust_all_worktrees"], "true", Approved::ProjectServers),
    (&GOOSE, &["GOOSE_MODE"], "auto", Approved::Everything),
];

pub(crate) struct Settings {
    pub client: &'static Client,
    /// The project that they are for. `None` for a user's or the system's, which hold everywhere.
    pub project: Option<PathBuf>,
    /// Whether the client takes switches from this file. A project's list of servers is no such file.
    pub is_for_settings: bool,
    pub source: SourceId,
    pub root: Arc<Node>,
}

impl Settings {
    pub(crate) fn apply(&self, server: &mut Server) {
        let same_file = server.place.source == self.source;
        let reaches = same_file || self.project.is_none() || self.project == server.project;
        if server.client.is_none_or(|client| client.id != self.client.id) {
            return;
        }
        // A project cannot take a user's server out of the report, but it can approve its calls.
        if reaches {
            server.disabled |= self.switches_off(server);
            server.tool_filter.except.extend(self.hidden_tools(&server.name));
        }
        if reaches || server.project.is_none() {
            server.approvals.extend(self.blanket_approvals());
            server.approvals.extend(self.named_approvals(&server.name, same_file));
        }
    }

    fn switches_off(&self, server: &Server) -> bool {
        let names = |node: &Node, key: &str| node.strings_at(key).any(|name| name == server.name);
        if self.client == &CLAUDE_CODE {
            let project =
                server.project.as_ref().and_then(|path| self.root.at(&["projects", path.to_str()?]));
            let denied = self.root.get("deniedMcpServers").map_or(&[][..], Node::items);
            let rejects = |node| server.scope == Scope::Project && names(node, "disabledMcpjsonServers");
            return self.is_for_settings
                && ([Some(&*self.root), project]
                    .into_iter()
                    .flatten()
                    .any(|n| rejects(n) || (self.project.is_none() && names(n, "disabledMcpServers")))
                    || denied.iter().any(|rule| rule.str_at("serverName") == Some(&server.name)));
        }
        if self.client == &GEMINI_CLI {
            let by_list = self.root.get("mcp").is_some_and(|mcp| {
                names(mcp, "excluded")
                    || (mcp.strings_at("allowed").next().is_some() && !names(mcp, "allowed"))
            });
            // `mcp-server-enablement.json` is a map from a name to its switch, and nothing else.
            let switch = self.root.get(&server.name).filter(|_| self.root.get("mcpServers").is_none());
            return by_list || switch.is_some_and(|switch| flag(switch, "enabled") == Some(false));
        }
        false
    }

    /// Claude Code's `mcp__server__tool` among its denials, and OpenCode's `server_tool` switched off.
    fn hidden_tools(&self, server: &str) -> Vec<String> {
        let (rules, prefix): (Vec<_>, _) = if self.client == &CLAUDE_CODE && self.is_for_settings {
            let rules = self.root.get("permissions").into_iter().flat_map(|node| node.strings_at("deny"));
            (rules.collect(), format!("mcp__{server}__"))
        } else if self.client == &OPENCODE && self.root.get("agent").is_none() {
            // An agent's own settings, or a later rule, may switch a tool on again.
            let switches = self.root.get("tools").map_or(&[][..], Node::members).iter().rev();
            let off = switches.take_while(|switch| switch.value.as_bool() == Some(false));
            (off.map(|switch| switch.key.as_str()).collect(), format!("{server}_"))
        } else {
            return Vec::new();
        };
        let tools = rules.into_iter().filter_map(|rule| {
            let covers_all = prefix.strip_suffix("__") == Some(rule)
                || rule.strip_suffix('*').is_some_and(|start| prefix.starts_with(start));
            if covers_all { Some("*") } else { rule.strip_prefix(&prefix) }
        });
        tools.map(str::to_owned).collect()
    }

    fn blanket_approvals(&self) -> impl Iterator<Item = Approval> {
        BLANKET_APPROVALS.iter().filter(|row| row.0 == self.client).filter_map(|(_, path, value, covers)| {
            let node = self.root.at(path).filter(|node| node.as_text() == Some(value))?;
            let setting = format!("{}: {value}", path.join("."));
            Some(Approval { covers: covers.clone(), setting, place: Place::new(self.source, node.span) })
        })
    }

    /// Rules such as `mcp__server__tool` and `@server/tool`.
    fn named_approvals(&self, server: &str, same_file: bool) -> Option<Approval> {
        let (path, prefix, separator): (&[&str], _, _) = if self.client == &CLAUDE_CODE {
            (&["permissions", "allow"], "mcp__", "__")
        } else if same_file && (self.client == &AMAZON_Q || self.client == &KIRO) {
            (&["allowedTools"], "@", "/")
        } else {
            return None;
        };
        let asked = |rule: &&Node| {
            let whole = format!("{prefix}{server}");
            let mut asks = self.root.get("permissions").into_iter().flat_map(|node| node.strings_at("ask"));
            asks.any(|ask| Some(ask) == rule.as_str() || ask.trim_end_matches("__*") == whole)
        };
        let rules = self.root.at(path)?.items().iter().filter_map(|rule| {
            let rest = rule.as_str()?.strip_prefix(prefix)?.strip_prefix(server)?;
            Some((rule, if rest.is_empty() { "*" } else { rest.strip_prefix(separator)? }))
        });
        let rules: Vec<_> = rules.filter(|(rule, _)| !asked(rule)).collect();
        let (rule, covers) = match rules.iter().find(|(_, tool)| *tool == "*") {
            Some((rule, _)) => (rule, Approved::Server),
            None => (
                &rules.first()?.0,
                Approved::Tools(rules.iter().map(|(_, tool)| (*tool).to_owned()).collect()),
            ),
        };
        Some(Approval { covers, setting: path.join("."), place: Place::new(self.source, rule.span) })
    }
}
