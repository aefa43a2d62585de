//! Defines the one syntax tree that all languages are converted to. Statements and patterns are expressions too.
//!
//! The tree has one meaning, which is described here. Each lowering spells out what its own language means by it.

use compact_str::CompactString;
use mcpwarrant_model::Span;

#[derive(Debug)]
pub struct Expr {
    pub span: Span,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    /// A part that is missing, or that has no meaning for us.
    Nothing,
    /// `null`, `undefined`, `None` or `nil`.
    Null,
    /// A name. The object of a method is always `this`, and its base is `super`.
    Name(CompactString),
    Text(CompactString),
    /// A number, with its value if that is a small integer.
    Number(Option<i32>),
    Bool(bool),
    /// A regex literal. `is_global` is set if a replacement applies to every match.
    Regex {
        pattern: CompactString,
        is_global: bool,
    },
    /// A template string, or the operands of a chain of `+`.
    Join(Vec<Expr>),
    /// `a.b`, `a?.b` or `a::b`.
    Member(Box<Expr>, CompactString),
    /// `a[b]`. In a type it holds the type's arguments, and several of them are a `List`.
    Index(Box<[Expr; 2]>),
    /// The owner, the start and the end of `a[b:c]`.
    Slice(Box<[Expr; 3]>),
    /// A call, with or without `new`.
    Call(Box<Expr>, Vec<Expr>),
    /// A field of a record, or an argument with a keyword.
    Pair(CompactString, Box<Expr>),
    /// The key and the value of a record's field whose key is computed.
    Entry(Box<[Expr; 2]>),
    /// The items or fields of a value, or in a pattern the rest of them. As a statement, it holds an `Import` all of
    /// whose names become visible.
    Spread(Box<Expr>),
    /// Python's `**keywords` in a call or among parameters.
    SpreadKeywords(Box<Expr>),
    /// A list, a tuple, a set, or several values that are returned or assigned together.
    List(Vec<Expr>),
    /// An object or a map. The literal of a struct also has its type.
    Record(Option<Box<Expr>>, Vec<Expr>),
    /// One `Loop` without a body for each `for`, and a condition for each `if`, in their order. The last part is a
    /// `List` with the item, or a `Record` with its `Entry`.
    Comprehension(Vec<Expr>),
    /// A pattern, and the value that it takes if there is none.
    Default(Box<[Expr; 2]>),
    /// A value, and a type that the language guarantees it to have. TypeScript and Python guarantee none.
    Cast(Box<[Expr; 2]>),
    /// Rust's `value?`, which leaves the function if the value is `Null`.
    Unwrap(Box<Expr>),
    Function(Box<Function>),
    Class(Box<Class>),
    /// A module, with its name as it is written.
    Import(CompactString),
    Not(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    /// The target and the value. It `declares` a new name in the nearest `Block` or function. A target is a name, a
    /// member, or a pattern made of `List`, `Record`, `Spread` and `Default`.
    Assign {
        sides: Box<[Expr; 2]>,
        declares: bool,
    },
    /// The condition and the two branches. Its value is that of a branch.
    If(Box<[Expr; 3]>),
    /// The subject, then a `List` of labels and a body for each case. The default has no labels. A case ends with its
    /// body, and the value of the whole is that of a body.
    Switch(Vec<Expr>),
    /// The target, the items that it runs over, and the body. Without a target, the second part is the condition.
    Loop(Box<[Expr; 3]>),
    /// The body, then each handler. A `finally` follows the `Try` as the second and last part of a `Sequence`.
    Try(Vec<Expr>),
    /// A sequence whose declared names end with it.
    Block(Vec<Expr>),
    /// Several expressions. The value of the sequence is the value of the last one.
    Sequence(Vec<Expr>),
    Return(Box<Expr>),
    Yield(Box<Expr>),
    Throw(Box<Expr>),
    Break,
    Continue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    /// `a ?? b`.
    IfNull,
    Equal,
    /// `a < b`. The other three comparisons are written with this one and `Not`.
    Less,
    In,
    /// `a instanceof B`.
    Is,
    /// Python joins paths with it.
    Slash,
    /// Python formats with it.
    Percent,
    /// Python joins types and dictionaries with it.
    Bar,
    Other,
}

#[derive(Debug)]
pub struct Function {
    /// The name is empty for an anonymous function. Every constructor is named `constructor`.
    pub name: CompactString,
    pub receiver: Receiver,
    /// Whether reading it as a member calls it.
    pub is_getter: bool,
    /// The parameters, without the receiver.
    pub parameters: Vec<Slot>,
    /// The type of its result.
    pub returns: Expr,
    /// Decorators, annotations or attributes, from the outside in. Each is a name, a member or a call.
    pub decorators: Vec<Expr>,
    /// The docstring or the doc comment, as a `Text`.
    pub doc: Expr,
    /// A result always comes from a `Return`. The body is `Nothing` if the function is only declared.
    pub body: Expr,
}

/// What `this` is inside a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receiver {
    /// The function has no `this` of its own, and sees that of the code around it.
    None,
    /// The object that the function is called on.
    Object,
    /// The class that the function is called on, or the class of that object.
    Class,
}

