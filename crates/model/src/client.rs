//! Describes how an MCP client interprets its config.

use mcpwarrant_redact::reference::Style;

#[derive(Debug, PartialEq, Eq)]
pub struct Client {
    pub id: &'static str,
    pub name: &'static str,
    /// This is false for a file format that only describes servers, and that no agent loads.
    pub is_agent: bool,
    /// The styles of variable reference that the client expands, preferred one first. `None` if they are unknown.
    pub references: Option<&'static [Style]>,
    pub inheritance: Inheritance,
    pub off_switch: OffSwitch,
    pub untyped_url: UntypedUrl,
    pub tolerance: JsonTolerance,
}

/// How much of the client's environment a stdio server inherits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inheritance {
    Everything,
    /// The server seems to inherit everything, but the vendor does not document it.
    ProbablyEverything,
    /// The server inherits a short list of variables, or all except those whose names look secret.
    Filtered,
    Unknown,
}

/// The field that disables an entry: `"disabled": true` or `"enabled": false`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffSwitch {
    DisabledTrue,
    EnabledFalse,
    /// Both fields work, or it is not known which one does.
    Either,
    /// The entry has no such field. The text says how to disable a server instead.
    Elsewhere(&'static str),
}

/// The transport that the client uses for an entry that has a `url` and no `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UntypedUrl {
    /// The client uses HTTP+SSE if the path ends in `/sse`, and otherwise Streamable HTTP.
    ByPath,
    Sse,
    Http,
    /// The client skips the entry.
    Refused,
}

/// The syntax that the client accepts beyond strict JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonTolerance {
    Strict,
    Comments,
    CommentsAndTrailingCommas,
    Unknown,
}
