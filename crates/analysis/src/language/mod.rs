//! Turns prose into sentences of tokens that carry meanings, in nine languages.
//!
//! The words are in `data/words`, one file a language.

mod lexicon;
mod literal;
mod meaning;
mod sentence;
mod split;
mod tokenize;

pub(crate) use lexicon::Lexicon;
pub(crate) use meaning::Meaning;
pub(crate) use sentence::{Sentence, Token};
pub(crate) use split::sentences;
pub(crate) use tokenize::{Tokenizer, prepare, split_words};
