//! Paths that hand a server a whole disk, a home folder or the container engine.

use mcpwarrant_model::secret::name_words;
use mcpwarrant_model::{Grant, Reach, Word, reference};

use super::Analysis;

const HOME_VARIABLES: &[&str] = &["home", "userhome", "userprofile", "homepath"];
const SOCKETS: &[&str] =
    &["docker.sock", "docker.sock.raw", "podman.sock", "containerd.sock", "pipe/docker_engine"];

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
                self.grant_paths(&value);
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
        if (names_folder && !names_something_else(name)) || reach(&value.text) == Some(Reach::EngineSocket) {
            self.grant_paths(value);
        }
    }

    fn grant_paths(&mut self, list: &Word) {
        if self.elsewhere {
            return;
        }
        let text = self.substitute(list).text;
        let paths = text.trim_matches(['[', ']']).split([',', ';']).map(|path| path.trim_matches([' ', '"']));
        let widest = paths.filter_map(reach).min();
        self.launch.grants.extend(widest.map(|reach| Grant { reach, word: list.clone() }));
    }
}

/// Mounting the folder of the engine's socket gives the socket.
pub(super) fn mount_reach(source: &str) -> Option<Reach> {
    if matches!(source.trim_end_matches('/'), "/var/run" | "/run") {
        Some(Reach::EngineSocket)
    } else {
        reach(source)
    }
}

fn names_something_else(name: &str) -> bool {
    let words = name_words(name);
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    has(NOT_FOLDERS) && !has(&["allowed", "dir", "dirs", "directory", "directories", "folder"])
        || has(&["exclude", "deny", "blocked"])
}

fn reach(path: &str) -> Option<Reach> {
    let mut path = path.trim_start_matches("file://").replace('\\', "/").to_lowercase();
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
        [drive, rest @ ..] if is_drive(drive) => rest,
        _ if !path.starts_with('/') => return None,
        // Windows drives, as WSL and Docker Desktop show them.
        ["mnt" | "host_mnt", drive, rest @ ..] if drive.len() == 1 => rest,
        all => all,
    };
    match below_root {
        [] | ["volumes"] => Some(Reach::Disk),
        ["users", "shared" | "public"] => None,
        ["root"] | ["home" | "users"] | ["home" | "users", _] => Some(Reach::Home),
        _ => None,
    }
}
