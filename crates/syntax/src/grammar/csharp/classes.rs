//! Lowers the imports, classes and functions of C#.

use super::{CSharp, value_of};
use crate::grammar::build::{bare, copy, doc_decorator, into_field};
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Class, Expr, Form, Function, Kind, Receiver, Slot};

impl CSharp {
    pub(super) fn declarations(&mut self, list: Node<'_>, all: &mut Vec<Expr>) {
        self.nested(list, 1, |csharp| {
            for node in list.parts() {
                match node.kind() {
                    "using_directive" => all.extend(csharp.import(node)),
                    "namespace_declaration" => csharp.declarations(node.field("body"), all),
                    "file_scoped_namespace_declaration" | "ERROR" => csharp.declarations(node, all),
                    _ => all.extend(csharp.class(node).map(|class| node.declare_class(class))),
                }
            }
        });
    }

    fn import(&mut self, node: Node<'_>) -> Option<Expr> {
        let (alias, target) = (node.field("name"), node.last());
        if !alias.exists() && !node.has("static") {
            return None;
        }
        let value = match target.source().trim_start_matches("global::").rsplit_once('.') {
            Some((module, name)) if !target.source().contains(['<', '(', '[']) => {
                node.member(node.import(module), name)
            }
            _ => self.expr(target),
        };
        Some(if alias.exists() { node.declare(alias.name(), value) } else { node.spread(value) })
    }

    /// Returns `None` if `node` declares no class.
    fn class(&mut self, node: Node<'_>) -> Option<Class> {
        let form = match node.kind() {
            "class_declaration" | "struct_declaration" | "record_declaration" | "union_declaration" => {
                Form::Plain
            }
            "interface_declaration" => Form::Interface,
            "enum_declaration" => Form::Enum,
            _ => return None,
        };
        let (mut class, mut start) =
            (node.class(node.field("name").identifier(), form, Vec::new()), Vec::new());
        for base in node.child("base_list").parts().filter(|_| form != Form::Enum) {
            let (kind, list) = match base.kind() {
                "primary_constructor_base_type" => (base.first(), base.last()),
                "argument_list" => (base.absent(), base),
                _ => (base, base.absent()),
            };
            class.bases.extend(kind.exists().then(|| self.expr(kind)));
            start.extend(list.exists().then(|| base.delegate("super", self.all(list))));
        }
        let list = node.child("parameter_list");
        if list.exists() {
            let fields = self.parameters(list);
            let constructor = list.constructor_of(&fields, start);
            class.members.extend(fields.into_iter().map(into_field).chain([constructor]));
        }
        self.members(node.field("body"), &mut class.members);
        Some(Class { decorators: self.attributes(node), doc: node.doc(), ..class })
    }

    fn members(&mut self, body: Node<'_>, all: &mut Vec<Slot>) {
        self.nested(body, 2, |csharp| body.parts().for_each(|node| csharp.member(node, all)));
    }

    fn member(&mut self, node: Node<'_>, all: &mut Vec<Slot>) {
        let name = node.field("name");
        match node.kind() {
            "constructor_declaration" if is_static(node) => {
                let body = self.body(node, &node.nothing());
                all.push(Slot { is_static: true, ..node.slot(node.nothing(), node.nothing(), body) });
            }
            "constructor_declaration" => all.push(self.method(node, "constructor")),
            "method_declaration" => all.push(self.method(node, name.identifier())),
            "destructor_declaration" => all.push(self.method(node, "Finalize")),
            "operator_declaration" | "conversion_operator_declaration" => {
                all.push(self.method(node, "operator"))
            }
            "property_declaration" => self.property(node, all),
            "indexer_declaration" => self.indexer(node, all),
            "field_declaration" | "event_field_declaration" => {
                let variables = node.child("variable_declaration");
                let (kind, mut decorators) = (self.field(variables, "type"), self.field_decorators(node));
                let is_static = is_static(node);
                for one in variables.children("variable_declarator") {
                    let slot =
                        one.slot(one.field("name").name(), copy(&kind), self.typed(one.after("="), &kind));
                    all.push(Slot { decorators: std::mem::take(&mut decorators), is_static, ..slot });
                }
            }
            "enum_member_declaration" => {
                let slot = node.slot(name.name(), node.nothing(), name.text(name.identifier()));
                all.push(Slot { decorators: self.field_decorators(node), is_static: true, ..slot });
            }
            "extension_declaration" => self.extension(node, all),
            _ => all.extend(self.class(node).map(|class| node.inner_class(class))),
        }
    }

