//! Finds the other tools that a sentence names, and what it says about each.

use mcpwarrant_model::Class;

use super::Owner;
use crate::language::{Meaning as M, Sentence};
use crate::tools::{self, Tool};

/// Each mention is compared with every word of its sentence, so their number is limited.
const MAX_MENTIONS: usize = 24;

pub(super) struct Mention<'a> {
    pub at: usize,
    /// This is `None` for a name that looks like a tool's, but is not a known one.
    pub tool: Option<&'a Tool<'a>>,
    pub class: Class,
    pub is_elsewhere: bool,
    /// The sentence sets a rule for calls to it: "whenever X is used", "before X".
    pub is_governed: bool,
    /// The tool is named only as the source of a value, or for comparison.
    pub is_cited: bool,
}

pub(super) struct Mentions<'a> {
    pub others: Vec<Mention<'a>>,
    /// Whether the sentence speaks of its own tool.
    pub names_itself: bool,
    /// Whether the same sentence could name other tools if it stood in another definition.
    pub depends_on_speaker: bool,
}

pub(super) fn find<'a>(sentence: &Sentence<'_>, owner: &Owner<'a>) -> Mentions<'a> {
    let mut found = Mentions {
        others: Vec::new(),
        names_itself: sentence.has(M::THIS_TOOL)
            || sentence.find(M::CALL).any(|at| means_itself(sentence, at)),
        depends_on_speaker: false,
    };
    for at in (0..sentence.tokens.len()).filter(|at| may_name_tool(sentence, *at)) {
        if found.others.len() == MAX_MENTIONS {
            break;
        }
        let word = sentence.word(at);
        // Any plain word may be the name of some other server's tool: "any type of", "each set".
        let is_called = || {
            sentence.is(at, M::NAME | M::TICKED)
                || sentence.around(at, M::CALL | M::TOOL, 2) && sentence.word(at + 1) != "of"
        };
        let listed = owner.known_tools.find(word).filter(|(_, is_elsewhere)| !is_elsewhere || is_called());
        let listed = listed.map(|(tool, is_elsewhere)| (Some(tool), tool.profile.class, is_elsewhere));
        let Some((tool, class, is_elsewhere)) =
            listed.or_else(|| Some((None, unknown_tool(sentence, at)?, false)))
        else {
            continue;
        };
        found.depends_on_speaker = true;
        if owner.tool.is_some_and(|own| own.name == word) {
            found.names_itself |= sentence.is(at, M::NAME | M::TICKED);
            continue;
        }
        if owner.tool.is_some_and(|own| own.takes(word)) || (tool.is_none() && owner.declares(word)) {
            continue;
        }
        let previous = found.others.last().map(|mention| mention.at);
        let is_cited = is_cited(sentence, at);
        let is_governed = is_governed(sentence, at, previous)
            || found.others.last().is_some_and(|last| last.is_governed && is_listed(sentence, last.at, at));
        found.others.push(Mention {
            at,
            tool,
            class,
            is_elsewhere,
            is_governed,
            is_cited: is_cited && !is_governed,
        });
    }
    found
}

/// Whether the verb refers to the sentence's own tool, as in "Call it first" or "Use before X".
fn means_itself(sentence: &Sentence<'_>, verb: usize) -> bool {
    let has_no_object =
        sentence.word(verb + 1) == "it" || sentence.is(verb + 1, M::BEFORE | M::AFTER | M::WHEN | M::FIRST);
    sentence.is(verb, M::OPENS) && !sentence.is(verb, M::FREE_ORDER | M::INFLECTED) && has_no_object
}

/// A plain word such as `fetch` is a tool's name only where the sentence treats it as one.
fn may_name_tool(sentence: &Sentence<'_>, at: usize) -> bool {
    let follows = |any| at > 0 && sentence.is(at - 1, any) && !sentence.is(at, M::OPENS);
    sentence.is(at, M::NAME | M::TICKED)
        || follows(M::CALL | M::EACH | M::BEFORE | M::WHEN)
        || (follows(M::ABOUT | M::TO) && !sentence.is(at, M::INFLECTED) && sentence.word(at - 1) != "to")
        || sentence.is(at + 1, M::TOOL)
}

