//! The profile of Cline.

use super::*;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[BracedEnv]),
        inheritance: Inheritance::Filtered,
        off_switch: OffSwitch::DisabledTrue,
        untyped_url: UntypedUrl::Sse,
        tolerance: JsonTolerance::Strict,
        ..client("cline", "Cline")
    },
    locations: &[location(Role::Servers, MCP_SERVERS, &[
        "~/.cline/data/settings/cline_mcp_settings.json",
        "~/.cline/mcp.json",
        "~/Documents/Cline/MCP/cline_mcp_settings.json",
        "<APP>/*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        "~/.vscode-server/data/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        "$CLINE_DIR/data/settings/cline_mcp_settings.json",
        "$CLINE_MCP_SETTINGS_PATH",
        "**/cline_mcp_settings.json",
    ])],
    runs_hook_files: true,
    extensions: &[("", &[(Instructions, ".clinerules")]), (".clinerules", &[HOOK_FOLDER, (Instructions, "*.md")])],
    http_type: "streamableHttp",
    start_behavior: StartBehavior { passes: Passes::Only(SDK_VARIABLES), limit_key: Some(("timeout", 1)), ..USUAL },
    ..DEFAULT
};
