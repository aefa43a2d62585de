//! Lowers statements and declarations.

use mcpwarrant_model::Span;
use oxc_ast::ast::{
    self, Declaration, ExportDefaultDeclarationKind, ForStatementInit, ForStatementLeft, Statement,
};

use super::patterns::bound;
use super::{Lowerer, span};
use crate::nodes::{assign, at, member, name, nothing, sequence};
use crate::{Expr, Kind, Receiver};

impl Lowerer {
    /// Lowers the imports first, then the declarations of functions, and then the rest.
    pub(super) fn statements<'n, 'a: 'n>(
        &mut self,
        all: impl Iterator<Item = &'n Statement<'a>> + Clone,
    ) -> Vec<Expr> {
        let mut lowered = Vec::with_capacity(all.size_hint().1.unwrap_or(0));
        for turn in 0..3 {
            let due = all.clone().filter(|statement| hoisting(statement) == turn);
            lowered.extend(due.map(|statement| self.statement(statement)).filter(|one| !one.is_nothing()));
        }
        lowered
    }

    /// Lowers the body of a function, to which its `var`s belong.
    pub(super) fn body(&mut self, here: Span, all: &[Statement<'_>]) -> Expr {
        self.scope(false, |this| at(here, Kind::Block(this.statements(all.iter()))))
    }

    fn block(&mut self, here: Span, all: &[Statement<'_>]) -> Expr {
        self.scope(true, |this| at(here, Kind::Block(this.statements(all.iter()))))
    }

    fn scope<T>(&mut self, is_in_block: bool, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.is_in_block, is_in_block);
        let lowered = lower(self);
        self.is_in_block = outer;
        lowered
    }

    fn statement(&mut self, node: &Statement<'_>) -> Expr {
        let here = span(node);
        self.nested(here, |this| this.any_statement(node, here))
    }

    fn any_statement(&mut self, node: &Statement<'_>, here: Span) -> Expr {
        let kind = match node {
            Statement::ExpressionStatement(inner) => return self.expr(&inner.expression),
            ast::match_declaration!(Statement) => return self.declaration(node.to_declaration()),
            ast::match_module_declaration!(Statement) => {
                return self.import_or_export(node.to_module_declaration());
            }
            Statement::BlockStatement(block) => return self.block(here, &block.body),
            Statement::IfStatement(choice) => Kind::If(Box::new([
                self.expr(&choice.test),
                self.statement(&choice.consequent),
                choice.alternate.as_ref().map_or(nothing(here), |other| self.statement(other)),
            ])),
            Statement::ReturnStatement(exit) => {
                Kind::Return(Box::new(self.maybe(here, exit.argument.as_ref())))
            }
            Statement::ThrowStatement(exit) => Kind::Throw(Box::new(self.expr(&exit.argument))),
            Statement::BreakStatement(_) => Kind::Break,
            Statement::ContinueStatement(_) => Kind::Continue,
            Statement::EmptyStatement(_) | Statement::DebuggerStatement(_) => Kind::Nothing,
            Statement::ForStatement(counting) => self.scope(true, |this| this.counting_loop(counting)),
            Statement::ForOfStatement(each) => Kind::Loop(Box::new([
                self.loop_target(&each.left),
                self.expr(&each.right),
                self.statement(&each.body),
            ])),
            Statement::ForInStatement(each) => {
                let (target, owner) = (self.loop_target(&each.left), self.expr(&each.right));
                let here = owner.span;
                let keys = Kind::Call(Box::new(member(here, name(here, "Object"), "keys")), vec![owner]);
                Kind::Loop(Box::new([target, at(here, keys), self.statement(&each.body)]))
            }
            Statement::WhileStatement(each) => {
                Kind::Loop(Box::new([nothing(here), self.expr(&each.test), self.statement(&each.body)]))
            }
            // The body runs once before the condition is tested.
            Statement::DoWhileStatement(each) => {
                let body = self.statement(&each.body);
                let exit = at(
                    here,
                    Kind::If(Box::new([self.expr(&each.test), nothing(here), at(here, Kind::Break)])),
                );
                Kind::Loop(Box::new([
                    nothing(here),
                    at(here, Kind::Bool(true)),
                    at(here, Kind::Sequence(vec![body, exit])),
                ]))
            }
            Statement::SwitchStatement(switch) => self.switch(switch),
            Statement::TryStatement(attempt) => self.attempt(attempt),
            Statement::WithStatement(with) => {
                Kind::Sequence(vec![self.expr(&with.object), self.statement(&with.body)])
            }
            Statement::LabeledStatement(labeled) if labeled.body.is_iteration_statement() => {
                return self.statement(&labeled.body);
            }
            // A `break` can leave any statement that has a label, as it leaves the only case of a switch.
            Statement::LabeledStatement(labeled) => Kind::Switch(vec![
                nothing(here),
                at(here, Kind::List(Vec::new())),
                self.statement(&labeled.body),
            ]),
        };
        at(here, kind)
    }

    pub(super) fn declaration(&mut self, node: &Declaration<'_>) -> Expr {
        let here = span(node);
        let (word, value) = match node {
            Declaration::TSInterfaceDeclaration(interface) => {
                (Some(&interface.id), self.interface(interface))
            }
            _ if node.declare() => return nothing(here),
            Declaration::VariableDeclaration(variables) => return self.variables(variables),
            Declaration::FunctionDeclaration(function) if function.body.is_some() => {
                (function.id.as_ref(), at(here, Kind::Function(self.function(function, Receiver::Object))))
            }
            Declaration::ClassDeclaration(class) => (class.id.as_ref(), self.class(class)),
            Declaration::TSEnumDeclaration(all) => (Some(&all.id), self.enumeration(here, &all.body.members)),
            Declaration::TSNamespaceDeclaration(space) => (Some(&space.id), self.namespace(space)),
            Declaration::TSImportEqualsDeclaration(alias) => {
                (Some(&alias.id), self.aliased(&alias.module_reference))
            }
            _ => return nothing(here),
        };
        assign(here, word.map_or(nothing(here), bound), value, true)
    }

    fn variables(&mut self, node: &ast::VariableDeclaration<'_>) -> Expr {
        let declares = !(node.kind.is_var() && self.is_in_block);
        let mut variable = |one: &ast::VariableDeclarator<'_>| {
            let target = self.pattern(&one.id);
            let value = one.init.as_ref().map_or(at(span(one), Kind::Null), |value| self.expr(value));
            assign(span(one), target, value, declares)
        };
        match &node.declarations[..] {
            [only] => variable(only),
            all => sequence(span(node), all.iter().map(variable).collect()),
        }
    }

    fn counting_loop(&mut self, node: &ast::ForStatement<'_>) -> Kind {
        let here = span(node);
        let start = match &node.init {
            Some(ForStatementInit::VariableDeclaration(variables)) => self.variables(variables),
            other => self.maybe(here, other.as_ref().and_then(ForStatementInit::as_expression)),
        };
        let condition = node.test.as_ref().map_or(at(here, Kind::Bool(true)), |test| self.expr(test));
        let body = Kind::Block(vec![self.statement(&node.body), self.maybe(here, node.update.as_ref())]);
        Kind::Block(vec![start, at(here, Kind::Loop(Box::new([nothing(here), condition, at(here, body)])))])
    }

    fn loop_target(&mut self, node: &ForStatementLeft<'_>) -> Expr {
        let target = match node {
            ForStatementLeft::VariableDeclaration(all) => {
                all.declarations.first().map(|one| self.pattern(&one.id))
            }
            _ => node.as_assignment_target().map(|target| self.target(target)),
        };
        target.unwrap_or(nothing(span(node)))
    }

    fn switch(&mut self, node: &ast::SwitchStatement<'_>) -> Kind {
        let groups = node.cases.split_inclusive(|case| !case.consequent.is_empty());
        let mut all = Vec::with_capacity(1 + 2 * groups.clone().count());
        all.push(self.expr(&node.discriminant));
        for group in groups {
            let Some(last) = group.last() else { continue };
            // The default takes the values of the labels beside it anyway.
            let labels: Option<_> =
                group.iter().map(|case| case.test.as_ref().map(|label| self.expr(label))).collect();
            all.extend([
                at(span(last), Kind::List(labels.unwrap_or_default())),
                self.block(span(last), &last.consequent),
            ]);
        }
        Kind::Switch(all)
    }

    fn attempt(&mut self, node: &ast::TryStatement<'_>) -> Kind {
        let body = self.block(span(&*node.block), &node.block.body);
        let handler = node.handler.as_ref().map(|handler| {
            let here = span(&**handler);
            let error = handler
                .param
                .as_ref()
                .map(|error| assign(here, self.pattern(&error.pattern), nothing(here), true));
            let body = self.block(here, &handler.body.body);
            match error {
                Some(error) => at(here, Kind::Block(vec![error, body])),
                None => body,
            }
        });
        let tried = Kind::Try([body].into_iter().chain(handler).collect());
        match &node.finalizer {
            Some(last) => Kind::Sequence(vec![at(span(node), tried), self.block(span(&**last), &last.body)]),
            None => tried,
        }
    }
}

/// Returns 0 for an import, 1 for the declaration of a function, and 2 for any other statement.
fn hoisting(statement: &Statement<'_>) -> u8 {
    match statement {
        Statement::ImportDeclaration(_) => 0,
        Statement::FunctionDeclaration(_) => 1,
        Statement::ExportDeclaration(export)
            if matches!(export.declaration, Declaration::FunctionDeclaration(_)) =>
        {
            1
        }
        Statement::ExportDefaultDeclaration(export)
            if matches!(export.declaration, ExportDefaultDeclarationKind::FunctionDeclaration(_)) =>
        {
            1
        }
        _ => 2,
    }
}
