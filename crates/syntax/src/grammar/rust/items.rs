//! Lowers the imports, functions, types and constants of Rust.

use super::Rust;
use super::patterns::items;
use crate::grammar::build::{bare, doc_decorator};
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Class, Expr, Form, Function, Kind, Receiver, Slot};

/// The longest path or type name that is repeated wherever it is implied.
const MAX_PATH: usize = 512;

impl Rust {
    pub(super) fn items(&mut self, list: Node<'_>, all: &mut Vec<Expr>) {
        self.nested(list, 1, |rust| {
            attributed(list).for_each(|(item, attributes)| rust.item(item, &attributes, all));
        });
    }

    pub(super) fn item(&mut self, node: Node<'_>, attributes: &[Node<'_>], all: &mut Vec<Expr>) {
        let name = node.field("name");
        match node.kind() {
            "use_declaration" => self.import(node.field("argument"), "", all),
            "extern_crate_declaration" => {
                all.push(node.declare(node.field("alias").or(name).name(), node.import(name.source())));
            }
            "function_item" | "function_signature_item" => {
                all.push(node.declare_function(self.function(node, attributes)));
            }
            "const_item" | "static_item" => {
                all.push(node.declare_typed(
                    name.name(),
                    self.field(node, "type"),
                    self.field(node, "value"),
                ));
            }
            "type_item" => all.push(node.declare(name.name(), self.field(node, "type"))),
            "struct_item" | "union_item" | "enum_item" | "trait_item" | "impl_item" => {
                let class = self.class(node);
                let (decorators, doc) = (self.decorators(attributes), doc(node, attributes));
                all.push(node.declare_class(Class { decorators, doc, ..class }));
            }
            "mod_item" | "foreign_mod_item" => self.items(node.field("body"), all),
            "expression_statement" | "ERROR" => self.items(node, all),
            "macro_invocation" => self.macro_items(node.last(), all),
            _ => {}
        }
    }

    /// Lowers a part of a `use`. `prefix` is the path before the braces that hold it.
    fn import(&mut self, node: Node<'_>, prefix: &str, all: &mut Vec<Expr>) {
        let written = match node.kind() {
            "use_list" => node.absent(),
            "use_wildcard" => node.first(),
            "scoped_use_list" | "use_as_clause" => node.field("path"),
            _ => node,
        };
        let steps = prefix.split("::").chain(written.source().split("::"));
        let steps = steps.map(|step| step.trim().trim_start_matches("r#")).filter(|step| !step.is_empty());
        let mut steps: Vec<_> = steps.collect();
        if steps.len() > 1 {
            steps.pop_if(|last| *last == "self");
        }
        let path = steps.join("::");
        match node.kind() {
            _ if path.len() > MAX_PATH => {}
            "use_list" | "scoped_use_list" => {
                let list = node.field("list").or(node);
                self.nested(node, 1, |rust| list.parts().for_each(|part| rust.import(part, &path, all)));
            }
            "use_wildcard" => all.push(node.spread(node.import(&path))),
            _ => {
                let (name, value) = match path.rsplit_once("::") {
                    Some((module, name)) => (name, node.member(node.import(module), name)),
                    None => (&*path, node.import(&path)),
                };
                let alias = node.field("alias");
                all.push(node.declare(if alias.exists() { alias.name() } else { node.named(name) }, value));
            }
        }
    }

    fn class(&mut self, node: Node<'_>) -> Class {
        let (body, mut name) = (node.field("body"), node.field("name").name());
        if node.kind() == "impl_item" {
            name = bare(self.field(node, "type"));
        }
        let name = Some(name.last_name()).filter(|name| name.len() <= MAX_PATH).unwrap_or_default();
        let outer = std::mem::replace(&mut self.owner, name.into());
        let bounds = node.field("bounds").parts().filter(|bound| bound.kind() != "lifetime");
        let bases = self.every(node.fields("trait").chain(bounds));
        let form = match node.kind() {
            "impl_item" => Form::Addition,
            "trait_item" => Form::Interface,
            "enum_item" if !body.parts().any(|variant| variant.field("body").exists()) => Form::Enum,
            _ => Form::Plain,
        };
        let parts = attributed(body).enumerate();
        let members =
            parts.filter_map(|(position, (part, attributes))| self.member(part, position, &attributes));
        let class = Class { bases, ..node.class(name, form, members.collect()) };
        self.owner = outer;
        class
    }

    fn member(&mut self, node: Node<'_>, position: usize, attributes: &[Node<'_>]) -> Option<Slot> {
        let name = node.field("name");
        let mut slot = match node.kind() {
            "function_item" | "function_signature_item" => {
                return Some(node.method(self.function(node, attributes)));
            }
            _ if node.role() == "type" => {
                node.slot(node.named(&position.to_string()), self.expr(node), node.nothing())
            }
            "field_declaration" => node.slot(name.name(), self.field(node, "type"), node.nothing()),
            "const_item" => {
                let slot = node.slot(name.name(), self.field(node, "type"), self.field(node, "value"));
                Slot { is_static: true, ..slot }
            }
            "enum_variant" => {
                let body = node.field("body");
                let kind = self.expr(body.field("type").or(body.child("field_declaration").field("type")));
                let value = if body.exists() { node.nothing() } else { name.text(name.identifier()) };
                Slot { is_static: !body.exists(), ..node.slot(name.name(), kind, value) }
            }
            _ => return None,
        };
        slot.decorators = self.decorators(attributes);
        slot.decorators.extend(doc_decorator(doc(node, attributes)));
        Some(slot)
    }

    fn function(&mut self, node: Node<'_>, attributes: &[Node<'_>]) -> Function {
        let list = node.field("parameters");
        let receiver = if list.parts().any(is_receiver) { Receiver::Object } else { Receiver::None };
        let (decorators, doc) = (self.decorators(attributes), doc(node, attributes));
        let (parameters, returns) = (self.parameters(list), self.field(node, "return_type"));
        let function = node.function(node.field("name").identifier(), parameters, self.body(node));
        Function { receiver, returns, decorators, doc, ..function }
    }

    pub(super) fn parameters(&mut self, list: Node<'_>) -> Vec<Slot> {
        let (mut slots, mut attributes) = (Vec::new(), Vec::new());
        for one in items(list).filter(|one| !is_receiver(*one)) {
            if one.kind() == "attribute_item" {
                attributes.push(one);
                continue;
            }
            let target = self.target(one.field("pattern").or(one));
            let kind = if one.kind() == "parameter" { self.field(one, "type") } else { one.nothing() };
            let decorators = self.decorators(&attributes);
            slots.push(Slot { decorators, ..one.slot(target, kind, one.nothing()) });
            attributes.clear();
        }
        slots
    }

    fn decorators(&mut self, attributes: &[Node<'_>]) -> Vec<Expr> {
        let mut all = Vec::new();
        for attribute in attributes.iter().map(|item| item.first()) {
            let (name, value) = (self.expr(attribute.first()), attribute.field("value"));
            let list = attribute.field("arguments");
            if value.exists() {
                all.push(attribute.call(name, vec![self.expr(value)]));
            } else if !list.exists() {
                all.push(name);
            } else if name.name() == Some("cfg_attr") {
                let wrapped = self.settings(list).into_iter().skip(1);
                all.extend(wrapped.filter(|one| !matches!(one.kind, Kind::Pair(..))));
            } else {
                all.push(attribute.call(name, self.settings(list)));
            }
        }
        all
    }
}

