//! One parsed file, with what each name of each function stands for, and the nodes that rules start from.

use foldhash::HashMap;

use crate::File;
use crate::syntax::{Expr, Kind, Language, Parsed};

/// An expression, and where its names are looked up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct At<'a> {
    pub file: usize,
    pub scope: usize,
    pub expr: &'a Expr,
}

#[derive(Clone, Copy)]
pub(crate) enum Definition<'a> {
    Value(At<'a>),
    /// From taking a record apart.
    Field(At<'a>, &'a str),
    /// A parameter, with its annotation.
    Typed(At<'a>),
}

#[derive(Clone, Default)]
pub(crate) struct Scope<'a> {
    pub parent: usize,
    /// The function's name, or that of what it is assigned to or lies in.
    pub name: &'a str,
    pub function: Option<At<'a>>,
    pub class: Option<At<'a>>,
    pub names: HashMap<&'a str, Definition<'a>>,
}

pub(crate) struct Unit<'a> {
    pub file: &'a File<'a>,
    pub language: Language,
    /// The first is the file's own.
    pub scopes: Vec<Scope<'a>>,
    pub exports: HashMap<&'a str, At<'a>>,
    /// The modules whose names it passes on or takes in whole.
    pub spread: Vec<At<'a>>,
    /// What is assigned to `this.NAME`, by where the class starts.
    pub attributes: HashMap<(usize, &'a str), At<'a>>,
    /// Calls, records, assignments, members, texts, functions and classes, in the order of the text.
    pub nodes: Vec<Node<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub at: At<'a>,
    pub is_conditional: bool,
}

impl<'a> At<'a> {
    pub(crate) fn to(self, expr: &'a Expr) -> Self {
        Self { expr, ..self }
    }

    pub(crate) fn field(self, names: &str) -> Option<Self> {
        Some(self.to(self.expr.field(names)?))
    }

    /// For a part of the function that it is.
    pub(crate) fn inside(self, expr: &'a Expr) -> Self {
        Self { expr, scope: self.expr.function().map_or(self.scope, |function| function.scope), ..self }
    }

    pub(crate) fn key(self) -> (usize, usize) {
        (self.file, std::ptr::from_ref(self.expr).addr())
    }
}

/// What the walk knows about the place that it is at.
#[derive(Clone, Copy)]
struct Around<'a> {
    at: At<'a>,
    class: Option<At<'a>>,
    label: &'a str,
    is_conditional: bool,
}

impl<'a> Unit<'a> {
    pub(crate) fn new(index: usize, file: &'a File<'a>, language: Language, parsed: &'a Parsed) -> Self {
        let (exports, spread, attributes, nodes) = Default::default();
        let mut unit = Self {
            file,
            language,
            scopes: vec![Scope::default(); parsed.functions + 1],
            exports,
            spread,
            attributes,
            nodes,
        };
        let at = At { file: index, scope: 0, expr: &parsed.root };
        unit.walk(Around { at, class: None, label: "", is_conditional: false });
        unit
    }

    fn walk(&mut self, mut around: Around<'a>) {
        let (at, label) = (around.at, std::mem::take(&mut around.label));
        if matches!(
            at.expr.kind,
            Kind::Call(..)
                | Kind::Record(..)
                | Kind::Assign { .. }
                | Kind::Member(..)
                | Kind::Index(_)
                | Kind::Text(_)
                | Kind::Function(_)
                | Kind::Class(_)
                | Kind::Import(_)
                | Kind::Return(_)
        ) {
            self.nodes.push(Node { at, is_conditional: around.is_conditional });
        }
        match &at.expr.kind {
            Kind::Function(function) => {
                let name = [&*function.name, label, self.scopes[at.scope].name]
                    .into_iter()
                    .find(|name| !name.is_empty());
                self.scopes[function.scope] = Scope {
                    parent: at.scope,
                    name: name.unwrap_or_default(),
                    function: Some(at),
                    class: around.class,
                    names: <_>::default(),
                };
                (around.at.scope, around.is_conditional) = (function.scope, false);
                for slot in &function.parameters {
                    self.define(function.scope, &slot.target, Definition::Typed(at.to(&slot.annotation)));
                }
            }
            Kind::Class(_) => around.class = Some(at),
            Kind::Assign { sides, declares } => {
                around.label = sides[0].last_name();
                self.assignment(around, &sides[0], at.to(&sides[1]), *declares);
            }
            Kind::Loop(parts) => self.define(at.scope, &parts[0], Definition::Typed(at.to(&parts[2]))),
            Kind::Pair(key, _) => around.label = key,
            Kind::Spread(module) if matches!(module.kind, Kind::Import(_)) => self.spread.push(at.to(module)),
            Kind::Call(callee, arguments) if callee.last_name() == "__exportStar" => {
                self.spread.extend(arguments.first().map(|module| at.to(module)))
            }
            Kind::If(_) | Kind::Switch(_) | Kind::Binary(..) => around.is_conditional = true,
            _ => {}
        }
        at.expr.each_child(&mut |child| self.walk(Around { at: around.at.to(child), ..around }));
    }

    fn assignment(&mut self, around: Around<'a>, target: &'a Expr, value: At<'a>, declares: bool) {
        let is_empty = |at: &At<'a>| {
            matches!(&at.expr.kind, Kind::Nothing | Kind::Assign { .. })
                || matches!(&at.expr.kind, Kind::Sequence(all) if all.last().is_none_or(Expr::is_nothing))
        };
        match (target.owner().map(Expr::last_name), around.class) {
            (Some(_), _) if is_empty(&value) => {}
            (Some("exports"), _) => drop(self.exports.insert(target.last_name(), value)),
            (Some("module"), _) => drop(self.exports.insert("", value)),
            (Some("this"), Some(class)) => {
                self.attributes.entry((class.expr.span.start(), target.last_name())).or_insert(value);
            }
            (Some(_), _) => {}
            (None, _) => {
                let is_local =
                    declares || self.language == Language::Python || value.expr.function().is_some();
                let mut outer = std::iter::successors(Some(value.scope), |scope| {
                    (*scope != 0).then(|| self.scopes[*scope].parent)
                });
                let holder = outer
                    .find(|scope| is_local || self.scopes[*scope].names.contains_key(target.last_name()));
                self.define(holder.unwrap_or(value.scope), target, Definition::Value(value));
            }
        }
    }

    /// The first definition that has a value stands.
    fn define(&mut self, scope: usize, target: &'a Expr, definition: Definition<'a>) {
        match (&target.kind, definition) {
            (Kind::Name(name), _) => {
                let known = self.scopes[scope].names.entry(name).or_insert(definition);
                if matches!(known, Definition::Value(at) if at.expr.is_nothing()) {
                    *known = definition;
                }
            }
            (Kind::Record(..), Definition::Value(value)) => target
                .pairs()
                .for_each(|(key, inner)| self.define(scope, inner, Definition::Field(value, key))),
            (Kind::List(targets), Definition::Value(_)) if self.language == Language::Go => {
                targets.iter().take(1).for_each(|first| self.define(scope, first, definition))
            }
            (
                Kind::Record(..) | Kind::List(_) | Kind::Pair(..) | Kind::Spread(_),
                Definition::Value(at) | Definition::Field(at, _) | Definition::Typed(at),
            ) => {
                target.each_child(&mut |inner| self.define(scope, inner, Definition::Typed(at.to(target))));
            }
            _ => {}
        }
    }

    pub(crate) fn source(&self, expr: &Expr) -> &'a str {
        self.file.text.get(expr.span.range()).unwrap_or_default()
    }
}
