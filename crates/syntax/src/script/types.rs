//! Lowers the types that name something. Every other type is `Nothing`.

use mcpwarrant_model::Span;
use oxc_ast::ast::{self, TSType, TSTypeName};

use super::{Lowerer, span};
use crate::nodes::{at, member, name, nothing};
use crate::{Expr, Kind};

impl Lowerer {
    pub(super) fn annotation(&mut self, parent: Span, node: Option<&ast::TSTypeAnnotation<'_>>) -> Expr {
        node.map_or(nothing(parent), |node| self.named_type(&node.type_annotation))
    }

    pub(super) fn type_name(&mut self, node: &TSTypeName<'_>) -> Expr {
        let here = span(node);
        self.nested(here, |this| match node {
            TSTypeName::IdentifierReference(word) => name(here, &word.name),
            TSTypeName::QualifiedName(path) => member(here, this.type_name(&path.left), &path.right.name),
            TSTypeName::ThisExpression(_) => name(here, "this"),
        })
    }

    fn named_type(&mut self, node: &TSType<'_>) -> Expr {
        let here = span(node);
        let generic = |owner, argument| at(here, Kind::Index(Box::new([owner, argument])));
        self.nested(here, |this| match node {
            TSType::TSStringKeyword(_) => name(here, "string"),
            TSType::TSNumberKeyword(_) => name(here, "number"),
            TSType::TSBooleanKeyword(_) => name(here, "boolean"),
            TSType::TSTypeReference(reference) => {
                let owner = this.type_name(&reference.type_name);
                match reference.type_arguments.as_ref().map(|arguments| &arguments.params[..]) {
                    None => owner,
                    Some([only]) => generic(owner, this.named_type(only)),
                    Some(all) => generic(
                        owner,
                        at(here, Kind::List(all.iter().map(|one| this.named_type(one)).collect())),
                    ),
                }
            }
            TSType::TSArrayType(array) => generic(name(here, "Array"), this.named_type(&array.element_type)),
            TSType::TSUnionType(union) => this.first_named(here, &union.types),
            TSType::TSIntersectionType(intersection) => this.first_named(here, &intersection.types),
            TSType::TSParenthesizedType(inner) => this.named_type(&inner.type_annotation),
            TSType::TSTypeOperatorType(inner) if inner.operator == ast::TSTypeOperatorOperator::Readonly => {
                this.named_type(&inner.type_annotation)
            }
            _ => nothing(here),
        })
    }

    fn first_named(&mut self, here: Span, types: &[TSType<'_>]) -> Expr {
        types.iter().map(|one| self.named_type(one)).find(|one| !one.is_nothing()).unwrap_or(nothing(here))
    }
}
