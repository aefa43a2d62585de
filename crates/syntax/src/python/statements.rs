//! Lowers statements.

use mcpwarrant_model::Span;
use ruff_python_ast::{self as ast, Pattern, Singleton, Stmt};

use super::expressions::arithmetic;
use super::{Lowerer, after, span};
use crate::nodes::{assign, at, import, member, name, nothing, repeat, sequence, spread};
use crate::{Expr, Kind};

/// This variable holds the subject of a `match` whose patterns capture it. No Python name can be the same.
const SUBJECT: &str = "$subject";

impl<'a> Lowerer<'a> {
    pub(super) fn suite(&mut self, parent: Span, all: &'a [Stmt]) -> Expr {
        let here = all
            .first()
            .zip(all.last())
            .map_or(parent, |(first, last)| (span(first).start()..span(last).end()).into());
        let mut lowered = Vec::with_capacity(all.len());
        lowered.extend(all.iter().map(|one| self.statement(one)).filter(|one| !one.is_nothing()));
        at(here, Kind::Sequence(lowered))
    }

    pub(super) fn statement(&mut self, node: &'a Stmt) -> Expr {
        let here = span(node);
        self.nested(here, |this| this.any_statement(node, here))
    }

    fn any_statement(&mut self, node: &'a Stmt, here: Span) -> Expr {
        let kind = match node {
            Stmt::Expr(inner) => return self.expr(&inner.value),
            Stmt::Assign(all) => return self.assignments(here, &all.targets, &all.value),
            Stmt::AnnAssign(one) => match &one.value {
                Some(value) => return self.assignments(here, std::slice::from_ref(&one.target), value),
                None => Kind::Nothing,
            },
            Stmt::TypeAlias(alias) => {
                return self.assignments(here, std::slice::from_ref(&alias.name), &alias.value);
            }
            Stmt::AugAssign(update) => {
                let target = self.expr(&update.target);
                let value = at(here, arithmetic(update.op, repeat(&target), self.expr(&update.value)));
                return self.assign(here, target, value);
            }
            Stmt::FunctionDef(function) => {
                let value = self.function(function, None);
                let target = name(span(&function.name), &value.name);
                return self.assign(here, target, at(here, Kind::Function(value)));
            }
            Stmt::ClassDef(class) => {
                let value = self.class(class);
                return self.define(here, &class.name, value);
            }
            Stmt::Return(exit) => Kind::Return(Box::new(self.maybe(here, exit.value.as_deref()))),
            Stmt::Raise(exit) => {
                let [error, cause] = [&exit.exc, &exit.cause].map(|part| self.maybe(here, part.as_deref()));
                Kind::Throw(Box::new(after(cause, error)))
            }
            Stmt::Assert(check) => {
                let (condition, message) = (self.expr(&check.test), self.maybe(here, check.msg.as_deref()));
                Kind::If(Box::new([condition, nothing(here), at(here, Kind::Throw(Box::new(message)))]))
            }
            Stmt::If(choice) => {
                return self.branches(here, &choice.test, &choice.body, &choice.elif_else_clauses);
            }
            Stmt::For(each) => {
                let parts = [self.expr(&each.target), self.expr(&each.iter), self.suite(here, &each.body)];
                self.followed(here, Kind::Loop(Box::new(parts)), &each.orelse)
            }
            Stmt::While(each) => {
                let parts = [nothing(here), self.expr(&each.test), self.suite(here, &each.body)];
                self.followed(here, Kind::Loop(Box::new(parts)), &each.orelse)
            }
            Stmt::With(with) => {
                let mut all = Vec::with_capacity(with.items.len() + 1);
                all.extend(with.items.iter().map(|item| {
                    self.assignments(
                        span(item),
                        item.optional_vars.as_deref().map_or(&[], std::slice::from_ref),
                        &item.context_expr,
                    )
                }));
                all.push(self.suite(here, &with.body));
                Kind::Sequence(all)
            }
            Stmt::Try(attempt) => self.attempt(attempt),
            Stmt::Match(cases) => self.cases(cases),
            Stmt::Import(all) => {
                return sequence(here, all.names.iter().map(|alias| self.import(alias)).collect());
            }
            Stmt::ImportFrom(all) => return self.import_from(all),
            Stmt::Global(ast::StmtGlobal { names, .. }) | Stmt::Nonlocal(ast::StmtNonlocal { names, .. }) => {
                self.outer_names.extend(names.iter().map(ast::Identifier::as_str));
                Kind::Nothing
            }
            Stmt::Delete(all) => Kind::Sequence(self.all(&all.targets)),
            Stmt::Break(_) => Kind::Break,
            Stmt::Continue(_) => Kind::Continue,
            Stmt::Pass(_) | Stmt::IpyEscapeCommand(_) => Kind::Nothing,
        };
        at(here, kind)
    }

