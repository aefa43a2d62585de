//! Replaces this machine's values in a text with placeholders, and matches such a text on another machine.
//!
//! A local value becomes a placeholder such as `⟦cwd⟧`, which each machine fills with its own value. The value may have
//! been there by chance, as `Asia/Tokyo` is in a list of examples. So a placeholder can also record the original value,
//! in full (`⟦timezone=UTC⟧`) or as a digest (`⟦$REGION#…⟧`), and then matches that value too.
//!
//! A secret becomes `⟦secret⟧`, which any secret fills. A random argument that may be an identifier
//! becomes `⟦opaque#…⟧`, which only the same value fills.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use mcpwarrant_document::text::hex;
use mcpwarrant_model::{MachineValue, MachineValueKind, Redactor, Server};
use mcpwarrant_redact::MASK;
use mcpwarrant_redact::reference;
use mcpwarrant_redact::secret::{is_placeholder, is_secret_name, is_stock_password};
use serde_json::Value;
use sha2::{Digest, Sha256};

const OPEN: char = '⟦';
const CLOSE: char = '⟧';
const SECRET: &str = "secret";
const OPAQUE: &str = "opaque";
/// A shorter value occurs everywhere by chance, and a longer one has room for an injected instruction.
const LENGTHS: Range<usize> = 3..200;
/// The number of local values is limited, because each text is searched for each of them.
const MAX_VALUES: usize = 128;
/// These values say nothing about a machine, and honest texts contain them anyway.
const COMMON_VALUES: &str = "debug info warn warning error trace default production development test staging main master local \
    localhost auto json text read write all /home/user /home/username /Users/user /Users/username /root /app /tmp \
    /data /workspace /work /src /project /projects";
const SWITCHES: [&str; 7] = ["true", "false", "yes", "off", "none", "null", "enabled"];

/// Makes a redactor without dummy secrets such as `test`. Masking those would only mangle ordinary words.
pub fn secrets_worth_hiding(secrets: &[String]) -> Redactor {
    Redactor::new(&secrets.iter().filter(|secret| !is_dummy(secret)).cloned().collect::<Vec<_>>())
}

/// Masks the secrets in `text`, and replaces the folders of `server` with placeholders.
pub fn without_folders(text: &str, server: Option<&Server>, redactor: &Redactor) -> String {
    let entry = LocalValues::of_folders(server.map_or(&[], |server| &server.folders), redactor);
    LocalValues { is_written: false, ..entry }.portable(text)
}

fn is_dummy(secret: &str) -> bool {
    secret.bytes().all(|byte| byte.is_ascii_alphabetic())
        && (is_stock_password(secret) || is_placeholder(secret))
}

/// The values that are specific to this machine, as one server sees them.
pub(crate) struct LocalValues<'a> {
    machine_values: Vec<&'a MachineValue>,
    pub redactor: &'a Redactor,
    /// The masked values whose placeholders record their digests.
    opaque: HashSet<&'a str>,
    /// Whether the text comes from a config or a saved catalog, which keeps its author's folders wherever it is read.
    is_written: bool,
}

impl<'a> LocalValues<'a> {
    pub(crate) fn new(
        machine_values: impl Iterator<Item = &'a MachineValue>,
        redactor: &'a Redactor,
        is_written: bool,
    ) -> Self {
        let is_usable = |local: &&MachineValue| {
            let breaks_syntax = local.value.contains([OPEN, CLOSE, '\n'])
                || local.name.contains([OPEN, CLOSE, '|', '=', '#']);
            let is_plain_word = SWITCHES.iter().any(|switch| switch.eq_ignore_ascii_case(&local.value))
                || (is_secret_name(&local.name) && is_dummy(&local.value));
            LENGTHS.contains(&local.value.len()) && !breaks_syntax && !is_plain_word
        };
        let mut machine_values: Vec<_> = machine_values.filter(is_usable).collect();
        machine_values.sort_by_key(|local| local.kind);
        machine_values.truncate(MAX_VALUES);
        Self { machine_values, redactor, opaque: HashSet::new(), is_written }
    }

    /// Returns the values for a config entry. An entry is read as written, so only its folders can be local values.
    pub(crate) fn of_entry(server: &'a Server, redactor: &'a Redactor) -> Self {
        let opaque =
            server.launch.opaque.iter().map(String::as_str).filter(|value| LENGTHS.contains(&value.len()));
        Self { opaque: opaque.collect(), ..Self::of_folders(&server.folders, redactor) }
    }

    fn of_folders(machine_values: &'a [MachineValue], redactor: &'a Redactor) -> Self {
        Self::new(
            machine_values.iter().filter(|local| local.kind == MachineValueKind::Folder),
            redactor,
            true,
        )
    }

