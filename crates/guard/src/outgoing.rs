//! Looks for secrets and masks in the arguments of a call.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_analysis::Role;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Node, Redactor};
use mcpwarrant_redact::secret::{self, name_words};

use crate::Settings;
use crate::arguments::{each_text, label};
use crate::refusal::Refusal;
use crate::results::{MASK, WARNING_START};

/// A tool or an argument with one of these words in its name puts a file somewhere else than on this machine.
const ELSEWHERE: &str = "upload push commit publish share send sync remote ssh sftp ftp owner repo repository branch \
                         bucket drive site gist host url container id";

/// The first thing that `look` finds in `text`, or in what `text` is an encoding of.
fn in_any_encoding<T>(text: &str, look: impl Fn(&str) -> Option<T>) -> Option<T> {
    let encoded = |text: &str| mcpwarrant_analysis::decodings(text).find_map(|decoded| look(&decoded));
    // In an address, a slash or an escape runs into what is encoded.
    let in_address = || {
        let plain = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        look(&plain).or_else(|| plain.split('/').find_map(encoded))
    };
    look(text).or_else(|| encoded(text)).or_else(|| text.contains(['%', '/']).then(in_address)?)
}

/// The first argument in which `look`, given its name and a text, finds something, and what it found.
fn first<T>(arguments: &Node, look: impl Fn(&str, &str) -> Option<T>) -> Option<(String, T)> {
    let mut visit = |names: &[&str], text: &str| {
        let found = in_any_encoding(text, |text| look(names.last().unwrap_or(&""), text));
        found.map_or(Ok(()), |found| Err((label(names), found)))
    };
    each_text(arguments, &mut Vec::new(), &mut visit).err()
}

/// With `only_the_users`, a secret counts only if it is one of `credentials`.
pub(crate) fn secret(
    arguments: &Node,
    credentials: &Redactor,
    only_the_users: bool,
    settings: &Settings,
) -> Option<Refusal> {
    let (argument, kind) = first(arguments, |name, text| {
        let counts = |found: &secret::Secret| {
            !only_the_users || credentials.known_ranges(&text[found.range.clone()]).next().is_some()
        };
        secret::certain(text, name, credentials).into_iter().find(counts).map(|found| found.kind)
    })?;
    let next = format!("Leave it out, or change {}", settings.key("secrets"));
    Some(Refusal::new("secret", format!("{argument} holds {kind}"), next))
}

/// The digests of the secrets in `arguments`.
pub(crate) fn secret_digests(arguments: &Node, credentials: &Redactor) -> Vec<String> {
    let mut digests = Vec::new();
    let Ok(()) = each_text::<std::convert::Infallible>(arguments, &mut Vec::new(), &mut |names, text| {
        let found = secret::certain(text, names.last().unwrap_or(&""), credentials);
        digests.extend(found.into_iter().map(|found| crate::digest(text[found.range].as_bytes())));
        Ok(())
    });
    digests
}

/// A model that has read a file through any guard, and saves it whole, would save a mask in the place of a real value.
pub(crate) fn mask(arguments: &Node) -> Option<Refusal> {
    let word = MASK.trim_matches(['[', ']']);
    // Base64 has three spellings of a word, by where it starts. Its lines may be wrapped.
    let encoded =
        [0, 1, 2].map(|skipped| BASE64_STANDARD.encode(&word[skipped..][..(word.len() - skipped) / 3 * 3]));
    let holds_mask = |text: &str| {
        let joined = text.replace(['\r', '\n'], "");
        text.contains(word) || encoded.iter().any(|spelling| joined.contains(spelling))
    };
    let (argument, ()) = first(arguments, |_, text| holds_mask(text).then_some(()))?;
    let cause = format!(
        "{argument} holds a mask that a guard put into a result, and it would take the place of the real value"
    );
    let next = "Edit only the lines that must change. If the mask stands for a secret that you must read, \
                set `mask-secrets = false` for the server that you read it from";
    Some(Refusal::new("altered-text", cause, next))
}

/// `written` is the JSON of the arguments.
pub(crate) fn warning(written: &str) -> Option<Refusal> {
    let cause = "this call would write a warning that a guard added to a result";
    written.contains(WARNING_START).then(|| Refusal::new("altered-text", cause, "Leave the warning out"))
}

/// Whether all that the call names are files on this machine.
pub(crate) fn names_local_file(tool: &str, arguments: &Node, settings: &Settings) -> bool {
    let machine = &settings.machine;
    let is_elsewhere = |name: &str| {
        name_words(&shorten(name, 80)).iter().any(|word| ELSEWHERE.split(' ').any(|known| known == word))
    };
    if !machine.is_local || is_elsewhere(tool) {
        return false;
    }
    let mut has_file = false;
    let outcome = each_text(arguments, &mut Vec::new(), &mut |names, text| {
        let is_path = Role::of_value(names) == Role::Path;
        has_file |= is_path;
        let in_home = text.strip_prefix("~/").zip(machine.home.as_ref()).map(|(rest, home)| home.join(rest));
        let is_here = || machine.surroundings.has_folder_for(in_home.as_deref().unwrap_or(Path::new(text)));
        if names.iter().any(|name| is_elsewhere(name)) || (is_path && !is_here()) { Err(()) } else { Ok(()) }
    });
    has_file && outcome.is_ok()
}
