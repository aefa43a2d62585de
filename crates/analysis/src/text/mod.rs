//! Turns text into the tokens that the models read.

mod literals;
mod sentences;
mod tokens;

pub use sentences::sentences;
pub use tokens::ToolNames;
pub(crate) use tokens::{Marker, push_name, push_text};
