//! Loads modules and evaluates top-level declarations, each when it is first needed.

use std::collections::VecDeque;

use foldhash::HashSet;
use mcpwarrant_syntax::{Kind, Language};

use super::Flow;
use super::value::Value;
use crate::files::folder;
use crate::project::{Imported, Site, is_import};

/// The most steps that one module or one declaration may take.
const MAX_STEPS: usize = 3_000_000;

impl<'a> Flow<'a> {
    /// Runs `work` at the top level of `file`, untouched by the branches and the request that are running.
    pub(crate) fn at_top_level<T>(&mut self, file: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        use std::mem::{replace, take};
        let place = (replace(&mut self.file, file), replace(&mut self.frame, file), take(&mut self.exit));
        let state = (
            take(&mut self.branch),
            take(&mut self.facts),
            take(&mut self.excluded),
            take(&mut self.left_loop),
        );
        let outer = (take(&mut self.calls), take(&mut self.request), self.steps);
        let (result, is_finished) = self.within_steps(MAX_STEPS, work);
        if !is_finished {
            self.unfinished.push(Site { file, expr: self.project.units[file].root });
        }
        (self.file, self.frame, self.exit) = place;
        (self.branch, self.facts, self.excluded, self.left_loop) = state;
        (self.calls, self.request) = (outer.0, outer.1);
        self.limit = self.max_steps.min(self.limit + (self.steps - outer.2));
        result
    }

    pub(super) fn load(&mut self, file: usize) {
        if std::mem::replace(&mut self.is_loaded[file], true) {
            return;
        }
        let unit = &self.project.units[file];
        let (at, Kind::Sequence(statements)) = (Site { file, expr: unit.root }, &unit.root.kind) else {
            return;
        };
        self.at_top_level(file, |flow| {
            if unit.language.is_script() {
                let exports = Value::Object(flow.record(&[], at));
                let module = Value::Object(flow.record(&[("exports", exports)], at));
                flow.declare("exports", exports);
                flow.declare("module", module);
            } else if unit.language == Language::Python {
                flow.declare("__name__", Value::Unknown);
            }
            let is_run = |statement: &&mcpwarrant_syntax::Expr| {
                unit.library.runs_top_level || matches!(statement.kind, Kind::Spread(_))
            };
            for statement in statements.iter().filter(is_run) {
                if flow.is_other_program(statement) {
                    continue;
                }
                flow.eval(at.to(statement));
                // A statement that ends the program in our eyes, perhaps for a missing setting, hides no other.
                flow.exit = <_>::default();
            }
        });
    }

