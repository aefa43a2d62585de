//! Defines a taint, which is a value that the caller controls, and the way that it took through the code.

use super::Flow;
use super::safety::{Risks, Safety};
use super::value::{Piece, Value};
use crate::has_word;
use crate::project::Site;
use crate::tools::Shape;

/// This marks one item of a loop, of which something can be true that is not true of the whole.
/// In the loop with the number 7, an item of `files` has the subject `\u{1}7 files`.
pub(super) const ITEM: char = '\u{1}';
/// This marks a value that has been decoded. A check from before that says nothing about it.
pub(super) const DECODED: &str = "\u{2} ";
const MAX_STEPS: usize = 40;
const MAX_SUBJECT_BYTES: usize = 200;
/// The arguments are often wrapped in an object with one of these fields.
const WRAPPERS: &str = "data args Arguments arguments params Params input Value 0";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Argument,
    /// One header of the caller's request.
    Header,
    /// The caller's credential.
    Token,
    /// All headers of the caller's request.
    Headers,
}

/// Which part of a caller's value a taint is. That decides what a check of it proves about the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Whole,
    /// The request that holds the tool's name and the arguments.
    Request,
    /// A parsed URL.
    Url,
    Host,
    Scheme,
    /// A path object, which is compared by its components.
    Path,
    /// The way from a folder to the path.
    Relative,
    /// The program in a command line.
    FirstWord,
    /// The name of the value's type.
    Type,
}

#[derive(Clone, Copy)]
pub(crate) struct Taint<'a> {
    pub origin: Origin,
    /// The argument's name, with a dot before each field, and `#` before a part that was cut out of it.
    /// It is empty for the record of all arguments. Marks may come first: see [`ITEM`] and [`DECODED`].
    pub subject: &'a str,
    pub part: Part,
    /// What quoting and checks have made sure of so far.
    pub safety: Safety,
    /// A path check that it has passed but that can be bypassed, and the reason.
    pub weak: Option<(Site<'a>, &'static str)>,
    pub shape: Option<&'a Shape<'a>>,
    /// Whether `..` has been resolved in it.
    pub is_resolved: bool,
    /// Whether it replaces the folder that it was joined to if it is an absolute path.
    pub can_replace_folder: bool,
    /// Whether it was split into several words of a command.
    pub is_split: bool,
    /// Where the value was last put into a string or a list. That is where a fix belongs.
    pub built: Option<Site<'a>>,
    pub trail: &'a Step<'a>,
}

pub(crate) struct Step<'a> {
    pub at: Site<'a>,
    pub event: Event<'a>,
    pub before: Option<&'a Step<'a>>,
    pub count: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Event<'a> {
    Arrives(Origin),
    Chosen(&'a str),
    Stored(&'a str),
    Passed(&'a str),
}

/// Returns `subject` without its outermost mark of an item, if it has one.
pub(super) fn of_all_items(subject: &str) -> Option<&str> {
    Some(subject.strip_prefix(ITEM)?.split_once(' ')?.1)
}

pub(super) fn unmarked(mut subject: &str) -> &str {
    while let Some(rest) = of_all_items(subject).or(subject.strip_prefix(DECODED)) {
        subject = rest;
    }
    subject
}

impl<'a> Taint<'a> {
    /// Returns the argument's name, with its fields.
    pub(crate) fn name(&self) -> &'a str {
        unmarked(self.subject).split('#').next().unwrap_or_default()
    }

    /// Returns the name of the tool's parameter that the value comes from.
    pub(crate) fn parameter(&self) -> &'a str {
        unmarked(self.subject).split(['.', '#']).next().unwrap_or_default()
    }

    /// Returns the subject that this part was cut out of.
    pub(crate) fn whole(&self) -> &'a str {
        self.subject.rsplit_once('#').map_or(self.subject, |(whole, _)| whole)
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let traits =
            |taint: &Self| (taint.origin, taint.part, taint.safety, taint.is_resolved, taint.is_split);
        self.subject == other.subject && traits(self) == traits(other)
    }
}

