//! Separates a program's own flags from the words after them.

use mcpwarrant_model::Word;

use super::flags::{Flag, Flags};

pub(super) struct Options<'a> {
    /// Each flag's name, with its value if it has one.
    pub flags: Vec<(&'a str, Option<Word>)>,
    /// The flags that the program is not known to have. Each was read as a switch, which may be wrong.
    pub unknown: Vec<&'a Word>,
    /// The words from the first one that is not a flag, or those after `--`.
    pub rest: &'a [Word],
}

impl<'a> Options<'a> {
    pub(super) fn read(words: &'a [Word], takes_value: impl Fn(&str) -> bool) -> Self {
        let mut options = Self { flags: Vec::new(), unknown: Vec::new(), rest: words };
        while let [word, after @ ..] = options.rest
            && word.text.starts_with('-')
        {
            options.rest = after;
            match (word.text.split_once('='), after) {
                _ if word.text == "--" => break,
                (Some((name, _)), _) => options.flags.push((name, Some(word.tail(name.len() + 1)))),
                (None, [value, rest @ ..])
                    if takes_value(&word.text)
                        && (!value.text.starts_with('-') || value.text.contains(' ')) =>
                {
                    options.flags.push((&word.text, Some(value.clone())));
                    options.rest = rest;
                }
                (None, _) => options.flags.push((&word.text, None)),
            }
        }
        options
    }

    /// Reads the flags of a program for which we know every flag.
    pub(super) fn of(words: &'a [Word], known: &Flags) -> Self {
        let mut options = Self { flags: Vec::new(), unknown: Vec::new(), rest: words };
        while let [word, after @ ..] = options.rest
            && word.text.starts_with('-')
        {
            options.rest = after;
            let flag = match (known.read(&word.text), after) {
                _ if word.text == "--" => break,
                (Flag::Valued(name, Some(start)), _) => (name, Some(word.tail(start))),
                (Flag::Valued(name, None), [value, rest @ ..]) if value.text != "--" => {
                    options.rest = rest;
                    (name, Some(value.clone()))
                }
                (Flag::Switch(name) | Flag::Valued(name, None), _) => (name, None),
                (Flag::Unknown, _) => {
                    // A flag or `--` after it cannot be its value, so nothing is in doubt then.
                    options
                        .unknown
                        .extend(after.first().filter(|next| !next.text.starts_with('-')).map(|_| word));
                    (&*word.text, None)
                }
            };
            options.flags.push(flag);
        }
        options
    }

    /// Reads the flags of a program where only `value_flags` take a value.
    pub(super) fn with_values(words: &'a [Word], value_flags: &[&str]) -> Self {
        Self::read(words, |flag| value_flags.contains(&flag))
    }

    /// Reads the flags of a program that accepts them anywhere before `--`. `read` reads one run of them.
    pub(super) fn anywhere(words: &'a [Word], read: fn(&'a [Word]) -> Self) -> Self {
        let before_dashes = words.iter().take_while(|word| word.text != "--").count();
        let mut all = Self { flags: Vec::new(), unknown: Vec::new(), rest: &words[..before_dashes] };
        while !all.rest.is_empty() {
            let some = read(all.rest);
            all.rest = some.subcommand().1;
            all.flags.extend(some.flags);
        }
        all
    }

    pub(super) fn values(&self, names: &[&str]) -> Vec<Word> {
        self.flags
            .iter()
            .filter(|(name, _)| names.contains(name))
            .filter_map(|(_, value)| value.clone())
            .collect()
    }

    /// The first plain word, as a subcommand, and the words after it.
    pub(super) fn subcommand(&self) -> (&'a str, &'a [Word]) {
        self.rest.split_first().map_or(("", &[]), |(first, rest)| (&first.text, rest))
    }
}
