//! Makes the two kinds of digest, and keeps the words of a text as a set of digests.
//!
//! A value that is trusted is known by an [`Exact`] digest, for which nobody can find a second value. The words of a
//! text get a quick, short digest, since a collision there can only make the guard ask more.

use mcpwarrant_analysis::latin_lookalike;
use mcpwarrant_document::text::is_invisible;
use sha2::{Digest, Sha256};

use super::terms::{account_number, pieces, plain_form, terms};

pub(super) type Exact = [u8; 8];
pub(super) type Word = u32;

/// A phrase is known by each run of this many terms in it.
pub(super) const RUN: usize = 3;
/// An account number is written in at most this many groups.
pub(super) const MAX_GROUPS: usize = 9;
const SLOT_BYTES: usize = size_of::<Word>();

pub(super) fn exact(text: &str) -> Exact {
    Sha256::digest(text).first_chunk().copied().unwrap_or_default()
}

/// Returns the digest of a whole value, however it is spelled.
pub(super) fn exact_value(value: &str) -> Exact {
    exact(&account_number(value).unwrap_or_else(|| Vec::from_iter(terms(value).map(plain_form)).join(" ")))
}

/// This is the 32-bit FNV-1a hash of the text in lower case.
fn hash(text: &str) -> Word {
    text.bytes()
        .fold(0x811c_9dc5, |hash: u32, byte| (hash ^ u32::from(byte | 0x20)).wrapping_mul(0x0100_0193))
}

/// Returns the digest of a term as a model would read it, so look-alike letters count as Latin ones.
pub(super) fn word(term: &str) -> Word {
    if term.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return hash(term);
    }
    if term.is_ascii() {
        return hash(&plain_form(term));
    }
    let read = term.chars().filter(|c| !is_invisible(*c)).map(|c| latin_lookalike(c).unwrap_or(c));
    hash(&plain_form(&String::from_iter(read)))
}

pub(super) fn run_of(words: [Word; RUN]) -> Word {
    words.into_iter().fold(0, |run: u32, word| (run.rotate_left(11) ^ word).wrapping_mul(0x9e37_79b1))
}

/// Returns the digests that a text has if it holds `value`: those of its runs, or of its terms if it is short.
pub(super) fn words_of(value: &str) -> Vec<Word> {
    if let Some(number) = account_number(value) {
        return vec![word(&number)];
    }
    let words = Vec::from_iter(terms(value).map(word));
    if words.len() < RUN { words } else { words.array_windows().copied().map(run_of).collect() }
}

/// A hash table with linear probing, whose bytes are stored as they are. It can be searched without being decoded,
/// and it does not keep the order of the words.
#[derive(Clone, Default)]
pub(super) struct WordSet {
    slots: Vec<[u8; SLOT_BYTES]>,
    count: usize,
}

/// No honest text makes a longer chain. Past it a word is left out, so that a crafted text cannot take quadratic time.
const MAX_PROBES: usize = 256;

/// Returns the slot that holds `word` or is free for it. An empty slot is zero.
fn slot_for(slots: &[[u8; SLOT_BYTES]], word: Word) -> Option<usize> {
    let first = ((u64::from(word.wrapping_mul(0x9e37_79b1)) * slots.len() as u64) >> Word::BITS) as usize;
    let chain = (first..slots.len()).chain(0..first).take(MAX_PROBES);
    chain.into_iter().find(|at| [0, word].contains(&Word::from_le_bytes(slots[*at])))
}

pub(super) fn contains(set: &[u8], word: Word) -> bool {
    let (slots, word) = (set.as_chunks().0, word.max(1));
    // A chain without an end may have lost the word.
    !slots.is_empty() && slot_for(slots, word).is_none_or(|at| slots[at] == word.to_le_bytes())
}

impl WordSet {
    pub(super) fn bytes(&self) -> &[u8] {
        self.slots.as_flattened()
    }

    pub(super) fn insert(&mut self, word: Word) {
        if self.count * 3 >= self.slots.len() * 2 {
            let larger = vec![[0; SLOT_BYTES]; (self.slots.len() * 2).max(16)];
            self.count = 0;
            let known = std::mem::replace(&mut self.slots, larger).into_iter().map(Word::from_le_bytes);
            known.filter(|word| *word != 0).for_each(|word| self.insert(word));
        }
        if let Some(at) = slot_for(&self.slots, word.max(1)) {
            self.count += usize::from(self.slots[at] == [0; SLOT_BYTES]);
            self.slots[at] = word.max(1).to_le_bytes();
        }
    }

    /// Adds each term of `text`, its pieces, and each run of terms.
    pub(super) fn add_text(&mut self, text: &str) {
        let (mut last, mut groups) = ([0; RUN], Vec::new());
        for (index, term) in terms(text).enumerate() {
            // Most terms are plain words, which have no other spelling and no pieces.
            let is_word = term.bytes().all(|byte| byte.is_ascii_alphabetic());
            last = [last[1], last[2], if is_word { hash(term) } else { word(term) }];
            self.insert(last[2]);
            if index + 1 >= RUN {
                self.insert(run_of(last));
            }
            if is_word && (groups.is_empty() || term.ends_with(char::is_lowercase)) {
                groups.clear();
                continue;
            }
            pieces(term).for_each(|piece| self.insert(word(piece)));
            // A package is known without its version too, but a mail address is not without its host.
            let versioned = term
                .rsplit_once('@')
                .filter(|(_, end)| !end.contains('.') || end.starts_with(|c: char| !c.is_alphabetic()));
            versioned.into_iter().for_each(|(name, _)| self.insert(word(name)));
            if term.contains('%') {
                let decoded = percent_encoding::percent_decode_str(term).decode_utf8_lossy();
                terms(&decoded)
                    .flat_map(|term| pieces(term).chain([term]))
                    .for_each(|piece| self.insert(word(piece)));
            }
            self.add_group(term, &mut groups);
        }
    }

    /// Adds the account number that `groups` and `term` spell together, as in `DE89 3704 0044`.
    fn add_group<'t>(&mut self, term: &'t str, groups: &mut Vec<&'t str>) {
        let starts = term.bytes().any(|byte| byte.is_ascii_digit());
        if groups.len() == MAX_GROUPS || term.len() > 8 || (groups.is_empty() && !starts) {
            return groups.clear();
        }
        groups.push(term);
        if let Some(number) = (groups.len() > 1).then(|| account_number(&groups.concat())).flatten() {
            self.insert(word(&number));
        }
    }
}
