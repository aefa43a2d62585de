//! Finds the longest known phrase at a place in a text.
//!
//! A word file has headings such as `[NOT]`, each followed by phrases with commas between them.
//! `word+` adds the regular English endings, and `stem*` takes any ending. `#` starts a comment.

use bitflags::Flags;

/// A trie over the bytes of phrases, which are in lower case with one space between words.
///
/// A node is a slot of a hash table, whose key is its parent's slot and its own byte. One step
/// then costs a multiplication, and a general map made it the largest cost of a scan.
pub(crate) struct Lexicon<M> {
    keys: Vec<u32>,
    /// For each slot, an index into `entries`. The first entry is empty.
    nodes: Vec<u16>,
    entries: Vec<Entry<M>>,
}

/// The root has no slot, and no key is zero.
const ROOT: u32 = 1 << 23;

#[derive(Clone, Copy, Default)]
struct Entry<M> {
    whole: M,
    stem: M,
}

impl<M: Flags + Copy + Default> Lexicon<M> {
    /// Each file comes with what all its phrases mean. `inflected` marks the forms that `+` adds.
    pub(crate) fn new(files: &[(&str, M)], inflected: M) -> Self {
        // Phrases share their starts, so even with its endings a file has fewer nodes than bytes.
        let slots =
            (files.iter().map(|(file, _)| file.len()).sum::<usize>() * 3 / 2).max(256).next_power_of_two();
        let mut lexicon =
            Self { keys: vec![0; slots], nodes: vec![0; slots], entries: vec![Entry::default()] };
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

    /// The meaning and length of the longest phrase that `words` starts with. Each word ends in a space.
    pub(crate) fn longest(&self, words: &[u8]) -> Option<(M, usize)> {
        let (mut node, mut found) = (ROOT, None);
        for (index, byte) in words.iter().enumerate() {
            node = self.slot(edge(node, *byte));
            if self.keys[node as usize] == 0 {
                break;
            }
            let entry = match self.nodes[node as usize] {
                0 => continue,
                entry => &self.entries[usize::from(entry)],
            };
            if !entry.whole.is_empty() && words.get(index + 1) == Some(&b' ') {
                found = Some((entry.whole.union(entry.stem), index + 1));
            } else if !entry.stem.is_empty() {
                found = Some((entry.stem, index + words[index..].iter().position(|byte| *byte == b' ')?));
            }
        }
        found
    }

    fn add(&mut self, phrase: &str, meaning: M, inflected: M) {
        let Some((verb, rest)) = phrase.split_once('+') else {
            let stem = phrase.strip_suffix('*');
            let node = self.extend(ROOT, stem.unwrap_or(phrase));
            return self.mark(node, meaning, stem.is_some());
        };
        let (trunk, last) = verb.split_at(verb.len().saturating_sub(1));
        let follows_vowel = trunk.ends_with(['a', 'e', 'i', 'o', 'u']);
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
        let trunk = self.extend(ROOT, trunk);
        for (ending, meaning) in
            endings.iter().map(|ending| (*ending, meaning.union(inflected))).chain([(last, meaning)])
        {
            let verb = self.extend(trunk, ending);
            let node = self.extend(verb, rest);
            self.mark(node, meaning, false);
        }
    }

    fn extend(&mut self, mut node: u32, text: &str) -> u32 {
        let mut follows_syllable = false;
        for c in text.chars().filter(|c| *c != '\'') {
            let needs_space = c != ' ' && follows_syllable;
            follows_syllable = super::tokenize::stands_alone(c);
            for byte in needs_space.then_some(b' ').into_iter().chain(c.encode_utf8(&mut [0; 4]).bytes()) {
                let key = edge(node, byte);
                node = self.slot(key);
                self.keys[node as usize] = key;
            }
        }
        node
    }

    /// The slot that holds `key`, or the free one where it belongs.
    fn slot(&self, key: u32) -> u32 {
        let mask = self.keys.len() as u32 - 1;
        let mut slot = key.wrapping_mul(0x9E37_79B1) >> 12 & mask;
        while ![0, key].contains(&self.keys[slot as usize]) {
            slot = (slot + 1) & mask;
        }
        slot
    }

    fn mark(&mut self, node: u32, meaning: M, is_stem: bool) {
        if node == ROOT {
            return;
        }
        let index = &mut self.nodes[node as usize];
        if *index == 0 {
            *index = self.entries.len() as u16;
            self.entries.push(Entry::default());
        }
        let entry = &mut self.entries[usize::from(*index)];
        if is_stem { entry.stem.insert(meaning) } else { entry.whole.insert(meaning) }
    }
}

fn edge(node: u32, byte: u8) -> u32 {
    node << 8 | u32::from(byte)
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
