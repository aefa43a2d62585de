//! Defines the interpreter's values. A value records how it was put together, and which parts the caller controls.

use std::rc::Rc;

use crate::project::Binding;
use crate::scopes::ExprRef;

/// Limits the parts of a string or a list. Beyond it, only tainted parts are kept.
const MAX_PARTS: usize = 64;
const MAX_DEPTH: usize = 6;

bitflags::bitflags! {
    /// The kinds of injection that a value can cause.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Risks: u8 {
        const SHELL = 1;
        const CODE = 1 << 1;
        const OPTION = 1 << 2;
        const SQL = 1 << 3;
        const PATH = 1 << 4;
        const URL = 1 << 5;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TaintKind {
    Argument,
    /// The caller's credential.
    Token,
    /// All headers of the caller's request.
    Headers,
}

pub(crate) struct Step<'a> {
    pub at: ExprRef<'a>,
    pub what: String,
    pub before: Option<Rc<Step<'a>>>,
}

/// A value that the caller controls.
#[derive(Clone)]
pub(crate) struct Taint<'a> {
    pub origin: TaintKind,
    /// The argument's name, with dots before its fields. It is empty for the record of all arguments.
    pub name: Rc<str>,
    /// The risks that quoting or checks have removed so far.
    pub safe: Risks,
    /// Whether `..` has been resolved in it.
    pub is_resolved: bool,
    /// Whether it was split into several words of a command.
    pub is_split: bool,
    /// Where the value was last put into a string or a list. That is where a fix belongs.
    pub built: Option<ExprRef<'a>>,
    pub trail: Rc<Step<'a>>,
    pub steps: usize,
}

#[derive(Clone)]
pub(crate) enum Piece<'a> {
    Fixed(Rc<str>),
    /// A part that is unknown, but that the caller does not control.
    Unknown,
    Tainted(Taint<'a>),
}

/// What a condition establishes about an argument.
#[derive(Clone)]
pub(crate) struct SafetyFact<'a> {
    pub name: Rc<str>,
    pub safe: Risks,
    /// The outcome of the condition in which the fact holds. If that is unknown, we assume the author got it right.
    pub when: Option<bool>,
    /// The place of a path check that can be bypassed, and the reason.
    pub weak: Option<(ExprRef<'a>, &'static str)>,
    /// Whether a failed check only returns from the function, so that the fact does not hold for its caller.
    pub is_local: bool,
}

pub(crate) struct Record<'a> {
    pub class: Option<ExprRef<'a>>,
    pub fields: Vec<(&'a str, Value<'a>)>,
    /// The value that all other fields come from.
    pub rest: Option<Value<'a>>,
}

