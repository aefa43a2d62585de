//! Tables of names are written as one string with spaces between the names. This module searches them.

/// Returns whether `word` is one of the space-separated words in `list`.
pub(crate) fn has_word(list: &str, word: &str) -> bool {
    let (list, word) = (list.as_bytes(), word.as_bytes());
    let is_whole = |start: usize| {
        (start == 0 || list[start - 1] == b' ')
            && list[start..]
                .strip_prefix(word)
                .is_some_and(|rest| rest.first().is_none_or(|next| *next == b' '))
    };
    word.first().is_some_and(|first| memchr::memchr_iter(*first, list).any(is_whole) && !word.contains(&b' '))
}
