//! Evaluates the functions that work on any value: on ones that may be missing, on functions, classes and settings.

use super::Call;
use crate::flow::{Args, Closure, Flow, Part, Value};
use crate::library::Does;

impl<'a> Flow<'a> {
    pub(super) fn apply_to_value(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        let Call { subject, args, at, .. } = call;
        let first = args.get(0);
        Some(match call.does {
            Does::Or => {
                let is_missing = self.equal(subject, Value::Null);
                self.fork(is_missing, |flow, is_missing| match is_missing {
                    false => flow.present(subject, false),
                    true if first.closure().is_some() => flow.call_value(first, flow.unknown_args(), at),
                    true => first,
                })
            }
            Does::Unwrap | Does::IsMissing | Does::IsPresent => {
                let is_missing = self.equal(subject, Value::Null);
                let is_present = self.not(is_missing);
                match call.does {
                    Does::IsMissing => return Some(is_missing),
                    Does::IsPresent => return Some(is_present),
                    _ => self.require(is_present),
                }
                self.present(subject, false)
            }
            Does::Then if subject.is_null() => subject,
            Does::Then => self.call_back(first, &[subject], at),
            Does::Bind | Does::Partial if let Some(closure) = subject.closure() => {
                let (this, more) = if call.does == Does::Bind {
                    (closure.this.or(Some(first)), args.after(1))
                } else {
                    (closure.this, args)
                };
                let this = this.filter(|_| {
                    closure.function.receiver != mcpwarrant_syntax::Receiver::None || closure.this.is_some()
                });
                let keywords = self.arena.alloc_slice_copy(&[more.keywords, closure.bound.keywords].concat());
                let bound = Args { keywords, ..self.args(&[closure.bound.values, more.values].concat()) };
                Value::Function(self.arena.alloc(Closure { this, bound, ..*closure }))
            }
            Does::Calls(skipped) if subject.closure().is_some() => {
                self.call_value(subject, args.after(skipped), at)
            }
            Does::Applies if subject.closure().is_some() => {
                let items = self.items(*args.values.last()?);
                self.call_value(subject, self.args(&items), at)
            }
            Does::Defers if let Some(target) = call.written.keyword("target") => {
                let given = call.written.keyword("args").map_or(Vec::new(), |given| self.items(given));
                if self.request.is_running || target.closure().is_some_and(|closure| self.is_leading(closure))
                {
                    self.call_value(target, self.args(&given), at);
                }
                Value::Unknown
            }
            Does::Promises if subject.closure().is_some() && self.request.is_running => {
                // The function that fulfils the promise is a list, which collects what it is called with.
                let results = self.list(Vec::new(), at);
                self.objects[results.object()?].is_callable = true;
                self.call_value(subject, self.args(&[results, Value::Unknown]), at);
                let results = self.items(results);
                self.any_of(results.into_iter().chain([Value::Unknown]))
            }
            Does::Defers | Does::Partial => {
                let is_callable = |value: &Value<'a>| {
                    value.closure().is_some()
                        || value.outside().is_some_and(|function| function.args.is_none())
                };
                let values = call.written.values;
                let Some(position) = values
                    .iter()
                    .position(|value| value.closure().is_some())
                    .or(values.iter().position(is_callable))
                else {
                    return Some(subject);
                };
                self.call_value(values[position], call.written.after(position + 1), at)
            }
            Does::Wraps => {
                let (wrapper, wrapped) = match call.callee?.args {
                    Some(given) => (subject, given.get(0)),
                    None if call.name == "wraps" => {
                        return Some(self.link(call.callee, call.name, Some(call.written), at));
                    }
                    None => (subject, first),
                };
                // A function can only wrap one that is older than itself.
                if wrapper.closure()?.at.key() != wrapped.closure()?.at.key() || !wrapper.is_same(wrapped) {
                    self.set_member(wrapper, "__wrapped__", wrapped, at);
                }
                wrapper
            }
            Does::GetMember => match (self.indexed(subject, first, at), args.values.get(1)) {
                (Value::Unknown, Some(default)) if subject.closure().is_some() && first.fixed().is_some() => {
                    *default
                }
                (value, Some(default)) => {
                    self.each(value, |_, value| if value.is_null() { *default } else { value })
                }
                (value, None) => value,
            },
            Does::SetMember => {
                match first.fixed() {
                    Some(name) => self.set_member(subject, name, args.get(1), at),
                    None => self.put(subject.object()?, first, args.get(1)),
                }
                subject
            }
            Does::HasMember if subject.closure().is_some() => {
                let value = self.member(subject, first.fixed()?, at);
                Value::Bool(!matches!(value, Value::Unknown))
            }
            Does::HasMember => self.contains(subject, first),
            Does::Define => {
                let value = match self.member(args.get(1), "get", at) {
                    getter @ Value::Function(_) => self.call_value(getter, Args::default(), at),
                    _ => self.member(args.get(1), "value", at),
                };
                self.set_member(subject, first.fixed()?, value, at);
                subject
            }
            Does::IsInstance => self.is_instance(subject, first, call.target(Some(1))?.expr.last_name()),
            Does::TypeName => self.each(subject, |flow, value| match (value, value.bare()) {
                (_, Some(taint)) => flow.tainted(crate::flow::Taint {
                    shape: taint.shape,
                    ..flow.cut_out(taint, "type", Part::Type)
                }),
                (Value::Function(_) | Value::Class(_), _) => flow.fixed("function", at),
                (Value::Text(text), _) if text.pieces.iter().any(|piece| piece.fixed().is_some()) => {
                    flow.fixed("string", at)
                }
                (Value::Object(_), _) => flow.fixed("object", at),
                _ => Value::Unknown,
            }),
            Does::ClassOf => self.class_of(subject).map_or(Value::Unknown, Value::Class),
            Does::Members => {
                let names = match subject.object() {
                    Some(id) => self.member_names(id),
                    None => self.entries(subject).into_iter().map(|(name, _)| name).collect(),
                };
                let member = |name: &'a str| match (self.fixed(name, at), call.name) {
                    (key, "dir") => key,
                    (key, _) => {
                        let value = self.member(subject, name, at);
                        self.pair(key, value, at)
                    }
                };
                let members =
                    Vec::from_iter(names.into_iter().filter(|name| *name != "constructor").map(member));
                if members.is_empty() { Value::Unknown } else { self.list(members, at) }
            }
            Does::Subclasses if let Value::Class(base) = subject => {
                let classes = self.subclasses(base).into_iter().map(Value::Class).collect();
                self.list(classes, at)
            }
            Does::Instance if let Value::Class(class) = subject => self.instance_of(class),
            Does::Import => self.each(subject, |flow, name| {
                name.fixed().map_or(Value::Unknown, |name| flow.import(name, at))
            }),
            Does::ExportAll => {
                self.spread[at.file].push(subject);
                subject
            }
            Does::Setting => {
                self.setting(args.keyword("default").or(args.values.first().copied()).unwrap_or(Value::Null))
            }
            Does::Option | Does::Flag => return self.declare_option(call),
            Does::DecodesInto(position) => {
                let target = call.target(Some(position + usize::from(!call.is_method())))?;
                let (taint, old) = (subject.options().find_map(Value::bare)?, args.get(position));
                let value = self.tainted(crate::flow::Taint { part: Part::Whole, ..*taint });
                let shape = self.class_of(old).and_then(|class| self.shape_of_class(class));
                let value =
                    shape.zip(value.bare()).map_or(value, |(shape, taint)| self.with_shape(taint, shape));
                self.assign(target, value, false);
                Value::Unknown
            }
            Does::Validates => {
                let schema = if matches!(first, Value::Class(_)) { first } else { call.receiver };
                let is_schema = matches!(schema, Value::Class(_))
                    || schema.outside().is_some_and(|made| {
                        made.links().any(|link| link.args.is_some()) || made.name.ends_with("Schema")
                    })
                    || schema.is_opaque() && schema.outside().is_none();
                if !is_schema || !self.is_tainted(subject) {
                    return Some(subject).filter(|_| {
                        is_schema && subject.object().is_some() && !call.name.starts_with("safe")
                    });
                }
                let shape = self.shape_of_value(schema, at);
                let checked = self.each(subject, |flow, value| {
                    let all = value.object().and_then(|id| flow.objects[id].rest).and_then(Value::bare);
                    match value.bare().or(all) {
                        Some(taint) => {
                            // The code may go on with the value that it had before the check.
                            let facts = shape.fields.iter().filter(|_| taint.subject.is_empty());
                            flow.facts.extend(
                                facts.map(|field| crate::flow::safety::Fact::new(field.name, field.safety)),
                            );
                            flow.with_shape(taint, shape)
                        }
                        None => flow.checked_fields(value, shape),
                    }
                });
                match call.name.starts_with("safe") {
                    true => Value::Object(self.record(&[("data", checked), ("", Value::Unknown)], at)),
                    false => checked,
                }
            }
            _ => return None,
        })
    }

    /// Applies a schema to the fields of a record.
    fn checked_fields(&mut self, record: Value<'a>, shape: &'a crate::tools::Shape<'a>) -> Value<'a> {
        let copy = self.copied(record);
        for (name, value) in self.entries(copy) {
            if let (Some(id), Some(field), Some(taint)) = (copy.object(), shape.field(name), value.bare()) {
                let checked = self.with_shape(taint, field);
                self.objects[id].fields.set(name, checked);
            }
        }
        copy
    }

    /// Remembers the default of a command-line option.
    fn declare_option(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        let values = call.written.values;
        if call.does == Does::Flag {
            let default = self.setting(values[values.len().checked_sub(2)?]);
            if call.name.contains("Var") {
                self.assign(call.target(Some(0))?, default, false);
            }
            return Some(default);
        }
        let flags = values
            .iter()
            .filter_map(|value| value.fixed())
            .find(|flags| flags.contains("--"))
            .or(call.subject.fixed())?;
        let name = flags.rsplit("--").next()?.split([' ', '<', '[', '/']).next()?.replace('-', "_");
        let of_record =
            values.get(1).and_then(|options| self.objects[options.object()?].fields.get("default"));
        let default = call
            .written
            .keyword("default")
            .or(of_record)
            .or(values.get(2).copied().filter(|_| self.project.unit(call.at).language.is_script()));
        if let Some(default) = default.filter(|default| default.any_fixed().is_some()) {
            let (name, default) = (self.intern(&name), self.setting(default));
            self.options.insert(name, default);
        }
        None
    }
}
