//! Lowers expressions.

use mcpwarrant_model::Span;
use ruff_python_ast::{self as ast, CmpOp, Expr as Node, UnaryOp};

use super::strings::interpolated_parts;
use super::{Lowerer, after, member_name, span};
use crate::nodes::{at, binary, chain, not, nothing, repeat, signed, spread};
use crate::{Expr, Kind, Operator};

impl<'a> Lowerer<'a> {
    pub(super) fn expr(&mut self, node: &'a Node) -> Expr {
        let here = span(node);
        self.nested(here, |this| this.expression(node, here))
    }

    pub(super) fn maybe(&mut self, parent: Span, node: Option<&'a Node>) -> Expr {
        node.map_or_else(|| nothing(parent), |node| self.expr(node))
    }

    pub(super) fn all(&mut self, nodes: &'a [Node]) -> Vec<Expr> {
        nodes.iter().map(|node| self.expr(node)).collect()
    }

    fn expression(&mut self, node: &'a Node, here: Span) -> Expr {
        let kind = match node {
            // The parser puts an empty name in the place of a missing expression.
            Node::Name(word) if word.id.is_empty() => Kind::Nothing,
            Node::Name(word) if self.receiver == Some(word.id.as_str()) => Kind::Name("this".into()),
            Node::Name(word) => Kind::Name(word.id.as_str().into()),
            Node::Attribute(member) => {
                Kind::Member(Box::new(self.expr(&member.value)), member_name(&member.attr).into())
            }
            Node::Call(call) => match self.expr(&call.func) {
                callee if callee.name() == Some("super") => callee.kind,
                callee => Kind::Call(Box::new(callee), self.arguments(&call.arguments)),
            },
            Node::StringLiteral(literal) => Kind::Text(literal.value.to_str().into()),
            Node::BytesLiteral(literal) => {
                Kind::Text(String::from_utf8_lossy(&Vec::from_iter(literal.value.bytes())).into())
            }
            Node::FString(_) | Node::TString(_) => self.interpolated(interpolated_parts(node)),
            Node::NumberLiteral(literal) => Kind::Number(literal.value.as_int().and_then(ast::Int::as_i32)),
            Node::BooleanLiteral(literal) => Kind::Bool(literal.value),
            Node::NoneLiteral(_) => Kind::Null,
            Node::EllipsisLiteral(_) | Node::IpyEscapeCommand(_) => Kind::Nothing,
            Node::List(list) => Kind::List(self.all(&list.elts)),
            Node::Tuple(tuple) => Kind::List(self.all(&tuple.elts)),
            Node::Set(set) => Kind::List(self.all(&set.elts)),
            Node::Dict(dict) => Kind::Record(
                None,
                dict.items.iter().map(|item| self.field(item.key.as_ref(), &item.value)).collect(),
            ),
            Node::Starred(rest) => Kind::Spread(Box::new(self.expr(&rest.value))),
            Node::Subscript(index) => match (self.expr(&index.value), &*index.slice) {
                (owner, Node::Slice(slice)) => self.slice(owner, slice),
                (owner, key) => Kind::Index(Box::new([owner, self.expr(key)])),
            },
            Node::Slice(slice) => self.slice(nothing(here), slice),
            Node::ListComp(each) => self.comprehension(here, &each.generators, |this| this.item(&each.elt)),
            Node::SetComp(each) => self.comprehension(here, &each.generators, |this| this.item(&each.elt)),
            Node::Generator(each) => self.comprehension(here, &each.generators, |this| this.item(&each.elt)),
            Node::DictComp(each) => self.comprehension(here, &each.generators, |this| {
                Kind::Record(None, vec![this.entry(each.key.as_deref(), &each.value)])
            }),
            Node::BoolOp(all) => {
                chain(if all.op.is_and() { Operator::And } else { Operator::Or }, self.all(&all.values)).kind
            }
            Node::BinOp(sum) if sum.op == ast::Operator::Add => self.sum(sum),
            Node::BinOp(both) => arithmetic(both.op, self.expr(&both.left), self.expr(&both.right)),
            Node::UnaryOp(unary) if unary.op == UnaryOp::Not => {
                Kind::Not(Box::new(self.expr(&unary.operand)))
            }
            Node::UnaryOp(unary) => signed(here, self.expr(&unary.operand), unary.op == UnaryOp::USub),
            Node::Compare(comparison) => self.comparisons(comparison),
            Node::If(choice) => {
                Kind::If(Box::new([&choice.test, &choice.body, &choice.orelse].map(|part| self.expr(part))))
            }
            Node::Named(named) => {
                let (target, value) = (self.expr(&named.target), self.expr(&named.value));
                return self.assign(here, target, value);
            }
            Node::Lambda(lambda) => Kind::Function(self.lambda(lambda)),
            Node::Await(inner) => return self.expr(&inner.value),
            Node::Yield(given) => Kind::Yield(Box::new(self.maybe(here, given.value.as_deref()))),
            Node::YieldFrom(given) => Kind::Yield(Box::new(spread(here, self.expr(&given.value)))),
        };
        at(here, kind)
    }

