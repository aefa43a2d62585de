//! The known clients, and how each treats its config. Their files are in `locations`.

use mcpwarrant_model::{Client, Inheritance, OffSwitch, Tolerance, UntypedUrl};
use mcpwarrant_redact::reference::Style::{Bare, Braced, BracedEnv, CurlyEnv, File, Input, Percent, Secrets};

/// A client of which nothing more is known.
const fn client(id: &'static str, name: &'static str) -> Client {
    Client {
        id,
        name,
        references: None,
        inheritance: Inheritance::Unknown,
        off_switch: OffSwitch::Either,
        untyped_url: UntypedUrl::ByPath,
        tolerance: Tolerance::Unknown,
    }
}

pub(crate) static CLAUDE_DESKTOP: Client = Client {
    references: Some(&[]),
    inheritance: Inheritance::Filtered,
    off_switch: OffSwitch::Elsewhere("remove the entry"),
    tolerance: Tolerance::Strict,
    ..client("claude-desktop", "Claude Desktop")
};

pub(crate) static CLAUDE_CODE: Client = Client {
    references: Some(&[Braced]),
    inheritance: Inheritance::Everything,
    off_switch: OffSwitch::Elsewhere("switch it off with `/mcp`, or name it in `disabledMcpjsonServers`"),
    untyped_url: UntypedUrl::Refused,
    tolerance: Tolerance::Strict,
    ..client("claude-code", "Claude Code")
};

pub(crate) static CURSOR: Client = Client {
    references: Some(&[BracedEnv]),
    inheritance: Inheritance::ProbablyEverything,
    ..client("cursor", "Cursor")
};

pub(crate) static VSCODE: Client = Client {
    references: Some(&[BracedEnv, Input]),
    inheritance: Inheritance::Everything,
    off_switch: OffSwitch::Elsewhere("switch it off in the editor's list of servers, or remove the entry"),
    tolerance: Tolerance::CommentsAndTrailingCommas,
    ..client("vscode", "VS Code")
};

pub(crate) static WINDSURF: Client =
    Client { references: Some(&[BracedEnv, File]), ..client("windsurf", "Windsurf") };

pub(crate) static CODEX: Client = Client {
    references: Some(&[]),
    inheritance: Inheritance::Filtered,
    off_switch: OffSwitch::EnabledFalse,
    untyped_url: UntypedUrl::Http,
    ..client("codex", "Codex")
};

pub(crate) static GEMINI_CLI: Client = Client {
    references: Some(&[Braced, Bare, Percent]),
    inheritance: Inheritance::Filtered,
    off_switch: OffSwitch::Elsewhere("name it in `mcp.excluded`"),
    tolerance: Tolerance::Comments,
    ..client("gemini-cli", "Gemini CLI")
};

pub(crate) static ZED: Client = Client {
    references: Some(&[]),
    inheritance: Inheritance::ProbablyEverything,
    off_switch: OffSwitch::EnabledFalse,
    tolerance: Tolerance::CommentsAndTrailingCommas,
    ..client("zed", "Zed")
};

pub(crate) static CLINE: Client = Client {
    references: Some(&[BracedEnv]),
    inheritance: Inheritance::Filtered,
    off_switch: OffSwitch::DisabledTrue,
    untyped_url: UntypedUrl::Sse,
    tolerance: Tolerance::Strict,
    ..client("cline", "Cline")
};

pub(crate) static ROO_CODE: Client = Client {
    references: Some(&[BracedEnv]),
    inheritance: Inheritance::Filtered,
    off_switch: OffSwitch::DisabledTrue,
    untyped_url: UntypedUrl::Refused,
    tolerance: Tolerance::Strict,
    ..client("roo-code", "Roo Code")
};

pub(crate) static CONTINUE: Client =
    Client { references: Some(&[Secrets, Input]), ..client("continue", "Continue") };

pub(crate) static GOOSE: Client = Client {
    inheritance: Inheritance::ProbablyEverything,
    off_switch: OffSwitch::EnabledFalse,
    ..client("goose", "Goose")
};

pub(crate) static OPENCODE: Client = Client {
    references: Some(&[CurlyEnv, File]),
    inheritance: Inheritance::ProbablyEverything,
    tolerance: Tolerance::CommentsAndTrailingCommas,
    ..client("opencode", "OpenCode")
};

