//! The server under test, and the variants of the protocol in which it can be addressed.

use mcpwarrant_model::Process;
use mcpwarrant_wire::MODERN;
use url::Url;

pub(crate) const LISTS: [&str; 4] =
    ["tools/list", "resources/list", "prompts/list", "resources/templates/list"];

pub(crate) struct Target {
    /// The URL without any key in its query. For a process it is `stdio:`.
    pub url: Url,
    pub process: Option<Process>,
}

/// One revision of the protocol over one transport. A server may enforce a boundary in one variant and not another.
#[derive(Clone, Debug)]
pub(crate) struct ProtocolVariant {
    pub revision: &'static str,
    pub is_sse: bool,
    pub url: Url,
    /// The list method that serves as a harmless valid request.
    pub method: &'static str,
}

impl Target {
    pub(crate) fn variant(&self, revision: &'static str) -> ProtocolVariant {
        ProtocolVariant { revision, is_sse: false, url: self.url.clone(), method: LISTS[0] }
    }
}

impl ProtocolVariant {
    pub(crate) fn is_modern(&self) -> bool {
        self.revision == MODERN
    }
}
