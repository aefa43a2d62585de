//! Evaluates the functions of lists and maps.

use mcpwarrant_syntax::Language;

use super::Call;
use crate::flow::choices::Choice;
use crate::flow::safety::{Fact, common};
use crate::flow::{Flow, Origin, Part, Value};
use crate::library::Does;

const FEW_ITEMS: usize = 24;

impl<'a> Flow<'a> {
    pub(super) fn apply_to_collection(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        let Call { subject, args, at, .. } = call;
        let (first, id) = (args.get(0), subject.object());
        let is_text = subject.text().is_some();
        Some(match call.does {
            Does::NewList if call.written.values.is_empty() || matches!(subject, Value::Number(_)) => {
                self.list(Vec::new(), at)
            }
            Does::NewList if subject.is_opaque() => Value::Unknown,
            Does::NewList if first.closure().is_some() => {
                return self.apply_callback(Call { does: Does::Map, ..call });
            }
            Does::NewList => {
                let items = if subject.fixed().is_some() && call.name.starts_with("String") {
                    vec![subject]
                } else {
                    self.items(subject)
                };
                self.list(items, at)
            }
            Does::ListOf => {
                let items = call
                    .operands()
                    .into_iter()
                    .flat_map(|item| if self.is_list(item) { self.items(item) } else { vec![item] })
                    .collect();
                self.list(items, at)
            }
            Does::NewMap if subject.bare().is_some() && args.keywords.is_empty() => subject,
            Does::NewMap => {
                let id = self.record(args.keywords, at);
                if self.is_list(subject) {
                    for pair in self.items(subject) {
                        let [key, value] = [0, 1].map(|side| self.indexed(pair, Value::Number(side), at));
                        self.put(id, key, value);
                    }
                } else if !call.written.values.is_empty() {
                    self.merge_into(id, subject);
                }
                Value::Object(id)
            }
            Does::MapOf => {
                let id = self.record(&[], at);
                call.operands().as_chunks().0.iter().for_each(|[key, value]| self.put(id, *key, *value));
                Value::Object(id)
            }
            // A Rust string or path grows in its variable.
            Does::Append if is_text && self.project.unit(at).language == Language::Rust => {
                let is_path = call.name == "push" && first.fixed().is_none_or(|text| text.len() > 1);
                let longer = if is_path {
                    self.joined_path(&[subject, first], false, true, at)
                } else {
                    self.joined(&[subject, first], at)
                };
                self.assign(call.target(None)?, longer, false);
                longer
            }
            Does::Append | Does::Extend | Does::Prepend | Does::Put
                if id.is_some_and(|id| self.objects[id].is_process) =>
            {
                return self.apply_sink(Call {
                    does: if call.name.starts_with("Write") { Does::Input } else { Does::AddWords },
                    ..call
                });
            }
            Does::Put if args.values.len() > 1 && !self.is_list(subject) => {
                self.note_header(first.fixed().unwrap_or_default(), args.get(1), at);
                self.put(id?, first, args.get(1));
                if call.name == "setdefault" { self.indexed(subject, first, at) } else { subject }
            }
            Does::Append | Does::Put => {
                let id = id.filter(|id| self.objects[*id].class.is_none())?;
                let added =
                    args.values.iter().skip(usize::from(call.does == Does::Put && args.values.len() > 1));
                added.for_each(|item| {
                    self.push(id, if item.bare().is_some() { self.built_at(*item, at) } else { *item })
                });
                subject
            }
            Does::Prepend => {
                let added = args.values.last().map(|item| self.built_at(*item, at))?;
                self.push(id?, added);
                let items = &mut self.objects[id?].items;
                let position = if let [Value::Number(position), _] = args.values {
                    usize::try_from(*position).unwrap_or(0)
                } else {
                    0
                };
                items
                    .get_mut(position..)
                    .filter(|rest| !rest.is_empty())
                    .into_iter()
                    .for_each(|rest| rest.rotate_right(1));
                subject
            }
            Does::Splice => {
                for added in args.after(2).values.iter().rev() {
                    self.apply_to_collection(Call {
                        does: Does::Prepend,
                        args: self.args(&[first, *added]),
                        ..call
                    })?;
                }
                subject
            }
            Does::Appended => {
                let mut items = if self.is_list(subject) || self.is_tainted(subject) {
                    self.items(subject)
                } else {
                    Vec::new()
                };
                items.extend(
                    args.values
                        .iter()
                        .map(|item| if item.bare().is_some() { self.built_at(*item, at) } else { *item }),
                );
                self.list(items, at)
            }
            Does::Extend if self.is_list(subject) => {
                let id = id?;
                self.items(first).into_iter().for_each(|item| self.push(id, item));
                subject
            }
            Does::Extend | Does::Merge => {
                let id =
                    id.or_else(|| (call.does == Does::Merge).then(|| self.record(&[("", subject)], at)))?;
                args.values.iter().for_each(|from| self.merge_into(id, *from));
                args.keywords
                    .iter()
                    .filter(|(name, _)| !name.is_empty())
                    .for_each(|(name, value)| self.set_field(id, name, *value));
                Value::Object(id)
            }
            Does::Get if args.values.is_empty() => {
                return self.apply(Call {
                    does: if self.is_list(subject) { Does::Item } else { Does::Same },
                    ..call
                });
            }
            Does::Get | Does::TryGet if subject.is_opaque() && !matches!(first, Value::ToolName) => {
                return None;
            }
            Does::Get | Does::TryGet => {
                let value = match (subject.bare(), first.fixed()) {
                    (Some(taint), Some(key))
                        if taint.origin == Origin::Argument && taint.part == Part::Request =>
                    {
                        let all = self.tainted(crate::flow::Taint { part: Part::Whole, ..*taint });
                        if crate::has_word("params arguments method", key)
                            || (key == "name" && self.request.is_dispatching)
                        {
                            self.member(subject, key, at)
                        } else {
                            self.field_of(all.bare()?, key, at)
                        }
                    }
                    (Some(taint), Some(key)) => self.field_of(taint, key, at),
                    _ => self.indexed(subject, first, at),
                };
                if call.does == Does::TryGet {
                    self.assign(call.target(Some(1))?, value, true);
                    return Some(self.truth(value));
                }
                match args.values.get(1) {
                    Some(default) if value.bare().is_none() => {
                        self.each(value, |_, value| if value.is_null() { *default } else { value })
                    }
                    _ => value,
                }
            }
            Does::Keys | Does::Values | Does::Entries if subject.is_opaque() => Value::Unknown,
            Does::Keys | Does::Values | Does::Entries => {
                // Go's `range` and Python's `enumerate` also run over a caller's list.
                let is_sequence = !call.is_method()
                    && !self.project.unit(at).language.is_script()
                    && subject
                        .bare()
                        .is_some_and(|taint| taint.shape.is_none_or(|shape| shape.kind != "object"));
                let pairs = if is_sequence || (call.name == "enumerate" && is_text) {
                    vec![(Value::Unknown, self.one_item(subject))]
                } else {
                    self.pairs(subject, at)
                };
                let item = |(key, value)| match call.does {
                    Does::Keys => key,
                    Does::Values => value,
                    _ => self.pair(key, value, at),
                };
                let items = pairs.into_iter().map(item).collect();
                self.list(items, at)
            }
            Does::Item if self.is_list(subject) || is_text => {
                let is_first = !crate::has_word("pop last", call.name);
                match self.items(subject) {
                    items if items.is_empty() => args.get(0),
                    items if items.iter().any(|item| self.is_tainted(*item)) => {
                        self.indexed(subject, Value::Number(if is_first { 0 } else { -1 }), at)
                    }
                    items => self.any_of(items),
                }
            }
            Does::Zip => {
                let [keys, values] = [subject, first].map(|list| self.iterations(list));
                let pairs = match keys.len() == values.len() {
                    true => keys.into_iter().zip(values).collect(),
                    false => vec![(self.any_of(keys), self.any_of(values))],
                };
                let pairs = pairs.into_iter().map(|(key, value)| self.pair(key, value, at)).collect();
                self.list(pairs, at)
            }
            Does::Flatten => {
                let items = self
                    .items(subject)
                    .into_iter()
                    .flat_map(|item| if self.is_list(item) { self.items(item) } else { vec![item] })
                    .collect();
                self.list(items, at)
            }
            Does::Length => self.length(subject),
            Does::IsEmpty => {
                let length = self.length(subject);
                self.not(length)
            }
            _ => return None,
        })
    }

