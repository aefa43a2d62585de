//! Stores records, lists and instances, which the code can change through any reference to them.

use foldhash::HashMap;

use super::Flow;
use super::safety::Fact;
use super::value::{ClassId, ObjectId, Outside, Value};
use crate::project::Site;

/// More fields than this are found through an index.
const FEW_FIELDS: usize = 12;
const FEW_ITEMS: usize = 12;
pub(super) const MAX_ITEMS: usize = 5_000;

/// Named values, in the order in which they were added.
#[derive(Clone, Default)]
pub(crate) struct Fields<'a> {
    pub all: Vec<(&'a str, Value<'a>)>,
    index: Option<Box<HashMap<&'a str, usize>>>,
}

impl<'a> Fields<'a> {
    pub(super) fn position(&self, name: &str) -> Option<usize> {
        match &self.index {
            Some(index) => index.get(name).copied(),
            // Most names of one length differ in their last byte, which is quicker to compare.
            None => self
                .all
                .iter()
                .position(|(known, _)| known.as_bytes().last() == name.as_bytes().last() && *known == name),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<Value<'a>> {
        self.position(name).map(|at| self.all[at].1)
    }

    pub(super) fn emptied(mut self) -> Self {
        self.all.clear();
        Self { all: self.all, index: None }
    }

    /// Sets a value, and returns the one that it replaces.
    pub(crate) fn set(&mut self, name: &'a str, value: Value<'a>) -> Option<Value<'a>> {
        if let Some(at) = self.position(name) {
            return Some(std::mem::replace(&mut self.all[at].1, value));
        }
        self.all.push((name, value));
        match &mut self.index {
            Some(index) => drop(index.insert(name, self.all.len() - 1)),
            None if self.all.len() > FEW_FIELDS => {
                self.index =
                    Some(Box::new(self.all.iter().enumerate().map(|(at, (name, _))| (*name, at)).collect()))
            }
            None => {}
        }
        None
    }
}

#[derive(Clone)]
pub(crate) struct Object<'a> {
    pub at: Site<'a>,
    pub class: Option<ClassId>,
    /// The library's type, if this is a literal of one.
    pub outside: Option<&'a Outside<'a>>,
    pub fields: Fields<'a>,
    /// The items of a list, or the values of a record whose keys are unknown.
    pub items: Vec<Value<'a>>,
    /// The value that all other fields come from.
    pub rest: Option<Value<'a>>,
    pub is_list: bool,
    /// Whether it is a list of values that belong together, such as a key and its value.
    pub is_pair: bool,
    /// Whether it is the match of a regex. That counts as true, and each of its groups is the one item.
    pub is_match: bool,
    /// Whether it is a process, whose items are the words of its command.
    pub is_process: bool,
    /// Whether it is the function that fulfils a promise. Its items are the results.
    pub is_callable: bool,
    /// Whether it was made outside any request, so that other requests may change it.
    pub is_shared: bool,
    /// Whether a caller's value was put into it.
    pub has_taint: bool,
    /// What holds if nothing was added, as with a list of errors that each failed check adds to.
    pub if_empty: Vec<Fact<'a>>,
}

impl<'a> Object<'a> {
    pub(crate) fn new(at: Site<'a>) -> Self {
        let (class, outside, fields, items, rest, if_empty) = Default::default();
        let (is_list, is_pair, is_match, is_process, is_callable, is_shared, has_taint) = Default::default();
        Self {
            at,
            class,
            outside,
            fields,
            items,
            rest,
            is_list,
            is_pair,
            is_match,
            is_process,
            is_callable,
            is_shared,
            has_taint,
            if_empty,
        }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = Value<'a>> {
        self.fields.all.iter().map(|(_, value)| *value).chain(self.items.iter().copied()).chain(self.rest)
    }
}

impl<'a> Flow<'a> {
    pub(super) fn add_object(&mut self, mut object: Object<'a>) -> ObjectId {
        object.is_shared = !self.request.is_running;
        let has_taint = object.is_shared && object.values().any(|value| self.is_tainted(value));
        object.has_taint = has_taint;
        self.steps += (object.items.len() + object.fields.all.len()) / 2;
        self.objects.push(object);
        self.objects.len() - 1
    }

