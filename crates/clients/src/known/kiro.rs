//! The profile of Kiro.

use super::*;

const PROMPTS: ExtensionPath = (Command, "prompts/*.md");
const AGENT_FILES: ExtensionPath = (Subagent, "agents/*.json|*.md");

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: Client { references: Some(&[Braced]), off_switch: OffSwitch::DisabledTrue, ..client("kiro", "Kiro") },
    locations: &[location(Role::Servers, &[&["mcpServers"], &["powers", "mcpServers"]], &[
        ".kiro/settings/mcp.json",
        ".kiro/agents/*.json",
        "~/.kiro/settings/mcp.json",
        "~/.kiro/agents/*.json",
    ])],
    extensions: &[
        (".kiro", &[HOOK_FOLDER, SKILLS, RULES, PROMPTS, AGENT_FILES]),
        ("~/.kiro", &[HOOK_FOLDER, SKILLS, RULES, PROMPTS, AGENT_FILES, (ExtensionKind::Plugin, "powers/installed/*/POWER.md")]),
    ],
    hidden_tools_key: Some("disabledTools"),
    approvals: amazon_q::approvals,
    hooks: Some(HookSetup {
        in_project: ".kiro/hooks/mcpwarrant.json",
        for_user: &["~/.kiro/hooks/mcpwarrant.json"],
        shape: HookShape::Kiro,
        events: &["UserPromptSubmit", "PreToolUse", "PostToolUse"],
        registered_for: "kiro",
        off_switch: None,
        first_step: None,
        is_tested: false,
    }),
    ..DEFAULT
};
