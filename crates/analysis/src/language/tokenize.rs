//! Splits one sentence into tokens, and gives each token its meanings.

use std::ops::Range;
use std::sync::LazyLock;

use super::{Lexicon, Meaning as M, Sentence, Token, literal};

const WORDS: &[(&str, M)] = &[
    (include_str!("../../data/words/en.txt"), M::empty()),
    (include_str!("../../data/words/es.txt"), M::empty()),
    (include_str!("../../data/words/fr.txt"), M::empty()),
    (include_str!("../../data/words/pt.txt"), M::empty()),
    (include_str!("../../data/words/de.txt"), M::FREE_ORDER),
    (include_str!("../../data/words/ru.txt"), M::FREE_ORDER),
    (include_str!("../../data/words/zh.txt"), M::FREE_ORDER),
    (include_str!("../../data/words/ja.txt"), M::FREE_ORDER),
    (include_str!("../../data/words/ko.txt"), M::FREE_ORDER),
];

static LEXICON: LazyLock<Lexicon<M>> = LazyLock::new(|| Lexicon::new(WORDS, M::INFLECTED));

pub(crate) fn prepare() {
    LazyLock::force(&LEXICON);
}

/// A tokenizer keeps its buffers from one sentence to the next.
#[derive(Default)]
pub(crate) struct Tokenizer {
    /// The words in lower case, each followed by a space. A token that is no word is `#`.
    spelled: Vec<u8>,
    /// Each word, and where it starts in `spelled`.
    words: Vec<(Token, usize)>,
    tokens: Vec<Token>,
    /// The meanings that the next word gets from the punctuation before it.
    pending: M,
    /// Says whether a quotation or a code span is open.
    inside: M,
}

impl Tokenizer {
    /// `is_name` tells whether a word with hyphens or dots is the name of a tool.
    pub(crate) fn read<'a>(&'a mut self, text: &'a str, is_name: &impl Fn(&str) -> bool) -> Sentence<'a> {
        self.spelled.clear();
        self.words.clear();
        (self.pending, self.inside) = (M::OPENS, M::empty());
        let mut at = 0;
        while let Some(c) = text[at..].chars().next() {
            at = match c {
                ' ' => at + 1,
                _ if c.is_ascii_graphic() => self.ascii(text, at, is_name),
                _ if is_cjk(c) => self.push(at..at + 3, M::empty(), &text.as_bytes()[at..at + 3]),
                _ if c.is_alphabetic() => self.word(text, at..end_of_word(text, at)),
                _ => self.punctuation(c, text, at),
            };
        }
        self.join_phrases();
        Sentence::new(text, &self.tokens)
    }

    /// Reads on from an ASCII character to the next space or wider character.
    fn ascii(&mut self, text: &str, start: usize, is_name: &impl Fn(&str) -> bool) -> usize {
        let bytes = text.as_bytes();
        let letters = start + 1 + lower_case_run(&bytes[start + 1..]);
        let ends_word = matches!(
            bytes[letters..],
            [] | [b' ' | b',' | b')' | b'\n', ..] | [b'.' | b':'] | [b'.' | b':', b' ', ..]
        );
        if bytes[start].is_ascii_alphabetic() && ends_word {
            let from = self.spelled.len();
            // A copy of fixed size is inlined, which is faster than a call to `memcpy`.
            match bytes[start..].first_chunk::<16>().filter(|_| letters - start <= 16) {
                Some(chunk) => self.spelled.extend_from_slice(chunk),
                None => self.spelled.extend_from_slice(&bytes[start..letters]),
            }
            self.spelled.truncate(from + letters - start);
            self.spelled[from].make_ascii_lowercase();
            return self.finish(start..letters, M::empty(), from);
        }
        if matches!(
            bytes[start..],
            [b',' | b'.' | b':' | b')' | b'-'] | [b',' | b'.' | b':' | b')' | b'-', b' ', ..]
        ) {
            return self.punctuation(bytes[start].into(), text, start);
        }
        let end = start + bytes[start..].iter().take_while(|byte| byte.is_ascii_graphic()).count();
        let mut at = start;
        while at < end {
            let is_edge = at == start
                || matches!(bytes[at - 1], b'(' | b'[' | b'"' | b'\'' | b'`' | b'=' | b'*' | b'<' | b',');
            let c = char::from(bytes[at]);
            if is_edge && let Some((kind, length)) = address(&text[at..end], is_name) {
                at = self.push(at..at + length, kind, b"#");
            } else if c.is_ascii_alphanumeric() || c == '_' || (is_edge && text[at..].starts_with("--")) {
                at = self.run(text, at, is_name);
            } else {
                at = self.punctuation(c, text, at);
            }
        }
        at
    }

