//! What is known of the client: from its handshake in the legacy era, and from each call in the modern one.

use serde_json::Value;

use super::message::Call;
use super::revision::{self, Era};
use crate::mailbox::Mailbox;

pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

#[derive(Clone)]
pub struct Peer {
    pub revision: &'static str,
    pub shows_forms: bool,
    pub knows_tasks: bool,
    /// For what belongs to no request. It also tells one legacy client from another.
    pub mailbox: Mailbox,
}

impl Peer {
    /// A client that has declared nothing.
    pub fn unknown(era: Era) -> Self {
        let revision = if era == Era::Modern { revision::MODERN } else { revision::WITH_BATCHES };
        Self { revision, shows_forms: false, knows_tasks: false, mailbox: Mailbox::default() }
    }

    pub fn legacy(handshake: &Call, mailbox: Mailbox) -> Self {
        let revision = revision::negotiate(handshake);
        Self {
            revision,
            shows_forms: revision >= revision::WITH_ELICITATION
                && shows_forms(&handshake.params["capabilities"]),
            knows_tasks: revision >= revision::WITH_TASKS,
            mailbox,
        }
    }

    pub fn modern(call: &Call) -> Self {
        let capabilities = call.meta("clientCapabilities").unwrap_or(&Value::Null);
        Self {
            shows_forms: shows_forms(capabilities),
            knows_tasks: capabilities["extensions"][TASKS_EXTENSION].is_object(),
            ..Self::unknown(Era::Modern)
        }
    }

    pub fn era(&self) -> Era {
        if self.revision == revision::MODERN { Era::Modern } else { Era::Legacy }
    }
}

/// Elicitation that names no mode means forms.
fn shows_forms(capabilities: &Value) -> bool {
    let modes = capabilities["elicitation"].as_object();
    modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}
