//! The profile of JetBrains AI Assistant.

use super::*;

pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: client("jetbrains-ai", "JetBrains AI Assistant"),
    locations: &[location(Role::Servers, MCP_SERVERS, &[".ai/mcp/mcp.json", "~/.ai/mcp/mcp.json"])],
    allow_lists: &[copilot_cli::MANAGED_SETTINGS],
    ..DEFAULT
};
