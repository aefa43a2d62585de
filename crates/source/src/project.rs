//! All parsed files, and what an expression stands for as far as that shows without running anything.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;
use mcpwarrant_model::Place;

use crate::scopes::{At, Definition, Unit};
use crate::syntax::{Expr, Kind, Language};

/// Of one look-up, which could otherwise go round in circles.
const MOST_STEPS: usize = 200;
const LONGEST_TEXT: usize = 1 << 16;
/// Each returns what it is given, as far as we care.
const WRAPPERS: &str =
    "promisify __importDefault __importStar __toESM _interopRequireDefault freeze dedent cleandoc";

#[derive(Clone, Debug, Default)]
pub(crate) enum Thing<'a> {
    #[default]
    Unknown,
    Expr(At<'a>),
    /// Of this class.
    Instance(At<'a>),
    /// A file, or for Go any file of a package.
    Module(usize),
    /// Something of a library's, such as `fs.promises.readFile` or `git.Repo().git`.
    Outside(Rc<str>),
}

pub(crate) struct Project<'a> {
    pub units: &'a [Unit<'a>],
    /// By the path without its ending.
    files: HashMap<&'a str, usize>,
    /// By each end of that path, and of a Go package's folder.
    tails: HashMap<&'a str, usize>,
    /// Go's, by their folder.
    globals: HashMap<(&'a str, &'a str), Definition<'a>>,
    methods: HashMap<&'a str, Vec<At<'a>>>,
    /// Of text that may still be spelled out: one long constant can be named any number of times.
    bytes_left: Cell<usize>,
    steps: Cell<usize>,
    depth: Cell<usize>,
}

pub(crate) fn among(list: &str, word: &str) -> bool {
    !word.is_empty() && list.contains(word) && list.split(' ').any(|known| known == word)
}

/// Where `relative` leads from `folder`.
pub(crate) fn joined(folder: &str, relative: &str) -> String {
    let mut parts: Vec<_> = folder.split('/').filter(|part| !part.is_empty()).collect();
    for part in relative.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." { parts.truncate(parts.len().saturating_sub(1)) } else { parts.push(part) }
    }
    parts.join("/")
}

pub(crate) fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

impl<'a> Thing<'a> {
    pub(crate) fn at(&self) -> Option<At<'a>> {
        if let Self::Expr(at) = self { Some(*at) } else { None }
    }

    pub(crate) fn outside(&self) -> &str {
        if let Self::Outside(path) = self { path } else { "" }
    }

    fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        if matches!(self, Self::Unknown) { other() } else { self }
    }
}

