//! What the interpreter knows about a value: how it is put together, and which parts a caller chose.

use std::rc::Rc;

use crate::project::Thing;
use crate::scopes::At;

/// Of a text or a list. More are left out, but never one that a caller chose.
const MOST_PARTS: usize = 64;
const DEEPEST: usize = 6;

bitflags::bitflags! {
    /// The places that a value can do harm in.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Harms: u8 {
        const SHELL = 1;
        const CODE = 1 << 1;
        const OPTION = 1 << 2;
        const SQL = 1 << 3;
        const PATH = 1 << 4;
        const URL = 1 << 5;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Argument,
    /// The caller's credential.
    Token,
    /// All headers of the caller's request.
    Headers,
}

pub(crate) struct Step<'a> {
    pub at: At<'a>,
    pub what: String,
    pub before: Option<Rc<Step<'a>>>,
}

/// Something that the caller chose.
#[derive(Clone)]
pub(crate) struct Taint<'a> {
    pub origin: Origin,
    /// The argument's name, with its fields behind dots. Empty for all of them as one record.
    pub name: Rc<str>,
    /// What it was made safe for on its way.
    pub safe: Harms,
    /// Whether `..` has been resolved in it.
    pub is_resolved: bool,
    /// Whether it was split into several words of a command.
    pub is_split: bool,
    /// Where it was last made part of a text or a list, which is where a fix goes.
    pub built: Option<At<'a>>,
    pub trail: Rc<Step<'a>>,
    pub steps: usize,
}

#[derive(Clone)]
pub(crate) enum Piece<'a> {
    Fixed(Rc<str>),
    /// Not known, and not the caller's.
    Open,
    Chosen(Taint<'a>),
}

/// What a condition establishes about an argument.
#[derive(Clone)]
pub(crate) struct Fact<'a> {
    pub name: Rc<str>,
    pub safe: Harms,
    /// The outcome in which it holds. `None` if we cannot tell, and take the author to have got it right.
    pub when: Option<bool>,
    /// A containment check that a neighbouring folder passes too, and why.
    pub weak: Option<(At<'a>, &'static str)>,
    /// Whether the other outcome only left the function, so that its caller learns nothing.
    pub is_local: bool,
}

pub(crate) struct Record<'a> {
    pub class: Option<At<'a>>,
    pub fields: Vec<(&'a str, Value<'a>)>,
    /// What any other field comes from.
    pub rest: Option<Value<'a>>,
}

