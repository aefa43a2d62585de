//! Finds the hosts whose APIs a server's own code calls. Links to documents are far more common in code, and left out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mcpwarrant_model::sandbox::HostGrant;
use url::Url;

const ENDINGS: [&str; 7] = ["js", "mjs", "cjs", "ts", "py", "go", "json"];
const SKIPPED: [&str; 8] =
    ["node_modules", "test", "tests", "__tests__", "examples", "docs", "package.json", "package-lock.json"];
/// Code that calls an address, or keeps it for calls, has one of these just before it.
const USES: [&str; 9] =
    ["base_url", "baseurl", "api_url", "apiurl", "api_base", "endpoint", "fetch(", ".get(", ".post("];
const RESERVED: [&str; 6] = ["example.com", "example.org", "example.net", ".example", ".invalid", ".local"];
const MAX_FILES: usize = 2000;
/// Code that has more hosts than this supports many services, of which a user takes few.
const MAX_HOSTS: usize = 3;

/// Returns the hosts in the files or the folders of `code`. Of many, it keeps those with one of `words` in their names.
pub(super) fn find(code: &[PathBuf], words: &[String]) -> Vec<HostGrant> {
    let mut hosts = BTreeSet::from_iter(code.iter().flat_map(|code| in_files(code)));
    if hosts.len() > MAX_HOSTS {
        hosts.retain(|host| {
            host.to_string().rsplit('.').nth(1).is_some_and(|name| words.iter().any(|word| word == name))
        });
    }
    hosts.into_iter().collect()
}

fn in_files(code: &Path) -> Vec<HostGrant> {
    let is_kept = |entry: &ignore::DirEntry| {
        entry.depth() == 0 || !SKIPPED.iter().any(|name| entry.file_name() == *name)
    };
    let files = ignore::WalkBuilder::new(code)
        .standard_filters(false)
        .hidden(true)
        .filter_entry(is_kept)
        .sort_by_file_name(Ord::cmp)
        .build();
    let files = files
        .flatten()
        .filter(|file| file.path().extension().is_some_and(|end| ENDINGS.iter().any(|known| end == *known)));
    let texts = files.take(MAX_FILES).filter_map(|file| crate::files::read_found(file.path()));
    texts.flat_map(|text| Vec::from_iter(in_text(&text))).collect()
}

fn in_text(text: &str) -> impl Iterator<Item = HostGrant> {
    const CONTEXT_BYTES: usize = 50;
    const MAX_ADDRESS_CHARS: usize = 300;
    let code = text
        .lines()
        .filter(|line| !["//", "#", "*", "/*"].iter().any(|start| line.trim_start().starts_with(start)));
    code.flat_map(|line| line.match_indices("https://").map(move |(at, _)| line.split_at(at))).filter_map(
        |(before, rest)| {
            let before = before.strip_suffix(['"', '\'', '`'])?;
            let before = before[before.ceil_char_boundary(before.len().saturating_sub(CONTEXT_BYTES))..]
                .to_lowercase();
            let address = String::from_iter(
                rest.chars().take(MAX_ADDRESS_CHARS).take_while(|c| !"\"'`${ ".contains(*c)),
            );
            let url = Url::parse(&address).ok()?;
            let name = url.domain().filter(|name| {
                name.contains('.')
                    && !name.starts_with("your")
                    && !name.ends_with('.')
                    && !RESERVED.iter().any(|end| name.ends_with(end))
            })?;
            let first = url.path_segments()?.next()?;
            let is_version = first
                .strip_prefix('v')
                .is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()));
            let is_page = url.fragment().is_some()
                || url.path().ends_with(".html")
                || name.starts_with("docs.")
                || url.path().contains("/docs");
            let is_api = name.split(['.', '-']).any(|part| part == "api" || part.ends_with("apis"))
                || is_version
                || ["api", "graphql", "rest"].contains(&first);
            HostGrant::of(name, url.port_or_known_default()?)
                .filter(|_| !is_page && (is_api || USES.iter().any(|sign| before.contains(sign))))
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_is_found_and_a_link_to_a_document_is_not() {
        let code = "const BASE_URL = 'https://one.test';\nget(`https://api.two.test/${id}`)\n// 'https://api.comment.test'\n\
            help = 'See https://api.prose.test'\nlink = 'https://three.test/about'\nu = 'https://nodejs.test/api/fs.html'\nx = 'https://api.example.com'";
        assert_eq!(Vec::from_iter(in_text(code).map(|host| host.to_string())), ["one.test", "api.two.test"]);
    }
}
