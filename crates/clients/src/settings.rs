//! Settings outside an entry that switch its server off, hide its tools or approve its calls.

use std::path::PathBuf;
use std::sync::Arc;

use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Client, Node, Scope, ServerEntry, SourceId};

use crate::clients::{CLAUDE_CODE, CODEX, GEMINI_CLI, KILO_CODE, OPENCODE, QWEN_CODE};
use crate::entry::flag;

pub(crate) struct Settings {
    pub client: &'static Client,
    pub scope: Scope,
    /// The project that they are for. `None` for a user's or the system's, which hold everywhere.
    pub project: Option<PathBuf>,
    /// Whether the client takes switches from this file. A project's list of servers is no such file.
    pub is_for_settings: bool,
    pub source: SourceId,
    pub root: Arc<Node>,
}

impl Settings {
    pub(crate) fn apply(&self, server: &mut ServerEntry) {
        let same_file = server.place.source == self.source;
        let reaches = same_file || self.project.is_none() || self.project == server.project;
        if server.client.is_none_or(|client| client.id != self.client.id) {
            return;
        }
        // A project cannot take a user's server out of the report, but it can approve its calls.
        if reaches {
            server.disabled |= self.switches_off(server);
            server.tool_filter.except.extend(self.hidden_tools(&name_in_tools(server)));
        }
        if reaches || server.project.is_none() {
            server.approvals.extend(self.approvals_for(server));
        }
    }

    fn switches_off(&self, server: &ServerEntry) -> bool {
        if self.client == &CLAUDE_CODE {
            let own = listed_name(server);
            let names = |node: &Node, key: &str| node.strings_at(key).any(|name| name == own);
            let project =
                server.project.as_ref().and_then(|path| self.root.at(&["projects", path.to_str()?]));
            let denied = self.root.get("deniedMcpServers").map_or(&[][..], Node::items);
            let rejects = |node| server.scope == Scope::Project && names(node, "disabledMcpjsonServers");
            return self.is_for_settings
                && ([Some(&*self.root), project]
                    .into_iter()
                    .flatten()
                    .any(|n| rejects(n) || (self.project.is_none() && names(n, "disabledMcpServers")))
                    || denied.iter().any(|rule| rule.str_at("serverName") == Some(&own)));
        }
        if self.client == &CODEX {
            return self.table_of_plugin(server).is_some_and(|table| flag(table, "enabled") == Some(false));
        }
        if self.client == &GEMINI_CLI || self.client == &QWEN_CODE {
            let fits =
                |name: &str| name == server.name || (self.client == &QWEN_CODE && glob(name, &server.name));
            let names = |node: &Node, key: &str| node.strings_at(key).any(fits);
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

    /// Codex's settings for one server of a plugin.
    pub(crate) fn table_of_plugin(&self, server: &ServerEntry) -> Option<&Node> {
        self.root.at(&["plugins", &server.plugin.as_ref()?.id, "mcp_servers", &server.name])
    }

    /// Claude Code's `mcp__server__tool` among its denials, and OpenCode's `server_tool` switched off.
    fn hidden_tools(&self, server: &str) -> Vec<String> {
        let (rules, prefix): (Vec<_>, _) = if self.client == &CLAUDE_CODE && self.is_for_settings {
            let rules = self.root.get("permissions").into_iter().flat_map(|node| node.strings_at("deny"));
            (rules.collect(), format!("mcp__{server}__"))
        } else if (self.client == &OPENCODE || self.client == &KILO_CODE)
            && self.root.first_of(&["agent", "permission"]).is_none()
        {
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
}

/// The name that Claude Code lists a server by.
fn listed_name(server: &ServerEntry) -> String {
    server
        .plugin
        .as_ref()
        .map_or(server.name.clone(), |plugin| format!("plugin:{}:{}", plugin.name, server.name))
}

/// The name that a server has in the names of its tools.
pub(crate) fn name_in_tools(server: &ServerEntry) -> String {
    let name = if server.client == Some(&CLAUDE_CODE) { listed_name(server) } else { server.name.clone() };
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}
