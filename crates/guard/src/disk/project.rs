//! Reads what a project's repository and manifests say about it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::environment::Project;
use crate::provenance::terms;

const MANIFESTS: [&str; 7] = [
    "package.json",
    "Cargo.toml",
    "pyproject.toml",
    "requirements.txt",
    "go.mod",
    "Gemfile",
    "composer.json",
];
const PROGRAM_FOLDERS: [&str; 2] = ["node_modules/.bin", ".venv/bin"];
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Reads the start of a plain file.
pub(super) fn read_text(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(Some(path).filter(|path| path.is_file())?)
        .ok()?
        .take(MAX_FILE_BYTES)
        .read_to_end(&mut bytes)
        .ok()?;
    Some(mcpwarrant_document::text_of(&bytes))
}

/// Returns the repository's own folder, and the one that it shares with its other work trees.
fn git_folders(top: &Path) -> [PathBuf; 2] {
    let link =
        read_text(&top.join(".git")).and_then(|text| Some(top.join(text.strip_prefix("gitdir:")?.trim())));
    let own = link.unwrap_or(top.join(".git"));
    [own.clone(), read_text(&own.join("commondir")).map_or(own.clone(), |text| own.join(text.trim()))]
}

pub(super) fn read(top: &Path) -> Project {
    let [own, shared] = git_folders(top);
    let config = read_text(&shared.join("config")).unwrap_or_default();
    let urls = config.lines().filter_map(|line| line.split_once('=')).filter(|(key, _)| key.trim() == "url");
    let remote = |(_, url): (&str, &str)| {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or(("", url.trim()));
        let address = rest.rsplit('@').next().unwrap_or(rest).trim_end_matches(".git");
        if scheme.is_empty() { address.replacen(':', "/", 1) } else { address.to_owned() }
    };
    let head = read_text(&own.join("HEAD"))
        .and_then(|head| Some(head.trim().strip_prefix("ref: refs/heads/")?.to_owned()));
    let loose = shared
        .join("refs/heads")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    Project { remotes: urls.map(remote).collect(), branches: loose.chain(head).collect() }
}

pub fn remotes_of(top: &Path) -> Vec<String> {
    read(top).remotes
}

pub(super) fn declares_package(top: &Path, name: &str) -> bool {
    let is_name = |term: &str| term.split(['=', '~']).next() == Some(name.trim_start_matches('@'));
    PROGRAM_FOLDERS.iter().any(|folder| top.join(folder).join(name).exists())
        || MANIFESTS
            .iter()
            .filter_map(|file| read_text(&top.join(file)))
            .any(|text| terms(&text).any(is_name))
}
