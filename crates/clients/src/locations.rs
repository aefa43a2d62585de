//! Where each client keeps its files, on Linux, macOS and Windows. `pattern` explains the paths.

use mcpwarrant_model::{Client, ExtensionKind};

use crate::clients::*;

pub(crate) struct Location {
    pub client: &'static Client,
    pub role: Role,
    /// The paths of keys under which the client looks for servers.
    pub sections: &'static [Section],
    pub paths: &'static [&'static str],
}

/// `*` is any key, `**` is any number of keys, and an empty path is the top level.
pub(crate) type Section = &'static [&'static str];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A file for servers alone. Servers under any other key are a mistake worth a note.
    Servers,
    /// An agent's settings, servers among them.
    Settings,
    /// A common file that is an MCP config only if it turns out to name servers.
    Incidental,
    /// A file of an installed plugin. It is not looked for by its path, since `plugins` knows which ones run.
    Plugin,
}

pub(crate) const TOP_LEVEL: Section = &[];
pub(crate) const MCP_SERVERS: &[Section] = &[&["mcpServers"]];
const SERVERS: &[Section] = &[&["servers"]];
pub(crate) const WRAPPED_OR_BARE: &[Section] = &[&["mcpServers"], TOP_LEVEL];
pub(crate) const GEMINI_AGENT: &[Section] = &[&["mcp_servers"], &["mcpServers"]];

const fn row(
    client: &'static Client,
    role: Role,
    sections: &'static [Section],
    paths: &'static [&'static str],
) -> Location {
    Location { client, role, sections, paths }
}

