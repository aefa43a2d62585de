//! Indexes one parsed file. A [`Unit`] lists its functions, its declarations and the nodes that checks look at.

use std::sync::OnceLock;

use foldhash::HashMap;
use mcpwarrant_syntax::{Class, Expr, Function, Kind, Language};

use super::Site;
use crate::File;
use crate::library::Library;

const MIN_BUNDLE_BYTES: usize = 100 << 10;
const MAX_AVERAGE_LINE: usize = 400;

pub(crate) struct Unit<'a> {
    pub file: &'a File<'a>,
    pub language: Language,
    pub library: &'static Library,
    pub root: &'a Expr,
    /// Every function. An outer one comes before those inside it.
    pub scopes: Vec<Scope<'a>>,
    /// The indexes of `scopes`, in the order of the text.
    by_start: Vec<usize>,
    /// Calls, records, assignments, members, texts, classes and returns.
    pub nodes: Vec<Node<'a>>,
    /// The value of each name that is declared at the top level.
    pub declared: HashMap<&'a str, &'a Expr>,
    /// The variables and fields that a function changes, each with the first call whose result it is given.
    pub changed: HashMap<&'a str, Option<&'a Expr>>,
    has_transport: OnceLock<bool>,
}

pub(crate) struct Scope<'a> {
    pub at: Site<'a>,
    pub function: &'a Function,
    /// An anonymous function takes the name of its variable, or of the function around it.
    pub name: &'a str,
    pub parent: Option<usize>,
    /// The nearest class around the function.
    pub class: Option<Site<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    pub at: Site<'a>,
    pub scope: Option<usize>,
    pub is_conditional: bool,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    file: usize,
    scope: Option<usize>,
    class: Option<&'a Expr>,
    label: &'a str,
    is_conditional: bool,
}

impl<'a> Scope<'a> {
    pub(crate) fn class(&self) -> Option<&'a Class> {
        self.class?.class()
    }
}

impl<'a> Unit<'a> {
    pub(crate) fn new(index: usize, file: &'a File<'a>, language: Language, root: &'a Expr) -> Self {
        let (scopes, by_start, nodes, declared, changed, has_transport) = Default::default();
        let library = Library::of(language);
        let mut unit =
            Self { file, language, library, root, scopes, by_start, nodes, declared, changed, has_transport };
        unit.declare(root);
        unit.walk(root, Context { file: index, scope: None, class: None, label: "", is_conditional: false });
        unit.by_start = (0..unit.scopes.len()).collect();
        unit.by_start.sort_by_key(|scope| unit.scopes[*scope].at.expr.span.start());
        unit
    }

    fn declare(&mut self, statement: &'a Expr) {
        match &statement.kind {
            Kind::Sequence(all) => all.iter().for_each(|inner| self.declare(inner)),
            Kind::Assign { sides, .. } if !is_addition(&sides[1]) => {
                if let Some(name) = sides[0].name() {
                    self.declared.entry(name).or_insert(&sides[1]);
                }
            }
            _ => {}
        }
    }

    fn walk(&mut self, expr: &'a Expr, mut context: Context<'a>) {
        let (at, label) = (Site { file: context.file, expr }, std::mem::take(&mut context.label));
        let node = Node { at, scope: context.scope, is_conditional: context.is_conditional };
        match &expr.kind {
            Kind::Name(_) | Kind::Nothing => return,
            Kind::Call(..)
            | Kind::Record(..)
            | Kind::Member(..)
            | Kind::Index(_)
            | Kind::Text(_)
            | Kind::Return(_) => self.nodes.push(node),
            Kind::Function(function) => {
                let outer = context.scope.map_or("", |scope| self.scopes[scope].name);
                let name =
                    [&*function.name, label].into_iter().find(|name| !name.is_empty()).unwrap_or(outer);
                let class = context.class.map(|class| at.to(class));
                self.scopes.push(Scope { at, function, name, parent: context.scope, class });
                let inside = Context { scope: Some(self.scopes.len() - 1), is_conditional: false, ..context };
                // Decorators run outside the function.
                let is_decorator =
                    |child: &Expr| function.decorators.as_ptr_range().contains(&std::ptr::from_ref(child));
                return expr.each_child(&mut |child| {
                    self.walk(child, if is_decorator(child) { context } else { inside })
                });
            }
            Kind::Class(_) => {
                self.nodes.push(node);
                context.class = Some(expr);
            }
            Kind::Assign { sides, declares } => {
                self.nodes.push(node);
                context.label = sides[0].last_name();
                let is_set_up = context.scope.is_none_or(|scope| self.scopes[scope].name == "constructor");
                if !declares && !is_set_up {
                    let made = self.changed.entry(context.label).or_default();
                    *made = made.or(Some(&sides[1]).filter(|value| value.call().is_some()));
                }
            }
            Kind::Pair(key, _) => context.label = key,
            Kind::If(_) | Kind::Switch(_) | Kind::Binary(..) => context.is_conditional = true,
            _ => {}
        }
        expr.each_child(&mut |child| self.walk(child, context));
    }

    /// Returns the innermost function that contains `expr`.
    pub(crate) fn scope_of(&self, expr: &Expr) -> Option<&Scope<'a>> {
        let span = |scope: usize| self.scopes[scope].at.expr.span;
        let later = self.by_start.partition_point(|scope| span(*scope).start() <= expr.span.start());
        let nearest = self.by_start.get(later.checked_sub(1)?).copied();
        let mut outwards = std::iter::successors(nearest, |scope| self.scopes[*scope].parent);
        outwards.find(|scope| span(*scope).end() >= expr.span.end()).map(|scope| &self.scopes[scope])
    }

    /// Returns whether the file is the large minified script of a web page, which has no server's transport.
    pub(crate) fn is_script_of_page(&self) -> bool {
        let text = self.file.text;
        let is_minified = text.len() > MIN_BUNDLE_BYTES
            && text.len() / (1 + memchr::memchr_iter(b'\n', text.as_bytes()).count()) > MAX_AVERAGE_LINE;
        is_minified
            && text.contains("document.createElement")
            && !["stdin", "Stdio", "stdio", "mcp-session-id", "sdk/server", "McpServer"]
                .iter()
                .any(|word| text.contains(word))
    }

    pub(crate) fn has_transport(&self) -> bool {
        *self
            .has_transport
            .get_or_init(|| self.library.http_transports.split(' ').any(|name| self.file.text.contains(name)))
    }

    pub(crate) fn source(&self, expr: &Expr) -> &'a str {
        self.file.text.get(expr.span.range()).unwrap_or_default()
    }
}

fn is_addition(value: &Expr) -> bool {
    matches!(&value.kind, Kind::Class(class) if class.form == mcpwarrant_syntax::Form::Addition)
}

/// Returns whether `value` is a module, or a name that is taken from one.
pub(crate) fn is_import(value: &Expr) -> bool {
    match &value.kind {
        Kind::Member(owner, _) => is_import(owner),
        kind => matches!(kind, Kind::Import(_)),
    }
}