impl<'a> Project<'a> {
    pub(crate) fn new(units: &'a [Unit<'a>]) -> Self {
        let (files, tails, globals, methods, steps, depth) = Default::default();
        let size: usize = units.iter().map(|unit| unit.file.text.len()).sum();
        let bytes_left = Cell::new((32 << 20) + 8 * size);
        let mut project = Self { units, files, tails, globals, methods, bytes_left, steps, depth };
        for (index, unit) in units.iter().enumerate() {
            let path = unit.file.path;
            let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
            let module =
                if unit.language == Language::Go { folder(path) } else { crate::files::module_of(path) };
            project.files.extend([(stem, index), (module, index)]);
            for start in [0].into_iter().chain(module.match_indices('/').map(|(at, _)| at + 1)) {
                project.tails.entry(&module[start..]).or_insert(index);
            }
            if unit.language == Language::Go {
                let is_own = |definition: &Definition<'_>| !matches!(definition, Definition::Value(at) if matches!(at.expr.kind, Kind::Import(_)));
                project.globals.extend(
                    unit.scopes[0]
                        .names
                        .iter()
                        .filter(|(_, definition)| is_own(definition))
                        .map(|(name, definition)| ((module, *name), *definition)),
                );
            }
            for scope in unit.scopes.iter().filter(|scope| {
                scope.function.and_then(|at| at.expr.function()).is_some_and(|function| function.is_method)
            }) {
                project.methods.entry(scope.name).or_default().extend(scope.function);
            }
        }
        project
    }

    pub(crate) fn language(&self, at: At<'a>) -> Language {
        self.units[at.file].language
    }

    pub(crate) fn place(&self, at: At<'a>) -> Place {
        Place::new(self.units[at.file].file.source, at.expr.span)
    }

    /// Of the function that `at` is in. Empty at the top of a file.
    pub(crate) fn function_name(&self, at: At<'a>) -> &'a str {
        self.units[at.file].scopes[at.scope].name
    }

    /// Every method of that name that a call `from` there could mean.
    pub(crate) fn methods(&self, name: &str, from: At<'a>) -> impl Iterator<Item = At<'a>> {
        let top = |at: At<'a>| (self.language(at).is_script(), self.units[at.file].file.is_built);
        self.methods.get(name).into_iter().flatten().copied().filter(move |at| top(*at) == top(from))
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.bytes_left.get() == 0
    }

    /// Runs one step of a look-up, unless it has taken too many.
    fn step<T: Default>(&self, work: impl FnOnce() -> T) -> T {
        self.steps.set(if self.depth.get() == 0 { 0 } else { self.steps.get() + 1 });
        if self.steps.get() > MOST_STEPS {
            return T::default();
        }
        self.depth.update(|depth| depth + 1);
        let outcome = work();
        self.depth.update(|depth| depth - 1);
        outcome
    }

    pub(crate) fn resolve(&self, at: At<'a>) -> Thing<'a> {
        self.step(|| match &at.expr.kind {
            Kind::Name(name) => self.named(at, name),
            Kind::Member(owner, name) => self.member(&self.resolve(at.to(owner)), name),
            Kind::Index(sides) => sides[1]
                .text()
                .map_or(Thing::Unknown, |name| self.member(&self.resolve(at.to(&sides[0])), name)),
            Kind::Sequence(all) => all.last().map_or(Thing::Unknown, |last| self.resolve(at.to(last))),
            Kind::Assign { sides, .. } => self.resolve(at.to(&sides[1])),
            Kind::Import(module) => self.import(at, module),
            Kind::Call(callee, arguments) => match (callee.last_name(), arguments.first(), callee.owner()) {
                (name, Some(inner), _) if among(WRAPPERS, name) => self.resolve(at.to(inner)),
                ("bind" | "strip" | "trim", _, Some(inner)) => self.resolve(at.to(inner)),
                _ => match self.resolve(at.to(callee)) {
                    Thing::Expr(class) if matches!(class.expr.kind, Kind::Class(_)) => Thing::Instance(class),
                    callee if callee.outside().ends_with("promisify") => {
                        arguments.first().map_or(Thing::Unknown, |inner| self.resolve(at.to(inner)))
                    }
                    _ => Thing::Expr(at),
                },
            },
            Kind::Nothing => Thing::Unknown,
            _ => Thing::Expr(at),
        })
    }

    /// The expression that `at` comes down to, or itself.
    pub(crate) fn plain(&self, at: At<'a>) -> At<'a> {
        self.resolve(at).at().unwrap_or(at)
    }

    /// What a call gives, where that is a library's object or the one thing that a function returns.
    pub(crate) fn result(&self, thing: Thing<'a>) -> Thing<'a> {
        let Some((at, (callee, _))) = thing.at().and_then(|at| Some((at, at.expr.call()?))) else {
            return thing;
        };
        self.step(|| match self.resolve(at.to(callee)) {
            Thing::Outside(path) => Thing::Outside(format!("{path}()").into()),
            Thing::Expr(function) => {
                returned(function).map_or(Thing::Unknown, |value| self.result(self.resolve(value)))
            }
            _ => Thing::Unknown,
        })
    }

    fn named(&self, at: At<'a>, name: &str) -> Thing<'a> {
        let unit = &self.units[at.file];
        if let ("this" | "super", class) = (name, unit.scopes[at.scope].class) {
            return class.map_or(Thing::Unknown, Thing::Instance);
        }
        let mut outer =
            std::iter::successors(Some(at.scope), |scope| (*scope != 0).then(|| unit.scopes[*scope].parent));
        let found = outer
            .find_map(|scope| unit.scopes[scope].names.get(name))
            .or_else(|| self.globals.get(&(folder(unit.file.path), name)));
        match found {
            Some(definition) => self.defined(*definition),
            None if name == "exports" => Thing::Module(at.file),
            None => self.passed_on(at.file, name).or_else(|| Thing::Outside(name.into())),
        }
    }

    fn defined(&self, definition: Definition<'a>) -> Thing<'a> {
        match definition {
            Definition::Value(at) => self.resolve(at),
            Definition::Field(at, key) => self.member(&self.resolve(at), key),
            Definition::Typed(annotation) => self.instance_of(annotation),
        }
    }

    pub(crate) fn instance_of(&self, annotation: At<'a>) -> Thing<'a> {
        match Some(annotation).filter(|at| !at.expr.last_name().is_empty()).map(|at| self.resolve(at)) {
            Some(Thing::Expr(class)) if matches!(class.expr.kind, Kind::Class(_)) => Thing::Instance(class),
            Some(Thing::Outside(path)) if path.contains('.') => Thing::Outside(format!("{path}()").into()),
            _ => Thing::Unknown,
        }
    }

    fn passed_on(&self, file: usize, name: &str) -> Thing<'a> {
        let own = self.units[file]
            .spread
            .iter()
            .map(|module| self.resolve(*module))
            .filter(|module| matches!(module, Thing::Module(_)));
        own.fold(Thing::Unknown, |found, module| found.or_else(|| self.member(&module, name)))
    }

    pub(crate) fn member(&self, owner: &Thing<'a>, name: &str) -> Thing<'a> {
        self.step(|| match owner {
            Thing::Outside(_) if name == "default" => owner.clone(),
            Thing::Outside(path) if path.len() < 200 => Thing::Outside(format!("{path}.{name}").into()),
            Thing::Module(file) => self.exported(*file, name),
            Thing::Instance(class) => self.of_class(*class, name),
            Thing::Expr(at) => match &at.expr.kind {
                Kind::Class(_) => self.of_class(*at, name),
                Kind::Record(..) => at.field(name).map_or(Thing::Unknown, |value| self.resolve(value)),
                Kind::Call(..) if at.field(name).is_some() => {
                    at.field(name).map_or(Thing::Unknown, |value| self.resolve(value))
                }
                Kind::Call(..) => self.member(&self.result(owner.clone()), name),
                // The value of a Python enumeration's member.
                Kind::Text(_) if name == "value" => owner.clone(),
                _ => Thing::Unknown,
            },
            _ => Thing::Unknown,
        })
    }

    /// What a record, a `Map` or a module has under each name.
    pub(crate) fn entries(&self, table: &Thing<'a>) -> Vec<(&'a str, At<'a>)> {
        let of_record = |at: At<'a>| {
            let listed = if let Some((_, [Expr { kind: Kind::List(pairs), .. }])) = at.expr.call() {
                &pairs[..]
            } else {
                &[]
            };
            let listed = listed.iter().filter_map(|pair| {
                if let Kind::List(pair) = &pair.kind {
                    Some((pair.first()?.text()?, pair.get(1)?))
                } else {
                    None
                }
            });
            Vec::from_iter(
                at.expr.pairs().chain(listed).map(|(name, entry)| (name, self.plain(at.to(entry)))),
            )
        };
        match table {
            Thing::Expr(at) => of_record(*at),
            Thing::Module(file) if let Some(whole) = self.units[*file].exports.get("") => {
                of_record(self.plain(*whole))
            }
            Thing::Module(file) => {
                let unit = &self.units[*file];
                let names: BTreeSet<_> =
                    unit.exports.keys().chain(unit.scopes[0].names.keys()).copied().collect();
                names.into_iter().filter_map(|name| Some((name, self.member(table, name).at()?))).collect()
            }
            _ => Vec::new(),
        }
    }

    fn exported(&self, file: usize, name: &str) -> Thing<'a> {
        let unit = &self.units[file];
        let own =
            unit.scopes[0].names.get(name).or_else(|| self.globals.get(&(folder(unit.file.path), name)));
        let inner = || {
            self.files
                .get(&*format!("{}/{name}", folder(unit.file.path)))
                .filter(|_| unit.language == Language::Python)
                .copied()
        };
        // `from . import x` in a package's own file names the module `x`.
        match (
            unit.exports.get(name),
            inner().filter(|_| !matches!(own, Some(Definition::Value(at)) if at.expr.function().is_some())),
            own,
            unit.exports.get(""),
        ) {
            (Some(value), ..) => self.resolve(*value),
            (_, Some(module), ..) => Thing::Module(module),
            (_, _, Some(definition), _) => self.defined(*definition),
            (.., Some(whole)) if name == "default" => self.resolve(*whole),
            (.., Some(whole)) => self.member(&self.resolve(*whole), name),
            _ if name == "default" => Thing::Module(file),
            _ => self.passed_on(file, name),
        }
    }

    fn of_class(&self, at: At<'a>, name: &str) -> Thing<'a> {
        let Kind::Class(class) = &at.expr.kind else { return Thing::Unknown };
        let slot = class.members.iter().find(|slot| slot.target.name() == Some(name));
        let assigned = || {
            self.units[at.file]
                .attributes
                .get(&(at.expr.span.start(), name))
                .map_or(Thing::Unknown, |value| self.resolve(*value))
        };
        let own = slot
            .filter(|_| self.language(at) != Language::Go)
            .map_or(Thing::Unknown, |slot| self.resolve(at.to(&slot.value)));
        let own = own
            .or_else(assigned)
            .or_else(|| slot.map_or(Thing::Unknown, |slot| self.instance_of(at.to(&slot.annotation))));
        class.bases.iter().fold(own, |found, base| {
            found.or_else(|| {
                self.resolve(at.to(base))
                    .at()
                    .map_or(Thing::Unknown, |base| self.step(|| self.of_class(base, name)))
            })
        })
    }

    fn import(&self, at: At<'a>, module: &str) -> Thing<'a> {
        let (language, here) = (self.language(at), folder(self.units[at.file].file.path));
        let path = match language {
            Language::Python => {
                let dots = module.len() - module.trim_start_matches('.').len();
                [
                    "./".repeat(dots.min(1)),
                    "../".repeat(dots.saturating_sub(1)),
                    module[dots..].replace('.', "/"),
                ]
                .concat()
            }
            _ => {
                Language::of(module).and(module.rsplit_once('.')).map_or(module, |(stem, _)| stem).to_owned()
            }
        };
        let found = match language {
            _ if path.starts_with('.') => {
                return self
                    .files
                    .get(&*joined(here, &path))
                    .map_or(Thing::Unknown, |file| Thing::Module(*file));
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
                .or_else(|| self.tails.get(&*path).filter(|_| path.contains('/'))),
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
                .and_then(|alias| self.tails.get(alias.trim_start_matches('/'))),
        };
        let name = match language {
            Language::Go => module
                .rsplit('/')
                .find(|part| !(part.len() == 2 && part.starts_with('v')))
                .unwrap_or(module)
                .to_owned(),
            _ => module.trim_start_matches("node:").replace('/', "."),
        };
        found.map_or(Thing::Outside(name.into()), |file| Thing::Module(*file))
    }

    /// The text that it spells, with a gap for each part that is not fixed. `None` if no part is.
    pub(crate) fn text(&self, at: At<'a>) -> Option<String> {
        self.step(|| {
            let at = self.resolve(at).at()?;
            let joined = |parts: &'a [Expr], between: &str| {
                // Each part gets a look-up of its own, or a long text would be cut short.
                let texts: Vec<_> = parts.iter().map(|part| part.text().filter(|text| text.len() < 200).map(str::to_owned).or_else(|| self.text(at.to(part)))).collect();
                let fits = texts.iter().flatten().map(String::len).sum::<usize>() < LONGEST_TEXT * 16;
                (fits && texts.iter().any(Option::is_some)).then(|| Vec::from_iter(texts.into_iter().map(|text| text.unwrap_or("…".to_owned()))).join(between))
            };
            match &at.expr.kind {
                Kind::Text(text) => {
                    self.bytes_left.update(|left| left.saturating_sub(text.len()));
                    (!self.is_spent()).then(|| text.to_string())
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

    /// The function that `at` is, or that it wraps or makes.
    pub(crate) fn function(&self, at: At<'a>) -> Option<At<'a>> {
        self.step(|| {
            let Some(found) = self.resolve(at).at() else {
                return at.expr.owner().and(self.methods(at.expr.last_name(), at).next());
            };
            let Some((_, arguments)) = found.expr.call() else {
                return Some(found).filter(|found| found.expr.function().is_some());
            };
            let wrapped = arguments.iter().rev().find_map(|argument| self.function(found.to(argument)));
            wrapped.or_else(|| {
                self.result(Thing::Expr(found)).at().filter(|made| made.expr.function().is_some())
            })
        })
    }
}

/// What the last statement of a function returns.
fn returned(at: At<'_>) -> Option<At<'_>> {
    let mut statement = &at.expr.function()?.body;
    while let Kind::Block(all) | Kind::Sequence(all) = &statement.kind {
        statement = all.last()?;
    }
    if let Kind::Return(value) = &statement.kind { Some(at.inside(value)) } else { None }
}