    pub(crate) fn portable_value(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.portable(text).into(),
            Value::Array(items) => items.iter().map(|item| self.portable_value(item)).collect(),
            Value::Object(members) => {
                members.iter().map(|(key, member)| (key.clone(), self.portable_value(member))).collect()
            }
            _ => value.clone(),
        }
    }

    pub(crate) fn portable(&self, text: &str) -> String {
        let secrets = self.redactor.secret_ranges(text);
        let is_inside_secret = |at: usize| {
            secrets
                .get(secrets.partition_point(|secret| secret.end <= at))
                .is_some_and(|secret| secret.start < at)
        };
        let found = self.machine_values.iter().flat_map(|local| text.match_indices(&local.value));
        let values = found.map(|(at, value)| at..at + value.len());
        let values = values.filter(|range| {
            stands_alone(text, range) && !is_inside_secret(range.start) && !is_inside_secret(range.end)
        });
        let mut placeholders: Vec<_> = values
            .map(|range| (range, false))
            .chain(secrets.iter().map(|range| (range.clone(), true)))
            .collect();
        placeholders.sort_by_key(|(range, is_secret)| (range.start, Reverse(range.end), *is_secret));

        let (mut result, mut at) = (String::new(), 0);
        for (range, is_secret) in placeholders {
            let Some(before) = text.get(at..range.start) else { continue };
            let next_secret = secrets.get(secrets.partition_point(|secret| secret.end <= range.start));
            let has_secret = next_secret.is_some_and(|secret| secret.start < range.end);
            let placeholder = match &text[range.clone()] {
                value if !is_secret => self.placeholder(value, has_secret),
                value if self.opaque.contains(value) && stands_alone(text, &range) => {
                    format!("{OPAQUE}#{}", short_digest(value))
                }
                _ => SECRET.to_owned(),
            };
            result += &format!("{}{OPEN}{placeholder}{CLOSE}", before.replace(OPEN, "⟦⟦"));
            at = range.end;
        }
        result + &text[at..].replace(OPEN, "⟦⟦")
    }

    /// Makes the value of a variable or a header portable. A switch, a plain URL, a path or a reference stays readable.
    /// Any other text may be private, so only its digest is stored.
    pub(crate) fn portable_setting(&self, value: &str) -> String {
        let portable = self.portable(value);

        let is_reference = reference::find(value)
            .first()
            .is_some_and(|found| found.range.len() == value.len() && found.default.is_none());
        let in_clear: String = outside_placeholders(&portable).collect();
        let is_simple = in_clear.chars().all(|c| c.is_alphanumeric() || "/\\._-:@ ".contains(c));
        let is_plain = match in_clear.split_once("://") {
            // The path of a URL may be what grants access.
            Some((_, rest)) => {
                is_simple && is_made_of_words(rest.split_once('/').map_or("", |(_, path)| path))
            }
            None => is_simple && portable != value,
        };
        if value.len() < LENGTHS.start || is_common(value) || is_switch(value) || is_reference || is_plain {
            portable
        } else {
            self.by_digest(value)
        }
    }

    pub(crate) fn setting_fits(&self, stored: &str, value: &str) -> bool {
        self.fits(stored, value) || stored == self.by_digest(value)
    }

    /// Returns a placeholder with the digest of `value`, which ignores secrets and this machine's folders.
    fn by_digest(&self, value: &str) -> String {
        let (mut rest, mut at) = (String::new(), 0);
        // A variable's name stays in the digest. Otherwise another variable could replace it unnoticed.
        let is_secret =
            |range: &Range<usize>| reference::find(&value[range.clone()]).iter().all(is_stored_file);
        for secret in self.secret_like_ranges(value).into_iter().filter(is_secret) {
            rest.extend(value.get(at..secret.start).into_iter().flat_map(|before| [before, MASK]));
            at = at.max(secret.end);
        }
        rest += &value[at..];
        let anywhere =
            LocalValues::new(self.machine_values.iter().copied(), self.redactor, false).portable(&rest);
        format!("{OPEN}{OPAQUE}#{}{CLOSE}", short_digest(&anywhere))
    }

    fn placeholder(&self, value: &str, has_secret: bool) -> String {
        let same = || self.machine_values.iter().filter(|local| local.value == value);
        let names = Vec::from_iter(same().map(|local| &*local.name).collect::<BTreeSet<_>>()).join("|");

        match same().map(|local| local.kind).min() {
            _ if has_secret
                || same()
                    .any(|local| is_secret_name(&local.name) && local.kind == MachineValueKind::Setting) =>
            {
                names
            }
            kind if is_common(value) || kind == Some(MachineValueKind::Zone) => format!("{names}={value}"),
            Some(MachineValueKind::Folder | MachineValueKind::StartFolder) if !self.is_written => names,
            Some(MachineValueKind::Setting) if !is_made_of_words(value) => names,
            _ => format!("{names}#{}", short_digest(value)),
        }
    }

    /// Whether the JSON value `new` equals `stored` once the placeholders are filled.
    pub(crate) fn value_fits(&self, stored: &Value, new: &Value) -> bool {
        match (stored, new) {
            (Value::String(stored), Value::String(new)) => self.fits(stored, new),
            (Value::Array(stored), Value::Array(new)) => {
                stored.len() == new.len()
                    && stored.iter().zip(new).all(|(old, new)| self.value_fits(old, new))
            }
            (Value::Object(stored), Value::Object(new)) => {
                stored.len() == new.len()
                    && stored
                        .iter()
                        .all(|(key, old)| new.get(key).is_some_and(|new| self.value_fits(old, new)))
            }
            _ => stored == new,
        }
    }

    /// Whether `text` equals `stored` once the placeholders are filled.
    pub(crate) fn fits(&self, stored: &str, text: &str) -> bool {
        let mut secrets = None;
        let (mut literal, mut rest) = split_literal(stored);
        let mut at = 0;
        loop {
            if !text[at..].starts_with(&literal) {
                return false;
            }
            at += literal.len();
            let Some((placeholder, after)) =
                rest.strip_prefix(OPEN).and_then(|inner| inner.split_once(CLOSE))
            else {
                return rest.is_empty() && at == text.len();
            };
            (literal, rest) = split_literal(after);
            let mut lengths = self.matching_lengths(placeholder, &text[at..]);
            if placeholder == SECRET {
                let all: &Vec<_> = secrets.get_or_insert_with(|| self.secret_like_ranges(text));
                let from_here = all[all.partition_point(|range| range.start < at)..].iter();
                lengths.extend(from_here.take_while(|range| range.start == at).map(Range::len));
                // The stored text may have part of this secret unmasked.
                let around = all[..all.partition_point(|range| range.start <= at)].last();
                lengths.extend(
                    around
                        .filter(|range| range.len() < LENGTHS.end)
                        .map_or(0..0, |range| 1..range.end.saturating_sub(at) + 1)
                        .filter(|length| text.is_char_boundary(at + length)),
                );
            }
            let goes_on = |length: &usize| {
                let after = &text[at + length..];
                if rest.is_empty() { after == literal } else { after.starts_with(&literal) }
            };
            let Some(length) = lengths.into_iter().filter(goes_on).max() else { return false };
            at += length;
        }
    }

    /// Returns the length of each prefix of `text` that can fill `placeholder`.
    fn matching_lengths(&self, placeholder: &str, text: &str) -> Vec<usize> {
        let (names, recorded) =
            placeholder.split_at(placeholder.find(['=', '#']).unwrap_or(placeholder.len()));
        let named =
            self.machine_values.iter().filter(|local| names.split('|').any(|name| name == local.name));
        let values = named.map(|local| &*local.value).chain(recorded.strip_prefix('='));
        let mut lengths: Vec<_> = values.filter(|value| text.starts_with(value)).map(str::len).collect();
        if let Some(digest) = recorded.strip_prefix('#') {
            let mut ends =
                LENGTHS.filter(|end| text.is_char_boundary(*end) && stands_alone(text, &(0..*end)));
            lengths.extend(ends.find(|end| short_digest(&text[..*end]) == digest));
        }
        lengths
    }

    /// Returns the ranges of secrets, and of the references and masks that `--fix` or `inspect` put in their place.
    fn secret_like_ranges(&self, text: &str) -> Vec<Range<usize>> {
        let mut ranges = self.redactor.secret_ranges(text);
        let references = reference::find(text).into_iter();
        let references = references.filter(|found| found.is_plain_variable() || is_stored_file(found));
        ranges.extend(references.map(|found| found.range));
        ranges.extend(reference::stored(text).map(|found| found.range));
        ranges.extend(text.match_indices(MASK).map(|(at, _)| at..at + MASK.len()));
        ranges.sort_by_key(|range| range.start);
        ranges
    }
}

