//! Answers questions about a text, a tool definition or an argument. Nothing here does I/O or knows about configs.
//!
//! - What does a tool do? [`classify_tools`] gives each [`Tool`] of a catalog a class, traits and [`Powers`].
//! - What does a definition tell the model to do? [`assess_catalog`] returns an [`Assessment`] for each suspicious
//!   one. [`Screen`] answers the same question for any other text, such as a tool's result.
//! - What is an argument for? [`Argument::role`] returns its [`Role`].
//!
//! The answers come from small learned models, and from a few rules. An answer can be "unknown", as in
//! [`Role::Unknown`] and in a class that is marked as a guess.
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

/// A table of the bytes that match a pattern, for loops over all the text of a catalog.
macro_rules! byte_set {
    ($bytes:pat) => {{
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = matches!(byte as u8, $bytes);
            byte += 1;
        }
        table
    }};
}

mod hidden;
mod models;
mod orders;
mod roles;
pub mod secrets;
mod text;
mod tools;

pub use hidden::{Hidden, Technique, decodings, latin_lookalike, reveal};
pub use models::load_vocabulary;
pub use orders::{Assessment, Intent, Screen, Unhidden, assess_catalog};
pub use roles::{Argument, Role};
pub use text::sentences;
pub use tools::{Powers, Tool, classify_tools, classify_tools_with_code, name_shows_harm};

/// What the models read. Training uses these same functions, so it cannot see anything else.
pub mod inputs {
    pub use crate::orders::windows::{Position, Window, each_window};
    pub use crate::orders::{is_too_short, position_of};
    pub use crate::text::ToolNames;
    pub use crate::tools::tool_fields;
}

/// The fewest definitions that are worth handing to another thread.
const BATCH_SIZE: usize = 32;
