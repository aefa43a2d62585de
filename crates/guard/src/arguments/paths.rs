//! Finds the paths in a value, and checks them against the allowed folders.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf, Prefix};

use mcpwarrant_analysis::Role;
use mcpwarrant_document::text::listed;
use url::Url;

use super::{Value, is_url};
use crate::Settings;

/// No system accepts a longer path, and resolving one would take quadratic time.
pub(crate) const MAX_PATH_BYTES: usize = 4096;

/// Says why the value is refused, if it is.
pub(super) fn fault(value: Value<'_>, settings: &Settings) -> Option<String> {
    let folders = settings.rules.paths.as_deref()?;
    value.items().find_map(|text| fault_of_item(Value { text, ..value }, folders, settings))
}

fn fault_of_item(value: Value<'_>, folders: &[String], settings: &Settings) -> Option<String> {
    let check = |path: &str| check(path, folders, settings);
    let Value { text, role, .. } = value;
    if let Some(url) = Url::parse(text).ok().filter(|_| !has_root_or_drive(Path::new(text))) {
        // A tool that writes files could take a URL for a relative path.
        let may_be_saved_to =
            role == Role::Path && ((value.writes && !value.is_way_out) || has_dot_dot(text));
        if url.scheme() == "file" && (!role.is_prose() || !text.contains(' ')) {
            return [text].into_iter().chain(inner_paths(text, true, settings)).find_map(check);
        } else if is_url(text) && !may_be_saved_to {
            return None;
        }
    }
    // Code, patterns and messages often start with a slash. But a tool that only reads has no use for a path as content.
    if role.is_prose() {
        let is_bare = role == Role::Text && !value.writes && !text.contains(char::is_whitespace);
        let is_path = is_bare && settings.machine.is_local && is_rooted(text, settings);
        return (is_path && may_be_here(&with_home(text, settings), settings)).then(|| check(text)).flatten();
    }
    let is_path = match role {
        Role::Path => true,
        _ if text.contains('\n') => false,
        Role::Address | Role::Command => false,
        Role::Unknown if is_relative_file(text) => true,
        _ if !text.contains(' ') && has_dot_dot(text) => true,
        Role::Unknown => is_rooted(text, settings),
        _ => {
            let path = with_home(text, settings);
            let is_in_root = path.components().count() <= 2;
            is_rooted(text, settings) && (is_in_root || may_be_here(&path, settings))
        }
    };
    is_path.then_some(text).into_iter().chain(inner_paths(text, is_path, settings)).find_map(check)
}

/// Yields the words of a list or a command line that are paths, as in `a,/b`, `--file=/b` and `-f/b`.
fn inner_paths<'a>(text: &'a str, is_path: bool, settings: &'a Settings) -> impl Iterator<Item = &'a str> {
    // Brackets are common in the names of folders, as in `app/(auth)/[id]`.
    let marks = if is_path { ",;|&=<>\"'`" } else { ",;|&=@<>()[]{}\"'`" };
    let is_separator = move |c: char| c.is_whitespace() || marks.contains(c) || (c == ':' && !cfg!(windows));
    // A quoted path may have spaces, and is checked whole.
    let parts = text.split(['"', '\'']).enumerate();
    let words = parts.flat_map(move |(index, part)| {
        let whole = (index % 2 == 1 && is_rooted(part, settings)).then_some(part);
        whole.into_iter().chain(part.split(is_separator).skip(usize::from(whole.is_some())))
    });
    let words = words.skip(usize::from(is_path));
    words.map(|word| word.get(2..).filter(|_| word.starts_with('-')).unwrap_or(word)).filter(move |word| {
        let before = &text[..word.as_ptr().addr() - text.as_ptr().addr()];
        // The path of `file://host/share` is on another machine, which no other check looks at.
        let is_share = word.starts_with("//")
            && before
                .get(before.len().saturating_sub(5)..)
                .is_some_and(|end| end.eq_ignore_ascii_case("file:"));
        let is_after_scheme = before.ends_with(':') && word.starts_with("//") && !word.starts_with("///");
        let word = word.strip_prefix("//").filter(|rest| rest.starts_with('/')).unwrap_or(word);
        let is_in_home = ["~/", "~\\", "$HOME/"].iter().any(|start| word.starts_with(start));
        let is_absolute = has_root_or_drive(Path::new(word)) && word.contains(char::is_alphanumeric);
        is_in_home
            || (is_share && word.starts_with("//"))
            || (has_dot_dot(word) && word.len() > 2)
            || (is_absolute
                && word != "/dev/null"
                && !is_after_scheme
                && may_be_here(Path::new(word), settings))
    })
}

/// A route such as `/users/7` is in none of this machine's folders.
fn may_be_here(path: &Path, Settings { machine, .. }: &Settings) -> bool {
    let can_look = machine.is_local && path.as_os_str().len() <= MAX_PATH_BYTES && share_of(path).is_none();
    !can_look || machine.environment.has_folder_for(&path.join("a"))
}

fn check(text: &str, folders: &[String], settings: &Settings) -> Option<String> {
    let machine = &settings.machine;
    let path = match Url::parse(text) {
        Ok(url) if url.scheme() == "file" => url.to_file_path().unwrap_or_default(),
        _ => with_home(text, settings),
    };
    // A server expands variables in its own way, so the guard cannot know where they lead.
    let has_variable = text
        .split('$')
        .skip(1)
        .any(|name| name.starts_with(|c: char| c == '{' || c == '(' || c.is_ascii_uppercase()))
        || (cfg!(windows) && has_percent_variable(text));
    if !path.is_absolute()
        || has_dot_dot(text)
        || has_variable
        || text.contains('\0')
        || text.len() > MAX_PATH_BYTES
    {
        return Some("must be an absolute path, with no `..` and no variable".to_owned());
    }
    let allowed =
        || folders.iter().map(|folder| normalized(&machine.policy_folder.join(with_home(folder, settings))));
    // Windows logs in to another machine's share merely to look a path up.
    let may_look = share_of(&path)
        .is_none_or(|share| allowed().any(|folder| share_of(&folder).as_ref() == Some(&share)));
    let is_inside = may_look && {
        let real = machine.environment.real_path(&path);
        allowed().any(|folder| real.starts_with(machine.environment.real_path(&folder)))
    };
    (!is_inside).then(|| format!("is outside the allowed folders ({})", listed(folders, 4)))
}

pub(crate) fn with_home(text: &str, settings: &Settings) -> PathBuf {
    let rest = text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(['/', '\\']));
    match rest.zip(settings.machine.home.as_ref()) {
        Some((rest, home)) => home.join(rest.trim_start_matches(['/', '\\'])),
        None => PathBuf::from(text),
    }
}

fn is_rooted(text: &str, settings: &Settings) -> bool {
    has_root_or_drive(&with_home(text, settings)) && !text.starts_with("// ")
}

/// Whether `text` has the form of `notes/a.txt` or `./a`.
fn is_relative_file(text: &str) -> bool {
    let is_file = |(folder, name): (&str, &str)| {
        !folder.contains(['.', ':']) && name.contains('.') && name.ends_with(char::is_alphabetic)
    };
    !text.contains(' ') && (text.starts_with("./") || text.rsplit_once(['/', '\\']).is_some_and(is_file))
}

fn has_dot_dot(text: &str) -> bool {
    let decoded = text.to_lowercase().replace("%2e", ".").replace("%2f", "/");
    decoded.split(['/', '\\']).any(|part| part == "..")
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
