//! Lays out reviews and inventories as blocks, which the text, Markdown and HTML formats each render in their own way.
//!
//! Every string in a block is a sentence that we wrote. Untrusted text appears in it only between backticks.

pub(crate) mod extensions;
pub(crate) mod inventory;
mod rehearsal;
pub(crate) mod review;

use mcpwarrant_model::review::Decision;

/// The decision about a server or an agent, with its summary.
pub(crate) struct Card {
    pub decision: Decision,
    pub title: String,
    pub body: Vec<Block>,
}

pub(crate) enum Block {
    Heading(String),
    /// Each line has a label, which may be empty, and a text.
    Lines(Vec<(&'static str, String)>),
    Table(&'static [&'static str], Vec<Vec<String>>),
    /// The language and the lines of a text that the user may copy.
    Verbatim(&'static str, Vec<String>),
    /// A title, and the blocks that are shown only on request.
    Folded(String, Vec<Block>),
}

/// Puts an untrusted name in backticks. Its own backticks are replaced, because they would end the quotation.
pub(crate) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "ʼ"))
}