#[derive(Clone)]
pub(crate) enum Value<'a> {
    Plain(Binding<'a>),
    Text(Rc<[Piece<'a>]>),
    List(Rc<[Value<'a>]>),
    Record(Rc<Record<'a>>),
    /// A function, and the frame that it was made in.
    Closure(ExprRef<'a>, usize),
    Test(Rc<[SafetyFact<'a>]>),
    /// A call's request, or its `params`.
    Request,
    ToolName,
    /// The member of this record or module that is selected by the tool's name.
    Picked(Binding<'a>),
}

impl Default for Value<'_> {
    fn default() -> Self {
        Self::Plain(Binding::Unknown)
    }
}

impl<'a> Taint<'a> {
    pub(crate) fn new(origin: TaintKind, name: &str, at: ExprRef<'a>, what: String) -> Self {
        let trail = Rc::new(Step { at, what, before: None });
        Self {
            origin,
            name: name.into(),
            safe: Risks::empty(),
            is_resolved: false,
            is_split: false,
            built: None,
            trail,
            steps: 1,
        }
    }

    pub(crate) fn headers(at: ExprRef<'a>) -> Self {
        Self::new(TaintKind::Headers, "headers", at, "the request's headers are read".to_owned())
    }

    pub(crate) fn through(&self, at: ExprRef<'a>, what: impl FnOnce() -> String) -> Self {
        if self.steps >= 40 {
            return self.clone();
        }
        let trail = Rc::new(Step { at, what: what(), before: Some(self.trail.clone()) });
        Self { trail, steps: self.steps + 1, ..self.clone() }
    }
}

impl<'a> Piece<'a> {
    pub(crate) fn taint(&self) -> Option<&Taint<'a>> {
        if let Self::Tainted(taint) = self { Some(taint) } else { None }
    }

    pub(crate) fn fixed(&self) -> Option<&str> {
        if let Self::Fixed(text) = self { Some(text) } else { None }
    }
}

impl<'a> From<Taint<'a>> for Value<'a> {
    fn from(taint: Taint<'a>) -> Self {
        Self::Text([Piece::Tainted(taint)].into())
    }
}

impl<'a> Value<'a> {
    pub(crate) fn fixed(text: &str) -> Self {
        Self::Text([Piece::Fixed(text.into())].into())
    }

    pub(crate) fn text(pieces: impl IntoIterator<Item = Piece<'a>>) -> Self {
        let is_kept = |(index, piece): &(usize, Piece<'a>)| {
            piece.fixed() != Some("") && (*index < MAX_PARTS || piece.taint().is_some())
        };
        let kept = pieces.into_iter().enumerate().filter(is_kept);
        Self::Text(kept.map(|(_, piece)| piece).take(2 * MAX_PARTS).collect())
    }

    pub(crate) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let is_kept = |(index, item): &(usize, Self)| *index < MAX_PARTS || item.is_tainted();
        let kept = items.into_iter().enumerate().filter(is_kept);
        Self::List(kept.map(|(_, item)| item.shallow()).take(2 * MAX_PARTS).collect())
    }

    pub(crate) fn record(
        class: Option<ExprRef<'a>>,
        fields: Vec<(&'a str, Self)>,
        rest: Option<Self>,
    ) -> Self {
        let fields =
            fields.into_iter().take(2 * MAX_PARTS).map(|(key, value)| (key, value.shallow())).collect();
        Self::Record(Rc::new(Record { class, fields, rest: rest.map(Self::shallow) }))
    }

    /// Collapses a value that is too large. One that is nested in itself repeatedly would double with each line.
    fn shallow(self) -> Self {
        fn weight(value: &Value<'_>, depth: usize, left: &mut isize) {
            *left -= if depth > MAX_DEPTH { 1_000 } else { 1 };
            value.each_part(&mut |part| {
                if *left > 0 {
                    weight(part, depth + 1, left);
                }
            });
        }
        let mut left = 300;
        weight(&self, 0, &mut left);
        if left > 0 { self } else { self.first_taint().map(Self::from).unwrap_or_default() }
    }

    fn each_part(&self, visit: &mut impl FnMut(&Self)) {
        match self {
            Self::List(items) => items.iter().for_each(visit),
            Self::Record(record) => {
                record.fields.iter().map(|(_, value)| value).chain(&record.rest).for_each(visit)
            }
            _ => {}
        }
    }

    pub(crate) fn each_taint(&self, visit: &mut impl FnMut(&Taint<'a>)) {
        if let Self::Text(pieces) = self {
            pieces.iter().filter_map(Piece::taint).for_each(&mut *visit);
        }
        self.each_part(&mut |part| part.each_taint(visit));
    }

    pub(crate) fn taints(&self) -> Vec<Taint<'a>> {
        let mut all = Vec::new();
        self.each_taint(&mut |taint| all.push(taint.clone()));
        all
    }

    fn first_taint(&self) -> Option<Taint<'a>> {
        self.taints().into_iter().min_by_key(|taint| taint.safe.bits().count_ones())
    }

    pub(crate) fn is_tainted(&self) -> bool {
        let mut is_tainted = false;
        self.each_taint(&mut |_| is_tainted = true);
        is_tainted
    }

    /// Returns whether a function that receives this value is worth following.
    pub(crate) fn matters(&self) -> bool {
        let mut matters = matches!(self, Self::Closure(..) | Self::Request | Self::Test(_))
            || matches!(self, Self::Text(pieces) if pieces.iter().any(|piece| piece.taint().is_some()));
        self.each_part(&mut |part| matters = matters || part.matters());
        matters
    }

    /// Returns the taint if the value is exactly one tainted value, with nothing added.
    pub(crate) fn bare(&self) -> Option<&Taint<'a>> {
        let Self::Text(pieces) = self else { return None };
        if let [only] = &pieces[..] { only.taint() } else { None }
    }

    pub(crate) fn binding(&self) -> Binding<'a> {
        if let Self::Plain(binding) = self { binding.clone() } else { Binding::Unknown }
    }

    pub(crate) fn map(&self, change: &impl Fn(&Taint<'a>) -> Taint<'a>) -> Self {
        match self {
            _ if !self.is_tainted() => self.clone(),
            Self::Text(pieces) => Self::Text(
                pieces
                    .iter()
                    .map(|piece| piece.taint().map_or(piece.clone(), |taint| Piece::Tainted(change(taint))))
                    .collect(),
            ),
            Self::List(items) => Self::List(items.iter().map(|item| item.map(change)).collect()),
            Self::Record(record) => {
                let fields = record.fields.iter().map(|(key, value)| (*key, value.map(change))).collect();
                let rest = record.rest.as_ref().map(|rest| rest.map(change));
                Self::Record(Rc::new(Record { class: record.class, fields, rest }))
            }
            _ => self.clone(),
        }
    }

    pub(crate) fn made_safe(&self, risks: Risks) -> Self {
        self.map(&|taint| Taint { safe: taint.safe | risks, ..taint.clone() })
    }

    pub(crate) fn built_at(&self, at: ExprRef<'a>) -> Self {
        self.map(&|taint| Taint { built: Some(at), ..taint.clone() })
    }

    /// Returns a value that stands for any one of the items.
    pub(crate) fn item(&self) -> Self {
        if matches!(self, Self::Text(_)) {
            return self.first_taint().map(Self::from).unwrap_or_default();
        }
        let mut item = Self::default();
        self.each_part(&mut |part| item = std::mem::take(&mut item).or(part.clone()));
        item
    }

    /// Merges two possible values by keeping the more dangerous one, or else the more detailed one.
    pub(crate) fn or(self, other: Self) -> Self {
        let rank = |value: &Self| {
            let mut risks = 0;
            value.each_taint(&mut |taint| risks += (!taint.safe).bits().count_ones());
            let detail = match value {
                Self::Plain(Binding::Unknown) => 0,
                Self::Text(pieces) => pieces.len(),
                Self::List(items) => 1 + items.len(),
                Self::Record(record) => 1 + record.fields.len(),
                Self::Plain(_) => 1,
                _ => 2,
            };
            (risks, detail)
        };
        match (&self, &other) {
            (Self::Test(one), Self::Test(two)) => {
                Self::Test(one.iter().chain(&**two).take(MAX_PARTS).cloned().collect())
            }
            _ if rank(&other) > rank(&self) => other,
            _ => self,
        }
    }
}
