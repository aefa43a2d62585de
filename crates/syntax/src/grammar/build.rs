//! Builds the expressions that the lowerings share. Each one lies where its node does.

use compact_str::CompactString;

use super::node::Node;
use crate::{Class, Expr, Form, Function, Kind, Operator, Receiver, Slot};

/// The most bytes that a copy may take, so that repeating a part keeps the tree linear in the size of the file.
const MAX_COPY: usize = 1024;

impl Node<'_> {
    pub fn at(self, kind: Kind) -> Expr {
        Expr { span: self.range().into(), kind }
    }

    pub fn nothing(self) -> Expr {
        self.at(Kind::Nothing)
    }

    pub fn named(self, name: &str) -> Expr {
        self.at(Kind::Name(name.into()))
    }

    /// Returns the source text as a name.
    pub fn name(self) -> Expr {
        if self.exists() { self.named(self.identifier()) } else { self.nothing() }
    }

    pub fn text(self, text: impl Into<CompactString>) -> Expr {
        self.at(Kind::Text(text.into()))
    }

    pub fn list(self, items: Vec<Expr>) -> Expr {
        self.at(Kind::List(items))
    }

    /// Returns a single item as it is, and several of them as a `List`.
    pub fn one_or_list(self, mut items: Vec<Expr>) -> Expr {
        if items.len() > 1 { self.list(items) } else { items.pop().unwrap_or_else(|| self.nothing()) }
    }

    pub fn sequence(self, parts: Vec<Expr>) -> Expr {
        self.at(Kind::Sequence(parts))
    }

    /// Returns a single part as it is, and several of them as a `Sequence`.
    pub fn one_or_sequence(self, mut parts: Vec<Expr>) -> Expr {
        if parts.len() > 1 { self.sequence(parts) } else { parts.pop().unwrap_or_else(|| self.nothing()) }
    }

    pub fn block(self, parts: Vec<Expr>) -> Expr {
        self.at(Kind::Block(parts))
    }

    pub fn member(self, owner: Expr, name: &str) -> Expr {
        self.at(Kind::Member(Box::new(owner), name.into()))
    }

    pub fn index(self, owner: Expr, key: Expr) -> Expr {
        self.at(Kind::Index(Box::new([owner, key])))
    }

    /// Returns the item of `owner` at a fixed position.
    pub fn item(self, owner: Expr, position: usize) -> Expr {
        self.index(owner, self.at(Kind::Number(i32::try_from(position).ok())))
    }

    pub fn array_of(self, item: Expr) -> Expr {
        self.index(self.named("Array"), item)
    }

    pub fn generic(self, base: Expr, arguments: Vec<Expr>) -> Expr {
        if arguments.is_empty() { base } else { self.index(base, self.one_or_list(arguments)) }
    }

    pub fn call(self, callee: Expr, arguments: Vec<Expr>) -> Expr {
        self.at(Kind::Call(Box::new(callee), arguments))
    }

    /// Keeps the type argument of a call if it is likely to be the type of the result.
    pub fn generic_call(self, callee: Expr, mut types: Vec<Expr>, arguments: Vec<Expr>) -> Expr {
        let is_kept = types.len() == 1 && (arguments.is_empty() || decodes(callee.last_name()));
        let call = self.call(callee, arguments);
        match types.pop().filter(|_| is_kept) {
            Some(kind) => self.cast(call, kind),
            None => call,
        }
    }

    pub fn pair(self, key: &str, value: Expr) -> Expr {
        self.at(Kind::Pair(key.into(), Box::new(value)))
    }

    /// Returns the field of a map.
    pub fn keyed(self, key: Expr, value: Expr) -> Expr {
        match key.kind {
            Kind::Text(key) => self.at(Kind::Pair(key, Box::new(value))),
            _ => self.at(Kind::Entry(Box::new([key, value]))),
        }
    }

    pub fn record(self, kind: Expr, fields: Vec<Expr>) -> Expr {
        self.at(Kind::Record((!kind.is_nothing()).then(|| Box::new(kind)), fields))
    }

    pub fn spread(self, value: Expr) -> Expr {
        self.at(Kind::Spread(Box::new(value)))
    }

    pub fn import(self, module: &str) -> Expr {
        self.at(Kind::Import(module.into()))
    }

    pub fn cast(self, value: Expr, kind: Expr) -> Expr {
        if kind.is_nothing() { value } else { self.at(Kind::Cast(Box::new([value, kind]))) }
    }

    pub fn not(self, value: Expr) -> Expr {
        self.at(Kind::Not(Box::new(value)))
    }

    pub fn binary(self, operator: Operator, left: Expr, right: Expr) -> Expr {
        self.at(Kind::Binary(operator, Box::new([left, right])))
    }

    pub fn is_null(self, value: Expr) -> Expr {
        self.binary(Operator::Equal, value, self.at(Kind::Null))
    }

    pub fn operation(self, sign: &str, left: Expr, right: Expr) -> Expr {
        match sign {
            "+" => self.at(Kind::Join(vec![left, right])),
            "&&" => self.binary(Operator::And, left, right),
            "||" => self.binary(Operator::Or, left, right),
            "??" => self.binary(Operator::IfNull, left, right),
            "==" => self.binary(Operator::Equal, left, right),
            "!=" => self.not(self.binary(Operator::Equal, left, right)),
            "<" => self.binary(Operator::Less, left, right),
            ">" => self.binary(Operator::Less, right, left),
            ">=" => self.not(self.binary(Operator::Less, left, right)),
            "<=" => self.not(self.binary(Operator::Less, right, left)),
            _ => self.binary(Operator::Other, left, right),
        }
    }

    /// Returns the result of an operator that is written before its operand.
    pub fn unary(self, sign: &str, value: Expr) -> Expr {
        match (sign, &value.kind) {
            ("!", _) => self.not(value),
            ("++" | "--", _) => self.step(value),
            ("-", Kind::Number(number)) => self.at(Kind::Number(number.map(i32::wrapping_neg))),
            ("-" | "~" | "^", _) => self.binary(Operator::Other, self.at(Kind::Number(Some(0))), value),
            _ => value,
        }
    }

    /// Joins conditions as a balanced tree, so that many of them do not nest deeply.
    pub fn joined(self, operator: Operator, mut conditions: Vec<Expr>) -> Expr {
        if conditions.len() < 2 {
            return conditions.pop().unwrap_or_else(|| self.at(Kind::Bool(operator == Operator::And)));
        }
        let right = conditions.split_off(conditions.len().div_ceil(2));
        self.binary(operator, self.joined(operator, conditions), self.joined(operator, right))
    }

    pub fn assign(self, target: Expr, value: Expr) -> Expr {
        self.at(Kind::Assign { sides: Box::new([target, value]), declares: false })
    }

    pub fn declare(self, target: Expr, value: Expr) -> Expr {
        self.at(Kind::Assign { sides: Box::new([target, value]), declares: true })
    }

    /// Declares a variable whose type may be written.
    pub fn declare_typed(self, target: Expr, kind: Expr, value: Expr) -> Expr {
        self.declare(target, if value.is_nothing() { value } else { self.cast(value, kind) })
    }

    /// Returns `target = value`, or a compound assignment such as `target += value`.
    pub fn update(self, sign: &str, target: Expr, value: Expr) -> Expr {
        let value = match sign.strip_suffix('=') {
            Some("") | None => value,
            Some(sign) => self.operation(sign, copy(&target), value),
        };
        self.assign(target, value)
    }

    pub fn step(self, counter: Expr) -> Expr {
        self.assign(counter, self.at(Kind::Number(None)))
    }

    pub fn branch(self, condition: Expr, then: Expr, otherwise: Expr) -> Expr {
        self.at(Kind::If(Box::new([condition, then, otherwise])))
    }

    pub fn each(self, target: Expr, items: Expr, body: Expr) -> Expr {
        self.at(Kind::Loop(Box::new([target, items, body])))
    }

    pub fn repeat(self, condition: Expr, body: Expr) -> Expr {
        self.each(self.nothing(), condition, body)
    }

    pub fn forever(self, body: Expr) -> Expr {
        self.repeat(self.at(Kind::Bool(true)), body)
    }

    pub fn returning(self, value: Expr) -> Expr {
        if matches!(value.kind, Kind::Throw(_)) { value } else { self.at(Kind::Return(Box::new(value))) }
    }

    pub fn throw(self, value: Expr) -> Expr {
        self.at(Kind::Throw(Box::new(value)))
    }

    /// Returns a `Try` of the body and its handlers, followed by the `finally` if there is one.
    pub fn attempt(self, parts: Vec<Expr>, finally: Expr) -> Expr {
        let attempt = self.at(Kind::Try(parts));
        if finally.is_nothing() { attempt } else { self.sequence(vec![attempt, finally]) }
    }

    /// Returns the condition that `subject` has a type, which also declares `name` if there is one.
    pub fn type_test(self, subject: &Expr, kind: Expr, name: Node<'_>) -> Expr {
        let binding = name.exists().then(|| self.declare(name.name(), self.cast(copy(subject), copy(&kind))));
        let test = self.binary(Operator::Is, copy(subject), kind);
        self.one_or_sequence(binding.into_iter().chain([test]).collect())
    }

    pub fn slot(self, target: Expr, annotation: Expr, value: Expr) -> Slot {
        Slot { target, annotation, value, decorators: Vec::new(), is_static: false }
    }

    /// Returns a function with no receiver, result type, decorators or doc.
    pub fn function(self, name: &str, parameters: Vec<Slot>, body: Expr) -> Function {
        let (returns, doc, decorators) = (self.nothing(), self.nothing(), Vec::new());
        let (name, receiver) = (name.into(), Receiver::None);
        Function { name, receiver, is_getter: false, parameters, returns, decorators, doc, body }
    }

    pub fn method(self, function: Function) -> Slot {
        let (target, is_static) = (self.named(&function.name), function.receiver != Receiver::Object);
        Slot { is_static, ..self.slot(target, self.nothing(), self.of_function(function)) }
    }

    pub fn of_function(self, function: Function) -> Expr {
        self.at(Kind::Function(Box::new(function)))
    }

    /// Returns a class with no bases, decorators or doc.
    pub fn class(self, name: &str, form: Form, members: Vec<Slot>) -> Class {
        let (bases, decorators) = (Vec::new(), Vec::new());
        Class { name: name.into(), form, bases, decorators, doc: self.nothing(), members }
    }

    pub fn of_class(self, class: Class) -> Expr {
        self.at(Kind::Class(Box::new(class)))
    }

    pub fn declare_class(self, class: Class) -> Expr {
        self.declare(self.named(&class.name), self.of_class(class))
    }

    pub fn declare_function(self, function: Function) -> Expr {
        self.declare(self.named(&function.name), self.of_function(function))
    }

    pub fn inner_class(self, class: Class) -> Slot {
        Slot { is_static: true, ..self.slot(self.named(&class.name), self.nothing(), self.of_class(class)) }
    }

    /// Returns the constructor that runs `body` and then assigns each parameter to the field of its name.
    pub fn constructor_of(self, fields: &[Slot], mut body: Vec<Expr>) -> Slot {
        let mut parameters = Vec::new();
        for field in fields {
            let name = slot_name(field);
            body.push(self.assign(self.member(self.named("this"), name), self.named(name)));
            parameters.push(self.slot(copy(&field.target), copy(&field.annotation), copy(&field.value)));
        }
        let function = self.function("constructor", parameters, self.block(body));
        self.method(Function { receiver: Receiver::Object, ..function })
    }

    /// Returns a call of another constructor. `owner` is `this` or `super`.
    pub fn delegate(self, owner: &str, arguments: Vec<Expr>) -> Expr {
        self.call(self.member(self.named(owner), "constructor"), arguments)
    }
}