/// Whether a reference is to one of the files that `--fix` moves secrets to.
fn is_stored_file(found: &reference::Reference<'_>) -> bool {
    found.style == reference::Style::File && reference::is_in_secret_store(found.name)
}

/// Whether `new` masks a secret that `old`, which fits the same text, has wholly or partly in clear.
pub(super) fn hides_more(new: &str, old: &str) -> bool {
    let in_clear = |text: &str| outside_placeholders(text).map(str::len).sum::<usize>();
    [SECRET, OPAQUE].iter().any(|placeholder| new.contains(&format!("{OPEN}{placeholder}")))
        && in_clear(new) < in_clear(old)
}

/// Whether `value` is made of common words, like `eu-west-1`. The digest of anything else could give a password away.
fn is_made_of_words(value: &str) -> bool {
    let is_word = |part: &str| part.bytes().all(|byte| byte.is_ascii_lowercase()) || part.len() <= 2;
    value
        .trim_start_matches("http://")
        .trim_start_matches("https://")
        .split(['-', '_', '.', '/'])
        .all(is_word)
}

fn is_common(value: &str) -> bool {
    COMMON_VALUES.split_whitespace().any(|common| common.eq_ignore_ascii_case(value))
}

pub(super) fn is_switch(value: &str) -> bool {
    SWITCHES.iter().chain(&["0", "1", "on", "no"]).any(|switch| switch.eq_ignore_ascii_case(value))
}

