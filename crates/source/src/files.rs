//! Which files are read, and as what.

use mcpwarrant_model::SourceId;

use crate::project::{among, folder, joined};
use crate::syntax::Language;

const ALWAYS_LEFT_OUT: &str = ".git .hg __pycache__ .mypy_cache .ruff_cache .pytest_cache";
const INSTALLED: &str = "node_modules .venv venv site-packages .tox bower_components";
const QUIET: &str = "test tests __tests__ __mocks__ __fixtures__ fixtures testdata e2e spec evals benchmarks example examples sample samples demo demos";
const VENDORED: &str = "node_modules vendor _vendor vendored third_party third-party";
const BUILT: &str = "dist build out bin esm cjs";
const LOCKFILES: &str = "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock uv.lock poetry.lock pdm.lock pylock.toml go.mod requirements.txt";
/// A larger file with lines this long is a bundle of libraries, with no mark of where the server is.
const LARGEST_MINIFIED: usize = 1 << 20;
const LONGEST_AVERAGE_LINE: usize = 400;

pub struct File<'a> {
    /// From the top of the project, with `/`.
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
        Some(match Language::of(name) {
            Some(language) => Self::Code(language),
            None if among(LOCKFILES, name) => Self::Lockfile,
            None if among("package.json pyproject.toml METADATA", name) => Self::Manifest,
            None if name.starts_with("Dockerfile") || name == "Containerfile" || ending == "dockerfile" => {
                Self::Dockerfile
            }
            None if name == ".env"
                || (name.starts_with(".env.")
                    && !among("example sample template dist defaults test schema", ending)) =>
            {
                Self::Environment
            }
            None if among("sh bash ps1 cmd bat", ending) || name == "Makefile" => Self::Script,
            None if among("md mdx rst", ending)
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

    /// A script's first line may say that it is code.
    pub fn given(self, text: &str) -> Self {
        match text.lines().next().filter(|line| self == Self::Script && line.starts_with("#!")) {
            Some(line) if line.contains("node") => Self::Code(Language::JavaScript),
            Some(line) if line.contains("python") => Self::Code(Language::Python),
            _ => self,
        }
    }
}

/// The name of a file's language, if servers are written in it and we do not read it.
pub fn unread_language(path: &str) -> Option<&'static str> {
    const LANGUAGES: [(&str, &str); 16] = [
        ("rs", "Rust"),
        ("java", "Java"),
        ("kt", "Kotlin"),
        ("scala", "Scala"),
        ("cs", "C#"),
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
    LANGUAGES.iter().find(|(endings, _)| among(endings, ending)).map(|(_, name)| *name)
}

/// Whether a folder of this name is never entered. What is installed there has its own authors.
pub fn is_left_out(folder: &str, is_package: bool) -> bool {
    among(ALWAYS_LEFT_OUT, folder) || (among(INSTALLED, folder) && !is_package)
}

/// Whether it is a test, an example or vendored code.
pub fn is_quiet(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_test = name.contains(".test.")
        || name.contains(".spec.")
        || name.ends_with("_test.go")
        || name.ends_with("_test.py")
        || name.starts_with("test_")
        || name == "conftest.py";
    is_test || is_vendored(path) || folders.split('/').any(|folder| among(QUIET, folder))
}

pub fn is_vendored(path: &str) -> bool {
    path.split('/').any(|folder| among(VENDORED, folder))
}

/// A file's path as an import spells it.
pub fn module_of(path: &str) -> &str {
    let stem = Language::of(path).and(path.rsplit_once('.')).map_or(path, |(stem, _)| stem);
    stem.trim_end_matches("/index").trim_end_matches("/__init__")
}

/// The modules of its own project that a file imports, or that a manifest starts.
pub fn modules_used(path: &str, role: Role, text: &str) -> Vec<String> {
    let beside = |relative: &str| module_of(&joined(folder(path), relative)).to_owned();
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
    path.split('/').rev().skip(1).any(|folder| among(BUILT, folder))
}

impl File<'_> {
    /// Why it is beyond reading, if it is.
    pub(crate) fn illegible(&self) -> Option<&'static str> {
        let lines = 1 + memchr::memchr_iter(b'\n', self.text.as_bytes()).count();
        if memchr::memmem::find_iter(self.text.as_bytes(), "_0x").nth(50).is_some() {
            Some("is obfuscated")
        } else {
            (self.text.len() > LARGEST_MINIFIED && self.text.len() / lines > LONGEST_AVERAGE_LINE)
                .then_some("is a minified bundle, too large to read")
        }
    }
}