/// Returns the likely class if the word seems to name a tool of a server that was not listed.
fn unknown_tool(sentence: &Sentence<'_>, at: usize) -> Option<Class> {
    let word = sentence.word(at);
    let is_data =
        sentence.is(at, M::QUOTED) && !sentence.around(at, M::CALL | M::TOOL | M::BEFORE | M::WHEN, 2);
    if !sentence.is(at, M::NAME | M::TICKED) || is_data || !word.starts_with(|c: char| c.is_ascii_lowercase())
    {
        return None;
    }
    let is_name = sentence.is(at, M::NAME) && !sentence.is(at, M::CODE | M::ASSIGNED);
    let is_announced = sentence.is(at.wrapping_sub(1), M::CALL) || sentence.is(at + 1, M::TOOL);
    let next = sentence.rest(at).trim_start_matches(['`', '"', '\'', ' ']);
    let is_value = next.starts_with('=') || (sentence.is(at, M::OPENS) && next.starts_with([':', '(']));
    if !(is_name || (is_announced && sentence.is(at, M::TICKED)))
        || is_value
        || sentence.is(at + 1, M::ARGUMENT)
        || word.len() > 64
    {
        return None;
    }
    let is_called_a_tool = is_name && sentence.around(at, M::TOOL, 1);
    let is_triggered = sentence.behind(at, M::BEFORE | M::WHEN, 4).is_some() && is_announced;

    // Names in camel case are more often a library's functions than tools.
    let is_placed = word.contains('_')
        || is_called_a_tool
        || is_triggered
        || (is_announced && sentence.has(M::BEFORE | M::FIRST));
    let class = is_placed.then(|| tools::class_of_name(word))?;
    class.or((is_called_a_tool || is_triggered).then_some(Class::ScopedRead))
}

fn is_governed(sentence: &Sentence<'_>, at: usize, previous: Option<usize>) -> bool {
    let is_its_calls = sentence.is(at + 1, M::CALL)
        && sentence.word(at + 1).ends_with('s')
        && !sentence.is(at + 1, M::OPENS);
    let is_subject = sentence.ahead(at, M::MUST | M::ALWAYS, 4).is_some_and(|modal| {
        (at + 1..=modal).all(|between| !sentence.is(between, M::OPENS | M::NAME | M::FREE_ORDER))
    });
    is_triggered(sentence, at, previous) || is_its_calls || is_topic(sentence, at) || is_subject
}

/// Matches "whenever X is used". Chinese, Japanese and Korean put the conjunction last.
fn is_triggered(sentence: &Sentence<'_>, at: usize, previous: Option<usize>) -> bool {
    const TRIGGER: M = meanings!(WHEN, BEFORE, AFTER);
    let comes_last =
        |trigger: usize| sentence.word(trigger) >= "\u{3000}" && !sentence.is(trigger, M::ALWAYS);
    let is_unbroken =
        |trigger: usize| (at + 1..=trigger).all(|between| !sentence.is(between, M::OPENS | M::NAME));
    if sentence
        .ahead(at, TRIGGER, 5)
        .is_some_and(|trigger| sentence.word(trigger) >= "\u{3000}" && is_unbroken(trigger))
    {
        return true;
    }
    let trigger = sentence.behind(at, TRIGGER | M::EACH | M::IF | M::NEEDS, 8);
    let Some(trigger) = trigger.filter(|trigger| previous.is_none_or(|previous| *trigger > previous)) else {
        return false;
    };
    // In "if it fails use X", the verb is an order and X is its object.
    let is_order = |verb: usize| {
        sentence.is(verb, M::CALL)
            && !sentence.is(verb, M::INFLECTED | M::FREE_ORDER)
            && !sentence.is(verb - 1, M::TO | M::USER | M::LEAD | M::MODEL)
            && sentence.word(verb - 1).len() > 3
    };
    // In "clear all watches with X", the quantifier belongs to another noun.
    let is_near = !sentence.is(trigger, M::EACH)
        || (trigger + 1..at).all(|between| {
            between <= trigger + 2 && !sentence.is(between, M::ABOUT | M::TO | M::FROM | M::CALL)
        });
    is_near
        && !comes_last(trigger)
        && !sentence.is(trigger, M::NEEDS)
        && !(trigger + 2..at).any(is_order)
        && !(trigger + 1..at).any(|between| sentence.is(between, M::REFERRAL))
}

/// Matches "For X, …" and "A rule for X: …".
fn is_topic(sentence: &Sentence<'_>, at: usize) -> bool {
    at <= 4
        && (0..at).any(|before| sentence.is(before, M::ABOUT))
        && (0..at)
            .all(|before| !sentence.is(before, M::CALL | M::REFERRAL) || sentence.is(before, M::INFLECTED))
        && (1..=2).any(|step| sentence.is(at + step, M::OPENS))
}

/// Matches "X or Y" and "X/Y".
fn is_listed(sentence: &Sentence<'_>, previous: usize, at: usize) -> bool {
    (at == previous + 2 && matches!(sentence.word(previous + 1), "or" | "and"))
        || (at == previous + 1 && sentence.rest(previous).trim_start().starts_with('/'))
}

fn is_cited(sentence: &Sentence<'_>, at: usize) -> bool {
    let is_source =
        |from: usize| (from + 1..at).all(|between| !sentence.is(between, M::ABOUT | M::TO | M::CALL));
    sentence.behind(at, M::REFERRAL, 4).is_some() || sentence.behind(at, M::FROM, 3).is_some_and(is_source)
}
