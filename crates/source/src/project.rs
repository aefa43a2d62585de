//! Resolves names across all parsed files, as far as that is possible without running the code.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;
use mcpwarrant_document::path::join_relative;
use mcpwarrant_model::Place;

use crate::files::{folder, module_of};
use crate::scopes::{ExprRef, NameSource, Unit};
use crate::syntax::{Expr, Kind, Language};
use crate::words::has_word;

/// Limits the steps of one lookup, because definitions can refer to each other in a cycle.
const MAX_STEPS: usize = 200;
const MAX_TEXT_BYTES: usize = 1 << 16;
/// These functions are treated as returning their first argument.
const WRAPPERS: &str =
    "promisify __importDefault __importStar __toESM _interopRequireDefault freeze dedent cleandoc";

/// What an expression refers to.
#[derive(Clone, Debug, Default)]
pub(crate) enum Binding<'a> {
    #[default]
    Unknown,
    Expr(ExprRef<'a>),
    /// An instance of this class.
    Instance(ExprRef<'a>),
    /// A file, or for Go any file of a package.
    Module(usize),
    /// A name from a library, such as `fs.promises.readFile` or `git.Repo().git`.
    Library(Rc<str>),
}

pub(crate) struct Project<'a> {
    pub units: &'a [Unit<'a>],
    /// Maps a path without its extension to the index of its file.
    files: HashMap<&'a str, usize>,
    /// Maps each suffix of a module's path (in Go, of a package's folder) to the index of its file.
    suffixes: HashMap<&'a str, usize>,
    /// The package-level names of Go, by folder and name.
    globals: HashMap<(&'a str, &'a str), NameSource<'a>>,
    methods: HashMap<&'a str, Vec<ExprRef<'a>>>,
    /// How many more bytes of strings may be expanded. Code can use one long constant any number of times.
    bytes_left: Cell<usize>,
    steps: Cell<usize>,
    depth: Cell<usize>,
}

impl<'a> Binding<'a> {
    pub(crate) fn at(&self) -> Option<ExprRef<'a>> {
        if let Self::Expr(at) = self { Some(*at) } else { None }
    }

    pub(crate) fn library_path(&self) -> &str {
        if let Self::Library(path) = self { path } else { "" }
    }

    fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        if matches!(self, Self::Unknown) { other() } else { self }
    }
}

