//! The profile of OpenCode.

use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Approval, Member};

use super::*;
use crate::settings::{Rule, name_in_tools, tools_named};

pub(super) const SETTINGS: crate::extensions::SettingTable = &[
    ("permission", Setting::Decisions),
    ("provider/*/options/baseURL", Setting::Address),
    ("plugin", Setting::Packages),
    ("instructions", Setting::Imports),
    ("formatter/*/command", Setting::Command(When::ToolCall)),
    ("lsp/*/command", Setting::Command(When::ToolCall)),
];

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[CurlyEnv, File]),
        inheritance: Inheritance::ProbablyEverything,
        tolerance: JsonTolerance::CommentsAndTrailingCommas,
        ..client("opencode", "OpenCode")
    },
    locations: &[location(Role::Settings, &[&["mcp"], &["mcp", "servers"]], &[
        "opencode.json|opencode.jsonc",
        ".opencode/opencode.json|opencode.jsonc",
        "<APP>/opencode/opencode.json|opencode.jsonc|config.json",
        "~/.opencode/opencode.json|opencode.jsonc",
        "$OPENCODE_CONFIG_DIR/opencode.json|opencode.jsonc",
        "$OPENCODE_CONFIG",
        "/etc|ProgramData/opencode/opencode.json|opencode.jsonc",
        "/Library/Application Support/opencode/opencode.json|opencode.jsonc",
    ])],
    own_sections: &[&["mcp"]],
    extensions: &[
        (".opencode", &[PLUGIN_SCRIPTS, SKILLS, COMMANDS, AGENTS]),
        ("<APP>/opencode", &[PLUGIN_SCRIPTS, SKILLS, COMMANDS, AGENTS, USER_INSTRUCTIONS]),
    ],
    settings: SETTINGS,
    project_consent: "none",
    runs_hook_files: true,
    has_remote_type: true,
    start_behavior: StartBehavior { seconds: 5, limit_key: Some(("timeout", 1_000)), ..USUAL },
    hidden_tools,
    approvals,
    ignored_login_key: Some("oauth"),
    file_reference: Some("{file:"),
    hooks: Some(HookSetup {
        in_project: ".opencode/plugins/mcpwarrant.js",
        for_user: &["$XDG_CONFIG_HOME/opencode/plugins/mcpwarrant.js", "~/.config/opencode/plugins/mcpwarrant.js"],
        shape: HookShape::Plugin,
        events: &[],
        registered_for: "opencode",
        off_switch: None,
        first_step: None,
        is_tested: true,
    }),
    ..DEFAULT
};

/// A key such as `server_tool` that is false in `tools` hides that tool.
pub(super) fn hidden_tools(settings: &Settings, server: &ServerEntry) -> Vec<String> {
    // An agent's own settings, or a later rule, may enable a tool again.
    if settings.root.first_of(&["agent", "permission"]).is_some() {
        return Vec::new();
    }
    let off = settings
        .root
        .members_at("tools")
        .iter()
        .rev()
        .take_while(|switch| switch.value.as_bool() == Some(false));
    tools_named(off.map(|switch| switch.key.as_str()), &format!("{}_", name_in_tools(&server.name)))
}

pub(super) fn approvals(settings: &Settings, server: &ServerEntry) -> Vec<Approval> {
    let agents = settings.root.members_at("agent").iter().map(|agent| &agent.value);
    let lists = agents.chain([&*settings.root]).filter_map(|owner| owner.get("permission"));
    let name = name_in_tools(&server.name);
    lists.filter_map(|list| settings.by_last_rule(permission_rules(list, &name), "permission")).collect()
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
