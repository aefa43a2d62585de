//! Reads a handler's name, description, schema and function from the values that are handed to an SDK.

use mcpwarrant_syntax::Language;

use super::roles::{DESCRIPTIONS, HANDLERS, NAMES, Role, SCHEMAS, role_of};
use super::{Handler, Shape};
use crate::flow::{Args, Call, Flow, ObjectId, Outside, Value};
use crate::has_word;
use crate::library::{Does, Offer};
use crate::project::Site;

const MAX_DEPTH: usize = 5;
const MAX_NAME_BYTES: usize = 200;
const MAX_HANDLERS: usize = 50_000;

impl<'a> Flow<'a> {
    pub(crate) fn apply_sdk(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        let (callee, args, at) = (call.callee?, call.written, call.at);
        self.note_reached(at);
        match call.does {
            Does::Registers(offer) => return self.register(offer, call),
            Does::SetsHandler => {
                let kind = args.get(0);
                let written =
                    kind.fixed().or(kind.outside().map(|schema| schema.name)).filter(|name| name.len() > 3);
                let written = written.or(at.expr.call()?.1.first().map(|first| first.last_name()))?;
                let offer = offer_of(written).or_else(|| self.method_in(kind).and_then(offer_of))?;
                self.add_handler(Handler { function: args.all().next_back(), ..Handler::new(offer, at) });
            }
            Does::Server => {
                let records = Vec::from_iter(args.values.iter().flat_map(|value| self.entries(*value)));
                for (name, value) in args.keywords.iter().copied().chain(records) {
                    if let Some(offer) = offer_of(name).filter(|_| value.closure().is_some()) {
                        self.add_handler(Handler { function: Some(value), ..Handler::new(offer, at) });
                    } else if name == "tools" && self.is_list(value) {
                        self.register(Offer::Tool, Call { written: self.args(&[value]), ..call });
                    }
                }
                let given = self
                    .option(args, "instructions Instructions ServerInstructions")
                    .or((call.name == "WithInstructions").then_some(call.subject));
                self.instructions =
                    self.instructions.or(given.and_then(|given| given.defaults().find_map(Value::text)));
            }
            Does::Mounts => {
                let server =
                    args.all().find(|value| value.object().is_some() || value.outside().is_some())?;
                let (prefix, server) = (
                    args.all().find_map(Value::fixed).filter(|prefix| !prefix.starts_with('/'))?,
                    self.server_of(server),
                );
                self.mount(server, prefix);
            }
            Does::Listens { is_open } => {
                let settings = if args.values.is_empty() && call.receiver.object().is_some() {
                    Args { keywords: args.keywords, ..self.args(&[call.receiver]) }
                } else {
                    args
                };
                self.note_listener(callee, settings, is_open, at);
                self.run_callbacks(args, at);
            }
            _ => return None,
        }
        Some(self.link(Some(callee), callee.name, Some(args), at))
    }

