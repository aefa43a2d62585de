//! What each probe sends, and how its answer is read. There is one function for each row.

pub(crate) mod access;
pub(crate) mod arguments;
pub(crate) mod browser;
pub(crate) mod codes;
pub(crate) mod disclosure;
pub(crate) mod discovery;
mod forgery;
mod gate;
pub(crate) mod grants;
pub(crate) mod identity;
pub(crate) mod inputs;
pub(crate) mod messages;
pub(crate) mod outbound;
pub(crate) mod paths;
pub(crate) mod proxy;
pub(crate) mod redirects;
pub(crate) mod sessions;
pub(crate) mod subscriptions;
pub(crate) mod tasks;
pub(crate) mod tenants;
pub(crate) mod tokens;
pub(crate) mod transport;

/// Names under `.invalid` never resolve, and are never contacted.
const FOREIGN_HOST: &str = "probe.invalid";
const FOREIGN_ORIGIN: &str = "https://probe.invalid";
const FOREIGN_RESOURCE: &str = "https://probe.invalid/mcp";
