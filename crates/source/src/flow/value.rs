//! Defines the interpreter's values. They live in an arena until the review ends, so each is cheap to copy.

use mcpwarrant_syntax::Function;

use super::choices::Choice;
use super::taint::Taint;
use crate::project::Site;

pub(crate) type ObjectId = usize;
pub(crate) type ClassId = usize;
pub(crate) type FrameId = usize;

#[derive(Clone, Copy, Default)]
pub(crate) enum Value<'a> {
    /// Anything that the caller does not control.
    #[default]
    Unknown,
    /// An unknown value that is neither null, nor zero, nor empty.
    Present,
    Null,
    Bool(bool),
    Number(i32),
    Text(&'a Text<'a>),
    Regex(&'a Regex<'a>),
    /// A record, a list or an instance.
    Object(ObjectId),
    Function(&'a Closure<'a>),
    Class(ClassId),
    Module(usize),
    /// A folder, or the end of a path, whose files share their names.
    Package(&'a str),
    Outside(&'a Outside<'a>),
    /// One of several values. None of them is an `Either` itself.
    Either(&'a [Choice<'a>]),
    /// The name of the requested tool, while we find out which names a shared handler knows.
    ToolName,
}

/// A string, as the pieces that it was put together from. A caller's value of any type is a text of one piece.
pub(crate) struct Text<'a> {
    pub pieces: &'a [Piece<'a>],
    pub at: Site<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Piece<'a> {
    Fixed(&'a str),
    /// A part that is unknown, but that the caller does not control.
    Unknown,
    Tainted(&'a Taint<'a>),
}

pub(crate) struct Regex<'a> {
    pub pattern: &'a str,
    /// Whether a replacement applies to every match.
    pub is_global: bool,
}

/// A function, with what it has captured.
#[derive(Clone, Copy)]
pub(crate) struct Closure<'a> {
    pub at: Site<'a>,
    pub function: &'a Function,
    pub frame: FrameId,
    pub this: Option<Value<'a>>,
    /// The arguments that come before those of a call.
    pub bound: Args<'a>,
}

/// Something from a library, as the chain of names and calls that led to it, such as `z.string().optional()`.
pub(crate) struct Outside<'a> {
    /// A call has the name of its parent. The first link is a module or a global name, and is empty if it is unknown.
    pub name: &'a str,
    pub parent: Option<&'a Outside<'a>>,
    /// The arguments, if this link is a call.
    pub args: Option<Args<'a>>,
    pub at: Site<'a>,
    pub length: usize,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Args<'a> {
    pub values: &'a [Value<'a>],
    /// An empty keyword holds a value that all other keywords come from.
    pub keywords: &'a [(&'a str, Value<'a>)],
}

impl<'a> Args<'a> {
    pub(crate) fn get(self, index: usize) -> Value<'a> {
        self.values.get(index).copied().unwrap_or_default()
    }

    /// Returns the arguments without the first `count`.
    pub(crate) fn after(self, count: usize) -> Self {
        Self { values: self.values.get(count..).unwrap_or_default(), ..self }
    }

    pub(crate) fn all(self) -> impl DoubleEndedIterator<Item = Value<'a>> {
        self.values.iter().copied().chain(self.keywords.iter().map(|(_, value)| *value))
    }

    /// Returns the argument that has one of the space-separated `names`.
    pub(crate) fn keyword(self, names: &str) -> Option<Value<'a>> {
        self.keywords.iter().find(|(name, _)| crate::has_word(names, name)).map(|(_, value)| *value)
    }

    pub(crate) fn other_keywords(self) -> Option<Value<'a>> {
        self.keywords.iter().find(|(name, _)| name.is_empty()).map(|(_, value)| *value)
    }
}

impl<'a> Outside<'a> {
    /// Returns the links from this one back to the first.
    pub(crate) fn links(&'a self) -> impl Iterator<Item = &'a Self> {
        std::iter::successors(Some(self), |link| link.parent)
    }

    pub(crate) fn root(&'a self) -> &'a str {
        self.links().last().map_or("", |link| link.name)
    }

    pub(crate) fn passes(&'a self, name: &str) -> bool {
        self.links().any(|link| link.name == name)
    }
}

impl<'a> Piece<'a> {
    pub(crate) fn taint(&self) -> Option<&'a Taint<'a>> {
        if let Self::Tainted(taint) = self { Some(taint) } else { None }
    }

    pub(crate) fn fixed(&self) -> Option<&'a str> {
        if let Self::Fixed(text) = self { Some(text) } else { None }
    }
}

impl<'a> Text<'a> {
    pub(crate) fn taints(&self) -> impl Iterator<Item = &'a Taint<'a>> + use<'a> {
        self.pieces.iter().filter_map(Piece::taint)
    }

