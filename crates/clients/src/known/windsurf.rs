//! The profile of Windsurf.

use super::*;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client { references: Some(&[BracedEnv, File]), ..client("windsurf", "Windsurf") },
    locations: &[location(Role::Servers, MCP_SERVERS, &[
        ".devin/mcp_config.json|mcp_config.local.json",
        "~/.codeium/windsurf|windsurf-next/mcp_config.json",
        "~/.codeium/mcp_config.json",
        "~/.config/devin/mcp_config.json",
    ])],
    extensions: &[
        ("", &[(Instructions, ".windsurfrules")]),
        (".windsurf", &[HOOKS, SKILLS, WORKFLOWS, RULES]),
        (".devin", &[HOOKS, SKILLS, WORKFLOWS, RULES, AGENTS]),
        ("~/.codeium/windsurf", &[HOOKS, SKILLS, (Command, "global_workflows/*.md"), (Instructions, "memories/global_rules.md")]),
        ("~/.config/devin", &[SKILLS]),
        ("/etc/windsurf", &[HOOKS]),
    ],
    url_key: Some("serverUrl"),
    hidden_tools_key: Some("disabledTools"),
    file_reference: Some("${file:"),
    hooks: Some(HookSetup {
        in_project: ".windsurf/hooks.json",
        for_user: &["~/.codeium/windsurf/hooks.json"],
        shape: HookShape::Windsurf,
        events: &["pre_user_prompt", "pre_read_code", "pre_write_code", "pre_run_command", "pre_mcp_tool_use", "post_mcp_tool_use"],
        registered_for: "windsurf",
        off_switch: None,
        first_step: None,
        is_tested: false,
    }),
    ..DEFAULT
};
