//! Says what code would do. `shell` and `program` follow parsed code, and `lines` searches any other language.

mod calls;
mod lines;
mod program;
mod shell;
mod value;

use mcpwarrant_model::behavior::Action;
use mcpwarrant_shell::{Known, is_in, is_shell_script};
use mcpwarrant_syntax as syntax;

use crate::notes::{Notes, Spot};
use crate::private;

/// A longer script is searched line by line, and counts as not followed.
const MAX_PARSED_BYTES: usize = 8 << 20;
/// A line of this length is not written for people to read.
const LONG_LINE_BYTES: usize = 20_000;
/// The names that an obfuscator of JavaScript makes start with `_0x`.
const OBFUSCATED_NAMES: usize = 12;
const OTHER_ENDINGS: &str = "ps1 psm1 bat cmd vbs rb pl php lua go rs applescript fish";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Language {
    Shell,
    Parsed(syntax::Language),
    Other,
}

impl Language {
    /// Returns the language of a file, or `None` if it is not code.
    pub(crate) fn of_file(name: &str, text: &str) -> Option<Self> {
        if name == "Makefile" {
            return Some(Self::Shell);
        }
        let ending = name.rsplit_once('.').map_or(String::new(), |(_, ending)| ending.to_ascii_lowercase());
        let Some(first) = text.lines().next().filter(|line| line.starts_with("#!") && ending != "md") else {
            return if is_in(OTHER_ENDINGS, &ending) { Some(Self::Other) } else { Self::named(&ending) };
        };
        let interpreter = first.split([' ', '/']).find_map(|word| Self::named(word.trim()));
        Some(if is_shell_script(name, text) {
            Self::Shell
        } else {
            Self::named(&ending).or(interpreter).unwrap_or(Self::Other)
        })
    }

    /// Returns the language that a file's ending, a program or the label of a code block stands for.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sh" | "bash" | "zsh" | "shell" | "console" | "command" => Self::Shell,
            "py" | "python" | "pyw" | "uv" => Self::Parsed(syntax::Language::Python),
            "js" | "mjs" | "cjs" | "jsx" | "javascript" | "node" => {
                Self::Parsed(syntax::Language::JavaScript)
            }
            "ts" | "mts" | "cts" | "typescript" | "bun" | "deno" => {
                Self::Parsed(syntax::Language::TypeScript)
            }
            "tsx" => Self::Parsed(syntax::Language::Tsx),
            "powershell" | "pwsh" | "ps" | "cmd" | "bat" => Self::Other,
            _ => return None,
        })
    }
}

impl Notes {
    pub(crate) fn code(&mut self, text: &str, language: Language, spot: &Spot) {
        self.nested(|notes| match language {
            Language::Shell => drop(notes.shell(text, &mut Known::default(), spot)),
            Language::Parsed(language) if text.len() <= MAX_PARSED_BYTES => {
                notes.program(text, language, spot)
            }
            Language::Parsed(_) | Language::Other => {
                notes.is_cut_short |= language != Language::Other;
                notes.lines(text, spot);
            }
        });
    }

    /// Notes the first store of credentials that a script names outside its comments.
    pub(crate) fn named_store(&mut self, text: &str, spot: &Spot) {
        let lower = text.to_ascii_lowercase();
        let is_code = |at: usize| {
            let line = lower[lower.ceil_char_boundary(at.saturating_sub(200))..at]
                .rsplit('\n')
                .next()
                .unwrap_or_default();
            !line.trim_start().starts_with(['#', '/', '*'])
                && !line.ends_with(char::is_alphanumeric)
                && !private::LEAVES_OUT.is_match(line)
        };
        let is_private =
            |end: usize| !private::PUBLIC.is_match(&lower[end..lower.floor_char_boundary(end + 24)]);
        if let Some(found) = private::ONLY_SECRETS
            .find_iter(&lower)
            .find(|found| is_code(found.start()) && is_private(found.end()))
        {
            self.add(Action::Names(text[found.range()].to_owned()), &spot.part(found.range()));
        }
    }

    /// Notes a script that a tool has made unreadable.
    pub(crate) fn obfuscation(&mut self, text: &str, spot: &Spot) {
        let mut names =
            text.match_indices("_0x").filter(|(at, _)| !text[..*at].ends_with(char::is_alphanumeric));
        if let Some((at, _)) = names.nth(OBFUSCATED_NAMES) {
            self.add(Action::Obscured("code that an obfuscator has made unreadable"), &spot.part(at..at + 3));
        } else if text.len() > LONG_LINE_BYTES && text.len() / text.lines().count() > LONG_LINE_BYTES / 10 {
            self.add(Action::Unreadable(mcpwarrant_model::behavior::Unreadable::Minified), &spot.part(0..0));
        }
    }
}
