//! The profile of Roo Code.

use super::*;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[BracedEnv]),
        inheritance: Inheritance::Filtered,
        off_switch: OffSwitch::DisabledTrue,
        untyped_url: UntypedUrl::Refused,
        tolerance: JsonTolerance::Strict,
        ..client("roo-code", "Roo Code")
    },
    locations: &[location(Role::Servers, MCP_SERVERS, &[
        ".roo/mcp.json",
        "<APP>/*/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",
        "~/.vscode-server/data/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",
    ])],
    extensions: &[("", &[(Instructions, ".roorules|.roomodes")]), (".roo", &[COMMANDS, RULES]), ("~/.roo", &[SKILLS])],
    http_type: "streamable-http",
    hidden_tools_key: Some("disabledTools"),
    start_behavior: StartBehavior { passes: Passes::Only(SDK_VARIABLES), runs_shims: true, limit_key: Some(("timeout", 1)), ..USUAL },
    ..DEFAULT
};
