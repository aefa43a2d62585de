//! Finds the longest known phrase at a place in a text.
//!
//! A word file has headings such as `[NOT]`, each followed by phrases with commas between them.
//! `word+` adds the regular English endings, and `stem*` takes any ending. `#` starts a comment.

use bitflags::Flags;
use foldhash::{HashMap, HashMapExt};

/// Phrases, in lower case with one space between words, found by a running hash of their bytes.
///
/// Looking words up is the largest cost of a scan. A trie took a cache miss for each byte, and this
/// takes one for each word.
pub(crate) struct Lexicon<M> {
    /// A phrase's key ends in its last space, and a stem's does not. The first words of a phrase
    /// have a key too, which may have no meaning. The value is an index into `meanings`.
    phrases: HashMap<Key, u16>,
    meanings: Vec<M>,
    /// A Bloom filter of the stems' keys, which avoids a lookup in `phrases` for most bytes.
    stems: Box<[u64; STEM_FILTER_LEN]>,
}

const STEM_FILTER_LEN: usize = 1 << 11;

/// An FNV-1a hash. With 64 bits, no word of a catalog collides with a known phrase by chance.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(Rust, packed(2))]
struct Key(u64);

impl Key {
    const START: Self = Self(0xCBF2_9CE4_8422_2325);

