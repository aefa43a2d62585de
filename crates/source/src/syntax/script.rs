//! Lowers JavaScript and TypeScript. Imports and exports become assignments, as in CommonJS.

use tree_sitter::Node;

use super::{Class, Expr, Kind, Lowerer, Slot, assign, at, member, parts, template, unescaped};

impl Lowerer<'_> {
    pub(super) fn script(&mut self, node: Node<'_>) -> Expr {
        let kind = match node.kind() {
            "identifier"
            | "this"
            | "super"
            | "type_identifier"
            | "property_identifier"
            | "private_property_identifier" => Kind::Name(self.source(node).into()),
            "member_expression" => {
                Kind::Member(Box::new(self.field(node, "object")), self.word(node, "property").into())
            }
            "call_expression" | "new_expression" => self.script_call(node),
            "string" | "template_string" => {
                let holes = parts(node).into_iter().filter(|part| part.kind() == "template_substitution");
                let holes = holes.map(|hole| (hole, self.first(hole))).collect();
                let inside = node.start_byte() + 1..node.end_byte().saturating_sub(1);
                return template(node, self.text, inside, holes, unescaped);
            }
            "expression_statement"
            | "parenthesized_expression"
            | "await_expression"
            | "as_expression"
            | "satisfies_expression"
            | "non_null_expression"
            | "else_clause"
            | "type_annotation"
            | "computed_property_name"
            | "decorator" => return self.first(node),
            "assignment_pattern" | "object_assignment_pattern" => return self.field(node, "left"),
            "pair" | "pair_pattern" => {
                let key = self.field(node, "key");
                let is_computed = node.child(0).is_some_and(|key| key.kind() == "computed_property_name");
                let name = key.text().unwrap_or(if is_computed { "" } else { key.last_name() });
                Kind::Pair(name.into(), Box::new(self.field(node, "value")))
            }
            "shorthand_property_identifier" | "shorthand_property_identifier_pattern" => {
                Kind::Pair(self.source(node).into(), Box::new(at(node, Kind::Name(self.source(node).into()))))
            }
            "object" | "object_pattern" => Kind::Record(None, self.all(node)),
            "array" | "array_pattern" => Kind::List(self.all(node)),
            "spread_element" | "rest_pattern" => Kind::Spread(Box::new(self.first(node))),
            "number" => Kind::Number,
            "true" | "false" => Kind::Bool(node.kind() == "true"),
            "regex" => Kind::Regex(self.word(node, "pattern").into()),
            "subscript_expression" => Kind::Index(self.fields(node, ["object", "index"])),
            "binary_expression" => return self.binary(node),
            "unary_expression" => match self.source(node) {
                short @ ("!0" | "!1") => Kind::Bool(short == "!0"),
                text if text.starts_with('!') => Kind::Not(Box::new(self.field(node, "argument"))),
                _ => Kind::Sequence(vec![self.field(node, "argument"), at(node, Kind::Nothing)]),
            },
            "assignment_expression" | "augmented_assignment_expression" => return self.update(node, false),
            "lexical_declaration" | "variable_declaration" => {
                let declares = node.kind() == "lexical_declaration";
                let each =
                    |one: Node<'_>| assign(one, self.field(one, "name"), self.field(one, "value"), declares);
                Kind::Sequence(parts(node).into_iter().map(each).collect())
            }
            "if_statement" | "ternary_expression" => {
                Kind::If(self.fields(node, ["condition", "consequence", "alternative"]))
            }
            "statement_block" => Kind::Block(self.all(node)),
            "program" => Kind::Sequence(self.own_statements(node)),
            "return_statement" => Kind::Return(Box::new(self.first(node))),
            "throw_statement" => Kind::Throw(Box::new(self.first(node))),
            "break_statement" => Kind::Break,
            "continue_statement" => Kind::Continue,
            "arrow_function" | "function_expression" | "generator_function" => {
                return self.script_function(node, false);
            }
            "method_definition" => {
                Kind::Pair(self.word(node, "name").into(), Box::new(self.script_function(node, true)))
            }
            "function_declaration" | "generator_function_declaration" => {
                return assign(node, self.field(node, "name"), self.script_function(node, false), false);
            }
            "class" => self.script_class(node),
            "class_declaration" | "abstract_class_declaration" => {
                return assign(node, self.field(node, "name"), at(node, self.script_class(node)), false);
            }
            "enum_declaration" => {
                let members = at(node, Kind::Record(None, self.all_of(node, "body")));
                return assign(node, self.field(node, "name"), members, false);
            }
            "enum_assignment" => {
                Kind::Pair(self.word(node, "name").into(), Box::new(self.field(node, "value")))
            }
            "for_in_statement" => Kind::Loop(self.fields(node, ["left", "right", "body"])),
            "for_statement" | "while_statement" | "do_statement" => {
                let head =
                    Kind::Sequence(["initializer", "condition"].map(|field| self.field(node, field)).into());
                Kind::Loop(Box::new([at(node, Kind::Nothing), at(node, head), self.field(node, "body")]))
            }
            "switch_statement" => {
                let mut all = vec![self.field(node, "value")];
                for case in node.child_by_field_name("body").map(parts).unwrap_or_default() {
                    let mut body = self.all(case);
                    let labels =
                        body.drain(..usize::from(case.kind() == "switch_case").min(body.len())).collect();
                    all.extend([at(case, Kind::List(labels)), at(case, Kind::Block(body))]);
                }
                Kind::Switch(all)
            }
            "try_statement" => {
                let tried =
                    at(node, Kind::Try(["body", "handler"].map(|field| self.field(node, field)).into()));
                Kind::Sequence(vec![tried, self.field(node, "finalizer")])
            }
            "catch_clause" => Kind::Block(vec![
                assign(node, self.field(node, "parameter"), at(node, Kind::Nothing), true),
                self.field(node, "body"),
            ]),
            "import_statement" | "export_statement" => self.import_or_export(node),
            "null"
            | "undefined"
            | "interface_declaration"
            | "type_alias_declaration"
            | "ambient_declaration"
            | "object_type"
            | "type_arguments" => Kind::Nothing,
            _ => Kind::Sequence(self.all(node)),
        };
        at(node, kind)
    }

    /// Skips bundled dependencies, which a bundler marks with a comment that names a file in `node_modules`.
    fn own_statements(&mut self, program: Node<'_>) -> Vec<Expr> {
        let (mut is_vendored, mut own) = (false, Vec::new());
        for node in program.named_children(&mut program.walk()) {
            let origin =
                self.source(node).strip_prefix("//").map(|rest| rest.trim_start_matches("#region").trim());
            match origin.filter(|path| !path.contains(' ') && super::Language::of(path).is_some()) {
                Some(path) => is_vendored = path.contains("node_modules/"),
                None if node.kind() == "import_statement" || (!is_vendored && node.kind() != "comment") => {
                    own.push(self.expr(node))
                }
                None => {}
            }
        }
        own
    }

    fn script_call(&mut self, node: Node<'_>) -> Kind {
        let callee =
            self.field(node, if node.kind() == "new_expression" { "constructor" } else { "function" });
        let arguments = match node.child_by_field_name("arguments") {
            // A tagged template receives its values separately from its text, like bound parameters.
            Some(tagged) if tagged.kind() == "template_string" => {
                vec![at(tagged, Kind::Pair("template".into(), Box::new(self.expr(tagged))))]
            }
            list => list.map(|list| self.all(list)).unwrap_or_default(),
        };
        let is_import = matches!(self.word(node, "function"), "require" | "__require" | "import");
        match arguments.first().and_then(Expr::text) {
            Some(module) if is_import => Kind::Import(module.into()),
            _ => Kind::Call(Box::new(callee), arguments),
        }
    }

    fn script_function(&mut self, node: Node<'_>, is_method: bool) -> Expr {
        let list = node.child_by_field_name("parameters").map(parts).unwrap_or_default();
        let slot = |one: Node<'_>| Slot {
            target: self.expr(one.child_by_field_name("pattern").unwrap_or(one)),
            annotation: self.field(one, "type"),
            value: at(one, Kind::Nothing),
        };
        let parameters = list.into_iter().chain(node.child_by_field_name("parameter")).map(slot).collect();
        let body = self.field(node, "body");
        let body = if matches!(body.kind, Kind::Block(_)) {
            body
        } else {
            Expr { span: body.span, kind: Kind::Return(Box::new(body)) }
        };
        self.function(node, is_method, parameters, body)
    }

    fn script_class(&mut self, node: Node<'_>) -> Kind {
        let heritage = parts(node)
            .into_iter()
            .find(|part| part.kind() == "class_heritage")
            .and_then(|heritage| heritage.named_child(0));
        let base = heritage.map(|clause| self.expr(clause.child_by_field_name("value").unwrap_or(clause)));
        let (mut members, mut decorators) = (Vec::new(), Vec::new());
        for one in node.child_by_field_name("body").map(parts).unwrap_or_default() {
            if one.kind() == "decorator" {
                decorators.push(self.expr(one));
                continue;
            }
            let name =
                self.maybe(one, one.child_by_field_name("name").or(one.child_by_field_name("property")));
            let mut value = match one.kind() {
                "method_definition" => self.script_function(one, true),
                "class_static_block" => self.field(one, "body"),
                _ => self.field(one, "value"),
            };
            if let Kind::Function(function) = &mut value.kind {
                (function.decorators, function.is_method, function.name) =
                    (std::mem::take(&mut decorators), true, name.last_name().into());
            }
            members.push(Slot { target: name, annotation: self.field(one, "type"), value });
        }
        Kind::Class(Box::new(Class {
            name: self.word(node, "name").into(),
            bases: base.into_iter().collect(),
            members,
        }))
    }

    fn import_or_export(&mut self, node: Node<'_>) -> Kind {
        let (from, is_export) =
            (self.word(node, "source").trim_matches(['"', '\'']), node.kind() == "export_statement");
        let name = |name: &str| at(node, Kind::Name(name.into()));
        let module = || at(node, Kind::Import(from.into()));
        let own = |key: &str| if is_export { member(node, name("exports"), key) } else { name(key) };
        if let Some(inner) = node.child_by_field_name("declaration").or(node.child_by_field_name("value")) {
            let value = self.expr(inner);
            return match (self.source(node).starts_with("export default"), self.word(inner, "name")) {
                (false, _) => value.kind,
                (true, "") => assign(node, own("default"), value, false).kind,
                (true, declared) => {
                    Kind::Sequence(vec![value, assign(node, own("default"), name(declared), false)])
                }
            };
        }
        let (mut pending, mut all) = (parts(node), Vec::new());
        while let Some(part) = pending.pop() {
            let (key, alias) = (self.word(part, "name"), self.word(part, "alias"));
            match part.kind() {
                "import_clause" | "named_imports" | "export_clause" | "namespace_import"
                | "namespace_export" => pending.extend(parts(part)),
                "import_specifier" | "export_specifier" => {
                    let value = if from.is_empty() { name(key) } else { member(part, module(), key) };
                    all.push(assign(part, own(if alias.is_empty() { key } else { alias }), value, false));
                }
                "identifier" if part.parent().is_some_and(|clause| clause.kind() == "import_clause") => {
                    all.push(assign(part, own(self.source(part)), member(part, module(), "default"), false));
                }
                "identifier" => all.push(assign(part, own(self.source(part)), module(), false)),
                _ => {}
            }
        }
        if all.is_empty() && is_export { Kind::Spread(Box::new(module())) } else { Kind::Sequence(all) }
    }
}
