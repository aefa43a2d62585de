//! Searches the arguments of a call for secrets, and for masks and warnings that a guard put into an earlier result.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_analysis::Role;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Class, Node, Redactor, Trait};
use mcpwarrant_redact::secret::{self, name_words};

use crate::Settings;
use crate::arguments::{label, visit_texts};
use crate::catalog::Entry;
use crate::refusal::Refusal;
use crate::results::{MASK, WARNING_START};

/// If the name of a tool or an argument has one of these words, the file goes to another machine.
const REMOTE_WORDS: &str = "upload push commit publish share send sync remote ssh sftp ftp owner repo repository branch \
                         bucket drive site gist host url container id";

/// Returns the first thing that `look` finds in `text`, or in a decoding of it.
fn in_any_encoding<T>(text: &str, look: impl Fn(&str) -> Option<T>) -> Option<T> {
    let encoded = |text: &str| mcpwarrant_analysis::decodings(text).find_map(|decoded| look(&decoded));
    // In a URL, a slash or a percent escape can adjoin the encoded part.
    let in_address = || {
        let plain = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        look(&plain).or_else(|| plain.split('/').find_map(encoded))
    };
    look(text).or_else(|| encoded(text)).or_else(|| text.contains(['%', '/']).then(in_address)?)
}

/// Returns the label of the first argument in which `look(name, text)` finds something, and what it found.
fn find_in_arguments<T>(arguments: &Node, look: impl Fn(&str, &str) -> Option<T>) -> Option<(String, T)> {
    let mut visit = |names: &[&str], text: &str| {
        let found = in_any_encoding(text, |text| look(names.last().unwrap_or(&""), text));
        found.map_or(Ok(()), |found| Err((label(names), found)))
    };
    visit_texts(arguments, &mut Vec::new(), &mut visit).err()
}

/// Refuses a call that holds a secret. With `only_known`, a secret counts only if it is one of `credentials`.
pub(crate) fn secret(
    arguments: &Node,
    credentials: &Redactor,
    only_known: bool,
    settings: &Settings,
) -> Option<Refusal> {
    let (argument, kind) = find_in_arguments(arguments, |name, text| {
        let counts = |found: &secret::Secret| {
            !only_known || credentials.known_ranges(&text[found.range.clone()]).next().is_some()
        };
        secret::certain(text, name, credentials).into_iter().find(counts).map(|found| found.kind)
    })?;
    let next = format!("Leave it out, or change {}", settings.key("secrets"));
    Some(Refusal::new("secret", format!("{argument} holds {kind}"), next))
}

/// Refuses an address or a post that holds a secret.
pub(crate) fn secret_in_text(text: &str, credentials: &Redactor, settings: &Settings) -> Option<Refusal> {
    let kind = in_any_encoding(text, |text| Some(secret::certain(text, "", credentials).first()?.kind))?;
    let next = format!("Leave it out, or change {}", settings.key("secrets"));
    Some(Refusal::new("secret", format!("it would send {kind}"), next))
}

/// Returns the digests of the secrets in `arguments`.
pub(crate) fn secret_digests(arguments: &Node, credentials: &Redactor) -> Vec<String> {
    let mut digests = Vec::new();
    let Ok(()) = visit_texts::<std::convert::Infallible>(arguments, &mut Vec::new(), &mut |names, text| {
        let found = secret::certain(text, names.last().unwrap_or(&""), credentials);
        digests.extend(found.into_iter().map(|found| crate::digest(text[found.range].as_bytes())));
        Ok(())
    });
    digests
}

/// Refuses a call that holds a mask. A model that saves a masked file would overwrite the real value with the mask.
pub(crate) fn mask(arguments: &Node) -> Option<Refusal> {
    let word = MASK.trim_matches(['[', ']']);
    // Base64 encodes a word in three ways, depending on its offset. The encoded lines may be wrapped.
    let encoded =
        [0, 1, 2].map(|skipped| BASE64_STANDARD.encode(&word[skipped..][..(word.len() - skipped) / 3 * 3]));
    let holds_mask = |text: &str| {
        let joined = text.replace(['\r', '\n'], "");
        text.contains(word) || encoded.iter().any(|spelling| joined.contains(spelling))
    };
    let (argument, ()) = find_in_arguments(arguments, |_, text| holds_mask(text).then_some(()))?;
    let cause = format!("{argument} holds a mask from a guard, which would overwrite the real value");
    let next = "Edit only the lines that must change. If the mask stands for a secret that you must read, \
                set `mask-secrets = false` for the server that you read it from";
    Some(Refusal::new("altered-text", cause, next))
}

/// Objects to a call that holds one of the guard's warnings. `written` is the JSON of the arguments.
pub(crate) fn warning(written: &str) -> Option<Refusal> {
    let cause = "this call would write a warning that a guard added to a result";
    written.contains(WARNING_START).then(|| Refusal::new("altered-text", cause, "Leave the warning out"))
}

/// Whether the call only writes files on this machine. A secret that the agent made up, as for a test, is harmless there.
pub(crate) fn writes_local_file(entry: &Entry, arguments: &Node, settings: &Settings) -> bool {
    let machine = &settings.machine;
    let is_elsewhere = |name: &str| {
        name_words(&shorten(name, 80)).iter().any(|word| REMOTE_WORDS.split(' ').any(|known| known == word))
    };
    if entry.class < Class::Write
        || entry.traits.contains(&Trait::WayOut)
        || !machine.is_local
        || is_elsewhere(&entry.name)
    {
        return false;
    }
    let mut has_file = false;
    let outcome = visit_texts(arguments, &mut Vec::new(), &mut |names, text| {
        let is_path = Role::in_call(&entry.name, None, names) == Role::Path;
        has_file |= is_path;
        let in_home = text.strip_prefix("~/").zip(machine.home.as_ref()).map(|(rest, home)| home.join(rest));
        let is_here = || machine.environment.has_folder_for(in_home.as_deref().unwrap_or(Path::new(text)));
        if names.iter().any(|name| is_elsewhere(name)) || (is_path && !is_here()) { Err(()) } else { Ok(()) }
    });
    has_file && outcome.is_ok()
}
