//! Tables of names are written as one string with spaces between the names. This module searches them.

/// Returns whether `word` is one of the space-separated words in `list`.
pub(crate) fn has_word(list: &str, word: &str) -> bool {
    !word.is_empty() && list.as_bytes().split(|byte| *byte == b' ').any(|known| known == word.as_bytes())
}
