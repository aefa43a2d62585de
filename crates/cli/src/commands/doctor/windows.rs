//! Diagnoses faults that only occur on Windows. These are plain functions, so that any system can test them.

use std::path::Path;

use mcpwarrant_clients::StartBehavior;
use mcpwarrant_model::{Diagnosis, Process};

/// `exists` tells whether a file of exactly that name is on the PATH.
pub(super) fn fault(
    start_behavior: StartBehavior,
    process: &Process,
    exists: &dyn Fn(&str) -> bool,
) -> Option<Diagnosis> {
    let name = process.name.to_lowercase();
    let is_shim = name.ends_with(".cmd")
        || name.ends_with(".bat")
        || (exists(&format!("{name}.cmd")) && !exists(&format!("{name}.exe")));
    let name = &process.name;
    let summary = format!("`{name}` is a `.cmd` script, which cannot be started without a shell");
    let fix = format!("write `cmd` as the `command`, and put `/c` and `{name}` before its `args`");
    (is_shim && !start_behavior.runs_shims).then(|| Diagnosis::new("A2", summary, fix))
}

/// Looks in the `log` of a failed process for a cause that is specific to Windows.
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
    let names = missing.join(", ");
    let summary = format!("it is not given {names}, which sockets and npm need");
    let fix = format!("upgrade the client, or set {names} under `env`");
    (is_windows && shows && !missing.is_empty()).then(|| Diagnosis::new("B4", summary, fix))
}

/// The exit code of `cmd` for an unknown command. Its message cannot be matched, because it is translated.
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
            let mut start_behavior = StartBehavior::of(None);
            start_behavior.runs_shims = runs_shims;
            fault(start_behavior, &process(name, &[]), &|file| files.contains(&file)).map(|found| found.cause)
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
