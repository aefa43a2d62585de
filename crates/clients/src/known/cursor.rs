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
        (".cursor", &[HOOKS, COMMANDS, AGENTS, RULES]),
        ("~/.cursor", &[HOOKS, SKILLS, USER_COMMANDS, USER_AGENTS]),
    ],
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
