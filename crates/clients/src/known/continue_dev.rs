//! The profile of Continue.

use super::*;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client { references: Some(&[Secrets, Input]), ..client("continue", "Continue") },
    locations: &[location(Role::Settings, &[&["mcpServers"], &["experimental", "modelContextProtocolServers"]], &[
        ".continue/mcpServers/*.yaml|*.yml|*.json",
        ".continue/config.yaml",
        "~/.continue/config.yaml|config.yml|config.json",
        "~/.continue/mcpServers/*.yaml|*.yml|*.json",
    ])],
    own_sections: &[&["experimental", "modelContextProtocolServers"]],
    owns_server_lists: true,
    extensions: &[(".continue", &[RULES])],
    http_type: "streamable-http",
    ..DEFAULT
};
