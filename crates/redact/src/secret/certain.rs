//! Finds the secrets that are certain enough to be removed from a user's data.
//!
//! A report can mask a doubtful value at no cost. In a tool's result or arguments, a masked
//! identifier or link makes the tool useless, so far less counts there.

use std::borrow::Cow;
use std::ops::Range;

use super::{Basis, Context, Secret, names, shapes};
use crate::Confidence;

/// The parameters in which a signed link names the cloud key or the session that signed it.
const SIGNER_PARAMETERS: [&str; 3] = ["credential", "accesskeyid", "security-token"];
/// The token of a cloud session is far longer than any other credential.
const SHORTEST_SESSION_TOKEN: usize = 200;

/// The secret values that were collected from the user's own configs.
pub trait KnownSecrets {
    fn ranges_in(&self, text: &str) -> impl Iterator<Item = Range<usize>>;
}

/// The secrets in `text`, in order and not overlapping. The text stands under the key `name`, which may
/// be empty. `known` holds the values of the user's own configs.
pub fn certain(text: &str, name: &str, known: &impl KnownSecrets) -> Vec<Secret> {
    // Under a key such as `password`, a sentence is a label or an error message, and not the password.
    let is_sentence = text.matches(' ').nth(2).is_some() && name.contains(char::is_lowercase);
    let is_named =
        (8..4096).contains(&text.len()) && !text.contains('\n') && !is_sentence && names::is_conclusive(name);
    // A value under such a key is read as that of a variable.
    let variable =
        if is_named { names::name_words(name).join("_").to_uppercase() + "=\"" } else { String::new() };
    let (lead, whole) =
        (variable.len(), if is_named { Cow::from(variable + text + "\"") } else { text.into() });
    let by_appearance = super::find(&whole, Context::Data).into_iter().filter_map(|secret| {
        let is_certain = match secret.basis {
            Basis::Format => true,
            Basis::Password => secret.confidence > Confidence::Low,
            Basis::Name => {
                secret.confidence == Confidence::High
                    && secret.name.as_deref().is_some_and(names::is_conclusive)
            }
        };
        let range = secret.range.start.checked_sub(lead)?..(secret.range.end - lead).min(text.len());
        // A quote inside a password ends the assignment that was built above, but the password goes on.
        let range = if is_named && range.start == 0 && secret.basis == Basis::Password {
            0..text.len()
        } else {
            range
        };
        let signs_link = (secret.kind == shapes::JWT || secret.basis == Basis::Name)
            && parameter_of(text, &range).is_some();
        (is_certain && !signs_link).then_some(Secret { range, ..secret })
    });
    let own = known
        .ranges_in(text)
        .map(|range| Secret::new(range, "one of the user's credentials", Confidence::High, Basis::Format));
    super::merge_overlaps(
        by_appearance.chain(own).filter(|secret| !names_signer(text, &secret.range)).collect(),
    )
}

/// Whether the value is the public name of a cloud key, or a session, in a link that it signed.
fn names_signer(text: &str, value: &Range<usize>) -> bool {
    // The name has 20 characters. The date and the region may follow it.
    let name = text[value.clone()].split(['%', '/']).next().unwrap_or_default();
    let is_key_name = name.len() == 20 && ["AKIA", "ASIA"].iter().any(|start| name.starts_with(start));
    (is_key_name || value.len() >= SHORTEST_SESSION_TOKEN)
        && parameter_of(text, value)
            .map(str::to_ascii_lowercase)
            .is_some_and(|name| SIGNER_PARAMETERS.iter().any(|end| name.ends_with(end)))
}

/// Returns the name of the query parameter that has `value`, if the value is in a link.
fn parameter_of<'a>(text: &'a str, value: &Range<usize>) -> Option<&'a str> {
    let named = text.get(..value.start)?.strip_suffix('=')?;
    let before = named.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    let is_in_query = before.ends_with(['?', '&']) || before.ends_with("&amp;");
    is_in_query.then(|| &named[before.len()..])
}
