//! Chooses the path by which a config entry starts mcpwarrant.

use anyhow::Result;
use mcpwarrant_clients::Host;

/// Returns a full path, since desktop clients have a short PATH. A link on our PATH is preferred: it survives upgrades.
pub(crate) fn path(host: &Host) -> Result<String> {
    let real = std::env::current_exe()?;
    let linked = which::which_in("mcpwarrant", host.variable("PATH"), &host.cwd).ok().filter(|path| {
        mcpwarrant_clients::real_path(path).is_ok_and(|path| path == real)
            && !path.starts_with(host.project_root())
    });
    Ok(linked.unwrap_or(real).to_string_lossy().into_owned())
}

/// Returns a warning if the program at `path` is in a cache that may be cleared.
pub(crate) fn warning(path: &str) -> Option<String> {
    let is_in_a_cache =
        path.split(['/', '\\']).any(|folder| folder == "_npx" || folder.starts_with("archive-v"));
    is_in_a_cache.then(|| {
        "this mcpwarrant is in the cache of npx or uvx, and the servers that start through it stop working when that is \
         cleared: install it, and write its new path into those entries"
            .to_owned()
    })
}
