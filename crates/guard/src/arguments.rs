//! Holds the arguments of a call against the allow lists, and looks for secrets in them.

use std::path::{Component, Path, PathBuf};

use mcpwarrant_model::secret::name_words;
use mcpwarrant_model::text::{glob, shorten};
use mcpwarrant_model::{Node, Redactor};
use url::Url;

use crate::Settings;
use crate::refusal::Refusal;
use crate::results::secrets_in;

// An argument is of a kind if the last word of its name is.
const ADDRESSES: &str =
    "url urls uri uris href link links endpoint endpoints host hosts hostname domain domains website webhook";
const PATHS: &str = "path paths filepath file files filename dir dirs directory directories folder folders cwd root source src destination dest attachments";
const RECIPIENTS: &str =
    "to cc bcc recipient recipients email emails attendees invitees channel channels phone chat";
/// These say what form a value has, and the word before them what it is.
const FORMS: &str = "id ids name names address addresses number numbers list";

/// Visits each key and each plain value, with the names of the members that it is in, outermost first.
fn each_text<'a, E>(
    node: &'a Node,
    names: &mut Vec<&'a str>,
    visit: &mut impl FnMut(&[&'a str], &'a str) -> Result<(), E>,
) -> Result<(), E> {
    node.as_text().map_or(Ok(()), |text| visit(names, text))?;
    node.items().iter().try_for_each(|item| each_text(item, names, visit))?;
    node.members().iter().try_for_each(|member| {
        visit(&[], &member.key)?;
        names.push(&member.key);
        each_text(&member.value, names, visit)?;
        names.pop();
        Ok(())
    })
}

fn label(names: &[&str]) -> String {
    if names.is_empty() {
        "the name of an argument".to_owned()
    } else {
        format!("`{}`", shorten(&names.join("."), 80))
    }
}

pub(crate) fn secret(arguments: &Node, known: &Redactor, settings: &Settings) -> Option<Refusal> {
    let mut look = |names: &[&str], text: &str| {
        let found = |text: &str| secrets_in(text, names.last().unwrap_or(&""), known).into_iter().next();
        match found(text).or_else(|| mcpwarrant_rules::decodings(text).find_map(|decoded| found(&decoded))) {
            Some(secret) => Err(Refusal::new(
                "secret",
                format!("{} holds {}", label(names), secret.kind),
                format!("Leave it out, or change {}", settings.key("secrets")),
            )),
            None => Ok(()),
        }
    };
    each_text(arguments, &mut Vec::new(), &mut look).err()
}

/// With `is_way_out`, an address in the middle of a text counts too.
pub(crate) fn unlisted(arguments: &Node, is_way_out: bool, settings: &Settings) -> Option<Refusal> {
    let rules = &settings.rules;
    if !rules.limits_hosts() && rules.paths.is_none() && rules.recipients.is_none() {
        return None;
    }
    let mut look = |names: &[&str], text: &str| {
        let refuse = |(key, why): (&'static str, String)| {
            Refusal::new(
                key,
                format!("{} {why}", label(names)),
                format!("Use another, or change {}", settings.key(key)),
            )
        };
        let faults = [
            (
                "hosts",
                rules
                    .limits_hosts()
                    .then(|| foreign_host(text, is_a(ADDRESSES, names), is_way_out, settings))
                    .flatten(),
            ),
            (
                "paths",
                rules
                    .paths
                    .as_deref()
                    .and_then(|folders| foreign_path(text, is_a(PATHS, names), folders, settings)),
            ),
            (
                "recipients",
                rules
                    .recipients
                    .as_deref()
                    .filter(|_| is_a(RECIPIENTS, names))
                    .and_then(|list| foreign_recipient(text, list)),
            ),
        ];
        faults
            .into_iter()
            .find_map(|(key, why)| Some((key, why?)))
            .filter(|_| !text.trim().is_empty())
            .map(refuse)
            .map_or(Ok(()), Err)
    };
    each_text(arguments, &mut Vec::new(), &mut look).err()
}

fn is_a(kind: &str, names: &[&str]) -> bool {
    let among = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    // In `{"to": [{"address": …}]}` the outer name tells, and a bare `name` there is only for show.
    let inner = names.iter().rev().take(if names.last() == Some(&"name") { 1 } else { 2 });
    let mut words = inner.flat_map(|name| name_words(&shorten(name, 80)).into_iter().rev());
    words.find(|word| !among(FORMS, word)).is_some_and(|word| among(kind, &word))
}

