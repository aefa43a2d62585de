//! Builds the bubblewrap arguments for a sandbox.

use std::path::Path;

use crate::restrictions::Restrictions;
use crate::visible::VisiblePaths;

pub(crate) const ISOLATION_FLAGS: [&str; 6] =
    ["--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];

/// glibc asks this socket before a DNS lookup. Listening here reveals the hosts of programs that ignore the proxy.
const NAME_CACHE: &str = "/var/run/nscd/socket";

pub(crate) fn arguments(view: &VisiblePaths, restrictions: &Restrictions, names: &Path) -> Vec<String> {
    let mut words: Vec<String> = ISOLATION_FLAGS.map(Into::into).into();
    let mut add = |flag: &str, paths: &[&Path]| {
        words.push(flag.to_owned());
        words.extend(paths.iter().map(|path| path.to_string_lossy().into_owned()));
    };
    for (flag, path) in [("--proc", "/proc"), ("--dev", "/dev"), ("--tmpfs", "/tmp")] {
        add(flag, &[path.as_ref()]);
    }
    view.empty.iter().for_each(|folder| add("--dir", &[folder]));
    restrictions.readable.iter().for_each(|path| add("--ro-bind-try", &[path, path]));
    let is_bound = |path: &Path| restrictions.readable.iter().any(|bound| path.starts_with(bound));
    for (link, target) in view.links.iter().filter(|(link, _)| !is_bound(link)) {
        add("--symlink", &[target, link]);
    }
    restrictions.writable.iter().for_each(|path| add("--bind", &[path, path]));
    add("--ro-bind", &[names, NAME_CACHE.as_ref()]);
    add("--remount-ro", &["/".as_ref()]);
    add("--", &[]);
    words
}
