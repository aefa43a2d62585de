//! The causes that only Windows has, as plain functions that any system can test.

use std::path::Path;

use mcpwarrant_clients::Habits;
use mcpwarrant_model::{Diagnosis, Process};

/// `exists` tells whether a file of exactly that name is on the PATH.
pub(super) fn fault(habits: Habits, process: &Process, exists: &dyn Fn(&str) -> bool) -> Option<Diagnosis> {
    let name = process.name.to_lowercase();
    let is_shim = name.ends_with(".cmd")
        || name.ends_with(".bat")
        || (exists(&format!("{name}.cmd")) && !exists(&format!("{name}.exe")));
    if is_shim && !habits.runs_shims {
        let summary =
            format!("`{}` is a `.cmd` script, which cannot be started without a shell", process.name);
        return Some(Diagnosis::new(
            "A2",
            summary,
            format!("write `cmd` as the `command`, and put `/c` and `{}` before its `args`", process.name),
        ));
    }
    None
}

/// Why a process that has failed with `log` would do so on Windows.
pub(super) fn in_log(process: &Process, log: &str, is_windows: bool) -> Option<Diagnosis> {
    let words = || [&process.name].into_iter().chain(&process.arguments);
    let is_cut = |word: &&String| {
        let first = word.split_once(' ').map(|(first, _)| first).filter(|first| first.contains(":\\"));
        first.is_some_and(|first| log.contains(first) && !log.contains(word.as_str()))
    };
    if let Some(word) = words().find(is_cut) {
        return Some(Diagnosis::new(
            "B12",
            format!("`{word}` is cut at its space by a `.cmd` script"),
            "start `node.exe` and the script itself, or move the value to `env`",
        ));
    }
    let lacks = |name: &&str| !process.env.keys().any(|known| known.eq_ignore_ascii_case(name));
    let missing: Vec<_> = ["SystemRoot", "APPDATA", "LOCALAPPDATA"].into_iter().filter(lacks).collect();
    let shows = missing.contains(&"SystemRoot")
        || ["EAI_FAIL", "WinError 10106", "ENOENT"].iter().any(|word| log.contains(word));
    if is_windows && shows && !missing.is_empty() {
        let names = missing.join(", ");
        return Some(Diagnosis::new(
            "B4",
            format!("it is not given {names}, which sockets and npm need"),
            format!("upgrade the client, or set {names} under `env`"),
        ));
    }
    None
}

/// `cmd` words "not recognized" in the local language and code page, but always with this code.
pub(super) const NOT_RECOGNISED: i32 = 9009;

/// Whether `other` is the Store build's copy of Claude Desktop's usual `path`.
pub(super) fn is_store_twin(path: &Path, other: &Path) -> bool {
    let is_store = |path: &Path| path.to_string_lossy().contains("LocalCache");
    !is_store(path) && is_store(other) && path.file_name() == other.file_name()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(name: &str, variables: &[&str]) -> Process {
        let env = variables.iter().map(|name| ((*name).to_owned(), String::new())).collect();
        Process { name: name.into(), arguments: Vec::new(), env, cwd: ".".into() }
    }

    #[test]
    fn a_shim_needs_a_shell_unless_the_client_brings_one() {
        let cause = |name, files: &[&str], runs_shims| {
            let mut habits = Habits::of(None);
            habits.runs_shims = runs_shims;
            fault(habits, &process(name, &[]), &|file| files.contains(&file)).map(|found| found.cause)
        };
        assert_eq!([cause("npx", &["npx.cmd"], false), cause("NPX.CMD", &[], false)], [Some("A2"); 2]);
        assert_eq!(
            [cause("npx", &["npx.cmd"], true), cause("uvx", &["uvx.cmd", "uvx.exe"], false)],
            [None; 2]
        );
    }

    #[test]
    fn a_log_shows_a_cut_path_or_missing_variables() {
        let cause = |name, variables, log: &str, is_windows| {
            in_log(&process(name, variables), log, is_windows).map(|found| found.cause)
        };
        let (npx, all) = (r"C:\Program Files\nodejs\npx.cmd", &["SYSTEMROOT", "APPDATA", "LOCALAPPDATA"][..]);
        assert_eq!(
            cause(npx, all, "Der Befehl \"C:\\Program\" ist falsch geschrieben \u{FFFD}", true),
            Some("B12")
        );
        assert_eq!(cause(npx, all, &format!("{npx}: no such package"), true), None);
        assert_eq!(cause("node", &all[1..], "getaddrinfo EAI_FAIL", true), Some("B4"));
        assert_eq!(cause("node", &[], "getaddrinfo EAI_FAIL", false), None);
    }
}
