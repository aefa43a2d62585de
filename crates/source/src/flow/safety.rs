//! Defines what is known to be true of a caller's value, and how that knowledge is combined.

use super::Flow;
use super::taint::{DECODED, ITEM, Taint, of_all_items};
use crate::project::Site;

/// Only this many of the newest facts are consulted.
const MAX_FACTS: usize = 300;

bitflags::bitflags! {
    /// The harms that a value cannot do, and the properties that some of them follow from.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub(crate) struct Risks: u16 {
        const SHELL = 1;
        const CODE = 1 << 1;
        const OPTION = 1 << 2;
        const QUERY = 1 << 3;
        const PATH = 1 << 4;
        const URL = 1 << 5;
        const HARMS = (1 << 6) - 1;
        /// It does not contain `..`.
        const DOTS = 1 << 6;
        /// It is not an absolute path.
        const ABSOLUTE = 1 << 7;
        /// It has to start with a certain program, so it is not meant to be just any command.
        const ANY_PROGRAM = 1 << 8;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Safety {
    /// The risks that are ruled out.
    pub risks: Risks,
    /// One bit for each ASCII character that the value cannot contain, or that has been escaped.
    pub absent: u128,
    /// The risks that a check may rule out which could not be verified, such as a library's function named like one.
    pub unread_check: Risks,
    /// The risks that the schema may rule out. It could not be read, or nothing is known to enforce it.
    pub unread_schema: Risks,
}

/// Returns one bit for each of the characters.
pub(crate) const fn bits(characters: &str) -> u128 {
    let (mut all, mut index) = (0, 0);
    while index < characters.len() {
        if characters.as_bytes()[index] < 128 {
            all |= 1 << characters.as_bytes()[index];
        }
        index += 1;
    }
    all
}

impl Safety {
    pub(crate) const NONE: Self = Self::of(Risks::empty());
    pub(crate) const ALL: Self = Self {
        risks: Risks::all(),
        absent: u128::MAX,
        unread_check: Risks::all(),
        unread_schema: Risks::all(),
    };

    /// A check has been passed that could not be verified.
    pub(crate) const UNREAD: Self = Self { unread_check: Risks::HARMS, ..Self::NONE };
    /// The host has been looked up. No other check gives exactly this value.
    pub(crate) const LOOKED_UP: Self = Self { absent: 1, ..Self::of(Risks::URL) };

    pub(crate) const fn of(risks: Risks) -> Self {
        Self { risks, absent: 0, unread_check: risks, unread_schema: risks }
    }

    /// Returns the safety of a value that cannot contain the characters `absent`.
    pub(crate) fn without(absent: u128) -> Self {
        let follows = [
            (Risks::SHELL, ";&|`$\n'\""),
            (Risks::CODE, "('\"`;\n"),
            (Risks::QUERY, "'\" ;("),
            (Risks::OPTION, "-"),
            (Risks::PATH | Risks::ABSOLUTE, "/"),
            (Risks::DOTS, "."),
            (Risks::URL, ".:/"),
        ];
        let ruled_out = follows.into_iter().filter(|(_, needed)| absent & bits(needed) == bits(needed));
        Self { absent, ..Self::of(ruled_out.map(|(risks, _)| risks).collect()) }
    }

    pub(crate) fn lacks(self, characters: &str) -> bool {
        self.absent & bits(characters) == bits(characters)
    }

    /// Returns the safety of a value of which both are true.
    pub(crate) fn and(self, other: Self) -> Self {
        let absent = self.absent | other.absent;
        let is_new = absent != self.absent && absent != other.absent;
        let derived = if is_new { Self::without(absent).risks } else { Risks::empty() };
        Self {
            risks: self.risks | other.risks | derived,
            absent,
            unread_check: self.unread_check | other.unread_check | derived,
            unread_schema: self.unread_schema | other.unread_schema | derived,
        }
    }

    /// Returns the safety of a value of which at least one is true.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            risks: self.risks & other.risks,
            absent: self.absent & other.absent,
            unread_check: self.unread_check & other.unread_check,
            unread_schema: self.unread_schema & other.unread_schema,
        }
    }
}

/// What a check has established about a caller's value.
#[derive(Clone, Copy)]
pub(crate) struct Fact<'a> {
    pub subject: &'a str,
    pub safety: Safety,
    /// The place of a path check that can be bypassed, and the reason.
    pub weak: Option<(Site<'a>, &'static str)>,
}

impl<'a> Fact<'a> {
    pub(crate) fn new(subject: &'a str, safety: Safety) -> Self {
        Self { subject, safety, weak: None }
    }

    /// Returns whether the fact is about `subject`, or about a value that `subject` is a field or a part of.
    fn covers(&self, subject: &str) -> bool {
        let is_within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '#']))
        };
        let (own, other) = (self.subject.as_bytes().first(), subject.as_bytes().first());
        if other != Some(&(ITEM as u8)) && own != DECODED.as_bytes().first() {
            return (own == other || own.is_none()) && is_within(subject, self.subject);
        }
        let mut wholes = std::iter::successors(Some(subject), |subject| of_all_items(subject));
        wholes.any(|whole| {
            is_within(whole, self.subject)
                || self.subject.strip_prefix(DECODED).is_some_and(|own| is_within(whole, own))
        })
    }

    /// Returns the fact as it is if its check may not have run.
    pub(crate) fn doubted(self) -> Self {
        Self { safety: Safety { unread_check: self.safety.unread_check, ..Safety::NONE }, ..self }
    }

    /// Returns the fact as it is once it holds for each item of a loop.
    pub(crate) fn for_all_items(self) -> Self {
        Self { subject: of_all_items(self.subject).unwrap_or(self.subject), ..self }
    }
}

/// Sums up what `facts` say about `subject`.
pub(crate) fn about<'a>(facts: &[Fact<'a>], subject: &'a str) -> Fact<'a> {
    let known = facts.iter().rev().take(MAX_FACTS).filter(|fact| fact.covers(subject));
    known.fold(Fact::new(subject, Safety::NONE), |sum, fact| Fact {
        subject,
        safety: sum.safety.and(fact.safety),
        weak: sum.weak.or(fact.weak),
    })
}

/// Returns the facts that hold whichever of the lists is true. A long list is summed up by subject.
pub(crate) fn common<'a>(lists: &[&[Fact<'a>]]) -> Vec<Fact<'a>> {
    let mut all: Vec<Fact<'a>> = Vec::new();
    if lists.iter().any(|list| list.is_empty()) {
        return all;
    } else if let [only] = lists
        && only.len() <= 3
    {
        return only.to_vec();
    }
    for fact in lists.iter().take(2).flat_map(|list| list.iter().rev().take(MAX_FACTS)) {
        if all.len() == MAX_FACTS / 4 || all.iter().any(|known| known.subject == fact.subject) {
            continue;
        }
        let each = lists.iter().map(|list| about(list, fact.subject));
        let either = |one: Fact<'a>, other: Fact<'a>| Fact {
            safety: one.safety.or(other.safety),
            weak: one.weak.or(other.weak).filter(|_| {
                [one, other].iter().all(|fact| fact.weak.is_some() || fact.safety.risks.contains(Risks::PATH))
            }),
            ..one
        };
        all.extend(each.reduce(either).filter(|fact| fact.safety != Safety::NONE || fact.weak.is_some()));
    }
    all
}

impl<'a> Flow<'a> {
    /// Returns everything that is known of `taint` at this point.
    pub(crate) fn safety(&self, taint: &Taint<'a>) -> Safety {
        taint.safety.and(about(&self.facts, taint.subject).safety)
    }
}
