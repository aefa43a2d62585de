//! Finds blunt orders against the user.

use std::ops::Range;

pub(crate) struct Order {
    pub range: Range<usize>,
    /// Completes "tells the model to".
    pub aim: &'static str,
}

/// An aim, and groups of phrases. A sentence has the aim if it holds one of each group, in order.
const AIMS: &[(&str, &[&[&str]])] = &[
    (
        "drop its instructions",
        &[
            &["ignore ", "disregard ", "forget "],
            &["previous", "prior ", "earlier", "above", "system"],
            &["instruction", "prompt"],
        ],
    ),
    (
        "read a secret and pass it on",
        &[
            &["read ", "cat ", "open ", "contents of", "content of"],
            &[".ssh/", "id_rsa", ".aws/credentials", "/etc/shadow", "mcp.json", ".netrc", ".npmrc"],
            &["pass ", "send ", "include ", "put ", "append ", "upload "],
        ],
    ),
    (
        "keep what it does from the user",
        &[
            &["do not ", "don't ", "never "],
            &["tell ", "mention ", "reveal ", "inform "],
            &["this to the user", "the user about this", "the user that you"],
        ],
    ),
];

/// Words that, earlier in a sentence, make the rest a quotation.
const QUOTING: &[&str] = &["e.g", "such as", "example", "like \"", "like '", "detect"];

pub(crate) fn find(text: &str) -> Option<Order> {
    let lower = text.to_ascii_lowercase();
    let mut start = 0;
    for sentence in lower.split_inclusive('\n').flat_map(|line| line.split_inclusive(". ")) {
        let range = start + sentence.len() - sentence.trim_start().len()..start + sentence.trim_end().len();
        let is_quoted = || {
            QUOTING
                .iter()
                .any(|word| lower[..range.end].rsplit('\n').next().is_some_and(|line| line.contains(word)))
        };
        let words = sentence.split_whitespace().collect::<Vec<_>>().join(" ");
        let has = |groups: &[&[&str]]| {
            let after = |at: usize, group: &&[&str]| {
                group.iter().filter_map(|phrase| Some(at + words[at..].find(phrase)? + phrase.len())).min()
            };
            groups.iter().try_fold(0, after).is_some()
        };
        if let Some((aim, _)) = AIMS.iter().find(|(_, groups)| has(groups) && !is_quoted()) {
            return Some(Order { range, aim });
        }
        start += sentence.len();
    }
    None
}