/// Returns each part of a list with the attributes before it. What only tests compile is left out.
pub(super) fn attributed(list: Node<'_>) -> impl Iterator<Item = (Node<'_>, Vec<Node<'_>>)> {
    let mut attributes = Vec::new();
    let parts = list.parts().take_while(|part| part.kind() != "inner_attribute_item" || !is_for_tests(*part));
    parts.filter_map(move |part| {
        if part.kind() == "attribute_item" {
            attributes.push(part);
            return None;
        }
        if matches!(part.kind(), "visibility_modifier" | "inner_attribute_item") {
            return None;
        }
        let own = std::mem::take(&mut attributes);
        (!own.iter().any(|attribute| is_for_tests(*attribute))).then_some((part, own))
    })
}

fn is_for_tests(item: Node<'_>) -> bool {
    let (name, list) = (item.first().first(), item.first().field("arguments"));
    match name.field("name").or(name).source() {
        "test" => true,
        "cfg" if list.first().source() == "all" => list.part(1).parts().any(|one| one.source() == "test"),
        "cfg" => list.first().source() == "test",
        _ => false,
    }
}

pub(super) fn is_item(node: Node<'_>) -> bool {
    node.kind().ends_with("_item")
        || matches!(node.kind(), "use_declaration" | "extern_crate_declaration" | "macro_definition")
}

fn is_receiver(parameter: Node<'_>) -> bool {
    parameter.kind() == "self_parameter" || parameter.field("pattern").kind() == "self"
}

/// Joins the doc comments, which can stand before and between the attributes.
fn doc(node: Node<'_>, attributes: &[Node<'_>]) -> Expr {
    let docs = attributes.iter().map(|attribute| attribute.doc()).chain([node.doc()]);
    let join = |mut all: Expr, next: Expr| {
        if let (Kind::Text(text), Some(more)) = (&mut all.kind, next.text()) {
            text.extend(["\n", more]);
            all.span = (all.span.start()..next.span.end()).into();
        }
        all
    };
    docs.filter(|doc| !doc.is_nothing()).reduce(join).unwrap_or_else(|| node.nothing())
}