    /// Lowers the positional arguments, and then those with a keyword.
    pub(super) fn arguments(&mut self, node: &'a ast::Arguments) -> Vec<Expr> {
        let mut all = Vec::with_capacity(node.len());
        all.extend(node.args.iter().map(|argument| self.expr(argument)));
        all.extend(node.keywords.iter().map(|keyword| {
            let value = Box::new(self.expr(&keyword.value));
            match &keyword.arg {
                Some(key) => at(span(keyword), Kind::Pair(key.as_str().into(), value)),
                None => at(span(keyword), Kind::SpreadKeywords(value)),
            }
        }));
        all
    }

    fn field(&mut self, key: Option<&'a Node>, value: &'a Node) -> Expr {
        let Some(Node::StringLiteral(key)) = key else { return self.entry(key, value) };
        let here = (span(key).start()..span(value).end()).into();
        at(here, Kind::Pair(key.value.to_str().into(), Box::new(self.expr(value))))
    }

    /// Lowers `key: value`, or `**value` if there is no key.
    fn entry(&mut self, key: Option<&'a Node>, value: &'a Node) -> Expr {
        let Some(key) = key else { return spread(span(value), self.expr(value)) };
        let here = (span(key).start()..span(value).end()).into();
        at(here, Kind::Entry(Box::new([self.expr(key), self.expr(value)])))
    }

    fn slice(&mut self, owner: Expr, node: &'a ast::ExprSlice) -> Kind {
        let [start, end, step] =
            [&node.lower, &node.upper, &node.step].map(|part| self.maybe(span(node), part.as_deref()));
        Kind::Slice(Box::new([owner, start, after(step, end)]))
    }

    fn item(&mut self, node: &'a Node) -> Kind {
        Kind::List(vec![self.expr(node)])
    }

    fn comprehension(
        &mut self,
        here: Span,
        clauses: &'a [ast::Comprehension],
        result: impl FnOnce(&mut Self) -> Kind,
    ) -> Kind {
        let mut all =
            Vec::with_capacity(clauses.iter().map(|clause| 1 + clause.ifs.len()).sum::<usize>() + 1);
        for clause in clauses {
            let parts = [self.expr(&clause.target), self.expr(&clause.iter), nothing(span(clause))];
            all.push(at(span(clause), Kind::Loop(Box::new(parts))));
            all.extend(clause.ifs.iter().map(|condition| self.expr(condition)));
        }
        all.push(at(here, result(self)));
        Kind::Comprehension(all)
    }

    /// Lowers a chain of `+` in a loop, because it can have thousands of parts.
    fn sum(&mut self, node: &'a ast::ExprBinOp) -> Kind {
        let links = std::iter::successors(Some(node), |sum| {
            sum.left.as_bin_op_expr().filter(|left| left.op == node.op)
        });
        let (mut operands, mut first) = (Vec::with_capacity(links.clone().count() + 1), &node.left);
        for link in links {
            operands.push(self.expr(&link.right));
            first = &link.left;
        }
        operands.push(self.expr(first));
        operands.reverse();
        Kind::Join(operands)
    }

    fn comparisons(&mut self, node: &'a ast::ExprCompare) -> Kind {
        let (here, mut left) = (span(node), self.expr(&node.left));
        if let ([sign], [right]) = (&*node.ops, &*node.comparators) {
            return comparison(here, *sign, left, self.expr(right));
        }
        let link = |(sign, right): (&CmpOp, &'a Node)| {
            let right = self.expr(right);
            at(here, comparison(here, *sign, std::mem::replace(&mut left, repeat(&right)), right))
        };
        chain(Operator::And, node.ops.iter().zip(&node.comparators).map(link).collect()).kind
    }
}

pub(super) fn arithmetic(sign: ast::Operator, left: Expr, right: Expr) -> Kind {
    let operator = match sign {
        ast::Operator::Add => return Kind::Join(vec![left, right]),
        ast::Operator::Div => Operator::Slash,
        ast::Operator::Mod => Operator::Percent,
        ast::Operator::BitOr => Operator::Bar,
        _ => Operator::Other,
    };
    binary(operator, left, right)
}

fn comparison(here: Span, sign: CmpOp, left: Expr, right: Expr) -> Kind {
    let plain = match sign {
        CmpOp::Eq | CmpOp::Is | CmpOp::NotEq | CmpOp::IsNot => binary(Operator::Equal, left, right),
        CmpOp::Lt | CmpOp::GtE => binary(Operator::Less, left, right),
        CmpOp::Gt | CmpOp::LtE => binary(Operator::Less, right, left),
        CmpOp::In | CmpOp::NotIn => binary(Operator::In, left, right),
    };
    if matches!(sign, CmpOp::Eq | CmpOp::Is | CmpOp::Lt | CmpOp::Gt | CmpOp::In) {
        plain
    } else {
        not(here, plain)
    }
}