    /// Lowers an `extension` block as the extension methods that it stands for.
    fn extension(&mut self, node: Node<'_>, all: &mut Vec<Slot>) {
        let (written, first) = (node.child("receiver_parameter"), all.len());
        let (name, kind) = (written.field("name").name(), self.field(written, "type"));
        self.members(node.child("extension_body"), all);
        for slot in all[first..].iter_mut().filter(|slot| !slot.is_static) {
            if let Kind::Function(function) = &mut slot.value.kind {
                let receiver = written.slot(copy(&name), copy(&kind), written.nothing());
                function.parameters.insert(0, Slot { decorators: vec![written.named("this")], ..receiver });
                (function.receiver, slot.is_static) = (Receiver::Class, true);
            }
        }
    }

    fn method(&mut self, node: Node<'_>, name: &str) -> Slot {
        node.method(Function { receiver: receiver(node), ..self.function(node, name) })
    }

    /// Lowers the accessors of an indexer to the methods `get_Item` and `set_Item`.
    fn indexer(&mut self, node: Node<'_>, all: &mut Vec<Slot>) {
        let keys = self.parameters(node.field("parameters"));
        let accessors = node.field("accessors").parts().take(2);
        for one in accessors.chain(node.field("value").exists().then_some(node)) {
            let mut parameters: Vec<_> = keys
                .iter()
                .map(|key| one.slot(copy(&key.target), copy(&key.annotation), one.nothing()))
                .collect();
            let is_setter = matches!(one.word("name"), "set" | "init");
            parameters.extend(is_setter.then(|| one.slot(one.named("value"), one.nothing(), one.nothing())));
            let name = if is_setter { "set_Item" } else { "get_Item" };
            let function = one.function(name, parameters, self.body(one, &one.nothing()));
            all.push(one.method(Function { receiver: Receiver::Object, ..function }));
        }
    }

    /// Lowers a property to a field or a getter. A setter with a body becomes the method `set_Name`.
    fn property(&mut self, node: Node<'_>, all: &mut Vec<Slot>) {
        let (name, kind, value) = (node.field("name"), self.field(node, "type"), node.field("value"));
        let accessor = |is_getter: bool| {
            let mut written = node.field("accessors").parts().filter(|one| one.field("body").exists());
            written.find(|one| (one.word("name") == "get") == is_getter)
        };
        let setter = accessor(false).map(|setter| {
            let parameters = vec![setter.slot(setter.named("value"), copy(&kind), setter.nothing())];
            let body = self.body(setter, &node.nothing());
            let function = setter.function(&format!("set_{}", name.identifier()), parameters, body);
            setter.method(Function { receiver: receiver(node), ..function })
        });
        all.push(match accessor(true).or((value.kind() == "arrow_expression_clause").then_some(node)) {
            Some(getter) => {
                let function = node.function(name.identifier(), Vec::new(), self.body(getter, &kind));
                let (receiver, decorators, doc) = (receiver(node), self.attributes(node), node.doc());
                node.method(Function {
                    receiver,
                    is_getter: true,
                    returns: kind,
                    decorators,
                    doc,
                    ..function
                })
            }
            None => {
                let (value, decorators) = (self.typed(value, &kind), self.field_decorators(node));
                Slot { decorators, is_static: is_static(node), ..node.slot(name.name(), kind, value) }
            }
        });
        all.extend(setter);
    }

