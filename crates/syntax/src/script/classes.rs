//! Lowers functions, classes, interfaces and enums.

use compact_str::CompactString;
use mcpwarrant_model::Span;
use oxc_ast::ast::{self, ClassElement, MethodDefinitionKind};

use super::expressions::key_name;
use super::{Lowerer, span};
use crate::nodes::{assign, at, member, name, nothing, repeat, slot};
use crate::{Class, Expr, Form, Function, Kind, Receiver, Slot};

impl Lowerer {
    pub(super) fn function(&mut self, node: &ast::Function<'_>, receiver: Receiver) -> Box<Function> {
        let mut function = self.signature(&node.params, node.return_type.as_deref(), receiver);
        function.name = own_name(node.id.as_ref());
        if let Some(body) = &node.body {
            function.body = self.body(span(&**body), &body.statements);
        }
        function
    }

    pub(super) fn arrow(&mut self, node: &ast::ArrowFunctionExpression<'_>) -> Box<Function> {
        let mut function = self.signature(&node.params, node.return_type.as_deref(), Receiver::None);
        let here = span(&node.body);
        function.body = match &node.body {
            ast::ArrowFunctionBody::FunctionBody(body) => self.body(here, &body.statements),
            value => at(here, Kind::Return(Box::new(self.maybe(here, value.as_expression())))),
        };
        function
    }

    /// Returns a function that has neither a name nor a body yet.
    fn signature(
        &mut self,
        list: &ast::FormalParameters<'_>,
        returns: Option<&ast::TSTypeAnnotation<'_>>,
        receiver: Receiver,
    ) -> Box<Function> {
        let here = span(list);
        let mut parameters = Vec::with_capacity(list.items.len() + usize::from(list.rest.is_some()));
        parameters.extend(list.items.iter().map(|one| Slot {
            decorators: self.decorators(&one.decorators),
            target: self.pattern(&one.pattern),
            annotation: self.annotation(span(one), one.type_annotation.as_deref()),
            value: self.maybe(span(one), one.initializer.as_deref()),
            is_static: false,
        }));
        parameters.extend(list.rest.as_ref().map(|last| {
            slot(self.rest(&last.rest), self.annotation(here, last.type_annotation.as_deref()), nothing(here))
        }));
        Box::new(Function {
            name: CompactString::default(),
            receiver,
            is_getter: false,
            parameters,
            returns: self.annotation(here, returns),
            decorators: Vec::new(),
            doc: nothing(here),
            body: nothing(here),
        })
    }

