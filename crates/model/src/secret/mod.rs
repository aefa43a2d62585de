//! Finds secrets in text. The same search feeds the rules and the redactor.
//!
//! A value is a secret by its shape (`shapes`), by its position in a URL (`urls`), or by the name
//! that it is given (`names`) together with how it looks (`values`). References and placeholders
//! are not secrets. Every step is linear in the text and needs nothing compiled at start-up.

mod assignments;
mod names;
mod shapes;
#[cfg(test)]
mod tests;
mod urls;
mod values;

use std::ops::Range;

pub use names::{is_secret_name, name_words};
pub use urls::{private_parts, query_parameters};
pub use values::{is_placeholder, is_stock_password};

use crate::Confidence;
use crate::reference;
use names::Sensitivity;

/// The kind of a secret that only its name gives away.
pub const CREDENTIAL: &str = "a credential";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub range: Range<usize>,
    /// With its article: "a GitHub token".
    pub kind: &'static str,
    pub confidence: Confidence,
    /// The variable, flag, header or parameter that holds it.
    pub name: Option<String>,
    pub in_url: bool,
}

impl Secret {
    fn new(range: Range<usize>, kind: &'static str, confidence: Confidence) -> Self {
        Self { range, kind, confidence, name: None, in_url: false }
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
}

/// The secrets in `text`, in order and not overlapping.
pub fn find(text: &str, context: Context<'_>) -> Vec<Secret> {
    let mut found = Vec::new();
    let prose = context == Context::Prose;
    if prose && values::irregular_words(text).next().is_none() {
        return found;
    }
    shapes::find(text, &mut found);
    urls::find(text, prose, &mut found);
    // An ARN says where a secret is kept, in words that look like an assignment.
    if !text.starts_with("arn:") {
        assignments::find(text, prose, &mut found);
    }
    if let Context::Setting(name) | Context::Declared(name) = context {
        let sensitivity = match (names::sensitivity(name), context) {
            (Sensitivity::Password, _) => Sensitivity::Password,
            (_, Context::Declared(_)) => Sensitivity::Credential,
            (sensitivity, _) => sensitivity,
        };
        found.extend(in_login(text, name));
        // The value of `--password=…` runs to the end of the argument, whatever is in it.
        if let Some((flag, _)) =
            text.split_once('=').filter(|(flag, _)| flag.starts_with('-') && !flag.contains(' '))
            && names::sensitivity(flag) == Sensitivity::Password
            && !text.contains(" -")
        {
            found.extend(in_value(text, flag.len() + 1..text.len(), flag, Sensitivity::Password, false));
        }
        // A value with structure, such as a URL or JSON, was already searched part by part.
        if found.is_empty() || !text.contains(['/', '{', '=']) {
            found.extend(in_value(text, 0..text.len(), name, sensitivity, false));
        }
        for secret in found.iter_mut().filter(|secret| secret.name.is_none() && !name.is_empty()) {
            secret.name = Some(name.to_owned());
        }
    }
    merge_overlaps(found)
}

/// The password in `user:password@tcp(host)`, or in the `user:password` that follows `--user`.
fn in_login(text: &str, name: &str) -> Vec<Secret> {
    let is_login =
        matches!(name, "-u" | "--user") && !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
    let end = text.find("@tcp(").or(text.find("@unix(")).or(is_login.then_some(text.len()));
    let sensitivity = if is_login { Sensitivity::Credential } else { Sensitivity::Password };
    match end.and_then(|end| Some(text[..end].find(':')? + 1..end)) {
        Some(password) if !text.contains("://") => in_value(text, password, "", sensitivity, false),
        _ => Vec::new(),
    }
}

/// Judges `text[range]` as the value of `name`: each literal piece, and each reference's default.
fn in_value(
    text: &str,
    range: Range<usize>,
    name: &str,
    sensitivity: Sensitivity,
    prose: bool,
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
        let secret = values::judge(&value[piece.clone()], sensitivity, prose)?;
        let start = range.start + piece.start;
        let secret = Secret { range: start + secret.range.start..start + secret.range.end, ..secret };
        Some(if name.is_empty() { secret } else { secret.named(name) })
    });
    judged.collect()
}

/// One secret found in several ways is one secret: the widest range, with the most exact kind.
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
        true
    });
    ranked.into_iter().map(|(_, secret)| secret).collect()
}
