//! Works out what the sandbox has refused from a server's error, because no backend reports a file that it refuses.
//! The words only show where to look. A path or a port counts only if it really is closed to the server.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mcpwarrant_model::sandbox::{HostGrant, LOOPBACK, SandboxGrant};

use super::Refused;
use super::paths::Layout;
use crate::instance::text;
use crate::restrictions::Rights;

/// How systems and runtimes say that a write was refused, that any access was, and that a file was not found.
const READ_ONLY: [&str; 5] = ["erofs", "read-only", "readonly", "ebusy", "resource busy"];
const DENIED: [&str; 4] = ["eacces", "eperm", "permission denied", "operation not permitted"];
const MISSING: [&str; 10] = [
    "enoent",
    "no such",
    "no files",
    "not found",
    "not_found",
    "not exist",
    "n't exist",
    "not find",
    "unable to open",
    "not a git",
];
/// These say that a file is read-only, whichever it is.
const READ_ONLY_FILE: [&str; 3] = ["erofs", "read-only file", "readonly database"];
const NOT_CONNECTED: [&str; 4] = ["refused", "unreachable", "connect", "fetch failed"];
const MAX_ERROR_BYTES: usize = 16 << 10;
const MAX_FOUND: usize = 3;

pub(super) fn in_error(
    error: &str,
    arguments: &str,
    writes: bool,
    layout: &Layout,
    hosts: &[HostGrant],
) -> Vec<Refused> {
    let [error, arguments] =
        [error, arguments].map(|text| &text[..text.floor_char_boundary(MAX_ERROR_BYTES)]);
    let mut found = BTreeSet::new();
    for line in error.lines() {
        let lower = line.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        let (is_read_only, is_denied) = (says(&READ_ONLY), says(&DENIED));
        if is_read_only || is_denied || says(&MISSING) {
            let access = if is_read_only {
                Access::Write
            } else if is_denied {
                Access::Denied
            } else {
                Access::Missing
            };
            let judge = |text: &str| {
                Vec::from_iter(
                    paths_in(text, &layout.cwd)
                        .into_iter()
                        .filter_map(|path| refusal_of(path, access, writes, layout)),
                )
            };
            let mut refusals = judge(line);
            if refusals.is_empty() && !line.contains('/') {
                refusals = judge(arguments);
            }
            refusals.extend((refusals.is_empty() && says(&READ_ONLY_FILE)).then_some(Refused::ReadOnly));
            // git names no path, or the wrong one, when its working folder is closed.
            if says(&["not a git"]) && !layout.shows(&layout.cwd) && layout.cwd.join(".git").exists() {
                refusals = vec![Refused::Lacks(SandboxGrant::Read(text(&layout.cwd)))];
            }
            found.extend(refusals);
        }
        found.extend((says(&["cross-device"]) && layout.separates_folders).then_some(Refused::Move));
        if says(&NOT_CONNECTED) || is_denied {
            let ports = loopback_ports_in(&lower).filter_map(|port| HostGrant::of(LOOPBACK, port));
            found.extend(
                ports
                    .filter(|host| may_be_listening(host, hosts))
                    .map(SandboxGrant::Host)
                    .map(Refused::Lacks),
            );
        }
    }
    found.into_iter().take(MAX_FOUND).collect()
}

/// What an error says about a file.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Missing,
    Denied,
    Write,
}

/// Returns each absolute path, each word in quotes that may be a relative one, and each other word that names a file.
fn paths_in(text: &str, cwd: &Path) -> Vec<PathBuf> {
    const MAX_PATHS: usize = 50;
    let text = text.replace("file://", "");
    let whole = text.lines().filter(|line| Path::new(line).is_absolute() && Path::new(line).exists());
    let quoted = ['\'', '"', '`'].into_iter().flat_map(|quote| text.split(quote).skip(1).step_by(2));
    let quoted = quoted
        .filter(|word| word.starts_with('/') || (word.contains(['/', '.']) && !word.contains([' ', ':'])));
    let quoted = Vec::from_iter(whole.chain(quoted).take(MAX_PATHS));
    let bare = text
        .split(|c: char| c.is_whitespace() || "'\"`,;()[]".contains(c))
        .map(|word| word.trim_end_matches([':', '.']));
    let bare = bare
        .filter(|word| word.contains(['/', '.']) && !quoted.iter().any(|whole| whole.starts_with(word)))
        .take(MAX_PATHS);
    let bare = bare.filter(|word| word.starts_with(['/', '~']) || cwd.join(word).exists());
    let absolute =
        |word: &str| if word.starts_with("~/") { word.into() } else { cwd.join(word).components().collect() };
    bare.chain(quoted.iter().copied()).map(absolute).collect()
}

