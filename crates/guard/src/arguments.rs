//! Holds the arguments of a call against the allow lists, and shows them to a person.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf, Prefix};

use mcpwarrant_analysis::Role;
use mcpwarrant_document::text::{glob, listed, shorten};
use mcpwarrant_model::{Node, Redactor};
use url::Url;

use crate::Settings;
use crate::message::quoted;
use crate::refusal::Refusal;

/// No system takes a longer one, and resolving it would take quadratic time.
const LONGEST_PATH: usize = 4096;

/// Visits each key and each plain value, with the names of the members that it is in, outermost first.
pub(crate) fn each_text<'a, E>(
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

pub(crate) fn label(names: &[&str]) -> String {
    if names.is_empty() {
        "the name of an argument".to_owned()
    } else {
        format!("`{}`", shorten(&names.join("."), 80))
    }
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
        let role = Role::of_value(names);
        let faults = [
            (
                "hosts",
                rules
                    .limits_hosts()
                    .then(|| foreign_host(text, role == Role::Url, is_way_out, settings))
                    .flatten(),
            ),
            ("paths", rules.paths.as_deref().and_then(|folders| foreign_path(text, role, folders, settings))),
            (
                "recipients",
                rules
                    .recipients
                    .as_deref()
                    .filter(|_| role == Role::Recipient)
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

/// For a person who is to approve them. Where they lead comes first, and each value gets its share,
/// so that a long one cannot push the recipient out of sight.
pub(crate) fn shown(arguments: &Node, redactor: &Redactor) -> String {
    const EACH: usize = 800;
    const MOST: usize = 24;
    let mut values = Vec::new();
    let Ok(()) = each_text::<std::convert::Infallible>(arguments, &mut Vec::new(), &mut |names, text| {
        let leads_somewhere = matches!(Role::of_value(names), Role::Url | Role::Recipient | Role::Path);
        values.extend(
            (!names.is_empty() || !arguments.is_object())
                .then(|| (!leads_somewhere, shorten(&names.join("."), 80).into_owned(), text)),
        );
        Ok(())
    });
    values.sort_by_key(|(is_plain, ..)| *is_plain);
    let one = |(_, name, text): &(bool, String, &str)| {
        let masked = redactor.mask(text);
        let (head, tail) = (
            masked.floor_char_boundary(EACH / 2),
            masked.floor_char_boundary(masked.len().saturating_sub(EACH / 2)),
        );
        let value = match tail.checked_sub(head).filter(|_| masked.len() > EACH) {
            Some(more) => {
                format!("{} … ({more} more bytes) … {}", quoted(&masked[..head]), quoted(&masked[tail..]))
            }
            None => quoted(&masked),
        };
        redactor.clean(&format!("{name} = {value}")).to_string()
    };
    let more = (values.len() > MOST).then(|| format!("… ({} more values)", values.len() - MOST));
    Vec::from_iter(values.iter().take(MOST).map(one).chain(more)).join("\n")
}

fn foreign_host(text: &str, is_address: bool, is_way_out: bool, settings: &Settings) -> Option<String> {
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
        let authority = whole
            .split_once("://")
            .and_then(|(_, rest)| rest.split(['/', '?', '#']).next())
            .unwrap_or_default();
        // Parsers disagree on where the host of such an address ends.
        let is_plain = (1..=260).contains(&authority.len())
            && authority.chars().all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c));
        match Url::parse(&whole) {
            Ok(url) if url.scheme() == "file" && settings.rules.paths.is_some() && address == text => None,
            Ok(url) if is_plain && settings.rules.allows_url(url.as_str()) => None,
            Ok(url) if is_plain => Some(format!(
                "leads to an address at `{}` that is not allowed",
                shorten(url.host_str()?, 100)
            )),
            _ => Some("has an address whose host cannot be told for sure".to_owned()),
        }
    })
}

fn foreign_path(text: &str, role: Role, folders: &[String], settings: &Settings) -> Option<String> {
    let (machine, is_path) = (&settings.machine, role == Role::Path);
    // Code, patterns and messages often start with a slash.
    let is_prose = matches!(role, Role::Content | Role::Query | Role::Code);
    let climbs = || {
        text.to_lowercase()
            .replace("%2e", ".")
            .replace("%2f", "/")
            .split(['/', '\\'])
            .any(|part| part == "..")
    };
    let expand = |text: &str| match (
        text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\'])),
        &machine.home,
    ) {
        (Some(rest), Some(home)) => home.join(rest.trim_start_matches(['/', '\\'])),
        _ => PathBuf::from(text),
    };
    let path = match Url::parse(text) {
        Ok(url) if url.scheme() == "file" => url.to_file_path().unwrap_or_default(),
        Ok(url) if url.has_host() && !is_path && !has_start(Path::new(text)) => return None,
        _ if !is_path && (text.contains('\n') || is_prose) => return None,
        _ if !is_path && !has_start(&expand(text)) && (text.contains(' ') || !climbs()) => return None,
        _ => expand(text),
    };
    // A server resolves these in its own way, which the guard cannot know.
    let has_variable = text
        .split('$')
        .skip(1)
        .any(|name| name.starts_with(|c: char| c == '{' || c == '(' || c.is_ascii_uppercase()))
        || (cfg!(windows) && has_percent_variable(text));
    if !path.is_absolute() || climbs() || has_variable || text.contains('\0') || text.len() > LONGEST_PATH {
        return Some("must be an absolute path, with no `..` and no variable".to_owned());
    }
    let allowed = || folders.iter().map(|folder| plain(&machine.policy_folder.join(expand(folder))));
    // Windows logs in to another machine's share merely to look a path up.
    let may_look = share_of(&path)
        .is_none_or(|share| allowed().any(|folder| share_of(&folder).as_ref() == Some(&share)));
    let is_inside = may_look && {
        let real = machine.surroundings.real_path(&path);
        allowed().any(|folder| real.starts_with(machine.surroundings.real_path(&folder)))
    };
    (!is_inside).then(|| format!("leads outside the allowed folders ({})", listed(folders, 4)))
}

/// On Windows `\a` and `C:a` are not absolute, yet they do not start at the working folder.
fn has_start(path: &Path) -> bool {
    matches!(path.components().next(), Some(Component::RootDir | Component::Prefix(_)))
}

/// The share or device that a Windows path starts at, if it is on no drive.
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
            && !one.contains(['%', '!', ' '])
            && allowed.iter().any(|pattern| glob(&pattern.to_lowercase(), &one.to_lowercase()))
    };
    // `to` also ends a span of time.
    let is_day = |piece: &str| {
        piece.get(..10).is_some_and(|day| day.parse::<jiff::civil::Date>().is_ok()) && !piece.contains('@')
    };
    let mut pieces =
        text.split([',', ';', '\n', '\r']).map(str::trim).filter(|piece| !piece.is_empty() && !is_day(piece));
    let is_foreign = |piece: &str| match piece.strip_suffix('>').and_then(|rest| rest.split_once('<')) {
        Some((for_show, address)) => for_show.contains('@') || !is_allowed(address),
        None => !is_allowed(piece) && !allowed.iter().any(|name| name == piece),
    };
    pieces.any(is_foreign).then(|| "names a recipient that is not allowed".to_owned())
}
