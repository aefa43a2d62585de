//! The profile of Junie.

use super::*;

pub(super) static PROFILE: Profile = Profile {
    client: client("junie", "Junie"),
    locations: &[location(Role::Servers, MCP_SERVERS, &[".junie/mcp/mcp.json", "~/.junie/mcp/mcp.json"])],
    extensions: &[(".junie", &[(Instructions, "guidelines.md")])],
    ..DEFAULT
};
