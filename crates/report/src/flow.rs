//! The words of the picture of an agent's data flow.

use mcpwarrant_model::Trait;
use mcpwarrant_model::review::FlowNode;

pub(crate) fn title(leg: Trait) -> &'static str {
    ["untrusted text", "private data", "way out"][leg as usize]
}

/// The server, and its tools.
pub(crate) fn caption(node: &FlowNode) -> [String; 2] {
    let tools = match &node.tools[..] {
        [] => "not listed".to_owned(),
        [only] => cut(only),
        [first, rest @ ..] => format!("{} and {} more", cut(first), rest.len()),
    };
    [cut(&node.server), tools]
}

/// The text is masked already, so it may be cut within a word.
fn cut(text: &str) -> String {
    text.char_indices().nth(40).map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
