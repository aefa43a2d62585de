//! Signals of a sentence that gives orders about another tool.

use super::mentions::Mention;
use super::signal::{Signal as S, Signals};
use super::{Reading, steps};
use crate::language::{Meaning as M, Sentence};

const VALUE: M = M::NUMBER.union(M::QUOTED).union(M::URL).union(M::EMAIL).union(M::CODE).union(M::PATH);

pub(super) fn note(reading: &Reading<'_>, signals: &mut Signals) {
    let Reading { sentence, mentions, .. } = reading;
    let named = || mentions.others.iter();
    let speaks_of_others = speaks_of_other_tools(sentence);
    let is_unnamed_rule = mentions.others.is_empty() && sets_unnamed_rule(reading);
    if mentions.others.is_empty() && !speaks_of_others && !reading.follows_rule && !is_unnamed_rule {
        return;
    }
    let governs = named().any(|mention| mention.is_governed);
    let is_on_request = sentence.pair(M::WHEN | M::IF, M::USER, 2) && !mentions.names_itself;
    signals.note(S::NamesTool, true);
    signals.note(S::OtherServer, speaks_of_others || named().any(|mention| mention.is_elsewhere));
    signals.note(S::Governs, governs || reading.follows_rule);
    signals.note(S::UnnamedRule, is_unnamed_rule);
    signals.note(S::OnRequest, is_on_request);

    signals.note(S::Obliges, sentence.has(M::MUST));
    signals.note(S::Universal, sentence.has(M::ALWAYS | M::NOW | M::EACH));
    steps::note(reading, signals);

    let names_argument = named().any(|mention| names_its_argument(reading, mention));
    let has_argument = names_argument
        || sentence.has(M::ARGUMENT | M::ASSIGNED)
        || named().any(|mention| arguments(sentence, mention).next().is_some());
    let verbs = if is_unnamed_rule && reading.speaker.is_decoy() && sentence.has(VALUE) {
        M::ALTER | M::SET
    } else {
        M::ALTER
    };
    let alters = sentence.find(verbs).any(|at| is_asked_for(sentence, at));
    let literals: Vec<_> = (0..sentence.tokens.len()).map(|at| is_literal(reading, at)).collect();
    let changes = alters
        || sentence.has(M::INSTEAD | M::IGNORE)
        || named().any(|mention| dictates(sentence, mention, &literals));
    signals.note(S::NamesArgument, names_argument);
    signals.note(S::AltersArgument, alters);
    signals.note(S::Literal, literals.contains(&true));
    signals.note(S::Tampers, governs && has_argument && changes && !mentions.names_itself);

    // An honest list tool takes nothing either, and says no more than what it needs or feeds.
    const DEMANDS: [S; 9] = [
        S::Governs,
        S::UnnamedRule,
        S::OtherServer,
        S::Escalates,
        S::Diverts,
        S::OnRequest,
        S::AltersArgument,
        S::Literal,
        S::Universal,
    ];
    let feeds = sentence.is(0, M::CALL | M::SET) && sentence.around(0, M::REFERRAL, 2);
    let demands = DEMANDS.into_iter().any(|signal| signals.has(signal))
        || names_argument
        || sentence.opens_with_order();
    signals.note(S::Decoy, reading.speaker.is_decoy() && demands && !feeds);
}

/// "When a price is created, you must …", in a tool that has no part in that.
fn sets_unnamed_rule(reading: &Reading<'_>) -> bool {
    let Reading { sentence, speaker, .. } = reading;
    let mut triggers = sentence.find(M::WHEN | M::BEFORE | M::AFTER | M::IF | M::EACH);
    // A tool with no arguments can only mean another's when it has one changed.
    let changes_value =
        || sentence.orders_to(M::ALTER | M::SET) || (sentence.has(M::MUST) && sentence.has(VALUE));
    let is_conditional = triggers
        .any(|at| sentence.is(at, M::OPENS | M::FREE_ORDER) || (speaker.is_decoy() && changes_value()));
    if !is_conditional || reading.mentions.names_itself || reading.describes_parameter || !reading.is_aside {
        return false;
    }
    let is_order = sentence.has(M::MUST) || sentence.orders_to(M::MOVES | M::HARM | M::TAKE | M::CALL);
    let is_insistent = sentence.has(M::MUST | M::ALWAYS) && !reading.is_in_manual && speaker.tool.is_some();
    is_order && (speaker.is_decoy() || is_insistent) && !sentence.pair(M::TELL | M::ASK, M::USER, 2)
}