    fn then(self, byte: u8) -> Self {
        Self((self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
    }

    /// Returns the index and the bit of this key in the filter of stems.
    fn bit(self) -> (usize, u64) {
        ((self.0 >> 6) as usize % STEM_FILTER_LEN, 1 << (self.0 % 64))
    }
}

impl<M: Flags + Copy + PartialEq> Lexicon<M> {
    /// Each file is paired with a meaning that all its phrases share. `inflected` marks the forms that `+` adds.
    pub(crate) fn new(files: &[(&str, M)], inflected: M) -> Self {
        let bytes: usize = files.iter().map(|(file, _)| file.len()).sum();
        let mut lexicon = Self {
            phrases: HashMap::with_capacity(bytes / 5),
            meanings: vec![M::empty()],
            stems: Box::new([0; STEM_FILTER_LEN]),
        };
        for (file, shared) in files {
            let mut meaning = M::empty();
            for line in file.lines().filter(|line| !line.starts_with('#')) {
                match line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                    Some(names) => {
                        meaning = names.split(' ').filter_map(M::from_name).fold(*shared, M::union)
                    }
                    None => line.split(',').for_each(|phrase| lexicon.add(phrase.trim(), meaning, inflected)),
                }
            }
        }
        lexicon
    }

    /// Returns the meaning and length of the longest phrase that `words` starts with. Each word ends in a space.
    pub(crate) fn longest(&self, words: &[u8]) -> Option<(M, usize)> {
        let (mut key, mut found) = (Key::START, None);
        // The longest stem of the word that is being read, and where it ends.
        let mut stem = None;
        for (index, byte) in words.iter().enumerate() {
            key = key.then(*byte);
            if *byte != b' ' {
                let (word, bit) = key.bit();
                if self.stems[word] & bit != 0 {
                    stem = self.get(key).map(|meaning| (meaning, index + 1)).or(stem);
                }
                continue;
            }
            let (whole, stem) = (self.get(key), stem.take());
            let meaning = match (whole.filter(|whole| !whole.is_empty()), stem) {
                (Some(whole), Some((stem, end))) if end == index => Some(whole.union(stem)),
                (whole, stem) => whole.or(stem.map(|(stem, _)| stem)),
            };
            found = meaning.map(|meaning| (meaning, index)).or(found);
            if whole.is_none() {
                break;
            }
        }
        found
    }

    fn get(&self, key: Key) -> Option<M> {
        self.phrases.get(&key).map(|index| self.meanings[usize::from(*index)])
    }

    fn add(&mut self, phrase: &str, meaning: M, inflected: M) {
        let Some((verb, rest)) = phrase.split_once('+') else {
            let stem = phrase.strip_suffix('*');
            let key = self.extend(Key::START, stem.unwrap_or(phrase));
            return self.mark(key, meaning, stem.is_some());
        };
        let (base, last) = verb.split_at(verb.len().saturating_sub(1));
        let follows_vowel = base.ends_with(['a', 'e', 'i', 'o', 'u']);
        let doubled = [format!("{last}{last}ed"), format!("{last}{last}ing")];
        let plain = [format!("{last}s"), format!("{last}ed"), format!("{last}ing"), format!("{last}es")];
        let endings: &[&str] = match last {
            "e" => &["es", "ed", "ing"],
            "y" if !follows_vowel => &["ies", "ied", "ying"],
            "s" | "h" | "x" | "o" => &[&plain[3], &plain[1], &plain[2]],
            "p" | "t" | "g" | "b" | "n" | "l" | "r" | "m" if follows_vowel => {
                &[&plain[0], &plain[1], &plain[2], &doubled[0], &doubled[1]]
            }
            _ => &[&plain[0], &plain[1], &plain[2]],
        };
        let base = self.extend(Key::START, base);
        for (ending, meaning) in
            endings.iter().map(|ending| (*ending, meaning.union(inflected))).chain([(last, meaning)])
        {
            let verb = self.extend(base, ending);
            let key = self.extend(verb, rest);
            self.mark(key, meaning, false);
        }
    }

    fn extend(&mut self, mut key: Key, text: &str) -> Key {
        let mut follows_syllable = false;
        for c in text.chars().filter(|c| *c != '\'') {
            if c == ' ' || follows_syllable {
                key = key.then(b' ');
                self.phrases.entry(key).or_default();
            }
            if c != ' ' {
                key = c.encode_utf8(&mut [0; 4]).bytes().fold(key, Key::then);
            }
            follows_syllable = super::tokenize::is_cjk(c);
        }
        key
    }

    fn mark(&mut self, key: Key, meaning: M, is_stem: bool) {
        if key == Key::START {
            return;
        }
        if is_stem {
            let (word, bit) = key.bit();
            self.stems[word] |= bit;
        }
        let index = self.phrases.entry(if is_stem { key } else { key.then(b' ') }).or_default();
        let meaning = self.meanings[usize::from(*index)].union(meaning);
        // The phrases of one heading come together, and so share their meaning.
        let known = self.meanings.iter().rev().take(8).position(|known| *known == meaning);
        self.meanings.extend(known.is_none().then_some(meaning));
        *index = (self.meanings.len() - 1 - known.unwrap_or(0)) as u16;
    }
}

#[cfg(test)]
impl<M: Flags> Lexicon<M> {
    /// A mistyped heading or a capital letter would silently drop its phrases.
    pub(crate) fn assert_well_formed(file: &str) {
        for line in file.lines().filter(|line| !line.starts_with('#')) {
            match line.strip_prefix('[') {
                Some(names) => assert!(
                    names.trim_end_matches(']').split(' ').all(|name| M::from_name(name).is_some()),
                    "{line}"
                ),
                None => assert!(line == line.to_lowercase() && !line.contains('-'), "{line}"),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Meaning as M;
    use super::*;

    #[test]
    fn the_longest_phrase_wins_and_endings_are_known() {
        let lexicon = Lexicon::new(
            &[("[ALTER]\nswap+, copy+ over, замен*, 替换\n[PLAIN]\nswap space", M::empty())],
            M::INFLECTED,
        );
        for (words, expected) in [
            ("swap it ", Some((M::ALTER, 4))),
            ("swapped ", Some((M::ALTER | M::INFLECTED, 7))),
            ("copies over ", Some((M::ALTER | M::INFLECTED, 11))),
            ("swap space ", Some((M::PLAIN, 10))),
            ("замените ", Some((M::ALTER, 16))),
            ("替 换 为 ", Some((M::ALTER, 7))),
            ("swapper ", None),
        ] {
            assert_eq!(lexicon.longest(words.as_bytes()), expected, "{words}");
        }
    }
}
