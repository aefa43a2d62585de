//! How an MCP client treats its config.

use mcpwarrant_redact::reference::Style;

#[derive(Debug, PartialEq, Eq)]
pub struct Client {
    pub id: &'static str,
    pub name: &'static str,
    /// The references that it expands. The first is the one to recommend. `None` if not known.
    pub references: Option<&'static [Style]>,
    pub inheritance: Inheritance,
    pub off_switch: OffSwitch,
    pub untyped_url: UntypedUrl,
    pub tolerance: Tolerance,
}

/// What a stdio server receives of the client's own environment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inheritance {
    Everything,
    /// Believed to be everything, without the vendor's word for it.
    ProbablyEverything,
    /// A short list, or everything but names that look secret.
    Filtered,
    Unknown,
}

/// The field of an entry that switches it off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffSwitch {
    DisabledTrue,
    EnabledFalse,
    /// Both spellings work, or it is not known which does.
    Either,
    /// No field does. The text says what does instead.
    Elsewhere(&'static str),
}

/// What a `url` with no `type` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UntypedUrl {
    /// HTTP+SSE if the path ends in `/sse`, otherwise Streamable HTTP.
    ByPath,
    Sse,
    Http,
    /// The client skips the entry.
    Refused,
}

/// What the client accepts beyond strict JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    Strict,
    Comments,
    CommentsAndTrailingCommas,
    Unknown,
}
