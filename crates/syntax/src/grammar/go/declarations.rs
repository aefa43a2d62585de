//! Lowers the imports, variables, types and functions of Go.

use super::Go;
use crate::grammar::build::{bare, copy, doc_decorator};
use crate::grammar::literals::unescaped;
use crate::grammar::lower::Lower;
use crate::grammar::node::Node;
use crate::{Class, Expr, Form, Function, Kind, Receiver, Slot};

/// The most named results that a bare `return` repeats.
const MAX_RESULTS: usize = 16;

impl Go {
    pub(super) fn declaration(&mut self, node: Node<'_>) -> Expr {
        match node.kind() {
            "function_declaration" => node.declare_function(self.function(node)),
            "method_declaration" => self.method(node),
            "import_declaration" | "var_declaration" | "const_declaration" | "type_declaration" => {
                let list = Some(node.first()).filter(|list| list.kind().ends_with("_list")).unwrap_or(node);
                let mut all = Vec::new();
                for spec in list.parts() {
                    match spec.kind() {
                        "import_spec" => all.push(self.import(spec)),
                        "var_spec" | "const_spec" => self.variable(spec, &mut all),
                        _ => all.push(self.named_type(spec, if list.has("(") { spec } else { node })),
                    }
                }
                node.sequence(all)
            }
            "ERROR" => node.sequence(self.statements(node.parts())),
            _ => node.nothing(),
        }
    }

    fn import(&mut self, node: Node<'_>) -> Expr {
        let path = node.word("path").trim_matches(['"', '`']);
        let name = match node.word("name") {
            "_" => return node.import(path),
            "." => return node.spread(node.import(path)),
            "" => package_name(path),
            alias => alias,
        };
        self.imports.insert(name.into());
        node.declare(node.named(name), node.import(path))
    }

    fn variable(&mut self, node: Node<'_>, all: &mut Vec<Expr>) {
        let (names, kind) = (self.variables(node.fields("name")), self.field(node, "type"));
        let (written, is_constant) = (node.field("value"), node.kind() == "const_spec");
        if written.exists() && written.parts().count() < names.len() {
            let value = self.values(written, names.len());
            return all.push(node.declare(node.list(names), value));
        }
        let (mut values, mut kinds) = (written.parts(), shared(kind, names.len()));
        for (name, kind) in names.into_iter().zip(&mut kinds) {
            let value = match values.next().map(|value| (value, self.expr(value))) {
                Some((written, _)) if is_constant && counts(written) => node.at(Kind::Number(None)),
                Some((_, value)) => node.cast(value, kind),
                None if is_constant => node.at(Kind::Number(None)),
                None => node.record(kind, Vec::new()),
            };
            all.push(node.declare(name, value));
        }
    }

    /// Lowers a type. Its doc comment stands before `documented`.
    fn named_type(&mut self, node: Node<'_>, documented: Node<'_>) -> Expr {
        let (name, written) = (node.word("name"), node.field("type"));
        self.types.insert(name.into());
        let class = match written.kind() {
            _ if node.kind() == "type_alias" => return node.declare(node.named(name), self.expr(written)),
            "struct_type" => self.structure(written, name),
            "interface_type" => {
                let methods = written.children("method_elem");
                let members = methods.map(|method| method.method(self.function(method))).collect();
                let bases = self.every(written.children("type_elem"));
                Class { bases, ..node.class(name, Form::Interface, members) }
            }
            _ => Class { bases: vec![self.expr(written)], ..node.class(name, Form::Plain, Vec::new()) },
        };
        node.declare_class(Class { doc: doc(documented), ..class })
    }

    pub(super) fn structure(&mut self, node: Node<'_>, name: &str) -> Class {
        let mut class = node.class(name, Form::Plain, Vec::new());
        for field in node.first().parts() {
            let (mut names, kind) = (self.every(field.fields("name")), self.field(field, "type"));
            if names.is_empty() {
                names.push(field.named(bare(copy(&kind)).last_name()));
                class.bases.push(copy(&kind));
            }
            let mut decorators = tags(field.field("tag"));
            decorators.extend(doc_decorator(doc(field)));
            for (kind, name) in shared(kind, names.len()).zip(names) {
                let decorators = std::mem::take(&mut decorators);
                class.members.push(Slot { decorators, ..field.slot(name, kind, field.nothing()) });
            }
        }
        class
    }

