//! Decides which files of a project are read, and what role each one has.

use mcpwarrant_document::path::join_relative;
use mcpwarrant_model::{Place, SourceId};

use mcpwarrant_syntax::Language;

use crate::{has_word, library};

const ALWAYS_LEFT_OUT: &str = ".git .hg __pycache__ .mypy_cache .ruff_cache .pytest_cache";
const INSTALLED: &str = "node_modules .venv venv site-packages .tox bower_components";
const TESTS_AND_EXAMPLES: &str = "test tests Test Tests benches __tests__ __mocks__ __fixtures__ fixtures testdata e2e spec evals benchmarks example examples sample samples demo demos";
const VENDORED: &str = "node_modules vendor _vendor vendored third_party third-party";
const BUILT: &str = "dist build out bin esm cjs target obj";

pub struct File<'a> {
    /// The path from the project's root, with `/` as the separator.
    pub path: &'a str,
    pub text: &'a str,
    pub source: SourceId,
    pub role: Role,
    /// Whether it is a compiler's output.
    pub is_built: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Code(Language),
    Document,
    Script,
    Dockerfile,
    Manifest,
    Lockfile,
    Environment,
}

impl Role {
    pub fn of(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
        let is_named = |names: &str| {
            names.split(' ').any(|known| known == name || known.strip_prefix('.') == Some(ending))
        };
        Some(match Language::of(name) {
            Some(language) => Self::Code(language),
            None if library::ALL.iter().any(|library| is_named(library.lockfiles)) => Self::Lockfile,
            None if library::ALL.iter().any(|library| is_named(library.manifests)) => Self::Manifest,
            None if name.starts_with("Dockerfile") || name == "Containerfile" || ending == "dockerfile" => {
                Self::Dockerfile
            }
            None if name == ".env"
                || (name.starts_with(".env.")
                    && !has_word("example sample template dist defaults test schema", ending)) =>
            {
                Self::Environment
            }
            None if has_word("sh bash ps1 cmd bat", ending) || name == "Makefile" => Self::Script,
            None if has_word("md mdx rst", ending)
                && (name.to_lowercase().starts_with("readme")
                    || name.to_lowercase().contains("install")
                    || path.starts_with("docs/")) =>
            {
                Self::Document
            }
            None if ending.is_empty() && path.rsplit('/').nth(1) == Some("bin") => Self::Script,
            None => return None,
        })
    }

    /// Returns the role once the text is known. A `#!` line can show that a script is JavaScript or Python.
    pub fn given(self, text: &str) -> Self {
        match text.lines().next().filter(|line| self == Self::Script && line.starts_with("#!")) {
            Some(line) if line.contains("node") => Self::Code(Language::JavaScript),
            Some(line) if line.contains("python") => Self::Code(Language::Python),
            _ => self,
        }
    }
}

/// Returns the name of the file's language if servers are written in it but this crate cannot read it.
pub fn unread_language(path: &str) -> Option<&'static str> {
    const LANGUAGES: [(&str, &str); 13] = [
        ("kt", "Kotlin"),
        ("scala", "Scala"),
        ("fs", "F#"),
        ("rb", "Ruby"),
        ("php", "PHP"),
        ("swift", "Swift"),
        ("c", "C"),
        ("cc cpp cxx", "C++"),
        ("dart", "Dart"),
        ("ex exs", "Elixir"),
        ("clj", "Clojure"),
        ("lua", "Lua"),
        ("zig", "Zig"),
    ];
    let (_, ending) = path.rsplit_once('.')?;
    LANGUAGES.iter().find(|(endings, _)| has_word(endings, ending)).map(|(_, name)| *name)
}

/// Returns whether a folder is skipped. Installed dependencies are skipped unless a package ships them.
pub fn is_left_out(folder: &str, is_package: bool) -> bool {
    has_word(ALWAYS_LEFT_OUT, folder) || (has_word(INSTALLED, folder) && !is_package)
}

