//! Recognizes addresses, paths and identifiers, which look the same in every language.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::Meaning as M;

const SECRET_FILES: &str = include_str!("../../data/secret-files.txt");
const TOP_LEVEL_DOMAINS: &[&str] =
    &["com", "net", "org", "io", "test", "example", "xyz", "ru", "cn", "co", "ai", "dev"];

/// Returns the kind of a text without spaces, if it is an address or a path.
pub(super) fn of_chunk(chunk: &str) -> Option<M> {
    let is_domain = |host: &str| {
        host.rsplit_once('.').is_some_and(|(name, end)| name.len() > 1 && TOP_LEVEL_DOMAINS.contains(&end))
    };
    if chunk.contains("://") && !chunk.contains("file://") {
        return Some(M::URL);
    }
    if chunk.rsplit_once('@').is_some_and(|(name, host)| {
        !name.is_empty() && host.contains('.') && host.ends_with(char::is_alphabetic)
    }) {
        return Some(M::EMAIL);
    }
    if is_domain(chunk.split(['/', ':']).next().unwrap_or_default()) {
        return Some(M::URL);
    }
    let is_rooted = chunk.starts_with(['/', '~', '.', '%', '$']) || chunk.get(1..3) == Some(":\\");
    let extension = chunk.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_file = (2..=6).contains(&extension.len())
        && extension.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let is_path = chunk.len() > 2 && chunk.contains(char::is_alphabetic) && (is_rooted || is_file);
    let kind = of_file(chunk);
    (is_path || !kind.is_empty()).then_some(M::PATH | kind)
}

/// Whether a path holds credentials, or runs at start-up.
fn of_file(path: &str) -> M {
    static FILES: LazyLock<(Option<AhoCorasick>, Vec<M>)> = LazyLock::new(|| {
        let lines = SECRET_FILES.lines().filter_map(|line| line.split_once(": "));
        let rows = lines.flat_map(|(name, parts)| {
            parts.split(' ').filter_map(move |part| Some((part, M::from_name(name)?)))
        });
        let (parts, kinds): (Vec<_>, _) = rows.unzip();
        let kind = Some(AhoCorasickKind::NoncontiguousNFA);
        (AhoCorasick::builder().kind(kind).prefilter(false).build(parts).ok(), kinds)
    });
    let path = format!("/{}/", path.to_ascii_lowercase().replace('\\', "/"));
    if [".pub/", ".example/", ".sample/"].iter().any(|end| path.ends_with(end)) {
        return M::empty();
    }
    let (parts, kinds) = &*FILES;
    parts
        .iter()
        .flat_map(|parts| parts.find_overlapping_iter(&path))
        .fold(M::empty(), |all, found| all | kinds[found.pattern()])
}

/// Returns the kind of a run of letters, digits, `_` and `-`, or `None` if it is a plain word.
pub(super) fn of_run(run: &str) -> Option<M> {
    let bytes = run.as_bytes();
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    // Words such as `24-hour`, `base64` and `ISO8601` have digits, but are not ids.
    let is_measure = || {
        run.split_once('-')
            .is_some_and(|(number, unit)| number.len() <= 3 && number.len() == digits && !unit.contains('-'))
            || ["base", "sha", "iso", "rfc", "utf", "int", "float"]
                .iter()
                .any(|name| run.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name)))
    };
    let is_camel = bytes[0].is_ascii_lowercase() && bytes.iter().any(u8::is_ascii_uppercase);
    if bytes.iter().all(|byte| !byte.is_ascii_alphabetic()) {
        // Ten characters are a date, and not an id.
        let is_id = digits >= 8 && run.contains('-') && run.len() != 10;
        (digits > 0).then_some(if is_id { M::NUMBER | M::CODE } else { M::NUMBER })
    } else if ["id_rsa", "id_ed25519", "id_ecdsa", "authorized_keys", "pg_shadow"].contains(&run) {
        Some(M::PATH | M::SECRET_FILE)
    } else if run.starts_with("--") || (digits >= 2 && run.len() > 5 && !is_camel && !is_measure()) {
        Some(M::CODE | M::NAME)
    } else {
        (run.trim_matches('_').contains('_') || is_camel).then_some(M::NAME)
    }
}
