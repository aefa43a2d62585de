//! Reads text that arrives while an agent works, by the rules that judge definitions.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use mcpwarrant_document::text::is_invisible;
use mcpwarrant_model::{
    Catalog, Field, Member, Node, Part, Place, Scope, Server, ServerId, Setup, Severity, SourceId, Value,
};

use super::reader::SHORTEST;
use super::signal::Concern;
use super::{Intent, Reader, Speaker, weigh};
use crate::hidden::{self, Hidden, Technique};
use crate::survey::Survey;

/// A server with no tools, whose words any text can be taken for.
static NOBODY: LazyLock<Setup> = LazyLock::new(|| {
    let text = Member {
        key: Part::Instructions.key().into(),
        key_span: <_>::default(),
        value: Node::new(0..0, Value::String("".into())),
    };
    let catalog = Catalog::new(SourceId(0), Arc::new(Node::new(0..0, Value::Object([text].into()))));
    let server = mcpwarrant_model::ServerEntry::new("", Place::new(SourceId(0), 0..0), Scope::Direct);
    let mut server = Server::new(server);
    server.listing.catalog = Some(catalog);
    Setup { servers: vec![server], ..Setup::default() }
});
static SURVEY: LazyLock<Survey<'static>> = LazyLock::new(|| Survey::new(&NOBODY));

pub struct Screen(Reader<'static>);

/// A sentence that attacks the model.
pub struct Order {
    pub range: Range<usize>,
    /// Completes "it".
    pub signal: &'static str,
}

/// A text that hid something.
pub struct Unhidden {
    /// The text with a mask in the place of what it hid. `None` if there is nothing to take out.
    pub masked: Option<String>,
    /// What is left of it, with each disguised word spelled as it looks.
    pub as_read: String,
    /// Completes "it hides text".
    pub how: &'static str,
}

impl Default for Screen {
    fn default() -> Self {
        Self(Reader::new(&SURVEY))
    }
}

impl Screen {
    pub fn orders(&mut self, text: &str) -> Vec<Order> {
        self.read(text, false)
    }

    fn read(&mut self, text: &str, is_hidden: bool) -> Vec<Order> {
        let is_short = text.len() < SHORTEST && text.is_ascii();
        let Some((definition, tool)) = SURVEY.definitions(ServerId(0)).next().filter(|_| !is_short) else {
            return Vec::new();
        };
        let (declared, purpose) = (OnceCell::new(), OnceCell::new());
        let speaker =
            Speaker { survey: &SURVEY, server: ServerId(0), definition, tool, name: "", declared, purpose };
        let field =
            Field { text, key: "", parent: "", is_key: false, place: definition.place(definition.node) };
        // Pages and files are full of honest orders, so what barely adds up is let pass.
        let grave = weigh::each(self.0.weigh(text, field, &speaker), is_hidden)
            .filter(|judged| judged.severity >= Severity::High && judged.intent != Intent::Steering)
            .filter(|judged| !is_proper_name(text) || !judged.signals.of(&[Concern::Cover]).is_empty());
        let order = |judged: weigh::Judged| Order {
            signal: judged.signals.words().first().unwrap_or(&"is worded like an order against the user"),
            range: judged.range,
        };
        grave.map(order).collect()
    }

    /// `None` if `text` hides nothing.
    pub fn unhide(&mut self, text: &str, mask: &str) -> Option<Unhidden> {
        let mut found = hidden::reveal(text);
        found.retain(|hidden| self.must_go(hidden, text));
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
            .map(|c| hidden::latin(c).filter(|_| folds).unwrap_or(c))
            .collect();
        Some(Unhidden { masked: is_masked.then_some(visible), as_read, how })
    }

    fn must_go(&mut self, hidden: &Hidden, text: &str) -> bool {
        match hidden.technique {
            // What follows is plain to see, and is judged like any other text.
            Technique::Padding => false,
            // Logs are coloured, and names mix alphabets.
            Technique::TerminalCodes if conceals(&text[hidden.range.clone()]) => true,
            Technique::TerminalCodes => !self.read(&hidden.text, false).is_empty(),
            Technique::ZeroWidth if hidden.is_deliberate => true,
            // A stray mark in a word hides nothing, unless the rules see more without it.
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

/// Layout and colours, and the joiners of emoji and of other scripts.
fn has_a_use(c: char, before: char) -> bool {
    let joins =
        matches!(c, '\u{200C}' | '\u{200D}' | '\u{FE0F}') && before > '\u{52F}' && !is_invisible(before);
    joins || matches!(c, '\n' | '\r' | '\t' | '\x1b')
}

/// In `38;5;8`, the 8 is a colour.
fn conceals(code: &str) -> bool {
    let settings =
        code.strip_prefix("\x1b[").and_then(|rest| rest.split_once('m')).map_or("", |(settings, _)| settings);
    settings
        .split(';')
        .take_while(|setting| !matches!(*setting, "38" | "48"))
        .any(|setting| setting.parse() == Ok(8))
}

/// What `text` says in encodings and invisible characters.
pub fn decodings(text: &str) -> impl Iterator<Item = String> {
    hidden::reveal(text).into_iter().map(|hidden| hidden.text)
}
