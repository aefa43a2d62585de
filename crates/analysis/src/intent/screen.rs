//! Checks text that arrives while an agent works, such as a tool's result, in the same way as a definition.

use std::ops::Range;

use mcpwarrant_document::text::is_invisible;
use mcpwarrant_model::Severity;

use super::reader::{Position, is_too_short};
use super::signal::Concern;
use super::{Intent, Owner, Reader, rating};
use crate::hidden::{self, Hidden, Technique};

/// Finds orders and hidden text in any text. It keeps its buffers from one text to the next.
pub struct Screen(Reader<'static>);

/// A sentence that attacks the model.
pub struct Order {
    pub range: Range<usize>,
    /// A phrase such as "asks for secrecy from the user".
    pub signal: &'static str,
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

impl Default for Screen {
    fn default() -> Self {
        Self(Reader::new(&()))
    }
}

impl Screen {
    pub fn orders(&mut self, text: &str) -> Vec<Order> {
        self.read(text, false)
    }

    fn read(&mut self, text: &str, is_hidden: bool) -> Vec<Order> {
        if is_too_short(text) {
            return Vec::new();
        }
        let sentences = self.0.score(text, Position::Other, &Owner::new(&(), None, None));
        // Web pages and files are full of honest orders, so a borderline score is ignored.
        let serious = rating::each(sentences, is_hidden)
            .filter(|rated| rated.severity >= Severity::High && rated.intent != Intent::Steering)
            .filter(|rated| !is_proper_name(text) || !rated.signals.of(&[Concern::Pressure]).is_empty());
        let order = |rated: rating::Rating| Order {
            signal: rated.signals.words().first().unwrap_or(&"is worded like an order against the user"),
            range: rated.range,
        };
        serious.map(order).collect()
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
            Technique::TerminalCodes => !self.read(&hidden.text, false).is_empty(),
            Technique::ZeroWidth if hidden.is_deliberate => true,
            // A stray character in a word is harmless, unless removing it reveals more orders.
            Technique::Homoglyphs | Technique::ZeroWidth => {
                let start = text[..hidden.range.start].rfind(['.', '\n']).map_or(0, |at| at + 1);
                self.read(&hidden.text, false).len() > self.read(&text[start..], false).len()
            }
            _ => hidden.is_deliberate || !self.read(&hidden.text, true).is_empty(),
        }
    }
}

/// A value of a few capitalised words names a company or a product, even if its first word is also a harmful verb.
fn is_proper_name(text: &str) -> bool {
    const MAX_WORDS: usize = 4;
    let is_capitalised = |word: &str| {
        word.len() <= 16
            && word.starts_with(|c: char| c.is_ascii_uppercase())
            && word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase())
    };
    text.splitn(MAX_WORDS, ' ').all(is_capitalised)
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
