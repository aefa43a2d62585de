//! The profile of Copilot CLI.

use mcpwarrant_document::Syntax;

use super::*;

/// The allow lists that Copilot obeys in every editor.
pub(super) const MANAGED_SETTINGS: &[&str] = &[
    "/etc/github-copilot/managed-settings.json",
    "/Library/Application Support/GitHubCopilot/managed-settings.json",
    "/Program Files/GitHubCopilot/managed-settings.json",
];

#[rustfmt::skip]
pub(super) const GUARD_HOOKS: HookSetup = HookSetup {
    in_project: ".github/hooks/mcpwarrant.json",
    for_user: &["$COPILOT_HOME/hooks/mcpwarrant.json", "~/.copilot/hooks/mcpwarrant.json"],
    shape: HookShape::Copilot,
    events: &["sessionStart", "userPromptSubmitted", "preToolUse", "postToolUse", "postToolUseFailure"],
    registered_for: "copilot-cli",
    off_switch: Some((&[".github/copilot/settings.json", ".copilot/settings.json"], &["disableAllHooks"], "true")),
    first_step: Some("Copilot skips a project's hooks until you trust its folder"),
    is_tested: true,
};

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client {
        references: Some(&[Braced]),
        inheritance: Inheritance::Filtered,
        ..client("copilot-cli", "Copilot CLI")
    },
    locations: &[
        location(Role::Servers, WRAPPED_OR_BARE, &[
            ".github/mcp.json",
            "~/.copilot/mcp-config.json",
            "$COPILOT_HOME/mcp-config.json",
            "~/.copilot/installed-plugins/*/*/.mcp.json",
            "$COPILOT_HOME/installed-plugins/*/*/.mcp.json",
        ]),
        location(Role::Incidental, &[&["mcp-servers"]], &[
            ".github/agents/**/*.md",
            "~/.copilot/agents/**/*.md",
            "$COPILOT_HOME/agents/**/*.md",
        ]),
    ],
    extensions: &[
        (".github", &[HOOK_FOLDER, AGENTS, (Command, "prompts/*.prompt.md")]),
        (".github", &[(Instructions, "copilot-instructions.md"), (Instructions, "instructions/**/*.md")]),
        (".github", &[SKILLS, (ExtensionKind::Plugin, "plugin/plugin.json|marketplace.json")]),
        (".github", &[(ExtensionKind::Settings, "copilot/settings.json|settings.local.json")]),
        ("~/.copilot", &[HOOK_FOLDER, SKILLS, USER_AGENTS, (Instructions, "copilot-instructions.md"), (ExtensionKind::Settings, "settings.json")]),
        ("~/.copilot", &[(ExtensionKind::Plugin, "installed-plugins/*/*/plugin.json")]),
        ("~/.copilot", &[(ExtensionKind::Plugin, "installed-plugins/*/*/.claude-plugin/plugin.json")]),
        ("~/.copilot", &[(ExtensionKind::Plugin, "installed-plugins/*/*/.github/plugin/plugin.json")]),
        ("/etc/github-copilot", &[(ExtensionKind::Settings, "policy.d/*.json")]),
    ],
    settings: &[
        ("disableAllHooks", Setting::If("true", Risk::DisablesHooks)),
        ("statusLine", Setting::Command(When::Opening)),
        ("extraKnownMarketplaces/*/source", Setting::Source),
        ("enabledPlugins/*", Setting::If("true", Risk::AddsPlugin)),
    ],
    project_consent: "trusting the folder",
    shown_tools_key: Some("tools"),
    start_behavior: StartBehavior { passes: Passes::Only(SDK_VARIABLES), ..USUAL },
    allow_lists: &[MANAGED_SETTINGS],
    // An agent's file may be run in the cloud.
    wrap_obstacle: |_, syntax| {
        (syntax == Syntax::FrontMatter).then_some("it may start on another machine, where this mcpwarrant is not")
    },
    hooks: Some(GUARD_HOOKS),
    ..DEFAULT
};
