//! Reads members, items and slices of values.

use mcpwarrant_syntax::{Form, Kind, Language, Receiver};

use super::Flow;
use super::builtins::Call;
use super::classes::Member;
use super::safety::Safety;
use super::taint::{Origin, Part, Taint};
use super::value::{Args, ClassId, Closure, ObjectId, Value};
use crate::has_word;
use crate::library::Does;
use crate::project::Site;

/// A key that may be several things counts as unknown if there would be more look-ups than this.
const MAX_COMBINATIONS: usize = 12;
const REQUESTS: &str = "req request r requestInfo http_request httpRequest Extra Request";

impl<'a> Flow<'a> {
    pub(crate) fn member(&mut self, owner: Value<'a>, name: &'a str, at: Site<'a>) -> Value<'a> {
        if let Some(source) = self.caller_data(owner, name, at) {
            return source;
        }
        let value = match owner {
            Value::Either(_) => return self.each(owner, |flow, owner| flow.member(owner, name, at)),
            Value::Object(id) => self.object_member(id, name, at),
            Value::Class(class) => {
                match (self.objects[self.classes[class].statics].fields.get(name), self.slot(class, name)) {
                    (_, Some(member)) if member.slot.value.function().is_some() => {
                        self.bound_member(member, owner, at)
                    }
                    (Some(value), _) => self.as_changed(value, name, at),
                    (_, Some(member)) => self.static_value(member),
                    _ if has_word("__name__ name Name", name) => self.fixed(self.classes[class].name, at),
                    _ if name == "__doc__" => self.classes[class]
                        .at
                        .class()
                        .map_or(Value::Unknown, |own| self.eval(self.classes[class].at.to(&own.doc))),
                    _ => Value::Unknown,
                }
            }
            Value::Module(file) => self.exported(file, name, at).unwrap_or_default(),
            Value::Package(package) => self.package_member(package, name, at),
            Value::Function(closure) => self.function_member(closure, name, at),
            Value::Outside(outside) => self.outside_member(outside, name, at),
            Value::Text(_) => self.text_member(owner, name, at),
            Value::Null => Value::Null,
            Value::ToolName => owner,
            _ => Value::Unknown,
        };
        self.possible(value)
    }

    /// Recognises the token and the headers of an incoming request, whose type is mostly unknown.
    fn caller_data(&self, owner: Value<'a>, name: &str, at: Site<'a>) -> Option<Value<'a>> {
        let is_token = name == "token";
        let holder =
            (is_token || matches!(name, "headers" | "Header" | "Headers")).then(|| at.expr.owner_name())?;
        let is_incoming = match owner {
            Value::Outside(made) => {
                made.at.expr.call().is_none() || made.name.starts_with("get_") || made.args.is_none()
            }
            Value::Either(_) => owner
                .options()
                .all(|option| option.is_null() || matches!(option, Value::Unknown | Value::Present)),
            _ => owner.is_opaque() || owner.bare().is_some(),
        };
        match is_token {
            true => (is_incoming && has_word("authInfo auth", holder)).then(|| self.token(at)),
            false => (is_incoming && has_word(REQUESTS, holder)).then(|| self.headers(at)),
        }
    }

