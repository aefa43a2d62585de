//! Recognises failures that the sandbox may have caused, and says what to do about them.

use std::path::Path;

use mcpwarrant_document::text::listed;

const NETWORK: [&str; 6] = [
    "EAI_AGAIN",
    "ENETUNREACH",
    "ENOTCACHED",
    "etwork is unreachable",
    "name resolution",
    "Connection refused",
];
const FILES: [&str; 9] = [
    "EACCES",
    "EPERM",
    "EROFS",
    "ermission denied",
    "ead-only file system",
    "peration not permitted",
    "the sandbox could not",
    "No module named",
    "Cannot find module",
];
const MISSING: [&str; 4] = ["ENOENT", "No such file", "not find", "not found"];
const UNCONFINED: &str = "--no-sandbox runs it with your full rights";

/// Returns a hint if the sandbox may have caused the failure. `in_home` says whether `reason` named a scratch path.
pub(super) fn for_failure(
    reason: &str,
    in_home: bool,
    blocked: &[String],
    project: Option<&Path>,
) -> Option<String> {
    let says = |words: &[&str]| words.iter().any(|word| reason.contains(word));
    let is_hidden = |path: &Path| {
        path.is_absolute()
            && path.exists()
            && !path.starts_with("/usr")
            && project.is_none_or(|project| !path.starts_with(project))
    };
    let is_absent = |path: &Path| project.is_some_and(|project| path.starts_with(project)) && !path.exists();
    let misses = |test: &dyn Fn(&Path) -> bool| {
        says(&MISSING) && reason.split([' ', '\'', '"', ':', ',']).map(Path::new).any(test)
    };
    let hint = if reason.contains(".venv") && says(&FILES[..5]) {
        "the sandbox keeps its folder read-only: create its environment first, as with `uv sync`".to_owned()
    } else if !blocked.is_empty() {
        let mut hosts: Vec<_> = blocked.iter().take(4).map(String::as_str).collect();
        hosts.extend(hosts.contains(&"pypi.org").then_some("files.pythonhosted.org"));
        format!("the sandbox blocked {}: pass --allow-host {}", listed(blocked, 4), hosts.join(","))
    } else if says(&NETWORK) {
        format!("the sandbox has no network: --allow-host allows a host through a proxy, and {UNCONFINED}")
    } else if in_home || misses(&is_hidden) || (says(&FILES) && !misses(&is_absent)) {
        format!("the sandbox may be the cause, because it hides most files and blocks writes: {UNCONFINED}")
    } else {
        return None;
    };
    Some(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sandbox_is_not_blamed_for_a_file_that_the_project_lacks() {
        let project = Path::new("/nonexistent/project");
        let is_blamed = |module| {
            for_failure(&format!("Cannot find module '{module}'"), false, &[], Some(project)).is_some()
        };
        assert!(is_blamed("zod") && !is_blamed("/nonexistent/project/server.js"));
    }
}
