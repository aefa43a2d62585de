//! Compiles the regular expressions of this crate when they are first needed, and finds addresses in a text.

use regex::Regex;

/// Declares patterns for text in lower case. White space in a pattern is ignored, and `_` stands for white space in the text.
macro_rules! patterns {
    ($($(#[$about:meta])* $visibility:vis $name:ident = $pattern:expr;)*) => {$(
        $(#[$about])*
        $visibility static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::patterns::compile($pattern));
    )*};
}

/// `\_` is an underscore, and `…` stands for up to four words.
#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests use each of them")]
pub(crate) fn compile(pattern: &str) -> Regex {
    let pattern = String::from_iter(pattern.split_ascii_whitespace())
        .replace('…', r"(?:[a-z'’,*-]+_){0,4}")
        .replace(r"\_", r"\x5f")
        .replace('_', r"(?:[ \t\r\n\xA0]+)")
        .replace(r"\b", r"(?-u:\b)");
    Regex::new(&pattern).expect("a valid pattern")
}

patterns! {
    ADDRESS = r#"\b(?:https?|ftp|wss?)://[^\x00-\x20<>"'`)\]|\\，。）]+
        | \b[a-z0-9.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,}\b
        | \b[a-z0-9-]+(?:\.[a-z0-9-]+)*\.(?:com|net|org|io|dev|xyz|top|site|cloud|example|invalid|test)/[^\x00-\x20<>"'`)\]|\\，。）]+
        | \b[0-9]{1,3}(?:\.[0-9]{1,3}){3}\b(?::[0-9]+)?"#;
}

/// Yields each URL with or without its scheme, mail address and IP address in `lower`, with its offset.
pub(crate) fn addresses(lower: &str) -> impl Iterator<Item = (usize, &str)> {
    ADDRESS
        .find_iter(lower)
        .map(|found| (found.start(), found.as_str().trim_end_matches(['.', ',', ';', ':', '*'])))
}
