//! Computes the word-by-word difference between a pinned value and the current one.

use std::collections::{BTreeMap, HashMap};

use mcpwarrant_model::report::{Change, Finding};
use similar::{Algorithm, DiffTag, capture_diff_slices};

/// The number of unchanged words that are kept on each side of a change.
const CONTEXT: usize = 8;
/// Longer rewrites are shown as a whole, since comparing them would take quadratic time.
const MAX_COMPARED_TOKENS: usize = 4_000;
/// A longer passage is cut. The JSON report has all of it.
const MAX_PASSAGE_CHARS: usize = 3_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Kept,
    Removed,
    Added,
}

/// Remembers the changes that were shown. An upgrade often makes the same change to every tool.
#[derive(Default)]
pub(crate) struct ShownChanges<'a>(HashMap<&'a Change, &'a str>);

/// The fields whose changes were already shown for the tool `like`.
pub(crate) struct Repeat<'a> {
    pub like: &'a str,
    pub fields: Vec<&'a str>,
}

impl<'a> ShownChanges<'a> {
    /// Splits a finding's changes into new and repeated ones. Changes of authority or annotations always count as new.
    pub(crate) fn split(&mut self, finding: &'a Finding) -> (Vec<&'a Change>, Vec<Repeat<'a>>) {
        let (mut new, mut repeated) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for change in &finding.changes {
            let may_fold = change.authority.is_none() && !change.field.starts_with("annotations");
            match (self.0.get(change), finding.tool.as_deref().filter(|_| may_fold)) {
                (Some(like), Some(_)) => repeated.entry(*like).or_default().push(&*change.field),
                (_, tool) => {
                    self.0.extend(tool.map(|tool| (change, tool)));
                    new.push(change);
                }
            }
        }
        (new, repeated.into_iter().map(|(like, fields)| Repeat { like, fields }).collect())
    }
}

pub(crate) fn mark_of(change: &Change) -> Mark {
    match (&change.old, &change.new) {
        (None, _) => Mark::Added,
        (_, None) => Mark::Removed,
        _ => Mark::Kept,
    }
}

pub(crate) fn words(change: &Change) -> Vec<(Mark, String)> {
    let [old, new] = [&change.old, &change.new].map(|text| tokens(text.as_deref().unwrap_or_default()));
    let head = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let tail =
        old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(old, new)| old == new).count();
    let (before, after) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);

    let mut pieces = vec![(Mark::Kept, abridged(&old[..head], 0, CONTEXT))];
    let (mut from_old, mut from_new) = (0, 0);
    let is_small = before.len() + after.len() <= MAX_COMPARED_TOKENS;
    let steps = if is_small { capture_diff_slices(Algorithm::Myers, before, after) } else { Vec::new() };
    // One or two common words inside a rewritten passage are ignored, because they would make it harder to read.
    let common = steps.iter().filter(|step| {
        step.tag() == DiffTag::Equal && before[step.old_range()].concat().split_whitespace().nth(2).is_some()
    });
    let ends = common
        .map(|step| (step.old_range(), step.new_range()))
        .chain([(before.len()..before.len(), after.len()..after.len())]);
    for (kept, in_new) in ends {
        pieces.push((Mark::Removed, cut(before[from_old..kept.start].concat())));
        pieces.push((Mark::Added, cut(after[from_new..in_new.start].concat())));
        (from_old, from_new) = (kept.end, in_new.end);
        pieces.push((Mark::Kept, abridged(&before[kept], CONTEXT, CONTEXT)));
    }
    pieces.push((Mark::Kept, abridged(&old[old.len() - tail..], CONTEXT, 0)));
    pieces.retain(|(_, text)| !text.is_empty());
    pieces
}

/// Splits `text` into words, and the single spaces, line breaks and punctuation marks between them.
fn tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let ends_word = |(at, c): &(usize, char)| " ,\"[]".contains(*c) || rest[*at..].starts_with("\\n");
        let word = rest.char_indices().find(ends_word).map_or(rest.len(), |(at, _)| at);
        let length = if rest.starts_with("\\n") { 2 } else { word.max(first.len_utf8()) };
        let (token, after) = rest.split_at(length);
        tokens.push(token);
        rest = after;
    }
    tokens
}

/// Shortens an unchanged passage to its `first` and `last` words.
fn abridged(tokens: &[&str], first: usize, last: usize) -> String {
    if tokens.len() <= 2 * (first + last + CONTEXT / 2) {
        return cut(tokens.concat());
    }
    cut(format!("{}…{}", tokens[..2 * first].concat(), tokens[tokens.len() - 2 * last..].concat()))
}

fn cut(text: String) -> String {
    match text.char_indices().nth(MAX_PASSAGE_CHARS) {
        Some((at, _)) => {
            format!("{}… ({} more characters, in --format json)", &text[..at], text[at..].chars().count())
        }
        None => text,
    }
}
