//! Lowers expressions.

use compact_str::{CompactString, format_compact};
use mcpwarrant_model::Span;
use oxc_ast::ast::{self, AssignmentOperator, BinaryOperator, Expression, LogicalOperator, UnaryOperator};

use super::{Lowerer, span};
use crate::nodes::{assign, at, binary, chain, name, not, nothing, repeat, signed, spread};
use crate::{Expr, Kind, Operator, Receiver};

impl Lowerer {
    pub(super) fn expr(&mut self, node: &Expression<'_>) -> Expr {
        let here = span(node);
        self.nested(here, |this| this.expression(node, here))
    }

    pub(super) fn maybe(&mut self, parent: Span, node: Option<&Expression<'_>>) -> Expr {
        node.map_or_else(|| nothing(parent), |node| self.expr(node))
    }

    fn expression(&mut self, node: &Expression<'_>, here: Span) -> Expr {
        let kind = match node {
            Expression::Identifier(word) if word.name == "undefined" => Kind::Null,
            Expression::Identifier(word) => Kind::Name(word.name.as_str().into()),
            Expression::ThisExpression(_) => Kind::Name("this".into()),
            Expression::Super(_) => Kind::Name("super".into()),
            Expression::ImportMeta(_) => Kind::Member(Box::new(name(here, "import")), "meta".into()),
            Expression::NewTarget(_) | Expression::V8IntrinsicExpression(_) => Kind::Nothing,
            Expression::NullLiteral(_) => Kind::Null,
            Expression::BooleanLiteral(literal) => Kind::Bool(literal.value),
            Expression::NumericLiteral(literal) => {
                Kind::Number(Some(literal.value as i32).filter(|whole| f64::from(*whole) == literal.value))
            }
            Expression::BigIntLiteral(_) => Kind::Number(None),
            Expression::StringLiteral(literal) => Kind::Text(literal.value.as_str().into()),
            Expression::TemplateLiteral(literal) => self.template(literal),
            Expression::RegExpLiteral(literal) => Kind::Regex {
                pattern: match literal.regex.flags.contains(ast::RegExpFlags::M) {
                    true => compact_str::format_compact!("(?m){}", literal.regex.pattern.text),
                    false => literal.regex.pattern.text.as_str().into(),
                },
                is_global: literal.regex.flags.contains(ast::RegExpFlags::G),
            },
            ast::match_member_expression!(Expression) => self.member(node.to_member_expression()),
            Expression::CallExpression(call) => self.call(&call.callee, &call.arguments),
            Expression::NewExpression(call) => self.call(&call.callee, &call.arguments),
            Expression::ChainExpression(optional) => match &optional.expression {
                ast::ChainElement::CallExpression(call) => self.call(&call.callee, &call.arguments),
                ast::ChainElement::TSNonNullExpression(inner) => return self.expr(&inner.expression),
                other => other.as_member_expression().map_or(Kind::Nothing, |member| self.member(member)),
            },
            Expression::ImportExpression(call) => load(here, self.expr(&call.source)),
            // A tagged template receives its values separately from its text, like bound parameters.
            Expression::TaggedTemplateExpression(tagged) => {
                let (tag, inner) = (self.expr(&tagged.tag), span(&tagged.quasi));
                let template = Box::new(at(inner, self.template(&tagged.quasi)));
                Kind::Call(Box::new(tag), vec![at(inner, Kind::Pair("template".into(), template))])
            }
            Expression::ArrayExpression(array) => {
                let item = |item: &ast::ArrayExpressionElement<'_>| match item {
                    ast::ArrayExpressionElement::SpreadElement(rest) => self.spread(rest),
                    _ => self.maybe(span(item), item.as_expression()),
                };
                Kind::List(array.elements.iter().map(item).collect())
            }
            Expression::ObjectExpression(object) => self.object(object),
            Expression::ArrowFunctionExpression(arrow) => Kind::Function(self.arrow(arrow)),
            Expression::FunctionExpression(function) => {
                Kind::Function(self.function(function, Receiver::Object))
            }
            Expression::ClassExpression(class) => return self.class(class),
            Expression::AssignmentExpression(assignment) => return self.assignment(assignment),
            Expression::UpdateExpression(update) => {
                return assign(
                    here,
                    self.simple_target(&update.argument),
                    at(here, Kind::Number(None)),
                    false,
                );
            }
            Expression::UnaryExpression(unary) => self.unary(unary),
            Expression::BinaryExpression(operation) => self.operation(operation),
            Expression::LogicalExpression(operation) => self.logical(operation),
            Expression::PrivateInExpression(test) => {
                binary(Operator::Other, nothing(here), self.expr(&test.right))
            }
            Expression::ConditionalExpression(choice) => Kind::If(Box::new(
                [&choice.test, &choice.consequent, &choice.alternate].map(|part| self.expr(part)),
            )),
            Expression::SequenceExpression(all) => {
                Kind::Sequence(all.expressions.iter().map(|one| self.expr(one)).collect())
            }
            Expression::YieldExpression(given) => {
                let value = self.maybe(here, given.argument.as_ref());
                Kind::Yield(Box::new(if given.delegate { spread(here, value) } else { value }))
            }
            Expression::JSXElement(element) => return self.element(element),
            Expression::JSXFragment(fragment) => return self.markup(here, &[], &fragment.children),
            Expression::AwaitExpression(inner) => return self.expr(&inner.argument),
            Expression::ParenthesizedExpression(inner) => return self.expr(&inner.expression),
            Expression::TSAsExpression(inner) => return self.expr(&inner.expression),
            Expression::TSSatisfiesExpression(inner) => return self.expr(&inner.expression),
            Expression::TSTypeAssertion(inner) => return self.expr(&inner.expression),
            Expression::TSNonNullExpression(inner) => return self.expr(&inner.expression),
            Expression::TSInstantiationExpression(inner) => return self.expr(&inner.expression),
        };
        at(here, kind)
    }

    pub(super) fn member(&mut self, node: &ast::MemberExpression<'_>) -> Kind {
        let owner = self.expr(node.object());
        match node {
            ast::MemberExpression::StaticMemberExpression(member) => {
                Kind::Member(Box::new(owner), member.property.name.as_str().into())
            }
            ast::MemberExpression::PrivateFieldExpression(member) => {
                Kind::Member(Box::new(owner), private(&member.field))
            }
            ast::MemberExpression::ComputedMemberExpression(index) => {
                Kind::Index(Box::new([owner, self.expr(&index.expression)]))
            }
        }
    }

    fn spread(&mut self, node: &ast::SpreadElement<'_>) -> Expr {
        spread(span(node), self.expr(&node.argument))
    }

    fn call(&mut self, callee: &Expression<'_>, arguments: &[ast::Argument<'_>]) -> Kind {
        let callee = self.expr(callee);
        let argument = |argument: &ast::Argument<'_>| match argument {
            ast::Argument::SpreadElement(rest) => self.spread(rest),
            _ => self.maybe(span(argument), argument.as_expression()),
        };
        let mut arguments = Vec::from_iter(arguments.iter().map(argument));
        let is_require = arguments.len() == 1 && matches!(callee.name(), Some("require" | "__require"));
        match arguments.pop_if(|_| is_require) {
            Some(module) => load(callee.span, module),
            None => Kind::Call(Box::new(callee), arguments),
        }
    }

    fn template(&mut self, node: &ast::TemplateLiteral<'_>) -> Kind {
        let text = |part: &ast::TemplateElement<'_>| {
            Kind::Text(part.value.cooked.unwrap_or(part.value.raw).as_str().into())
        };
        if let [only] = &node.quasis[..] {
            return text(only);
        }
        let is_written = |part: &&ast::TemplateElement<'_>| !part.value.raw.is_empty();
        let mut pieces =
            Vec::with_capacity(node.quasis.iter().filter(is_written).count() + node.expressions.len());
        for (index, part) in node.quasis.iter().enumerate() {
            pieces.extend(Some(part).filter(is_written).map(|part| at(span(part), text(part))));
            pieces.extend(node.expressions.get(index).map(|hole| self.expr(hole)));
        }
        Kind::Join(pieces)
    }

    fn object(&mut self, node: &ast::ObjectExpression<'_>) -> Kind {
        let mut fields = Vec::with_capacity(node.properties.len());
        for property in &node.properties {
            match property {
                ast::ObjectPropertyKind::SpreadProperty(rest) => fields.push(self.spread(rest)),
                ast::ObjectPropertyKind::ObjectProperty(field) if field.kind == ast::PropertyKind::Set => {
                    let key = format!("set {}", key_name(&field.key).unwrap_or_default());
                    fields
                        .push(at(span(&**field), Kind::Pair(key.into(), Box::new(self.expr(&field.value)))));
                }
                ast::ObjectPropertyKind::ObjectProperty(field) => {
                    let (mut value, is_getter) =
                        (self.expr(&field.value), field.kind == ast::PropertyKind::Get);
                    if let Kind::Function(function) = &mut value.kind
                        && (field.method || is_getter)
                    {
                        (function.name, function.is_getter) =
                            (key_name(&field.key).unwrap_or_default(), is_getter);
                    }
                    fields.push(self.field(span(&**field), &field.key, value));
                }
            }
        }
        Kind::Record(None, fields)
    }

    /// Lowers a field of an object or of a pattern.
    pub(super) fn field(&mut self, here: Span, key: &ast::PropertyKey<'_>, value: Expr) -> Expr {
        match key_name(key) {
            Some(key) => at(here, Kind::Pair(key, Box::new(value))),
            None => at(here, Kind::Entry(Box::new([self.maybe(here, key.as_expression()), value]))),
        }
    }

    fn assignment(&mut self, node: &ast::AssignmentExpression<'_>) -> Expr {
        let (here, target, value) = (span(node), self.target(&node.left), self.expr(&node.right));
        let updated = match node.operator {
            AssignmentOperator::Assign => return assign(here, target, value, false),
            AssignmentOperator::Addition => Kind::Join(vec![repeat(&target), value]),
            other => binary(
                other.to_logical_operator().map_or(Operator::Other, connective),
                repeat(&target),
                value,
            ),
        };
        assign(here, target, at(here, updated), false)
    }

    fn unary(&mut self, node: &ast::UnaryExpression<'_>) -> Kind {
        let (here, operand) = (span(node), self.expr(&node.argument));
        match (node.operator, &operand.kind) {
            (UnaryOperator::LogicalNot, Kind::Number(Some(value))) => Kind::Bool(*value == 0),
            (UnaryOperator::LogicalNot, _) => Kind::Not(Box::new(operand)),
            (UnaryOperator::Typeof, _) => Kind::Call(Box::new(name(here, "typeof")), vec![operand]),
            (UnaryOperator::Void, Kind::Number(_)) => Kind::Null,
            (UnaryOperator::Void, _) => Kind::Sequence(vec![operand, at(here, Kind::Null)]),
            (UnaryOperator::Delete, _) => Kind::Sequence(vec![operand, nothing(here)]),
            (sign, _) => signed(here, operand, sign == UnaryOperator::UnaryNegation),
        }
    }

    fn operation(&mut self, node: &ast::BinaryExpression<'_>) -> Kind {
        if node.operator == BinaryOperator::Addition {
            return Kind::Join(self.operands([&node.left, &node.right], |left| match left {
                Expression::BinaryExpression(sum) if sum.operator == node.operator => {
                    Some([&sum.left, &sum.right])
                }
                _ => None,
            }));
        }
        let (here, left, right) = (span(node), self.expr(&node.left), self.expr(&node.right));
        let between = span(&node.left).end()..span(&node.right).start();
        match node.operator {
            _ if self.replaced_ins.iter().any(|offset| between.contains(offset)) => {
                binary(Operator::In, left, right)
            }
            BinaryOperator::Equality | BinaryOperator::StrictEquality => binary(Operator::Equal, left, right),
            BinaryOperator::Inequality | BinaryOperator::StrictInequality => {
                not(here, binary(Operator::Equal, left, right))
            }
            BinaryOperator::LessThan => binary(Operator::Less, left, right),
            BinaryOperator::GreaterThan => binary(Operator::Less, right, left),
            BinaryOperator::GreaterEqualThan => not(here, binary(Operator::Less, left, right)),
            BinaryOperator::LessEqualThan => not(here, binary(Operator::Less, right, left)),
            BinaryOperator::In => binary(Operator::In, left, right),
            BinaryOperator::Instanceof => binary(Operator::Is, left, right),
            _ => binary(Operator::Other, left, right),
        }
    }

    fn logical(&mut self, node: &ast::LogicalExpression<'_>) -> Kind {
        let operands = self.operands([&node.left, &node.right], |left| match left {
            Expression::LogicalExpression(same) if same.operator == node.operator => {
                Some([&same.left, &same.right])
            }
            _ => None,
        });
        chain(connective(node.operator), operands).kind
    }

    /// Lowers the operands of a chain in a loop, because it can have thousands. `split` takes its left side apart.
    fn operands<'n, 'a>(
        &mut self,
        sides: [&'n Expression<'a>; 2],
        split: impl Fn(&'n Expression<'a>) -> Option<[&'n Expression<'a>; 2]>,
    ) -> Vec<Expr> {
        let links = std::iter::successors(Some(sides), |[left, _]| split(left));
        let (mut operands, mut first) = (Vec::with_capacity(links.clone().count() + 1), sides[0]);
        for [left, right] in links {
            operands.push(self.expr(right));
            first = left;
        }
        operands.push(self.expr(first));
        operands.reverse();
        operands
    }

    fn element(&mut self, node: &ast::JSXElement<'_>) -> Expr {
        self.markup(span(node), &node.opening_element.attributes, &node.children)
    }

    /// Lowers JSX to a list of the expressions inside it.
    fn markup(
        &mut self,
        here: Span,
        attributes: &[ast::JSXAttributeItem<'_>],
        children: &[ast::JSXChild<'_>],
    ) -> Expr {
        use ast::{JSXAttributeItem as Item, JSXAttributeValue as Value, JSXChild as Child};
        self.nested(here, |this| {
            let mut all = Vec::new();
            all.extend(attributes.iter().filter_map(|item| match item {
                Item::SpreadAttribute(rest) => Some(this.expr(&rest.argument)),
                Item::Attribute(attribute) => match attribute.value.as_ref()? {
                    Value::StringLiteral(_) => None,
                    Value::ExpressionContainer(inner) => Some(this.expr(inner.expression.as_expression()?)),
                    Value::Element(element) => Some(this.element(element)),
                    Value::Fragment(inner) => Some(this.markup(span(&**inner), &[], &inner.children)),
                },
            }));
            all.extend(children.iter().filter_map(|child| match child {
                Child::Text(_) => None,
                Child::Spread(rest) => Some(this.expr(&rest.expression)),
                Child::ExpressionContainer(inner) => Some(this.expr(inner.expression.as_expression()?)),
                Child::Element(element) => Some(this.element(element)),
                Child::Fragment(inner) => Some(this.markup(span(&**inner), &[], &inner.children)),
            }));
            at(here, Kind::List(all))
        })
    }
}

/// Returns the name of a field or a member, unless it is computed.
pub(super) fn key_name(key: &ast::PropertyKey<'_>) -> Option<CompactString> {
    match key {
        ast::PropertyKey::PrivateIdentifier(word) => Some(private(word)),
        _ => key.static_name().map(|name| name.as_ref().into()),
    }
}

fn private(word: &ast::PrivateIdentifier<'_>) -> CompactString {
    format_compact!("#{}", word.name.as_str())
}

/// Lowers `require(module)` or `import(module)`.
fn load(here: Span, module: Expr) -> Kind {
    match module.kind {
        Kind::Text(module) => Kind::Import(module),
        _ => Kind::Call(Box::new(name(here, "import")), vec![module]),
    }
}

fn connective(operator: LogicalOperator) -> Operator {
    match operator {
        LogicalOperator::And => Operator::And,
        LogicalOperator::Or => Operator::Or,
        LogicalOperator::Coalesce => Operator::IfNull,
    }
}