    pub(super) fn function(&mut self, node: Node<'_>, name: &str) -> Function {
        let returns = self.expr(node.field("returns").or(node.field("type")));
        let parameters = match node.child("parameter_list") {
            list if list.exists() => self.parameters(list),
            _ => node
                .children("implicit_parameter")
                .map(|one| one.slot(one.name(), one.nothing(), one.nothing()))
                .collect(),
        };
        let (decorators, mut body) = (self.attributes(node), self.body(node, &returns));
        let other = node.child("constructor_initializer");
        if other.exists() {
            let owner = if other.has("this") { "this" } else { "super" };
            let call = other.delegate(owner, self.all(other.first()));
            match &mut body.kind {
                Kind::Block(all) => all.insert(0, call),
                _ => body = node.block(vec![call, body]),
            }
        }
        Function { returns, decorators, doc: node.doc(), ..node.function(name, parameters, body) }
    }

    /// Lowers the body of a function whose result has the type `returns`.
    fn body(&mut self, node: Node<'_>, returns: &Expr) -> Expr {
        let awaited = match &returns.kind {
            Kind::Index(sides) if matches!(sides[0].last_name(), "Task" | "ValueTask") => &sides[1],
            _ => returns,
        };
        let outer = self.returns.replace(copy(awaited));
        let written = node.field("body").or(node.field("value")).or(node.child("block"));
        let value = if written.kind() == "arrow_expression_clause" { value_of(written) } else { written };
        let body = match written.kind() {
            "" | "block" => self.expr(written),
            _ if node.kind() == "constructor_declaration" => written.block(vec![self.expr(value)]),
            _ => written.returning(self.result(value)),
        };
        self.returns = outer;
        body
    }

    fn parameters(&mut self, list: Node<'_>) -> Vec<Slot> {
        let mut slots = Vec::new();
        for one in list.children("parameter") {
            let (kind, mut decorators) = (self.field(one, "type"), self.attributes(one));
            decorators.extend(has_modifier(one, "this").then(|| one.named("this")));
            decorators
                .extend((has_modifier(one, "out") || has_modifier(one, "ref")).then(|| one.named("out")));
            let value = self.typed(one.after("="), &kind);
            slots.push(Slot { decorators, ..one.slot(one.field("name").name(), kind, value) });
        }
        // The grammar puts the parts of a `params` parameter directly in the list.
        if list.has("params") {
            let (name, kind) = (list.field("name"), self.field(list, "type"));
            slots.push(Slot {
                decorators: self.attributes(list),
                ..name.slot(name.spread(name.name()), kind, name.nothing())
            });
        }
        slots
    }

    fn attributes(&mut self, node: Node<'_>) -> Vec<Expr> {
        let attribute = |one: Node<'_>| {
            let (mut name, list) = (bare(self.field(one, "name")), one.child("attribute_argument_list"));
            if let Kind::Name(word) | Kind::Member(_, word) = &mut name.kind
                && let Some(stem) = word.strip_suffix("Attribute").filter(|stem| !stem.is_empty())
            {
                word.truncate(stem.len());
            }
            if list.exists() { one.call(name, self.all(list)) } else { name }
        };
        node.children("attribute_list").flat_map(|list| list.children("attribute")).map(attribute).collect()
    }

    fn field_decorators(&mut self, node: Node<'_>) -> Vec<Expr> {
        self.attributes(node).into_iter().chain(doc_decorator(node.doc())).collect()
    }
}

fn has_modifier(node: Node<'_>, word: &str) -> bool {
    node.children("modifier").any(|modifier| modifier.source() == word)
}

fn is_static(node: Node<'_>) -> bool {
    has_modifier(node, "static") || has_modifier(node, "const")
}

fn receiver(node: Node<'_>) -> Receiver {
    if is_static(node) { Receiver::Class } else { Receiver::Object }
}
