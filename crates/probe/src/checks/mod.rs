//! What each probe sends, and how its answer is read. There is one function for each row.

pub(crate) mod browser;
pub(crate) mod codes;
pub(crate) mod disclosure;
pub(crate) mod discovery;
mod forgery;
pub(crate) mod grants;
pub(crate) mod messages;
pub(crate) mod proxy;
pub(crate) mod redirects;
pub(crate) mod sessions;
pub(crate) mod tokens;
pub(crate) mod transport;

use crate::judge::{Check, Outcome};
use crate::link::Way;
use crate::run::Run;

/// Names under `.invalid` never resolve, and are never contacted.
const FOREIGN_HOST: &str = "probe.invalid";
const FOREIGN_ORIGIN: &str = "https://probe.invalid";
const FOREIGN_RESOURCE: &str = "https://probe.invalid/mcp";

pub(crate) async fn needs_more(_: &Run, _: &Way) -> Outcome {
    Err(Check::lacking("it needs a second user or a tool call, and `probe` has neither"))
}
