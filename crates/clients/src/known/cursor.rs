//! The profile of Cursor.

use super::*;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[BracedEnv]),
        inheritance: Inheritance::ProbablyEverything,
        ..client("cursor", "Cursor")
    },
    locations: &[
        location(Role::Servers, MCP_SERVERS, &[".cursor/mcp.json", "~/.cursor/mcp.json"]),
        location(Role::Incidental, MCP_SERVERS, &[".cursor-plugin/plugin.json"]),
    ],
    extensions: &[
        ("", &[(Instructions, ".cursorrules")]),
        (".cursor", &[HOOKS, SKILLS, COMMANDS, AGENTS, RULES, (ExtensionKind::Settings, "cli.json")]),
        (".cursor-plugin", &[MANIFEST_FILES]),
        ("~/.cursor", &[HOOKS, SKILLS, USER_COMMANDS, USER_AGENTS, (ExtensionKind::Settings, "permissions.json|cli-config.json")]),
        ("~/.cursor", &[(ExtensionKind::Plugin, "plugins/**/.cursor-plugin/plugin.json")]),
        ("/etc/cursor", &[HOOKS]),
    ],
    settings: &[("permissions/allow", Setting::Allows), ("terminalAllowlist", Setting::AllowsCommands)],
    hooks: Some(HookSetup {
        in_project: ".cursor/hooks.json",
        for_user: &["~/.cursor/hooks.json"],
        shape: HookShape::Cursor,
        events: &["sessionStart", "beforeSubmitPrompt", "preToolUse", "beforeMCPExecution", "postToolUse", "postToolUseFailure"],
        registered_for: "cursor",
        off_switch: None,
        first_step: None,
        is_tested: false,
    }),
    ..DEFAULT
};
