//! The profile of LM Studio.

use super::*;

pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: client("lm-studio", "LM Studio"),
    locations: &[location(
        Role::Servers,
        MCP_SERVERS,
        &["~/.lmstudio/mcp.json", "~/.cache/lm-studio/mcp.json"],
    )],
    ..DEFAULT
};
