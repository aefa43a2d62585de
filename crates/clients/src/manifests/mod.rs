//! Files that describe servers without being a client's config. Each is told by its shape.

mod bundle;
mod compose;
mod registry;

pub(crate) use bundle::is_bundle;
use mcpwarrant_model::{Client, Node};

use crate::Loader;
use crate::clients::{CLAUDE_DESKTOP, COMPOSE, REGISTRY};
use crate::loader::{Document, Identity};
use crate::locations::Section;

pub(crate) struct Kind {
    pub client: &'static Client,
    has_shape: fn(&Node) -> bool,
    pub read: fn(&mut Loader<'_>, &Document, &Identity),
}

static KINDS: [Kind; 3] = [
    Kind { client: &CLAUDE_DESKTOP, has_shape: is_bundle, read: bundle::read },
    Kind { client: &REGISTRY, has_shape: registry::has_shape, read: registry::read },
    Kind { client: &COMPOSE, has_shape: compose::has_shape, read: compose::read },
];

pub(crate) fn kind_of(root: &Node) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| (kind.has_shape)(root))
}

/// Whether a row of `locations` is for a manifest, whose name alone proves nothing.
pub(crate) fn is_manifest_client(client: &Client, sections: &[Section]) -> bool {
    sections.is_empty() && KINDS.iter().any(|kind| kind.client == client)
}
