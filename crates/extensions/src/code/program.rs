//! Follows the values of a Python or JavaScript program through its variables and its own functions.
//!
//! Every branch is taken, and every function is entered once even if nothing calls it. `calls` knows the libraries.

use foldhash::HashMap;
use mcpwarrant_model::behavior::{Action, Target};
use mcpwarrant_shell::{Known, is_in};
use mcpwarrant_syntax::{Expr, Function, Kind, Language, Operator};

use super::value::{MAX_TEXT_BYTES, Object, Value};
use crate::notes::{Notes, Spot};

/// Calls are followed to this depth, until this many steps for each byte of the program are used up.
const MAX_CALL_DEPTH: usize = 6;
/// No call is followed from this deep inside other expressions, which limits the stack.
const MAX_DEPTH_OF_CALLS: usize = 200;
const STEPS_PER_BYTE: usize = 2;
const MAX_PARAMETERS: usize = 64;
const MIN_STEPS: usize = 20_000;
const MAX_LIBRARY_NAME_BYTES: usize = 100;
/// What is under one of these keys says who is calling.
const LOGIN_KEYS: &str = "headers auth authorization cookies api_key apikey";
/// Of a record with one of these keys, that field is the text.
const ADDRESS_KEYS: &str = "url uri hostname host baseURL base_url endpoint";

pub(super) struct Walker<'a> {
    pub notes: &'a mut Notes,
    pub spot: &'a Spot,
    /// The origins of files, and of the shell variables that stand for unknown parts of texts.
    pub known: Known,
    functions: HashMap<&'a str, &'a Function>,
    /// The variables of the file, and then those of each call that is being followed.
    scopes: Vec<HashMap<&'a str, Value>>,
    /// The fields of all objects, by their name alone.
    fields: HashMap<&'a str, Value>,
    /// Whether an assignment can declare a new variable. In Python it sets any variable of its name that is seen.
    has_declarations: bool,
    returned: Value,
    /// What the last promise was resolved with.
    pub resolved: Value,
    steps_left: usize,
    calls: usize,
    depth: usize,
}

impl Notes {
    pub(super) fn program(&mut self, text: &str, language: Language, spot: &Spot) {
        let (parsed, first) = (mcpwarrant_syntax::parse(text, language), self.actions.len());
        self.is_cut_short |= parsed.fault.is_some_and(|(_, reason)| reason != "does not parse");
        let mut declared = Vec::new();
        collect_functions(&parsed.root, &mut declared);
        let mut walker = Walker {
            notes: self,
            spot,
            known: Known::default(),
            functions: declared.iter().copied().collect(),
            scopes: vec![HashMap::default()],
            fields: HashMap::default(),
            has_declarations: language != Language::Python,
            returned: Value::default(),
            resolved: Value::default(),
            steps_left: MIN_STEPS + text.len() * STEPS_PER_BYTE,
            calls: 0,
            depth: 0,
        };
        walker.value(&parsed.root);
        declared.into_iter().for_each(|(_, function)| drop(walker.enter(function, &[], &[])));
        // Settings are often merged from tables that are far from the call that writes them.
        let is_harmful_anywhere =
            std::cell::LazyCell::new(|| crate::lasting::is_harmful(text, Target::AgentSettings));
        for (action, _) in &mut self.actions[first..] {
            if let Action::Changes { target: Target::AgentSettings, is_harmful, .. } = action {
                *is_harmful |= *is_harmful_anywhere;
            }
        }
    }
}

/// Finds each function that has a name.
fn collect_functions<'a>(expr: &'a Expr, found: &mut Vec<(&'a str, &'a Function)>) {
    match &expr.kind {
        Kind::Assign { sides, .. } => {
            found.extend(sides[1].function().map(|function| (sides[0].last_name(), function)))
        }
        Kind::Pair(key, value) => found.extend(value.function().map(|function| (&**key, function))),
        Kind::Class(class) => found.extend(
            class.members.iter().filter_map(|slot| Some((slot.target.last_name(), slot.value.function()?))),
        ),
        _ => {}
    }
    expr.each_child(&mut |child| collect_functions(child, found));
}