#[derive(Clone)]
pub(crate) enum Value<'a> {
    Plain(Thing<'a>),
    Text(Rc<[Piece<'a>]>),
    List(Rc<[Value<'a>]>),
    Record(Rc<Record<'a>>),
    /// A function, and the frame that it was made in.
    Closure(At<'a>, usize),
    Test(Rc<[Fact<'a>]>),
    /// A call's request, or its `params`.
    Request,
    ToolName,
    /// The member of this record or module that the tool's name picks.
    Picked(Thing<'a>),
}

impl Default for Value<'_> {
    fn default() -> Self {
        Self::Plain(Thing::Unknown)
    }
}

impl<'a> Taint<'a> {
    pub(crate) fn new(origin: Origin, name: &str, at: At<'a>, what: String) -> Self {
        let trail = Rc::new(Step { at, what, before: None });
        Self {
            origin,
            name: name.into(),
            safe: Harms::empty(),
            is_resolved: false,
            is_split: false,
            built: None,
            trail,
            steps: 1,
        }
    }

    pub(crate) fn through(&self, at: At<'a>, what: impl FnOnce() -> String) -> Self {
        if self.steps >= 40 {
            return self.clone();
        }
        Self {
            trail: Rc::new(Step { at, what: what(), before: Some(self.trail.clone()) }),
            steps: self.steps + 1,
            ..self.clone()
        }
    }
}

impl<'a> Piece<'a> {
    pub(crate) fn taint(&self) -> Option<&Taint<'a>> {
        if let Self::Chosen(taint) = self { Some(taint) } else { None }
    }

    pub(crate) fn fixed(&self) -> Option<&str> {
        if let Self::Fixed(text) = self { Some(text) } else { None }
    }
}

impl<'a> From<Taint<'a>> for Value<'a> {
    fn from(taint: Taint<'a>) -> Self {
        Self::Text([Piece::Chosen(taint)].into())
    }
}

impl<'a> Value<'a> {
    pub(crate) fn fixed(text: &str) -> Self {
        Self::Text([Piece::Fixed(text.into())].into())
    }

    pub(crate) fn text(pieces: impl IntoIterator<Item = Piece<'a>>) -> Self {
        let is_kept = |(index, piece): &(usize, Piece<'a>)| {
            piece.fixed() != Some("") && (*index < MOST_PARTS || piece.taint().is_some())
        };
        Self::Text(
            pieces
                .into_iter()
                .enumerate()
                .filter(is_kept)
                .map(|(_, piece)| piece)
                .take(2 * MOST_PARTS)
                .collect(),
        )
    }

    pub(crate) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let is_kept = |(index, item): &(usize, Self)| *index < MOST_PARTS || item.is_chosen();
        Self::List(
            items
                .into_iter()
                .enumerate()
                .filter(is_kept)
                .map(|(_, item)| item.shallow())
                .take(2 * MOST_PARTS)
                .collect(),
        )
    }

    pub(crate) fn record(class: Option<At<'a>>, fields: Vec<(&'a str, Self)>, rest: Option<Self>) -> Self {
        let fields =
            fields.into_iter().take(2 * MOST_PARTS).map(|(key, value)| (key, value.shallow())).collect();
        Self::Record(Rc::new(Record { class, fields, rest: rest.map(Self::shallow) }))
    }

    /// A value that holds itself again and again would double with each line.
    fn shallow(self) -> Self {
        fn weight(value: &Value<'_>, depth: usize, left: &mut isize) {
            *left -= if depth > DEEPEST { 1_000 } else { 1 };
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

    pub(crate) fn is_chosen(&self) -> bool {
        let mut is_chosen = false;
        self.each_taint(&mut |_| is_chosen = true);
        is_chosen
    }

    /// Whether a function that gets it is worth following.
    pub(crate) fn matters(&self) -> bool {
        let mut matters = matches!(self, Self::Closure(..) | Self::Request | Self::Test(_))
            || matches!(self, Self::Text(pieces) if pieces.iter().any(|piece| piece.taint().is_some()));
        self.each_part(&mut |part| matters = matters || part.matters());
        matters
    }

    /// If it is the caller's, with nothing added.
    pub(crate) fn bare(&self) -> Option<&Taint<'a>> {
        if let Self::Text(pieces) = self
            && let [only] = &pieces[..]
        {
            only.taint()
        } else {
            None
        }
    }

    pub(crate) fn thing(&self) -> Thing<'a> {
        if let Self::Plain(thing) = self { thing.clone() } else { Thing::Unknown }
    }

    pub(crate) fn map(&self, change: &impl Fn(&Taint<'a>) -> Taint<'a>) -> Self {
        match self {
            _ if !self.is_chosen() => self.clone(),
            Self::Text(pieces) => Self::Text(
                pieces
                    .iter()
                    .map(|piece| piece.taint().map_or(piece.clone(), |taint| Piece::Chosen(change(taint))))
                    .collect(),
            ),
            Self::List(items) => Self::List(items.iter().map(|item| item.map(change)).collect()),
            Self::Record(record) => {
                let fields = record.fields.iter().map(|(key, value)| (*key, value.map(change))).collect();
                Self::Record(Rc::new(Record {
                    class: record.class,
                    fields,
                    rest: record.rest.as_ref().map(|rest| rest.map(change)),
                }))
            }
            _ => self.clone(),
        }
    }

    pub(crate) fn made_safe(&self, harms: Harms) -> Self {
        self.map(&|taint| Taint { safe: taint.safe | harms, ..taint.clone() })
    }

    pub(crate) fn built_at(&self, at: At<'a>) -> Self {
        self.map(&|taint| Taint { built: Some(at), ..taint.clone() })
    }

    /// Any one of its items.
    pub(crate) fn item(&self) -> Self {
        let mut item = Self::default();
        self.each_part(&mut |part| item = std::mem::take(&mut item).or(part.clone()));
        if matches!(self, Self::Text(_)) {
            self.first_taint().map(Self::from).unwrap_or_default()
        } else {
            item
        }
    }

    /// One of two that it may be: that which can do more harm, or says more.
    pub(crate) fn or(self, other: Self) -> Self {
        let rank = |value: &Self| {
            let mut harms = 0;
            value.each_taint(&mut |taint| harms += (!taint.safe).bits().count_ones());
            let detail = match value {
                Self::Plain(Thing::Unknown) => 0,
                Self::Text(pieces) => pieces.len(),
                Self::List(items) => 1 + items.len(),
                Self::Record(record) => 1 + record.fields.len(),
                Self::Plain(_) => 1,
                _ => 2,
            };
            (harms, detail)
        };
        match (&self, &other) {
            (Self::Test(one), Self::Test(two)) => {
                Self::Test(one.iter().chain(&**two).take(MOST_PARTS).cloned().collect())
            }
            _ if rank(&other) > rank(&self) => other,
            _ => self,
        }
    }
}
