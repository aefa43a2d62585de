//! Turns the syntax of a word into the text that a program would get.

use tree_sitter::Node;

use crate::Origins;
use crate::syntax::{Shell, children, text_of};

/// A variable that grows past this length counts as unknown, so that doubling it cannot fill the memory.
const MAX_VARIABLE_BYTES: usize = 4096;

/// One argument of a program.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Word {
    /// The text without its quotes. A part that is not known stays as it is written, such as `$(whoami)`.
    pub text: String,
    /// Whether a part of it is only known when the command runs.
    pub is_dynamic: bool,
}

impl Word {
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_dynamic: false }
    }

    pub(crate) fn dynamic(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_dynamic: true }
    }

    /// Makes a word from a part of this one.
    pub(crate) fn part(&self, text: &str) -> Self {
        Self { text: text.to_owned(), is_dynamic: self.is_dynamic && text.contains(['$', '`', '(']) }
    }

    pub(crate) fn is_url(&self) -> bool {
        let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
        self.text.split_once("://").is_some_and(|(scheme, rest)| {
            is_scheme(scheme) && scheme != "file" && !rest.is_empty() && !rest.starts_with('/')
        })
    }

    /// Joins the words with spaces.
    pub(crate) fn joined(words: &[Self]) -> Self {
        let text = Vec::from_iter(words.iter().map(|word| &*word.text)).join(" ");
        Self { text, is_dynamic: words.iter().any(|word| word.is_dynamic) }
    }

    fn push(&mut self, other: &Self) {
        self.text += &other.text;
        self.is_dynamic |= other.is_dynamic;
    }
}

impl Shell {
    /// Returns the value of a word, and follows the commands inside it.
    pub(crate) fn word(&mut self, node: Node<'_>, script: &str) -> Word {
        let written = text_of(node, script);
        self.nested(|shell| shell.value(node, written, script)).unwrap_or_else(|| Word::dynamic(written))
    }

    /// Also returns where the data in the word comes from.
    pub(crate) fn word_with_origins(&mut self, node: Node<'_>, script: &str) -> (Word, Origins) {
        let outer = std::mem::take(&mut self.flow.in_word);
        let word = self.word(node, script);
        (word, std::mem::replace(&mut self.flow.in_word, outer))
    }

    fn value(&mut self, node: Node<'_>, written: &str, script: &str) -> Word {
        match node.kind() {
            "variable_name" => {
                self.flow.expand(written);
                Word::literal(written)
            }
            "word" | "number" | "$" | "==" | "=" => Word::literal(unescaped(written, |_| true)),
            "raw_string" => Word::literal(written.trim_matches('\'')),
            "ansi_c_string" if !written.contains('\\') => {
                Word::literal(written.trim_start_matches('$').trim_matches('\''))
            }
            "string" => self.quoted(node, script, 1),
            "heredoc_body" => self.quoted(node, script, 0),
            "concatenation" | "command_name" => {
                let mut word = Word::default();
                for part in node.children(&mut node.walk()) {
                    word.push(&self.word(part, script));
                }
                word
            }
            "simple_expansion" | "expansion" if node.named_child_count() == 1 => {
                let name = written.trim_matches(['$', '{', '}']);
                self.flow.expand(name);
                let known = self.variables.get(name).filter(|value| value.text.len() <= MAX_VARIABLE_BYTES);
                known.cloned().or_else(|| usual_value(name)).unwrap_or_else(|| Word::dynamic(written))
            }
            "command_substitution" | "process_substitution" => {
                self.in_subshell(node, script);
                match written.trim_matches(['$', '(', ')', '`']).split(' ').next() {
                    Some("mktemp") if !written.contains(['/', '|', ';', '&']) => Word::literal("/tmp/mktemp"),
                    Some("pwd") if written.len() <= "$(pwd)".len() => Word::literal("."),
                    _ => Word::dynamic(written),
                }
            }
            _ => {
                children(node).into_iter().for_each(|child| drop(self.word(child, script)));
                Word::dynamic(written)
            }
        }
    }

    /// Returns the value of a text in which only `$` and backticks are special. `quote` is the length of its quotes.
    fn quoted(&mut self, node: Node<'_>, script: &str, quote: usize) -> Word {
        let (mut word, mut at) = (Word::default(), node.start_byte() + quote);
        let plain = |from: usize, to: usize| {
            Word::literal(unescaped(script.get(from..to).unwrap_or_default(), |c| "$`\"\\\n".contains(c)))
        };
        for part in children(node).into_iter().filter(|part| !part.kind().ends_with("_content")) {
            word.push(&plain(at, part.start_byte()));
            word.push(&self.word(part, script));
            at = part.end_byte();
        }
        word.push(&plain(at, node.end_byte().saturating_sub(quote)));
        word
    }
}

fn usual_value(variable: &str) -> Option<Word> {
    match variable {
        "HOME" => Some(Word::literal("~")),
        "PWD" => Some(Word::literal(".")),
        "TMPDIR" => Some(Word::literal("/tmp")),
        _ => None,
    }
}

/// Removes each backslash that comes before a character for which `escapes` holds.
fn unescaped(text: &str, escapes: impl Fn(char) -> bool) -> String {
    let (mut plain, mut chars) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && escapes(*next)) {
            Some('\n') => {}
            Some(next) => plain.push(next),
            None => plain.push(c),
        }
    }
    plain
}