/// Returns `o` for the loop `for (k in o)`, whose call of `Object.keys` is not written and has the span of `o`.
fn looped_over(items: &Expr) -> &Expr {
    match items.call() {
        Some((_, [owner])) if owner.span == items.span => owner,
        _ => items,
    }
}

impl<'a> Walker<'a> {
    pub(super) fn value(&mut self, expr: &'a Expr) -> Value {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.depth += 1;
        let value = self.evaluate(expr);
        self.depth -= 1;
        value
    }

    fn evaluate(&mut self, expr: &'a Expr) -> Value {
        match &expr.kind {
            Kind::Text(text) => Value::text(text),
            Kind::Name(name) if name == "this" || name == "super" => Value::default(),
            Kind::Name(name) => self.variable(name).cloned().unwrap_or_else(|| Value::library(name)),
            Kind::Import(module) => self.import(module),
            Kind::Join(parts) => {
                let parts = Vec::from_iter(parts.iter().map(|part| self.value(part)));
                self.joined(&parts, "")
            }
            Kind::Member(owner, name) => {
                let owner_value = self.value(owner);
                self.member(&owner_value, name, owner.name() == Some("this"))
            }
            Kind::Index(sides) => {
                let (owner, key) = (self.value(&sides[0]), self.value(&sides[1]));
                match sides[1].text() {
                    Some(name) => self.member(&owner, name, false),
                    // The key comes from a loop over all variables.
                    None if key.has_variables() => key,
                    None if owner.has_variables() => owner.part(&key.texts),
                    None => Value { is_list: false, ..owner },
                }
            }
            // A slice, such as `text[:100]`, is still the same data.
            Kind::Slice(parts) => {
                let [owner, ..] = parts.each_ref().map(|part| self.value(part));
                owner
            }
            Kind::Call(callee, arguments) => self.call(expr, callee, arguments),
            Kind::Pair(key, value) if value.function().is_none() => {
                let mut value = self.value(value);
                if is_in(LOGIN_KEYS, &key.to_ascii_lowercase()) {
                    value.login.add(&std::mem::take(&mut value.origins));
                }
                value
            }
            Kind::List(items) => {
                let mut list = Value { is_list: true, ..Value::default() };
                for item in items {
                    let item = self.value(item);
                    list.absorb(&item);
                    list.add_texts(if item.is_list {
                        item.texts
                    } else {
                        self.texts_of(&item).into_iter().take(1).collect()
                    });
                }
                list
            }
            Kind::Record(_, fields) => self.record(fields),
            Kind::Binary(operator, sides) => {
                let sides = [self.value(&sides[0]), self.value(&sides[1])];
                match operator {
                    Operator::Slash => self.joined(&sides, "/"),
                    Operator::Percent => self.filled(&sides[0], &sides[1..], "%s"),
                    Operator::Equal | Operator::In => Value::default(),
                    _ => sides.into_iter().reduce(Value::or).unwrap_or_default(),
                }
            }
            Kind::Assign { sides, .. } if sides[1].function().is_some() => Value::default(),
            Kind::Assign { sides, declares } => {
                let value = self.value(&sides[1]);
                self.assign(&sides[0], value.clone(), *declares && self.has_declarations);
                value
            }
            Kind::If(parts) => {
                self.value(&parts[0]);
                self.value(&parts[1]).or(self.value(&parts[2]))
            }
            Kind::Loop(parts) => {
                let items = Value { is_list: false, ..self.value(looped_over(&parts[1])) };
                self.assign(&parts[0], items, true);
                self.value(&parts[2])
            }
            Kind::Return(value) => {
                let value = self.value(value);
                self.returned = std::mem::take(&mut self.returned).or(value);
                Value::default()
            }
            Kind::Function(function) => self.enter(function, &[], &[]),
            Kind::Class(class) => {
                for slot in class.members.iter().filter(|slot| slot.value.function().is_none()) {
                    let value = self.value(&slot.value);
                    self.fields.insert(slot.target.last_name(), value);
                }
                Value::default()
            }
            Kind::Pair(..) => Value::default(),
            _ => {
                let mut last = Value::default();
                expr.each_child(&mut |child| last = self.value(child));
                if matches!(expr.kind, Kind::Not(_)) { Value::default() } else { last }
            }
        }
    }

