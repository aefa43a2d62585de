//! Decides what the SDK gives each parameter of a handler: a value of the caller's, the request, or something of its own.

use super::value::{Args, Closure, Value};
use super::{Flow, Member, Origin, Part, Taint};
use crate::has_word;
use crate::library::Offer;
use crate::project::{Site, type_name};
use crate::tools::{Handler, takes_all_arguments};
use mcpwarrant_syntax::{Expr, Kind, Language, Receiver, Slot};

/// A parameter with one of these words in its type is supplied by the framework.
const SUPPLIED: [&str; 16] = [
    "Context",
    "Session",
    "Exchange",
    "Server",
    "Peer",
    "Cancellation",
    "Progress",
    "Logger",
    "McpLog",
    "Provider",
    "HttpClient",
    "Extension",
    "Sampling",
    "Elicitation",
    "Meta",
    "Connection",
];

impl<'a> Flow<'a> {
    /// Returns the function that a Python decorator's wrapper stands for.
    pub(crate) fn unwrapped(&mut self, closure: &'a Closure<'a>) -> &'a Closure<'a> {
        let mut inner = closure;
        for _ in 0..16 {
            let attributes = self.attributes(inner);
            let Some(next) = self.objects[attributes]
                .fields
                .get("__wrapped__")
                .and_then(|next| next.options().find_map(Value::closure))
            else {
                break;
            };
            inner = next;
        }
        inner
    }

    /// Returns whether the framework supplies a handler's parameter, so that it is none of the caller's.
    pub(crate) fn is_supplied(&mut self, slot: &'a Slot, at: Site<'a>) -> bool {
        let is_marked =
            |expr: &Expr| has_word("Depends CurrentContext FromKeyedServices FromServices", expr.last_name());
        let kind = match &slot.annotation.kind {
            Kind::Binary(_, sides) => type_name(&sides[0]),
            Kind::Index(sides) if sides[0].last_name() == "Optional" => type_name(&sides[1]),
            _ => type_name(&slot.annotation),
        };
        let own = if let Value::Class(class) = self.type_named(at.to(&slot.annotation)) {
            Some(class)
        } else {
            None
        };
        let is_model = own.is_some_and(|class| {
            self.outside_bases(class).any(|base| has_word("BaseModel TypedDict", base.name))
        });
        let is_injected = self.project.unit(at).language == Language::CSharp
            && !slot.decorators.iter().any(|decorator| decorator.callee().last_name() == "Description")
            && matches!(self.type_named(at.to(&slot.annotation)), Value::Class(class) if self.classes[class].members.iter().any(|member| member.slot.value.function().is_some_and(|method| !method.is_getter && method.name != "constructor")));
        (SUPPLIED.iter().any(|word| kind.contains(word))
            && !kind.contains("Metadata")
            && (own.is_none() || (kind.ends_with("Context") && !is_model)))
            || is_injected
            || slot.target.name() == Some("ctx")
            || slot.decorators.iter().chain([&slot.value, &slot.annotation]).any(|expr| expr.has(&is_marked))
    }

    /// Returns whether a parameter has a type that holds behaviour or shared state, which no request can carry.
    fn is_service(&mut self, slot: &'a Slot, at: Site<'a>) -> bool {
        let is_method = |member: &Member<'a>| member.slot.value.function().is_some();
        has_word("Arc Rc Mutex State", type_name(&slot.annotation))
            || matches!(self.type_named(at.to(&slot.annotation)), Value::Class(class)
                if self.classes[class].members.iter().filter(|member| is_method(member)).count() > 3
                    && !["Request", "Message", "Params"].iter().any(|word| self.classes[class].name.contains(word)))
    }

