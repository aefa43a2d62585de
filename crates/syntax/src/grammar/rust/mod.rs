//! Lowers Rust. `Some(x)` and `Ok(x)` become `x`, `None` and `Err(e)` become `Null`, and references vanish.

mod control;
mod format;
mod items;
mod macros;
mod patterns;
mod tokens;

use compact_str::CompactString;

use super::build::bare;
use super::lower::{Fault, Lower, State};
use super::node::Node;
use super::reader::Reader;
use crate::{Expr, Function, Kind, Operator};

struct Rust {
    state: State,
    /// Parses the arguments of macros.
    reader: Reader,
    /// How many macro arguments around this point were parsed again.
    fragments: usize,
    /// What `Self` stands for.
    owner: CompactString,
}

pub fn file(root: Node<'_>, reader: Reader) -> (Vec<Expr>, Fault) {
    let mut rust = Rust { state: State::default(), reader, fragments: 0, owner: "Self".into() };
    let mut all = Vec::new();
    rust.items(root, &mut all);
    (all, rust.state.fault)
}

impl Lower for Rust {
    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn lower(&mut self, node: Node<'_>) -> Expr {
        match node.kind() {
            "identifier" | "type_identifier" | "primitive_type" => self.word(node),
            "self" => node.named("this"),
            "crate" | "super" => node.import(node.source()),
            "scoped_identifier" | "scoped_type_identifier" => self.path(node),
            "field_expression" => node.member(self.field(node, "value"), node.field("field").identifier()),
            "call_expression" => self.call(node),
            "string_literal" => node.quoted('"'),
            "raw_string_literal" => node.text(node.between('"')),
            "char_literal" => node.quoted('\''),
            "integer_literal" => node.integer(false),
            "float_literal" => node.at(Kind::Number(None)),
            "negative_literal" => node.unary("-", self.expr(node.first())),
            "boolean_literal" => node.at(Kind::Bool(node.source() == "true")),
            "expression_statement"
            | "parenthesized_expression"
            | "await_expression"
            | "else_clause"
            | "async_block"
            | "unsafe_block"
            | "const_block"
            | "try_block"
            | "gen_block"
            | "bracketed_type"
            | "qualified_type"
            | "bounded_type"
            | "generic_function" => self.expr(node.first()),
            "reference_expression"
            | "reference_type"
            | "pointer_type"
            | "dynamic_type"
            | "abstract_type"
            | "higher_ranked_trait_bound"
            | "type_binding" => self.expr(node.last()),
            "try_expression" => node.at(Kind::Unwrap(Box::new(self.expr(node.first())))),
            "unary_expression" => node.unary(node.source().get(..1).unwrap_or(""), self.expr(node.first())),
            "binary_expression" => self.binary(node),
            "assignment_expression" | "compound_assignment_expr" => self.assignment(node),
            "type_cast_expression" => node.cast(self.field(node, "value"), self.field(node, "type")),
            "index_expression" => self.index(node),
            "range_expression" => {
                let [start, end] = self.bounds(node);
                node.binary(Operator::Other, start, end)
            }
            "array_expression" | "tuple_expression" | "unit_expression" | "tuple_type" | "unit_type" => {
                node.list(self.values(node))
            }
            "struct_expression" => self.structure(node),
            "closure_expression" => self.closure(node),
            "macro_invocation" => self.invocation(node),
            "generic_type" | "generic_type_with_turbofish" => {
                node.generic(self.field(node, "type"), self.type_arguments(node))
            }
            "array_type" => node.array_of(self.field(node, "element")),
            "function_type" => node.named("Fn"),
            _ => self.control(node),
        }
    }
}

impl Rust {
    fn word(&self, node: Node<'_>) -> Expr {
        match node.identifier() {
            "None" => node.at(Kind::Null),
            "Self" => node.named(&self.owner),
            name => node.named(name),
        }
    }

    fn path(&mut self, node: Node<'_>) -> Expr {
        let (written, name) = (node.field("path"), node.field("name"));
        let owner = match written.kind() {
            "" => return self.expr(name),
            "self" => written.import("self"),
            _ => bare(self.expr(written)),
        };
        match (&owner.kind, name.identifier()) {
            (Kind::Import(module), "super") => node.import(&format!("{module}::super")),
            (_, "None") if owner.last_name() == "Option" => node.at(Kind::Null),
            (_, name) => node.member(owner, name),
        }
    }

    /// Lowers arguments or items, without their attributes and the length of an array.
    fn values(&mut self, node: Node<'_>) -> Vec<Expr> {
        self.every(node.others().filter(|part| part.kind() != "attribute_item"))
    }

    fn type_arguments(&mut self, node: Node<'_>) -> Vec<Expr> {
        let all = node.field("type_arguments").parts();
        self.every(all.filter(|part| !matches!(part.kind(), "lifetime" | "trait_bounds")))
    }

    fn call(&mut self, node: Node<'_>) -> Expr {
        let function = node.field("function");
        let (callee, mut types) = (self.expr(function), self.type_arguments(function));
        let mut arguments = self.values(node.field("arguments"));
        let is_standard =
            callee.name().is_some() || matches!(callee.owner_name(), "Option" | "Result" | "anyhow");
        match callee.last_name() {
            "Some" | "Ok" if is_standard && arguments.len() == 1 => arguments.remove(0),
            "Err" if is_standard && arguments.len() == 1 => {
                node.sequence(vec![arguments.remove(0), node.at(Kind::Null)])
            }
            _ => {
                types.retain(|kind| kind.name() != Some("_"));
                node.generic_call(callee, types, arguments)
            }
        }
    }

    fn index(&mut self, node: Node<'_>) -> Expr {
        let (owner, key) = (self.expr(node.first()), node.part(1));
        if key.kind() != "range_expression" {
            return node.index(owner, self.expr(key));
        }
        let [start, end] = self.bounds(key);
        node.at(Kind::Slice(Box::new([owner, start, end])))
    }

    fn bounds(&mut self, range: Node<'_>) -> [Expr; 2] {
        let (first, second) = (self.expr(range.first()), self.expr(range.part(1)));
        if range.source().starts_with("..") { [second, first] } else { [first, second] }
    }

    fn structure(&mut self, node: Node<'_>) -> Expr {
        let kind = bare(self.field(node, "name"));
        let mut fields = Vec::new();
        for part in node.field("body").parts() {
            let value = self.expr(part.last());
            fields.push(match part.kind() {
                "base_field_initializer" => part.spread(value),
                _ => part.pair(part.field("field").or(part.last()).identifier(), value),
            });
        }
        // The base comes first, because the written fields replace its own.
        if fields.last().is_some_and(|last| matches!(last.kind, Kind::Spread(_))) {
            fields.rotate_right(1);
        }
        node.record(kind, fields)
    }

    fn closure(&mut self, node: Node<'_>) -> Expr {
        let (parameters, returns) =
            (self.parameters(node.field("parameters")), self.field(node, "return_type"));
        node.of_function(Function { returns, ..node.function("", parameters, self.body(node)) })
    }
}
