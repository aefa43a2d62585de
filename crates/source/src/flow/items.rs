//! Reads what a list, a record or a module holds.

use super::Flow;
use super::choices::empty;
use super::objects::MAX_ITEMS;
use super::value::Value;
use crate::project::Site;

impl<'a> Flow<'a> {
    /// Returns the named values of a record, a module or an enum.
    pub(crate) fn entries(&mut self, value: Value<'a>) -> Vec<(&'a str, Value<'a>)> {
        let all = match value {
            Value::Object(id) => self.objects[id].fields.all.clone(),
            Value::Module(file) => self.exports(file),
            Value::Class(class) => self.constants(class),
            Value::Outside(outside) => outside.args.map_or(Vec::new(), |args| args.keywords.to_vec()),
            _ => Vec::new(),
        };
        self.steps += all.len();
        all
    }

    /// Returns the items that a loop over `value` sees. A value that is not a known list stands for its own items.
    pub(crate) fn items(&mut self, value: Value<'a>) -> Vec<Value<'a>> {
        match value {
            Value::Either(_) => {
                let lists = Vec::from_iter(value.options().filter(|option| self.is_list(*option)));
                let mut all = lists.into_iter().fold(Vec::new(), |mut all: Vec<Value<'a>>, list| {
                    let (items, known) = (self.items(list), all.len().min(MAX_ITEMS / 10));
                    self.steps += items.len() * known / 16;
                    for item in items {
                        if !all[..known].iter().any(|other| other.is_same(item)) {
                            all.push(item);
                        }
                    }
                    all
                });
                let has_lists = !all.is_empty();
                for other in value.options().filter(|option| !(has_lists && option.is_opaque())) {
                    if !self.is_list(other) {
                        all.extend(self.items(other));
                    }
                }
                all
            }
            Value::Object(id) if self.objects[id].is_list => {
                self.steps += self.objects[id].items.len() / 2;
                let mut items = self.objects[id].items.clone();
                items.extend((items.is_empty() && self.is_shared(id)).then_some(Value::Unknown));
                items
            }
            Value::Object(id) if self.objects[id].class.is_none() => {
                let at = self.objects[id].at;
                let pairs = self.pairs(value, at);
                let item = |(key, value)| {
                    if self.library().loops_over_keys { key } else { self.pair(key, value, at) }
                };
                pairs.into_iter().map(item).collect()
            }
            Value::Class(class) => self.constants(class).into_iter().map(|(_, value)| value).collect(),
            Value::Null => Vec::new(),
            // A loop over a short text, such as `";|&"`, sees its characters.
            Value::Text(text)
                if let Some(all) =
                    value.fixed().filter(|all| all.len() < 40 && !all.contains(char::is_alphanumeric)) =>
            {
                all.split_inclusive(|_| true).map(|one| self.fixed(one, text.at)).collect()
            }
            _ => vec![value],
        }
    }

    /// Returns the keys and values of a record, or the positions and items of a list.
    pub(super) fn pairs(&mut self, value: Value<'a>, at: Site<'a>) -> Vec<(Value<'a>, Value<'a>)> {
        if self.is_list(value) {
            let position = |index: usize| {
                if value.object().is_some() { Value::Number(index as i32) } else { Value::Unknown }
            };
            return self
                .items(value)
                .into_iter()
                .enumerate()
                .map(|(index, item)| {
                    (
                        if item.is_opaque() && item.outside().is_none() {
                            Value::Unknown
                        } else {
                            position(index)
                        },
                        item,
                    )
                })
                .collect();
        }
        let mut all = Vec::new();
        for option in value.options().filter(|option| !option.is_null()) {
            let known = all.len();
            all.extend(self.entries(option).into_iter().map(|(name, value)| (self.fixed(name, at), value)));
            let (items, rest) = match option {
                Value::Object(id) => (self.objects[id].items.clone(), self.objects[id].rest),
                Value::Module(_) | Value::Class(_) => (Vec::new(), None),
                _ => (Vec::new(), Some(option)),
            };
            all.extend(items.into_iter().map(|item| (Value::Unknown, item)));
            for rest in rest.into_iter().flat_map(Value::options) {
                match rest.bare().filter(|taint| taint.origin == super::Origin::Argument) {
                    Some(taint) if let Some(shape) = taint.shape.filter(|shape| !shape.fields.is_empty()) => {
                        for field in shape.fields {
                            all.push((self.fixed(field.name, at), self.field_of(taint, field.name, at)));
                        }
                    }
                    Some(taint) if taint.subject.is_empty() => all.push((Value::Unknown, rest)),
                    Some(taint) => all.push((
                        self.tainted(self.cut_out(taint, "key", taint.part)),
                        self.tainted(self.cut_out(taint, "value", taint.part)),
                    )),
                    None => all.push((Value::Unknown, if rest.is_opaque() { Value::Unknown } else { rest })),
                }
            }
            let is_filled_later = all.len() == known && option.object().is_some_and(|id| self.is_shared(id));
            all.extend(is_filled_later.then_some((Value::Unknown, Value::Unknown)));
        }
        all
    }

    pub(super) fn length(&mut self, value: Value<'a>) -> Value<'a> {
        self.each(value, |flow, value| {
            let if_empty =
                value.object().map_or_else(|| empty(value), |id| flow.objects[id].if_empty.clone());
            match value.fixed() {
                Some(text) => Value::Number(text.chars().count().try_into().unwrap_or(i32::MAX)),
                None if value.is_null() => Value::Number(0),
                None if if_empty.is_empty() => Value::Unknown,
                None => flow.outcomes([(Value::Number(0), &if_empty), (Value::Present, &[])]),
            }
        })
    }
}