    /// Evaluates a function that calls another with each item.
    pub(super) fn apply_callback(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        let Call { at, does, .. } = call;
        let is_function_first = call.subject.closure().is_some()
            || (!call.is_method() && call.subject.outside().is_some() && !call.args.values.is_empty());
        let (subject, callback) = if is_function_first {
            (call.args.get(0), Some(call.subject))
        } else {
            (call.subject, call.args.values.first().copied())
        };
        if subject.is_null() {
            return Some(subject);
        } else if call.is_method()
            && callback.is_some_and(|callback| callback.text().is_some() || callback.object().is_some())
        {
            return None;
        }
        let is_map =
            subject.object().is_some_and(|id| !self.objects[id].is_list && self.objects[id].class.is_none());
        let is_sequence = self.is_list(subject) || is_map;
        let items = if subject.is_opaque() { vec![Value::Unknown] } else { self.iterations(subject) };
        // Settings decide which tools a start-up keeps, and we want all of them.
        if !self.request.is_running
            && items.len() > FEW_ITEMS
            && matches!(does, Does::Filter | Does::Any | Does::All)
        {
            return Some(if does == Does::Filter { self.list(items, at) } else { Value::Unknown });
        }
        let (mut kept, mut if_found, mut if_none, mut total) =
            (Vec::new(), Vec::new(), Vec::new(), call.args.get(1));
        let mut can_miss = true;
        for item in items {
            let mut given = vec![item, Value::Unknown];
            if is_map && does == Does::Each {
                given = Vec::from_iter([0, 1].map(|side| self.indexed(item, Value::Number(side), at)));
                given.rotate_left(usize::from(self.project.unit(at).language.is_script()));
            } else if does == Does::Reduce {
                given.insert(0, total);
            }
            given.truncate(if callback.is_some_and(|callback| callback.closure().is_some()) { 3 } else { 1 });
            let result = callback.map_or(item, |callback| self.call_back(callback, &given, at));
            self.exit = <_>::default();
            match does {
                Does::Each | Does::Reduce => total = result,
                Does::FlatMap if self.is_list(result) => {
                    kept.extend(self.items(result).into_iter().flat_map(Value::choices))
                }
                Does::IndexBy => kept.push(Choice { value: self.pair(result, item, at), case: None }),
                Does::Map | Does::FlatMap => kept.push(Choice { value: result, case: None }),
                _ => {
                    let mut outcomes = self.split(result);
                    outcomes.rotate_left(usize::from(does == Does::All));
                    let [yes, no] = outcomes;
                    if let Some(yes) = yes {
                        let case = self.case(&yes.facts, false);
                        let item = self.only(item, |choice| !choice.value.is_null());
                        match does {
                            Does::Filter => kept.push(Choice {
                                value: self.either(self.within(item, Some(case)).collect()),
                                case: None,
                            }),
                            _ => kept.extend(self.within(item, Some(case))),
                        }
                        if_found.push(yes.facts);
                    }
                    can_miss &= no.is_some();
                    if_none.extend(no.into_iter().flat_map(|no| no.facts).map(Fact::for_all_items));
                }
            }
            if self.is_over_limit() || (!can_miss && does != Does::Filter) {
                break;
            }
        }
        let if_found_any = common(&Vec::from_iter(if_found.iter().map(Vec::as_slice)));
        let values = Vec::from_iter(kept.iter().map(|choice| choice.value));
        Some(match does {
            Does::Each | Does::Reduce => total,
            Does::Any | Does::All if if_found.is_empty() && is_sequence && self.request.is_dispatching => {
                Value::Bool(does == Does::All)
            }
            Does::IndexBy if is_sequence => {
                let pairs = self.list(values, at);
                self.apply_to_collection(Call::method(Does::NewMap, pairs, call.name, <_>::default(), at))?
            }
            Does::IndexBy => subject,
            Does::Any => self.test(&if_found_any, &if_none),
            Does::All => self.test(&if_none, &if_found_any),
            Does::Find => {
                let missed = self.case(&if_none, false);
                kept.extend(can_miss.then_some(Choice { value: Value::Null, case: Some(missed) }));
                self.either(kept)
            }
            _ if !is_sequence && (does != Does::Filter || if_none.is_empty()) => self.any_of(values),
            _ => {
                let list = self.list(values, at);
                self.objects[list.object()?].if_empty = if_none;
                list
            }
        })
    }
}
