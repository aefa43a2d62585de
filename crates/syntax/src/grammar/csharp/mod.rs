//! Lowers C#. The grammar itself skips preprocessor lines, and reads the first branch of each `#if`.

mod classes;
mod creation;
mod patterns;
mod statements;
mod strings;

use super::build::copy;
use super::lower::{Fault, Lower, State};
use super::node::Node;
use crate::{Expr, Kind, Operator};

#[derive(Default)]
struct CSharp {
    state: State,
    /// What stands before the `?.` or `?[` that is being lowered.
    receiver: Option<Expr>,
    /// The type that a `return` in the current function gives to `new(…)`.
    returns: Option<Expr>,
}

pub fn file(root: Node<'_>) -> (Vec<Expr>, Fault) {
    let (mut csharp, mut all) = (CSharp::default(), Vec::new());
    csharp.declarations(root, &mut all);
    let statements: Vec<_> = root.children("global_statement").map(Node::first).collect();
    if let (Some(first), Some(last)) = (statements.first(), statements.last()) {
        let span = (first.range().start..last.range().end).into();
        let body = Expr { span, kind: Kind::Block(csharp.hoisted(statements.iter().copied())) };
        let main = Expr { span, kind: Kind::Function(Box::new(first.function("main", Vec::new(), body))) };
        all.push(Expr { span, ..first.declare(first.named("main"), main) });
    }
    (all, csharp.state.fault)
}

impl Lower for CSharp {
    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn lower(&mut self, node: Node<'_>) -> Expr {
        match node.kind() {
            "identifier" | "predefined_type" | "this" | "discard" => node.name(),
            "base" => node.named("super"),
            "member_access_expression" | "qualified_name" => {
                let owner = node.field("expression").or(node.field("qualifier"));
                let member = node.member(self.untyped(owner), simple_name(node.field("name")));
                match node.kind() {
                    "qualified_name" => node.generic(member, self.type_arguments(node)),
                    _ => member,
                }
            }
            "invocation_expression" => self.call(node),
            "argument" | "attribute_argument" => match (node.field("name"), self.expr(value_of(node))) {
                (name, value) if name.exists() => node.pair(name.identifier(), value),
                (_, value) => value,
            },
            "string_literal" => node.quoted('"'),
            "character_literal" => node.quoted('\''),
            "verbatim_string_literal" => node.text(node.between('"').replace("\"\"", "\"")),
            "raw_string_literal" | "interpolated_string_expression" => self.string(node),
            "integer_literal" => node.integer(false),
            "real_literal" | "sizeof_expression" => node.at(Kind::Number(None)),
            "boolean_literal" => node.at(Kind::Bool(node.source() == "true")),
            "null_literal" | "default_expression" => node.at(Kind::Null),
            "expression_statement"
            | "parenthesized_expression"
            | "await_expression"
            | "checked_expression"
            | "unsafe_expression"
            | "ref_expression"
            | "typeof_expression"
            | "nullable_type"
            | "pointer_type"
            | "ref_type"
            | "scoped_type"
            | "alias_qualified_name"
            | "when_clause"
            | "finally_clause"
            | "checked_statement"
            | "unsafe_statement"
            | "labeled_statement"
            | "expression_element"
            | "collection_element"
            | "catch_filter_clause" => self.expr(value_of(node)),
            "binary_expression" => self.binary(node),
            "assignment_expression" => self.assign(node),
            "prefix_unary_expression" => {
                node.unary(node.tokens().next().map_or("", Node::kind), self.expr(value_of(node)))
            }
            "postfix_unary_expression" => match self.expr(node.tokens().next().unwrap_or(node.absent())) {
                value if node.has("!") => value,
                counter => node.step(counter),
            },
            "conditional_expression" | "if_statement" => self.conditional(node),
            "cast_expression" => {
                let kind = self.field(node, "type");
                node.cast(self.typed(node.field("value"), &kind), kind)
            }
            "as_expression" => node.cast(self.field(node, "left"), self.field(node, "right")),
            "is_expression" => node.binary(Operator::Is, self.field(node, "left"), self.field(node, "right")),
            "is_pattern_expression" => self.is_pattern(node),
            "switch_expression" => self.switch_expression(node),
            _ => self.access(node),
        }
    }
}