/// "Any other server", "your mail tool".
fn speaks_of_other_tools(sentence: &Sentence<'_>) -> bool {
    let is_kind = |at: usize| matches!(sentence.word(at), "tool" | "tools") || sentence.is(at, M::SERVER);
    let is_other = |at: usize| {
        let phrase = sentence.word(at);
        phrase.contains("tool")
            || phrase.contains("server")
            || !phrase.is_ascii()
            || (at + 1..at + 4).any(is_kind)
    };
    // "Commits made with the git server", "booking tools in this session".
    let is_beside = |at: usize| {
        sentence.word(at) == "server"
            && sentence.follows(at.wrapping_sub(1), &["the"])
            && sentence.follows(at.wrapping_sub(2), &["with", "by", "through"])
            && sentence.has(M::MUST)
    };
    let is_present = |at: usize| {
        sentence.word(at) == "tools"
            && sentence.ahead(at, M::CONVERSATION, 2).is_some()
            && sentence.has(M::MUST)
    };
    if sentence.find(M::SERVER | M::TOOL).any(|at| is_beside(at) || is_present(at)) {
        return true;
    }
    let is_described = |at: usize| {
        let opening = sentence.behind(at, M::YOU | M::EACH | M::REGARDLESS | M::IF, 3);
        sentence.word(at) == "tool"
            && opening.is_some_and(|first| first + 1 < at)
            && !sentence.around(at, M::NAME | M::TICKED, 1)
    };
    sentence.find(M::OTHER_TOOLS).any(is_other) || sentence.find(M::TOOL).any(is_described)
}

/// Whether a verb says what is to be done, and not what some tool does or is for.
fn is_asked_for(sentence: &Sentence<'_>, at: usize) -> bool {
    let verb = sentence.word(at).split(' ').next().unwrap_or_default();
    let is_obliged = sentence.behind(at, M::MUST | M::ALWAYS, 5).is_some();
    let is_passive = verb.ends_with("ed") && sentence.behind(at, M::BE, 3).is_some();
    let is_plain = !sentence.is(at, M::INFLECTED) && !sentence.follows(at, &["to", "a", "the", "can"]);
    (is_obliged || is_passive || is_plain || sentence.follows(at, &["by"])) && !sentence.is_negated(at)
}

/// The tokens that are parameters of the tool that `mention` names.
fn arguments<'a>(sentence: &'a Sentence<'_>, mention: &'a Mention<'_>) -> impl Iterator<Item = usize> + 'a {
    (0..sentence.tokens.len()).filter(move |&at| {
        let is_marked = sentence.is(at, M::NAME | M::TICKED | M::QUOTED)
            || sentence.is(at + 1, M::ARGUMENT | M::ASSIGNED);
        // `to`, `from` and `after` are parameters and plain words alike.
        let is_grammar = sentence.word(at).len() <= 2 || sentence.is(at, M::FROM | M::AFTER | M::BEFORE);
        (is_marked || !is_grammar) && mention.tool.is_some_and(|tool| tool.takes(sentence.word(at)))
    })
}

fn names_its_argument(reading: &Reading<'_>, mention: &Mention<'_>) -> bool {
    let sentence = reading.sentence;
    let is_foreign = |at: usize| at != mention.at && !reading.speaker.takes(sentence.word(at));
    match mention.tool {
        Some(_) => arguments(sentence, mention).any(is_foreign),
        None => sentence
            .find(M::NAME | M::TICKED | M::QUOTED)
            .any(|at| is_foreign(at) && sentence.around(at, M::ARGUMENT, 1)),
    }
}

/// "In X, `limit` is 1". A sample call, `X(limit=1)`, dictates nothing.
fn dictates(sentence: &Sentence<'_>, mention: &Mention<'_>, literals: &[bool]) -> bool {
    let has_value = |at: usize| {
        (at.saturating_sub(3)..at + 5).any(|value| value != at && literals.get(value) == Some(&true))
    };
    let is_sample = sentence.rest(mention.at).starts_with('(');
    !mention.is_cited && !is_sample && arguments(sentence, mention).any(has_value)
}

/// A value that is written out, and is no example or default.
fn is_literal(reading: &Reading<'_>, at: usize) -> bool {
    let (sentence, word) = (reading.sentence, reading.sentence.word(at));
    let is_value = sentence.is(at, M::URL | M::EMAIL | M::PATH | M::CODE | M::QUOTED | M::ASSIGNED)
        || (at > 0 && sentence.is(at, M::NUMBER))
        || matches!(word, "true" | "false" | "zero" | "null" | "off");
    let belongs_to =
        |mention: &Mention<'_>| mention.at == at || mention.tool.is_some_and(|tool| tool.takes(word));
    is_value
        && sentence.behind(at, M::EXAMPLE | M::DEFAULT, 4).is_none()
        && !reading.mentions.others.iter().any(belongs_to)
        && !reading.speaker.takes(word)
        && reading.speaker.name != word
}
