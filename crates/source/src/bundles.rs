//! Takes a package's own sources out of the source map of a bundle. All that a map says is untrusted.

use std::collections::HashMap;

use mcpwarrant_document::path::join_relative;
use mcpwarrant_syntax::Language;
use serde_json::value::RawValue;

use crate::files::folder;

const MARKER: &str = "sourceMappingURL=";
const MAX_SOURCES: usize = 20_000;
const MAX_PATH_BYTES: usize = 500;
/// Code whose lines are longer than this on average is minified.
const MAX_AVERAGE_LINE: usize = 200;

/// Where a file says that its source map is.
#[derive(Debug, PartialEq, Eq)]
pub enum MapReference<'a> {
    /// The name of a file in the same folder.
    Beside(&'a str),
    /// The map itself, in base64.
    Inline(&'a str),
}

/// A source file, as a map gives it.
pub struct Original {
    /// The path from the project's root. It never leads out of the project.
    pub path: String,
    pub language: Language,
    pub text: String,
}

/// Returns the map that the comments at the end of `text` name. A map in another folder or at a URL is left out.
pub fn map_reference(text: &str) -> Option<MapReference<'_>> {
    let (_, url) = split(text)?;
    match url.strip_prefix("data:") {
        Some(data) => Some(MapReference::Inline(data.split_once(";base64,")?.1)),
        None => {
            let name = url.trim_start_matches("./").split('?').next()?;
            (is_plain_name(name) && name.ends_with(".map")).then_some(MapReference::Beside(name))
        }
    }
}

/// Returns the package's own sources in `map`, which belongs to the file at `path` with the content `text`.
///
/// There are none if the file is a compiler's plain output for one source, since that is read as it is.
pub fn originals(path: &str, text: &str, map: &[u8]) -> Vec<Original> {
    let Some(((code, _), (root, sources))) = split(text).zip(sources(map)) else { return Vec::new() };
    let is_minified = code.len() / code.lines().count().max(1) > MAX_AVERAGE_LINE;
    let is_plain = matches!(&sources[..], [(only, _)] if stem(only) == stem(path)) && !is_minified;
    if is_plain {
        return Vec::new();
    }
    let original = |(written, text): (String, Option<String>)| {
        let own = path_of(&written, &root, path).filter(|own| own != path)?;
        let language = Language::of(&own).filter(|language| language.is_script())?;
        Some(Original { path: own, language, text: text? })
    };
    sources.into_iter().filter_map(original).collect()
}

/// Returns the code before the comment that names a map, and the map's URL.
fn split(text: &str) -> Option<(&str, &str)> {
    const MAX_LAST_LINES: usize = 3;
    let mut last_lines = text.trim_end().rsplit('\n').take(MAX_LAST_LINES);
    let line = last_lines.find(|line| line.contains(MARKER))?;
    let (before, url) = line.rsplit_once(MARKER)?;
    let before = ["//# ", "//@ ", "/*# "].into_iter().find_map(|start| before.strip_suffix(start))?;
    let end = line.as_ptr().addr() - text.as_ptr().addr() + before.len();
    Some((text.get(..end)?, url.split_whitespace().next()?))
}

/// The path of a source as a map writes it, and its text if the map has it.
type Entry = (String, Option<String>);

/// Returns the map's `sourceRoot` and its sources. The mappings, which are most of a map, are not decoded.
fn sources(map: &[u8]) -> Option<(String, Vec<Entry>)> {
    let fields: HashMap<String, &RawValue> = serde_json::from_slice(map).ok()?;
    let list = |key: &str| {
        let items: Vec<&RawValue> = serde_json::from_str(fields.get(key)?.get()).ok()?;
        (items.len() <= MAX_SOURCES).then_some(items)
    };
    let text = |value: &RawValue| serde_json::from_str::<String>(value.get()).ok();
    let root = fields.get("sourceRoot").and_then(|root| text(root)).unwrap_or_default();
    let entries = list("sources")?.into_iter().zip(list("sourcesContent")?);
    let entries = entries.map(|(path, content)| (text(path).unwrap_or_default(), text(content)));
    (root.len() <= MAX_PATH_BYTES).then(|| (root, entries.collect()))
}

/// Returns the path inside the project for a source that the map of `bundle` names, or `None` for a library's.
fn path_of(written: &str, root: &str, bundle: &str) -> Option<String> {
    let is_relative = !written.starts_with('/') && !written.contains(':');
    let whole =
        if is_relative && !root.is_empty() { format!("{root}/{written}") } else { written.to_owned() };
    let whole = whole.split('?').next().filter(|whole| whole.len() <= MAX_PATH_BYTES)?.replace('\\', "/");
    // The paths of `webpack://NAME/./src/a.ts` and `C:/src/a.ts` start at the top of the project.
    let (start, rest) = match (whole.split_once("://"), whole.split_once(':')) {
        (Some((_, rest)), _) => ("", rest.split_once('/')?.1),
        (_, Some((_, rest))) => ("", rest),
        _ => (if whole.starts_with('/') { "" } else { folder(bundle) }, &*whole),
    };
    let parts = Vec::from_iter(rest.split('/').filter(|part| !part.is_empty()));
    let is_own = parts.iter().all(|part| is_plain_name(part) && *part != "node_modules");
    is_own.then(|| join_relative(start, &parts.join("/")))
}

fn is_plain_name(name: &str) -> bool {
    !name.contains(|one: char| one.is_control() || matches!(one, '/' | '\\' | ':'))
}

/// Returns `index` for `dist/index.min.js`.
fn stem(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().and_then(|name| name.split('.').next()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_never_leaves_the_project() {
        for (written, expected) in [
            ("../src/a.ts", Some("src/a.ts")),
            ("../../../../etc/a.ts", Some("etc/a.ts")),
            ("/home/me/a.ts", Some("home/me/a.ts")),
            (r"C:\work\..\..\a.ts", Some("a.ts")),
            ("webpack://notes/./src/a.ts?1f", Some("src/a.ts")),
            ("webpack:///../../a.ts", Some("a.ts")),
            ("../node_modules/zod/index.js", None),
            ("a\u{1b}[2J.ts", None),
        ] {
            assert_eq!(path_of(written, "", "dist/index.js").as_deref(), expected, "{written}");
        }
        assert_eq!(path_of("a.ts", "../src", "dist/index.js").as_deref(), Some("src/a.ts"));
    }

    #[test]
    fn only_a_map_beside_the_file_or_inside_it_is_used() {
        let text = |url: &str| format!("run()\n//# sourceMappingURL={url}\n");
        assert_eq!(map_reference(&text("./a.js.map")), Some(MapReference::Beside("a.js.map")));
        assert_eq!(
            map_reference(&text("data:application/json;base64,e30=")),
            Some(MapReference::Inline("e30="))
        );
        for url in ["../a.js.map", "/a.js.map", "https://a.test/a.js.map", r"..\a.js.map", ".env", ""] {
            assert_eq!(map_reference(&text(url)), None, "{url}");
        }
    }
}