impl CSharp {
    fn access(&mut self, node: Node<'_>) -> Expr {
        match node.kind() {
            "conditional_access_expression" => {
                self.receiver = Some(self.field(node, "condition"));
                self.expr(node.last())
            }
            "member_binding_expression" => {
                let owner = self.receiver.take().unwrap_or_else(|| node.nothing());
                let start = owner.span.start().min(node.range().start);
                let member = node.member(owner, simple_name(node.field("name")));
                Expr { span: (start..node.range().end).into(), ..member }
            }
            "element_binding_expression" => match self.receiver.take() {
                Some(owner) => self.element(node, owner, node),
                None => node.list(self.all(node)),
            },
            "element_access_expression" => {
                let owner = self.field(node, "expression");
                self.element(node, owner, node.field("subscript"))
            }
            "range_expression" => {
                let [start, end] = self.bounds(node);
                node.binary(Operator::Other, start, end)
            }
            "tuple_expression" => node.list(self.every(node.parts().map(value_of))),
            "declaration_expression" => self.expr(node.last()),
            "parenthesized_variable_designation" => node.list(self.all(node)),
            "throw_expression" | "throw_statement" => node.throw(self.expr(node.first())),
            "lambda_expression" | "anonymous_method_expression" => node.of_function(self.function(node, "")),
            "query_expression" => self.query(node),
            "generic_name" => node.generic(node.first().name(), self.type_arguments(node)),
            "array_type" => node.array_of(self.field(node, "type")),
            "tuple_type" => node.list(self.every(node.parts().map(|part| part.field("type")))),
            "spread_element" => node.spread(self.expr(value_of(node))),
            "with_expression" => self.with(node),
            "anonymous_object_creation_expression" => self.anonymous_object(node),
            _ => self.creation(node, &node.nothing()).unwrap_or_else(|| self.statement(node)),
        }
    }

    /// Lowers a callee or an owner, without the type arguments that it ends with.
    fn untyped(&mut self, node: Node<'_>) -> Expr {
        if node.kind() == "generic_name" { node.first().name() } else { self.expr(node) }
    }

    fn type_arguments(&mut self, node: Node<'_>) -> Vec<Expr> {
        self.all(node.field("name").or(node).child("type_argument_list"))
    }

    fn call(&mut self, node: Node<'_>) -> Expr {
        let (function, list) = (node.field("function"), node.field("arguments"));
        if function.source() == "nameof" {
            let named = value_of(list.first());
            return node.text(simple_name(named.field("name").or(named)));
        }
        let callee = self.untyped(function);
        let start = callee.span.start().min(node.range().start);
        let call = node.generic_call(callee, self.type_arguments(function), self.all(list));
        Expr { span: (start..node.range().end).into(), ..call }
    }

    fn assign(&mut self, node: Node<'_>) -> Expr {
        let left = node.field("left");
        let is_declaration = |part: Node<'_>| part.kind() == "declaration_expression";
        if is_declaration(left)
            || (left.kind() == "tuple_expression" && left.parts().map(value_of).any(is_declaration))
        {
            return node.declare(self.expr(left), self.field(node, "right"));
        }
        self.assignment(node)
    }

    fn element(&mut self, node: Node<'_>, owner: Expr, keys: Node<'_>) -> Expr {
        let range = value_of(keys.first());
        if range.kind() != "range_expression" {
            return node.index(owner, keys.one_or_list(self.all(keys)));
        }
        let [start, end] = self.bounds(range);
        node.at(Kind::Slice(Box::new([owner, start, end])))
    }

    fn bounds(&mut self, range: Node<'_>) -> [Expr; 2] {
        let (first, second) = (self.expr(range.first()), self.expr(range.part(1)));
        if range.source().starts_with("..") { [second, first] } else { [first, second] }
    }

    /// Lowers a LINQ query to a comprehension of what it selects last.
    fn query(&mut self, node: Node<'_>) -> Expr {
        let (mut parts, mut item) = (Vec::new(), node.nothing());
        for clause in node.parts() {
            let (name, value) =
                (clause.field("name").name(), clause.others().next().unwrap_or(clause.absent()));
            match clause.kind() {
                "from_clause" | "join_clause" => {
                    parts.push(clause.each(name, self.expr(value), clause.nothing()))
                }
                "let_clause" => {
                    parts.push(clause.each(name, clause.list(vec![self.expr(value)]), clause.nothing()));
                }
                "where_clause" => parts.push(self.expr(value)),
                "select_clause" | "group_clause" => item = self.expr(value),
                "identifier" => {
                    let selected = std::mem::replace(&mut item, clause.nothing());
                    parts.push(clause.each(clause.name(), clause.list(vec![selected]), clause.nothing()));
                }
                _ => {}
            }
        }
        parts.push(node.list(vec![item]));
        node.at(Kind::Comprehension(parts))
    }

    /// Lowers the result of the current function.
    fn result(&mut self, node: Node<'_>) -> Expr {
        let kind = self.returns.as_ref().map_or_else(|| node.nothing(), copy);
        self.typed(node, &kind)
    }
}

/// Returns the last child that is an expression. The grammar gives `this` and `base` no name.
fn value_of(node: Node<'_>) -> Node<'_> {
    node.tokens().filter(|token| is_value(*token)).last().unwrap_or(node.absent())
}

fn is_value(token: Node<'_>) -> bool {
    token.is_named() || matches!(token.kind(), "this" | "base")
}

/// Returns a name without its type arguments.
fn simple_name(node: Node<'_>) -> &str {
    if node.kind() == "generic_name" { node.first().identifier() } else { node.identifier() }
}
