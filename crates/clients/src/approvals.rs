//! The settings outside an entry that approve its server's calls in advance.

use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Approval, Approved, Client, Member, Node, Place, Scope, ServerEntry};

use crate::clients::{
    AMAZON_Q, CLAUDE_CODE, CODEX, GEMINI_CLI, GOOSE, KILO_CODE, KIRO, OPENCODE, QWEN_CODE, VSCODE, ZED,
};
use crate::entry::Reader;
use crate::settings::{Settings, name_in_tools};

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
    (&QWEN_CODE, &["tools", "approvalMode"], "yolo", Approved::Everything),
    (&GOOSE, &["GOOSE_MODE"], "auto", Approved::Everything),
];

/// One of several rules, of which the last that fits a tool decides.
struct Rule<'a> {
    /// The names of the server's tools that it is about, with `*` for any text.
    tools: &'a str,
    is_for_every_server: bool,
    allows: bool,
    node: &'a Node,
}

impl Settings {
    pub(crate) fn approvals_for(&self, server: &ServerEntry) -> Vec<Approval> {
        let mut all: Vec<_> = self.blanket_approvals().chain(self.named_approvals(server)).collect();
        if self.client == &GEMINI_CLI {
            all.extend(self.by_last_rule(self.gemini_policy(server), "decision = \"allow\""));
            all.extend(self.gemini_lists(server));
        } else if self.client == &OPENCODE || self.client == &KILO_CODE {
            let agents = self.root.get("agent").into_iter().flat_map(Node::members).map(|agent| &agent.value);
            let (lists, name) = (
                agents.chain([&*self.root]).filter_map(|owner| owner.get("permission")),
                name_in_tools(server),
            );
            all.extend(
                lists.filter_map(|list| self.by_last_rule(permission_rules(list, &name), "permission")),
            );
        } else if let Some(table) = self.table_of_plugin(server) {
            all.extend(Reader { source: self.source }.approvals(table));
        }
        all
    }

    fn blanket_approvals(&self) -> impl Iterator<Item = Approval> {
        BLANKET_APPROVALS.iter().filter(|row| row.0 == self.client).filter_map(|(_, path, value, covers)| {
            let node = self.root.at(path).filter(|node| node.as_text() == Some(value))?;
            let setting = format!("{}: {value}", path.join("."));
            Some(Approval { covers: covers.clone(), setting, place: Place::new(self.source, node.span) })
        })
    }

