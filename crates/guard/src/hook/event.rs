//! Reads one event of a client's hook, and writes the answer in that client's dialect.

use mcpwarrant_model::Node;
use serde_json::json;

/// The form in which a client reports events and takes answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    ClaudeCode,
    Codex,
    GeminiCli,
    CopilotCli,
    VsCode,
    Cursor,
    Windsurf,
    Kiro,
    Opencode,
    /// Some other client that uses Claude Code's keys.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    Start,
    Prompt,
    BeforeTool,
    AfterTool,
    AfterFailure,
    Other,
}

/// The names of the events in all dialects, in lower case.
const MOMENTS: [(Moment, &str); 5] = [
    (Moment::Start, "sessionstart agentspawn"),
    (Moment::Prompt, "userpromptsubmit userpromptsubmitted beforeagent beforesubmitprompt pre_user_prompt"),
    (
        Moment::BeforeTool,
        "pretooluse beforetool beforeshellexecution beforemcpexecution beforereadfile pre_read_code pre_write_code \
         pre_run_command pre_mcp_tool_use",
    ),
    (Moment::AfterTool, "posttooluse aftertool post_mcp_tool_use"),
    (Moment::AfterFailure, "posttoolusefailure"),
];
/// These events stand for one built-in tool, and do not name it.
const IMPLIED_TOOLS: [(&str, &str); 5] = [
    ("beforeshellexecution", "shell"),
    ("beforereadfile", "read"),
    ("pre_run_command", "shell"),
    ("pre_read_code", "read"),
    ("pre_write_code", "write"),
];

pub struct Event {
    root: Node,
    name: String,
    pub dialect: Dialect,
    pub(super) moment: Moment,
}

/// What the hook prints, and its exit code.
#[derive(Default)]
pub struct Reply {
    pub stdout: String,
    pub stderr: String,
    pub is_denial: bool,
}

impl Event {
    /// `registered_for` is the client in whose file the hook was set up. Some clients also run each other's hooks.
    pub fn parse(text: &str, registered_for: Option<&str>) -> Result<Self, String> {
        let root =
            mcpwarrant_document::parse_strict_json(text).map_err(|why| format!("the event is {why}"))?;
        let has = |key: &str| root.get(key).is_some();
        let written =
            root.first_of(&["hook_event_name", "hookEventName", "agent_action_name"]).and_then(Node::as_str);
        let name = written.map(str::to_lowercase).unwrap_or_default();
        // Copilot CLI does not name its events.
        let by_keys = [
            ("toolResult", Moment::AfterTool),
            ("error", Moment::AfterFailure),
            ("toolName", Moment::BeforeTool),
            ("prompt", Moment::Prompt),
            ("source", Moment::Start),
        ];
        let moment = match written {
            Some(_) => MOMENTS
                .iter()
                .find(|(_, names)| names.split_ascii_whitespace().any(|known| known == name))
                .map(|(moment, _)| *moment),
            None if has("sessionId") => {
                by_keys.into_iter().find(|(key, _)| has(key)).map(|(_, moment)| moment)
            }
            None => return Err("the input is not an event of a client's hook".to_owned()),
        };
        let dialect = match registered_for {
            _ if has("cursor_version") || has("conversation_id") => Dialect::Cursor,
            _ if has("agent_action_name") => Dialect::Windsurf,
            Some("opencode") => Dialect::Opencode,
            Some("kiro") => Dialect::Kiro,
            Some("codex") => Dialect::Codex,
            Some("gemini-cli") => Dialect::GeminiCli,
            _ if has("turn_id") => Dialect::Codex,
            _ if ["beforetool", "aftertool", "beforeagent"].contains(&&*name) => Dialect::GeminiCli,
            _ if has("timestamp") && (has("tool_use_id") || has("transcript_path")) => Dialect::VsCode,
            _ if has("timestamp") || written.is_none() => Dialect::CopilotCli,
            _ if has("permission_mode") => Dialect::ClaudeCode,
            _ => Dialect::Other,
        };
        Ok(Self { root, name, dialect, moment: moment.unwrap_or(Moment::Other) })
    }

    /// Looks a member up under each of its names, at the top or in Windsurf's `tool_info`.
    fn get(&self, keys: &[&str]) -> Option<&Node> {
        self.root.first_of(keys).or_else(|| self.root.get("tool_info")?.first_of(keys))
    }

