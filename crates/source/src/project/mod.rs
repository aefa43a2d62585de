//! Indexes all parsed files by name, so that the interpreter can find a module, a declaration or a method.

mod imports;
mod unit;

use foldhash::{HashMap, HashSet};
use mcpwarrant_model::Place;
use mcpwarrant_syntax::{Class, Expr, Form, Kind, Language};

pub(crate) use imports::Imported;
use imports::Modules;
pub(crate) use unit::{Node, Scope, Unit, is_import};

use crate::File;
use crate::files::folder;

/// No more than this many declarations of one name are compared.
const MAX_NAMESAKES: usize = 200;

/// An expression, and the index of its file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site<'a> {
    pub file: usize,
    pub expr: &'a Expr,
}

impl<'a> Site<'a> {
    pub(crate) fn to(self, expr: &'a Expr) -> Self {
        Self { expr, ..self }
    }

    pub(crate) fn field(self, names: &str) -> Option<Self> {
        Some(self.to(self.expr.field(names)?))
    }

    pub(crate) fn class(self) -> Option<&'a Class> {
        if let Kind::Class(class) = &self.expr.kind { Some(class) } else { None }
    }

    /// Returns a number that no other expression has.
    pub(crate) fn key(self) -> usize {
        std::ptr::from_ref(self.expr).addr()
    }
}

type ByName<'a, T> = HashMap<&'a str, Vec<T>>;

pub(crate) struct Project<'a> {
    pub units: &'a [Unit<'a>],
    pub own_files: Vec<usize>,
    modules: Modules<'a>,
    /// The files that declare each name, in the languages whose files see each other's names.
    declared: ByName<'a, usize>,
    /// The classes and additions of each name.
    classes: ByName<'a, Site<'a>>,
    /// The classes that name each base.
    subclasses: ByName<'a, Site<'a>>,
    /// The classes that have a method of each name.
    methods: ByName<'a, Site<'a>>,
    /// The variables and fields that some function changes.
    changed: HashSet<&'a str>,
}