/// `writes` says whether the call is one that writes.
fn refusal_of(path: PathBuf, access: Access, writes: bool, layout: &Layout) -> Option<Refused> {
    let is_denied = access != Access::Missing;
    // A grant is never the answer here, because it would show the server every process's arguments.
    if path.starts_with("/proc") {
        return (is_denied && !layout.has_own_proc).then_some(Refused::Processes);
    }
    let in_home =
        path.strip_prefix(&layout.private_home).or(path.strip_prefix("~")).ok().zip(layout.view.home());
    let path = match in_home.map(|(name, home)| home.join(name)) {
        Some(real) if !is_denied && !real.exists() => return None,
        real => real.unwrap_or(path),
    };
    // For a file that is yet to be made, the folder must be granted.
    let (exists, nearest) = (path.exists(), path.ancestors().find_map(|above| above.canonicalize().ok())?);
    let writes = writes || access == Access::Write;
    let protected = layout.override_for(&nearest).filter(|one| one.rights != Rights::Fixed);
    match protected {
        Some(one) => is_denied.then(|| Refused::Protected(one.path.clone())),
        None if layout.is_writable(&nearest) || nearest.parent().is_none() => None,
        None if layout.view.home() == Some(&nearest) => {
            (!exists && (writes || is_denied)).then_some(Refused::InHome)
        }
        None if layout.view.home().is_some_and(|home| nearest.starts_with(home.join(".ssh")))
            && !layout.shows(&nearest) =>
        {
            Some(Refused::Key(nearest))
        }
        None if layout.is_closed_for_good(&nearest) => Some(Refused::Protected(nearest)),
        None if layout.shows(&nearest) => (is_denied && (writes || !exists || nearest.is_file()))
            .then(|| Refused::Lacks(SandboxGrant::Write(text(&nearest)))),
        None if writes || (is_denied && !exists) => Some(Refused::Lacks(SandboxGrant::Write(text(&nearest)))),
        None => exists.then(|| Refused::Lacks(SandboxGrant::Read(text(&nearest)))),
    }
}

/// Returns the numbers in a line that names this machine, such as `127.0.0.1:5432` or `"localhost", port 5432`.
fn loopback_ports_in(line: &str) -> impl Iterator<Item = u16> {
    let is_local = [LOOPBACK, "127.0.0.1", "::1"].iter().any(|name| line.contains(name));
    let starts = [":", "port ", "port=", "', "].into_iter().flat_map(move |sign| line.split(sign).skip(1));
    starts
        .filter(move |_| is_local)
        .filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}

/// Whether a connection to `host` could have succeeded with a grant that the server lacks. A connection to a port of
/// this machine on which nothing listens would have failed anyway.
pub(super) fn may_be_listening(host: &HostGrant, granted: &[HostGrant]) -> bool {
    const LISTENING: &str = "0A";
    let is_listening = || {
        let tables =
            Vec::from_iter(["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(std::fs::read_to_string));
        let mut rows =
            tables.iter().flat_map(|table| table.lines()).map(|row| Vec::from_iter(row.split_whitespace()));
        let is_its_port =
            |address: &str| host.ports().iter().any(|port| address.ends_with(&format!(":{port:04X}")));
        tables.is_empty()
            || rows.any(|row| matches!(row[..], [_, address, _, LISTENING, ..] if is_its_port(address)))
    };
    !granted.iter().any(|grant| grant.includes(host) && !grant.is_for_any_host())
        && (!host.is_loopback() || is_listening())
}
