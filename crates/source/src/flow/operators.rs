//! Evaluates operators. A comparison with a caller's value is a check, whose result carries what it proves.

use mcpwarrant_syntax::{Expr, Kind, Language, Operator};

use super::Flow;
use super::safety::{Fact, Risks, Safety};
use super::taint::{ITEM, Part, Taint};
use super::value::Value;
use crate::has_word;
use crate::project::Site;

pub(super) const HARMLESS_TYPES: &str =
    "number boolean bigint undefined int float bool Integer Long Number Boolean Double double long";

impl<'a> Flow<'a> {
    pub(super) fn binary(&mut self, at: Site<'a>, operator: Operator, sides: &'a [Expr; 2]) -> Value<'a> {
        let (left, second) = (self.eval(at.to(&sides[0])), at.to(&sides[1]));
        match operator {
            Operator::And => {
                return self.fork(
                    left,
                    |flow, is_true| if is_true { flow.eval(second) } else { Value::Bool(false) },
                );
            }
            Operator::Or | Operator::IfNull => {
                let is_missing =
                    if operator == Operator::Or { self.not(left) } else { self.equal(left, Value::Null) };
                return self.fork(is_missing, |flow, is_missing| match is_missing {
                    true => flow.eval(second),
                    false => flow.present(left, operator == Operator::Or),
                });
            }
            _ => {}
        }
        let right = self.eval(second);
        let is_python = self.project.unit(at).language == Language::Python;
        match operator {
            Operator::Equal => self.equal(left, right),
            // Code compares each character with a range to test it. Which ranges pass is not worked out.
            Operator::Less
                if let Some(item) = [left, right]
                    .iter()
                    .filter_map(|side| side.bare())
                    .find(|taint| taint.subject.starts_with(ITEM)) =>
            {
                let doubt = [Fact::new(item.subject, Safety::UNREAD)];
                self.test(&doubt, &doubt)
            }
            Operator::Less => self.each(left, |flow, left| flow.each(right, |_, right| less(left, right))),
            Operator::In => self.contains(right, left),
            Operator::Is => self.is_instance(left, right, sides[1].last_name()),
            Operator::Slash
                if is_python
                    && [left, right].iter().any(|side| side.options().any(|side| side.text().is_some())) =>
            {
                self.joined_path(&[left, right], false, true, at)
            }
            Operator::Percent if is_python && left.options().any(|left| left.text().is_some()) => {
                let values = if self.is_list(right) { self.items(right) } else { vec![right] };
                let keywords = self.entries(right);
                self.formatted(left, &values, &keywords, at)
            }
            Operator::Bar if left.object().is_some() => {
                let both = self.copied(left);
                both.object().into_iter().for_each(|id| self.merge_into(id, right));
                both
            }
            _ => Value::Unknown,
        }
    }

    /// Evaluates an expression of which only the truth matters. `a || b` then does not have to keep the value of `a`.
    pub(super) fn condition(&mut self, at: Site<'a>) -> Value<'a> {
        let value = self.step(|flow| match &at.expr.kind {
            Kind::Binary(operator @ (Operator::And | Operator::Or), sides) => {
                let (left, ends_if) = (flow.condition(at.to(&sides[0])), *operator == Operator::Or);
                flow.fork(left, |flow, is_true| {
                    if is_true == ends_if { Value::Bool(is_true) } else { flow.condition(at.to(&sides[1])) }
                })
            }
            Kind::Not(inner) => {
                let inner = flow.condition(at.to(inner));
                flow.not(inner)
            }
            _ => flow.value_of(at),
        });
        self.truth(value)
    }

    /// Returns `value` as it is known to be once it has turned out to be there, or even to be true.
    pub(super) fn present(&mut self, value: Value<'a>, is_true: bool) -> Value<'a> {
        let is_false = |value: Value<'a>| matches!(value, Value::Bool(false)) || value.fixed() == Some("");
        let value =
            self.only(value, |choice| !(choice.value.is_null() || (is_true && is_false(choice.value))));
        self.each(
            value,
            |_, value| if is_true && matches!(value, Value::Unknown) { Value::Present } else { value },
        )
    }

    /// Evaluates a chain of `+`, or a template string.
    pub(super) fn sum(&mut self, values: &[Value<'a>], at: Site<'a>) -> Value<'a> {
        if self.library().adds_lists && values.iter().any(|value| self.is_list(*value)) {
            let items = values.iter().flat_map(|value| self.items(*value)).collect();
            return self.list(items, at);
        }
        let is_text = |value: Value<'a>| value.text().is_some() || value.outside().is_some();
        if values.iter().flat_map(|value| value.options()).any(is_text) {
            self.joined(values, at)
        } else {
            Value::Unknown
        }
    }

    pub(super) fn equal(&mut self, left: Value<'a>, right: Value<'a>) -> Value<'a> {
        if left.choices().count() * right.choices().count() > 200 {
            return Value::Unknown;
        }
        if right.is_null() {
            return self.each(left, |flow, left| flow.equal_once(left, right));
        }
        self.checked(left, |flow, left| flow.checked(right, |flow, right| flow.equal_once(left, right)))
    }

    fn equal_once(&mut self, left: Value<'a>, right: Value<'a>) -> Value<'a> {
        if let (Some(one), Some(other)) = (left.fixed(), right.fixed()) {
            self.note_name(one, one == other);
            return Value::Bool(one == other);
        }
        let has_taint = |value: Value<'a>| value.text().is_some_and(|text| text.taints().next().is_some());
        match (left, right) {
            (Value::ToolName, other) | (other, Value::ToolName) => {
                self.request.asked.extend(other.fixed().filter(|name| !name.is_empty()));
                Value::Bool(false)
            }
            _ if has_taint(left) && has_taint(right) => {
                // This is a check such as `basename(x) === x`. What is true of one side is true of the other.
                let both = [self.taints(left), self.taints(right)];
                let facts = |own: usize| {
                    let safety =
                        both[1 - own].iter().map(|taint| taint.safety).reduce(Safety::or).unwrap_or_default();
                    both[own].iter().map(move |taint| Fact::new(taint.subject, safety))
                };
                self.test(&Vec::from_iter(facts(0).chain(facts(1))), &[])
            }
            (tainted, other) | (other, tainted) if has_taint(tainted) => match (tainted.bare(), other) {
                (Some(taint), _) if taint.part == Part::Type => self
                    .has_type(&Taint { subject: taint.whole(), ..*taint }, other.fixed().unwrap_or_default()),
                (None, Value::Null) => Value::Bool(false),
                (Some(taint), Value::Null) if taint.subject.is_empty() => Value::Bool(false),
                _ => {
                    let if_equal = self.listed(tainted);
                    // A path or a word is often checked one part at a time.
                    let if_not =
                        Vec::from_iter(tainted.bare().and_then(|taint| refused_part(taint, other.fixed()?)));
                    self.test(&if_equal, &if_not)
                }
            },
            (Value::Unknown | Value::Present, known) | (known, Value::Unknown | Value::Present)
                if let Some(name) = known.fixed()
                    && self.is_tool_name(name) =>
            {
                // The unknown side is the requested name, which has been through something that we do not model.
                self.note_name(name, true);
                Value::Bool(name == self.request.name)
            }
            (Value::Unknown, _) | (_, Value::Unknown) | (Value::Outside(_), _) | (_, Value::Outside(_)) => {
                Value::Unknown
            }
            (Value::Null | Value::Number(0), Value::Present)
            | (Value::Present, Value::Null | Value::Number(0)) => Value::Bool(false),
            (Value::Present, _) | (_, Value::Present) => Value::Unknown,
            (other, Value::Bool(wanted)) if other.is_null() || other.object().is_some() => {
                if self.library().enforces_types {
                    Value::Bool(other.is_null() != wanted)
                } else {
                    Value::Unknown
                }
            }
            (Value::Null, _) | (_, Value::Null) => Value::Bool(left.is_null() && right.is_null()),
            (Value::Bool(_), Value::Bool(_))
            | (Value::Number(_), Value::Number(_))
            | (Value::Class(_), Value::Class(_)) => Value::Bool(left.is_same(right)),
            _ => Value::Unknown,
        }
    }

    /// Returns the facts that hold if `value` is one of the values that the server has chosen.
    pub(super) fn listed(&self, value: Value<'a>) -> Vec<Fact<'a>> {
        let mut facts = Vec::new();
        for taint in self.taints(value).into_iter().filter(|taint| !taint.subject.is_empty()) {
            facts.push(Fact::new(taint.subject, Safety::ALL));
            let of_whole = match taint.part {
                Part::Host => Risks::URL | Risks::OPTION,
                Part::Scheme => Risks::OPTION,
                Part::FirstWord => Risks::ANY_PROGRAM,
                Part::Relative => Risks::PATH,
                _ => continue,
            };
            let whole = if taint.part == Part::FirstWord { taint.name() } else { taint.whole() };
            facts.push(Fact::new(whole, Safety::of(of_whole)));
        }
        facts
    }

    /// Tests whether a value of the caller's has the type `name`.
    fn has_type(&self, taint: &Taint<'a>, name: &str) -> Value<'a> {
        let harmless = [Fact::new(taint.subject, Safety::ALL)];
        match name {
            _ if taint.subject.is_empty() => Value::Unknown,
            "string" | "str" | "String" => match taint.shape.map_or("", |shape| shape.kind) {
                "string" => self.test(&[], &harmless),
                "array" => Value::Unknown,
                // What is no string may be a number, but also a list of strings.
                _ => self.test(&[], &[Fact::new(taint.subject, Safety::UNREAD)]),
            },
            _ if has_word(HARMLESS_TYPES, name) => self.test(&harmless, &[]),
            _ => Value::Unknown,
        }
    }

    pub(super) fn is_instance(&mut self, value: Value<'a>, kind: Value<'a>, written: &str) -> Value<'a> {
        let names =
            Vec::from_iter(self.items(kind).into_iter().filter_map(|kind| Some(kind.outside()?.name)));
        let name = match &names[..] {
            [first, ..] if names.iter().all(|name| has_word(HARMLESS_TYPES, name)) => first,
            _ => written,
        };
        self.each(value, |flow, value| match (value, kind) {
            (Value::Null, _) => Value::Bool(false),
            (Value::Text(_), Value::Class(base)) if let Some(class) = flow.class_of(value) => {
                Value::Bool(flow.inherits(class, base))
            }
            _ if let Some(taint) = value.bare() => flow.has_type(taint, name),
            (Value::Object(_), Value::Class(base))
                if let Some(class) = flow.class_of(value)
                    && flow.inherits(class, base) =>
            {
                Value::Bool(true)
            }
            (Value::Text(_), _) if has_word("str String string", name) => Value::Bool(true),
            (Value::Object(_) | Value::Function(_), _) if has_word("str String string", name) => {
                Value::Bool(false)
            }
            _ => Value::Unknown,
        })
    }
}

/// Returns what is known of a whole value if its part `taint` is not `text`.
fn refused_part<'a>(taint: &Taint<'a>, text: &str) -> Option<Fact<'a>> {
    let risks = match (text, taint.part) {
        ("..", Part::Relative) => return None,
        ("..", _) => Risks::DOTS,
        ("-", _) => Risks::OPTION,
        _ => return None,
    };
    Some(Fact::new(taint.whole(), Safety::of(risks)))
}

fn less<'a>(left: Value<'a>, right: Value<'a>) -> Value<'a> {
    match (left, right) {
        (Value::Number(one), Value::Number(other)) => Value::Bool(one < other),
        (Value::Number(..=0), Value::Present) => Value::Bool(true),
        (Value::Present, Value::Number(..=1)) => Value::Bool(false),
        _ => Value::Unknown,
    }
}