/// Where two rows match a file equally well, the one whose sections the file has is chosen.
#[rustfmt::skip]
pub(crate) static LOCATIONS: &[Location] = &[
    row(&CLAUDE_CODE, Role::Servers, WRAPPED_OR_BARE, &[
        ".mcp.json",
        "/etc/claude-code/managed-mcp.json",
        "/Library/Application Support/ClaudeCode/managed-mcp.json",
        "/Program Files/ClaudeCode/managed-mcp.json",
        "**/managed-mcp.json",
    ]),
    row(&CLAUDE_CODE, Role::Plugin, WRAPPED_OR_BARE, &[
        "~/.claude/plugins/cache|synced/**/.mcp.json",
        "$CLAUDE_CONFIG_DIR/plugins/cache|synced/**/.mcp.json",
    ]),
    row(&CLAUDE_CODE, Role::Settings, &[&["mcpServers"], &["projects", "*", "mcpServers"]], &[
        "~/.claude.json",
        "$CLAUDE_CONFIG_DIR/.claude.json",
    ]),
    row(&CLAUDE_CODE, Role::Incidental, MCP_SERVERS, &[
        ".claude-plugin/plugin.json",
        ".claude/agents/**/*.md",
        "~/.claude/agents/**/*.md",
        "$CLAUDE_CONFIG_DIR/agents/**/*.md",
    ]),
    // Read for their switches and approvals. Servers in them are ignored by the client.
    row(&CLAUDE_CODE, Role::Incidental, &[], &[
        ".claude/settings.json|settings.local.json|.mcp.json|mcp.json",
        "~/.claude/settings.json|settings.local.json|.mcp.json|mcp.json",
        "$CLAUDE_CONFIG_DIR/settings.json",
    ]),
    row(&CLAUDE_CODE, Role::Incidental, &[&["managedMcpServers"]], &[
        "/etc/claude-code/managed-settings.json",
        "/etc/claude-code/managed-settings.d/*.json",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
        "/Library/Application Support/ClaudeCode/managed-settings.d/*.json",
        "/Program Files/ClaudeCode/managed-settings.json",
        "/Program Files/ClaudeCode/managed-settings.d/*.json",
    ]),
    row(&CLAUDE_DESKTOP, Role::Servers, MCP_SERVERS, &[
        "<APP>/Claude/claude_desktop_config.json",
        "~/AppData/Local/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
        "$LOCALAPPDATA/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
        "**/claude_desktop_config.json",
    ]),
    row(&CLAUDE_DESKTOP, Role::Incidental, &[], &[
        "<APP>/Claude/Claude Extensions/*/manifest.json",
        "~/AppData/Local/Packages/Claude_*/LocalCache/Roaming/Claude/Claude Extensions/*/manifest.json",
        "manifest.json",
        "**/*.mcpb|*.dxt",
    ]),
    row(&CURSOR, Role::Servers, MCP_SERVERS, &[".cursor/mcp.json", "~/.cursor/mcp.json"]),
    row(&CURSOR, Role::Incidental, MCP_SERVERS, &[".cursor-plugin/plugin.json"]),
    row(&VSCODE, Role::Servers, SERVERS, &[
        ".vscode/mcp.json",
        "<APP>/Code|Code - Insiders|VSCodium/User/mcp.json",
        "<APP>/Code|Code - Insiders|VSCodium/User/profiles/*/mcp.json",
        "~/.vscode-server/data/User/mcp.json",
    ]),
    row(&VSCODE, Role::Incidental, &[&["mcp", "servers"], &["mcp.servers"]], &[
        ".vscode/settings.json",
        "<APP>/Code|Code - Insiders|VSCodium/User/settings.json",
        "<APP>/Code|Code - Insiders|VSCodium/User/profiles/*/settings.json",
    ]),
    row(&VSCODE, Role::Incidental, &[&["settings", "mcp", "servers"], &["settings", "mcp.servers"]], &[
        "*.code-workspace",
    ]),
    row(&VSCODE, Role::Incidental, &[
        &["customizations", "vscode", "mcp", "servers"],
        &["customizations", "vscode", "mcp.servers"],
        &["customizations", "vscode", "settings", "mcp", "servers"],
    ], &[
        ".devcontainer.json",
        ".devcontainer/devcontainer.json",
        ".devcontainer/*/devcontainer.json",
    ]),
    row(&WINDSURF, Role::Servers, MCP_SERVERS, &[
        ".devin/mcp_config.json|mcp_config.local.json",
        "~/.codeium/windsurf|windsurf-next/mcp_config.json",
        "~/.codeium/mcp_config.json",
        "~/.config/devin/mcp_config.json",
    ]),
    row(&CODEX, Role::Settings, &[&["mcp_servers"]], &[
        ".codex/config.toml",
        "~/.codex/config.toml|*.config.toml",
        "$CODEX_HOME/config.toml|*.config.toml",
        "/etc/codex/config.toml",
        "/ProgramData/OpenAI/Codex/config.toml",
    ]),
    row(&CODEX, Role::Incidental, &[&["mcp_servers"]], &[
        ".codex/agents/**/*.toml",
        "~/.codex/agents/**/*.toml",
        "$CODEX_HOME/agents/**/*.toml",
    ]),
    row(&CODEX, Role::Incidental, MCP_SERVERS, &[".codex-plugin/plugin.json"]),
    row(&CODEX, Role::Plugin, WRAPPED_OR_BARE, &["~/.codex/plugins/**/.mcp.json", "$CODEX_HOME/plugins/**/.mcp.json"]),
    row(&GEMINI_CLI, Role::Settings, MCP_SERVERS, &[
        ".gemini/settings.json",
        "gemini-extension.json",
        "~/.gemini/settings.json",
        "$GEMINI_CLI_HOME/.gemini/settings.json",
        "$GEMINI_CLI_SYSTEM_SETTINGS_PATH",
        "$GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
        "/etc/gemini-cli/settings.json|system-defaults.json",
        "/Library/Application Support/GeminiCli/settings.json|system-defaults.json",
        "/ProgramData/gemini-cli/settings.json|system-defaults.json",
    ]),
    row(&GEMINI_CLI, Role::Plugin, MCP_SERVERS, &["~/.gemini/extensions/*/gemini-extension.json"]),
    // The client's code has the first key, and its docs have the second.
    row(&GEMINI_CLI, Role::Incidental, GEMINI_AGENT, &[
        ".gemini/agents/**/*.md",
        "~/.gemini/agents/**/*.md",
        "$GEMINI_CLI_HOME/.gemini/agents/**/*.md",
    ]),
    // Read for their approvals. The client does not load a project's.
    row(&GEMINI_CLI, Role::Incidental, &[], &[
        "~/.gemini/policies/*.toml",
        "$GEMINI_CLI_HOME/.gemini/policies/*.toml",
        "/etc|ProgramData/gemini-cli/policies/*.toml",
        "/Library/Application Support/GeminiCli/policies/*.toml",
    ]),
    row(&QWEN_CODE, Role::Settings, MCP_SERVERS, &[
        ".qwen/settings.json",
        "qwen-extension.json",
        "~/.qwen/settings.json",
        "$QWEN_HOME/settings.json",
        "$QWEN_CODE_SYSTEM_SETTINGS_PATH",
        "$QWEN_CODE_SYSTEM_DEFAULTS_PATH",
        "/etc|ProgramData/qwen-code/settings.json|system-defaults.json",
        "/Library/Application Support/QwenCode/settings.json|system-defaults.json",
    ]),
    row(&QWEN_CODE, Role::Incidental, MCP_SERVERS, &[
        ".qwen/agents/**/*.md",
        "~/.qwen/agents/**/*.md",
        "$QWEN_HOME/agents/**/*.md",
    ]),
    row(&ZED, Role::Incidental, &[&["context_servers"]], &[
        ".zed/settings.json",
        "<APP>/zed|Zed/settings.json",
    ]),
    row(&CLINE, Role::Servers, MCP_SERVERS, &[
        "~/.cline/data/settings/cline_mcp_settings.json",
        "~/.cline/mcp.json",
        "~/Documents/Cline/MCP/cline_mcp_settings.json",
        "<APP>/*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        "~/.vscode-server/data/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
        "$CLINE_DIR/data/settings/cline_mcp_settings.json",
        "$CLINE_MCP_SETTINGS_PATH",
        "**/cline_mcp_settings.json",
    ]),
    row(&ROO_CODE, Role::Servers, MCP_SERVERS, &[
        ".roo/mcp.json",
        "<APP>/*/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",
        "~/.vscode-server/data/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json",
    ]),
    row(&CONTINUE, Role::Settings, &[&["mcpServers"], &["experimental", "modelContextProtocolServers"]], &[
        ".continue/mcpServers/*.yaml|*.yml|*.json",
        ".continue/config.yaml",
        "~/.continue/config.yaml|config.yml|config.json",
        "~/.continue/mcpServers/*.yaml|*.yml|*.json",
    ]),
    row(&GOOSE, Role::Settings, &[&["extensions"]], &[
        "<APP>/goose/config.yaml",
        "<APP>/Block/goose/config/config.yaml",
    ]),
    row(&OPENCODE, Role::Settings, &[&["mcp"], &["mcp", "servers"]], &[
        "opencode.json|opencode.jsonc",
        ".opencode/opencode.json|opencode.jsonc",
        "<APP>/opencode/opencode.json|opencode.jsonc|config.json",
        "~/.opencode/opencode.json|opencode.jsonc",
        "$OPENCODE_CONFIG_DIR/opencode.json|opencode.jsonc",
        "$OPENCODE_CONFIG",
        "/etc|ProgramData/opencode/opencode.json|opencode.jsonc",
        "/Library/Application Support/opencode/opencode.json|opencode.jsonc",
    ]),
    row(&KILO_CODE, Role::Settings, &[&["mcp"]], &[
        "kilo.json|kilo.jsonc",
        ".kilo|.kilocode/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc",
        "~/.kilo|.kilocode/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc",
        "<APP>/kilo/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc|config.json",
        "$KILO_CONFIG_DIR/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc",
        "$KILO_CONFIG",
        "/etc|ProgramData/kilo/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc",
        "/Library/Application Support/kilo/kilo.json|kilo.jsonc|opencode.json|opencode.jsonc",
    ]),
    row(&OLDER_KILO_CODE, Role::Servers, MCP_SERVERS, &[
        ".kilo|.kilocode/mcp.json",
        "<APP>/*/User/globalStorage/kilocode.kilo-code/settings/mcp_settings.json",
        "~/.vscode-server/data/User/globalStorage/kilocode.kilo-code/settings/mcp_settings.json",
        "~/.kilocode/cli/global/settings/mcp_settings.json",
    ]),
    row(&TRAE, Role::Servers, MCP_SERVERS, &[".trae/mcp.json", "<APP>/Trae*|TRAE*/User/mcp.json"]),
    row(&AMAZON_Q, Role::Servers, MCP_SERVERS, &[
        ".amazonq/mcp.json|default.json",
        ".amazonq/cli-agents|agents/*.json",
        "~/.aws/amazonq/mcp.json|default.json",
        "~/.aws/amazonq/cli-agents|agents/*.json",
    ]),
    row(&KIRO, Role::Servers, &[&["mcpServers"], &["powers", "mcpServers"]], &[
        ".kiro/settings/mcp.json",
        ".kiro/agents/*.json",
        "~/.kiro/settings/mcp.json",
        "~/.kiro/agents/*.json",
    ]),
    row(&COPILOT_CLI, Role::Servers, WRAPPED_OR_BARE, &[
        ".github/mcp.json",
        "~/.copilot/mcp-config.json",
        "$COPILOT_HOME/mcp-config.json",
        "~/.copilot/installed-plugins/*/*/.mcp.json",
        "$COPILOT_HOME/installed-plugins/*/*/.mcp.json",
    ]),
    row(&COPILOT_CLI, Role::Incidental, &[&["mcp-servers"]], &[
        ".github/agents/**/*.md",
        "~/.copilot/agents/**/*.md",
        "$COPILOT_HOME/agents/**/*.md",
    ]),
    row(&JUNIE, Role::Servers, MCP_SERVERS, &[".junie/mcp/mcp.json", "~/.junie/mcp/mcp.json"]),
    row(&JETBRAINS_AI, Role::Servers, MCP_SERVERS, &[".ai/mcp/mcp.json", "~/.ai/mcp/mcp.json"]),
    row(&LM_STUDIO, Role::Servers, MCP_SERVERS, &["~/.lmstudio/mcp.json", "~/.cache/lm-studio/mcp.json"]),
    row(&AMP, Role::Settings, &[&["amp.mcpServers"]], &[
        ".amp/settings.json|settings.jsonc",
        "<APP>/amp/settings.json|settings.jsonc",
        "/etc|ProgramData/ampcode/managed-settings.json",
        "/Library/Application Support/ampcode/managed-settings.json",
    ]),
    row(&AMP, Role::Incidental, &[&["amp.mcpServers"]], &[
        ".vscode/settings.json",
        "<APP>/Code|Code - Insiders|VSCodium/User/settings.json",
    ]),
    row(&AMP, Role::Servers, WRAPPED_OR_BARE, &[
        ".agents/skills/*/mcp.json",
        "~/.config/agents|amp/skills/*/mcp.json",
    ]),
    row(&ANTIGRAVITY, Role::Servers, MCP_SERVERS, &[
        ".agents/mcp_config.json",
        "~/.gemini/config|antigravity|antigravity-cli/mcp_config.json",
    ]),
    row(&VISUAL_STUDIO, Role::Servers, SERVERS, &[".mcp.json", ".vs/mcp.json", "~/.mcp.json"]),
    row(&REGISTRY, Role::Incidental, &[], &["server.json"]),
    row(&COMPOSE, Role::Incidental, &[], &[
        "compose.yaml|compose.yml|compose.*.yaml|compose.*.yml|docker-compose*.yaml|docker-compose*.yml",
    ]),
];