    /// Returns the text with `…` for each piece that is not fixed.
    pub(crate) fn shown(&self) -> String {
        self.pieces.iter().map(|piece| piece.fixed().unwrap_or("…")).collect()
    }
}

impl<'a> Value<'a> {
    /// Returns the string if all of it is known.
    pub(crate) fn fixed(self) -> Option<&'a str> {
        match self {
            Self::Text(Text { pieces: [], .. }) => Some(""),
            Self::Text(Text { pieces: [only], .. }) => only.fixed(),
            _ => None,
        }
    }

    /// Returns the taint if the value is exactly one value of the caller's, with nothing added.
    pub(crate) fn bare(self) -> Option<&'a Taint<'a>> {
        if let Self::Text(Text { pieces: [only], .. }) = self { only.taint() } else { None }
    }

    pub(crate) fn text(self) -> Option<&'a Text<'a>> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn object(self) -> Option<ObjectId> {
        if let Self::Object(id) = self { Some(id) } else { None }
    }

    pub(crate) fn closure(self) -> Option<&'a Closure<'a>> {
        if let Self::Function(closure) = self { Some(closure) } else { None }
    }

    pub(crate) fn outside(self) -> Option<&'a Outside<'a>> {
        if let Self::Outside(outside) = self { Some(outside) } else { None }
    }

    pub(crate) fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    /// Returns whether nothing is known of what the value holds.
    pub(crate) fn is_opaque(self) -> bool {
        matches!(self, Self::Unknown | Self::Present | Self::Outside(_))
    }

    /// Returns each value that this one may be, with the case in which it is that.
    pub(crate) fn choices(self) -> impl DoubleEndedIterator<Item = Choice<'a>> + Clone {
        let (several, one) = match self {
            Self::Either(choices) => (choices, None),
            value => (&[][..], Some(Choice { value, case: None })),
        };
        several.iter().copied().chain(one)
    }

    /// Returns each value that this one may be.
    pub(crate) fn options(self) -> impl DoubleEndedIterator<Item = Self> + Clone {
        self.choices().map(|choice| choice.value)
    }

    /// Returns each value that this one may be while every setting has its default.
    pub(crate) fn defaults(self) -> impl Iterator<Item = Self> {
        self.choices().filter(|choice| !choice.is_configured()).map(|choice| choice.value)
    }

    /// Returns the first known string that this value may be. A default comes before one that needs a setting.
    pub(crate) fn any_fixed(self) -> Option<&'a str> {
        self.defaults().chain(self.options()).find_map(Self::fixed)
    }

    /// Returns whether the two are known to be the same, or are equally unknown.
    pub(crate) fn is_same(self, other: Self) -> bool {
        match (self, other) {
            (Self::Bool(one), Self::Bool(other)) => one == other,
            (Self::Number(one), Self::Number(other)) => one == other,
            (Self::Object(one), Self::Object(other))
            | (Self::Class(one), Self::Class(other))
            | (Self::Module(one), Self::Module(other)) => one == other,
            (Self::Package(one), Self::Package(other)) => one == other,
            (Self::Text(one), Self::Text(other)) => {
                let is_same = |pair: (&Piece<'a>, &Piece<'a>)| match pair {
                    (Piece::Fixed(one), Piece::Fixed(other)) => one == other,
                    (Piece::Tainted(one), Piece::Tainted(other)) => one.is_same(other),
                    (one, other) => matches!((one, other), (Piece::Unknown, Piece::Unknown)),
                };
                one.pieces.len() == other.pieces.len() && one.pieces.iter().zip(other.pieces).all(is_same)
            }
            (Self::Regex(one), Self::Regex(other)) => one.pattern == other.pattern,
            (Self::Function(one), Self::Function(other)) => {
                let this = |closure: &Closure<'a>| closure.this.and_then(Self::object);
                (one.at.key(), one.frame, this(one)) == (other.at.key(), other.frame, this(other))
            }
            (Self::Outside(one), Self::Outside(other)) => {
                std::ptr::eq(one, other) || (one.args.is_none() && one.at.key() == other.at.key())
            }
            (Self::Either(one), Self::Either(other)) => std::ptr::eq(one, other),
            _ => std::mem::discriminant(&self) == std::mem::discriminant(&other),
        }
    }
}
