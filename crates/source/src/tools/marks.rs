//! Finds the handlers that a framework collects by itself: through a decorator, a base class or a trait's method.

use mcpwarrant_redact::secret::name_words;
use mcpwarrant_syntax::{Expr, Language};

use super::{Handler, Role, role_of};
use crate::flow::{Flow, Member, Value};
use crate::library::Offer;
use crate::project::{Site, type_name};

impl<'a> Flow<'a> {
    pub(crate) fn add_marked_handlers(&mut self) {
        for unit in self.project.units {
            let mark = |decorators: &'a [Expr]| {
                decorators.iter().find_map(|decorator| unit.library.mark(decorator.callee().last_name()))
            };
            let is_shared =
                |offer: &Offer| matches!(offer, Offer::AnyTool | Offer::AnyOther | Offer::ToolList);
            for scope in &unit.scopes {
                let is_of_sdk = || {
                    scope.class().is_some_and(|class| {
                        class.bases.iter().any(|base| {
                            type_name(base).contains("Handler") || type_name(base).contains("Router")
                        })
                    })
                };
                let by_name =
                    unit.library.mark(&scope.function.name).filter(|offer| is_shared(offer) && is_of_sdk());
                let Some(offer) =
                    mark(&scope.function.decorators).filter(|offer| !is_shared(offer)).or(by_name)
                else {
                    continue;
                };
                self.at_top_level(scope.at.file, |flow| {
                    let mut handler = Handler {
                        function: flow.closure_of(scope).map(Value::Function),
                        ..Handler::new(offer, scope.at)
                    };
                    if !is_shared(&offer) {
                        let name = match unit.language {
                            Language::CSharp => flow
                                .intern(&name_words(scope.function.name.trim_end_matches("Async")).join("_")),
                            _ => &scope.function.name,
                        };
                        handler.name = name;
                        handler.description = flow.eval(scope.at.to(&scope.function.doc)).text();
                        flow.read_decorators(&mut handler, &scope.function.decorators, scope.at);
                    }
                    flow.add_handler(handler);
                    // A registration by reflection most likely registers these methods.
                    flow.has_guessed_tools |= offer == Offer::Tool && unit.library.sees_members;
                });
            }
            for (at, class) in unit.nodes.iter().filter_map(|node| Some((node.at, node.at.class()?))) {
                let of_base = || {
                    class
                        .bases
                        .iter()
                        .map(type_name)
                        .filter(|base| base.starts_with("MCP"))
                        .find_map(|base| unit.library.mark(base))
                };
                if let Some(offer) =
                    mark(&class.decorators).or_else(of_base).filter(|offer| !is_shared(offer))
                {
                    self.at_top_level(at.file, |flow| flow.add_marked_class(offer, at));
                }
            }
        }
    }

    /// Adds the methods to which any decorator gives a name and a description, unless they are among `known`.
    pub(crate) fn add_decorated_tools(&mut self, known: &foldhash::HashSet<&str>) {
        let describes = |options: &Expr| {
            let has_name = options.field("name Name").is_some()
                || options
                    .call()
                    .and_then(|(_, given)| given.first()?.text())
                    .is_some_and(|name| !name.contains(['/', ' ']));
            let is_of_mcp = |key: &str| key.ends_with("Description") && key.to_lowercase().contains("mcp");
            (options.field("name").is_some() && options.field("description").is_some())
                || (has_name && options.pairs().any(|(key, _)| is_of_mcp(key)))
        };
        let is_tool = |decorator: &Expr| {
            describes(decorator)
                || decorator.call().is_some_and(|(_, arguments)| arguments.iter().any(describes))
        };
        for scope in
            self.project.units.iter().flat_map(|unit| &unit.scopes).filter(|scope| scope.class.is_some())
        {
            let Some(decorator) = scope.function.decorators.iter().find(|decorator| is_tool(decorator))
            else {
                continue;
            };
            self.at_top_level(scope.at.file, |flow| {
                let mut tool = Handler {
                    function: flow.closure_of(scope).map(Value::Function),
                    ..Handler::new(Offer::Tool, scope.at)
                };
                flow.read_decorators(&mut tool, std::slice::from_ref(decorator), scope.at);
                if !tool.name.is_empty() && !known.contains(tool.name) {
                    flow.add_handler(tool);
                    flow.has_guessed_tools = true;
                }
            });
        }
    }

    /// Adds a class that is one tool.
    fn add_marked_class(&mut self, offer: Offer, at: Site<'a>) -> Option<()> {
        let (class, mut handler) = (self.class_at(at)?, Handler::new(offer, at));
        if self.project.unit(at).language == Language::Rust {
            // The struct holds the arguments, and has a method that runs the tool.
            let rank = |member: &Member<'a>| {
                if let Some(Role::Runs(rank)) = role_of(member.name()) {
                    member.slot.value.function().map(|_| rank)
                } else {
                    None
                }
            };
            let method = self.classes[class]
                .members
                .iter()
                .filter_map(|member| Some((rank(member)?, *member)))
                .min_by_key(|(rank, _)| *rank)
                .map(|(_, member)| member);
            handler.function =
                method.and_then(|method| self.method(method, Value::Class(class))).map(Value::Function);
            handler.shape = self.shape_of_class(class);
        } else {
            let instance = self.instance_of(class);
            self.read_value(&mut handler, instance, 0);
        }
        self.read_decorators(&mut handler, &at.class()?.decorators, at);
        if handler.function.is_some() || !self.library().sees_members {
            return (!handler.name.is_empty()).then(|| self.add_handler(handler));
        }
        // Without one method that runs it, each of its methods is one of the tool's actions.
        for member in
            self.classes[class].members.clone().into_iter().filter(|member| member.name() != "constructor")
        {
            let this = self.instance_of(class);
            if let Some(action) = self.method(member, this).filter(|_| !handler.name.is_empty()) {
                self.add_handler(Handler { function: Some(Value::Function(action)), ..handler });
            }
        }
        Some(())
    }

    fn read_decorators(&mut self, handler: &mut Handler<'a>, decorators: &'a [Expr], at: Site<'a>) {
        let frame = handler.function.and_then(Value::closure).map_or(at.file, |closure| closure.frame);
        let mut hints = Vec::new();
        for (callee, arguments) in decorators.iter().filter_map(Expr::call) {
            let is_mark = decorators.len() == 1 || self.library().mark(callee.last_name()).is_some();
            for argument in arguments.iter().filter(|_| is_mark || callee.last_name() == "Description") {
                let value = self.in_place(at.file, frame, |flow| flow.eval(at.to(argument)));
                let key =
                    if let mcpwarrant_syntax::Kind::Pair(key, _) = &argument.kind { &**key } else { "" };
                let is_name = value.fixed().is_some_and(|text| !text.is_empty() && !text.contains(' '));
                match (key, value) {
                    ("name" | "Name" | "", _)
                        if is_name
                            && is_mark
                            && (!key.is_empty() || std::ptr::eq(argument, &arguments[0])) =>
                    {
                        handler.name = value.fixed().unwrap_or_default()
                    }
                    ("description" | "Description" | "value" | "", Value::Text(text)) => {
                        handler.description = Some(text)
                    }
                    (_, Value::Text(text)) if key.ends_with("Description") => {
                        handler.description = Some(text)
                    }
                    (_, Value::Bool(_)) => hints.push((key, value)),
                    ("", Value::Object(_)) => self.read_value(handler, value, 0),
                    (_, Value::Outside(_)) => hints.extend(self.entries(value)),
                    _ => {}
                }
            }
        }
        if !hints.is_empty() {
            handler.annotations = Some(Value::Object(self.record(&hints, at)));
        }
    }
}
