//! Finds the project's own file or package that an import names, by the rules of each language.

use foldhash::{HashMap, HashSet};
use mcpwarrant_document::path::join_relative;
use mcpwarrant_syntax::Language;

use super::{MAX_NAMESAKES, Unit, shared_start};
use crate::File;
use crate::files::{folder, module_of};

/// A path is found by at most this many of its last parts.
const MAX_SUFFIX_PARTS: usize = 12;

#[derive(Clone, Copy)]
pub(crate) enum Imported<'a> {
    File(usize),
    /// A folder, or the end of a path, whose files share their names.
    Package(&'a str),
}

#[derive(Default)]
pub(super) struct Modules<'a> {
    /// Each file by its language and its path as an import writes it.
    files: HashMap<(&'static str, &'a str), usize>,
    /// The whole paths of files and folders, by their language and each of their ends.
    suffixes: HashMap<(&'static str, &'a str), Vec<&'a str>>,
    folders: HashSet<(&'static str, &'a str)>,
    /// The folder of each npm package, Go module and Rust crate of the project, by its name.
    packages: HashMap<String, &'a str>,
    has_go_module: bool,
}

impl<'a> Modules<'a> {
    pub(super) fn new(units: &'a [Unit<'a>], files: &'a [File<'a>]) -> Self {
        let mut modules = Self::default();
        for (index, unit) in units.iter().enumerate() {
            let (language, path) = (unit.library.name, unit.file.path);
            let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
            modules.files.insert((language, stem), index);
            let whole = if matches!(stem, "index" | "__init__") { "" } else { module_of(path) };
            modules.files.entry((language, whole)).or_insert(index);
            modules.add_suffixes(language, stem);
            let mut above = folder(path);
            while modules.folders.insert((language, above)) {
                modules.add_suffixes(language, above);
                above = folder(above);
            }
        }
        for file in files {
            let name = match file.path.rsplit('/').next() {
                Some("package.json") => file.text.parse::<serde_json::Value>().unwrap_or_default()["name"]
                    .as_str()
                    .map(str::to_owned),
                Some("go.mod") => {
                    modules.has_go_module = true;
                    file.text.lines().find_map(|line| Some(line.strip_prefix("module ")?.trim().to_owned()))
                }
                Some("Cargo.toml") => {
                    let name = file.text.lines().find_map(|line| line.strip_prefix("name"));
                    name.map(|name| name.trim_matches([' ', '=', '"']).replace('-', "_"))
                }
                _ => None,
            };
            modules.packages.extend(name.map(|name| (name, folder(file.path))));
        }
        modules
    }

    fn add_suffixes(&mut self, language: &'static str, path: &'a str) {
        for start in path.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]).take(MAX_SUFFIX_PARTS) {
            self.suffixes.entry((language, &path[start..])).or_default().push(path);
        }
    }

    fn ending_in(&self, from: &Unit<'a>, end: &str) -> Vec<&'a str> {
        let all = self.suffixes.get(&(from.library.name, end)).into_iter().flatten();
        let mut all = Vec::from_iter(all.copied().take(MAX_NAMESAKES));
        all.sort_by_key(|path| std::cmp::Reverse(shared_start(path, from.file.path)));
        all
    }

    /// Returns the folder of the package that `module` starts with, joined with each of `roots` and the rest.
    fn in_package(&self, module: &str, roots: &[&str]) -> Vec<String> {
        let mut ends = [module.len()].into_iter().chain(module.rmatch_indices('/').map(|(at, _)| at));
        let found = ends.find_map(|end| Some((*self.packages.get(&module[..end])?, &module[end..])));
        let join = |(top, rest), root: &&str| join_relative(top, &format!("./{root}{rest}"));
        found.iter().flat_map(|found| roots.iter().map(|root| join(*found, root))).collect()
    }

    pub(super) fn find(&self, from: &Unit<'a>, module: &str) -> Option<Imported<'a>> {
        match from.language {
            Language::Python => self.python(from, module),
            Language::Go => self.go(from, module),
            Language::Rust => self.rust(from, module),
            Language::Java | Language::CSharp => {
                let path = module.replace('.', "/");
                let whole = *self.ending_in(from, &path).first()?;
                Some(Imported::Package(&whole[whole.len() - path.len()..]))
            }
            _ => self.script(from, module).map(Imported::File),
        }
    }

    fn script(&self, from: &Unit<'a>, module: &str) -> Option<usize> {
        let path = Language::of(module).and(module.rsplit_once('.')).map_or(module, |(stem, _)| stem);
        let file = |path: &str| self.files.get(&(from.library.name, path)).copied();
        if path.starts_with('.') {
            let whole = join_relative(folder(from.file.path), path);
            // A checkout may import its build output, which is made from `src`.
            return file(&whole).or_else(|| file(&whole.replace("dist/", "src/").replace("build/", "src/")));
        }
        let in_package = self.in_package(path, &["src", ".", "lib", "dist"]);
        in_package.iter().find_map(|path| file(path)).or_else(|| {
            // `tsconfig.json` can give a folder of the project a name such as `@/` or `~tools/`.
            let alias = path.strip_prefix(['@', '~', '#']).or(path.starts_with("src/").then_some(path))?;
            self.ending_in(from, alias.trim_start_matches('/')).into_iter().find_map(file)
        })
    }

    pub(super) fn python_at(&self, path: &str) -> Option<Imported<'a>> {
        let package = || {
            Some(Imported::Package(self.suffixes.get(&("Python", path))?.iter().find(|own| **own == path)?))
        };
        self.files.get(&("Python", path)).map(|file| Imported::File(*file)).or_else(package)
    }

    fn python(&self, from: &Unit<'a>, module: &str) -> Option<Imported<'a>> {
        let name = module.trim_start_matches('.');
        let (dots, path) = (module.len() - name.len(), name.replace('.', "/"));
        if dots > 0 {
            let whole = join_relative(folder(from.file.path), &format!("./{}{path}", "../".repeat(dots - 1)));
            return self.python_at(&whole).or(whole.is_empty().then_some(Imported::Package("")));
        }
        // A file inside a package may share its name with a library, but is never imported by that name alone.
        let is_root = |top: &str| !self.files.contains_key(&("Python", format!("{top}__init__").as_str()));
        let is_importable = |whole: &&str| {
            let top = &whole[..whole.len() - path.len()];
            let is_package = self.files.contains_key(&("Python", format!("{whole}/__init__").as_str()));
            let is_near = from.file.path.starts_with(top) || top.ends_with("src/");
            *whole != module_of(from.file.path)
                && (path.contains('/')
                    || ((is_root(top) || top.is_empty() || top == "src/") && (is_near || is_package)))
        };
        let found = self.ending_in(from, &path).into_iter().find(is_importable);
        // The folder that is read may be the package itself.
        let inside = || self.python_at(path.split_once('/').filter(|_| !is_root(""))?.1);
        found.and_then(|whole| self.python_at(whole)).or_else(inside)
    }

    fn go(&self, from: &Unit<'a>, module: &str) -> Option<Imported<'a>> {
        let mut paths = self.in_package(module, &["."]);
        let is_library =
            !module.contains(['.', '/']) || module.contains("/go-sdk/") || module.contains("/mcp-go/");
        if !self.has_go_module && !is_library {
            paths.extend(module.match_indices('/').map(|(at, _)| module[at + 1..].to_owned()));
        }
        let own = |path: &String| match path.as_str() {
            "" => Some(""),
            _ => self.ending_in(from, path).into_iter().find(|whole| whole == path),
        };
        paths.iter().find_map(own).map(Imported::Package)
    }

    /// Names are looked up in the whole workspace, so only the last part of the path is kept, to tell namesakes apart.
    fn rust(&self, from: &Unit<'a>, module: &str) -> Option<Imported<'a>> {
        let (first, last) = (module.split("::").next()?, module.rsplit("::").next()?);
        let is_crate = |name: &str| !self.ending_in(from, &format!("{name}/src")).is_empty();
        let is_module = |path: &&str| shared_start(path, from.file.path) >= path.matches('/').count();
        let is_own = matches!(first, "crate" | "super" | "self")
            || is_crate(first)
            || is_crate(&first.replace('_', "-"))
            || self.ending_in(from, first).iter().any(is_module)
            || self.packages.contains_key(first);
        let known = self.ending_in(from, last).first().map(|whole| &whole[whole.len() - last.len()..]);
        is_own.then_some(Imported::Package(known.unwrap_or("src")))
    }
}