pub fn slot_name(slot: &Slot) -> &str {
    if let Kind::Spread(name) = &slot.target.kind { name.last_name() } else { slot.target.last_name() }
}

/// Turns the parameter of a record into its field.
pub fn into_field(mut slot: Slot) -> Slot {
    if let Kind::Spread(name) = slot.target.kind {
        slot.target = *name;
    }
    slot
}

/// Returns the doc comment of a field as a decorator.
pub fn doc_decorator(doc: Expr) -> Option<Expr> {
    let at = |kind| Expr { span: doc.span, kind };
    let (span, callee) = (doc.span, Box::new(at(Kind::Name("doc".into()))));
    (!doc.is_nothing()).then(|| Expr { span, kind: Kind::Call(callee, vec![doc]) })
}

/// Returns a type without its type arguments.
pub fn bare(kind: Expr) -> Expr {
    match kind.kind {
        Kind::Index(sides) => {
            let [base, _] = *sides;
            base
        }
        _ => kind,
    }
}

fn decodes(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    // The word `as` only counts at the start or the end, because it is also a part of `Async`, `Has` and `Task`.
    let after_as = name.strip_prefix("as").or(name.strip_prefix("As"));
    after_as.is_some_and(|rest| !rest.starts_with(char::is_lowercase))
        || name.ends_with("As")
        || name.ends_with("_as")
        || ["parse", "deserialize", "from_", "read", "convert", "collect", "get"]
            .iter()
            .any(|word| lower.contains(word))
}