    pub(crate) fn list(&mut self, mut items: Vec<Value<'a>>, at: Site<'a>) -> Value<'a> {
        items.truncate(MAX_ITEMS);
        Value::Object(self.add_object(Object { items, is_list: true, ..Object::new(at) }))
    }

    /// Makes a key and its value, which can be read by position or by name.
    pub(super) fn pair(&mut self, key: Value<'a>, value: Value<'a>, at: Site<'a>) -> Value<'a> {
        let pair = Object { items: vec![key, value], is_list: true, is_pair: true, ..Object::new(at) };
        Value::Object(self.add_object(pair))
    }

    pub(crate) fn record(&mut self, fields: &[(&'a str, Value<'a>)], at: Site<'a>) -> ObjectId {
        let mut object = Object::new(at);
        for (name, value) in fields {
            if name.is_empty() { object.rest = Some(*value) } else { _ = object.fields.set(name, *value) }
        }
        self.add_object(object)
    }

    /// Returns a copy of a list or a record. Any other value is returned as it is.
    pub(super) fn copied(&mut self, value: Value<'a>) -> Value<'a> {
        match value.object().map(|id| &self.objects[id]).filter(|object| object.class.is_none()) {
            Some(object) => Value::Object(self.add_object(object.clone())),
            None => value,
        }
    }

    pub(crate) fn is_list(&self, value: Value<'a>) -> bool {
        value.options().any(|option| option.object().is_some_and(|id| self.objects[id].is_list))
    }

    /// Prepares to put `value` into an object. A caller's value is taken out again when the request ends.
    fn before_change(&mut self, id: ObjectId, value: Value<'a>) {
        let is_watched =
            !self.objects[id].has_taint || self.objects[id].is_shared || id < self.results.oldest_changed;
        if is_watched && self.is_tainted(value) {
            self.results.oldest_changed = self.results.oldest_changed.min(id);
            if self.request.is_running
                && !self.objects[id].has_taint
                && (self.objects[id].is_shared || self.objects[id].class.is_some())
            {
                self.steps += self.objects[id].values().count() / 2;
                self.request.saved.push((id, self.objects[id].clone()));
            }
            self.objects[id].has_taint = true;
            // Other code may use what is left in a shared object.
            if self.is_shared(id) {
                self.pass_on([value].into_iter());
            }
        }
    }

    pub(super) fn set_field(&mut self, id: ObjectId, name: &'a str, value: Value<'a>) {
        self.before_change(id, value);
        // A branch that may not be taken cannot remove the old value.
        let old = self.objects[id].fields.get(name).filter(|_| id < self.branch.first_object);
        let value = match old {
            Some(old) => {
                let branch = self.branch;
                let facts = self.facts[branch.first_fact.min(self.facts.len())..].to_vec();
                let (kept, set) =
                    (self.case(branch.if_skipped, false), self.case(&facts, branch.is_configured));
                self.either(self.within(old, Some(kept)).chain(self.within(value, Some(set))).collect())
            }
            None => self.as_checked(value),
        };
        self.objects[id].fields.set(name, value);
    }

    /// Sets a field whose name may be unknown.
    pub(super) fn put(&mut self, id: ObjectId, key: Value<'a>, value: Value<'a>) {
        if let Some(name) = key.any_fixed().filter(|_| !self.objects[id].is_list) {
            return self.set_field(id, name, value);
        }
        // An item is replaced if its position is certain, and so is the assignment.
        if let Value::Number(index) = key
            && let Some(index) =
                usize::try_from(index).ok().filter(|index| *index < self.objects[id].items.len())
            && self.objects[id].is_list
            && !self.objects[id].is_shared
            && id >= self.branch.first_object
        {
            self.before_change(id, value);
            self.objects[id].items[index] = self.as_checked(value);
            return;
        }
        self.push(id, value);
        // The arguments are copied one by one, perhaps under other names.
        if let Some(all) =
            value.options().find(|option| option.bare().is_some_and(|taint| taint.subject.is_empty()))
        {
            self.objects[id].rest = Some(all).filter(|_| !self.objects[id].is_list);
        }
    }

    pub(super) fn push(&mut self, id: ObjectId, value: Value<'a>) {
        self.before_change(id, value);
        if !self.objects[id].is_shared && self.objects[id].is_list {
            self.results.oldest_changed = self.results.oldest_changed.min(id);
        }
        let value = self.as_checked(value);
        let object = &mut self.objects[id];
        if id < self.branch.first_object && object.if_empty.len() < 100 {
            object.if_empty.extend(self.branch.if_skipped.iter().map(|fact| fact.for_all_items()));
        }
        if object.items.len() < FEW_ITEMS
            || (object.items.len() < MAX_ITEMS && self.is_worth_adding(id, value))
        {
            self.objects[id].items.push(value);
        }
    }

    /// Returns whether a long list learns anything from one more item. Loops would fill it with unknown ones.
    fn is_worth_adding(&self, id: ObjectId, value: Value<'a>) -> bool {
        let mut recent = self.objects[id].items.iter().rev().take(FEW_ITEMS);
        let has_name = |object: &Object<'a>| {
            object.values().take(FEW_FIELDS).any(|inner| {
                inner.options().any(|inner| {
                    inner.fixed().is_some()
                        || inner.closure().is_some()
                        || inner.outside().is_some_and(|made| made.args.is_some())
                })
            })
        };
        value.options().any(|option| match option {
            Value::Object(item) if !has_name(&self.objects[item]) && !self.is_tainted(option) => {
                let kind = |id: ObjectId| (self.objects[id].at.key(), self.objects[id].class);
                let is_like =
                    |other: Value<'a>| other.object().is_some_and(|other| kind(other) == kind(item));
                self.objects[item]
                    .fields
                    .all
                    .iter()
                    .any(|(_, inner)| inner.object().is_some_and(|inner| has_name(&self.objects[inner])))
                    || !recent.clone().flat_map(|other| other.options()).any(is_like)
            }
            _ => {
                !recent.any(|other| other.options().any(|other| other.is_same(option)))
                    || option.fixed().is_some()
            }
        })
    }

    /// Marks the taints of `value` with what is known of them here, which the end of a branch would forget.
    fn as_checked(&self, value: Value<'a>) -> Value<'a> {
        if self.facts.is_empty() {
            return value;
        }
        self.map_taints(value, &|taint| super::Taint { safety: self.safety(taint), ..*taint })
    }

    /// Copies the fields of `from` into an object.
    pub(super) fn merge_into(&mut self, id: ObjectId, from: Value<'a>) {
        for option in from.options().filter(|option| !option.is_same(Value::Object(id))) {
            let rest = match option {
                Value::Object(other) => {
                    self.objects[other].items.clone().into_iter().for_each(|item| self.push(id, item));
                    self.objects[other].rest
                }
                Value::Text(_) | Value::Unknown | Value::Present | Value::Outside(_) => Some(option),
                _ => None,
            };
            for (name, value) in self.entries(option) {
                let old = self.objects[id].fields.get(name).filter(|_| matches!(from, Value::Either(_)));
                self.set_field(id, name, self.any_of(old.into_iter().chain([value])));
            }
            if let Some(rest) = rest.map(|rest| self.only(rest, |choice| choice.value.object().is_none())) {
                self.before_change(id, rest);
                // The caller's fields replace the defaults that came before them.
                if let Some(taint) = rest.bare() {
                    for (name, old) in self.objects[id].fields.all.clone().into_iter().take(FEW_FIELDS * 4) {
                        let is_sent = taint
                            .shape
                            .is_none_or(|shape| shape.fields.is_empty() || shape.field(name).is_some());
                        if is_sent && option.bare().is_some() {
                            let sent = self.field_of(taint, name, self.objects[id].at);
                            let both = self.any_of([old, sent]);
                            self.objects[id].fields.set(name, both);
                        }
                    }
                }
                self.objects[id].rest = Some(self.any_of(self.objects[id].rest.into_iter().chain([rest])));
            }
        }
    }

    /// Returns whether an object outlives the request, so that other requests may have changed it.
    pub(super) fn is_shared(&self, id: ObjectId) -> bool {
        self.request.is_running && self.objects[id].is_shared
    }
}