impl<'a> Flow<'a> {
    /// Makes a value that comes from the caller.
    pub(crate) fn source(&self, origin: Origin, subject: &'a str, at: Site<'a>) -> Taint<'a> {
        let event = match origin {
            Origin::Argument | Origin::Header if !subject.is_empty() => Event::Chosen(subject),
            _ => Event::Arrives(origin),
        };
        Taint {
            origin,
            subject,
            part: Part::Whole,
            safety: Safety::NONE,
            weak: None,
            shape: None,
            is_resolved: false,
            can_replace_folder: false,
            is_split: false,
            built: None,
            trail: self.arena.alloc(Step { at, event, before: None, count: 1 }),
        }
    }

    pub(crate) fn tainted(&self, taint: Taint<'a>) -> Value<'a> {
        self.text(&[Piece::Tainted(self.arena.alloc(taint))], taint.trail.at)
    }

    pub(super) fn through(&self, taint: &Taint<'a>, at: Site<'a>, event: Event<'a>) -> Taint<'a> {
        let step = Step { at, event, before: Some(taint.trail), count: taint.trail.count + 1 };
        if step.count > MAX_STEPS { *taint } else { Taint { trail: self.arena.alloc(step), ..*taint } }
    }

    /// Returns a part that is cut out of a value. A check of the part says nothing about the rest.
    pub(super) fn cut_out(&self, taint: &Taint<'a>, label: &str, part: Part) -> Taint<'a> {
        let is_long = taint.subject.len() > MAX_SUBJECT_BYTES;
        let subject =
            if is_long { taint.subject } else { self.intern(&format!("{}#{label}", taint.subject)) };
        Taint { subject, part, shape: None, ..*taint }
    }

    /// Returns what the expression `at` makes of a value by dropping some of it. A check of that says nothing about the rest.
    pub(super) fn derived(&self, value: Value<'a>, at: Site<'a>) -> Value<'a> {
        self.map_taints(value, &|taint| match taint.part {
            Part::Whole
                if !taint.subject.is_empty() && taint.shape.is_none_or(|shape| shape.kind != "array") =>
            {
                self.cut_out(taint, &at.expr.span.end().to_string(), Part::Whole)
            }
            _ => *taint,
        })
    }

    /// Returns the item that a loop sees in a value of the caller's.
    pub(super) fn one_item(&mut self, value: Value<'a>) -> Value<'a> {
        self.branch_count = self.branch_count.wrapping_add(1);
        self.map_taints(value, &|taint| match taint.subject.len() {
            1..MAX_SUBJECT_BYTES => Taint {
                subject: self.intern(&format!("{ITEM}{} {}", self.branch_count, taint.subject)),
                ..*taint
            },
            _ => *taint,
        })
    }

    pub(super) fn decoded(&self, value: Value<'a>) -> Value<'a> {
        self.map_taints(value, &|taint| match taint.subject.len() {
            1..MAX_SUBJECT_BYTES if self.safety(taint) != Safety::ALL && !self.safety(taint).lacks("%") => {
                Taint {
                    subject: self.intern(&format!("{DECODED}{}", taint.subject)),
                    safety: Safety::NONE,
                    ..*taint
                }
            }
            _ => *taint,
        })
    }

    /// Gives the value the type or the schema that it has been checked against.
    pub(crate) fn with_shape(&self, taint: &Taint<'a>, shape: &'a Shape<'a>) -> Value<'a> {
        if shape.safety == Safety::ALL {
            return Value::Unknown;
        }
        let is_envelope = shape.fields.is_empty()
            || shape.fields.iter().any(|field| has_word("arguments Arguments params Params", field.alias));
        let taint = match taint.part {
            Part::Request if is_envelope => return self.tainted(*taint),
            Part::Request => &Taint { part: Part::Whole, ..*taint },
            _ => taint,
        };
        let safety = taint.safety.and(shape.safety);
        let shape = Some(shape).filter(|shape| !shape.fields.is_empty() || taint.shape.is_none());
        self.tainted(Taint { shape: shape.or(taint.shape), safety, ..*taint })
    }

    /// Reads the field `key` of a value of the caller's.
    pub(crate) fn field_of(&mut self, taint: &'a Taint<'a>, key: &'a str, at: Site<'a>) -> Value<'a> {
        let shape = taint.shape.and_then(|shape| shape.field(key));
        let is_wrapper = taint.subject.is_empty()
            && (shape.is_none() || taint.part == Part::Request && key.ends_with("rguments"))
            && has_word(WRAPPERS, key);
        match taint.origin {
            Origin::Headers if key.eq_ignore_ascii_case("authorization") => return self.token(at),
            Origin::Headers => return self.tainted(self.source(Origin::Header, key, at)),
            Origin::Token if !has_word("token access_token Token", key) => return Value::Unknown,
            Origin::Token | Origin::Header => return self.tainted(*taint),
            Origin::Argument => {}
        }
        match key {
            "params" | "Params" | "Value" | "RootElement" if taint.part == Part::Request => {
                return self.tainted(*taint);
            }
            "name" | "Name" if taint.part == Part::Request => return self.requested_name(),
            "method" | "Method" if taint.part == Part::Request => return self.requested_method(at),
            "id" | "ID" | "Id" | "Meta" | "Session" | "Extra" | "Services" | "Server"
                if taint.part == Part::Request =>
            {
                return Value::Unknown;
            }
            _ if is_wrapper => return self.tainted(Taint { part: Part::Whole, ..*taint }),
            "success" | "error" | "_meta" if taint.subject.is_empty() && shape.is_none() => {
                return Value::Unknown;
            }
            _ if taint.subject.len() > MAX_SUBJECT_BYTES => return self.tainted(*taint),
            _ => {}
        }
        let name = shape.map_or(key, |shape| shape.name);
        let mut field = match taint.subject {
            "" if taint.trail.count == 1 => {
                Taint { safety: taint.safety, ..self.source(Origin::Argument, name, at) }
            }
            "" => Taint { subject: name, ..self.through(taint, at, Event::Chosen(name)) },
            outer => Taint { subject: self.intern(&format!("{outer}.{name}")), ..*taint },
        };
        (field.part, field.shape) = (Part::Whole, None);
        if taint.subject.is_empty() && taint.shape.is_some_and(|all| all.hides(key)) {
            field.safety.unread_schema = Risks::HARMS;
        }
        shape.map_or_else(|| self.tainted(field), |shape| self.with_shape(&field, shape))
    }

    pub(super) fn token(&self, at: Site<'a>) -> Value<'a> {
        self.tainted(self.source(Origin::Token, "token", at))
    }

    pub(super) fn headers(&self, at: Site<'a>) -> Value<'a> {
        self.tainted(self.source(Origin::Headers, "headers", at))
    }
}
