//! Answers questions about a text, a tool definition or an argument. Nothing here does I/O or knows about configs.
//!
//! - What does a tool do? [`classify_tools`] gives each [`Tool`] of a catalog a class, traits and [`Powers`].
//! - What does a definition tell the model to do? [`assess_catalog`] returns an [`Assessment`] for each suspicious
//!   one. [`Screen`] answers the same question for any other text, such as a tool's result.
//! - What is an argument for? See [`Role`].
//!
//! An answer can be "unknown", as in [`Tool::known_class`] and [`Role::Unknown`].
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

/// Joins meanings in a constant, where `|` cannot be used.
macro_rules! meanings {
    ($($name:ident),*) => { crate::language::Meaning::empty()$(.union(crate::language::Meaning::$name))* };
}

mod hidden;
mod intent;
mod language;
mod roles;
pub mod secrets;
mod tools;

pub use hidden::{Technique, decodings, latin_lookalike};
pub use intent::{Assessment, Intent, Order, Reader, Screen, SentenceFeatures, Unhidden, assess_catalog};
pub use roles::Role;
pub use tools::{KnownTools, OwnTools, Powers, Tool, classify_tools, definitions, name_shows_harm};

/// The fewest definitions that are worth handing to another thread.
const BATCH_SIZE: usize = 32;

/// Starts to build the word tables in the background, so that the caller can read its input meanwhile.
pub fn load_word_tables() {
    rayon::spawn(|| {
        tools::prepare();
        language::prepare();
        intent::prepare();
    });
}
