//! Tells whether the `pattern` of a parameter really limits what the caller can do with it.

use regex_syntax::hir::Look;
use regex_syntax::hir::literal::{Extractor, Literal};

/// A longer pattern is not parsed, and so limits nothing.
const MAX_PATTERN_BYTES: usize = 1_000;

/// Whether `pattern` allows only a list of values, or only URLs on a list of hosts.
pub(super) fn is_restrictive(pattern: &str) -> bool {
    let mut parser = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build();
    let Some(parsed) = (pattern.len() <= MAX_PATTERN_BYTES).then(|| parser.parse(pattern).ok()).flatten()
    else {
        return false;
    };
    let properties = parsed.properties();
    let has_end = properties.look_set_suffix().contains(Look::End);
    let is_fixed = |start: &Literal| (has_end && start.is_exact()) || has_whole_host(start.as_bytes());
    properties.look_set_prefix().contains(Look::Start)
        && Extractor::new().extract(&parsed).literals().is_some_and(|starts| starts.iter().all(is_fixed))
}

/// Without the slash after the host, `https://docs.test` would also allow `https://docs.test.other.example`.
fn has_whole_host(start: &[u8]) -> bool {
    let start = String::from_utf8_lossy(start);
    start.split_once("://").is_some_and(|(_, rest)| rest.find('/').is_some_and(|at| at > 0))
}

#[cfg(test)]
mod tests {
    use super::is_restrictive;

    #[test]
    fn only_fixed_values_and_fixed_hosts_restrict() {
        for pattern in [r"^https://docs\.test/", r"^https?://(www\.)?(a|b)\.test/.*$", "^(build|test)$"] {
            assert!(is_restrictive(pattern), "{pattern}");
        }
        for pattern in [
            r"^https?://.+\..+$",
            r"^https://docs\.test",
            r"https://docs\.test/",
            r"^https://docs\.test/|.*",
            r"^[\w\s\./-]+$",
            "^git .*$",
            "^(build|test)",
            "(?=unsupported)",
        ] {
            assert!(!is_restrictive(pattern), "{pattern}");
        }
    }
}
