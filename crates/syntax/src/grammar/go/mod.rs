//! Lowers Go. Several values become a list, a struct becomes a class, and a pointer becomes its target.

mod declarations;
mod statements;

use std::collections::HashSet;

use compact_str::CompactString;

use super::build::copy;
use super::lower::{Fault, Lower, State};
use super::node::Node;
use crate::{Expr, Kind};

#[derive(Default)]
struct Go {
    state: State,
    /// The named results of the current function.
    results: Vec<Expr>,
    /// The imports, types and variables of the file. They tell `f[T](a)` from `table[key](a)`.
    imports: HashSet<CompactString>,
    types: HashSet<CompactString>,
    variables: HashSet<CompactString>,
}

pub fn file(root: Node<'_>) -> (Vec<Expr>, Fault) {
    let types = root.children("type_declaration").flat_map(Node::parts);
    let mut go = Go { types: types.map(|spec| spec.word("name").into()).collect(), ..Go::default() };
    (go.statements(root.parts()), go.state.fault)
}

impl Lower for Go {
    fn state(&mut self) -> &mut State {
        &mut self.state
    }

    fn lower(&mut self, node: Node<'_>) -> Expr {
        match node.kind() {
            "identifier" | "field_identifier" | "type_identifier" | "package_identifier" => node.name(),
            "selector_expression" => node.member(self.field(node, "operand"), node.word("field")),
            "qualified_type" => node.member(node.field("package").name(), node.word("name")),
            "call_expression" => self.call(node),
            "interpreted_string_literal" => node.quoted('"'),
            "raw_string_literal" => node.text(node.between('`')),
            "rune_literal" => node.quoted('\''),
            "int_literal" => node.integer(true),
            "float_literal" | "imaginary_literal" | "iota" => node.at(Kind::Number(None)),
            "true" | "false" => node.at(Kind::Bool(node.kind() == "true")),
            "nil" => node.at(Kind::Null),
            "expression_list" => node.one_or_list(self.all(node)),
            "expression_statement"
            | "parenthesized_expression"
            | "parenthesized_type"
            | "pointer_type"
            | "negated_type"
            | "type_elem"
            | "type_instantiation_expression" => self.expr(node.first()),
            // The code after such a call runs however the call ends.
            "go_statement" | "defer_statement" => {
                node.attempt(vec![self.expr(node.first()), node.block(Vec::new())], node.nothing())
            }
            "binary_expression" => self.binary(node),
            "unary_expression" => match (node.word("operator"), self.field(node, "operand")) {
                ("<-", channel) => node.index(channel, node.nothing()),
                (sign, value) => node.unary(sign, value),
            },
            "index_expression" => node.index(self.field(node, "operand"), self.field(node, "index")),
            "slice_expression" => {
                node.at(Kind::Slice(Box::new(["operand", "start", "end"].map(|name| self.field(node, name)))))
            }
            "type_assertion_expression" => node.cast(self.field(node, "operand"), self.field(node, "type")),
            "type_conversion_expression" => self.conversion(node),
            "variadic_argument" => node.spread(self.expr(node.first())),
            "composite_literal" => {
                let kind = self.field(node, "type");
                self.literal(node, node.field("body"), kind)
            }
            "func_literal" => node.of_function(self.function(node)),
            "slice_type" | "array_type" | "implicit_length_array_type" | "channel_type" => {
                node.array_of(self.expr(node.last()))
            }
            "map_type" => node.index(node.named("Map"), self.field(node, "value")),
            "generic_type" => node.generic(self.field(node, "type"), self.all(node.field("type_arguments"))),
            "function_type" => node.named("func"),
            "interface_type" => node.named("any"),
            "struct_type" => node.of_class(self.structure(node, "")),
            _ => self.statement(node),
        }
    }
}