    pub(super) fn assign(&self, here: Span, target: Expr, value: Expr) -> Expr {
        let declares = self.is_local(&target);
        assign(here, target, value, declares)
    }

    fn define(&self, here: Span, word: &ast::Identifier, value: Expr) -> Expr {
        self.assign(here, name(span(word), word), value)
    }

    /// Returns whether a target has a name that belongs to the function itself.
    fn is_local(&self, target: &Expr) -> bool {
        match &target.kind {
            Kind::Name(name) => !self.outer_names.contains(name.as_str()),
            Kind::List(all) => all.iter().any(|one| self.is_local(one)),
            Kind::Spread(rest) => self.is_local(rest),
            _ => false,
        }
    }

    /// Lowers `a = b = value` as `a = (b = value)`.
    fn assignments(&mut self, here: Span, targets: &'a [ast::Expr], value: &'a ast::Expr) -> Expr {
        let Some((first, rest)) = targets.split_first() else { return self.expr(value) };
        let (target, value) =
            (self.expr(first), self.nested(here, |this| this.assignments(here, rest, value)));
        self.assign(here, target, value)
    }

    fn branches(
        &mut self,
        here: Span,
        test: &'a ast::Expr,
        body: &'a [Stmt],
        later: &'a [ast::ElifElseClause],
    ) -> Expr {
        let (condition, body) = (self.expr(test), self.suite(here, body));
        let otherwise = later.split_first().map_or(nothing(here), |(next, rest)| {
            let here = (span(next).start()..here.end()).into();
            match &next.test {
                Some(test) => self.nested(here, |this| this.branches(here, test, &next.body, rest)),
                None => self.suite(here, &next.body),
            }
        });
        at(here, Kind::If(Box::new([condition, body, otherwise])))
    }

    /// Puts an `else` or a `finally` clause after `first`, if there is one.
    fn followed(&mut self, here: Span, first: Kind, clause: &'a [Stmt]) -> Kind {
        if clause.is_empty() {
            first
        } else {
            Kind::Sequence(vec![at(here, first), self.suite(here, clause)])
        }
    }

    fn attempt(&mut self, node: &'a ast::StmtTry) -> Kind {
        let (here, mut all) = (span(node), Vec::with_capacity(1 + node.handlers.len()));
        let body = self.suite(here, &node.body);
        all.push(at(body.span, self.followed(body.span, body.kind, &node.orelse)));
        for ast::ExceptHandler::ExceptHandler(handler) in &node.handlers {
            let here = span(handler);
            let caught = self.maybe(here, handler.type_.as_deref());
            let body = after(caught, self.suite(here, &handler.body));
            all.push(match &handler.name {
                Some(error) => sequence(here, vec![self.define(span(error), error, nothing(here)), body]),
                None => body,
            });
        }
        self.followed(here, Kind::Try(all), &node.finalbody)
    }

