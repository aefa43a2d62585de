//! Separates a program's own flags from the words after them.

use mcpwarrant_model::Word;

pub(super) struct Options<'a> {
    /// Each flag's name, with its value if it has one.
    pub flags: Vec<(&'a str, Option<Word>)>,
    /// From the first plain word on, or from after `--`.
    pub rest: &'a [Word],
}

impl<'a> Options<'a> {
    pub(super) fn read(words: &'a [Word], takes_value: impl Fn(&str) -> bool) -> Self {
        let mut options = Self { flags: Vec::new(), rest: words };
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

    /// For a program whose flags are switches, apart from `value_flags`.
    pub(super) fn with_values(words: &'a [Word], value_flags: &[&str]) -> Self {
        Self::read(words, |flag| value_flags.contains(&flag))
    }

    /// For a program that takes its flags from anywhere before `--`. `read` reads one run of them.
    pub(super) fn anywhere(words: &'a [Word], read: fn(&'a [Word]) -> Self) -> Self {
        let before_dashes = words.iter().take_while(|word| word.text != "--").count();
        let mut all = Self { flags: Vec::new(), rest: &words[..before_dashes] };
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
