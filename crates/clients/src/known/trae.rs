//! The profile of Trae.

use super::*;

pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: client("trae", "Trae"),
    locations: &[location(
        Role::Servers,
        MCP_SERVERS,
        &[".trae/mcp.json", "<APP>/Trae*|TRAE*/User/mcp.json"],
    )],
    extensions: &[(".trae", &[RULES])],
    ..DEFAULT
};