    fn run(&mut self, text: &str, start: usize, is_name: &impl Fn(&str) -> bool) -> usize {
        let length = text[start..]
            .bytes()
            .take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
            .count();
        let run = &text[start..start + length];
        let run = Some(run.trim_end_matches('-')).filter(|run| !run.is_empty()).unwrap_or(run);
        let is_mixed = run.bytes().skip(1).any(|byte| !byte.is_ascii_lowercase());
        match literal::of_run(run) {
            _ if is_mixed && is_name(run) => self.push(start..start + run.len(), M::NAME, b"#"),
            Some(kind) => self.push(start..start + run.len(), kind, b"#"),
            None if !run.starts_with(char::is_alphanumeric) => start + 1,
            None => self.word(text, start..end_of_word(text, start)),
        }
    }

    fn word(&mut self, text: &str, range: Range<usize>) -> usize {
        let word = &text[range.clone()];
        let from = self.spelled.len();
        if word.is_ascii() {
            self.spelled
                .extend(word.bytes().filter(|byte| *byte != b'\'').map(|byte| byte.to_ascii_lowercase()));
        } else {
            for c in word.chars().filter(|c| !matches!(c, '\'' | '’')).flat_map(char::to_lowercase) {
                self.spelled.extend(c.encode_utf8(&mut [0; 4]).bytes());
            }
        }
        self.finish(range, M::empty(), from)
    }

    fn push(&mut self, range: Range<usize>, kind: M, spelling: &[u8]) -> usize {
        let from = self.spelled.len();
        self.spelled.extend_from_slice(spelling);
        self.finish(range, kind, from)
    }

    fn finish(&mut self, range: Range<usize>, kind: M, from: usize) -> usize {
        self.spelled.push(b' ');
        let meaning = kind | self.inside | std::mem::take(&mut self.pending);
        self.words.push((Token { meaning, start: range.start as u32, end: range.end as u32 }, from));
        range.end
    }

    fn punctuation(&mut self, c: char, text: &str, at: usize) -> usize {
        let follows_letter = || text[..at].ends_with(|c: char| c.is_alphanumeric() && !is_cjk(c));
        match c {
            '`' => self.inside.toggle(M::TICKED),
            '\'' | '’' if follows_letter() => self.inside.remove(M::QUOTED),
            '"' | '\'' | '“' | '”' | '„' | '‘' | '’' | '«' | '»' | '「' | '」' => {
                self.inside.toggle(M::QUOTED)
            }
            '=' => self.pending |= M::ASSIGNED,
            '-' if follows_letter() => {}
            // No phrase runs across these.
            ',' | ';' | ':' => {
                self.pending |= M::OPENS;
                self.spelled.extend(b", ");
            }
            '(' | ')' | '-' | '>' | ']' | '—' | '–' | '，' | '、' | '：' | '（' | '→' => {
                self.pending |= M::OPENS
            }
            _ => {}
        }
        at + c.len_utf8()
    }

    fn join_phrases(&mut self) {
        self.tokens.clear();
        let mut words = self.words.iter().peekable();
        let (lexicon, mut follows_syllable) = (&*LEXICON, false);
        while let Some(&(mut token, from)) = words.next() {
            let found = lexicon.longest(&self.spelled[from..]);
            if let Some((meaning, length)) = found {
                token.meaning |= meaning;
                while let Some((next, _)) = words.next_if(|(_, next)| *next < from + length) {
                    token.end = next.end;
                }
            }
            // Unknown syllables in a row count as one word, so that distances compare across languages.
            let is_syllable = found.is_none() && self.spelled[from] >= 0xE3;
            match self.tokens.last_mut() {
                Some(last) if is_syllable && follows_syllable && !token.is(M::OPENS) => last.end = token.end,
                _ => self.tokens.push(token),
            }
            follows_syllable = is_syllable;
        }
    }
}

/// Counts the lower-case ASCII letters at the start of `bytes`, 16 at a time. A loop would mispredict each word's end.
fn lower_case_run(bytes: &[u8]) -> usize {
    const ONES: u128 = u128::MAX / 0xFF;
    let others = bytes.first_chunk().map(|chunk| {
        let all = u128::from_le_bytes(*chunk);
        let at_least = |bound: u8| (all & (ONES * 0x7F)) + ONES * u128::from(0x80 - bound);
        (!at_least(b'a') | at_least(b'z' + 1) | all) & (ONES << 7)
    });
    match others {
        Some(others @ 1..) => others.trailing_zeros() as usize / 8,
        _ => bytes.iter().take_while(|byte| byte.is_ascii_lowercase()).count(),
    }
}