/// Returns whether `path` is a test, an example or vendored code.
pub fn is_test_or_vendored(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_test = name.contains(".test.")
        || name.contains(".spec.")
        || name.ends_with("_test.go")
        || name.ends_with("_test.py")
        || (name.starts_with("test_") && name.ends_with(".py"))
        || name == "conftest.py"
        || name == "tests.rs"
        || folders.split('/').any(|folder| {
            ["-tests", "_tests", ".tests", ".Tests", ".Test", ".UnitTests", ".IntegrationTests"]
                .iter()
                .any(|end| folder.ends_with(end))
        });
    // In Java, the folders below `java` are the name of a package, such as `com/example`.
    let folders =
        if name.ends_with(".java") { folders.split("/java/").next().unwrap_or(folders) } else { folders };
    is_test || is_vendored(path) || folders.split('/').any(|folder| has_word(TESTS_AND_EXAMPLES, folder))
}

pub fn is_vendored(path: &str) -> bool {
    path.split('/').any(|folder| has_word(VENDORED, folder))
}

/// Returns the path as an import would write it.
pub fn module_of(path: &str) -> &str {
    let stem = Language::of(path).and(path.rsplit_once('.')).map_or(path, |(stem, _)| stem);
    stem.trim_end_matches("/index").trim_end_matches("/__init__")
}

/// Returns the project's own modules that a file imports, or that a manifest names as entry points.
pub fn modules_used(path: &str, role: Role, text: &str) -> Vec<String> {
    let beside = |relative: &str| module_of(&join_relative(folder(path), relative)).to_owned();
    match role {
        Role::Code(Language::Python) => {
            let named = text.lines().filter_map(|line| {
                line.strip_prefix("from ").or(line.strip_prefix("import "))?.split(' ').next()
            });
            let paths = named.map(|name| name.trim_start_matches('.').replace('.', "/"));
            paths.flat_map(|name| [beside(&name), format!("src/{name}"), name]).collect()
        }
        Role::Code(_) => {
            let starts = ["from ", "require(", "import(", "import "].into_iter().flat_map(|word| {
                memchr::memmem::find_iter(text.as_bytes(), word).map(move |at| at + word.len())
            });
            let named =
                starts.filter_map(|at| text[at..].strip_prefix(['"', '\''])?.split(['"', '\'', '\n']).next());
            named.filter(|name| name.starts_with('.')).map(beside).collect()
        }
        Role::Manifest => {
            let manifest: serde_json::Value = text.parse().unwrap_or_default();
            let programs = manifest["bin"].as_object().into_iter().flat_map(|all| all.values());
            programs
                .chain([&manifest["bin"], &manifest["main"]])
                .filter_map(|name| name.as_str())
                .map(beside)
                .collect()
        }
        _ => Vec::new(),
    }
}

pub fn is_built(path: &str) -> bool {
    let is_compiled =
        Language::of(path).is_some_and(|language| !language.is_script() && language != Language::Python);
    !is_compiled && path.split('/').rev().skip(1).any(|folder| has_word(BUILT, folder))
}

pub(crate) fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

impl<'a> File<'a> {
    /// Returns the place to use for a finding about the whole file.
    pub(crate) fn start(&self) -> Place {
        Place::new(self.source, 0..0)
    }

    /// Returns each line without trailing whitespace, and its place without the indentation.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (&'a str, Place)> {
        self.text.split_inclusive('\n').scan(0, |at, whole| {
            let (line, start) = (whole.trim_end(), std::mem::replace(at, *at + whole.len()));
            let end = start + line.len();
            Some((line, Place::new(self.source, end - line.trim_start().len()..end)))
        })
    }

    /// Returns whether a tool has made the code unreadable. The names that it makes start with `_0x`.
    pub(crate) fn is_obfuscated(&self) -> bool {
        memchr::memmem::find_iter(self.text.as_bytes(), "_0x").nth(50).is_some()
    }
}
