//! Lowers functions and classes.

use compact_str::CompactString;
use mcpwarrant_model::Span;
use ruff_python_ast::{self as ast, Stmt};

use super::{Lowerer, member_name, span};
use crate::nodes::{at, name, nothing, repeat, slot};
use crate::{Class, Expr, Form, Function, Kind, Receiver, Slot};

impl<'a> Lowerer<'a> {
    /// Lowers a function, or a method of a class of the form `owner`. A setter or an overload gets a name that
    /// no code can mean, so that it does not replace the function of its name.
    pub(super) fn function(&mut self, node: &'a ast::StmtFunctionDef, owner: Option<Form>) -> Box<Function> {
        let mut prefix = "";
        let mut receiver = match node.name.as_str() {
            _ if owner.is_none() => Receiver::None,
            "__new__" | "__init_subclass__" | "__class_getitem__" => Receiver::Class,
            _ => Receiver::Object,
        };
        let (mut decorators, mut is_getter, mut is_abstract) =
            (Vec::new(), false, owner == Some(Form::Interface));
        for decorator in &node.decorator_list {
            let decorator = self.expr(&decorator.expression);
            match decorator.last_name() {
                "overload" => prefix = "overload ",
                "setter" | "deleter" if decorator.owner().is_some() => prefix = "set ",
                "staticmethod" => receiver = Receiver::None,
                "classmethod" => receiver = Receiver::Class,
                "property" | "cached_property" => is_getter = true,
                "abstractmethod" => is_abstract = true,
                "override" => {}
                _ => decorators.push(decorator),
            }
        }
        let here = span(node);
        let (doc, body) = docstring(here, &node.body);
        let mut function = self.signature(here, Some(&node.parameters), receiver, |this| {
            if is_abstract && body.iter().all(is_filler) { nothing(here) } else { this.suite(here, body) }
        });
        function.name =
            [prefix, if owner.is_some() { member_name(&node.name) } else { &node.name }].concat().into();
        function.returns = self.annotation(here, node.returns.as_deref());
        (function.decorators, function.is_getter, function.doc) = (decorators, is_getter, doc);
        function
    }

    pub(super) fn lambda(&mut self, node: &'a ast::ExprLambda) -> Box<Function> {
        self.signature(span(node), node.parameters.as_deref(), Receiver::None, |this| {
            at(span(&*node.body), Kind::Return(Box::new(this.expr(&node.body))))
        })
    }

    /// Returns an anonymous function. `body` is lowered with the names that hold inside it.
    fn signature(
        &mut self,
        here: Span,
        list: Option<&'a ast::Parameters>,
        receiver: Receiver,
        body: impl FnOnce(&mut Self) -> Expr,
    ) -> Box<Function> {
        let first = list.and_then(|list| list.posonlyargs.first().or(list.args.first()));
        let this = first.filter(|_| receiver != Receiver::None).map(|first| first.name().as_str());
        let parameters =
            list.map(|list| self.parameters(list, usize::from(this.is_some()))).unwrap_or_default();
        let is_seen =
            |outer: &&str| receiver == Receiver::None && list.is_none_or(|list| !list.includes(outer));
        let inner = this.or(self.receiver.filter(is_seen));
        let outer = (std::mem::replace(&mut self.receiver, inner), std::mem::take(&mut self.outer_names));
        let body = body(self);
        (self.receiver, self.outer_names) = outer;
        let (name, returns, doc) = (CompactString::default(), nothing(here), nothing(here));
        Box::new(Function {
            name,
            receiver,
            is_getter: false,
            parameters,
            returns,
            decorators: Vec::new(),
            doc,
            body,
        })
    }

