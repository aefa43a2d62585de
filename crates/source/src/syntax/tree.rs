//! Defines the one syntax tree that all languages are converted to. Statements and patterns are expressions too.

use compact_str::CompactString;
use mcpwarrant_model::Span;

#[derive(Debug)]
pub struct Expr {
    pub span: Span,
    pub kind: Kind,
}

#[derive(Debug)]
pub enum Kind {
    /// Null, or something that holds no value.
    Nothing,
    /// A name. Python's `self` is stored as `this`.
    Name(CompactString),
    Text(CompactString),
    Number,
    Bool(bool),
    Regex(CompactString),
    /// A template string, or strings that are concatenated.
    Join(Vec<Expr>),
    Member(Box<Expr>, CompactString),
    Index(Box<[Expr; 2]>),
    /// A call, with or without `new`.
    Call(Box<Expr>, Vec<Expr>),
    /// A field of a record, or an argument with a keyword.
    Pair(CompactString, Box<Expr>),
    Spread(Box<Expr>),
    List(Vec<Expr>),
    /// An object or a dictionary. A Go struct literal also has its type.
    Record(Option<Box<Expr>>, Vec<Expr>),
    Function(Box<Function>),
    Class(Box<Class>),
    Import(CompactString),
    Not(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    /// The target and the value. It `declares` a name that ends with its block.
    Assign {
        sides: Box<[Expr; 2]>,
        declares: bool,
    },
    /// The condition and the two branches.
    If(Box<[Expr; 3]>),
    /// The subject, then a `List` of labels and a body for each case.
    Switch(Vec<Expr>),
    /// The target, what it runs over, and the body.
    Loop(Box<[Expr; 3]>),
    /// The body, then each handler.
    Try(Vec<Expr>),
    Block(Vec<Expr>),
    /// Several expressions. The value of the sequence is the value of the last one.
    Sequence(Vec<Expr>),
    Return(Box<Expr>),
    Throw(Box<Expr>),
    Break,
    Continue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Equal,
    In,
    /// Python joins paths with it.
    Slash,
    /// Python formats with it.
    Percent,
    Other,
}

#[derive(Debug)]
pub struct Function {
    /// The index of its scope in its file.
    pub scope: usize,
    /// The name is empty for an anonymous function.
    pub name: CompactString,
    pub is_method: bool,
    pub parameters: Vec<Slot>,
    pub decorators: Vec<Expr>,
    pub body: Expr,
}

/// A class, or a Go struct.
#[derive(Debug)]
pub struct Class {
    pub name: CompactString,
    pub bases: Vec<Expr>,
    pub members: Vec<Slot>,
}

/// A parameter or a field. A part that is missing is `Nothing`.
#[derive(Debug)]
pub struct Slot {
    pub target: Expr,
    pub annotation: Expr,
    /// The default, the method, or a Go field's tag.
    pub value: Expr,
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
        let slots = |slots: &'a [Slot]| slots.iter().flat_map(|slot| [&slot.annotation, &slot.value]);
        match &self.kind {
            Kind::Join(all)
            | Kind::List(all)
            | Kind::Switch(all)
            | Kind::Try(all)
            | Kind::Block(all)
            | Kind::Sequence(all) => all.iter().for_each(visit),
            Kind::Member(one, _)
            | Kind::Pair(_, one)
            | Kind::Spread(one)
            | Kind::Not(one)
            | Kind::Return(one)
            | Kind::Throw(one) => visit(one),
            Kind::Index(two) | Kind::Binary(_, two) | Kind::Assign { sides: two, .. } => {
                two.iter().for_each(visit)
            }
            Kind::If(three) | Kind::Loop(three) => three.iter().for_each(visit),
            Kind::Call(callee, arguments) => [&**callee].into_iter().chain(arguments).for_each(visit),
            Kind::Record(kind, fields) => kind.as_deref().into_iter().chain(fields).for_each(visit),
            Kind::Function(function) => function
                .decorators
                .iter()
                .chain(slots(&function.parameters))
                .chain([&function.body])
                .for_each(visit),
            Kind::Class(class) => class.bases.iter().chain(slots(&class.members)).for_each(visit),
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

impl Function {
    /// Returns the docstring of a Python function.
    pub fn docstring(&self) -> Option<&Expr> {
        let Kind::Sequence(statements) = &self.body.kind else { return None };
        statements.first().filter(|first| first.text().is_some())
    }
}