    /// Finds the name of a method, such as `tools/call`, in a schema of a request.
    fn method_in(&self, schema: Value<'a>) -> Option<&'a str> {
        let mut given = schema.outside()?.links().filter_map(|link| link.args);
        let literal = given.find_map(|args| self.option(args, "method"))?;
        literal.outside()?.args?.get(0).fixed()
    }

    fn server_of(&self, server: Value<'a>) -> usize {
        let made = server.outside().or_else(|| self.objects[server.object()?].outside);
        let made = made.and_then(|made| made.links().filter(|link| link.args.is_some()).last());
        made.map_or(0, |made| made.at.key())
    }

    fn register(&mut self, offer: Offer, call: Call<'a>) -> Option<Value<'a>> {
        let (callee, args, at) = (call.callee?, call.written, call.at);
        let is_several =
            |value: &Value<'a>| self.is_list(*value) || value.object().is_some() || value.outside().is_some();
        let each = match args.values {
            [only]
                if self.is_list(*only)
                    || matches!(only, Value::Either(_))
                        && only.options().all(|option| is_several(&option)) =>
            {
                let items = if self.is_list(*only) { self.items(*only) } else { vec![*only] };
                items.into_iter().flat_map(Value::options).map(|item| self.args(&[item])).collect()
            }
            [_, _, ..] if call.name.ends_with('s') => {
                args.values.iter().map(|item| self.args(&[*item])).collect()
            }
            _ => vec![args],
        };
        for args in each {
            let mut handler = Handler { server: self.server_of(call.receiver), ..Handler::new(offer, at) };
            // A decorator gets its options in one call and the function in the next. A builder gets one part in each.
            let is_own = |link: &&Outside<'a>| {
                link.name == callee.name || callee.name == "callHandler" && link.name == "tool"
            };
            let earlier = callee
                .links()
                .filter(|_| callee.args.is_some() || callee.name == "callHandler")
                .filter(is_own)
                .find_map(|link| link.args);
            earlier.into_iter().chain([args]).for_each(|args| self.read_args(&mut handler, args, 0));
            handler.function = handler.function.or_else(|| self.method_named(at));
            let is_meant = args.values.len() > 1 && matches!(offer, Offer::Tool)
                || ["add", "Add", "register"].iter().any(|verb| call.name.starts_with(verb));
            match handler.function {
                Some(_) => {
                    self.resolved.insert(at.key());
                    self.add_handler(handler);
                }
                None if is_meant && offer == Offer::Tool && !self.is_in_request() => {
                    self.unresolved.push(at);
                    if !handler.name.is_empty() {
                        self.add_handler(handler);
                    }
                }
                None if is_meant
                    || args.all().next().is_none()
                    || offer == Offer::Tool
                    || self.project.unit(at).language == Language::Python && !self.is_in_request() => {}
                None => return None,
            }
        }
        let is_python = self.project.unit(at).language == Language::Python;
        Some(if is_python && call.subject.closure().is_some() {
            call.subject
        } else {
            self.link(Some(callee), callee.name, Some(args), at)
        })
    }

    /// Finds the last argument of `call` by its name, if it is a method of an unknown object and only one class has it.
    fn method_named(&mut self, call: Site<'a>) -> Option<Value<'a>> {
        let [_, .., last] = call.expr.call()?.1 else { return None };
        let name = last.owner().map(|_| last.last_name()).filter(|name| !has_word(HANDLERS, name))?;
        let [owner] = Vec::from_iter(self.project.owners_of(name, call.file).take(2))[..] else {
            return None;
        };
        let class = self.class_at(owner)?;
        let this = self.instance_of(class);
        self.method(self.slot(class, name)?, this).map(Value::Function)
    }

    pub(crate) fn add_handler(&mut self, mut handler: Handler<'a>) {
        let closure = handler.function.and_then(|function| function.options().find_map(Value::closure));
        if let Some(closure) =
            closure.filter(|closure| self.project.unit(closure.at).language == Language::Python)
        {
            let [name, doc] =
                ["__name__", "__doc__"].map(|name| self.member(Value::Function(closure), name, closure.at));
            if handler.name.is_empty()
                && matches!(handler.offer, Offer::Tool | Offer::Prompt | Offer::Resource)
            {
                self.read_name(&mut handler, name);
            }
            handler.description = handler.description.or(doc.text());
        }
        closure.into_iter().for_each(|closure| self.note_handler(closure));
        if handler.offer == Offer::Tool && handler.shape.is_none() {
            handler.shape = closure.and_then(|closure| self.shape_of_signature(closure));
        }
        let function = closure.map_or(0, |closure| self.unwrapped(closure).at.key());
        // Handlers without a name are only the same if the same code has asked for them.
        let context = match closure.filter(|_| handler.name.is_empty()) {
            Some(closure) if handler.offer == Offer::Tool => closure.frame,
            Some(_) => self.calling_function(),
            None => handler.server,
        };
        if self.handlers.len() < MAX_HANDLERS
            && self.known_handlers.insert((handler.offer, handler.name, function, context))
        {
            self.handlers.push(handler);
        }
    }

    fn read_name(&mut self, handler: &mut Handler<'a>, value: Value<'a>) {
        let text = value
            .defaults()
            .chain(value.options())
            .find(|option| option.fixed().is_some_and(|name| !name.is_empty()));
        if let Some((name, text)) = text
            .and_then(|text| text.fixed().zip(text.text()))
            .filter(|(name, _)| name.len() <= MAX_NAME_BYTES)
        {
            (handler.name, handler.at) = (name, text.at);
        }
    }

    fn read_args(&mut self, handler: &mut Handler<'a>, args: Args<'a>, depth: usize) {
        let mut is_first = handler.name.is_empty();
        for value in args.values {
            match value.defaults().chain(value.options()).find_map(Value::text) {
                Some(_) if is_first => self.read_name(handler, *value),
                Some(text) if text.shown().trim_start().starts_with('{') => {}
                Some(text) => handler.description = handler.description.or(Some(text)),
                None => self.read_value(handler, *value, depth),
            }
            is_first &= handler.name.is_empty() && value.text().is_none();
        }
        args.keywords.iter().for_each(|(name, value)| self.read_field(handler, name, *value, depth));
    }

    fn read_field(&mut self, handler: &mut Handler<'a>, name: &str, value: Value<'a>, depth: usize) {
        match name {
            _ if value.closure().is_some() => {
                handler.function = Some(value)
                    .filter(|_| has_word(HANDLERS, name) || has_word("name_or_fn callHandler", name))
                    .or(handler.function)
            }
            _ if has_word(NAMES, name) => self.read_name(handler, value),
            _ if has_word(DESCRIPTIONS, name) => {
                handler.description =
                    value.defaults().chain(value.options()).find_map(Value::text).or(handler.description)
            }
            _ if has_word(SCHEMAS, name) && !value.is_null() => {
                handler.shape = Some(self.shape_of_value(value, handler.at))
            }
            "annotations" | "Annotations" => handler.annotations = Some(value),
            _ if has_word("Tool tool Resource Prompt", name) || has_word(HANDLERS, name) => {
                self.read_value(handler, value, depth + 1)
            }
            _ => {}
        }
    }

    /// Adds to `handler` whatever one value says about it.
    pub(crate) fn read_value(&mut self, handler: &mut Handler<'a>, value: Value<'a>, depth: usize) {
        if depth > MAX_DEPTH {
            return;
        }
        match value {
            Value::Function(_) => handler.function = Some(value),
            Value::Either(_) if value.options().any(|option| option.closure().is_some()) => {
                handler.function = Some(value)
            }
            Value::Either(_) => value
                .defaults()
                .filter(|option| !option.is_null())
                .for_each(|option| self.read_value(handler, option, depth + 1)),
            Value::Class(_) => handler.shape = handler.shape.or(Some(self.shape_of_value(value, handler.at))),
            Value::Object(id) if self.objects[id].is_list => {}
            Value::Object(id) => {
                let fields = self.parts_of(id);
                let is_option = |(name, value): &(&str, Value<'a>)| match *name {
                    "description" | "Description" | "title" | "name" | "Name" => {
                        value.options().any(|option| {
                            option.text().is_some() || matches!(option, Value::Unknown | Value::Present)
                        })
                    }
                    _ => {
                        has_word(
                            "inputSchema input_schema InputSchema argsSchema outputSchema annotations Tool",
                            name,
                        ) || value.closure().is_some()
                    }
                };
                if fields.iter().any(|(name, _)| name.ends_with("Hint")) {
                    handler.annotations = Some(value);
                } else if fields.iter().any(is_option)
                    && !fields.iter().any(|(name, _)| *name == "properties")
                {
                    fields.into_iter().for_each(|(name, value)| self.read_field(handler, name, value, depth));
                } else if handler.shape.is_none() {
                    handler.shape = Some(self.shape_of_value(value, handler.at));
                }
            }
            Value::Outside(outside)
                if has_word("zod valibot arktype", outside.root()) || outside.root() == "z" =>
            {
                handler.shape = handler.shape.or(Some(self.shape_of_value(value, handler.at)))
            }
            Value::Outside(outside) => self.read_builder(handler, outside, depth),
            // What stands between the description and the handler is the schema.
            Value::Unknown | Value::Present
                if depth == 0 && handler.description.is_some() && handler.function.is_none() =>
            {
                handler.shape = handler.shape.or(Some(self.shape_of_value(value, handler.at)))
            }
            _ => {}
        }
    }

    /// Returns the members of an object that may describe a tool, under the names that the SDKs use for them.
    pub(crate) fn parts_of(&mut self, id: ObjectId) -> Vec<(&'a str, Value<'a>)> {
        let (this, at) = (Value::Object(id), self.objects[id].at);
        let mut parts = if self.objects[id].class.is_none() { self.entries(this) } else { Vec::new() };
        let mut best = None;
        for name in self.member_names(id) {
            match role_of(name) {
                Some(Role::Part(known))
                    if !parts.iter().any(|(name, value)| *name == known && value.closure().is_none()) =>
                {
                    let value = match self.member(this, name, at) {
                        getter @ Value::Function(own) if own.function.parameters.is_empty() => {
                            self.call_value(getter, Args::default(), at)
                        }
                        value => value,
                    };
                    parts.extend(
                        (!matches!(value, Value::Null | Value::Unknown | Value::Function(_)))
                            .then_some((known, value)),
                    );
                }
                Some(Role::Runs(rank)) if best.is_none_or(|(known, _)| rank < known) => {
                    let value = self.member(this, name, at);
                    best = if value.options().any(|option| option.closure().is_some()) {
                        Some((rank, value))
                    } else {
                        best
                    };
                }
                _ => {}
            }
        }
        parts.extend(best.map(|(_, function)| ("handler", function)));
        parts
    }

    /// Reads the calls that build a definition, such as `Tool.builder().name(…)` or `NewTool(…, WithString(…))`.
    fn read_builder(&mut self, handler: &mut Handler<'a>, last: &'a Outside<'a>, depth: usize) {
        let calls = Vec::from_iter(last.links().filter_map(|link| Some((link, link.args?))));
        for (link, args) in calls.into_iter().rev() {
            let of_tools =
                |link: &Outside<'a>| link.name.contains("Tool") || link.name.ends_with("Specification");
            let part =
                link.name.strip_prefix("With").or(link.name.strip_prefix("with_")).unwrap_or(link.name);
            if let Some(field) = self.shape_of_option(part, args).filter(|_| link.name.starts_with("With")) {
                let old = handler.shape.copied().unwrap_or(Shape::new("", handler.at));
                let fields = self.arena.alloc_slice_copy(&[old.fields, &[field]].concat());
                handler.shape = Some(self.arena.alloc(Shape { fields, ..old }));
            } else if let Some(hint) = part.strip_suffix("Annotation").filter(|hint| hint.ends_with("Hint")) {
                let known = handler.annotations.map_or(Vec::new(), |known| self.entries(known));
                handler.annotations =
                    Some(Value::Object(self.record(&[&known[..], &[(hint, args.get(0))]].concat(), link.at)));
            } else if part.ends_with("Annotation") || part.ends_with("Annotations") {
                handler.annotations =
                    Some(if args.keywords.is_empty() { args.get(0) } else { Value::Outside(link) });
            } else if [NAMES, DESCRIPTIONS, SCHEMAS, "tool callHandler"]
                .iter()
                .any(|names| has_word(names, part))
            {
                self.read_field(handler, part, args.get(0), depth);
            } else if of_tools(link)
                || link
                    .parent
                    .is_some_and(|parent| parent.args.is_none() && parent.parent.is_some_and(of_tools))
                || link.name.starts_with("from_")
                || link.name == "tool"
            {
                self.read_args(handler, args, depth + 1);
            } else {
                // A library has wrapped the handler.
                args.values
                    .iter()
                    .filter(|value| value.closure().is_some())
                    .for_each(|function| handler.function = Some(*function));
            }
        }
    }

    /// Returns the name in a definition that a library has built.
    pub(crate) fn declared_name(&mut self, definition: &'a Outside<'a>) -> Option<Value<'a>> {
        definition.links().any(|link| link.name.contains("Tool")).then_some(())?;
        let mut handler = Handler::new(Offer::Tool, definition.at);
        self.read_builder(&mut handler, definition, MAX_DEPTH);
        (!handler.name.is_empty()).then(|| self.fixed(handler.name, handler.at))
    }
}

/// Tells from the name of a request's schema, its method or its option what the handler does.
fn offer_of(name: &str) -> Option<Offer> {
    let name = name.to_lowercase().replace(['_', '/'], "");
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    match () {
        () if has(&["calltool", "toolscall"]) => Some(Offer::AnyTool),
        () if has(&["listtools", "toolslist"]) => Some(Offer::ToolList),
        () if has(&["readresource", "resourcesread", "getprompt", "promptsget", "complet"]) => {
            Some(Offer::AnyOther)
        }
        () => None,
    }
}
