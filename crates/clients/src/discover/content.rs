//! Tells by its content whether a file of any name is a config.

use std::io::{self, Read};
use std::path::Path;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use mcpwarrant_model::{Cause, Gap, GapKind};

use super::Found;
use crate::{files, layout};
use mcpwarrant_document::{self as document, Syntax};

/// Files with these extensions are code, media, archives or tables, and are never configs.
const OTHER_ENDINGS: &str = "js mjs cjs jsx ts tsx mts cts vue svelte astro py pyi pyc go rs java kt class jar c h cc cpp hpp \
    cs rb php swift dart lua sh ps1 sql css scss html htm xml svg map lock log csv tsv jsonl ndjson ipynb snap png jpg jpeg gif \
    webp ico mp3 mp4 wav pdf woff woff2 ttf zip gz tgz xz o a so dll exe bin wasm rlib rmeta d db sqlite";
const DATA_ENDINGS: [&str; 5] = [".json", ".toml", ".yaml", ".yml", ".code-workspace"];
/// How much of a file is read before anything is known about it.
const PREVIEW_BYTES: usize = 8 << 10;
/// A larger file with no known name is taken to be data, and is not searched.
const MAX_BYTES: usize = 4 << 20;

/// The keys that can only hold MCP servers.
static SECTIONS: LazyLock<Option<AhoCorasick>> =
    LazyLock::new(|| AhoCorasick::new(layout::MCP_ONLY_KEYS).ok());
/// A config with none of those keys has one of these words.
static HINTS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    AhoCorasick::new([
        "mcp",
        "MCP",
        "Mcp",
        "modelcontext",
        "modelContext",
        "context_servers",
        "stdio",
        "\"sse\"",
    ])
    .ok()
});
static ESCAPED_LETTERS: LazyLock<Option<AhoCorasick>> =
    LazyLock::new(|| AhoCorasick::new(["\\u004", "\\u005", "\\u006", "\\u007"]).ok());

pub(super) fn may_be_config(name: &str) -> bool {
    static ENDINGS: LazyLock<foldhash::HashSet<&str>> = LazyLock::new(|| OTHER_ENDINGS.split(' ').collect());
    let is_lockfile = name.ends_with("-lock.json") || name.ends_with("-lock.yaml");
    !is_lockfile && name.rsplit_once('.').is_none_or(|(_, ending)| !ENDINGS.contains(ending))
}

/// Returns `None` if the file is not a config.
pub(super) fn examine(path: &Path, name: &str) -> Option<Found> {
    let has_data_name = DATA_ENDINGS.iter().any(|ending| name.contains(ending));
    let text = match read(path, has_data_name) {
        Ok(Some(text)) => text,
        Ok(None) => {
            let reason = format!(
                "a file of over {} MiB is not searched for servers; name it to scan it",
                MAX_BYTES >> 20
            );
            return Some(Found::Gap(Gap::skipped(Cause::OverLimit, reason).in_file(path)));
        }
        // Nothing says that it is a config, so the scan does not fail for it.
        Err(error) => {
            return Some(Found::Gap(
                Gap { kind: GapKind::Skipped, ..files::unreadable(error) }.in_file(path),
            ));
        }
    };
    let has =
        |words: &Option<AhoCorasick>, text: &str| words.as_ref().is_none_or(|words| words.is_match(text));
    // JSON can write any letter of a key as an escape.
    let has_escapes = has(&ESCAPED_LETTERS, &text);
    if !has(&HINTS, &text) && !has_escapes {
        return None;
    }
    let syntax = Syntax::of(Some(path), &text);
    let data = syntax.data_in(&text);
    let names_section = has(&SECTIONS, data);
    let is_data = has_data_name
        || syntax == Syntax::FrontMatter
        || data.trim_start().starts_with('{')
        || (syntax == Syntax::Toml && data.lines().any(|line| line.starts_with("[mcp_servers")));
    let names_launch =
        has_escapes || ["command", "cmd", "url", "Url", "uri"].iter().any(|key| data.contains(key));
    if !names_launch || !(names_section || is_data) {
        return None;
    }
    match document::parse(&text, syntax) {
        Ok(parsed) => layout::holds_servers(&parsed.root).then(|| Found::Config(path.to_owned())),
        Err(gap) => (names_section && is_data).then(|| Found::Unparsed(path.to_owned(), gap.reason)),
    }
}

/// Reads all of a file that looks like data, and only the start of any other. Returns `None` if it is too large.
fn read(path: &Path, has_data_name: bool) -> io::Result<Option<String>> {
    let (mut file, mut start) = (files::open(path)?, [0; PREVIEW_BYTES]);
    let length = file.read(&mut start)?;
    let mut bytes = start[..length].to_vec();
    let opening = || mcpwarrant_document::text_of(&start[..64]).trim_start().to_owned();
    // TOML and YAML often start with a comment, and so does a heading in Markdown.
    let is_markdown = Syntax::of(Some(path), "") == Syntax::FrontMatter;
    let marks: &[_] = if is_markdown { &["---"] } else { &["{", "---", "# ", "##", "["] };
    if length == PREVIEW_BYTES && (has_data_name || marks.iter().any(|mark| opening().starts_with(mark))) {
        if file.metadata()?.len() > MAX_BYTES as u64 {
            return Ok(None);
        }
        file.take(MAX_BYTES as u64).read_to_end(&mut bytes)?;
    }
    Ok(Some(document::text_of(&bytes)))
}
