//! Lowers the targets of declarations and assignments.

use mcpwarrant_model::Span;
use oxc_ast::ast::{
    self, AssignmentTarget, AssignmentTargetProperty, BindingPattern, SimpleAssignmentTarget,
};

use super::{Lowerer, span};
use crate::nodes::{at, name, nothing, spread};
use crate::{Expr, Kind};

impl Lowerer {
    pub(super) fn pattern(&mut self, node: &BindingPattern<'_>) -> Expr {
        let here = span(node);
        self.nested(here, |this| match node {
            BindingPattern::BindingIdentifier(word) => bound(word),
            BindingPattern::AssignmentPattern(both) => {
                let target = this.pattern(&both.left);
                this.with_default(here, target, Some(&both.right))
            }
            BindingPattern::ArrayPattern(array) => {
                let mut items = Vec::with_capacity(array.elements.len() + usize::from(array.rest.is_some()));
                items.extend(
                    array
                        .elements
                        .iter()
                        .map(|item| item.as_ref().map_or(nothing(here), |item| this.pattern(item))),
                );
                items.extend(array.rest.as_ref().map(|rest| this.rest(rest)));
                at(here, Kind::List(items))
            }
            BindingPattern::ObjectPattern(object) => {
                let mut fields =
                    Vec::with_capacity(object.properties.len() + usize::from(object.rest.is_some()));
                for field in &object.properties {
                    let target = this.pattern(&field.value);
                    fields.push(this.field(span(field), &field.key, target));
                }
                fields.extend(object.rest.as_ref().map(|rest| this.rest(rest)));
                at(here, Kind::Record(None, fields))
            }
        })
    }

    pub(super) fn rest(&mut self, node: &ast::BindingRestElement<'_>) -> Expr {
        spread(span(node), self.pattern(&node.argument))
    }

    pub(super) fn target(&mut self, node: &AssignmentTarget<'_>) -> Expr {
        let here = span(node);
        self.nested(here, |this| match node {
            AssignmentTarget::ArrayAssignmentTarget(array) => {
                let mut items = Vec::with_capacity(array.elements.len() + usize::from(array.rest.is_some()));
                items.extend(
                    array
                        .elements
                        .iter()
                        .map(|item| item.as_ref().map_or(nothing(here), |item| this.inner_target(item))),
                );
                items
                    .extend(array.rest.as_ref().map(|rest| spread(span(&**rest), this.target(&rest.target))));
                at(here, Kind::List(items))
            }
            AssignmentTarget::ObjectAssignmentTarget(object) => {
                let mut fields =
                    Vec::with_capacity(object.properties.len() + usize::from(object.rest.is_some()));
                fields.extend(object.properties.iter().map(|field| this.field_target(field)));
                fields.extend(
                    object.rest.as_ref().map(|rest| spread(span(&**rest), this.target(&rest.target))),
                );
                at(here, Kind::Record(None, fields))
            }
            _ => {
                node.as_simple_assignment_target().map_or(nothing(here), |simple| this.simple_target(simple))
            }
        })
    }

    pub(super) fn simple_target(&mut self, node: &SimpleAssignmentTarget<'_>) -> Expr {
        match (node, node.as_member_expression()) {
            (SimpleAssignmentTarget::AssignmentTargetIdentifier(word), _) => name(span(node), &word.name),
            (_, Some(member)) => at(span(node), self.member(member)),
            _ => self.maybe(span(node), node.get_expression()),
        }
    }

    fn inner_target(&mut self, node: &ast::AssignmentTargetMaybeDefault<'_>) -> Expr {
        if let ast::AssignmentTargetMaybeDefault::AssignmentTargetWithDefault(both) = node {
            let target = self.target(&both.binding);
            return self.with_default(span(node), target, Some(&both.init));
        }
        node.as_assignment_target().map_or(nothing(span(node)), |target| self.target(target))
    }

    fn field_target(&mut self, node: &AssignmentTargetProperty<'_>) -> Expr {
        let here = span(node);
        match node {
            AssignmentTargetProperty::AssignmentTargetPropertyIdentifier(field) => {
                let key = field.binding.name.as_str();
                let target = self.with_default(here, name(span(&field.binding), key), field.init.as_ref());
                at(here, Kind::Pair(key.into(), Box::new(target)))
            }
            AssignmentTargetProperty::AssignmentTargetPropertyProperty(field) => {
                let target = self.inner_target(&field.binding);
                self.field(here, &field.name, target)
            }
        }
    }

    fn with_default(&mut self, here: Span, target: Expr, value: Option<&ast::Expression<'_>>) -> Expr {
        match value {
            Some(value) => at(here, Kind::Default(Box::new([target, self.expr(value)]))),
            None => target,
        }
    }
}

pub(super) fn bound(word: &ast::BindingIdentifier<'_>) -> Expr {
    name(span(word), &word.name)
}