    /// Rules such as `mcp__server__tool` and `@server/tool`.
    fn named_approvals(&self, server: &ServerEntry) -> Option<Approval> {
        let (same_file, own) = (server.source() == self.source, name_in_tools(server));
        let server = if same_file && self.client != &QWEN_CODE { &server.name } else { &own };
        let (path, prefix, separator): (&[&str], _, _) =
            if self.client == &CLAUDE_CODE || self.client == &QWEN_CODE {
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
            let rest = rule.as_str()?.strip_prefix(prefix)?.strip_prefix(&**server)?;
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

    /// The tools that `rules` leave allowed.
    fn by_last_rule(&self, rules: Vec<Rule<'_>>, setting: &str) -> Option<Approval> {
        // Each rule is held against the later ones, so their number is bounded. Passing over one can only add approvals.
        const MOST_COMPARED: usize = 64;
        let mut later = Vec::<&str>::new();
        let mut allowing = Vec::new();
        for rule in rules.iter().rev() {
            if rule.allows && !later.iter().any(|tools| glob(tools, rule.tools)) {
                allowing.push(rule);
            } else if !rule.allows && later.len() < MOST_COMPARED {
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
        let place = Place::new(self.source, widest.or(allowing.first())?.node.span);
        Some(Approval { covers, setting: setting.to_owned(), place })
    }

    /// The rules of a policy file that are about `server`, with the highest priority last. The client loads no project's.
    fn gemini_policy(&self, server: &ServerEntry) -> Vec<Rule<'_>> {
        let mut written = Vec::from_iter(
            self.root.get("rule").filter(|_| self.scope != Scope::Project).into_iter().flat_map(Node::items),
        );
        written.reverse();
        written.sort_by_key(|rule| {
            rule.get("priority").and_then(|priority| priority.as_text()?.parse::<u32>().ok())
        });
        let mut rules = Vec::new();
        for rule in written {
            let allows = rule.str_at("decision") == Some("allow");
            let modes: Vec<_> = rule.strings_at("modes").collect();
            let is_narrow =
                rule.first_of(&["argsPattern", "toolAnnotations", "subagent", "interactive"]).is_some();
            // In YOLO mode the user has asked for no prompts. A rule for only some calls takes no approval away.
            let only_reads =
                rule.at(&["toolAnnotations", "readOnlyHint"]).and_then(Node::as_bool) == Some(true);
            if modes == ["yolo"] || only_reads || (!allows && (is_narrow || !modes.is_empty())) {
                continue;
            }
            let names =
                rule.get("toolName").into_iter().flat_map(|names| names.items().iter().chain([names]));
            let names = names.filter_map(|node| Some((node.as_str()?, node)));
            for (name, node) in names.chain(rule.get("toolName").is_none().then_some(("*", rule))) {
                let about = match rule.str_at("mcpName") {
                    Some(own) if own == "*" || own == server.name => Some((name, own == "*")),
                    Some(_) => None,
                    None => gemini_tool(name, server),
                };
                rules.extend(about.map(|(tools, is_for_every_server)| Rule {
                    tools,
                    is_for_every_server,
                    allows,
                    node,
                }));
            }
        }
        rules
    }

    /// `mcp.allowed` does not only let a server start: it also approves each of its tools.
    fn gemini_lists(&self, server: &ServerEntry) -> Option<Approval> {
        let items = |path| {
            self.root
                .at(path)
                .map_or(&[][..], Node::items)
                .iter()
                .filter_map(|node| Some((node.as_str()?, node)))
        };
        let whole = items(&["mcp", "allowed"]).find(|(name, _)| *name == server.name);
        let whole = whole.map(|(_, node)| Approval {
            covers: Approved::Server,
            setting: "mcp.allowed".to_owned(),
            place: Place::new(self.source, node.span),
        });
        let rules = items(&["tools", "allowed"]).filter_map(|(name, node)| {
            gemini_tool(name, server).map(|(tools, is_for_every_server)| Rule {
                tools,
                is_for_every_server,
                allows: true,
                node,
            })
        });
        whole.or_else(|| self.by_last_rule(rules.collect(), "tools.allowed"))
    }
}

/// The tools of `server` that a name such as `mcp_server_tool` stands for, and whether it is about every server.
fn gemini_tool<'a>(name: &'a str, server: &ServerEntry) -> Option<(&'a str, bool)> {
    let own = || name.strip_prefix("mcp_")?.strip_prefix(&*server.name)?.strip_prefix('_');
    if matches!(name, "*" | "mcp_*") { Some(("*", true)) } else { own().map(|tools| (tools, false)) }
}

/// OpenCode's `permission` is one action for everything, or a map whose keys fit names such as `server_tool`.
fn permission_rules<'a>(permission: &'a Node, server: &str) -> Vec<Rule<'a>> {
    let rule = |tools, is_for_every_server, action: &'a Node| {
        let node = action.get("*").unwrap_or(action);
        Some(Rule { tools, is_for_every_server, allows: node.as_str()? == "allow", node })
    };
    if !permission.is_object() {
        return Vec::from_iter(rule("*", true, permission));
    }
    let start = format!("{server}_");
    let of_member = |Member { key, value, .. }: &'a Member| match key.strip_prefix(&start) {
        Some(tools) => rule(tools, false, value),
        None if key.ends_with('*') && glob(key, &start) => rule("*", key == "*", value),
        None if key.starts_with('*') => rule(key, false, value),
        None => None,
    };
    permission.members().iter().filter_map(of_member).collect()
}
