//! Builds the short phrases that several renderers use: lists, counts and notes.

use std::ops::Deref;

use mcpwarrant_model::Confidence;

pub(crate) fn confidence_note(confidence: Confidence) -> String {
    if confidence == Confidence::High {
        String::new()
    } else {
        format!(" ({} confidence)", confidence.name())
    }
}

pub(crate) fn joined<'a, T: Deref<Target = str> + 'a>(
    texts: impl IntoIterator<Item = &'a T>,
    separator: &str,
) -> String {
    Vec::from_iter(texts.into_iter().map(|text| &**text)).join(separator)
}

/// Counts the `items` of each kind, as in "2 high, 1 low". A kind with no items is left out.
pub(crate) fn tally<T: Copy + PartialEq>(
    items: impl Iterator<Item = T> + Clone,
    kinds: &[T],
    name: impl Fn(T) -> &'static str,
) -> String {
    let counts = kinds.iter().map(|kind| (items.clone().filter(|item| item == kind).count(), name(*kind)));
    let phrases = counts.filter(|(count, _)| *count > 0).map(|(count, name)| format!("{count} {name}"));
    Vec::from_iter(phrases).join(", ")
}
