//! The profile of Gemini CLI.

use std::path::Path;

use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Approval, Plugin, Scope};

use super::*;
use crate::entry::flag;
use crate::files;
use crate::pattern::name_of;
use crate::plugins::installed;
use crate::settings::Rule;

const GEMINI_AGENT: &[Section] = &[&["mcp_servers"], &["mcpServers"]];

pub(super) const SETTINGS: crate::extensions::SettingTable = &[
    ("tools/allowed", Setting::Allows),
    ("general/defaultApprovalMode", Setting::If("auto_edit", Risk::Loosens)),
    ("security/folderTrust/enabled", Setting::If("false", Risk::Loosens)),
    ("hooksConfig/enabled", Setting::If("false", Risk::DisablesHooks)),
    ("tools/discoveryCommand", Setting::Command(When::Opening)),
    ("tools/callCommand", Setting::Command(When::ToolCall)),
    ("context/fileName", Setting::Imports),
];

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[Braced, Bare, Percent]),
        inheritance: Inheritance::Filtered,
        off_switch: OffSwitch::Elsewhere("name it in `mcp.excluded`"),
        tolerance: JsonTolerance::Comments,
        ..client("gemini-cli", "Gemini CLI")
    },
    locations: &[
        location(Role::Settings, MCP_SERVERS, &[
            ".gemini/settings.json",
            "gemini-extension.json",
            "~/.gemini/settings.json",
            "$GEMINI_CLI_HOME/.gemini/settings.json",
            "$GEMINI_CLI_SYSTEM_SETTINGS_PATH",
            "$GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
            "/etc/gemini-cli/settings.json|system-defaults.json",
            "/Library/Application Support/GeminiCli/settings.json|system-defaults.json",
            "/ProgramData/gemini-cli/settings.json|system-defaults.json",
        ]),
        location(Role::Plugin, MCP_SERVERS, &["~/.gemini/extensions/*/gemini-extension.json"]),
        // The client's code has the first key, and its docs have the second.
        location(Role::Incidental, GEMINI_AGENT, &[
            ".gemini/agents/**/*.md",
            "~/.gemini/agents/**/*.md",
            "$GEMINI_CLI_HOME/.gemini/agents/**/*.md",
        ]),
        // These are read for their approvals. The client does not load a project's policies.
        location(Role::Incidental, &[], &[
            "~/.gemini/policies/*.toml",
            "$GEMINI_CLI_HOME/.gemini/policies/*.toml",
            "/etc|ProgramData/gemini-cli/policies/*.toml",
            "/Library/Application Support/GeminiCli/policies/*.toml",
        ]),
    ],
    sibling_files: &["mcp-server-enablement.json"],
    extensions: &[
        ("", &[(Instructions, "GEMINI.md"), (ExtensionKind::Plugin, "gemini-extension.json")]),
        (".gemini", &[SKILLS, COMMANDS, AGENTS, (Instructions, "system.md"), (ExtensionKind::Settings, ".env")]),
        ("~/.gemini", &[SKILLS, USER_COMMANDS, USER_AGENTS, USER_INSTRUCTIONS]),
    ],
    settings: SETTINGS,
    project_consent: "trusting the folder",
    plugins: Some(Plugins {
        home: ".gemini",
        moved_home: |host| Some(host.folder("GEMINI_CLI_HOME")?.join(".gemini")),
        stores: &["extensions"],
        read: |loader, home| read_extensions(loader, &PROFILE.client, "gemini", home),
        read_others: |_, _| {},
    }),
    url_key: Some("httpUrl"),
    shown_tools_key: Some("includeTools"),
    hidden_tools_key: Some("excludeTools"),
    start_behavior: StartBehavior { passes: Passes::AllButSecrets, seconds: 600, limit_key: Some(("timeout", 1_000)), ..USUAL },
    is_disabled: |settings, server| is_disabled(settings, server, |name| name == server.name),
    approvals,
    ignored_login_key: Some("oauth"),
    hooks: Some(HookSetup {
        in_project: ".gemini/settings.json",
        for_user: &["~/.gemini/settings.json"],
        shape: HookShape::Grouped(1000),
        events: &["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool"],
        registered_for: "gemini-cli",
        off_switch: Some((&[".gemini/settings.json"], &["hooksConfig", "enabled"], "false")),
        first_step: None,
        is_tested: true,
    }),
    ..DEFAULT
};

