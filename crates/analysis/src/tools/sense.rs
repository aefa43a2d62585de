//! Looks up what the words in a tool's name and summary mean.

use std::ops::Range;
use std::sync::LazyLock;

use crate::language::{Lexicon, split_words};

bitflags::bitflags! {
    /// The meanings that a word can have. The names are the headings in `data/tools.txt`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(super) struct Sense: u32 {
        const PLAIN = 1;
        /// The verb is as often a noun, so a clearer verb takes precedence.
        const WEAK = 1 << 1;
        const READ = 1 << 2;
        const COMPUTE = 1 << 3;
        const SEARCH = 1 << 4;
        const FETCH = 1 << 5;
        const WRITE = 1 << 6;
        const SEND = 1 << 7;
        const INTERACT = 1 << 8;
        const TYPES = 1 << 9;
        const DELETE = 1 << 10;
        const GRANT = 1 << 11;
        const EXECUTE = 1 << 12;
        const RUN = 1 << 13;
        const DEPLOY = 1 << 14;
        const MANAGE = 1 << 15;

        const CODE = 1 << 16;
        const SQL = 1 << 17;
        const ACCESS = 1 << 18;
        /// The word names text that other people write.
        const FOREIGN = 1 << 19;
        const WEB = 1 << 20;
        const BROWSER = 1 << 21;
        const FILE = 1 << 22;
        /// The word names metadata of a thing, and not its text.
        const DETAIL = 1 << 23;
        const PUBLIC = 1 << 24;
        const OWN = 1 << 25;
        /// The word names a place where outsiders can read what is posted.
        const FORUM = 1 << 26;
        const READ_ONLY = 1 << 27;
        const RESTRICTED = 1 << 28;
        const DOCS = 1 << 29;
        const INFLECTED = 1 << 30;
    }
}

impl Sense {
    pub(super) const VERB: Self = Self::from_bits_retain((Self::MANAGE.bits() << 1) - Self::READ.bits());
}

const WORDS: &str = include_str!("../../data/tools.txt");

static LEXICON: LazyLock<Lexicon<Sense>> =
    LazyLock::new(|| Lexicon::new(&[(WORDS, Sense::empty())], Sense::INFLECTED));

pub(crate) fn prepare() {
    LazyLock::force(&LEXICON);
}

/// A name or a short text, with the meanings of its known words.
pub(super) struct Words {
    spelled: String,
    known: Vec<(Sense, Range<usize>)>,
    all: Sense,
}

impl Words {
    pub(super) fn of(text: &str) -> Self {
        let spelled = split_words(text);
        let (mut known, mut at) = (Vec::new(), 0);
        while let Some(word) = spelled[at..].bytes().position(|byte| byte == b' ') {
            let found = LEXICON.longest(&spelled.as_bytes()[at..]);
            known.extend(found.map(|(sense, length)| (sense, at..at + length)));
            at += found.map_or(word, |(_, length)| length) + 1;
        }
        Self { all: known.iter().fold(Sense::empty(), |all, (sense, _)| all | *sense), spelled, known }
    }

    /// Whether `word` comes first, perhaps after an adverb.
    pub(super) fn opens_with(&self, word: &str) -> bool {
        let follows_adverb = |(first, rest): (&str, &str)| first.ends_with("ly") && rest.starts_with(word);
        self.spelled.starts_with(word) || self.spelled.split_once(' ').is_some_and(follows_adverb)
    }

    pub(super) fn has(&self, any: Sense) -> bool {
        self.all.intersects(any)
    }

    pub(super) fn each(&self, any: Sense) -> impl DoubleEndedIterator<Item = (Sense, &str)> {
        let found = self.known.iter().filter(move |(sense, _)| sense.intersects(any));
        found.map(|(sense, range)| (*sense, &self.spelled[range.clone()]))
    }

    /// Returns the main verb of a name. That is the verb that starts it, or else its first unambiguous verb.
    pub(super) fn verb(&self) -> Option<(Sense, &str)> {
        let first = self.each(Sense::VERB).next()?;
        // `post` also leads names as an HTTP method, and `management` as a product's name.
        let leads = self.spelled.starts_with(first.1)
            && !matches!(first.1, "post" | "management")
            && !first.0.contains(Sense::INFLECTED);
        let clear =
            self.each(Sense::VERB).find(|(sense, _)| !sense.intersects(Sense::WEAK | Sense::INFLECTED));
        let is_joined = self.each(Sense::VERB).nth(1).is_some()
            && (self.spelled.contains(" or ") || self.spelled.contains(" and "));
        let worst = self
            .each(Sense::DELETE | Sense::WRITE)
            .find(|(sense, _)| is_joined && !sense.contains(Sense::WEAK));
        worst.or(clear.filter(|_| !leads)).or(Some(first))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_word_file_is_well_formed() {
        super::Lexicon::<super::Sense>::assert_well_formed(super::WORDS);
    }
}