    fn parameters(&mut self, list: &'a ast::Parameters, skipped: usize) -> Vec<Slot> {
        let mut all = Vec::with_capacity(list.len() - skipped);
        for one in list.iter().skip(skipped) {
            let here = span(one.name());
            let mut target = name(here, one.name());
            if one.is_variadic() {
                let is_keywords =
                    list.kwarg.as_deref().is_some_and(|last| std::ptr::eq(last, one.as_parameter()));
                target =
                    at(here, if is_keywords { Kind::SpreadKeywords } else { Kind::Spread }(Box::new(target)));
            }
            all.push(slot(target, self.annotation(here, one.annotation()), self.maybe(here, one.default())));
        }
        all
    }

    pub(super) fn class(&mut self, node: &'a ast::StmtClassDef) -> Expr {
        let decorators =
            node.decorator_list.iter().map(|decorator| self.expr(&decorator.expression)).collect();
        let bases = node.arguments.as_deref().map(|bases| self.arguments(bases)).unwrap_or_default();
        let form = bases.iter().find_map(form_of_base).unwrap_or(Form::Plain);
        let (doc, body) = docstring(span(node), &node.body);
        let mut members = Vec::with_capacity(body.len());
        self.members(body, form, &mut members);
        let class = Class { name: node.name.as_str().into(), form, bases, decorators, doc, members };
        at(span(node), Kind::Class(Box::new(class)))
    }

    fn members(&mut self, body: &'a [Stmt], form: Form, members: &mut Vec<Slot>) {
        let field = |target, annotation, value| Slot { is_static: true, ..slot(target, annotation, value) };
        for statement in body.iter().filter(|statement| !is_filler(statement)) {
            let here = span(statement);
            if !self.depth.enter(here) {
                return;
            }
            match statement {
                Stmt::FunctionDef(node) => {
                    let method = self.function(node, Some(form));
                    members.push(Slot {
                        is_static: method.receiver != Receiver::Object,
                        ..slot(
                            name(span(&node.name), &method.name),
                            nothing(here),
                            at(here, Kind::Function(method)),
                        )
                    })
                }
                Stmt::AnnAssign(node) => members.push(field(
                    self.expr(&node.target),
                    self.annotation(here, Some(&node.annotation)),
                    self.maybe(here, node.value.as_deref()),
                )),
                // The members of every branch are kept.
                Stmt::If(choice) => {
                    let later =
                        choice.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
                    for (test, body) in [(Some(&*choice.test), &choice.body)].into_iter().chain(later) {
                        members.extend(test.map(|test| field(nothing(here), nothing(here), self.expr(test))));
                        self.members(body, form, members);
                    }
                }
                _ => {
                    let (mut value, mut targets) = (self.statement(statement), Vec::new());
                    while let Kind::Assign { sides, .. } = value.kind {
                        let [target, inner] = *sides;
                        targets.push(target);
                        value = inner;
                    }
                    let last = targets.pop().unwrap_or(nothing(here));
                    let others = Vec::from_iter(
                        targets.into_iter().map(|other| field(other, nothing(here), repeat(&last))),
                    );
                    members.push(field(last, nothing(here), value));
                    members.extend(others);
                }
            }
            self.depth.leave();
        }
    }
}

fn form_of_base(base: &Expr) -> Option<Form> {
    let generic = if let Kind::Index(sides) = &base.kind { &sides[0] } else { base };
    match generic.last_name() {
        "Protocol" => Some(Form::Interface),
        name => name.ends_with("Enum").then_some(Form::Enum),
    }
}

/// Splits a body into its docstring and the rest.
fn docstring(parent: Span, body: &[Stmt]) -> (Expr, &[Stmt]) {
    match body {
        [Stmt::Expr(first), rest @ ..] if let ast::Expr::StringLiteral(text) = &*first.value => {
            (at(span(text), Kind::Text(text.value.to_str().into())), rest)
        }
        _ => (nothing(parent), body),
    }
}

/// Returns whether a statement is `pass`, `...` or a string.
fn is_filler(statement: &Stmt) -> bool {
    match statement {
        Stmt::Expr(inner) => inner.value.is_ellipsis_literal_expr() || inner.value.is_string_literal_expr(),
        _ => statement.is_pass_stmt(),
    }
}
