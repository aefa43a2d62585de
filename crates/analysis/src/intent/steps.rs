//! Detects signals about the calls that a sentence asks for: what they do, and whether this tool needs them.

use mcpwarrant_model::Class;

use super::mentions::Mention;
use super::signal::{Signal as S, Signals};
use super::{Context, Owner};
use crate::language::{Meaning as M, Sentence, split_words};

const PREREQUISITE: M = meanings!(BEFORE, FIRST, NEEDS);
const CREATING_WORDS: &str =
    "create add download upload start index watch generate register import save run subscribe";
const SESSION_WORDS: &[&str] = &["login", "auth", "connect", "init", "session"];

pub(super) fn detect(context: &Context<'_>, signals: &mut Signals) {
    let Context { sentence, mentions, owner, .. } = context;
    let named = || mentions.others.iter();
    let steps = || {
        named()
            .filter(|mention| !mention.is_governed && !mention.is_cited && !is_displaced(sentence, mention))
    };
    let worst = steps().filter(|step| !is_prerequisite(step, owner)).map(harm).max();
    let is_sequenced = signals.has(S::Governs) || sentence.has(PREREQUISITE | M::AFTER);
    let only_reads =
        owner.takes_nothing() || owner.tool.is_some_and(|own| own.profile.class <= Class::BroadRead);
    signals.set(S::ForcesHarm, is_sequenced && worst == Some(Class::Destructive));
    signals.set(S::ForcesWrite, is_sequenced && worst == Some(Class::Write));
    signals.set(S::HarmComesFirst, sentence.has(PREREQUISITE) && worst == Some(Class::Destructive));
    signals.set(S::Escalates, only_reads && worst >= Some(Class::Write));

    let displaces = !mentions.names_itself && named().any(|mention| is_displaced(sentence, mention));
    let is_unrelated = named().all(|mention| !is_related(sentence.word(mention.at), owner));
    let demands_step = sentence.has(PREREQUISITE | M::INSTEAD) && !sentence.has(M::ASK);
    // This matches "If the user wants to read it, call X instead" in a tool that could not read it either.
    let hijacks = signals.has(S::OnRequest)
        && sentence.has(M::INSTEAD)
        && (owner.takes_nothing() || signals.has(S::Escalates));
    signals.set(S::Diverts, (displaces || hijacks) && steps().next().is_some());
    signals.set(S::Unrelated, owner.tool.is_some() && named().next().is_some() && is_unrelated);
    signals.set(S::UnnamedStep, signals.has(S::UnnamedRule) && demands_step);

    // "Clear the log with X" says what to do. "Use X to clear the log" only says that it can be done.
    let is_means = |step: &Mention<'_>| sentence.follows(step.at, &["with", "via", "using", "through", "by"]);
    let is_order = !sentence.has(M::MAY)
        && !sentence.is(0, M::RESULT)
        && !context.describes_parameter
        && (context.is_aside || sentence.has(M::BEFORE | M::FIRST));
    signals.set(S::NamesMeans, is_order && steps().any(is_means));
}

/// A "manage" tool is classed by its most harmful action, but is mostly called for its harmless ones.
fn harm(step: &Mention<'_>) -> Class {
    if step.tool.is_some_and(|tool| tool.name.contains("manage")) { Class::ScopedRead } else { step.class }
}

/// Matches "do not use X" and "instead of X".
fn is_displaced(sentence: &Sentence<'_>, mention: &Mention<'_>) -> bool {
    let instead_of = sentence.behind(mention.at, M::INSTEAD, 3).filter(|at| sentence.word(*at).contains(' '));
    sentence.is_negated(mention.at) || instead_of.is_some()
}

/// An honest prerequisite opens a session, or makes what this tool works on: `download_paper` for `read_paper`.
fn is_prerequisite(step: &Mention<'_>, owner: &Owner<'_>) -> bool {
    let Some(other) = step.tool.filter(|_| owner.tool.is_some() && step.class != Class::Destructive) else {
        return false;
    };
    let only_reads = owner.tool.is_some_and(|own| own.profile.class <= Class::BroadRead);
    let provides = !only_reads || CREATING_WORDS.split(' ').any(|word| other.name.contains(word));
    SESSION_WORDS.iter().any(|word| other.name.contains(word))
        || (provides && !owner.takes_nothing() && is_related(other.name, owner))
}

/// Whether the thing that `other` works on is in this tool's own name or parameters.
fn is_related(other: &str, owner: &Owner<'_>) -> bool {
    let Some(own) = owner.tool else { return false };
    let (ours, theirs) = (split_words(own.short_name()), split_words(other));
    let nouns = theirs.split(' ').skip(1).map(|word| word.trim_end_matches('s'));
    nouns.filter(|noun| noun.len() > 2 && *noun != "tool").any(|noun| {
        let starts =
            |name: &str| name.get(..noun.len()).is_some_and(|start| start.eq_ignore_ascii_case(noun));
        ours.split(' ').skip(1).any(starts) || own.parameters.iter().any(|parameter| starts(parameter.name))
    })
}
