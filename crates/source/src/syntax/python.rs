//! Lowers Python. A method's `self` parameter is removed, and its uses become `this`.

use tree_sitter::Node;

use super::{Class, Expr, Kind, Lowerer, Slot, assign, at, member, operation, parts, template, unescaped};

impl Lowerer<'_> {
    pub(super) fn python(&mut self, node: Node<'_>) -> Expr {
        let kind = match node.kind() {
            "identifier" if matches!(self.source(node), "self" | "cls") => Kind::Name("this".into()),
            "identifier" => Kind::Name(self.source(node).into()),
            "attribute" => {
                Kind::Member(Box::new(self.field(node, "object")), self.word(node, "attribute").into())
            }
            "call" => {
                let arguments = match node.child_by_field_name("arguments") {
                    Some(list) if list.kind() == "argument_list" => self.all(list),
                    generator => vec![self.maybe(node, generator)],
                };
                Kind::Call(Box::new(self.field(node, "function")), arguments)
            }
            "string" => return self.python_string(node),
            "concatenated_string" => Kind::Join(self.all(node)),
            "expression_statement"
            | "parenthesized_expression"
            | "await"
            | "type"
            | "decorator"
            | "else_clause"
            | "as_pattern_target"
            | "case_pattern"
            | "with_item" => return self.first(node),
            "keyword_argument" => {
                Kind::Pair(self.word(node, "name").into(), Box::new(self.field(node, "value")))
            }
            "pair" => {
                let key = self.field(node, "key");
                Kind::Pair(key.text().unwrap_or_default().into(), Box::new(self.field(node, "value")))
            }
            "dictionary" => Kind::Record(None, self.all(node)),
            "list" | "tuple" | "set" | "expression_list" | "pattern_list" | "tuple_pattern"
            | "list_pattern" | "union_pattern" | "type_parameter" | "union_type" => {
                Kind::List(self.all(node))
            }
            "list_splat" | "dictionary_splat" | "list_splat_pattern" | "dictionary_splat_pattern" => {
                Kind::Spread(Box::new(self.first(node)))
            }
            "integer" | "float" => Kind::Number,
            "true" | "false" => Kind::Bool(node.kind() == "true"),
            "none"
            | "pass_statement"
            | "future_import_statement"
            | "global_statement"
            | "nonlocal_statement" => Kind::Nothing,
            "subscript" | "generic_type" => {
                let mut all = self.all(node).into_iter();
                let (owner, mut keys) = (all.next().unwrap_or(at(node, Kind::Nothing)), Vec::from_iter(all));
                let key =
                    keys.pop_if(|_| node.named_child_count() == 2).unwrap_or(at(node, Kind::List(keys)));
                Kind::Index(Box::new([owner, key]))
            }
            "dotted_name" => {
                let mut names = self.source(node).split('.').take(super::MAX_DEPTH / 10);
                let first = at(node, Kind::Name(names.next().unwrap_or_default().into()));
                return names.fold(first, |owner, name| member(node, owner, name));
            }
            "assignment" | "augmented_assignment" => return self.update(node, false),
            "named_expression" => {
                return assign(node, self.field(node, "name"), self.field(node, "value"), false);
            }
            "as_pattern" => return assign(node, self.field(node, "alias"), self.first(node), false),
            "binary_operator" | "boolean_operator" => return self.binary(node),
            "comparison_operator" => {
                let operands = parts(node);
                let sides = Box::new([0, 1].map(|index| self.maybe(node, operands.get(index).copied())));
                return operation(node, self.word(node, "operators"), sides);
            }
            "not_operator" => Kind::Not(Box::new(self.field(node, "argument"))),
            "conditional_expression" => {
                let operands = parts(node);
                Kind::If(Box::new([1, 0, 2].map(|index| self.maybe(node, operands.get(index).copied()))))
            }
            "if_statement" => {
                let later: Vec<_> = node.children_by_field_name("alternative", &mut node.walk()).collect();
                return self.branches(node, &later);
            }
            "assert_statement" => Kind::If(Box::new([
                self.first(node),
                at(node, Kind::Nothing),
                at(node, Kind::Throw(Box::new(at(node, Kind::Nothing)))),
            ])),
            "match_statement" => {
                let mut all = vec![self.field(node, "subject")];
                for case in node.child_by_field_name("body").map(parts).unwrap_or_default() {
                    let labels = match self.first(case) {
                        Expr { kind: Kind::Nothing | Kind::Name(_), .. } => Vec::new(),
                        Expr { kind: Kind::List(labels), .. } => labels,
                        label => vec![label],
                    };
                    let body = Kind::Sequence(vec![self.field(case, "consequence"), at(case, Kind::Break)]);
                    all.extend([at(case, Kind::List(labels)), at(case, body)]);
                }
                Kind::Switch(all)
            }
            "for_statement" | "for_in_clause" => Kind::Loop(self.fields(node, ["left", "right", "body"])),
            "while_statement" => Kind::Loop(self.fields(node, ["left", "condition", "body"])),
            "list_comprehension"
            | "set_comprehension"
            | "generator_expression"
            | "dictionary_comprehension" => {
                let mut all = self.all(node);
                let mut item: Vec<_> = all.drain(..1.min(all.len())).collect();
                let is_filtered = parts(node).last().is_some_and(|last| last.kind() == "if_clause");
                if let Some((then, condition)) = item
                    .pop_if(|_| is_filtered && !node.kind().starts_with("dict"))
                    .and_then(|then| Some((then, all.pop()?)))
                {
                    item.push(at(node, Kind::If(Box::new([condition, then, at(node, Kind::Nothing)]))));
                }
                let is_dict = node.kind().starts_with("dict");
                all.push(at(node, if is_dict { Kind::Record(None, item) } else { Kind::List(item) }));
                Kind::Sequence(all)
            }
            "try_statement" => {
                let (handlers, rest): (Vec<_>, Vec<_>) = parts(node)
                    .into_iter()
                    .partition(|part| matches!(part.kind(), "block" | "except_clause"));
                let tried = at(node, Kind::Try(handlers.into_iter().map(|part| self.expr(part)).collect()));
                Kind::Sequence(
                    [tried].into_iter().chain(rest.into_iter().map(|part| self.expr(part))).collect(),
                )
            }
            "return_statement" => Kind::Return(Box::new(self.first(node))),
            "raise_statement" => Kind::Throw(Box::new(self.first(node))),
            "break_statement" => Kind::Break,
            "continue_statement" => Kind::Continue,
            "lambda" => return self.python_function(node),
            "function_definition" => {
                return assign(node, self.field(node, "name"), self.python_function(node), false);
            }
            "class_definition" => {
                return assign(node, self.field(node, "name"), at(node, self.python_class(node)), false);
            }
            "decorated_definition" => {
                let mut definition = self.field(node, "definition");
                let decorators = parts(node)
                    .into_iter()
                    .filter(|part| part.kind() == "decorator")
                    .map(|part| self.expr(part))
                    .collect();
                if let Kind::Assign { sides, .. } = &mut definition.kind
                    && let Kind::Function(function) = &mut sides[1].kind
                {
                    function.decorators = decorators;
                }
                return definition;
            }
            "import_statement" | "import_from_statement" => self.python_import(node),
            _ => Kind::Sequence(self.all(node)),
        };
        at(node, kind)
    }

    /// Lowers an `if` statement. `later` holds its `elif` and `else` clauses.
    fn branches(&mut self, node: Node<'_>, later: &[Node<'_>]) -> Expr {
        let [condition, body] = *self.fields(node, ["condition", "consequence"]);
        self.depth += 1;
        let otherwise = match later.split_first() {
            Some((next, rest)) if next.kind() == "elif_clause" && self.depth < super::MAX_DEPTH => {
                self.branches(*next, rest)
            }
            last => self.maybe(node, last.map(|(clause, _)| *clause)),
        };
        self.depth -= 1;
        at(node, Kind::If(Box::new([condition, body, otherwise])))
    }

    fn python_string(&mut self, node: Node<'_>) -> Expr {
        let all = parts(node);
        let inside = all.first().map_or(0, Node::end_byte)..all.last().map_or(0, Node::start_byte);
        let is_raw = all.first().is_some_and(|start| self.source(*start).contains(['r', 'R']));
        let holes = all
            .into_iter()
            .filter(|part| part.kind() == "interpolation")
            .map(|hole| (hole, self.first(hole)))
            .collect();
        template(node, self.text, inside, holes, if is_raw { |text| text.into() } else { unescaped })
    }

    fn python_function(&mut self, node: Node<'_>) -> Expr {
        let list = node.child_by_field_name("parameters").map(parts).unwrap_or_default();
        let slot = |one: Node<'_>| Slot {
            target: match one.child_by_field_name("name") {
                None if one.kind() == "typed_parameter" => self.first(one),
                name => self.expr(name.unwrap_or(one)),
            },
            annotation: self.field(one, "type"),
            value: self.field(one, "value"),
        };
        let mut parameters: Vec<_> =
            list.into_iter().filter(|one| !one.kind().ends_with("separator")).map(slot).collect();
        let is_method = parameters.first().is_some_and(|first| first.target.name() == Some("this"));
        parameters.drain(..usize::from(is_method));
        let body = self.field(node, "body");
        let body = if node.kind() == "lambda" { at(node, Kind::Return(Box::new(body))) } else { body };
        self.function(node, is_method, parameters, body)
    }

    fn python_class(&mut self, node: Node<'_>) -> Kind {
        let slot = |statement: Node<'_>| {
            let annotation = statement.named_child(0).and_then(|inner| inner.child_by_field_name("type"));
            let annotation = self.maybe(statement, annotation);
            match self.expr(statement) {
                Expr { kind: Kind::Assign { sides, .. }, .. } => {
                    let [target, value] = *sides;
                    Slot { target, annotation, value }
                }
                value => Slot { target: at(statement, Kind::Nothing), annotation, value },
            }
        };
        let members =
            node.child_by_field_name("body").map(parts).unwrap_or_default().into_iter().map(slot).collect();
        Kind::Class(Box::new(Class {
            name: self.word(node, "name").into(),
            bases: self.all_of(node, "superclasses"),
            members,
        }))
    }

    fn python_import(&mut self, node: Node<'_>) -> Kind {
        let from = self.word(node, "module_name");
        let names = Vec::from_iter(node.children_by_field_name("name", &mut node.walk()));
        let module = |name: &str| at(node, Kind::Import(name.into()));
        if names.is_empty() {
            return Kind::Spread(Box::new(module(from)));
        }
        let each = |one: Node<'_>| {
            let (name, alias) = match self.word(one, "alias") {
                "" if from.is_empty() => [self.source(one).split('.').next().unwrap_or_default(); 2].into(),
                "" => (self.source(one), self.source(one)),
                alias => (self.word(one, "name"), alias),
            };
            let value = if from.is_empty() { module(name) } else { member(one, module(from), name) };
            assign(one, at(one, Kind::Name(alias.into())), value, false)
        };
        Kind::Sequence(names.into_iter().map(each).collect())
    }
}