pub(crate) static AMAZON_Q: Client = Client {
    references: Some(&[BracedEnv]),
    inheritance: Inheritance::ProbablyEverything,
    off_switch: OffSwitch::DisabledTrue,
    tolerance: Tolerance::Strict,
    ..client("amazon-q", "Amazon Q")
};

pub(crate) static KIRO: Client =
    Client { references: Some(&[Braced]), off_switch: OffSwitch::DisabledTrue, ..client("kiro", "Kiro") };

pub(crate) static COPILOT_CLI: Client = Client {
    references: Some(&[Braced]),
    inheritance: Inheritance::Filtered,
    ..client("copilot-cli", "Copilot CLI")
};

pub(crate) static AMP: Client = Client {
    references: Some(&[Braced]),
    tolerance: Tolerance::CommentsAndTrailingCommas,
    ..client("amp", "Amp")
};

pub(crate) static VISUAL_STUDIO: Client =
    Client { references: Some(&[Input, BracedEnv]), ..client("visual-studio", "Visual Studio") };

pub(crate) static QWEN_CODE: Client = Client {
    references: Some(&[Braced, Bare]),
    inheritance: Inheritance::Everything,
    off_switch: OffSwitch::Elsewhere("name it in `mcp.excluded`"),
    untyped_url: UntypedUrl::Sse,
    tolerance: Tolerance::Comments,
    ..client("qwen-code", "Qwen Code")
};

/// It descends from OpenCode.
pub(crate) static KILO_CODE: Client = Client {
    references: Some(&[CurlyEnv, File]),
    inheritance: Inheritance::Everything,
    tolerance: Tolerance::CommentsAndTrailingCommas,
    ..client("kilo-code", "Kilo Code")
};

/// The files of Kilo Code's older extension, which descends from Roo Code.
pub(crate) static OLDER_KILO_CODE: Client = Client { id: "kilo-code", name: "Kilo Code", ..ROO_CODE };

pub(crate) static TRAE: Client = client("trae", "Trae");
pub(crate) static JUNIE: Client = client("junie", "Junie");
pub(crate) static JETBRAINS_AI: Client = client("jetbrains-ai", "JetBrains AI Assistant");
pub(crate) static LM_STUDIO: Client = client("lm-studio", "LM Studio");
pub(crate) static ANTIGRAVITY: Client = client("antigravity", "Antigravity");

// Not clients, but files that describe a server in the same way.
pub(crate) static REGISTRY: Client = client("mcp-registry", "MCP registry");
pub(crate) static COMPOSE: Client =
    Client { references: Some(&[Braced, Bare]), ..client("compose", "Compose") };

/// An entry's keys for the only tools to show, and for the tools to hide.
pub(crate) static TOOL_FILTERS: &[(&Client, Option<&str>, Option<&str>)] = &[
    (&AMP, Some("includeTools"), None),
    (&ANTIGRAVITY, None, Some("disabledTools")),
    (&CODEX, Some("enabled_tools"), Some("disabled_tools")),
    (&COPILOT_CLI, Some("tools"), None),
    (&GEMINI_CLI, Some("includeTools"), Some("excludeTools")),
    (&GOOSE, Some("available_tools"), None),
    (&KIRO, None, Some("disabledTools")),
    (&OLDER_KILO_CODE, None, Some("disabledTools")),
    (&QWEN_CODE, Some("includeTools"), Some("excludeTools")),
    (&ROO_CODE, None, Some("disabledTools")),
    (&WINDSURF, None, Some("disabledTools")),
];

/// Keys under which a client keeps its own login. They are masked, and are no finding.
pub(crate) static OWN_LOGINS: &[(&Client, &[&str])] = &[
    (
        &CLAUDE_CODE,
        &[
            "primaryApiKey",
            "customApiKeyResponses",
            "oauthAccount",
            "claudeAiOauth",
            "mcpOAuth",
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "CLAUDE_CODE_OAUTH_TOKEN",
        ],
    ),
    (&CLAUDE_DESKTOP, &["oauth:tokenCache"]),
    (&CODEX, &["experimental_bearer_token"]),
    (&AMP, &["amp.apiKey"]),
];