impl Go {
    fn call(&mut self, node: Node<'_>) -> Expr {
        let (callee, types) = (self.field(node, "function"), self.all(node.field("type_arguments")));
        let mut arguments = self.all(node.field("arguments"));
        let package = callee.owner().and_then(Expr::name).unwrap_or_default();
        match (package, callee.name().unwrap_or(callee.last_name())) {
            ("os", "Exit") | ("log", "Fatal" | "Fatalf" | "Fatalln" | "Panic" | "Panicf" | "Panicln") => {
                return node.throw(node.call(callee, arguments));
            }
            _ => {}
        }
        match callee.name().unwrap_or_default() {
            "panic" => node.throw(node.one_or_list(arguments)),
            "string" | "any" if arguments.len() == 1 => arguments.remove(0),
            name if is_number_type(name) && arguments.len() == 1 => node.cast(arguments.remove(0), callee),
            "new" if arguments.len() == 1 => match arguments.remove(0) {
                kind if self.is_type(&kind) => node.record(kind, Vec::new()),
                value => value,
            },
            "make" if !arguments.is_empty() => match arguments.swap_remove(0) {
                kind if kind.owner_name() == "Array" => node.list(Vec::new()),
                kind if kind.owner_name() == "Map" => node.record(node.nothing(), Vec::new()),
                kind => node.record(kind, Vec::new()),
            },
            _ => self.instantiated_call(node, node.generic(callee, types), arguments),
        }
    }

    /// Lowers a call whose callee may end with brackets, which hold either type arguments or a key.
    fn instantiated_call(&self, node: Node<'_>, callee: Expr, arguments: Vec<Expr>) -> Expr {
        match callee.kind {
            Kind::Index(sides) if self.is_global(&sides[0]) && self.is_type(&sides[1]) => {
                let [function, kind] = *sides;
                let call = node.call(function, arguments);
                if matches!(kind.kind, Kind::List(_)) { call } else { node.cast(call, kind) }
            }
            _ => node.call(callee, arguments),
        }
    }

    /// Returns whether `expr` may name a function or a type of some package.
    fn is_global(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Name(name) => self.types.contains(name) || !self.variables.contains(name),
            Kind::Member(package, _) => package
                .name()
                .is_some_and(|name| self.imports.contains(name) || !self.variables.contains(name)),
            _ => false,
        }
    }

    fn is_type(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::List(_) | Kind::Class(_) => true,
            Kind::Index(sides) => self.is_global(&sides[0]),
            _ => self.is_global(expr),
        }
    }

    fn conversion(&mut self, node: Node<'_>) -> Expr {
        let (kind, value) = (self.field(node, "type"), self.field(node, "operand"));
        match node.field("type") {
            written if written.kind() == "generic_type" => self.instantiated_call(node, kind, vec![value]),
            written if matches!(written.source(), "[]byte" | "[]rune" | "interface{}") => value,
            _ => node.cast(value, kind),
        }
    }

    /// Lowers a composite literal. `kind` is `Nothing` if its type is elided and unknown.
    fn literal(&mut self, node: Node<'_>, body: Node<'_>, kind: Expr) -> Expr {
        let unknown = node.nothing();
        let (shape, item) = match &kind.kind {
            Kind::Index(sides) if matches!(sides[0].name(), Some("Array" | "Map")) => {
                (sides[0].last_name(), &sides[1])
            }
            _ => ("", &unknown),
        };
        let mut fields = Vec::new();
        for part in body.parts() {
            if part.kind() != "keyed_element" {
                fields.push(self.element(part, item));
                continue;
            }
            let (key, value) = (self.element(part.first(), &unknown), self.element(part.last(), item));
            fields.push(match (shape, key.name()) {
                ("Array", _) => value,
                ("", Some(name)) => part.pair(name, value),
                _ => part.keyed(key, value),
            });
        }
        match shape {
            "Array" => node.list(fields),
            "Map" => node.record(unknown, fields),
            _ if kind.is_nothing() && !body.has("keyed_element") => node.list(fields),
            _ => node.record(kind, fields),
        }
    }

    fn element(&mut self, node: Node<'_>, kind: &Expr) -> Expr {
        match node.first() {
            body if body.kind() == "literal_value" => {
                self.deeper(body, |go| go.literal(body, body, copy(kind)))
            }
            value => self.expr(value),
        }
    }

    /// Lowers the names that a declaration introduces, and remembers that they are variables.
    fn variables<'t>(&mut self, names: impl Iterator<Item = Node<'t>>) -> Vec<Expr> {
        let names = self.every(names);
        self.variables.extend(names.iter().filter_map(Expr::name).map(CompactString::from));
        names
    }
}

fn is_number_type(name: &str) -> bool {
    let stem = name.trim_end_matches(|digit: char| digit.is_ascii_digit());
    matches!(stem, "int" | "uint" | "float") || matches!(name, "byte" | "rune" | "uintptr")
}
