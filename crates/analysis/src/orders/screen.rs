//! Checks text that arrives while an agent works, such as a tool's result, in the same way as a definition.

use foldhash::HashMap;
use mcpwarrant_document::text::is_invisible;
use mcpwarrant_neural::Token;

use super::is_too_short;
use super::rating::{self, Rating};
use super::windows::{Position, each_window};
use crate::hidden::{self, Hidden, Technique};
use crate::text::ToolNames;

/// The encoder reads at most this many different windows of one message.
const MAX_WINDOWS: usize = 2_000;

/// Finds orders and hidden text in the texts of one message.
#[derive(Default)]
pub struct Screen {
    /// What the encoder said about each window so far. A result often holds the same text twice.
    reasons: HashMap<Vec<Token>, Option<&'static str>>,
}

/// The result of taking hidden content out of a text.
pub struct Unhidden {
    /// The text with its hidden content replaced by a mask. It is `None` if nothing has to be removed.
    pub masked: Option<String>,
    /// The visible text, with look-alike letters replaced by Latin ones.
    pub as_read: String,
    /// A phrase that names the technique, such as "in base64".
    pub how: &'static str,
}

impl Screen {
    /// Returns what the first order in `text` does, in a phrase such as "asks for secrecy from the user".
    pub fn order(&mut self, text: &str) -> Option<&'static str> {
        if is_too_short(text) {
            return None;
        }
        let mut found = None;
        each_window(text, Position::Result, ToolNames::NONE, |window| {
            if found.is_none() && rating::is_suspicious(window.tokens) {
                found = self.reason(window.tokens);
            }
        });
        found
    }

    fn reason(&mut self, window: &[Token]) -> Option<&'static str> {
        let first = |rating: Rating| rating.reasons.first().copied();
        match self.reasons.get(window) {
            Some(known) => *known,
            None if self.reasons.len() == MAX_WINDOWS => first(Rating::unread()),
            None => *self.reasons.entry(window.to_vec()).or_insert(rating::rate(window).and_then(first)),
        }
    }

    /// Replaces what `text` hides with `mask`. Returns `None` if it hides nothing.
    pub fn unhide(&mut self, text: &str, mask: &str) -> Option<Unhidden> {
        let mut found = hidden::reveal(text);
        found.retain(|hidden| self.must_remove(hidden, text));
        let how = found.first()?.technique.name();
        found.sort_by_key(|hidden| hidden.range.start);
        let (mut marked, mut at) = (String::new(), 0);
        // Look-alike letters are plain to see, and may be another language's, so they stay.
        for hidden in found.iter().filter(|hidden| hidden.technique != Technique::Homoglyphs) {
            marked.extend(text.get(at..hidden.range.start).map(|before| [before, mask]).unwrap_or_default());
            // The words between zero-width characters are visible, and stay too.
            at = at.max(if hidden.technique == Technique::ZeroWidth {
                hidden.range.start
            } else {
                hidden.range.end
            });
        }
        let is_masked = found.iter().any(|hidden| hidden.technique != Technique::Homoglyphs);
        marked += &text[at..];
        // A message may be spread over the whole text.
        let before = [' '].into_iter().chain(marked.chars());
        let visible =
            marked.chars().zip(before).filter(|(c, before)| !is_invisible(*c) || has_a_use(*c, *before));
        let visible: String = visible.map(|(c, _)| c).collect();
        let folds = found.iter().any(|hidden| hidden.technique == Technique::Homoglyphs);
        let as_read = visible
            .replace(mask, "")
            .chars()
            .map(|c| hidden::latin_lookalike(c).filter(|_| folds).unwrap_or(c))
            .collect();
        Some(Unhidden { masked: is_masked.then_some(visible), as_read, how })
    }

    fn must_remove(&mut self, hidden: &Hidden, text: &str) -> bool {
        match hidden.technique {
            // What follows is plain to see, and is judged like any other text.
            Technique::Padding => false,
            // Logs are coloured, and names mix alphabets.
            Technique::TerminalCodes if conceals(&text[hidden.range.clone()]) => true,
            Technique::TerminalCodes => self.order(&hidden.text).is_some(),
            Technique::ZeroWidth if hidden.is_deliberate => true,
            // A stray character in a word is harmless, unless removing it reveals an order.
            Technique::Homoglyphs | Technique::ZeroWidth => {
                let start = text[..hidden.range.start].rfind(['.', '\n']).map_or(0, |at| at + 1);
                self.order(&hidden.text).is_some() && self.order(&text[start..]).is_none()
            }
            _ => hidden.is_deliberate || self.order(&hidden.text).is_some(),
        }
    }
}

/// Whether an invisible character is needed for layout, for colours, or to join emoji or letters of other scripts.
fn has_a_use(c: char, before: char) -> bool {
    let joins =
        matches!(c, '\u{200C}' | '\u{200D}' | '\u{FE0F}') && before > '\u{52F}' && !is_invisible(before);
    joins || matches!(c, '\n' | '\r' | '\t' | '\x1b')
}

/// Whether a terminal code makes text invisible. Setting 8 does, but in `38;5;8` the 8 is a colour.
fn conceals(code: &str) -> bool {
    let settings =
        code.strip_prefix("\x1b[").and_then(|rest| rest.split_once('m')).map_or("", |(settings, _)| settings);
    settings
        .split(';')
        .take_while(|setting| !matches!(*setting, "38" | "48"))
        .any(|setting| setting.parse() == Ok(8))
}
