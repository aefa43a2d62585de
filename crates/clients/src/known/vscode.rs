//! The profile of VS Code.

use super::*;

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[BracedEnv, Input]),
        inheritance: Inheritance::Everything,
        off_switch: OffSwitch::Elsewhere("switch it off in the editor's list of servers, or remove the entry"),
        tolerance: JsonTolerance::CommentsAndTrailingCommas,
        ..client("vscode", "VS Code")
    },
    locations: &[
        location(Role::Servers, &[&["servers"]], &[
            ".vscode/mcp.json",
            "<APP>/Code|Code - Insiders|VSCodium/User/mcp.json",
            "<APP>/Code|Code - Insiders|VSCodium/User/profiles/*/mcp.json",
            "~/.vscode-server/data/User/mcp.json",
        ]),
        location(Role::Incidental, &[&["mcp", "servers"], &["mcp.servers"]], &[
            ".vscode/settings.json",
            "<APP>/Code|Code - Insiders|VSCodium/User/settings.json",
            "<APP>/Code|Code - Insiders|VSCodium/User/profiles/*/settings.json",
        ]),
        location(Role::Incidental, &[&["settings", "mcp", "servers"], &["settings", "mcp.servers"]], &[
            "*.code-workspace",
        ]),
        location(Role::Incidental, &[
            &["customizations", "vscode", "mcp", "servers"],
            &["customizations", "vscode", "mcp.servers"],
            &["customizations", "vscode", "settings", "mcp", "servers"],
        ], &[
            ".devcontainer.json",
            ".devcontainer/devcontainer.json",
            ".devcontainer/*/devcontainer.json",
        ]),
    ],
    own_sections: &[
        &["mcp.servers"],
        &["settings", "mcp", "servers"],
        &["customizations", "vscode", "mcp", "servers"],
    ],
    sibling_files: &["settings.json"],
    extensions: &[(".vscode", &[(ExtensionKind::Settings, "tasks.json")])],
    settings: &[
        ("tasks", Setting::Tasks),
        ("tasks/tasks", Setting::Tasks),
        ("chat.tools.global.autoApprove", Setting::If("true", Risk::SkipsApproval)),
        ("chat.tools.autoApprove", Setting::If("true", Risk::SkipsApproval)),
        ("settings/chat.tools.global.autoApprove", Setting::If("true", Risk::SkipsApproval)),
        ("chat.tools.terminal.autoApprove", Setting::AllowsCommands),
        ("chat.tools.edits.autoApprove/*", Setting::If("true", Risk::Loosens)),
        ("chat.tools.urls.autoApprove/*", Setting::If("true", Risk::Loosens)),
        ("chat.hookFilesLocations/*", Setting::If("true", Risk::Loosens)),
    ],
    project_consent: "trusting the workspace",
    has_env_file_key: true,
    start_behavior: StartBehavior { expands_tilde: true, runs_shims: true, ..USUAL },
    blanket_approvals: &[
        (&["chat.tools.global.autoApprove"], "true", Approved::Everything),
        (&["chat.tools.autoApprove"], "true", Approved::Everything),
        (&["settings", "chat.tools.global.autoApprove"], "true", Approved::Everything),
    ],
    allow_lists: &[copilot_cli::MANAGED_SETTINGS],
    hooks: Some(HookSetup { off_switch: None, first_step: None, is_tested: false, ..copilot_cli::GUARD_HOOKS }),
    ..DEFAULT
};