    /// Lowers parameters or results. Names that share a type each get their own slot.
    fn parameters(&mut self, list: Node<'_>) -> Vec<Slot> {
        let mut slots = Vec::new();
        for one in list.parts() {
            let (mut names, kind) = (self.variables(one.fields("name")), self.field(one, "type"));
            if names.is_empty() {
                names.push(one.nothing());
            }
            for (kind, name) in shared(kind, names.len()).zip(names) {
                slots.push(match one.kind() {
                    "parameter_declaration" => one.slot(name, kind, one.nothing()),
                    _ => one.slot(one.spread(name), one.array_of(kind), one.nothing()),
                });
            }
        }
        slots
    }

    pub(super) fn function(&mut self, node: Node<'_>) -> Function {
        let (parameters, result) = (self.parameters(node.field("parameters")), node.field("result"));
        let results = match result.kind() {
            "parameter_list" => self.parameters(result),
            _ => vec![result.slot(result.nothing(), self.expr(result), result.nothing())],
        };
        let named = results.iter().filter(|slot| !slot.target.is_nothing());
        let names = named.clone().take(MAX_RESULTS).map(|slot| copy(&slot.target)).collect();
        let outer = std::mem::replace(&mut self.results, names);
        let mut body = self.field(node, "body");
        self.results = outer;
        if let Kind::Block(all) = &mut body.kind {
            let empty = |slot: &Slot| result.record(copy(&slot.annotation), Vec::new());
            all.splice(..0, named.map(|slot| result.declare(copy(&slot.target), empty(slot))));
        }
        let returns = result.one_or_list(results.into_iter().map(|slot| slot.annotation).collect());
        let receiver = if node.kind().starts_with("method") { Receiver::Object } else { Receiver::None };
        let doc = if node.kind() == "func_literal" { node.nothing() } else { doc(node) };
        Function { receiver, returns, doc, ..node.function(node.word("name"), parameters, body) }
    }

    fn method(&mut self, node: Node<'_>) -> Expr {
        let written = node.field("receiver");
        let Some(receiver) = self.parameters(written).pop() else { return node.nothing() };
        let mut function = self.function(node);
        if let (Kind::Block(all), false) = (&mut function.body.kind, receiver.target.is_nothing()) {
            all.insert(0, written.declare(receiver.target, written.named("this")));
        }
        let owner = bare(receiver.annotation);
        node.declare_class(node.class(owner.last_name(), Form::Addition, vec![node.method(function)]))
    }
}

/// Returns a type for each of `count` names. The last one gets the original, which may be too large to copy.
fn shared(kind: Expr, count: usize) -> impl Iterator<Item = Expr> {
    let copies: Vec<_> = (1..count).map(|_| copy(&kind)).collect();
    copies.into_iter().chain([kind])
}

/// Returns whether a constant is computed from `iota`.
fn counts(value: Node<'_>) -> bool {
    let mut rest = vec![value];
    while let Some(node) = rest.pop() {
        match node.kind() {
            "iota" => return true,
            "func_literal" => {}
            _ => rest.extend(node.parts()),
        }
    }
    false
}

fn doc(node: Node<'_>) -> Expr {
    node.doc_of(|comment| !comment.starts_with("//go:"))
}

/// Turns each `key:"value"` of a field's tag into a decorator.
fn tags(node: Node<'_>) -> Vec<Expr> {
    let text = match node.kind() {
        "raw_string_literal" => node.between('`').into(),
        _ => unescaped(node.between('"')),
    };
    let (mut all, mut rest) = (Vec::new(), &*text);
    while let Some((key, tail)) = rest.split_once(":\"") {
        let mut is_escaped = false;
        let end = tail.find(|sign| {
            let is_end = sign == '"' && !is_escaped;
            is_escaped = sign == '\\' && !is_escaped;
            is_end
        });
        let Some(end) = end else { break };
        all.push(
            node.call(node.named(key.trim_matches([' ', ','])), vec![node.text(unescaped(&tail[..end]))]),
        );
        rest = &tail[end + 1..];
    }
    all
}

/// Guesses the name of a package from its path.
fn package_name(path: &str) -> &str {
    let is_version = |part: &str| part.strip_prefix('v').is_some_and(|digits| digits.parse::<u8>().is_ok());
    let own = path.rsplit('/').find(|part| !is_version(part)).unwrap_or(path);
    let own = own.split('.').find(|part| *part != "go").unwrap_or(own);
    let own = own.strip_prefix("go-").unwrap_or(own);
    own.strip_suffix("-go").unwrap_or(own)
}
