//! Finds paths that give a server a whole disk, a home folder, keys, the system's settings or the container engine.

use mcpwarrant_model::{Grant, Reach, Word};
use mcpwarrant_redact::reference;
use mcpwarrant_redact::secret::name_words;

use super::Analysis;

const HOME_VARIABLES: &[&str] = &["home", "userhome", "userprofile", "homepath"];
const SOCKETS: &[&str] =
    &["docker.sock", "docker.sock.raw", "podman.sock", "containerd.sock", "pipe/docker_engine"];

/// The folders in a home folder that hold keys or logins. A folder above one of them gives it too.
const CREDENTIAL_FOLDERS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".password-store",
    ".mozilla",
    ".config/gcloud",
    ".config/gh",
    ".config/google-chrome",
    ".config/chromium",
    ".config/mcpwarrant",
    ".local/share/keyrings",
    ".claude",
    ".codex",
    ".gemini",
    "library/keychains",
    "library/application support/google/chrome",
    "appdata/roaming/microsoft/credentials",
    "appdata/local/google/chrome",
];

/// After a flag with one of these words, `/` is part of a URL or a piece of punctuation.
const NOT_FOLDERS: &[&str] = &[
    "prefix",
    "endpoint",
    "route",
    "url",
    "uri",
    "separator",
    "delimiter",
    "http",
    "sse",
    "mcp",
    "message",
    "context",
    "base",
    "vhost",
    "exclude",
    "deny",
    "ignore",
    "block",
    "home",
];
/// With one of these words, a name says where a program finds its own files, and opens nothing to the model.
const OWN_USES: &[&str] =
    &["config", "settings", "system", "cache", "cert", "certs", "credentials", "key", "keys"];
/// A variable grants a folder only if its name has one of these.
const FOLDER_WORDS: &[&str] = &[
    "allowed",
    "allow",
    "dir",
    "dirs",
    "directory",
    "directories",
    "folder",
    "folders",
    "root",
    "roots",
    "paths",
    "workspace",
];

impl Analysis {
    pub(crate) fn server_arguments(&mut self, arguments: &[Word]) {
        let mut flag = "";
        for argument in arguments {
            let (name, value) = match argument.text.split_once('=') {
                Some((name, _)) if name.starts_with('-') => (name, argument.tail(name.len() + 1)),
                _ => (flag, argument.clone()),
            };
            if !names_something_else(name) {
                self.grant_paths(name, &value);
            }
            flag = if argument.text.starts_with('-') && !argument.text.contains('=') {
                &argument.text
            } else {
                ""
            };
        }
    }

    pub(super) fn variable_grants(&mut self, name: &str, value: &Word) {
        let names_folder = name_words(name).iter().any(|word| FOLDER_WORDS.contains(&word.as_str()));
        if (names_folder && !names_something_else(name))
            || self.reach(&value.text) == Some(Reach::EngineSocket)
        {
            self.grant_paths(name, value);
        }
    }

    /// `name` is the flag or the variable that holds `list`.
    fn grant_paths(&mut self, name: &str, list: &Word) {
        if self.elsewhere {
            return;
        }
        let text = self.substitute(list).text;
        let paths = text.trim_matches(['[', ']']).split([',', ';']).map(|path| path.trim_matches([' ', '"']));
        let is_for_own_use = name_words(name).iter().any(|word| OWN_USES.contains(&&**word));
        let is_granted =
            |reach: &Reach| !(is_for_own_use && matches!(reach, Reach::Credentials | Reach::System));
        let widest = paths.filter_map(|path| self.reach(path)).filter(is_granted).min();
        self.launch.grants.extend(widest.map(|reach| Grant { reach, word: list.clone() }));
    }

    /// Mounting the folder of the engine's socket gives the socket.
    pub(super) fn mount_reach(&self, source: &str) -> Option<Reach> {
        if matches!(source.trim_end_matches('/'), "/var/run" | "/run") {
            Some(Reach::EngineSocket)
        } else {
            self.reach(source)
        }
    }

    /// The user's own home folder counts wherever it is, and so does each folder above it.
    fn reach(&self, path: &str) -> Option<Reach> {
        let path = comparable(path);
        let by_home = |home: &String| match path.strip_prefix(home) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => reach(format!("~{rest}")),
            _ => home
                .strip_prefix(&path)
                .filter(|rest| rest.starts_with('/') && !path.is_empty())
                .map(|_| Reach::Home),
        };
        let homes = self.homes.iter().filter(|home| home.len() > 1);
        homes.filter_map(by_home).chain(reach(path.clone())).min()
    }
}

/// `path` in lower case, with forward slashes and none after a name at its end.
pub(super) fn comparable(path: &str) -> String {
    let mut path = path.trim_start_matches("file://").replace('\\', "/").to_lowercase();
    path.truncate(path.trim_end_matches('/').len().max(1));
    path
}

fn names_something_else(name: &str) -> bool {
    let words = name_words(name);
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    has(NOT_FOLDERS) && !has(&["allowed", "dir", "dirs", "directory", "directories", "folder"])
        || has(&["exclude", "deny", "blocked"])
}

fn reach(mut path: String) -> Option<Reach> {
    if SOCKETS.iter().any(|socket| path.ends_with(socket)) {
        return Some(Reach::EngineSocket);
    }
    if let Some(found) = reference::find(&path).first().filter(|found| HOME_VARIABLES.contains(&found.name)) {
        path =
            format!("{}~{}", &path[..found.range.start], &path[found.range.end..]).replace("%homedrive%", "");
    }
    let is_drive = |part: &str| matches!(part.as_bytes(), [b'a'..=b'z', b':']) || part == "%systemdrive%";
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | "." | "*" | "**")) {
        if part == ".." && parts.last().is_some_and(|last| *last != "~") {
            parts.pop();
        } else if part != ".." || !path.starts_with('/') {
            parts.push(part);
        }
    }
    let below_root = match parts.as_slice() {
        ["~"] | ["~", ".."] => return Some(Reach::Home),
        ["~", rest @ ..] => return in_home(rest),
        [drive, rest @ ..] if is_drive(drive) => rest,
        _ if !path.starts_with('/') => return None,
        // Windows drives, as WSL and Docker Desktop show them.
        ["mnt" | "host_mnt", drive, rest @ ..] if drive.len() == 1 => rest,
        all => all,
    };
    match below_root {
        [] | ["volumes"] => Some(Reach::Disk),
        ["users", "shared" | "public"] => None,
        ["home" | "users"] | ["var", "home"] => Some(Reach::Home),
        ["root", rest @ ..] | ["home" | "users", _, rest @ ..] | ["var", "home", _, rest @ ..] => {
            in_home(rest)
        }
        ["etc" | "private" | "var" | "proc" | "windows"] | ["private", "etc"] | ["etc", "ssh"] => {
            Some(Reach::System)
        }
        _ => None,
    }
}

/// Whether a path below the home folder has keys or logins in it.
pub fn holds_credentials(path: &str) -> bool {
    in_home(&Vec::from_iter(comparable(path).split('/'))).is_some()
}

/// Says what a path gives access to. `parts` are its components below a home folder.
fn in_home(parts: &[&str]) -> Option<Reach> {
    let holds_keys = |folder: &&str| folder.split('/').take(parts.len()).eq(parts.iter().copied());
    if parts.is_empty() {
        Some(Reach::Home)
    } else {
        CREDENTIAL_FOLDERS.iter().any(holds_keys).then_some(Reach::Credentials)
    }
}
