//! Indexes one parsed file. A [`Unit`] holds the names that each scope defines, and the nodes that checks look at.

use foldhash::HashMap;

use crate::File;
use crate::syntax::{Expr, Kind, Language, Parsed};

/// An expression, together with the file and the scope in which its names are resolved.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ExprRef<'a> {
    pub file: usize,
    pub scope: usize,
    pub expr: &'a Expr,
}

#[derive(Clone, Copy)]
pub(crate) enum NameSource<'a> {
    Value(ExprRef<'a>),
    /// A name that comes from destructuring this field of a record.
    Field(ExprRef<'a>, &'a str),
    /// A parameter, with its annotation.
    Typed(ExprRef<'a>),
}

#[derive(Clone, Default)]
pub(crate) struct NameScope<'a> {
    pub parent: usize,
    /// The function's name. An anonymous function takes the name of its variable or of the enclosing function.
    pub name: &'a str,
    pub function: Option<ExprRef<'a>>,
    pub class: Option<ExprRef<'a>>,
    pub names: HashMap<&'a str, NameSource<'a>>,
}

pub(crate) struct Unit<'a> {
    pub file: &'a File<'a>,
    pub language: Language,
    /// The first scope is the file's top level. Each function has one more.
    pub scopes: Vec<NameScope<'a>>,
    pub exports: HashMap<&'a str, ExprRef<'a>>,
    /// The modules that are re-exported or imported with `*`.
    pub spread: Vec<ExprRef<'a>>,
    /// The values assigned to `this.NAME`, by the offset of the class and the name.
    pub attributes: HashMap<(usize, &'a str), ExprRef<'a>>,
    /// Calls, records, assignments, members, texts, functions and classes, in the order of the text.
    pub nodes: Vec<Node<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub at: ExprRef<'a>,
    pub is_conditional: bool,
}

impl<'a> ExprRef<'a> {
    pub(crate) fn to(self, expr: &'a Expr) -> Self {
        Self { expr, ..self }
    }

    pub(crate) fn field(self, names: &str) -> Option<Self> {
        Some(self.to(self.expr.field(names)?))
    }

    /// Points at `expr` in the scope of the function that `self` is.
    pub(crate) fn inside(self, expr: &'a Expr) -> Self {
        Self { expr, scope: self.expr.function().map_or(self.scope, |function| function.scope), ..self }
    }

    pub(crate) fn key(self) -> (usize, usize) {
        (self.file, std::ptr::from_ref(self.expr).addr())
    }
}

/// The context of the node that the walk is visiting.
#[derive(Clone, Copy)]
struct WalkContext<'a> {
    at: ExprRef<'a>,
    class: Option<ExprRef<'a>>,
    label: &'a str,
    is_conditional: bool,
}

impl<'a> Unit<'a> {
    pub(crate) fn new(index: usize, file: &'a File<'a>, language: Language, parsed: &'a Parsed) -> Self {
        let (exports, spread, attributes, nodes) = Default::default();
        let scopes = vec![NameScope::default(); parsed.functions + 1];
        let mut unit = Self { file, language, scopes, exports, spread, attributes, nodes };
        let at = ExprRef { file: index, scope: 0, expr: &parsed.root };
        unit.walk(WalkContext { at, class: None, label: "", is_conditional: false });
        unit
    }

    fn walk(&mut self, mut context: WalkContext<'a>) {
        let (at, label) = (context.at, std::mem::take(&mut context.label));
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
            self.nodes.push(Node { at, is_conditional: context.is_conditional });
        }
        match &at.expr.kind {
            Kind::Function(function) => {
                let name = [&*function.name, label, self.scopes[at.scope].name]
                    .into_iter()
                    .find(|name| !name.is_empty());
                self.scopes[function.scope] = NameScope {
                    parent: at.scope,
                    name: name.unwrap_or_default(),
                    function: Some(at),
                    class: context.class,
                    names: <_>::default(),
                };
                (context.at.scope, context.is_conditional) = (function.scope, false);
                for slot in &function.parameters {
                    self.define(function.scope, &slot.target, NameSource::Typed(at.to(&slot.annotation)));
                }
            }
            Kind::Class(_) => context.class = Some(at),
            Kind::Assign { sides, declares } => {
                context.label = sides[0].last_name();
                self.assignment(context, &sides[0], at.to(&sides[1]), *declares);
            }
            Kind::Loop(parts) => self.define(at.scope, &parts[0], NameSource::Typed(at.to(&parts[2]))),
            Kind::Pair(key, _) => context.label = key,
            Kind::Spread(module) if matches!(module.kind, Kind::Import(_)) => self.spread.push(at.to(module)),
            Kind::Call(callee, arguments) if callee.last_name() == "__exportStar" => {
                self.spread.extend(arguments.first().map(|module| at.to(module)))
            }
            Kind::If(_) | Kind::Switch(_) | Kind::Binary(..) => context.is_conditional = true,
            _ => {}
        }
        at.expr.each_child(&mut |child| self.walk(WalkContext { at: context.at.to(child), ..context }));
    }

    fn assignment(&mut self, context: WalkContext<'a>, target: &'a Expr, value: ExprRef<'a>, declares: bool) {
        let is_empty = |at: &ExprRef<'a>| {
            matches!(&at.expr.kind, Kind::Nothing | Kind::Assign { .. })
                || matches!(&at.expr.kind, Kind::Sequence(all) if all.last().is_none_or(Expr::is_nothing))
        };
        match (target.owner().map(Expr::last_name), context.class) {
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
                let holder = self
                    .scopes_from(value.scope)
                    .find(|scope| is_local || self.scopes[*scope].names.contains_key(target.last_name()));
                self.define(holder.unwrap_or(value.scope), target, NameSource::Value(value));
            }
        }
    }

    /// Defines the names in `target`. The first definition that has a value wins.
    fn define(&mut self, scope: usize, target: &'a Expr, definition: NameSource<'a>) {
        match (&target.kind, definition) {
            (Kind::Name(name), _) => {
                let known = self.scopes[scope].names.entry(name).or_insert(definition);
                if matches!(known, NameSource::Value(at) if at.expr.is_nothing()) {
                    *known = definition;
                }
            }
            (Kind::Record(..), NameSource::Value(value)) => target
                .pairs()
                .for_each(|(key, inner)| self.define(scope, inner, NameSource::Field(value, key))),
            (Kind::List(targets), NameSource::Value(_)) if self.language == Language::Go => {
                targets.iter().take(1).for_each(|first| self.define(scope, first, definition))
            }
            (
                Kind::Record(..) | Kind::List(_) | Kind::Pair(..) | Kind::Spread(_),
                NameSource::Value(at) | NameSource::Field(at, _) | NameSource::Typed(at),
            ) => {
                target.each_child(&mut |inner| self.define(scope, inner, NameSource::Typed(at.to(target))));
            }
            _ => {}
        }
    }

    /// Returns `scope` and then each scope around it, from the inside out.
    pub(crate) fn scopes_from(&self, scope: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(scope), |scope| (*scope != 0).then(|| self.scopes[*scope].parent))
    }

    pub(crate) fn source(&self, expr: &Expr) -> &'a str {
        self.file.text.get(expr.span.range()).unwrap_or_default()
    }
}
