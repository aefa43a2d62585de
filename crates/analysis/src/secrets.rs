//! Finds the secrets that a server has written into its definitions.

use mcpwarrant_model::{Definition, Leak, SecretLocation};
use mcpwarrant_redact::secret::{self, Context};
use rayon::prelude::*;

/// A shorter text cannot hold a secret that is recognizable without the name of a setting.
const MIN_TEXT_BYTES: usize = 14;
/// If one string holds more secrets than this, the whole string is masked.
const MAX_SECRETS_PER_STRING: usize = 32;

pub fn find(definitions: &[Definition<'_>]) -> Vec<Leak> {
    definitions.par_chunks(2 * crate::BATCH_SIZE).flat_map_iter(find_in_batch).collect()
}

/// Returns the texts to keep out of all output: each secret, and its spelling in `source` if that differs.
pub fn values_to_mask(leaks: &[Leak], source: &str) -> Vec<String> {
    let mut values = Vec::new();
    for in_string in leaks.chunk_by(|left, right| left.place.span == right.place.span) {
        let written = source.get(in_string[0].place.span.range()).unwrap_or_default();
        let is_verbatim = |leak: &Leak| leak.value.lines().all(|line| written.contains(line.trim()));
        if in_string.len() > MAX_SECRETS_PER_STRING || !in_string.iter().all(is_verbatim) {
            values.push(written.trim_matches(['"', '\'']).to_owned());
        }
        values.extend(in_string.iter().map(|leak| leak.value.clone()));
    }
    values
}

fn find_in_batch(definitions: &[Definition<'_>]) -> Vec<Leak> {
    let (mut leaks, mut seen) = (Vec::new(), foldhash::HashSet::default());
    for definition in definitions {
        definition.each_field(&mut |field| {
            // Plain words never count as a secret, or a server could have its own text masked in a review.
            let is_preset = matches!(field.key, "default" | "const")
                && !field.text.contains(' ')
                && field.text.contains(|c: char| c.is_ascii_digit())
                && secret::is_secret_name(field.parent);
            let context = if is_preset { Context::Setting(field.parent) } else { Context::Prose };
            // Schemas repeat their texts, and one finding for each value is enough.
            if is_preset || (field.text.len() >= MIN_TEXT_BYTES && seen.insert(field.text)) {
                let tool = definition.tool_name();
                leaks.extend(secret::find(field.text, context).into_iter().map(|secret| Leak {
                    value: field.text[secret.range.clone()].to_owned(),
                    place: field.place.part(secret.range.clone()),
                    holder: SecretLocation::Definition {
                        label: definition.label(),
                        tool: tool.map(Into::into),
                    },
                    secret,
                }));
            }
        });
    }
    leaks
}