impl<'a> Project<'a> {
    pub(crate) fn new(units: &'a [Unit<'a>], files: &'a [File<'a>]) -> Self {
        let (declared, classes, subclasses, methods, changed) = Default::default();
        let modules = Modules::new(units, files);
        let own_files = (0..units.len()).filter(|file| !units[*file].is_script_of_page()).collect();
        let mut project = Self { units, own_files, modules, declared, classes, subclasses, methods, changed };
        for (index, unit) in units.iter().enumerate() {
            project.changed.extend(unit.changed.keys());
            if !unit.library.runs_top_level {
                for (name, _) in unit.declared.iter().filter(|(_, value)| !is_import(value)) {
                    project.declared.entry(name).or_default().push(index);
                }
            }
            let is_own = project.own_files.binary_search(&index).is_ok();
            for (at, class) in
                unit.nodes.iter().filter(|_| is_own).filter_map(|node| Some((node.at, node.at.class()?)))
            {
                project.classes.entry(&class.name).or_default().push(at);
                for base in &class.bases {
                    project.subclasses.entry(type_name(base)).or_default().push(at);
                }
                let has_body =
                    |value: &Expr| value.function().is_some_and(|method| !method.body.is_nothing());
                for slot in class.members.iter().filter(|slot| has_body(&slot.value)) {
                    let owners = project.methods.entry(slot.target.last_name()).or_default();
                    if owners.last().is_none_or(|last| last.key() != at.key()) {
                        owners.push(at);
                    }
                }
            }
        }
        project
    }

    pub(crate) fn unit(&self, at: Site<'a>) -> &'a Unit<'a> {
        &self.units[at.file]
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        self.units.iter().flat_map(|unit| &unit.nodes).copied()
    }

    /// Returns the files that may be part of a server. Another file is only interpreted if one of these imports it.
    pub(crate) fn own_units(&self) -> impl Iterator<Item = &'a Unit<'a>> + use<'a, '_> {
        self.own_files.iter().map(|file| &self.units[*file])
    }

    pub(crate) fn own_nodes(&self) -> impl Iterator<Item = Node<'a>> + use<'a, '_> {
        self.own_units().flat_map(|unit| &unit.nodes).copied()
    }

    pub(crate) fn place(&self, at: Site<'a>) -> Place {
        Place::new(self.unit(at).file.source, at.expr.span)
    }

    /// Returns the name of the function that contains `at`, or an empty string at the top level.
    pub(crate) fn function_name(&self, at: Site<'a>) -> &'a str {
        self.unit(at).scope_of(at.expr).map_or("", |scope| match scope.class() {
            Some(class) if scope.name == "constructor" => &class.name,
            _ => scope.name,
        })
    }

    pub(crate) fn import(&self, from: usize, module: &str) -> Option<Imported<'a>> {
        self.modules.find(&self.units[from], module)
    }

    /// Returns the Python module or package `name` inside `folder`.
    pub(crate) fn submodule(&self, folder: &str, name: &str) -> Option<Imported<'a>> {
        self.modules.python_at(format!("{folder}/{name}").trim_start_matches('/'))
    }

    /// Returns whether the file `from` may call `function`: it is beside it, or names its class, its file or its folder.
    pub(crate) fn may_use(&self, from: usize, function: &Scope<'a>) -> bool {
        let (user, module) =
            (self.units[from].file, crate::files::module_of(self.unit(function.at).file.path));
        let mut parts = module.rsplit('/');
        let place = if self.units[from].language == Language::Go { parts.nth(1) } else { parts.next() };
        let mut names = place.into_iter().chain(function.class().map(|class| &*class.name));
        folder(user.path) == folder(self.unit(function.at).file.path)
            || names.any(|name| user.text.contains(name))
    }

    /// Returns whether a name, or the owner of a member, is imported from a library.
    pub(crate) fn is_of_library(&self, at: Site<'a>) -> bool {
        let declared =
            at.expr.owner().unwrap_or(at.expr).name().and_then(|name| self.unit(at).declared.get(name));
        let module = declared.map(|value| value.owner().unwrap_or(value));
        module.is_some_and(|module| matches!(&module.kind, Kind::Import(name) if !name.starts_with('.') && self.import(at.file, name).is_none()))
    }

    pub(crate) fn is_changed(&self, name: &str) -> bool {
        self.changed.contains(name)
    }

    /// Returns the file whose declaration of `name` is meant in the file `from`. `package` is where it is said to be.
    pub(crate) fn declaring(&self, name: &str, from: usize, package: Option<&str>) -> Option<usize> {
        let (language, here) = (self.units[from].language, self.units[from].file.path);
        let all = self.declared.get(name)?.iter().copied().take(MAX_NAMESAKES);
        let mut all = all.filter(|file| self.units[*file].language == language);
        let path = |file: usize| self.units[file].file.path;
        if language == Language::Go {
            return all.find(|file| folder(path(*file)) == package.unwrap_or(folder(here)));
        }
        let is_in_package = |file: usize| {
            package.is_some_and(|package| {
                let stem = path(file).rsplit_once('.').map_or("", |(stem, _)| stem);
                stem.ends_with(package) || folder(stem).ends_with(package)
            })
        };
        all.max_by_key(|file| (is_in_package(*file), shared_start(path(*file), here)))
    }

    /// Returns the other declarations that add members to the class at `at`.
    pub(crate) fn additions(&self, at: Site<'a>, class: &Class) -> Vec<Site<'a>> {
        let unit = self.unit(at);
        let namesakes = self.classes.get(&*class.name).filter(|_| !unit.library.runs_top_level);
        let belongs = |other: &&Site<'a>| {
            let is_addition = other.class().is_some_and(|other| other.form == Form::Addition);
            match unit.language {
                Language::CSharp => folder(self.unit(**other).file.path) == folder(unit.file.path),
                _ => is_addition && self.declaring(&class.name, other.file, None) == Some(at.file),
            }
        };
        namesakes
            .into_iter()
            .flatten()
            .filter(|other| other.key() != at.key())
            .filter(belongs)
            .copied()
            .collect()
    }

    /// Returns the classes that name `base` as a base, in code that the file `from` can use.
    pub(crate) fn subclasses(&self, base: &str, from: usize) -> impl Iterator<Item = Site<'a>> {
        self.usable(self.subclasses.get(base), from)
    }

    /// Returns the classes that have a method `name`, in code that the file `from` can use.
    pub(crate) fn owners_of(&self, name: &str, from: usize) -> impl Iterator<Item = Site<'a>> {
        self.usable(self.methods.get(name), from)
    }

    pub(crate) fn all_owners_of(&self, name: &str) -> impl Iterator<Item = Site<'a>> {
        self.methods.get(name).into_iter().flatten().copied()
    }

    fn usable(&self, all: Option<&Vec<Site<'a>>>, from: usize) -> impl Iterator<Item = Site<'a>> {
        let kind = |file: usize| (self.units[file].library.name, self.units[file].file.is_built);
        all.into_iter().flatten().copied().filter(move |at| kind(at.file) == kind(from))
    }
}

/// Returns `List` for both `List` and `List<T>`.
pub(crate) fn type_name(annotation: &Expr) -> &str {
    match &annotation.kind {
        Kind::Index(sides) => sides[0].last_name(),
        _ => annotation.last_name(),
    }
}

/// Returns how many leading parts two paths have in common.
fn shared_start(one: &str, other: &str) -> usize {
    one.split('/').zip(other.split('/')).take_while(|(one, other)| one == other).count()
}