impl<'a> Project<'a> {
    pub(crate) fn new(units: &'a [Unit<'a>]) -> Self {
        let (files, suffixes, globals, methods, steps, depth) = Default::default();
        let size: usize = units.iter().map(|unit| unit.file.text.len()).sum();
        let bytes_left = Cell::new((32 << 20) + 8 * size);
        let mut project = Self { units, files, suffixes, globals, methods, bytes_left, steps, depth };
        for (index, unit) in units.iter().enumerate() {
            let path = unit.file.path;
            let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
            let module = if unit.language == Language::Go { folder(path) } else { module_of(path) };
            project.files.extend([(stem, index), (module, index)]);
            for start in [0].into_iter().chain(module.match_indices('/').map(|(at, _)| at + 1)) {
                project.suffixes.entry(&module[start..]).or_insert(index);
            }
            if unit.language == Language::Go {
                for (name, definition) in &unit.scopes[0].names {
                    if !matches!(definition, NameSource::Value(at) if matches!(at.expr.kind, Kind::Import(_)))
                    {
                        project.globals.insert((module, name), *definition);
                    }
                }
            }
            for scope in unit.scopes.iter().filter(|scope| {
                scope.function.and_then(|at| at.expr.function()).is_some_and(|function| function.is_method)
            }) {
                project.methods.entry(scope.name).or_default().extend(scope.function);
            }
        }
        project
    }

    pub(crate) fn language(&self, at: ExprRef<'a>) -> Language {
        self.units[at.file].language
    }

    pub(crate) fn place(&self, at: ExprRef<'a>) -> Place {
        Place::new(self.units[at.file].file.source, at.expr.span)
    }

    /// Returns the name of the function that contains `at`, or an empty string at the top level.
    pub(crate) fn function_name(&self, at: ExprRef<'a>) -> &'a str {
        self.units[at.file].scopes[at.scope].name
    }

    /// Returns every method with this name that a call at `from` could refer to.
    pub(crate) fn methods(&self, name: &str, from: ExprRef<'a>) -> impl Iterator<Item = ExprRef<'a>> {
        let top = |at: ExprRef<'a>| (self.language(at).is_script(), self.units[at.file].file.is_built);
        self.methods.get(name).into_iter().flatten().copied().filter(move |at| top(*at) == top(from))
    }

    pub(crate) fn is_over_budget(&self) -> bool {
        self.bytes_left.get() == 0
    }

    /// Runs one step of a lookup. Returns the default value once the lookup has taken too many steps.
    fn step<T: Default>(&self, work: impl FnOnce() -> T) -> T {
        self.steps.set(if self.depth.get() == 0 { 0 } else { self.steps.get() + 1 });
        if self.steps.get() > MAX_STEPS {
            return T::default();
        }
        self.depth.update(|depth| depth + 1);
        let outcome = work();
        self.depth.update(|depth| depth - 1);
        outcome
    }

    pub(crate) fn resolve(&self, at: ExprRef<'a>) -> Binding<'a> {
        self.step(|| match &at.expr.kind {
            Kind::Name(name) => self.named(at, name),
            Kind::Member(owner, name) => self.member(&self.resolve(at.to(owner)), name),
            Kind::Index(sides) => sides[1]
                .text()
                .map_or(Binding::Unknown, |name| self.member(&self.resolve(at.to(&sides[0])), name)),
            Kind::Sequence(all) => all.last().map_or(Binding::Unknown, |last| self.resolve(at.to(last))),
            Kind::Assign { sides, .. } => self.resolve(at.to(&sides[1])),
            Kind::Import(module) => self.import(at, module),
            Kind::Call(callee, arguments) => match (callee.last_name(), arguments.first(), callee.owner()) {
                (name, Some(inner), _) if has_word(WRAPPERS, name) => self.resolve(at.to(inner)),
                ("bind" | "strip" | "trim", _, Some(inner)) => self.resolve(at.to(inner)),
                _ => match self.resolve(at.to(callee)) {
                    Binding::Expr(class) if matches!(class.expr.kind, Kind::Class(_)) => {
                        Binding::Instance(class)
                    }
                    callee if callee.library_path().ends_with("promisify") => {
                        arguments.first().map_or(Binding::Unknown, |inner| self.resolve(at.to(inner)))
                    }
                    _ => Binding::Expr(at),
                },
            },
            Kind::Nothing => Binding::Unknown,
            _ => Binding::Expr(at),
        })
    }

    /// Returns the expression that `at` resolves to, or `at` itself if there is none.
    pub(crate) fn plain(&self, at: ExprRef<'a>) -> ExprRef<'a> {
        self.resolve(at).at().unwrap_or(at)
    }

    /// Resolves the result of a call, if it is a library's object or the value of a function's final `return`.
    pub(crate) fn result(&self, binding: Binding<'a>) -> Binding<'a> {
        let Some((at, (callee, _))) = binding.at().and_then(|at| Some((at, at.expr.call()?))) else {
            return binding;
        };
        self.step(|| match self.resolve(at.to(callee)) {
            Binding::Library(path) => Binding::Library(format!("{path}()").into()),
            Binding::Expr(function) => {
                returned(function).map_or(Binding::Unknown, |value| self.result(self.resolve(value)))
            }
            _ => Binding::Unknown,
        })
    }

    fn named(&self, at: ExprRef<'a>, name: &str) -> Binding<'a> {
        let unit = &self.units[at.file];
        if let ("this" | "super", class) = (name, unit.scopes[at.scope].class) {
            return class.map_or(Binding::Unknown, Binding::Instance);
        }
        let found = unit
            .scopes_from(at.scope)
            .find_map(|scope| unit.scopes[scope].names.get(name))
            .or_else(|| self.globals.get(&(folder(unit.file.path), name)));
        match found {
            Some(definition) => self.defined(*definition),
            None if name == "exports" => Binding::Module(at.file),
            None => self.reexported(at.file, name).or_else(|| Binding::Library(name.into())),
        }
    }

    fn defined(&self, definition: NameSource<'a>) -> Binding<'a> {
        match definition {
            NameSource::Value(at) => self.resolve(at),
            NameSource::Field(at, key) => self.member(&self.resolve(at), key),
            NameSource::Typed(annotation) => self.instance_of(annotation),
        }
    }

    pub(crate) fn instance_of(&self, annotation: ExprRef<'a>) -> Binding<'a> {
        match Some(annotation).filter(|at| !at.expr.last_name().is_empty()).map(|at| self.resolve(at)) {
            Some(Binding::Expr(class)) if matches!(class.expr.kind, Kind::Class(_)) => {
                Binding::Instance(class)
            }
            Some(Binding::Library(path)) if path.contains('.') => {
                Binding::Library(format!("{path}()").into())
            }
            _ => Binding::Unknown,
        }
    }

    fn reexported(&self, file: usize, name: &str) -> Binding<'a> {
        let own = self.units[file]
            .spread
            .iter()
            .map(|module| self.resolve(*module))
            .filter(|module| matches!(module, Binding::Module(_)));
        own.fold(Binding::Unknown, |found, module| found.or_else(|| self.member(&module, name)))
    }

    pub(crate) fn member(&self, owner: &Binding<'a>, name: &str) -> Binding<'a> {
        self.step(|| match owner {
            Binding::Library(_) if name == "default" => owner.clone(),
            Binding::Library(path) if path.len() < 200 => Binding::Library(format!("{path}.{name}").into()),
            Binding::Module(file) => self.exported(*file, name),
            Binding::Instance(class) => self.of_class(*class, name),
            Binding::Expr(at) => match &at.expr.kind {
                Kind::Class(_) => self.of_class(*at, name),
                Kind::Record(..) => at.field(name).map_or(Binding::Unknown, |value| self.resolve(value)),
                Kind::Call(..) if let Some(value) = at.field(name) => self.resolve(value),
                Kind::Call(..) => self.member(&self.result(owner.clone()), name),
                // This is `.value` on a member of a Python enum.
                Kind::Text(_) if name == "value" => owner.clone(),
                _ => Binding::Unknown,
            },
            _ => Binding::Unknown,
        })
    }

    /// Returns the named entries of a record, a `Map` or a module.
    pub(crate) fn entries(&self, table: &Binding<'a>) -> Vec<(&'a str, ExprRef<'a>)> {
        let of_record = |at: ExprRef<'a>| {
            let mut entries = Vec::from_iter(at.expr.pairs());
            if let Some((_, [Expr { kind: Kind::List(pairs), .. }])) = at.expr.call() {
                entries.extend(pairs.iter().filter_map(|pair| match &pair.kind {
                    Kind::List(pair) => Some((pair.first()?.text()?, pair.get(1)?)),
                    _ => None,
                }));
            }
            entries.into_iter().map(|(name, entry)| (name, self.plain(at.to(entry)))).collect()
        };
        match table {
            Binding::Expr(at) => of_record(*at),
            Binding::Module(file) if let Some(whole) = self.units[*file].exports.get("") => {
                of_record(self.plain(*whole))
            }
            Binding::Module(file) => {
                let unit = &self.units[*file];
                let names: BTreeSet<_> =
                    unit.exports.keys().chain(unit.scopes[0].names.keys()).copied().collect();
                names.into_iter().filter_map(|name| Some((name, self.member(table, name).at()?))).collect()
            }
            _ => Vec::new(),
        }
    }

    fn exported(&self, file: usize, name: &str) -> Binding<'a> {
        let unit = &self.units[file];
        let own =
            unit.scopes[0].names.get(name).or_else(|| self.globals.get(&(folder(unit.file.path), name)));
        let is_function = matches!(own, Some(NameSource::Value(at)) if at.expr.function().is_some());
        // In a package's `__init__.py`, `from . import x` names the module `x`.
        let submodule = self.files.get(&*format!("{}/{name}", folder(unit.file.path)));
        let submodule = submodule.filter(|_| unit.language == Language::Python && !is_function);
        match (unit.exports.get(name), submodule.copied(), own, unit.exports.get("")) {
            (Some(value), ..) => self.resolve(*value),
            (_, Some(module), ..) => Binding::Module(module),
            (_, _, Some(definition), _) => self.defined(*definition),
            (.., Some(whole)) if name == "default" => self.resolve(*whole),
            (.., Some(whole)) => self.member(&self.resolve(*whole), name),
            _ if name == "default" => Binding::Module(file),
            _ => self.reexported(file, name),
        }
    }

    fn of_class(&self, at: ExprRef<'a>, name: &str) -> Binding<'a> {
        let Kind::Class(class) = &at.expr.kind else { return Binding::Unknown };
        let slot = class.members.iter().find(|slot| slot.target.name() == Some(name));
        let assigned = || {
            self.units[at.file]
                .attributes
                .get(&(at.expr.span.start(), name))
                .map_or(Binding::Unknown, |value| self.resolve(*value))
        };
        let own = slot
            .filter(|_| self.language(at) != Language::Go)
            .map_or(Binding::Unknown, |slot| self.resolve(at.to(&slot.value)));
        let own = own
            .or_else(assigned)
            .or_else(|| slot.map_or(Binding::Unknown, |slot| self.instance_of(at.to(&slot.annotation))));
        class.bases.iter().fold(own, |found, base| {
            found.or_else(|| {
                self.resolve(at.to(base))
                    .at()
                    .map_or(Binding::Unknown, |base| self.step(|| self.of_class(base, name)))
            })
        })
    }

    fn import(&self, at: ExprRef<'a>, module: &str) -> Binding<'a> {
        let (language, here) = (self.language(at), folder(self.units[at.file].file.path));
        let path = match language {
            Language::Python => {
                let dots = module.len() - module.trim_start_matches('.').len();
                "./".repeat(dots.min(1))
                    + &"../".repeat(dots.saturating_sub(1))
                    + &module[dots..].replace('.', "/")
            }
            _ => {
                Language::of(module).and(module.rsplit_once('.')).map_or(module, |(stem, _)| stem).to_owned()
            }
        };
        let found = match language {
            _ if path.starts_with('.') => {
                return self
                    .files
                    .get(&*join_relative(here, &path))
                    .map_or(Binding::Unknown, |file| Binding::Module(*file));
            }
            // A file of the project's may share its name with a library.
            Language::Python => ["", "src/", &format!("{here}/")]
                .iter()
                .find_map(|root| {
                    self.files.get(&*format!("{root}{path}")).filter(|file| {
                        **file != at.file
                            && (root.len() < 5 || !self.files.contains_key(&*format!("{here}/__init__")))
                    })
                })
                .or_else(|| self.suffixes.get(&*path).filter(|_| path.contains('/'))),
            Language::Go
                if path.split('/').next().is_some_and(|host| host.contains('.'))
                    || path.contains("/internal/") =>
            {
                path.match_indices('/')
                    .find_map(|(start, _)| self.files.get(&path[start + 1..]))
                    .filter(|_| !path.contains("/go-sdk/") && !path.contains("/mcp-go/"))
            }
            _ => path
                .strip_prefix(['@', '~', '#'])
                .and_then(|alias| self.suffixes.get(alias.trim_start_matches('/'))),
        };
        let is_version = |part: &str| part.len() == 2 && part.starts_with('v');
        let name = match language {
            Language::Go => module.rsplit('/').find(|part| !is_version(part)).unwrap_or(module).to_owned(),
            _ => module.trim_start_matches("node:").replace('/', "."),
        };
        found.map_or(Binding::Library(name.into()), |file| Binding::Module(*file))
    }

    /// Returns the string that `at` evaluates to, with `…` for each unknown part, or `None` if no part is known.
    pub(crate) fn text(&self, at: ExprRef<'a>) -> Option<String> {
        self.step(|| {
            let at = self.resolve(at).at()?;
            let joined = |parts: &'a [Expr], between: &str| {
                // Short literals do not count as lookup steps, or a string with many parts would be cut short.
                let texts: Vec<_> = parts.iter().map(|part| part.text().filter(|text| text.len() < 200).map(str::to_owned).or_else(|| self.text(at.to(part)))).collect();
                let fits = texts.iter().flatten().map(String::len).sum::<usize>() < MAX_TEXT_BYTES * 16;
                (fits && texts.iter().any(Option::is_some)).then(|| Vec::from_iter(texts.into_iter().map(|text| text.unwrap_or("…".to_owned()))).join(between))
            };
            match &at.expr.kind {
                Kind::Text(text) => {
                    self.bytes_left.update(|left| left.saturating_sub(text.len()));
                    (!self.is_over_budget()).then(|| text.to_string())
                }
                Kind::Join(parts) => joined(parts, ""),
                Kind::Call(callee, arguments) if callee.last_name() == "join" => {
                    let [owner, argument] = [callee.owner()?, arguments.first()?].map(|side| self.plain(at.to(side)).expr);
                    let ((Kind::List(parts), Kind::Text(between)) | (Kind::Text(between), Kind::List(parts))) = (&owner.kind, &argument.kind) else { return None };
                    joined(parts, between)
                }
                Kind::Call(..) => self.text(at.field("template")?),
                _ => None,
            }
        })
    }

    /// Returns the function that `at` refers to, wraps or creates.
    pub(crate) fn function(&self, at: ExprRef<'a>) -> Option<ExprRef<'a>> {
        self.step(|| {
            let Some(found) = self.resolve(at).at() else {
                return at.expr.owner().and(self.methods(at.expr.last_name(), at).next());
            };
            let Some((_, arguments)) = found.expr.call() else {
                return Some(found).filter(|found| found.expr.function().is_some());
            };
            let wrapped = arguments.iter().rev().find_map(|argument| self.function(found.to(argument)));
            wrapped.or_else(|| {
                self.result(Binding::Expr(found)).at().filter(|made| made.expr.function().is_some())
            })
        })
    }
}

/// Returns the value of the `return` that ends a function.
fn returned(at: ExprRef<'_>) -> Option<ExprRef<'_>> {
    let mut statement = &at.expr.function()?.body;
    while let Kind::Block(all) | Kind::Sequence(all) = &statement.kind {
        statement = all.last()?;
    }
    if let Kind::Return(value) = &statement.kind { Some(at.inside(value)) } else { None }
}
