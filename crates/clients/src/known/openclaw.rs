//! The profile of OpenClaw.

use super::*;

const WORKSPACE_FILES: ExtensionPath = (
    Instructions,
    "AGENTS.md|SOUL.md|IDENTITY.md|USER.md|MEMORY.md|BOOT.md|BOOTSTRAP.md|TOOLS.md|HEARTBEAT.md",
);

#[rustfmt::skip]
pub(super) static PROFILE: ClientProfile = ClientProfile {
    client: client("openclaw", "OpenClaw"),
    extensions: &[
        ("", &[(Instructions, "SOUL.md|BOOT.md"), (ExtensionKind::Plugin, "openclaw.plugin.json")]),
        ("~/.openclaw", &[SKILLS, (Hook, "hooks/*/handler.ts|handler.js"), (ExtensionKind::Settings, "openclaw.json")]),
        ("~/.openclaw", &[(ExtensionKind::Plugin, "extensions/*/openclaw.plugin.json")]),
        ("~/.openclaw/workspace", &[SKILLS, WORKSPACE_FILES]),
    ],
    settings: &[("tools/exec/mode", Setting::If("full", Risk::SkipsApproval)), ("skills/load/extraDirs", Setting::Any(Risk::AddsPlugin))],
    runs_hook_files: true,
    ..DEFAULT
};