    pub(super) fn import(&mut self, module: &'a str, at: Site<'a>) -> Value<'a> {
        match self.project.import(at.file, module) {
            Some(found) => self.imported(found),
            None if module.starts_with('.') => Value::Unknown,
            None => self.library_module(module, at),
        }
    }

    fn imported(&mut self, found: Imported<'a>) -> Value<'a> {
        match found {
            Imported::File(file) => {
                self.load(file);
                Value::Module(file)
            }
            Imported::Package(folder) => Value::Package(folder),
        }
    }

    /// Returns the value of a top-level name of `file`.
    fn declared(&mut self, file: usize, name: &str) -> Option<Value<'a>> {
        self.load(file);
        if let Some(value) = self.frames[file].names.get(name) {
            return Some(value);
        }
        let (name, expr) = self.project.units[file].declared.get_key_value(name)?;
        // A declaration that depends on itself is unknown.
        self.frames[file].names.set(name, Value::Unknown);
        let value = self.at_top_level(file, |flow| flow.eval(Site { file, expr }));
        self.frames[file].names.set(name, value);
        Some(value)
    }

    /// Looks up a name that no function around it has declared.
    pub(super) fn global(&mut self, name: &'a str, at: Site<'a>) -> Value<'a> {
        let unit = self.project.unit(at);
        if let Some(value) = self.declared(at.file, name).or_else(|| self.in_spread(at.file, name, at)) {
            return value;
        }
        let is_visible = unit.language != Language::Rust
            || name.starts_with(char::is_uppercase)
            || !self.spread[at.file].is_empty();
        if let Some(file) = self.project.declaring(name, at.file, None).filter(|_| is_visible) {
            let value = self.declared(file, name).unwrap_or_default();
            return self.as_changed(value, name, at);
        }
        match name {
            "this" | "super" => Value::Unknown,
            _ if unit.language == Language::Rust
                && let Some(found) = self.project.import(at.file, name) =>
            {
                self.imported(found)
            }
            _ => self.link(None, name, None, at),
        }
    }

    fn in_spread(&mut self, file: usize, name: &'a str, at: Site<'a>) -> Option<Value<'a>> {
        // Modules can pass on each other's names in a circle.
        let modules = std::mem::take(&mut self.spread[file]);
        self.steps += modules.len();
        let found = modules.iter().find_map(|module| match *module {
            Value::Module(other) if !self.is_over_limit() => self.exported(other, name, at),
            Value::Class(class) if self.slot(class, name).is_some() => Some(self.member(*module, name, at)),
            _ => None,
        });
        self.spread[file].splice(..0, modules);
        found
    }

    /// Returns what a CommonJS module has put into `module.exports`.
    pub(super) fn whole_export(&self, file: usize) -> Option<Value<'a>> {
        let module = self.frames[file]
            .names
            .get("module")
            .filter(|_| self.project.units[file].language.is_script())?;
        self.objects[module.object()?].fields.get("exports")
    }

    pub(super) fn exported(&mut self, file: usize, name: &'a str, at: Site<'a>) -> Option<Value<'a>> {
        let unit = &self.project.units[file];
        let whole = self.whole_export(file).unwrap_or_default();
        if let Some(value) = whole
            .object()
            .and_then(|id| self.objects[id].fields.get(name))
            .filter(|value| !matches!(value, Value::Null | Value::Unknown))
        {
            return Some(value);
        }
        let own = self.declared(file, name).filter(|value| !matches!(value, Value::Unknown));
        if let Some(value) = own.or_else(|| self.in_spread(file, name, at)) {
            return Some(self.as_changed(value, name, Site { file, ..at }));
        }
        let is_replaced = self.frames[file].names.get("exports").is_some_and(|first| !first.is_same(whole));
        match name {
            _ if unit.file.path.ends_with("__init__.py") => {
                self.project.submodule(folder(unit.file.path), name).map(|found| self.imported(found))
            }
            "default" => Some(if is_replaced { whole } else { Value::Module(file) }),
            _ => is_replaced.then(|| self.member(whole, name, at)),
        }
    }

    /// Returns everything that a module offers, with what it passes on from others.
    pub(super) fn exports(&mut self, file: usize) -> Vec<(&'a str, Value<'a>)> {
        let (mut all, mut due, mut seen) = (Vec::new(), VecDeque::from([file]), HashSet::from_iter([file]));
        while let Some(file) = due.pop_front().filter(|_| self.take_step()) {
            all.extend(self.own_exports(file));
            self.steps += self.spread[file].len();
            for module in self.spread[file].clone() {
                match module {
                    Value::Module(other) => due.extend(seen.insert(other).then_some(other)),
                    _ => all.extend(self.entries(module)),
                }
            }
        }
        all
    }

    fn own_exports(&self, file: usize) -> Vec<(&'a str, Value<'a>)> {
        let unit = &self.project.units[file];
        let mut all = self
            .whole_export(file)
            .and_then(Value::object)
            .map_or(Vec::new(), |id| self.objects[id].fields.all.clone());
        let is_own = |name: &str| {
            unit.declared.get(name).is_some_and(|value| !unit.language.is_script() || !is_import(value))
        };
        let declared = self.frames[file].names.all.iter().filter(|(name, _)| is_own(name));
        let declared = Vec::from_iter(
            declared.filter(|(name, _)| !all.iter().take(100).any(|(known, _)| known == name)).copied(),
        );
        all.extend(declared);
        all
    }

    pub(super) fn package_member(&mut self, package: &'a str, name: &'a str, at: Site<'a>) -> Value<'a> {
        let language = self.project.unit(at).language;
        if language == Language::Python {
            return self
                .project
                .submodule(package, name)
                .map_or(Value::Unknown, |found| self.imported(found));
        }
        let module = self
            .project
            .import(at.file, self.intern(&format!("crate::{name}")))
            .filter(|_| language == Language::Rust);
        let is_module = matches!(module, Some(Imported::Package(found)) if found == name);
        let file = self.project.declaring(name, at.file, Some(package));
        // In Rust, a function often has the name of its module.
        let is_called = matches!(at.expr.kind, Kind::Call(..)) || name == package;
        match file {
            Some(file) if !is_module || is_called => {
                let value = self.declared(file, name).unwrap_or_default();
                self.as_changed(value, name, at)
            }
            _ if language == Language::Rust && name.starts_with(char::is_lowercase) && !is_called => {
                Value::Package(name)
            }
            _ => Value::Unknown,
        }
    }

    /// Guesses what a variable or a field holds that is only set by a function which has not run.
    pub(super) fn assigned_later(&mut self, name: &str, file: usize) -> Option<Value<'a>> {
        let made = Site { file, expr: (*self.project.units[file].changed.get(name)?)? };
        match self.at_top_level(file, |flow| flow.type_named(made.to(made.expr.callee()))) {
            Value::Class(class) => Some(self.instance_of(class)),
            Value::Outside(outside) if outside.parent.is_some() => {
                Some(self.link(Some(outside), outside.name, Some(<_>::default()), made))
            }
            _ => None,
        }
    }
}
