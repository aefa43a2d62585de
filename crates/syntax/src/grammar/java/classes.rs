//! Lowers the imports, classes and methods of Java.

use super::Java;
use super::statements::declared_type;
use crate::grammar::build::{doc_decorator, into_field, slot_name};
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Class, Expr, Form, Function, Receiver, Slot};

/// The most names that follow the package in an import.
const MAX_INNER_NAMES: usize = 16;

/// The longest name of an enum that each of its constants repeats.
const MAX_NAME: usize = 512;

impl Java {
    pub(super) fn declaration(&mut self, node: Node<'_>) -> Expr {
        match node.kind() {
            "import_declaration" if node.first().source().starts_with("module ") => node.nothing(),
            "import_declaration" => import(node),
            "method_declaration" => {
                node.declare_function(Function { receiver: Receiver::None, ..self.function(node) })
            }
            _ => self.class(node).map_or_else(|| node.nothing(), |class| node.declare_class(class)),
        }
    }

    /// Returns `None` if `node` declares no class.
    fn class(&mut self, node: Node<'_>) -> Option<Class> {
        let form = match node.kind() {
            "class_declaration" | "record_declaration" => Form::Plain,
            "interface_declaration" | "annotation_type_declaration" => Form::Interface,
            "enum_declaration" => Form::Enum,
            _ => return None,
        };
        let (name, body) = (node.field("name"), node.field("body"));
        let interfaces = node.field("interfaces").or(node.child("extends_interfaces")).first();
        let bases = self.every(node.fields("superclass").chain(interfaces.parts()));
        let mut members = self.members(body.child("enum_body_declarations").or(body));
        match node.kind() {
            "record_declaration" => self.add_components(node, &mut members),
            "enum_declaration" => {
                members.splice(..0, body.children("enum_constant").map(|one| self.constant(one, name)));
            }
            _ => {}
        }
        let (decorators, doc) = (self.annotations(node), node.doc());
        Some(Class { bases, decorators, doc, ..node.class(name.source(), form, members) })
    }

    /// Adds the fields of a record, and its constructor unless that is written in full.
    fn add_components(&mut self, record: Node<'_>, members: &mut Vec<Slot>) {
        let list = record.field("parameters");
        let fields = self.parameters(list);
        let is_written = members.iter().filter_map(|member| member.value.function()).any(|function| {
            let names = function.parameters.iter().map(slot_name);
            function.name == "constructor" && names.eq(fields.iter().map(slot_name))
        });
        if !is_written {
            let compact = record.field("body").child("compact_constructor_declaration").field("body");
            let checks = self.nested(list, 2, |java| java.statements(compact.parts()));
            members.insert(0, compact.or(list).constructor_of(&fields, checks.unwrap_or_default()));
        }
        members.splice(..0, fields.into_iter().map(into_field));
    }

    fn constant(&mut self, node: Node<'_>, owner: Node<'_>) -> Slot {
        let (name, list) = (node.field("name"), node.field("arguments"));
        let value = if list.exists() || node.field("body").exists() {
            let (kind, arguments) =
                (node.named(owner.source().get(..MAX_NAME).unwrap_or(owner.source())), self.all(list));
            self.creation(node, kind, arguments)
        } else {
            name.text(name.source())
        };
        let decorators = self.field_decorators(node);
        Slot { decorators, is_static: true, ..node.slot(name.name(), node.nothing(), value) }
    }

    pub(super) fn members(&mut self, body: Node<'_>) -> Vec<Slot> {
        let mut all = Vec::new();
        self.nested(body, 2, |java| body.parts().for_each(|node| java.member(node, &mut all)));
        all
    }

    fn member(&mut self, node: Node<'_>, all: &mut Vec<Slot>) {
        match node.kind() {
            "method_declaration" | "constructor_declaration" => all.push(node.method(self.function(node))),
            "field_declaration" | "constant_declaration" => {
                let is_static = node.kind() == "constant_declaration" || is_static(node);
                let (kind, mut decorators) = (self.field(node, "type"), self.field_decorators(node));
                for one in node.fields("declarator") {
                    let value = self.field(one, "value");
                    let slot = one.slot(one.field("name").name(), declared_type(one, &kind), value);
                    all.push(Slot { decorators: std::mem::take(&mut decorators), is_static, ..slot });
                }
            }
            "static_initializer" | "block" => {
                let slot = node.slot(node.nothing(), node.nothing(), self.expr(node));
                all.push(Slot { is_static: node.kind() != "block", ..slot });
            }
            _ => all.extend(self.class(node).map(|class| node.inner_class(class))),
        }
    }

    fn function(&mut self, node: Node<'_>) -> Function {
        let name = if node.kind() == "constructor_declaration" { "constructor" } else { node.word("name") };
        let receiver = if is_static(node) { Receiver::Class } else { Receiver::Object };
        let (decorators, returns) = (self.annotations(node), self.field(node, "type"));
        let function =
            node.function(name, self.parameters(node.field("parameters")), self.field(node, "body"));
        Function { receiver, returns, decorators, doc: node.doc(), ..function }
    }

    pub(super) fn parameters(&mut self, list: Node<'_>) -> Vec<Slot> {
        let parameter = |one: Node<'_>| {
            let (target, kind) = match one.kind() {
                "receiver_parameter" => return None,
                "identifier" => (one.name(), one.nothing()),
                "spread_parameter" => {
                    let kind = self.expr(one.part(usize::from(one.has("modifiers"))));
                    (one.spread(one.last().field("name").name()), one.array_of(kind))
                }
                _ => (one.field("name").name(), declared_type(one, &self.field(one, "type"))),
            };
            Some(Slot { decorators: self.annotations(one), ..one.slot(target, kind, one.nothing()) })
        };
        list.parts().filter_map(parameter).collect()
    }

    fn annotations(&mut self, node: Node<'_>) -> Vec<Expr> {
        self.all(node.child("modifiers"))
    }

    fn field_decorators(&mut self, node: Node<'_>) -> Vec<Expr> {
        self.annotations(node).into_iter().chain(doc_decorator(node.doc())).collect()
    }
}

fn is_static(node: Node<'_>) -> bool {
    node.child("modifiers").has("static")
}

/// Lowers an import. By convention, its package ends before the first name with a capital.
fn import(node: Node<'_>) -> Expr {
    let steps: Vec<_> = node.first().source().split('.').map(str::trim).collect();
    let (is_wild, is_static) = (node.has("asterisk"), node.has("static"));
    let first_class = match steps.iter().position(|step| step.starts_with(char::is_uppercase)) {
        Some(position) => position,
        None if is_wild && !is_static => return node.nothing(),
        None => steps.len().saturating_sub(if is_static && !is_wild { 2 } else { 1 }),
    };
    let (package, names) = steps.split_at(first_class.max(steps.len().saturating_sub(MAX_INNER_NAMES)));
    let value = names.iter().fold(node.import(&package.join(".")), |owner, name| node.member(owner, name));
    if is_wild { node.spread(value) } else { node.declare(node.named(value.last_name()), value) }
}
