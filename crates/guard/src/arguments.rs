//! Checks a call's arguments against the allowed hosts, paths and recipients, and formats them for an approval prompt.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf, Prefix};

use mcpwarrant_analysis::Role;
use mcpwarrant_document::text::{glob, listed, shorten};
use mcpwarrant_model::{Node, Redactor};
use url::Url;

use crate::Settings;
use crate::message::quoted;
use crate::refusal::Refusal;

/// No system accepts a longer path, and resolving one would take quadratic time.
const MAX_PATH_BYTES: usize = 4096;

/// Visits each key and each scalar value. A value comes with the keys that lead to it, outermost first.
pub(crate) fn visit_texts<'a, E>(
    node: &'a Node,
    names: &mut Vec<&'a str>,
    visit: &mut impl FnMut(&[&'a str], &'a str) -> Result<(), E>,
) -> Result<(), E> {
    node.as_text().map_or(Ok(()), |text| visit(names, text))?;
    node.items().iter().try_for_each(|item| visit_texts(item, names, visit))?;
    node.members().iter().try_for_each(|member| {
        visit(&[], &member.key)?;
        names.push(&member.key);
        visit_texts(&member.value, names, visit)?;
        names.pop();
        Ok(())
    })
}

pub(crate) fn label(names: &[&str]) -> String {
    if names.is_empty() {
        "the name of an argument".to_owned()
    } else {
        format!("`{}`", shorten(&names.join("."), 80))
    }
}

/// Refuses the first argument that an allow list does not cover. With `is_way_out`, a URL inside a text counts too.
pub(crate) fn check_allow_lists(arguments: &Node, is_way_out: bool, settings: &Settings) -> Option<Refusal> {
    let rules = &settings.rules;
    if !rules.limits_hosts() && rules.paths.is_none() && rules.recipients.is_none() {
        return None;
    }
    let mut check = |names: &[&str], text: &str| {
        let role = Role::of_value(names);
        let host = rules.limits_hosts().then(|| host_fault(text, role == Role::Url, is_way_out, settings));
        let path = rules.paths.as_deref().map(|folders| path_fault(text, role, folders, settings));
        let recipients = rules.recipients.as_deref().filter(|_| role == Role::Recipient);
        let recipient = recipients.map(|allowed| recipient_fault(text, allowed));
        for (key, fault) in [("hosts", host), ("paths", path), ("recipients", recipient)] {
            if let Some(why) = fault.flatten().filter(|_| !text.trim().is_empty()) {
                let next = format!("Use an allowed value, or change {}", settings.key(key));
                return Err(Refusal::new(key, format!("{} {why}", label(names)), next));
            }
        }
        Ok(())
    };
    visit_texts(arguments, &mut Vec::new(), &mut check).err()
}

/// Formats the arguments for an approval prompt. URLs, recipients and paths come first, and each value is shortened, so
/// that a long value cannot push the recipient out of sight.
pub(crate) fn for_prompt(arguments: &Node, redactor: &Redactor) -> String {
    const MAX_VALUE_BYTES: usize = 800;
    const MAX_VALUES: usize = 24;
    let mut values = Vec::new();
    let Ok(()) = visit_texts::<std::convert::Infallible>(arguments, &mut Vec::new(), &mut |names, text| {
        let leads_somewhere = matches!(Role::of_value(names), Role::Url | Role::Recipient | Role::Path);
        if !names.is_empty() || !arguments.is_object() {
            values.push((!leads_somewhere, shorten(&names.join("."), 80).into_owned(), text));
        }
        Ok(())
    });
    values.sort_by_key(|(is_plain, ..)| *is_plain);
    let one = |(_, name, text): &(bool, String, &str)| {
        let masked = redactor.mask(text);
        let head = masked.floor_char_boundary(MAX_VALUE_BYTES / 2);
        let tail = masked.floor_char_boundary(masked.len().saturating_sub(MAX_VALUE_BYTES / 2));
        let value = match tail.checked_sub(head).filter(|_| masked.len() > MAX_VALUE_BYTES) {
            Some(more) => {
                format!("{} … ({more} more bytes) … {}", quoted(&masked[..head]), quoted(&masked[tail..]))
            }
            None => quoted(&masked),
        };
        redactor.clean(&format!("{name} = {value}")).to_string()
    };
    let more = (values.len() > MAX_VALUES).then(|| format!("… ({} more values)", values.len() - MAX_VALUES));
    Vec::from_iter(values.iter().take(MAX_VALUES).map(one).chain(more)).join("\n")
}

fn host_fault(text: &str, is_address: bool, is_way_out: bool, settings: &Settings) -> Option<String> {
    let text = text.trim();
    let is_whole = is_address
        || (!text.contains(char::is_whitespace) && Url::parse(text).is_ok_and(|url| url.has_host()));
    let with_scheme = text
        .match_indices("://")
        .map(|(at, _)| text[..at].trim_end_matches(|c: char| c.is_ascii_alphanumeric()).len());
    let without = ["](//", "=\"//", "='//"]
        .into_iter()
        .flat_map(|mark| text.match_indices(mark))
        .map(|(at, mark)| at + mark.len());
    let inside = with_scheme.chain(without).filter(|_| is_way_out || is_address).map(|start| {
        let head = &text[start..text.floor_char_boundary(start + 512)];
        let address = head.split(|c: char| c.is_whitespace() || "<>".contains(c)).next().unwrap_or_default();
        address.trim_end_matches(['"', '\'', '`', ')', ']', '.', ',', ';'])
    });
    is_whole.then_some(text).into_iter().chain(inside).find_map(|address| {
        let whole = if address.contains("://") { address.to_owned() } else { format!("https://{address}") };
        let after_scheme = whole.split_once("://").map_or("", |(_, rest)| rest);
        let authority = after_scheme.split(['/', '?', '#']).next().unwrap_or_default();
        // If the authority has other characters, parsers disagree on where the host ends.
        let is_plain = (1..=260).contains(&authority.len())
            && authority.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
        match Url::parse(&whole) {
            Ok(url) if url.scheme() == "file" && settings.rules.paths.is_some() && address == text => None,
            Ok(url) if is_plain && settings.rules.allows_url(url.as_str()) => None,
            Ok(url) if is_plain => {
                Some(format!("has a URL at `{}` that is not allowed", shorten(url.host_str()?, 100)))
            }
            _ => Some("has a URL whose host is ambiguous".to_owned()),
        }
    })
}

