//! Lowers Go. Multiple values become a list, a struct becomes a class, and a pointer becomes its target.

use tree_sitter::Node;

use super::{Class, Expr, Kind, Lowerer, Operator, Slot, assign, at, parts, unescaped};

impl Lowerer<'_> {
    pub(super) fn go(&mut self, node: Node<'_>) -> Expr {
        let kind = match node.kind() {
            "identifier" | "field_identifier" | "type_identifier" | "package_identifier" => {
                Kind::Name(self.source(node).into())
            }
            "selector_expression" => {
                Kind::Member(Box::new(self.field(node, "operand")), self.word(node, "field").into())
            }
            "qualified_type" => {
                Kind::Member(Box::new(self.field(node, "package")), self.word(node, "name").into())
            }
            "call_expression" => {
                Kind::Call(Box::new(self.field(node, "function")), self.all_of(node, "arguments"))
            }
            "interpreted_string_literal" | "raw_string_literal" => {
                let inside = node.start_byte() + 1..node.end_byte().saturating_sub(1);
                let inside = self.text.get(inside).unwrap_or_default();
                Kind::Text(if node.kind().starts_with("raw") { inside.into() } else { unescaped(inside) })
            }
            "expression_list" if node.named_child_count() > 1 => Kind::List(self.all(node)),
            "expression_list"
            | "expression_statement"
            | "parenthesized_expression"
            | "literal_element"
            | "pointer_type"
            | "slice_type"
            | "slice_expression"
            | "type_assertion_expression" => return self.first(node),
            "type_conversion_expression" => return self.field(node, "operand"),
            "generic_type" => Kind::Index(Box::new([self.first(node), self.field(node, "type_arguments")])),
            "variadic_argument" => Kind::Spread(Box::new(self.first(node))),
            "int_literal" | "float_literal" => Kind::Number,
            "rune_literal" => Kind::Text(unescaped(self.source(node).trim_matches('\''))),
            "true" | "false" => Kind::Bool(node.kind() == "true"),
            "nil" | "package_clause" | "interface_type" | "map_type" => Kind::Nothing,
            "index_expression" => Kind::Index(self.fields(node, ["operand", "index"])),
            "binary_expression" => return self.binary(node),
            "unary_expression" if self.source(node).starts_with('!') => {
                Kind::Not(Box::new(self.field(node, "operand")))
            }
            "unary_expression" => return self.field(node, "operand"),
            "composite_literal" | "literal_value" => {
                let items = self.all(node.child_by_field_name("body").unwrap_or(node));
                let is_list = node.child_by_field_name("type").is_some_and(|kind| {
                    kind.kind().ends_with("slice_type") || kind.kind().ends_with("array_type")
                });
                match is_list || items.first().is_some_and(|first| !matches!(first.kind, Kind::Pair(..))) {
                    true => Kind::List(items),
                    false => Kind::Record(Some(Box::new(self.field(node, "type"))), items),
                }
            }
            "keyed_element" => {
                let (key, value) = (self.first(node), self.maybe(node, parts(node).last().copied()));
                Kind::Pair(key.text().unwrap_or(key.last_name()).into(), Box::new(value))
            }
            "short_var_declaration" | "assignment_statement" => {
                return self.update(node, node.kind().starts_with("short"));
            }
            "var_spec" | "const_spec" => {
                let value = match self.field(node, "value") {
                    none if none.is_nothing() && !self.word(node, "type").starts_with('[') => {
                        at(node, Kind::Record(Some(Box::new(self.field(node, "type"))), Vec::new()))
                    }
                    value => value,
                };
                return assign(node, self.field(node, "name"), value, true);
            }
            "block" => Kind::Block(
                parts(node)
                    .into_iter()
                    .flat_map(|list| {
                        if list.kind() == "statement_list" { self.all(list) } else { vec![self.expr(list)] }
                    })
                    .collect(),
            ),
            "if_statement" => Kind::Block(vec![
                self.field(node, "initializer"),
                at(node, Kind::If(self.fields(node, ["condition", "consequence", "alternative"]))),
            ]),
            "expression_switch_statement" => return self.go_switch(node),
            "for_statement" => {
                let head = parts(node).into_iter().find(|part| part.kind() != "block");
                let [target, over] = match head.filter(|head| head.kind() == "range_clause") {
                    Some(range) => {
                        let item = range.child_by_field_name("left").and_then(|left| left.named_child(1));
                        [self.maybe(range, item), self.field(range, "right")]
                    }
                    None => [at(node, Kind::Nothing), self.maybe(node, head)],
                };
                Kind::Loop(Box::new([target, over, self.field(node, "body")]))
            }
            "return_statement" => Kind::Return(Box::new(self.first(node))),
            "break_statement" => Kind::Break,
            "continue_statement" => Kind::Continue,
            "func_literal" | "method_declaration" => return self.go_function(node),
            "function_declaration" => {
                return assign(node, self.field(node, "name"), self.go_function(node), false);
            }
            "type_spec" => return assign(node, self.field(node, "name"), self.field(node, "type"), false),
            "struct_type" => {
                let members = self.go_slots(node.named_child(0));
                Kind::Class(Box::new(Class { name: "".into(), bases: Vec::new(), members }))
            }
            "import_spec" => {
                let path = self.word(node, "path").trim_matches(['"', '`']);
                let is_version =
                    |part: &&str| part.strip_prefix('v').is_some_and(|digits| digits.parse::<u8>().is_ok());
                let own = path.rsplit('/').find(|part| !is_version(part)).unwrap_or(path);
                let name = Some(self.word(node, "name")).filter(|alias| !alias.is_empty()).unwrap_or(own);
                let module = at(node, Kind::Import(path.into()));
                return assign(node, at(node, Kind::Name(name.into())), module, false);
            }
            _ => Kind::Sequence(self.all(node)),
        };
        at(node, kind)
    }

    /// Lowers parameters or fields. Names that share a type each get their own slot.
    fn go_slots(&mut self, list: Option<Node<'_>>) -> Vec<Slot> {
        let mut slots = Vec::new();
        for one in list.map(parts).unwrap_or_default() {
            let names: Vec<_> = one
                .children_by_field_name("name", &mut one.walk())
                .map(Some)
                .take(super::MAX_DEPTH)
                .collect();
            // An inline type is lowered only once, because nested ones would multiply the work.
            let is_short = self.word(one, "type").len() < 200;
            for (index, name) in (if names.is_empty() { vec![None] } else { names }).into_iter().enumerate() {
                let target = self.maybe(one, name);
                let target = if one.kind().starts_with("variadic") {
                    at(one, Kind::Spread(Box::new(target)))
                } else {
                    target
                };
                let kind = one
                    .child_by_field_name("type")
                    .filter(|kind| index == 0 || (is_short && kind.kind() != "struct_type"));
                slots.push(Slot { target, annotation: self.maybe(one, kind), value: self.field(one, "tag") });
            }
        }
        slots
    }

    fn go_function(&mut self, node: Node<'_>) -> Expr {
        let (parameters, mut body) =
            (self.go_slots(node.child_by_field_name("parameters")), self.field(node, "body"));
        // A method starts by declaring its receiver, so that the types of its fields are known.
        let receiver = self.go_slots(node.child_by_field_name("receiver")).pop();
        if let (Some(Slot { target, annotation, .. }), Kind::Block(statements)) = (receiver, &mut body.kind) {
            let value = at(node, Kind::Record(Some(Box::new(annotation)), Vec::new()));
            statements.insert(0, assign(node, target, value, true));
        }
        let is_method = node.kind() == "method_declaration";
        self.function(node, is_method, parameters, body)
    }

    fn go_switch(&mut self, node: Node<'_>) -> Expr {
        let (start, subject) = (self.field(node, "initializer"), self.field(node, "value"));
        let mut cases = Vec::new();
        for case in parts(node).into_iter().filter(|part| part.kind().ends_with("_case")) {
            let labels = self.all_of(case, "value");
            let mut body: Vec<_> = parts(case)
                .into_iter()
                .skip(usize::from(!labels.is_empty()))
                .map(|part| self.expr(part))
                .collect();
            body.extend((!subject.is_nothing()).then(|| at(case, Kind::Break)));
            cases.push((case, labels, at(case, Kind::Block(body))));
        }
        let whole = if subject.is_nothing() {
            // With no subject, each case is a condition.
            let branch = |(case, labels, body): (Node<'_>, Vec<Expr>, Expr)| {
                let condition = labels
                    .into_iter()
                    .take(8)
                    .reduce(|one, other| at(case, Kind::Binary(Operator::Or, Box::new([one, other]))));
                let nothing = || at(case, Kind::Nothing);
                at(case, Kind::If(Box::new([condition.unwrap_or_else(nothing), body, nothing()])))
            };
            Kind::Sequence(cases.into_iter().map(branch).collect())
        } else {
            let cases =
                cases.into_iter().flat_map(|(case, labels, body)| [at(case, Kind::List(labels)), body]);
            Kind::Switch([subject].into_iter().chain(cases).collect())
        };
        at(node, Kind::Block(vec![start, at(node, whole)]))
    }
}