/// Names that a folder's config has when no one client owns it.
pub(crate) const UNOWNED_NAMES: &str =
    "mcp.json|*.mcp.json|mcp_config.json|mcp-config.json|mcp_settings.json|mcp-servers.json|mcp_servers.json";

/// Settings that change what a config does, relative to the config's folder.
pub(crate) static BESIDE: &[(&Client, &[&str])] = &[
    (&CLAUDE_CODE, &[".claude/settings.json", ".claude/settings.local.json"]),
    (&GEMINI_CLI, &["mcp-server-enablement.json"]),
    (&VSCODE, &["settings.json"]),
];

/// What agents load beside servers. Hooks in a settings file are found by their key.
#[rustfmt::skip]
pub(crate) static EXTENSIONS: &[(ExtensionKind, &[&str])] = &[
    (ExtensionKind::Hook, &[
        "hooks/hooks.json",
        ".cursor|.codex|.windsurf|.devin|.agents/hooks.json",
        ".github|.kiro|.clinerules/hooks/*",
        ".opencode|.kilo/plugin|plugins|tool|tools/*.js|*.ts",
        "~/.cursor|.codex/hooks.json",
        "~/.codeium/windsurf/hooks.json",
        "~/.copilot/hooks/*",
        "<APP>/opencode|kilo/plugin|plugins|tool|tools/*.js|*.ts",
        "$CODEX_HOME/hooks.json",
    ]),
    (ExtensionKind::Skill, &[
        "**/SKILL.md",
        "skills/*/SKILL.md",
        ".*/skills/*/SKILL.md",
        "~/.claude|.codex|.agents|.gemini|.cursor|.copilot|.qwen|.kiro|.roo|.kilo|.kilocode/skills/*/SKILL.md",
        "<APP>/opencode|agents|amp|goose/skills/*/SKILL.md",
        "$CLAUDE_CONFIG_DIR/skills/*/SKILL.md",
        "$CODEX_HOME/skills/*/SKILL.md",
    ]),
    (ExtensionKind::Command, &[
        ".claude|.cursor|.gemini|.qwen|.opencode|.roo/commands|command/**/*.md|*.toml",
        ".github/prompts/*.prompt.md",
        ".windsurf|.agent|.agents/workflows/*.md",
        "~/.claude|.cursor|.gemini|.qwen|.codex/commands|prompts/**/*.md|*.toml",
        "$CLAUDE_CONFIG_DIR/commands/**/*.md",
    ]),
    (ExtensionKind::Subagent, &[
        ".claude|.gemini|.qwen|.github|.codex|.cursor|.opencode/agents|agent/**/*.md|*.toml",
        "~/.claude|.gemini|.qwen|.copilot|.codex|.cursor/agents/**/*.md|*.toml",
        "$CLAUDE_CONFIG_DIR/agents/**/*.md",
    ]),
    (ExtensionKind::Instructions, &[
        "CLAUDE.md|CLAUDE.local.md|AGENTS.md|AGENTS.override.md|GEMINI.md|QWEN.md|.cursorrules|.windsurfrules|.clinerules|.roorules|.roomodes|.rules|.goosehints",
        ".junie/guidelines.md",
        ".gemini|.qwen/system.md",
        ".claude/output-styles/*.md",
        ".claude/CLAUDE.md",
        ".github/copilot-instructions.md",
        ".github/instructions/**/*.md",
        ".claude|.cursor|.windsurf|.roo|.kilocode|.trae|.amazonq|.continue|.kiro|.agent|.agents/rules|steering/**/*.md|*.mdc",
        ".clinerules/*.md",
        "~/.claude|.codex|.gemini|.qwen/CLAUDE.md|AGENTS.md|GEMINI.md|QWEN.md",
        "~/.claude/rules/**/*.md",
        "$CLAUDE_CONFIG_DIR/CLAUDE.md",
        "$CODEX_HOME/AGENTS.md",
    ]),
];

/// The same inside a plugin's folder.
pub(crate) static IN_PLUGINS: &[(ExtensionKind, &str)] = &[
    (ExtensionKind::Hook, "hooks/hooks.json"),
    (ExtensionKind::Skill, "skills/*/SKILL.md"),
    (ExtensionKind::Command, "commands/**/*.md|*.toml"),
    (ExtensionKind::Subagent, "agents/**/*.md"),
    (ExtensionKind::Instructions, "GEMINI.md|QWEN.md"),
];