/// A class, a struct, an interface or an enum.
#[derive(Debug)]
pub struct Class {
    pub name: CompactString,
    pub form: Form,
    /// What it extends, implements or embeds.
    pub bases: Vec<Expr>,
    pub decorators: Vec<Expr>,
    /// The docstring or the doc comment, as a `Text`.
    pub doc: Expr,
    /// Fields, methods and inner classes. Overloads repeat a name.
    pub members: Vec<Slot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// An interface or a trait.
    Interface,
    /// An enum whose members hold no data of a caller's.
    Enum,
    /// More members for the class of this name, such as a Go method, a Rust `impl` or C# extension methods.
    Addition,
}

/// A parameter or a member. A part that is missing is `Nothing`.
#[derive(Debug)]
pub struct Slot {
    pub target: Expr,
    pub annotation: Expr,
    /// The default, the initial value, the method or the inner class.
    pub value: Expr,
    /// The decorators of a parameter or a field. A doc comment is `doc("…")`, and a Go tag is `json("…")`.
    /// The name `out` marks a parameter through which a value is passed back.
    pub decorators: Vec<Expr>,
    /// Whether a field belongs to the class, and not to each object.
    pub is_static: bool,
}

impl Expr {
    pub fn name(&self) -> Option<&str> {
        if let Kind::Name(name) = &self.kind { Some(name) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self.kind, Kind::Nothing)
    }

    pub fn function(&self) -> Option<&Function> {
        if let Kind::Function(function) = &self.kind { Some(function) } else { None }
    }

    pub fn call(&self) -> Option<(&Self, &[Self])> {
        if let Kind::Call(callee, arguments) = &self.kind { Some((callee, arguments)) } else { None }
    }

    /// Returns `a` for `a.b` or `a[b]`.
    pub fn owner(&self) -> Option<&Self> {
        match &self.kind {
            Kind::Member(owner, _) => Some(owner),
            Kind::Index(sides) => Some(&sides[0]),
            Kind::Sequence(all) => all.last()?.owner(),
            _ => None,
        }
    }

    /// Returns `b` for `a.b.c`, and an empty string for an expression that is not a member.
    pub fn owner_name(&self) -> &str {
        self.owner().map_or("", Self::last_name)
    }

    /// Returns the function that a call calls. Any other expression is returned as it is.
    pub fn callee(&self) -> &Self {
        self.call().map_or(self, |(callee, _)| callee)
    }

    /// Returns `c` for `c`, `a.b.c` or `a["c"]`, and an empty string for most other expressions.
    pub fn last_name(&self) -> &str {
        match &self.kind {
            Kind::Name(name) | Kind::Member(_, name) => name,
            Kind::Index(sides) => sides[1].text().unwrap_or_default(),
            Kind::Sequence(all) => all.last().map_or("", Self::last_name),
            _ => "",
        }
    }

    /// Returns the named fields of a record, or the keyword arguments of a call.
    pub fn pairs(&self) -> impl Iterator<Item = (&str, &Self)> {
        let all = if let Kind::Record(_, all) | Kind::Call(_, all) = &self.kind { &all[..] } else { &[] };
        all.iter().filter_map(|field| {
            if let Kind::Pair(key, value) = &field.kind { Some((&**key, &**value)) } else { None }
        })
    }

    /// Returns the value of the first of the space-separated `names` that is present.
    pub fn field(&self, names: &str) -> Option<&Self> {
        names.split(' ').find_map(|name| self.pairs().find(|(key, _)| *key == name)).map(|(_, value)| value)
    }

    pub fn each_child<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        let slots = |slots: &'a [Slot]| {
            slots.iter().flat_map(|slot| slot.decorators.iter().chain([&slot.annotation, &slot.value]))
        };
        match &self.kind {
            Kind::Join(all)
            | Kind::List(all)
            | Kind::Switch(all)
            | Kind::Try(all)
            | Kind::Comprehension(all)
            | Kind::Block(all)
            | Kind::Sequence(all) => all.iter().for_each(visit),
            Kind::Member(one, _)
            | Kind::Pair(_, one)
            | Kind::Spread(one)
            | Kind::SpreadKeywords(one)
            | Kind::Unwrap(one)
            | Kind::Yield(one)
            | Kind::Not(one)
            | Kind::Return(one)
            | Kind::Throw(one) => visit(one),
            Kind::Index(two)
            | Kind::Entry(two)
            | Kind::Default(two)
            | Kind::Cast(two)
            | Kind::Binary(_, two)
            | Kind::Assign { sides: two, .. } => two.iter().for_each(visit),
            Kind::If(three) | Kind::Slice(three) | Kind::Loop(three) => three.iter().for_each(visit),
            Kind::Call(callee, arguments) => [&**callee].into_iter().chain(arguments).for_each(visit),
            Kind::Record(kind, fields) => kind.as_deref().into_iter().chain(fields).for_each(visit),
            Kind::Function(function) => function
                .decorators
                .iter()
                .chain(slots(&function.parameters))
                .chain([&function.doc, &function.body])
                .for_each(visit),
            Kind::Class(class) => {
                class.decorators.iter().chain(&class.bases).chain(slots(&class.members)).for_each(visit)
            }
            _ => {}
        }
    }

    /// Returns whether this expression or any expression inside it passes `test`.
    pub fn has(&self, test: &impl Fn(&Self) -> bool) -> bool {
        let mut is_found = test(self);
        self.each_child(&mut |child| is_found = is_found || child.has(test));
        is_found
    }
}
