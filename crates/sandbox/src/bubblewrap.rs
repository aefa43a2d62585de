//! The arguments that have bubblewrap build a cell.

use std::path::Path;

use crate::View;
use crate::helper::Orders;

pub(crate) const WALLS: [&str; 6] =
    ["--unshare-all", "--unshare-user", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];

/// glibc asks this socket before it looks a name up, which shows the hosts of programs that use no proxy.
pub(crate) const NAME_CACHE: &str = "/var/run/nscd/socket";

pub(crate) fn arguments(view: &View, orders: &Orders, names: &Path) -> Vec<String> {
    let mut words: Vec<String> = WALLS.map(Into::into).into();
    let mut add = |flag: &str, paths: &[&Path]| {
        words.push(flag.to_owned());
        words.extend(paths.iter().map(|path| path.to_string_lossy().into_owned()));
    };
    for (flag, path) in [("--proc", "/proc"), ("--dev", "/dev"), ("--tmpfs", "/tmp")] {
        add(flag, &[path.as_ref()]);
    }
    view.empty.iter().for_each(|folder| add("--dir", &[folder]));
    orders.readable.iter().for_each(|path| add("--ro-bind-try", &[path, path]));
    let is_bound = |path: &Path| orders.readable.iter().any(|bound| path.starts_with(bound));
    view.links
        .iter()
        .filter(|(link, _)| !is_bound(link))
        .for_each(|(link, target)| add("--symlink", &[target, link]));
    orders.writable.iter().for_each(|path| add("--bind", &[path, path]));
    add("--ro-bind", &[names, NAME_CACHE.as_ref()]);
    add("--remount-ro", &["/".as_ref()]);
    add("--", &[]);
    words
}