/// `matches` tells whether a name in one of the lists stands for `server`.
pub(super) fn is_disabled(settings: &Settings, server: &ServerEntry, matches: impl Fn(&str) -> bool) -> bool {
    let root = &settings.root;
    let by_list = root.get("mcp").is_some_and(|mcp| {
        let names = |key| mcp.strings_at(key).any(&matches);
        names("excluded") || (mcp.strings_at("allowed").next().is_some() && !names("allowed"))
    });
    // `mcp-server-enablement.json` holds only a map from each server's name to its switch.
    let switch = root.get(&server.name).filter(|_| root.get("mcpServers").is_none());
    by_list || switch.is_some_and(|switch| flag(switch, "enabled") == Some(false))
}

fn approvals(settings: &Settings, server: &ServerEntry) -> Vec<Approval> {
    let by_policy = settings.by_last_rule(policy_rules(settings, server), "decision = \"allow\"");
    by_policy.into_iter().chain(listed_approval(settings, server)).collect()
}

/// Returns a policy file's rules for `server`, with the highest priority last. The client ignores a project's policies.
fn policy_rules<'a>(settings: &'a Settings, server: &ServerEntry) -> Vec<Rule<'a>> {
    let mut written = Vec::from_iter(
        settings
            .root
            .get("rule")
            .filter(|_| settings.scope != Scope::Project)
            .into_iter()
            .flat_map(Node::items),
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
        let only_reads = rule.at(&["toolAnnotations", "readOnlyHint"]).and_then(Node::as_bool) == Some(true);
        if modes == ["yolo"] || only_reads || (!allows && (is_narrow || !modes.is_empty())) {
            continue;
        }
        let names = rule
            .get("toolName")
            .into_iter()
            .flat_map(Node::one_or_many)
            .filter_map(|node| Some((node.as_str()?, node)));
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
fn listed_approval(settings: &Settings, server: &ServerEntry) -> Option<Approval> {
    let items = |path| {
        settings
            .root
            .at(path)
            .map_or(&[][..], Node::items)
            .iter()
            .filter_map(|node| Some((node.as_str()?, node)))
    };
    let whole = items(&["mcp", "allowed"]).find(|(name, _)| *name == server.name);
    let whole = whole.map(|(_, node)| settings.approval(Approved::Server, "mcp.allowed", node));
    let rules = items(&["tools", "allowed"]).filter_map(|(name, node)| {
        let (tools, is_for_every_server) = gemini_tool(name, server)?;
        Some(Rule { tools, is_for_every_server, allows: true, node })
    });
    whole.or_else(|| settings.by_last_rule(rules.collect(), "tools.allowed"))
}

/// The tools of `server` that a name such as `mcp_server_tool` stands for, and whether it is about every server.
fn gemini_tool<'a>(name: &'a str, server: &ServerEntry) -> Option<(&'a str, bool)> {
    let own = || name.strip_prefix("mcp_")?.strip_prefix(&*server.name)?.strip_prefix('_');
    if matches!(name, "*" | "mcp_*") { Some(("*", true)) } else { own().map(|tools| (tools, false)) }
}

/// Reads the installed extensions. `word` is the client's name in the names of their files.
pub(super) fn read_extensions(loader: &mut dyn LoaderApi, client: &'static Client, word: &str, home: &Path) {
    let switches = loader.document(&home.join("extensions/extension-enablement.json"));
    for stored in loader.find_folders(home, "extensions/*") {
        let record = loader.document(&stored.join(format!(".{word}-extension-install.json")));
        let link = record.as_ref().filter(|record| record.root.str_at("type") == Some("link"));
        let linked =
            link.and_then(|record| Some(loader.recorded_path(record.root.str_at("source")?, &stored)));
        let folder = linked.unwrap_or(stored.clone());
        if !folder.is_dir() {
            loader.add_gap(files::broken_link().in_file(&stored));
        }
        let path = folder.join(format!("{word}-extension.json"));
        let Some(manifest) = loader.document(&path) else { continue };
        let name = manifest.root.str_at("name").map_or(name_of(&folder), Into::into).into_owned();
        let is_on = switches
            .as_ref()
            .and_then(|all| is_on_in(all.root.get(&name)?, &loader.host().cwd))
            .unwrap_or(true);
        let identity = installed(client, Plugin { id: name.clone(), name, folder: folder.clone() }, is_on);
        loader.read_manifest(&path, &identity);
        for agent in loader.find_files(&folder, "agents/**/*.md") {
            loader.read_section(&agent, GEMINI_AGENT, &identity);
        }
        loader.note_extensions(&identity);
    }
}

/// The last rule that fits the working folder decides. One that starts with `!` switches the extension off.
fn is_on_in(switch: &Node, cwd: &Path) -> Option<bool> {
    let folder = format!("/{}/", cwd.to_string_lossy().replace('\\', "/").trim_matches('/'));
    let fitting = switch.strings_at("overrides").filter(|rule| glob(rule.trim_start_matches('!'), &folder));
    fitting.last().map(|rule| !rule.starts_with('!'))
}