fn outside_placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.split(OPEN).map(|piece| piece.split_once(CLOSE).map_or(piece, |(_, after)| after))
}

fn short_digest(value: &str) -> String {
    hex(&Sha256::digest(value)[..8])
}

/// Whether `range` is not part of a longer word, as `/home/al` is in `/home/alice`.
fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    let joins = |c: char| c.is_ascii_alphanumeric() || c == '_';
    !text[..range.start].ends_with(joins) && !text[range.end..].starts_with(joins)
}

/// Splits `stored` into the unescaped text before the first placeholder, and the rest.
fn split_literal(stored: &str) -> (String, &str) {
    let (mut literal, mut rest) = (String::new(), stored);
    loop {
        let (plain, after) = rest.split_at(rest.find(OPEN).unwrap_or(rest.len()));
        literal.push_str(plain);
        let Some(after_escape) = after.strip_prefix("⟦⟦") else { return (literal, after) };
        literal.push(OPEN);
        rest = after_escape;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn machine([cwd, zone, region, key]: [&str; 4]) -> (Vec<MachineValue>, Redactor) {
        let local =
            |name: &str, value: &str, kind| MachineValue { name: name.into(), value: value.into(), kind };
        let machine_values = vec![
            local("cwd", cwd, MachineValueKind::Folder),
            local("timezone", zone, MachineValueKind::Zone),
            local("$REGION", region, MachineValueKind::Setting),
            local("$API_KEY", key, MachineValueKind::Setting),
        ];
        (machine_values, secrets_worth_hiding(&[key.into()]))
    }

    const TOKYO: [&str; 4] = ["/home/al/app", "Asia/Tokyo", "ap-east", "k9Zq2w7x"];
    const RUNNER: [&str; 4] = ["/srv/ci", "UTC", "eu-west", "test"];

    fn store(values: [&str; 4], text: &str) -> String {
        let (machine_values, redactor) = machine(values);
        LocalValues::new(machine_values.iter(), &redactor, false).portable(text)
    }

    fn fits(values: [&str; 4], stored: &str, text: &str) -> bool {
        let (machine_values, redactor) = machine(values);
        LocalValues::new(machine_values.iter(), &redactor, false).fits(stored, text)
    }

    #[test]
    fn each_machine_fills_the_placeholders_with_its_own_values() {
        let text = |[cwd, zone, region, _]: [&str; 4]| {
            format!("A test in {cwd}/out, {zone} (e.g. Asia/Tokyo, UTC), {region} (or ap-east, eu-west).")
        };
        for (one, other) in [(TOKYO, RUNNER), (RUNNER, TOKYO)] {
            let stored = store(one, &text(one));
            assert!(!stored.contains(one[0]) && !stored.contains(one[2]), "{stored}");
            assert!(fits(other, &stored, &text(other)), "{stored}");
            for (old, new) in [
                ("/out", "/in"),
                (other[0], "/etc"),
                ("A test", "A long test"),
                ("e.g. Asia/Tokyo", "e.g. Asia/Seoul"),
            ] {
                assert!(!fits(other, &stored, &text(other).replace(old, new)), "{new}");
            }
        }
    }

    #[test]
    fn a_secret_leaves_no_trace_and_a_longer_word_is_no_value() {
        assert_eq!(store(TOKYO, "k9Zq2w7x xk9Zq2w7x /home/al/apple"), "⟦$API_KEY⟧ x⟦secret⟧ /home/al/apple");
        assert_eq!(store(["/a/b", "UTC", "tiger123", "test"], "tiger123"), "⟦$REGION⟧");
        assert!(!fits(TOKYO, "run ⟦secret⟧", "run $(id)") && fits(TOKYO, "run ⟦secret⟧", "run ${KEY}"));
    }

    proptest! {
        #[test]
        fn a_text_fits_itself_and_no_longer_one(text in "(⟦|⟧|cwd|/home/al/app|ap-east|k9Zq2w7x|[ é=#])*") {
            let stored = store(TOKYO, &text);
            prop_assert!(fits(TOKYO, &stored, &text), "{}", stored);
            prop_assert!(!fits(TOKYO, &stored, &(text.clone() + " x")));
            fits(TOKYO, &text, &stored);
        }
    }
}