/// Copies a small expression, such as a type or the target of an assignment. Any other one becomes `Nothing`.
pub fn copy(expr: &Expr) -> Expr {
    copy_within(expr, &mut { MAX_COPY }).unwrap_or(Expr { span: expr.span, kind: Kind::Nothing })
}

fn copy_within(expr: &Expr, room: &mut usize) -> Option<Expr> {
    let length = match &expr.kind {
        Kind::Name(text) | Kind::Text(text) | Kind::Import(text) | Kind::Member(_, text) => text.len(),
        _ => 0,
    };
    *room = room.checked_sub(size_of::<Expr>() + length)?;
    let mut one = |expr: &Expr| copy_within(expr, room);
    let kind = match &expr.kind {
        Kind::Nothing => Kind::Nothing,
        Kind::Null => Kind::Null,
        Kind::Name(name) => Kind::Name(name.clone()),
        Kind::Text(text) => Kind::Text(text.clone()),
        Kind::Import(module) => Kind::Import(module.clone()),
        Kind::Number(number) => Kind::Number(*number),
        Kind::Bool(value) => Kind::Bool(*value),
        Kind::Member(owner, name) => Kind::Member(Box::new(one(owner)?), name.clone()),
        Kind::Spread(value) => Kind::Spread(Box::new(one(value)?)),
        Kind::Unwrap(value) => Kind::Unwrap(Box::new(one(value)?)),
        Kind::Index(two) => Kind::Index(Box::new([one(&two[0])?, one(&two[1])?])),
        Kind::Cast(two) => Kind::Cast(Box::new([one(&two[0])?, one(&two[1])?])),
        Kind::Binary(operator, two) => Kind::Binary(*operator, Box::new([one(&two[0])?, one(&two[1])?])),
        Kind::List(all) => Kind::List(all.iter().map(one).collect::<Option<_>>()?),
        Kind::Join(all) => Kind::Join(all.iter().map(one).collect::<Option<_>>()?),
        Kind::Call(callee, all) => {
            Kind::Call(Box::new(one(callee)?), all.iter().map(one).collect::<Option<_>>()?)
        }
        _ => return None,
    };
    Some(Expr { span: expr.span, kind })
}
