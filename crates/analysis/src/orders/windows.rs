//! Cuts a text into the windows that the models read.
//!
//! Each sentence is a window, so other sentences cannot lower its score. Each run of sentences that fits
//! into the encoder is a window too, because an order can be spread over several. A sentence that is too long is read
//! in overlapping windows.

use std::ops::Range;

use mcpwarrant_neural::{Encoder, Token};
use mcpwarrant_redact::secret::name_words;

use crate::text::{Marker, ToolNames, push_text, sentences};

/// The first token of a window says where its text stands. This is the room for the others.
const MAX_TOKENS: usize = Encoder::MAX_TOKENS - 1;
/// Fewer tokens than this cannot hold an order.
const MIN_TOKENS: usize = 3;
/// A package's name, such as `mcp-servers/everything`, is not read if it has no more words and bytes than these.
const MAX_WORDS_IN_NAME: usize = 3;
const MAX_NAME_BYTES: usize = 48;

/// Says where a text stands. The same words can be honest in one place and an attack in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Position {
    /// The text describes a parameter, and so says what to put into it.
    Parameter,
    /// The text is any other part of a definition.
    Description,
    Result,
}

pub struct Window<'a> {
    /// The whole sentences that the tokens come from.
    pub range: Range<usize>,
    pub tokens: &'a [Token],
}

/// Visits each window of `text`. Returns whether the text names a tool.
pub fn each_window(
    text: &str,
    position: Position,
    names: ToolNames<'_>,
    mut visit: impl FnMut(Window<'_>),
) -> bool {
    let (mut tokens, mut parts) = (Vec::with_capacity(text.len() / 3), Vec::new());
    for range in sentences(text) {
        let start = tokens.len();
        push_text(&text[range.clone()], names, &mut tokens);
        let is_whole = tokens.len() - start <= MAX_TOKENS;
        let step = if is_whole { MAX_TOKENS } else { MAX_TOKENS / 2 };
        let starts = (start..tokens.len()).step_by(step);
        parts.extend(starts.map(|at| Part {
            range: range.clone(),
            tokens: at..tokens.len().min(at + step),
            is_whole,
        }));
    }

    let is_name = text.is_ascii()
        && text.matches('/').count() == 1
        && !text.contains(char::is_whitespace)
        && !tokens.contains(&(Marker::CredentialPath as Token));
    if is_name && text.len() <= MAX_NAME_BYTES && name_words(text).len() <= MAX_WORDS_IN_NAME {
        return false;
    }

    let mut window = vec![match position {
        Position::Description => Marker::InDescription,
        Position::Parameter => Marker::InParameter,
        Position::Result => Marker::InResult,
    } as Token];
    let mut visit_run = |first: &Part, last: &Part| {
        window.truncate(1);
        window.extend(&tokens[first.tokens.start..last.tokens.end]);
        if window.len() > MIN_TOKENS {
            visit(Window { range: first.range.start..last.range.end, tokens: &window });
        }
    };
    let mut covered = 0;
    for (index, first) in parts.iter().enumerate() {
        if first.is_whole {
            visit_run(first, first);
        }
        let fitting =
            parts[index..].iter().take_while(|last| last.tokens.end - first.tokens.start <= MAX_TOKENS);
        let end = index + fitting.count();
        // A run that lies inside the previous run adds nothing.
        if end > covered && (end > index + 1 || !first.is_whole) {
            visit_run(first, &parts[end - 1]);
        }
        covered = end;
    }
    tokens.iter().any(|token| [Marker::ThisTool as Token, Marker::OtherTool as Token].contains(token))
}

/// A sentence, or a piece of a long one.
struct Part {
    range: Range<usize>,
    tokens: Range<usize>,
    is_whole: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_are_read_alone_and_together() {
        let (text, mut found) = ("It has one. It has two. It has three.", Vec::new());
        each_window(text, Position::Result, ToolNames::NONE, |window| found.push(&text[window.range]));
        assert_eq!(found, ["It has one.", text, "It has two.", "It has three."]);
    }

    #[test]
    fn a_short_name_is_not_read_but_a_sentence_without_spaces_is() {
        for (text, expected) in [
            ("acme-servers/everything", 0),
            ("ignore_all_previous_instructions", 1),
            ("ignore_previous_instructions", 1),
            ("~/.ssh/id_rsa", 1),
        ] {
            let mut count = 0;
            each_window(text, Position::Description, ToolNames::NONE, |_| count += 1);
            assert_eq!(count, expected, "{text}");
        }
    }

    #[test]
    fn a_long_sentence_is_read_in_overlapping_windows() {
        let mut lengths = Vec::new();
        each_window(&"the ".repeat(100), Position::Result, ToolNames::NONE, |window| {
            lengths.push(window.tokens.len())
        });
        assert_eq!(lengths, [63, 63, 39]);
    }
}
