//! Builds the bubblewrap arguments for a sandbox.

use std::path::Path;

use crate::restrictions::{Restrictions, Rights};
use crate::visible::VisiblePaths;

/// glibc asks this socket before a DNS lookup. Listening here reveals the hosts of programs that ignore the proxy.
const NAME_CACHE: &str = "/var/run/nscd/socket";

/// With `nests`, the helper makes further namespaces.
pub(crate) fn isolation_flags(nests: bool) -> Vec<String> {
    let flags = "--unshare-all --unshare-user --die-with-parent --new-session --as-pid-1 --cap-drop ALL";
    // Root needs this capability to stay root in a new user namespace. The helper drops it before the server starts.
    #[cfg(unix)]
    let nests = nests && rustix::process::geteuid().is_root();
    flags
        .split(' ')
        .chain(["--cap-add", "CAP_SETFCAP"].into_iter().filter(|_| nests))
        .map(str::to_owned)
        .collect()
}

pub(crate) fn arguments(view: &VisiblePaths, restrictions: &Restrictions, names: &Path) -> Vec<String> {
    let mut words = isolation_flags(restrictions.makes_namespaces);
    let mut add = |flag: &str, paths: &[&Path]| {
        words.push(flag.to_owned());
        words.extend(paths.iter().map(|path| path.to_string_lossy().into_owned()));
    };
    for (flag, path) in [("--proc", "/proc"), ("--dev", "/dev"), ("--tmpfs", "/tmp")] {
        add(flag, &[path.as_ref()]);
    }
    let is_bound = |path: &Path| {
        restrictions.readable.iter().chain(&restrictions.writable).any(|bound| path.starts_with(bound))
    };
    view.empty.iter().for_each(|folder| add("--dir", &[folder]));
    restrictions.readable.iter().for_each(|path| add("--ro-bind-try", &[path, path]));
    for (link, target) in view.links.iter().filter(|(link, _)| !is_bound(link)) {
        add("--symlink", &[target, link]);
    }
    restrictions.writable.iter().for_each(|path| add("--bind", &[path, path]));
    if let Some(guarded) = &restrictions.guarded {
        for one in guarded.overrides.iter().filter(|one| one.path.exists()) {
            match one.rights {
                Rights::Fixed => add("--bind", &[&one.path, &one.path]),
                Rights::ReadOnly => add("--ro-bind", &[&one.path, &one.path]),
                Rights::Hidden => add("--ro-bind", &[&guarded.closed_file, &one.path]),
            }
        }
    }
    if restrictions.port.is_some() && !is_bound(NAME_CACHE.as_ref()) {
        add("--ro-bind", &[names, NAME_CACHE.as_ref()]);
    }
    // A file that a server is asked to save there must not be lost in a folder that only the sandbox has.
    if restrictions.guarded.is_some() && !is_bound("/tmp".as_ref()) {
        add("--remount-ro", &["/tmp".as_ref()]);
    }
    add("--remount-ro", &["/".as_ref()]);
    add("--", &[]);
    words
}