    fn cases(&mut self, node: &'a ast::StmtMatch) -> Kind {
        let (mut subject, mut is_captured) = (self.expr(&node.subject), false);
        let held = name(subject.span, subject.name().unwrap_or(SUBJECT));
        let mut all = Vec::with_capacity(1 + 2 * node.cases.len());
        for case in &node.cases {
            let (here, mut labels, mut names) = (span(case), Vec::new(), Vec::new());
            if case.guard.is_some() || !case.pattern.is_irrefutable() {
                self.labels(&case.pattern, &mut labels);
            }
            captures(&case.pattern, &mut names);
            is_captured |= !names.is_empty();
            let mut steps =
                Vec::from_iter(names.iter().map(|word| self.define(span(word), word, repeat(&held))));
            let body = self.suite(here, &case.body);
            steps.push(match &case.guard {
                Some(guard) => at(here, Kind::If(Box::new([self.expr(guard), body, nothing(here)]))),
                None => body,
            });
            all.extend([at(span(&case.pattern), Kind::List(labels)), sequence(here, steps)]);
        }
        if is_captured && subject.name().is_none() {
            subject = assign(subject.span, held, subject, true);
        }
        all.insert(0, subject);
        Kind::Switch(all)
    }

    fn labels(&mut self, pattern: &'a Pattern, labels: &mut Vec<Expr>) {
        let here = span(pattern);
        match pattern {
            Pattern::MatchValue(label) => labels.push(self.expr(&label.value)),
            Pattern::MatchSingleton(label) if label.value == Singleton::None => {
                labels.push(at(here, Kind::Null))
            }
            Pattern::MatchSingleton(label) => {
                labels.push(at(here, Kind::Bool(label.value == Singleton::True)))
            }
            Pattern::MatchOr(choices) => {
                choices.patterns.iter().for_each(|choice| self.labels(choice, labels))
            }
            Pattern::MatchAs(ast::PatternMatchAs { pattern: Some(inner), .. }) => self.labels(inner, labels),
            _ => labels.push(nothing(here)),
        }
    }

    fn import(&self, alias: &ast::Alias) -> Expr {
        let (here, module) = (span(alias), import(span(alias), &alias.name));
        match (&alias.asname, alias.name.split_once('.')) {
            (None, Some((top, _))) => {
                sequence(here, vec![module, self.assign(here, name(here, top), import(here, top))])
            }
            (word, _) => self.define(here, word.as_ref().unwrap_or(&alias.name), module),
        }
    }

    fn import_from(&self, node: &ast::StmtImportFrom) -> Expr {
        let module =
            ".".repeat(node.level as usize) + node.module.as_ref().map_or("", ast::Identifier::as_str);
        if module == "__future__" {
            return nothing(span(node));
        }
        let one = |alias: &ast::Alias| match (span(alias), alias.name.as_str()) {
            (here, "*") => spread(here, import(here, &module)),
            (here, key) => self.define(
                here,
                alias.asname.as_ref().unwrap_or(&alias.name),
                member(here, import(here, &module), key),
            ),
        };
        sequence(span(node), node.names.iter().map(one).collect())
    }
}

/// Finds the names that a pattern assigns.
fn captures<'a>(pattern: &'a Pattern, names: &mut Vec<&'a ast::Identifier>) {
    let (inner, own): (&[Pattern], _) = match pattern {
        Pattern::MatchValue(_) | Pattern::MatchSingleton(_) => return,
        Pattern::MatchSequence(sequence) => (&sequence.patterns, None),
        Pattern::MatchMapping(mapping) => (&mapping.patterns, mapping.rest.as_ref()),
        Pattern::MatchStar(rest) => (&[], rest.name.as_ref()),
        Pattern::MatchAs(named) => {
            (named.pattern.as_deref().map_or(&[], std::slice::from_ref), named.name.as_ref())
        }
        // All choices assign the same names.
        Pattern::MatchOr(choices) => (choices.patterns.get(..1).unwrap_or_default(), None),
        Pattern::MatchClass(class) => {
            class.arguments.keywords.iter().for_each(|keyword| captures(&keyword.pattern, names));
            (&class.arguments.patterns, None)
        }
    };
    inner.iter().for_each(|pattern| captures(pattern, names));
    names.extend(own);
}