    /// Makes the arguments that the SDK of the handler's language gives it.
    pub(super) fn arguments_for(&mut self, handler: &Handler<'a>, closure: &'a Closure<'a>) -> Args<'a> {
        let own = self.unwrapped(closure);
        let (at, language, parameters) =
            (own.at, self.project.unit(own.at).language, &own.function.parameters);
        let place = parameters
            .iter()
            .find(|slot| slot.target.name().is_some_and(|name| name != "ctx"))
            .map_or(at, |slot| at.to(&slot.target));
        let shape = handler.shape.or_else(|| {
            matches!(handler.offer, Offer::Resource | Offer::Prompt | Offer::Completion)
                .then(|| self.shape_of_signature(closure))
                .flatten()
        });
        let all = Taint { shape, ..self.source(Origin::Argument, "", place) };
        let (request, is_shared) = (
            self.tainted(Taint { part: Part::Request, ..all }),
            matches!(handler.offer, Offer::AnyTool | Offer::AnyOther | Offer::ToolList),
        );
        let (all, mut values) = (&*self.arena.alloc(all), Vec::new());
        if language.is_script() {
            let name = parameters.first().and_then(|slot| slot.target.name()).unwrap_or_default();
            let is_context_first = parameters.len() > 1 && has_word("ctx context client", name);
            return match handler.offer {
                _ if !handler.name.is_empty() && is_shared => self.args(&[request; 3]),
                _ if is_shared => self.args(&[request, Value::Unknown]),
                Offer::Resource => {
                    let uri = Taint { part: Part::Url, ..self.source(Origin::Argument, "uri", place) };
                    let is_template = parameters.len() > 1 || !has_word("uri url", name);
                    if is_template {
                        self.args(&[
                            if name.is_empty() { self.tainted(*all) } else { self.tainted(uri) },
                            self.tainted(*all),
                            Value::Unknown,
                        ])
                    } else {
                        self.unknown_args()
                    }
                }
                _ if is_context_first => self.args(&[Value::Unknown, self.tainted(*all)]),
                _ => self.args(&[self.tainted(*all), Value::Unknown]),
            };
        }
        if closure.this.is_none() && own.function.receiver != Receiver::None && language == Language::Rust {
            values.push(self.tainted(*all));
        }
        let (mut keywords, is_lambda) =
            (Vec::new(), own.function.decorators.is_empty() && language == Language::Java);
        for (index, slot) in parameters.iter().enumerate().skip(own.bound.values.len()) {
            let (name, kind, at) =
                (slot.target.name().unwrap_or_default(), type_name(&slot.annotation), at.to(&slot.target));
            let is_request = ["Request", "CallToolParams"].iter().any(|word| kind.contains(word))
                && !self.in_place(at.file, own.frame, |flow| {
                    matches!(flow.type_named(at.to(&slot.annotation)), Value::Class(_)) && !is_shared
                });
            let value = match () {
                () if is_request && (kind != "RequestContext" || language == Language::CSharp) => request,
                () if self.in_place(at.file, own.frame, |flow| flow.is_supplied(slot, at))
                    || (is_lambda && index + 1 < parameters.len() && !is_shared) =>
                {
                    Value::Unknown
                }
                () if is_shared && self.in_place(at.file, own.frame, |flow| flow.is_service(slot, at)) => {
                    Value::Unknown
                }
                () if is_shared && name == "method" => self.requested_method(at),
                () if is_shared && has_word("name tool_name toolName", name) => self.requested_name(),
                () if is_shared
                    && language == Language::Python
                    && handler.offer == Offer::AnyTool
                    && index == 0
                    && parameters.len() == 2
                    && handler.name.is_empty() =>
                {
                    self.requested_name()
                }
                () if is_shared && has_word("uri", name) => self.field_of(all, "uri", at),
                () if is_shared
                    && (has_word("arguments args", name)
                        || language == Language::Python && index == 1 && name != "params") =>
                {
                    self.tainted(*all)
                }
                () if is_shared || is_lambda => request,
                () if takes_all_arguments(slot, language)
                    || (name == "arguments" && shape.is_none_or(|shape| shape.fields.len() != 1)) =>
                {
                    self.tainted(*all)
                }
                () if matches!(slot.target.kind, Kind::SpreadKeywords(_)) => {
                    keywords.push(("", self.tainted(*all)));
                    continue;
                }
                () if name.is_empty() || own.bound.keyword(name).is_some() => continue,
                () => self.field_of(all, name, at),
            };
            if language == Language::Python && !is_shared {
                keywords.push((name, value))
            } else {
                values.push(value)
            }
        }
        Args { keywords: self.arena.alloc_slice_copy(&keywords), ..self.args(&values) }
    }
}
