//! Reviews and inventories as plain blocks, which text, Markdown and HTML each render in their own way.
//!
//! Every string in a block is our own sentence, with what was read between backticks.

pub(crate) mod inventory;
mod rehearsal;
pub(crate) mod review;

pub(crate) enum Block {
    Heading(String),
    /// A label, perhaps empty, and a text for each line.
    Lines(Vec<(&'static str, String)>),
    Table(&'static [&'static str], Vec<Vec<String>>),
    /// Text to copy as it is, with its language.
    Verbatim(&'static str, Vec<String>),
    /// What is opened on request, under its title.
    Folded(String, Vec<Block>),
}

/// A name that was read. Its own backticks would end the quotation.
pub(crate) fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "ʼ"))
}