fn path_fault(text: &str, role: Role, folders: &[String], settings: &Settings) -> Option<String> {
    let (machine, is_path) = (&settings.machine, role == Role::Path);
    // Code, patterns and messages often start with a slash.
    let is_prose = matches!(role, Role::Content | Role::Query | Role::Code);
    let has_dot_dot = || {
        let decoded = text.to_lowercase().replace("%2e", ".").replace("%2f", "/");
        decoded.split(['/', '\\']).any(|part| part == "..")
    };
    let expand = |text: &str| {
        let rest = text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\']));
        match rest.zip(machine.home.as_ref()) {
            Some((rest, home)) => home.join(rest.trim_start_matches(['/', '\\'])),
            None => PathBuf::from(text),
        }
    };
    let path = match Url::parse(text) {
        Ok(url) if url.scheme() == "file" => url.to_file_path().unwrap_or_default(),
        Ok(url) if url.has_host() && !is_path && !has_root_or_drive(Path::new(text)) => return None,
        _ if !is_path && (text.contains('\n') || is_prose) => return None,
        _ if !is_path && !has_root_or_drive(&expand(text)) && (text.contains(' ') || !has_dot_dot()) => {
            return None;
        }
        _ => expand(text),
    };
    // A server expands variables in its own way, so the guard cannot know where they lead.
    let has_variable = text
        .split('$')
        .skip(1)
        .any(|name| name.starts_with(|c: char| c == '{' || c == '(' || c.is_ascii_uppercase()))
        || (cfg!(windows) && has_percent_variable(text));
    if !path.is_absolute()
        || has_dot_dot()
        || has_variable
        || text.contains('\0')
        || text.len() > MAX_PATH_BYTES
    {
        return Some("must be an absolute path, with no `..` and no variable".to_owned());
    }
    let allowed = || folders.iter().map(|folder| normalized(&machine.policy_folder.join(expand(folder))));
    // Windows logs in to another machine's share merely to look a path up.
    let may_look = share_of(&path)
        .is_none_or(|share| allowed().any(|folder| share_of(&folder).as_ref() == Some(&share)));
    let is_inside = may_look && {
        let real = machine.environment.real_path(&path);
        allowed().any(|folder| real.starts_with(machine.environment.real_path(&folder)))
    };
    (!is_inside).then(|| format!("is outside the allowed folders ({})", listed(folders, 4)))
}

/// Whether `path` starts at a root or a drive. On Windows, `\a` and `C:a` do so although they are not absolute.
fn has_root_or_drive(path: &Path) -> bool {
    matches!(path.components().next(), Some(Component::RootDir | Component::Prefix(_)))
}

/// Returns the network share or device that a Windows path starts at, if it is not on a drive.
fn share_of(path: &Path) -> Option<OsString> {
    let Component::Prefix(start) = path.components().next()? else { return None };
    let is_drive = matches!(start.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_));
    (!is_drive).then(|| start.as_os_str().to_ascii_lowercase())
}

fn has_percent_variable(text: &str) -> bool {
    let is_escape = |name: &str| name.len() == 2 && name.chars().all(|c| c.is_ascii_hexdigit());
    let is_name = |name: &str| {
        !is_escape(name)
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    text.rsplit_once('%').is_some_and(|(before, _)| before.split('%').skip(1).any(is_name))
}

fn normalized(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut normalized, part| {
        match part {
            Component::CurDir if normalized.has_root() => {}
            Component::ParentDir if normalized.pop() => {}
            _ => normalized.push(part),
        }
        normalized
    })
}

fn recipient_fault(text: &str, allowed: &[String]) -> Option<String> {
    let is_allowed = |one: &str| {
        one.matches('@').count() <= 1
            && !one.contains(['%', '!', ' '])
            && allowed.iter().any(|pattern| glob(&pattern.to_lowercase(), &one.to_lowercase()))
    };
    // An argument named `to` can also be the end of a date range.
    let is_day = |piece: &str| {
        piece.get(..10).is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok()) && !piece.contains('@')
    };
    let mut pieces =
        text.split([',', ';', '\n', '\r']).map(str::trim).filter(|piece| !piece.is_empty() && !is_day(piece));
    let is_foreign = |piece: &str| match piece.strip_suffix('>').and_then(|rest| rest.split_once('<')) {
        Some((display_name, address)) => display_name.contains('@') || !is_allowed(address),
        None => !is_allowed(piece) && !allowed.iter().any(|name| name == piece),
    };
    pieces.any(is_foreign).then(|| "names a recipient that is not allowed".to_owned())
}
