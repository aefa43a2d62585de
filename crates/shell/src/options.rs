//! Splits a program's arguments into options and operands, as most programs do.

use crate::{Word, is_in};

pub(crate) struct Arguments {
    /// Each option with its dashes, and its value if it has one.
    pub options: Vec<(String, Option<Word>)>,
    pub operands: Vec<Word>,
}

impl Arguments {
    /// `with_value` lists the options that take a value, such as `-o --output`.
    pub(crate) fn new(words: &[Word], with_value: &str) -> Self {
        Self::read(words, with_value, false)
    }

    /// Does the same for a program whose options end at the first operand, because a subcommand starts there.
    pub(crate) fn before_subcommand(words: &[Word], with_value: &str) -> Self {
        Self::read(words, with_value, true)
    }

    fn read(words: &[Word], with_value: &str, stops_at_operand: bool) -> Self {
        let (mut options, mut operands, mut words) = (Vec::new(), Vec::new(), words.iter());
        while let Some(word) = words.next() {
            let text = &*word.text;
            if text == "--" {
                operands.extend(words.by_ref().cloned());
            } else if !text.starts_with('-') || text == "-" {
                operands.push(word.clone());
                operands.extend(words.by_ref().take(if stops_at_operand { usize::MAX } else { 0 }).cloned());
            } else if let Some((name, value)) = text.split_once('=').filter(|_| text.starts_with("--")) {
                options.push((name.to_owned(), Some(word.part(value))));
            } else if text.starts_with("--") {
                options.push((
                    text.to_owned(),
                    is_in(with_value, text).then(|| words.next().cloned()).flatten(),
                ));
            } else {
                // In `-sLo out`, the letters are options of their own, up to the first that takes a value.
                for (at, letter) in text.char_indices().skip(1) {
                    let (name, rest) = (format!("-{letter}"), &text[at + letter.len_utf8()..]);
                    if is_in(with_value, &name) {
                        let value =
                            if rest.is_empty() { words.next().cloned() } else { Some(word.part(rest)) };
                        options.push((name, value));
                        break;
                    }
                    options.push((name, None));
                }
            }
        }
        Self { options, operands }
    }

    pub(crate) fn has(&self, names: &str) -> bool {
        self.options.iter().any(|(name, _)| is_in(names, name))
    }

    pub(crate) fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Word> {
        self.options.iter().filter(|(name, _)| is_in(names, name)).filter_map(|(_, value)| value.as_ref())
    }

    /// Yields the operands and the values of all options.
    pub(crate) fn words(&self) -> impl Iterator<Item = &Word> {
        self.operands.iter().chain(self.options.iter().filter_map(|(_, value)| value.as_ref()))
    }

    /// Returns the text of an operand, which is empty if there is none.
    pub(crate) fn operand(&self, index: usize) -> &str {
        self.operands.get(index).map_or("", |word| &word.text)
    }

    pub(crate) fn operands_after(&self, count: usize) -> &[Word] {
        self.operands.get(count..).unwrap_or_default()
    }
}
