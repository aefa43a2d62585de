//! Makes the links in a server's private home folder. The server may have left anything there, so this runs in the
//! helper, after the restrictions apply.

use std::fs;
use std::io;
use std::path::Path;

use crate::restrictions::Guarded;

/// A link that cannot be made is left out, because the server can still use the real path.
pub(crate) fn make_links(guarded: &Guarded) {
    guarded.links.iter().for_each(|(name, target)| drop(make_link(&guarded.home, name, target)));
}

fn make_link(home: &Path, name: &Path, target: &Path) -> io::Result<()> {
    if home.join(name).read_link().is_ok_and(|known| known == target) {
        return Ok(());
    }
    // A link of an earlier start may be on the way, and would lead into one of the user's own folders.
    let mut link = home.to_owned();
    for part in name {
        fs::create_dir_all(&link)?;
        link.push(part);
        if link.is_symlink() {
            fs::remove_file(&link)?;
        }
    }
    if link.exists() {
        fs::rename(&link, link.with_added_extension("private"))?;
    }
    std::os::unix::fs::symlink(target, link)
}
