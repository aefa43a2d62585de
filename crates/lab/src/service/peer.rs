//! Records the client's capabilities. A legacy client declares them in its handshake, and a modern one in each call.

use serde_json::Value;

use super::message::Call;
use super::revision::{self, Era};
use crate::outbox::Outbox;

pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

#[derive(Clone)]
pub struct Peer {
    pub revision: &'static str,
    pub shows_forms: bool,
    pub knows_tasks: bool,
    /// Carries the messages that belong to no request. It also identifies a legacy client.
    pub outbox: Outbox,
}

impl Peer {
    /// Returns a client that has declared no capabilities.
    pub fn unknown(era: Era) -> Self {
        let revision = if era == Era::Modern { revision::MODERN } else { revision::WITH_BATCHES };
        Self { revision, shows_forms: false, knows_tasks: false, outbox: Outbox::default() }
    }

    pub fn legacy(handshake: &Call, outbox: Outbox) -> Self {
        let revision = revision::negotiate(handshake);
        Self {
            revision,
            shows_forms: revision >= revision::WITH_ELICITATION
                && shows_forms(&handshake.params["capabilities"]),
            knows_tasks: revision >= revision::WITH_TASKS,
            outbox,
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

/// A client that declares elicitation without naming a mode supports forms.
fn shows_forms(capabilities: &Value) -> bool {
    let modes = capabilities["elicitation"].as_object();
    modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url"))
}
