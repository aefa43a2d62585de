//! A gap records something that was not checked, and the reason.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::ServerId;

#[derive(Clone, Debug)]
pub struct Gap {
    pub server: Option<ServerId>,
    pub file: Option<PathBuf>,
    pub kind: GapKind,
    pub cause: Cause,
    pub reason: String,
    /// Whether it is about a server's code, and so says nothing about its listing.
    pub is_about_code: bool,
    /// The HTTP status and the `WWW-Authenticate` header, if the server asked for a login.
    pub challenge: Option<Box<(u16, String)>>,
}

impl From<mcpwarrant_document::Error> for Gap {
    fn from(error: mcpwarrant_document::Error) -> Self {
        Self::failed(if error.is_over_limit { Cause::OverLimit } else { Cause::Invalid }, error.reason)
    }
}

impl Gap {
    pub fn failed(cause: Cause, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self {
            server: None,
            file: None,
            kind: GapKind::Failed,
            cause,
            reason,
            is_about_code: false,
            challenge: None,
        }
    }

    pub fn skipped(cause: Cause, reason: impl Into<String>) -> Self {
        Self { kind: GapKind::Skipped, ..Self::failed(cause, reason) }
    }

    pub fn of(self, server: ServerId) -> Self {
        Self { server: Some(server), ..self }
    }

    pub fn in_file(self, file: impl Into<PathBuf>) -> Self {
        Self { file: Some(file.into()), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GapKind {
    /// The check was left out by the user's choice.
    Skipped,
    /// The check was requested, but could not be done. The exit code is 2.
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    NothingFound,
    Unreadable,
    Invalid,
    OverLimit,
    Ignored,
    OutsideTarget,
    NotConnected,
    Disabled,
    NoConsent,
    KnownMalicious,
    Denied,
    NeedsInput,
    NeedsLogin,
    NeedsContainer,
    Unsupported,
    DidNotStart,
    Confined,
    NotFetched,
    Exited,
    Unreachable,
    TimedOut,
    ProtocolError,
    ListFailed,
    EmptyCatalog,
    NoLongerConfigured,
    Inconclusive,
    NotTested,
    NotRead,
    UnknownFlag,
}
