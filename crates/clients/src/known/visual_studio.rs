//! The profile of Visual Studio.

use super::*;

pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client { references: Some(&[Input, BracedEnv]), ..client("visual-studio", "Visual Studio") },
    locations: &[location(Role::Servers, &[&["servers"]], &[".mcp.json", ".vs/mcp.json", "~/.mcp.json"])],
    ..DEFAULT
};
