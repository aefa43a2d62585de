//! Qwen Code, which is a fork of Gemini CLI.

use mcpwarrant_document::text::glob;

use super::*;
use crate::settings::name_in_tools;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[Braced, Bare]),
        inheritance: Inheritance::Everything,
        off_switch: OffSwitch::Elsewhere("name it in `mcp.excluded`"),
        untyped_url: UntypedUrl::Sse,
        tolerance: JsonTolerance::Comments,
        ..client("qwen-code", "Qwen Code")
    },
    locations: &[
        location(Role::Settings, MCP_SERVERS, &[
            ".qwen/settings.json",
            "qwen-extension.json",
            "~/.qwen/settings.json",
            "$QWEN_HOME/settings.json",
            "$QWEN_CODE_SYSTEM_SETTINGS_PATH",
            "$QWEN_CODE_SYSTEM_DEFAULTS_PATH",
            "/etc|ProgramData/qwen-code/settings.json|system-defaults.json",
            "/Library/Application Support/QwenCode/settings.json|system-defaults.json",
        ]),
        location(Role::Incidental, MCP_SERVERS, &[
            ".qwen/agents/**/*.md",
            "~/.qwen/agents/**/*.md",
            "$QWEN_HOME/agents/**/*.md",
        ]),
    ],
    settings: gemini_cli::SETTINGS,
    extensions: &[
        ("", &[(Instructions, "QWEN.md")]),
        (".qwen", &[COMMANDS, AGENTS, (Instructions, "system.md")]),
        ("~/.qwen", &[SKILLS, USER_COMMANDS, USER_AGENTS, USER_INSTRUCTIONS]),
    ],
    plugins: Some(Plugins {
        home: ".qwen",
        moved_home: |host| host.folder("QWEN_HOME"),
        stores: &["extensions"],
        read: |loader, home| gemini_cli::read_extensions(loader, &PROFILE.client, "qwen", home),
        read_others: |_, _| {},
    }),
    url_key: Some("httpUrl"),
    shown_tools_key: Some("includeTools"),
    hidden_tools_key: Some("excludeTools"),
    start_behavior: StartBehavior { limit_key: Some(("timeout", 1_000)), ..USUAL },
    is_disabled: |settings, server| gemini_cli::is_disabled(settings, server, |name| glob(name, &server.name)),
    blanket_approvals: &[(&["tools", "approvalMode"], "yolo", Approved::Everything)],
    approvals: |settings, server| {
        let name = format!("mcp__{}", name_in_tools(&server.name));
        Vec::from_iter(settings.by_name(&["permissions", "allow"], &name, "__"))
    },
    ..DEFAULT
};
