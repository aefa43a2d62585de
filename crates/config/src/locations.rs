//! Where each client keeps its files, on Linux, macOS and Windows. `pattern` explains the paths.

use mcpwarrant_model::Client;

use crate::clients::*;

pub(crate) struct Location {
    pub client: &'static Client,
    pub role: Role,
    /// The paths of keys under which the client looks for servers.
    pub sections: &'static [Section],
    pub paths: &'static [&'static str],
}

/// `*` is any key, and an empty path is the top level.
pub(crate) type Section = &'static [&'static str];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A file for servers alone. Servers under any other key are a mistake worth a note.
    Servers,
    /// An agent's settings, servers among them.
    Settings,
    /// A common file that is an MCP config only if it turns out to name servers.
    Incidental,
}

pub(crate) const TOP_LEVEL: Section = &[];
const MCP_SERVERS: &[Section] = &[&["mcpServers"]];
const SERVERS: &[Section] = &[&["servers"]];
const WRAPPED_OR_BARE: &[Section] = &[&["mcpServers"], TOP_LEVEL];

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
        "~/.claude/plugins/cache/*/.mcp.json",
        "~/.claude/plugins/cache/*/*/*/.mcp.json",
        "$CLAUDE_CONFIG_DIR/plugins/cache/*/*/*/.mcp.json",
        "/etc/claude-code/managed-mcp.json",
        "/Library/Application Support/ClaudeCode/managed-mcp.json",
        "/Program Files/ClaudeCode/managed-mcp.json",
        "**/managed-mcp.json",
    ]),
    row(&CLAUDE_CODE, Role::Settings, &[&["mcpServers"], &["projects", "*", "mcpServers"]], &[
        "~/.claude.json",
        "$CLAUDE_CONFIG_DIR/.claude.json",
    ]),
    row(&CLAUDE_CODE, Role::Incidental, MCP_SERVERS, &[
        ".claude-plugin/plugin.json",
        ".claude/agents/*.md",
        "~/.claude/agents/*.md",
        "~/.claude/plugins/cache/*/*/*/.claude-plugin/plugin.json",
        "$CLAUDE_CONFIG_DIR/plugins/cache/*/*/*/.claude-plugin/plugin.json",
    ]),
    // Read for their switches and approvals. Servers in them are ignored by the client.
    row(&CLAUDE_CODE, Role::Incidental, &[], &[
        ".claude/settings.json|settings.local.json|.mcp.json|mcp.json",
        "~/.claude/settings.json|settings.local.json|.mcp.json|mcp.json",
        "$CLAUDE_CONFIG_DIR/settings.json",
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
    row(&CODEX, Role::Servers, WRAPPED_OR_BARE, &[
        "~/.codex/plugins/*/.mcp.json",
        "~/.codex/plugins/cache/*/*/*/.mcp.json",
        "$CODEX_HOME/plugins/cache/*/*/*/.mcp.json",
    ]),
    row(&GEMINI_CLI, Role::Settings, MCP_SERVERS, &[
        ".gemini/settings.json",
        "gemini-extension.json",
        "~/.gemini/settings.json",
        "~/.gemini/extensions/*/gemini-extension.json",
        "/etc/gemini-cli/settings.json|system-defaults.json",
        "/Library/Application Support/GeminiCli/settings.json|system-defaults.json",
        "/ProgramData/gemini-cli/settings.json|system-defaults.json",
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
