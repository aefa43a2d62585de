//! Kilo Code, which is a fork of OpenCode. Its older editor extension is a fork of Roo Code, and has its own profile.

use super::*;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[CurlyEnv, File]),
        inheritance: Inheritance::Everything,
        tolerance: JsonTolerance::CommentsAndTrailingCommas,
        ..client("kilo-code", "Kilo Code")
    },
    locations: &[location(Role::Settings, &[&["mcp"]], &[
        "kilo.json|kilo.jsonc",
        ".kilo|.kilocode/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc",
        "~/.kilo|.kilocode/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc",
        "<APP>/kilo/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc|config.json",
        "$KILO_CONFIG_DIR/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc",
        "$KILO_CONFIG",
        "/etc|ProgramData/kilo/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc",
        "/Library/Application Support/kilo/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc",
    ])],
    extensions: &[
        (".kilo", &[PLUGIN_SCRIPTS]),
        ("<APP>/kilo", &[PLUGIN_SCRIPTS]),
        ("~/.kilo", &[SKILLS]),
    ],
    settings: opencode::SETTINGS,
    runs_hook_files: true,
    http_type: "streamable-http",
    has_remote_type: true,
    start_behavior: StartBehavior { limit_key: Some(("timeout", 1_000)), ..USUAL },
    hidden_tools: opencode::hidden_tools,
    approvals: opencode::approvals,
    ..DEFAULT
};

#[rustfmt::skip]
pub(super) static OLDER_EXTENSION: ClientProfile = ClientProfile {
    client: Client { id: "kilo-code", name: "Kilo Code", ..roo_code::PROFILE.client },
    locations: &[location(Role::Servers, MCP_SERVERS, &[
        ".kilo|.kilocode/mcp.json",
        "<APP>/*/User/globalStorage/kilocode.kilo-code/settings/mcp_settings.json",
        "~/.vscode-server/data/User/globalStorage/kilocode.kilo-code/settings/mcp_settings.json",
        "~/.kilocode/cli/global/settings/mcp_settings.json",
    ])],
    extensions: &[(".kilocode", &[RULES]), ("~/.kilocode", &[SKILLS])],
    http_type: "streamable-http",
    has_remote_type: true,
    hidden_tools_key: Some("disabledTools"),
    start_behavior: StartBehavior { passes: Passes::Only(SDK_VARIABLES), limit_key: Some(("timeout", 1)), ..USUAL },
    ..DEFAULT
};