    fn object_member(&mut self, id: ObjectId, name: &'a str, at: Site<'a>) -> Value<'a> {
        let (this, object) = (Value::Object(id), &self.objects[id]);
        let (class, outside, rest, is_shared) =
            (object.class, object.outside, object.rest, self.is_shared(id));
        if let Some(value) = object.fields.get(name) {
            return match value {
                Value::Function(closure)
                    if closure.this.is_none()
                        && closure.function.receiver != Receiver::None
                        && self.project.unit(at).language.is_script() =>
                {
                    let bound = self.arena.alloc(Closure { this: Some(this), ..*closure });
                    if closure.function.is_getter {
                        self.enter(bound, Args::default(), Some(at))
                    } else {
                        Value::Function(bound)
                    }
                }
                _ if is_shared => self.as_changed(value, name, at),
                _ => value,
            };
        }
        if object.is_list
            && let Some(index) = ["0 Key key Item1", "1 Value value Item2", "2 Item3"]
                .iter()
                .position(|names| has_word(names, name))
        {
            return object.items.get(index).copied().unwrap_or_default();
        } else if object.is_process {
            return if has_word("stdin StandardInput StartInfo ArgumentList", name) {
                this
            } else {
                Value::Unknown
            };
        }
        let Some(class) = class else {
            return match (self.library().property(name), rest, outside) {
                (Some(does), None, None)
                    if self.objects[id].is_list
                        || does != Does::Length
                        || name != "size"
                        || !self.objects[id].fields.all.is_empty() =>
                {
                    self.apply(Call::property(does, this, name, at)).unwrap_or_default()
                }
                (_, Some(rest), _) => self.step(|flow| flow.member(rest, name, at)),
                (.., Some(outside)) => self.link(Some(outside), name, None, at),
                _ if !self.objects[id].items.is_empty() && !self.objects[id].is_list => {
                    self.any_of(self.objects[id].items.clone())
                }
                _ if is_shared
                    && (self.project.is_changed(name) || self.objects[id].fields.all.is_empty()) =>
                {
                    Value::Unknown
                }
                _ if self.objects[id].is_list => Value::Unknown,
                _ => Value::Null,
            };
        };
        let member = self.slot(class, name);
        match (member, rest) {
            (Some(member), _) if member.slot.value.function().is_some() => {
                self.bound_member(member, this, at)
            }
            (_, Some(rest)) if !rest.is_opaque() => self.step(|flow| flow.member(rest, name, at)),
            (Some(member), _) if member.slot.is_static => {
                let value = self.static_value(member);
                let value = self.as_changed(value, name, at);
                if rest.is_some() && value.closure().is_none() { self.setting(value) } else { value }
            }
            (Some(member), _) => {
                self.objects[id].fields.set(name, Value::Unknown);
                let value = self.in_place(member.file, member.frame, |flow| {
                    flow.typed(Value::Unknown, member.value().to(&member.slot.annotation))
                });
                self.objects[id].fields.set(name, value);
                value
            }
            _ if has_word("__class__ constructor", name) => Value::Class(class),
            _ if let Some(value) = self.embedded(id, name, at) => value,
            _ if let Some(guess) = self.assigned_later(name, self.classes[class].at.file) => guess,
            _ => self
                .outside_bases(class)
                .next()
                .map_or(Value::Unknown, |base| self.link(Some(base), name, None, at)),
        }
    }

    /// Finds a field of a struct that a Go struct embeds.
    fn embedded(&mut self, id: ObjectId, name: &'a str, at: Site<'a>) -> Option<Value<'a>> {
        let class = self.objects[id].class.filter(|_| self.project.unit(at).language == Language::Go)?;
        let names = self.classes[class].bases.iter().filter_map(|base| Some(base.outside()?.name));
        let inner = names
            .filter_map(|base| self.objects[id].fields.get(base))
            .find(|inner| !inner.is_same(Value::Object(id)))?;
        inner.outside().map(|inner| self.outside_member(inner, name, at))
    }

    /// Returns a method, ready to be called on `this`.
    pub(crate) fn method(&mut self, member: Member<'a>, this: Value<'a>) -> Option<&'a Closure<'a>> {
        let (at, function) = (member.value(), member.slot.value.function()?);
        let is_python = self.project.unit(at).language == Language::Python;
        let this = match (function.receiver, this) {
            (Receiver::None, _) if !self.project.unit(at).language.is_script() => None,
            (Receiver::Class, _) => self.class_of(this).map(Value::Class),
            (_, Value::Class(_)) if !self.project.unit(at).language.is_script() => None,
            // A method of an embedded Go struct belongs to that struct.
            (_, Value::Object(id))
                if self.objects[id].class != Some(member.class)
                    && let Some(inner) = self.objects[id].fields.get(self.classes[member.class].name) =>
            {
                Some(inner)
            }
            _ => Some(this),
        };
        let own = Closure { at, function, frame: member.frame, this, bound: Args::default() };
        let decorated = (is_python && !function.decorators.is_empty()).then(|| self.static_value(member));
        Some(self.arena.alloc(match decorated.and_then(Value::closure) {
            // A decorator's wrapper gets the object as its first argument.
            Some(wrapper) if wrapper.at.key() != at.key() => Closure {
                bound: Args { values: self.arena.alloc_slice_fill_iter(this), keywords: &[] },
                ..*wrapper
            },
            _ => own,
        }))
    }

    fn bound_member(&mut self, member: Member<'a>, this: Value<'a>, at: Site<'a>) -> Value<'a> {
        let Some(closure) = self.method(member, this) else { return Value::Unknown };
        let is_getter = member.slot.value.function().is_some_and(|function| function.is_getter);
        if is_getter { self.enter(closure, Args::default(), Some(at)) } else { Value::Function(closure) }
    }

    /// Returns the object that holds the attributes of a function.
    pub(crate) fn attributes(&mut self, closure: &Closure<'a>) -> ObjectId {
        let key =
            (closure.at.key(), if closure.function.receiver == Receiver::None { closure.frame } else { 0 });
        if let Some(id) = self.function_fields.get(&key) {
            return *id;
        }
        let id = self.record(&[], closure.at);
        *self.function_fields.entry(key).or_insert(id)
    }

    fn function_member(&mut self, closure: &'a Closure<'a>, name: &'a str, at: Site<'a>) -> Value<'a> {
        let id = self.attributes(closure);
        match (self.objects[id].fields.get(name), self.objects[id].fields.get("__wrapped__"), name) {
            (Some(value), ..) => value,
            (_, Some(inner), _) => self.step(|flow| flow.member(inner, name, at)),
            (.., "__name__" | "name") if !closure.function.name.is_empty() => {
                self.fixed(&closure.function.name, closure.at)
            }
            (.., "__doc__") => self.eval(closure.at.to(&closure.function.doc)),
            // A library's decorator has wrapped the function in an object.
            (.., "fn" | "func" | "__func__") => Value::Function(closure),
            _ => Value::Unknown,
        }
    }

    fn text_member(&mut self, owner: Value<'a>, name: &'a str, at: Site<'a>) -> Value<'a> {
        let bare = owner.bare();
        if let Some(member) = self
            .class_of(owner)
            .and_then(|class| self.slot(class, name))
            .filter(|member| member.slot.value.function().is_some())
        {
            return self.bound_member(member, owner, at);
        }
        let is_record = bare.is_some_and(|taint| matches!(taint.part, Part::Whole | Part::Request));
        let is_field = bare.and_then(|taint| taint.shape?.field(name)).is_some();
        match (self.library().property(name), bare) {
            (Some(does), _)
                if !is_field
                    && (!is_record
                        || (does == Does::Length && bare.is_some_and(|taint| !taint.subject.is_empty()))) =>
            {
                self.apply(Call::property(does, owner, name, at)).unwrap_or_default()
            }
            (_, Some(taint)) if is_record => self.field_of(taint, name, at),
            (_, Some(taint)) if taint.part == Part::Url => self.url_part(owner, name),
            // A member of an enum is stored as its value.
            _ if name == "value" || self.is_tainted(owner) => owner,
            _ => Value::Unknown,
        }
    }

    pub(super) fn indexed(&mut self, owner: Value<'a>, key: Value<'a>, at: Site<'a>) -> Value<'a> {
        let is_too_many =
            owner.choices().count() * key.choices().count() > MAX_COMBINATIONS && key.choices().count() > 1;
        let key = if is_too_many {
            key.options().find(|key| self.is_tainted(*key)).unwrap_or_default()
        } else {
            key
        };
        self.each(owner, |flow, owner| match owner {
            // This gives a generic its types.
            Value::Class(class) if flow.classes[class].form != Form::Enum && key.fixed().is_none() => owner,
            Value::Function(_) if key.fixed().is_none() => owner,
            _ => flow.each(key, |flow, key| flow.item(owner, key, at)),
        })
    }

    fn item(&mut self, owner: Value<'a>, key: Value<'a>, at: Site<'a>) -> Value<'a> {
        let is_list = self.is_list(owner);
        match (key, owner) {
            (Value::Number(index), Value::Object(id)) if is_list => {
                let items = &self.objects[id].items;
                let position = usize::try_from(index)
                    .unwrap_or(items.len().saturating_sub(index.unsigned_abs() as usize));
                // A caller's value that was split stands for all of its parts.
                let spread = items
                    .iter()
                    .take(position + 1)
                    .position(|item| item.bare().is_some_and(|taint| taint.is_split));
                match (spread.map(|at| items[at]), items.get(position)) {
                    (Some(parts), _) => self.nth_part(parts, index),
                    (_, item) => item.copied().unwrap_or_default(),
                }
            }
            (Value::Number(index), Value::Text(_)) if self.is_tainted(owner) => self.nth_part(owner, index),
            // A registry keeps each object under its class.
            (Value::Class(class), Value::Object(id)) if !is_list && self.holds_instances_like(id, class) => {
                self.instance_of(class)
            }
            (Value::ToolName, _) => {
                let names = self.entries(owner).into_iter().map(|(name, _)| name);
                self.request.asked.extend(names);
                Value::Unknown
            }
            _ if let Some(name) = key.fixed().filter(|_| !is_list) => {
                let value = match owner {
                    Value::Object(id)
                        if self.objects[id].class.is_none()
                            && let Some(value) = self.objects[id].fields.get(name)
                            && value.closure().is_none() =>
                    {
                        value
                    }
                    _ => self.member(owner, name, at),
                };
                // Settings that we cannot see may have added the key.
                if value.is_null() && !self.request.is_running {
                    return self.setting(value);
                }
                self.note_name(name, !value.is_null() && !value.is_opaque() && owner.text().is_none());
                value
            }
            (_, Value::Text(_)) => match owner.bare() {
                Some(taint) if taint.origin == Origin::Headers => {
                    self.tainted(self.source(Origin::Header, "…", at))
                }
                _ if self.is_tainted(owner) => owner,
                _ => Value::Unknown,
            },
            (_, Value::Object(_) | Value::Class(_) | Value::Module(_)) => {
                let values = Vec::from_iter(self.pairs(owner, at).into_iter().map(|(_, value)| value));
                let (any, facts) = (self.any_of(values), self.listed(key));
                if is_list || facts.is_empty() {
                    any
                } else {
                    self.outcomes([(any, &facts), (Value::Null, &[])])
                }
            }
            (_, Value::Null) => owner,
            (_, Value::Outside(outside)) => self.link(Some(outside), "[]", None, at),
            _ => Value::Unknown,
        }
    }

    /// Returns whether a record holds an object that has a base in common with `class`.
    fn holds_instances_like(&self, id: ObjectId, class: ClassId) -> bool {
        let base = |class: ClassId| self.classes[class].ancestors.last();
        let mut values = self.objects[id].items.iter().take(4).flat_map(|item| item.options());
        values.any(|value| {
            value.object().and_then(|id| self.objects[id].class).is_some_and(|own| base(own) == base(class))
        })
    }

    fn nth_part(&self, value: Value<'a>, index: i32) -> Value<'a> {
        self.map_taints(value, &|taint| {
            let part = if index == 0 && taint.is_split { Part::FirstWord } else { Part::Whole };
            Taint { is_split: false, ..self.cut_out(taint, &index.to_string(), part) }
        })
    }

    /// Evaluates `owner[start:end]`.
    pub(super) fn sliced(
        &mut self,
        owner: Value<'a>,
        start: Option<Value<'a>>,
        end: Option<Value<'a>>,
        at: Site<'a>,
    ) -> Value<'a> {
        let position = |bound: Option<Value<'a>>, length: usize, missing: usize| match bound {
            None => Some(missing),
            Some(Value::Number(index)) => Some(
                usize::try_from(index)
                    .unwrap_or(length.saturating_sub(index.unsigned_abs() as usize))
                    .min(length),
            ),
            Some(_) => None,
        };
        self.each(owner, |flow, owner| {
            if flow.is_list(owner) {
                let items = flow.items(owner);
                let spread = items.iter().position(|item| item.bare().is_some_and(|taint| taint.is_split));
                let first = position(start, items.len(), 0).unwrap_or(0).min(spread.unwrap_or(usize::MAX));
                return flow.list(items[first..].to_vec(), at);
            }
            match owner.fixed() {
                Some(text) => {
                    let range = position(start, text.len(), 0).zip(position(end, text.len(), text.len()));
                    range
                        .and_then(|(start, end)| text.get(start..end))
                        .map_or(Value::Unknown, |part| flow.fixed(part, at))
                }
                // A few characters of a token reveal nothing.
                None if owner.bare().is_some_and(|taint| taint.origin == Origin::Token) && end.is_some() => {
                    flow.made_safe(owner, Safety::ALL)
                }
                None if matches!(at.expr.kind, Kind::Slice(_) | Kind::Call(..)) && flow.is_tainted(owner) => {
                    flow.derived(owner, at)
                }
                None => Value::Unknown,
            }
        })
    }
}