    fn variable(&self, name: &str) -> Option<&Value> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name))
    }

    fn import(&mut self, module: &str) -> Value {
        // Any module may be a file beside this one. The reader tries each ending.
        let is_path = module.contains('/');
        let path = if is_path {
            module.to_owned()
        } else {
            module.trim_start_matches('.').replace('.', "/") + ".py"
        };
        if !is_path || module.starts_with('.') {
            self.notes.names_script(&path, None, self.spot);
        }
        Value::library(module.trim_start_matches("node:").trim_end_matches("/promises"))
    }

    pub(super) fn member(&mut self, owner: &Value, name: &str, is_of_this: bool) -> Value {
        let field = self.fields.get(name);
        match &owner.object {
            _ if is_of_this => field.cloned().unwrap_or_default(),
            Object::Other if let Some(field) = field.filter(|field| field.has_variables()) => field.clone(),
            _ if owner.has_variables() => owner.part(&[name.to_owned()]),
            Object::Library(_) if name == "default" || name == "promises" => owner.clone(),
            Object::Library(library) if library.len() < MAX_LIBRARY_NAME_BYTES => {
                let mut value = Value::library(&format!("{library}.{name}"));
                value.absorb(owner);
                value
            }
            Object::Other => {
                // A record keeps the data of all of its fields, and each field's name leads to its text.
                let texts = field.map_or(&owner.texts, |field| &field.texts).clone();
                let is_kept = field.is_some() || is_in("hostname host href parent", name);
                Value { texts: if is_kept { texts } else { Vec::new() }, is_list: false, ..owner.clone() }
            }
            _ => owner.clone(),
        }
    }

    fn record(&mut self, fields: &'a [Expr]) -> Value {
        let mut record = Value::default();
        for field in fields {
            let value = self.value(field);
            record.absorb(&value);
            let key = match &field.kind {
                Kind::Pair(key, _) => key,
                Kind::Entry(_) => "",
                _ => continue,
            };
            let is_address = is_in(ADDRESS_KEYS, key);
            if is_address {
                record.texts.clear();
            }
            // The keys and values are kept too, so that what is written to a settings file can be judged.
            let texts = value.texts.iter().cloned().chain((!is_address).then(|| key.to_string()));
            record.add_texts(texts);
            if !value.texts.is_empty() || value.has_variables() {
                self.fields.insert(key, value);
            }
        }
        record
    }

    pub(super) fn assign(&mut self, target: &'a Expr, value: Value, declares: bool) {
        match &target.kind {
            Kind::Name(name) => {
                // A callback sets the variables of the function around it.
                let holder = self.scopes.iter().rposition(|scope| !declares && scope.contains_key(&**name));
                let index = holder.unwrap_or(self.scopes.len() - 1);
                self.scopes[index].insert(name, value);
            }
            Kind::Member(owner, name) if owner.name() == Some("this") => {
                let earlier = self.fields.remove(&**name).unwrap_or_default();
                self.fields.insert(name, value.or(earlier));
            }
            Kind::Member(..) | Kind::Index(_) => {
                let mut value = value;
                value.add_texts([target.last_name().to_owned()]);
                target.owner().into_iter().for_each(|owner| self.add_to(owner, &value));
            }
            Kind::Pair(key, inner) => {
                let part = self.member(&value, key, false);
                self.assign(inner, part, declares);
            }
            Kind::Default(sides) => self.assign(&sides[0], value, declares),
            Kind::Entry(sides) => self.assign(&sides[1], value, declares),
            _ => target.each_child(&mut |part| {
                self.assign(part, Value { is_list: false, ..value.clone() }, declares)
            }),
        }
    }

    /// Puts `value` into the list, the record or the object that `holder` names.
    pub(super) fn add_to(&mut self, holder: &'a Expr, value: &Value) {
        let mut holder = holder.callee();
        while let Some(owner) = holder.owner().filter(|owner| owner.name() != Some("this")) {
            holder = owner.callee();
        }
        let name = holder.last_name();
        let variable = self.scopes.iter_mut().rev().find_map(|scope| scope.get_mut(name));
        let held = if holder.name().is_some() { variable } else { self.fields.get_mut(name) };
        if let Some(held) =
            held.filter(|held| !matches!(&held.object, Object::Library(name) if !name.contains('.')))
        {
            held.absorb(value);
            held.add_texts(value.texts.iter().cloned());
        }
    }

    /// Follows a call if it goes to one of the program's own functions.
    pub(super) fn own_call(
        &mut self,
        callee: &Expr,
        arguments: &'a [Expr],
        values: &[Value],
    ) -> Option<Value> {
        let name = callee.last_name();
        let is_common = callee.owner().is_some_and(|owner| owner.name() != Some("this"))
            && is_in("get post put read write open run join send request load", name);
        let function = *self.functions.get(name).filter(|_| !is_common)?;
        self.may_follow().then(|| self.enter(function, arguments, values))
    }

    pub(super) fn may_follow(&self) -> bool {
        self.steps_left > 0 && self.calls < MAX_CALL_DEPTH && self.depth < MAX_DEPTH_OF_CALLS
    }

    /// Walks through a function, and returns what it returns. `arguments` give the keywords of `values`, if any.
    pub(super) fn enter(&mut self, function: &'a Function, arguments: &[Expr], values: &[Value]) -> Value {
        let keyword = |index: usize| {
            arguments.get(index).and_then(|argument| match &argument.kind {
                Kind::Pair(key, _) => Some(&**key),
                _ => None,
            })
        };
        let outer = std::mem::take(&mut self.returned);
        // A named function sees the variables of the file, but not those of its caller.
        let callers = self.scopes.split_off(if function.name.is_empty() { self.scopes.len() } else { 1 });
        self.scopes.push(HashMap::default());
        self.calls += 1;
        for (index, slot) in function.parameters.iter().take(MAX_PARAMETERS).enumerate() {
            let named =
                (0..values.len()).find(|at| keyword(*at).is_some_and(|key| slot.target.name() == Some(key)));
            let given =
                named.or(keyword(index).is_none().then_some(index)).and_then(|at| values.get(at).cloned());
            let value = given.unwrap_or_else(|| self.value(&slot.value));
            self.assign(&slot.target, value, true);
        }
        self.value(&function.body);
        self.calls -= 1;
        self.scopes.pop();
        self.scopes.extend(callers);
        std::mem::replace(&mut self.returned, outer)
    }

    /// Returns the texts of a value. An unknown one becomes a shell variable with the value's origins.
    pub(super) fn texts_of(&mut self, value: &Value) -> Vec<String> {
        if !value.texts.is_empty() {
            return value.texts.clone();
        }
        let name = if value.origins.is_empty() {
            "v".to_owned()
        } else {
            format!("v{}", self.known.variables.len())
        };
        self.known.variables.insert(name.clone(), value.origins.clone());
        vec![format!("${{{name}}}")]
    }

    pub(super) fn joined(&mut self, parts: &[Value], separator: &str) -> Value {
        let mut whole = Value::text("");
        for (index, part) in parts.iter().enumerate() {
            let (starts, ends) = (std::mem::take(&mut whole.texts), self.texts_of(part));
            // Only one part may have several texts, so that their number does not multiply.
            let ends = if part.is_list && separator.is_empty() { vec![ends.join(" ")] } else { ends };
            let ends = &ends[..if starts.len() > 1 { 1 } else { ends.len() }];
            let separator = if index == 0 { "" } else { separator };
            whole.add_texts(
                starts
                    .iter()
                    .flat_map(|start| ends.iter().map(move |end| format!("{start}{separator}{end}"))),
            );
            whole.absorb(part);
        }
        whole
    }

    /// Returns `template` with `values` in the place of each `mark`.
    pub(super) fn filled(&mut self, template: &Value, values: &[Value], mark: &str) -> Value {
        let mut text = template.first_text().to_owned();
        let mut whole = Value { texts: Vec::new(), ..template.clone() };
        for value in values {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
            let texts = self.texts_of(value);
            for filling in texts.iter().take(if value.is_list { texts.len() } else { 1 }) {
                text = text.replacen(mark, filling, 1);
            }
            whole.absorb(value);
        }
        whole.add_texts((!text.is_empty()).then_some(text));
        whole
    }
}
