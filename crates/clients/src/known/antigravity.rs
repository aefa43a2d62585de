//! The profile of Antigravity.

use super::*;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: client("antigravity", "Antigravity"),
    locations: &[location(Role::Servers, MCP_SERVERS, &[
        ".agents/mcp_config.json",
        "~/.gemini/config|antigravity|antigravity-cli/mcp_config.json",
    ])],
    url_key: Some("serverUrl"),
    hidden_tools_key: Some("disabledTools"),
    ..DEFAULT
};