    fn decorators(&mut self, all: &[ast::Decorator<'_>]) -> Vec<Expr> {
        all.iter().map(|decorator| self.expr(&decorator.expression)).collect()
    }

    pub(super) fn class(&mut self, node: &ast::Class<'_>) -> Expr {
        let (here, decorators) = (span(node), self.decorators(&node.decorators));
        let mut bases = Vec::with_capacity(usize::from(node.heritage.is_some()) + node.implements.len());
        bases.extend(node.heritage.as_ref().map(|base| self.expr(&base.expression)));
        bases.extend(node.implements.iter().map(|base| self.type_name(&base.expression)));
        let mut members = Vec::with_capacity(node.body.body.len());
        for element in &node.body.body {
            let here = span(element);
            let (key, annotation, value, decorators) = match element {
                ClassElement::PropertyDefinition(one) => {
                    (&one.key, &one.type_annotation, &one.value, &one.decorators)
                }
                ClassElement::AccessorProperty(one) => {
                    (&one.key, &one.type_annotation, &one.value, &one.decorators)
                }
                ClassElement::MethodDefinition(method) => {
                    self.method(method, &mut members);
                    continue;
                }
                ClassElement::StaticBlock(block) => {
                    let body = self.body(here, &block.body);
                    members.push(Slot { is_static: true, ..slot(nothing(here), nothing(here), body) });
                    continue;
                }
                ClassElement::TSIndexSignature(_) => continue,
            };
            members.push(Slot {
                decorators: self.decorators(decorators),
                target: member_name(key),
                annotation: self.annotation(here, annotation.as_deref()),
                value: self.maybe(here, value.as_ref()),
                is_static: element.r#static(),
            });
        }
        let name = own_name(node.id.as_ref());
        at(
            here,
            Kind::Class(Box::new(Class {
                name,
                form: Form::Plain,
                bases,
                decorators,
                doc: nothing(here),
                members,
            })),
        )
    }

    fn method(&mut self, node: &ast::MethodDefinition<'_>, members: &mut Vec<Slot>) {
        let is_overload =
            node.value.body.is_none() && node.r#type == ast::MethodDefinitionType::MethodDefinition;
        if is_overload {
            return;
        }
        let (here, mut target) = (span(node), member_name(&node.key));
        // A setter gets a name that no code can mean, so that it does not replace the getter.
        if node.kind == MethodDefinitionKind::Set {
            target = name(here, &format!("set {}", target.last_name()));
        }
        let mut function =
            self.function(&node.value, if node.r#static { Receiver::Class } else { Receiver::Object });
        function.name = target.last_name().into();
        function.is_getter = node.kind == MethodDefinitionKind::Get;
        function.decorators = self.decorators(&node.decorators);
        // A parameter with a modifier, such as `private`, is a field too.
        let mut stores = Vec::new();
        for (_, parameter) in
            node.value.params.items.iter().zip(&function.parameters).filter(|(one, _)| one.has_modifier())
        {
            let (here, field) = (parameter.target.span, parameter.target.last_name());
            stores.push(assign(here, member(here, name(here, "this"), field), name(here, field), false));
            members.push(slot(name(here, field), repeat_type(&parameter.annotation), nothing(here)));
        }
        if let Kind::Block(statements) = &mut function.body.kind {
            statements.splice(..0, stores);
        }
        members.push(Slot {
            is_static: node.r#static,
            ..slot(target, nothing(here), at(here, Kind::Function(function)))
        });
    }

    pub(super) fn interface(&mut self, node: &ast::TSInterfaceDeclaration<'_>) -> Expr {
        let class = Class {
            name: own_name(Some(&node.id)),
            form: Form::Interface,
            bases: node.extends.iter().map(|base| self.type_name(&base.type_name)).collect(),
            decorators: Vec::new(),
            doc: nothing(span(node)),
            members: Vec::new(),
        };
        at(span(node), Kind::Class(Box::new(class)))
    }

    pub(super) fn enumeration(&mut self, here: Span, members: &[ast::TSEnumMember<'_>]) -> Expr {
        let mut next = Some(0);
        let field = |one: &ast::TSEnumMember<'_>| {
            let value =
                one.initializer.as_ref().map_or(at(span(one), Kind::Number(next)), |value| self.expr(value));
            next = if let Kind::Number(Some(number)) = value.kind { number.checked_add(1) } else { None };
            at(span(one), Kind::Pair(one.id.static_name().as_str().into(), Box::new(value)))
        };
        at(here, Kind::Record(None, members.iter().map(field).collect()))
    }
}

fn own_name(word: Option<&ast::BindingIdentifier<'_>>) -> CompactString {
    word.map_or("", |word| word.name.as_str()).into()
}

fn member_name(key: &ast::PropertyKey<'_>) -> Expr {
    at(span(key), key_name(key).map_or(Kind::Nothing, Kind::Name))
}

fn repeat_type(annotation: &Expr) -> Expr {
    match &annotation.kind {
        Kind::Index(sides) => at(annotation.span, Kind::Index(Box::new(sides.each_ref().map(repeat_type)))),
        Kind::List(arguments) => at(annotation.span, Kind::List(arguments.iter().map(repeat_type).collect())),
        _ => repeat(annotation),
    }
}
