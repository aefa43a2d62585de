//! Splits words into the pieces that the models know.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

/// The number of a piece, which is its line in the vocabulary.
pub type Token = u16;

/// No piece is longer than this.
const MAX_PIECE_BYTES: usize = 20;

/// Only a hash of each piece is kept, because comparing the letters would take most of the time of a look-up.
pub struct Vocabulary {
    starts: HashMap<u64, Token>,
    continuations: HashMap<u64, Token>,
}

impl Vocabulary {
    /// `text` has one piece on each line. A piece that continues a word starts with `##`.
    pub fn new(text: &str) -> Self {
        let room = |pieces| HashMap::with_capacity_and_hasher(pieces, Default::default());
        let (mut starts, mut continuations) = (room(text.len() / 8), room(text.len() / 32));
        for (piece, token) in text.lines().zip(0..) {
            match piece.strip_prefix("##") {
                Some(rest) => continuations.insert(hash(rest.as_bytes()), token),
                None => starts.insert(hash(piece.as_bytes()), token),
            };
        }
        Self { starts, continuations }
    }

    /// Appends the longest pieces that `word` is made of. A character that is in no piece is left out.
    pub fn split(&self, word: &str, tokens: &mut Vec<Token>) {
        self.split_with(word, &self.continuations, tokens);
    }

    /// Does the same for a script that has no spaces, in which each piece may start a word.
    pub fn split_unspaced(&self, text: &str, tokens: &mut Vec<Token>) {
        self.split_with(text, &self.starts, tokens);
    }

    fn split_with(&self, word: &str, later: &HashMap<u64, Token>, tokens: &mut Vec<Token>) {
        let (mut rest, mut pieces) = (word.as_bytes(), &self.starts);
        while !rest.is_empty() {
            let mut lengths = (1..=rest.len().min(MAX_PIECE_BYTES)).rev();
            let longest = lengths.find_map(|length| Some((*pieces.get(&hash(&rest[..length]))?, length)));
            if let Some((token, _)) = longest {
                tokens.push(token);
                pieces = later;
            }
            rest = &rest[longest.map_or(1, |(_, length)| length)..];
        }
    }
}

fn hash(piece: &[u8]) -> u64 {
    FixedState::default().hash_one(piece)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_pieces_are_taken_and_unknown_characters_are_left_out() {
        let (vocabulary, mut tokens) = (Vocabulary::new("re\nread\n##s\n##ad\n密\n密钥"), Vec::new());
        vocabulary.split("✓reads", &mut tokens);
        vocabulary.split_unspaced("密钥的密", &mut tokens);
        assert_eq!(tokens, [1, 2, 5, 4]);
    }
}