fn foreign_host(text: &str, is_address: bool, is_way_out: bool, settings: &Settings) -> Option<String> {
    let text = text.trim();
    let is_whole = is_address
        || (!text.contains(char::is_whitespace) && Url::parse(text).is_ok_and(|url| url.has_host()));
    let inside = text.match_indices("://").filter(|_| is_way_out && !is_whole).map(|(at, _)| {
        let start = text[..at].trim_end_matches(|c: char| c.is_ascii_alphanumeric()).len();
        let address =
            text[start..].split(|c: char| c.is_whitespace() || "<>".contains(c)).next().unwrap_or_default();
        address[..address.floor_char_boundary(2048)]
            .trim_end_matches(['"', '\'', '`', ')', ']', '.', ',', ';'])
    });
    is_whole.then_some(text).into_iter().chain(inside).find_map(|address| {
        let whole = if address.contains("://") { address.to_owned() } else { format!("https://{address}") };
        let authority = whole
            .split_once("://")
            .and_then(|(_, rest)| rest.split(['/', '?', '#']).next())
            .unwrap_or_default();
        // Parsers disagree on where the host of such an address ends.
        let is_plain = !authority.is_empty()
            && authority.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
        match Url::parse(&whole) {
            Ok(url) if url.scheme() == "file" && settings.rules.paths.is_some() && is_whole => None,
            Ok(url) if is_plain && settings.rules.allows_url(url.as_str()) => None,
            Ok(url) if is_plain => Some(format!(
                "leads to an address at `{}` that is not allowed",
                shorten(url.host_str()?, 100)
            )),
            _ => Some("has an address whose host cannot be told for sure".to_owned()),
        }
    })
}

fn foreign_path(text: &str, is_path: bool, folders: &[String], settings: &Settings) -> Option<String> {
    let machine = &settings.machine;
    let expand = |text: &str| match (
        text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\'])),
        &machine.home,
    ) {
        (Some(rest), Some(home)) => home.join(rest.trim_start_matches(['/', '\\'])),
        _ => PathBuf::from(text),
    };
    let path = match Url::parse(text) {
        Ok(url) if url.scheme() == "file" => url.to_file_path().unwrap_or_default(),
        Ok(url) if url.has_host() && !is_path => return None,
        // A comment in code starts with a slash too.
        _ if !is_path
            && (text.contains(char::is_whitespace) || text.starts_with("//") || text.starts_with("/*")) =>
        {
            return None;
        }
        _ if !is_path && !text.starts_with("../") && !expand(text).is_absolute() => return None,
        _ => expand(text),
    };
    // A server resolves these in its own way, which the guard cannot know.
    let climbs = text
        .to_lowercase()
        .replace("%2e", ".")
        .replace("%2f", "/")
        .split(['/', '\\'])
        .any(|part| part == "..");
    if !path.is_absolute() || climbs || text.contains(['\0', '$']) {
        return Some("is not a whole path, with no `..` and no variable".to_owned());
    }
    let real = machine.surroundings.real_path(&path);
    let holds = |folder: &String| {
        real.starts_with(machine.surroundings.real_path(&plain(&machine.policy_folder.join(expand(folder)))))
    };
    (!folders.iter().any(holds)).then(|| "leads outside the allowed folders".to_owned())
}

fn plain(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::CurDir if plain.has_root() => {}
            Component::ParentDir if plain.pop() => {}
            _ => plain.push(part),
        }
        plain
    })
}

fn foreign_recipient(text: &str, allowed: &[String]) -> Option<String> {
    let is_allowed = |one: &str| {
        one.matches('@').count() <= 1
            && !one.contains(['%', '!'])
            && allowed.iter().any(|pattern| glob(&pattern.to_lowercase(), &one.to_lowercase()))
    };
    let pieces = text.split([',', ';', '\n', '\r']).map(str::trim).filter(|piece| !piece.is_empty());
    // Beside an address, the other words are a name for show.
    let mut all = pieces.flat_map(|piece| {
        let words = piece
            .split(|c: char| c.is_whitespace() || "<>\"()".contains(c))
            .filter(|word| word.contains('@'));
        words.chain((!piece.contains('@')).then_some(piece))
    });
    all.find(|one| !is_allowed(one)).map(|_| "names a recipient that is not allowed".to_owned())
}
