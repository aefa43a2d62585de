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
        (".windsurf", &[HOOKS, WORKFLOWS, RULES]),
        (".devin", &[HOOKS]),
        ("~/.codeium/windsurf", &[HOOKS]),
    ],
    url_key: Some("serverUrl"),
    hidden_tools_key: Some("disabledTools"),
    file_reference: Some("${file:"),
    ..DEFAULT
};