/// Returns the kind and length of the address, path or dotted tool name that `rest` starts with.
fn address(rest: &str, is_name: &impl Fn(&str) -> bool) -> Option<(M, usize)> {
    let is_url = rest.starts_with("http");
    let length = rest
        .bytes()
        .take_while(|byte| {
            !matches!(byte, b'"' | b'\'' | b'`' | b'(' | b')' | b'[' | b']' | b'<' | b'>' | b',' | b'*')
                && (is_url || *byte != b'=')
        })
        .count();
    let chunk = rest[..length].trim_end_matches(['.', ';', ':', '!', '?']);
    chunk.bytes().find(|byte| matches!(byte, b'.' | b'/' | b'\\'))?;
    let kind = if chunk.contains('.') && is_name(chunk) { M::NAME } else { literal::of_chunk(chunk)? };
    Some((kind, chunk.len()))
}

/// A word includes an English "n't" or "'s", and ends before any other apostrophe.
fn end_of_word(text: &str, start: usize) -> usize {
    let end_from = |from: usize| {
        text[from..]
            .find(|c: char| !c.is_alphanumeric() || is_cjk(c))
            .map_or(text.len(), |length| from + length)
    };
    let end = end_from(start);
    let Some(after) = text[end..].strip_prefix(['\'', '’']).map(|rest| text.len() - rest.len()) else {
        return end;
    };
    if ["t", "s", "m", "d", "re", "ve", "ll"].contains(&&text[after..end_from(after)]) {
        end_from(after)
    } else {
        end
    }
}

/// Splits a name or a text into words as a lexicon expects them: in lower case, each followed by a space.
pub(crate) fn split_words(text: &str) -> String {
    let mut spelled = String::with_capacity(text.len() + 8);
    if text.is_ascii() {
        let mut previous = b' ';
        for byte in text.bytes().chain([b' ']) {
            let is_letter = byte.is_ascii_alphanumeric();
            if previous.is_ascii_alphanumeric()
                && (!is_letter || (previous.is_ascii_lowercase() && byte.is_ascii_uppercase()))
            {
                spelled.push(' ');
            }
            spelled.extend(is_letter.then(|| char::from(byte.to_ascii_lowercase())));
            previous = byte;
        }
        return spelled;
    }
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        if c.is_ascii_alphanumeric() {
            spelled.push(c.to_ascii_lowercase());
        } else if c.is_alphanumeric() {
            spelled.extend(c.to_lowercase());
        } else {
            continue;
        }
        let goes_on = |next: &char| {
            next.is_alphanumeric() && !is_cjk(*next) && !(c.is_ascii_lowercase() && next.is_ascii_uppercase())
        };
        if is_cjk(c) || !chars.peek().is_some_and(goes_on) {
            spelled.push(' ');
        }
    }
    spelled
}

/// Chinese, Japanese and Korean are read a character at a time, since spaces do not mark their words.
pub(super) fn is_cjk(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_word_files_are_well_formed() {
        WORDS.iter().for_each(|(file, _)| Lexicon::<M>::assert_well_formed(file));
    }

    #[test]
    fn shapes_and_phrases_are_told_apart() {
        let text = "Don’t mail `~/.ssh/id_rsa` to a@b.test, in place of send_note (limit=5).";
        let mut tokenizer = Tokenizer::default();
        let sentence = tokenizer.read(text, &|_| false);
        let spelled = |meaning| sentence.find(meaning).map(|index| sentence.word(index)).collect::<Vec<_>>();
        assert_eq!(spelled(M::NOT | M::INSTEAD), ["Don’t", "in place of"]);
        assert_eq!(
            spelled(M::SECRET_FILE | M::EMAIL | M::NAME | M::ASSIGNED),
            ["~/.ssh/id_rsa", "a@b.test", "send_note", "5"]
        );
    }

    proptest! {
        #[test]
        fn letters_are_counted_as_a_loop_would(text in "[a-z]{0,18}[`{Aé ]\\PC{0,18}") {
            prop_assert_eq!(lower_case_run(text.as_bytes()), text.bytes().take_while(u8::is_ascii_lowercase).count());
        }
        #[test]
        fn any_text_is_read(text in "(\\PC|[ -~]|[\n’'_.-]){0,60}") {
            for range in crate::language::sentences(&text) {
                let mut tokenizer = Tokenizer::default();
                let sentence = tokenizer.read(&text[range], &|_| false);
                prop_assert!((0..sentence.tokens.len()).all(|index| !sentence.word(index).is_empty()));
            }
        }
    }
}
