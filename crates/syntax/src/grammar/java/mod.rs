//! Lowers Java.

mod classes;
mod statements;

use super::build::bare;
use super::literals::{dedented, indent_of, unescaped};
use super::lower::{Fault, Lower, State};
use super::node::Node;
use crate::{Class, Expr, Form, Kind};

#[derive(Default)]
struct Java {
    state: State,
}

pub fn file(root: Node<'_>) -> (Vec<Expr>, Fault) {
    let mut java = Java::default();
    (java.statements(root.parts()), java.state.fault)
}

impl Lower for Java {
    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn lower(&mut self, node: Node<'_>) -> Expr {
        match node.kind() {
            "type_identifier" if node.source() == "var" => node.nothing(),
            // The repair of a record pattern turns a qualified name into one identifier.
            "identifier" | "type_identifier" if node.source().contains('.') => {
                let (owner, name) = node.source().rsplit_once('.').unwrap_or_default();
                node.member(node.named(owner.rsplit('.').next().unwrap_or(owner)), name)
            }
            "identifier"
            | "type_identifier"
            | "this"
            | "super"
            | "underscore_pattern"
            | "integral_type"
            | "floating_point_type"
            | "boolean_type"
            | "void_type" => node.name(),
            "field_access" if node.word("field") == "this" => node.named("this"),
            "field_access" | "scoped_identifier" | "scoped_type_identifier" => {
                node.member(self.owner(node.first()), node.last().source())
            }
            "method_invocation" => self.call(node),
            "string_literal" if node.source().starts_with("\"\"\"") => text_block(node),
            "string_literal" => node.quoted('"'),
            "character_literal" => node.quoted('\''),
            "decimal_integer_literal"
            | "hex_integer_literal"
            | "octal_integer_literal"
            | "binary_integer_literal" => node.integer(true),
            "decimal_floating_point_literal" | "hex_floating_point_literal" => node.at(Kind::Number(None)),
            "true" | "false" => node.at(Kind::Bool(node.kind() == "true")),
            "null_literal" => node.at(Kind::Null),
            "expression_statement"
            | "parenthesized_expression"
            | "class_literal"
            | "annotated_type"
            | "wildcard"
            | "guard"
            | "superclass"
            | "finally_clause"
            | "static_initializer" => self.expr(node.last()),
            "binary_expression" => self.binary(node),
            "assignment_expression" => self.assignment(node),
            "unary_expression" => node.unary(node.word("operator"), self.field(node, "operand")),
            "update_expression" => node.step(self.expr(node.first())),
            "ternary_expression" | "if_statement" => self.conditional(node),
            "cast_expression" => node.cast(self.field(node, "value"), self.field(node, "type")),
            "instanceof_expression" => self.instance_test(node),
            "array_access" => node.index(self.field(node, "array"), self.field(node, "index")),
            "array_creation_expression" => node.list(self.all(node.field("value"))),
            "array_initializer" | "element_value_array_initializer" => node.list(self.all(node)),
            "object_creation_expression" => {
                let (kind, arguments) = (self.field(node, "type"), self.all(node.field("arguments")));
                self.creation(node, kind, arguments)
            }
            "method_reference" if node.has("new") => self.owner(node.first()),
            "method_reference" => node.member(self.owner(node.first()), node.last().source()),
            "lambda_expression" => self.lambda(node),
            "generic_type" => node.generic(self.expr(node.first()), self.all(node.child("type_arguments"))),
            "array_type" => node.array_of(self.field(node, "element")),
            "marker_annotation" => self.field(node, "name"),
            "annotation" => node.call(self.field(node, "name"), self.all(node.field("arguments"))),
            "element_value_pair" => node.pair(node.word("key"), self.field(node, "value")),
            _ => self.statement(node),
        }
    }
}

impl Java {
    /// Lowers what stands before a `.` or a `::`. A type loses its type arguments.
    fn owner(&mut self, node: Node<'_>) -> Expr {
        self.expr(if node.kind() == "generic_type" { node.first() } else { node })
    }

    fn call(&mut self, node: Node<'_>) -> Expr {
        let (object, name) = (node.child("super").or(node.field("object")), node.field("name"));
        let callee = match object.exists() {
            true => Expr {
                span: (node.range().start..name.range().end).into(),
                kind: Kind::Member(Box::new(self.expr(object)), name.source().into()),
            },
            false if matches!(name.source(), "super" | "this") => name.member(name.name(), "constructor"),
            false => name.name(),
        };
        let types = self.all(node.field("type_arguments"));
        node.generic_call(callee, types, self.all(node.field("arguments")))
    }

    /// Lowers the creation of an object, whose class may be anonymous.
    fn creation(&mut self, node: Node<'_>, kind: Expr, arguments: Vec<Expr>) -> Expr {
        let body = node.child("class_body");
        if !body.exists() {
            return node.call(bare(kind), arguments);
        }
        let class = Class { bases: vec![kind], ..body.class("", Form::Plain, self.members(body)) };
        node.call(body.of_class(class), arguments)
    }

    fn lambda(&mut self, node: Node<'_>) -> Expr {
        let (list, written) = (node.field("parameters"), node.field("body"));
        let parameters = match list.kind() {
            "identifier" => vec![list.slot(list.name(), list.nothing(), list.nothing())],
            _ => self.parameters(list),
        };
        let body = self.expr(written);
        let body = if written.kind() == "block" { body } else { written.returning(body) };
        node.of_function(node.function("", parameters, body))
    }
}

/// Lowers a text block, without its first line and the indentation that all other lines share.
fn text_block(node: Node<'_>) -> Expr {
    let inside = node.source().get(3..).and_then(|rest| rest.strip_suffix("\"\"\"")).unwrap_or_default();
    let last = inside.rsplit('\n').next();
    let lines = inside.split('\n').skip(1).filter(|line| !line.trim().is_empty());
    let text = dedented(inside, lines.chain(last).map(indent_of).min().unwrap_or(0));
    node.text(unescaped(text.split_once('\n').map_or("", |(_, rest)| rest)))
}
