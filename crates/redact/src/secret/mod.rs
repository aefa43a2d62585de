//! Finds secrets in text. The same search feeds the rules and the redactor.
//!
//! A value is a secret by its shape (`shapes`, `keys`), by its position in a URL or a login (`urls`), or by
//! the name that it is given (`names`) together with how it looks (`values`). References and placeholders
//! are not secrets. Every step is linear in the text and needs nothing compiled at start-up.
//!
//! [`find`] returns what is worth a finding. [`certain`] returns less, for changing someone's data.
//! [`possible`] returns more, for keeping arguments out of reports and the lockfile.

mod assignments;
mod certain;
mod keys;
mod names;
mod possible;
mod shapes;
#[cfg(test)]
mod tests;
mod urls;
mod values;

use std::ops::Range;

pub use certain::{KnownSecrets, certain};
pub use keys::{KeyLines, PRIVATE_KEY};
pub use names::{is_secret_name, name_words};
pub use possible::{Possible, possible, possible_in_command};
pub use urls::{private_parts, query_parameters};
pub use values::{is_made_of_words, is_placeholder, is_stock_password};

use crate::Confidence;
use crate::reference;
use names::Sensitivity;

/// The kind of a secret that is recognised only by its name.
pub const CREDENTIAL: &str = "a credential";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub range: Range<usize>,
    /// What it is, with an article, such as "a GitHub token".
    pub kind: &'static str,
    pub confidence: Confidence,
    /// The variable, flag, header or parameter that holds it.
    pub name: Option<String>,
    pub in_url: bool,
    pub basis: Basis,
}

/// What shows a value to be a secret, from the weakest evidence to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// It looks random, and its name or place suggests a secret.
    Name,
    /// It stands where a password does.
    Password,
    /// It has a format that only secrets have.
    Format,
}

impl Secret {
    fn new(range: Range<usize>, kind: &'static str, confidence: Confidence, basis: Basis) -> Self {
        Self { range, kind, confidence, name: None, in_url: false, basis }
    }

    /// Moves the range, for a secret that was found in a slice that starts at `offset`.
    pub fn shifted(self, offset: usize) -> Self {
        Self { range: offset + self.range.start..offset + self.range.end, ..self }
    }

    fn named(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..self }
    }
}

/// What kind of text is searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context<'a> {
    /// A value in a config, under a key or after a flag. The name is empty if it has none.
    Setting(&'a str),
    /// A value that its config declares to be secret.
    Declared(&'a str),
    /// Documentation, logs and comments, where examples are common and only random values count.
    Prose,
    /// What a tool returns. It is read as prose, but a password in a setting need not be random.
    Data,
}

impl Context<'_> {
    fn is_prose(self) -> bool {
        matches!(self, Self::Prose | Self::Data)
    }
}

/// The secrets in `text`, in order and not overlapping.
pub fn find(text: &str, context: Context<'_>) -> Vec<Secret> {
    let mut found = Vec::new();
    if context.is_prose() && values::irregular_words(text).next().is_none() {
        return found;
    }
    shapes::find(text, &mut found);
    urls::find(text, context, &mut found);
    // An ARN says where a secret is kept, in words that look like an assignment.
    if !text.starts_with("arn:") {
        assignments::find(text, context, &mut found);
    }
    if let Context::Setting(name) | Context::Declared(name) = context {
        let sensitivity = match (names::sensitivity(name), context) {
            (Sensitivity::Password, _) => Sensitivity::Password,
            (_, Context::Declared(_)) => Sensitivity::Credential,
            (sensitivity, _) => sensitivity,
        };
        found.extend(urls::in_login(text, name));
        // A value with structure, such as a URL or JSON, was already searched part by part.
        if found.is_empty()
            || !text.contains(['/', '{', '='])
            || (sensitivity == Sensitivity::Password && !text.contains('\n'))
        {
            found.extend(in_value(text, 0..text.len(), name, sensitivity, context));
        }
        for secret in found.iter_mut().filter(|secret| secret.name.is_none() && !name.is_empty()) {
            secret.name = Some(name.to_owned());
        }
    }
    found.retain(|secret| !shapes::is_published(&text[secret.range.clone()]));
    merge_overlaps(found)
}

/// Judges `text[range]` as the value of `name`: each literal piece, and each reference's default.
fn in_value(
    text: &str,
    range: Range<usize>,
    name: &str,
    sensitivity: Sensitivity,
    context: Context<'_>,
) -> Vec<Secret> {
    let value = &text[range.clone()];
    let references = reference::find(value);
    let mut pieces = Vec::new();
    let mut at = 0;
    for reference in &references {
        // Text that touches a reference is more often a user name or a prefix than a secret.
        pieces.push((at..reference.range.start, name, sensitivity.min(Sensitivity::Possible)));
        if let Some(default) = reference.default.clone() {
            pieces.push((default, reference.name, sensitivity.max(names::sensitivity(reference.name))));
        }
        at = reference.range.end;
    }
    let last = if references.is_empty() { sensitivity } else { sensitivity.min(Sensitivity::Possible) };
    pieces.push((at..value.len(), name, last));

    let judged = pieces.into_iter().filter_map(|(piece, name, sensitivity)| {
        let secret =
            values::judge(&value[piece.clone()], sensitivity, context)?.shifted(range.start + piece.start);
        Some(if name.is_empty() { secret } else { secret.named(name) })
    });
    judged.collect()
}

/// Merges overlapping results into one, with the widest range and the most exact kind.
fn merge_overlaps(found: Vec<Secret>) -> Vec<Secret> {
    let mut ranked: Vec<_> = found.into_iter().enumerate().collect();
    ranked.sort_by_key(|(_, secret)| secret.range.start);
    ranked.dedup_by(|(next_rank, next), (rank, kept)| {
        if next.range.start >= kept.range.end {
            return false;
        }
        if next_rank < rank {
            (*rank, kept.kind) = (*next_rank, next.kind);
        }
        kept.range.end = kept.range.end.max(next.range.end);
        kept.confidence = kept.confidence.max(next.confidence);
        kept.name = kept.name.take().or(next.name.take());
        kept.in_url |= next.in_url;
        kept.basis = kept.basis.max(next.basis);
        true
    });
    ranked.into_iter().map(|(_, secret)| secret).collect()
}
