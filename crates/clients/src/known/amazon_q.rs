//! The profile of Amazon Q.

use mcpwarrant_model::Approval;

use super::*;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[BracedEnv]),
        inheritance: Inheritance::ProbablyEverything,
        off_switch: OffSwitch::DisabledTrue,
        tolerance: JsonTolerance::Strict,
        ..client("amazon-q", "Amazon Q")
    },
    locations: &[location(Role::Servers, MCP_SERVERS, &[
        ".amazonq/mcp.json|default.json",
        ".amazonq/cli-agents|agents/*.json",
        "~/.aws/amazonq/mcp.json|default.json",
        "~/.aws/amazonq/cli-agents|agents/*.json",
    ])],
    extensions: &[(".amazonq", &[RULES])],
    start_behavior: StartBehavior { expands_tilde: true, seconds: 120, limit_key: Some(("timeout", 1_000)), ..USUAL },
    approvals,
    wrap_obstacle: |server, _| {
        let program = server.connection.words().first()?;
        program.text.contains('$').then_some("Amazon Q expands `$` in a command, and not in arguments")
    },
    ..DEFAULT
};

/// An agent's file approves the tools of its own servers, with rules such as `@server/tool`.
pub(super) fn approvals(settings: &Settings, server: &ServerEntry) -> Vec<Approval> {
    let approval = || settings.by_name(&["allowedTools"], &format!("@{}", server.name), "/");
    Vec::from_iter((server.source() == settings.source).then(approval).flatten())
}
