//! The profile of Junie.

use super::*;

pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: client("junie", "Junie"),
    locations: &[location(Role::Servers, MCP_SERVERS, &[".junie/mcp/mcp.json", "~/.junie/mcp/mcp.json"])],
    extensions: &[(".junie", &[(Instructions, "guidelines.md")])],
    ..DEFAULT
};