    fn text(&self, keys: &[&str]) -> Option<&str> {
        self.get(keys)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn is_before_tool(&self) -> bool {
        self.moment == Moment::BeforeTool
    }

    pub fn folder(&self) -> Option<&str> {
        self.text(&["cwd"]).or_else(|| self.root.strings_at("workspace_roots").next())
    }

    /// Returns the id of the conversation. A subagent belongs to that of its parent.
    pub(super) fn session(&self) -> Option<&str> {
        self.text(&["parentAgentId", "parent_agent_id"]).or(self.text(&[
            "conversation_id",
            "session_id",
            "sessionId",
            "trajectory_id",
        ]))
    }

    pub(super) fn is_from_subagent(&self) -> bool {
        self.text(&["agent_id", "agentId"]).is_some()
    }

    /// Returns why a conversation starts, such as `startup`, `clear` or `resume`.
    pub(super) fn start_reason(&self) -> Option<&str> {
        (self.moment == Moment::Start).then(|| self.text(&["source"]).unwrap_or("startup"))
    }

    pub(super) fn prompt(&self) -> &str {
        self.text(&["prompt", "user_prompt"]).unwrap_or_default()
    }

    pub(super) fn tool(&self) -> &str {
        let implied = IMPLIED_TOOLS.iter().find(|(event, _)| *event == self.name).map(|(_, tool)| *tool);
        implied.or(self.text(&["tool_name", "toolName", "mcp_tool_name"])).unwrap_or_default()
    }

    /// Returns the tool's server, if the client names it apart.
    pub(super) fn server(&self) -> Option<&str> {
        let nested = || {
            self.root.at(&["mcp_context", "server_name"]).or(self.root.at(&["mcp_server", "name"]))?.as_str()
        };
        self.text(&["mcp_server_name"])
            .or_else(nested)
            .or((self.name == "beforemcpexecution").then_some("mcp"))
    }

    pub(super) fn input(&self) -> &Node {
        self.get(&["tool_input", "toolArgs", "mcp_tool_arguments"])
            .or(self.root.get("tool_info"))
            .unwrap_or(&self.root)
    }

    /// Returns what the model reads of the result.
    pub(super) fn output(&self) -> Option<&Node> {
        let result = self.get(&[
            "tool_response",
            "tool_result",
            "toolResult",
            "tool_output",
            "mcp_result",
            "error",
            "error_message",
        ])?;
        Some(result.first_of(&["llmContent", "textResultForLlm", "text_result_for_llm"]).unwrap_or(result))
    }
}

impl Dialect {
    /// Returns the client's id, as reports have it.
    pub fn client(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::GeminiCli => "gemini-cli",
            Self::CopilotCli => "copilot-cli",
            Self::VsCode => "vscode",
            Self::Cursor => "cursor",
            Self::Windsurf => "windsurf",
            Self::Kiro => "kiro",
            Self::Opencode => "opencode",
            Self::Other => "other",
        }
    }

    /// Whether the client asks the user when a hook says `ask`. Codex would run the call, and Gemini CLI can hang.
    pub(super) fn can_ask(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::CopilotCli | Self::VsCode)
    }

    /// Leaves the call to the client's own permissions. An explicit `allow` would skip them, except in Cursor.
    pub(super) fn no_objection(self, moment: Moment) -> Reply {
        let stdout = match (self, moment) {
            (Self::Cursor, Moment::BeforeTool) => r#"{"permission":"allow"}"#,
            (Self::Cursor, Moment::Prompt) => r#"{"continue":true}"#,
            _ => "",
        };
        Reply { stdout: stdout.to_owned(), ..Reply::default() }
    }

    /// Adds a message for the user to a reply that has no objection. Only some clients have a field for that.
    pub(super) fn notice(self, message: &str, reply: Reply) -> Reply {
        match self {
            Self::ClaudeCode | Self::Codex | Self::GeminiCli | Self::VsCode | Self::Other => {
                Reply { stdout: json!({"systemMessage": message}).to_string(), ..reply }
            }
            _ => Reply { stderr: message.to_owned(), ..reply },
        }
    }

    pub(super) fn ask(self, reason: &str) -> Reply {
        Reply { stdout: self.decision("ask", reason), ..Reply::default() }
    }

    /// Every client obeys exit code 2 with text on stderr, but some show the model only a reason that is in JSON.
    pub fn deny(self, reason: &str) -> Reply {
        Reply { stdout: self.decision("deny", reason), stderr: reason.to_owned(), is_denial: true }
    }

    fn decision(self, decision: &str, reason: &str) -> String {
        let inner = json!({"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason});
        let answer = match self {
            Self::Windsurf | Self::Kiro | Self::Opencode => return String::new(),
            Self::GeminiCli => json!({"decision": decision, "reason": reason}),
            Self::Cursor => json!({"permission": decision, "user_message": reason, "agent_message": reason}),
            Self::CopilotCli => {
                json!({"permissionDecision": decision, "permissionDecisionReason": reason, "hookSpecificOutput": inner})
            }
            Self::ClaudeCode | Self::Codex | Self::VsCode | Self::Other => {
                json!({"hookSpecificOutput": inner})
            }
        };
        answer.to_string()
    }
}
