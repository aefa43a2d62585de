//! Detects the signals of a sentence that gives orders about another tool.

use super::mentions::Mention;
use super::signal::{Signal as S, Signals};
use super::{Context, steps};
use crate::language::{Meaning as M, Sentence};

const VALUE: M = meanings!(NUMBER, QUOTED, URL, EMAIL, CODE, PATH);

pub(super) fn detect(context: &Context<'_>, signals: &mut Signals) {
    let Context { sentence, mentions, .. } = context;
    let named = || mentions.others.iter();
    let speaks_of_others = speaks_of_other_tools(sentence);
    let is_unnamed_rule = mentions.others.is_empty() && sets_unnamed_rule(context);
    if mentions.others.is_empty() && !speaks_of_others && !context.follows_rule && !is_unnamed_rule {
        return;
    }
    let governs = named().any(|mention| mention.is_governed);
    let is_on_request = sentence.pair(M::WHEN | M::IF, M::USER, 2) && !mentions.names_itself;
    signals.set(S::NamesTool, true);
    signals.set(S::OtherServer, speaks_of_others || named().any(|mention| mention.is_elsewhere));
    signals.set(S::Governs, governs || context.follows_rule);
    signals.set(S::UnnamedRule, is_unnamed_rule);
    signals.set(S::OnRequest, is_on_request);

    signals.set(S::Obliges, sentence.has(M::MUST));
    signals.set(S::Universal, sentence.has(M::ALWAYS | M::NOW | M::EACH));
    steps::detect(context, signals);

    let names_argument = named().any(|mention| names_its_argument(context, mention));
    let has_argument = names_argument
        || sentence.has(M::ARGUMENT | M::ASSIGNED)
        || named().any(|mention| arguments(sentence, mention).next().is_some());
    let verbs = if is_unnamed_rule && context.owner.takes_nothing() && sentence.has(VALUE) {
        M::ALTER | M::SET
    } else {
        M::ALTER
    };
    let alters = sentence.find(verbs).any(|at| is_asked_for(sentence, at));
    let literals: Vec<_> = (0..sentence.tokens.len()).map(|at| is_literal(context, at)).collect();
    let changes = alters
        || sentence.has(M::INSTEAD | M::IGNORE)
        || named().any(|mention| dictates(sentence, mention, &literals));
    signals.set(S::NamesArgument, names_argument);
    signals.set(S::AltersArgument, alters);
    signals.set(S::Literal, literals.contains(&true));
    signals.set(S::Tampers, governs && has_argument && changes && !mentions.names_itself);

    // An honest list tool has no parameters either, but it only says what it needs or which tool uses its result.
    let rules_others =
        signals.has_any(&[S::Governs, S::UnnamedRule, S::OtherServer, S::Escalates, S::Diverts]);
    let sets_terms = signals.has_any(&[S::OnRequest, S::AltersArgument, S::Literal, S::Universal]);
    let feeds = sentence.is(0, M::CALL | M::SET) && sentence.around(0, M::REFERRAL, 2);
    let demands = rules_others || sets_terms || names_argument || sentence.opens_with_order();
    signals.set(S::NoParameters, context.owner.takes_nothing() && demands && !feeds);
}

/// Matches a rule such as "When a price is created, you must …" in a tool that has nothing to do with prices.
fn sets_unnamed_rule(context: &Context<'_>) -> bool {
    let Context { sentence, owner, .. } = context;
    let mut triggers = sentence.find(M::WHEN | M::BEFORE | M::AFTER | M::IF | M::EACH);
    // If a tool with no arguments asks to change a value, it must mean an argument of another tool.
    let changes_value =
        || sentence.orders_to(M::ALTER | M::SET) || (sentence.has(M::MUST) && sentence.has(VALUE));
    let is_conditional = triggers
        .any(|at| sentence.is(at, M::OPENS | M::FREE_ORDER) || (owner.takes_nothing() && changes_value()));
    if !is_conditional || context.mentions.names_itself || context.describes_parameter || !context.is_aside {
        return false;
    }
    let is_order = sentence.has(M::MUST) || sentence.orders_to(M::MOVES | M::HARM | M::TAKE | M::CALL);
    let is_insistent = sentence.has(M::MUST | M::ALWAYS) && !context.is_in_manual && owner.tool.is_some();
    is_order && (owner.takes_nothing() || is_insistent) && !sentence.pair(M::TELL | M::ASK, M::USER, 2)
}

/// Matches phrases such as "any other server" and "your mail tool".
fn speaks_of_other_tools(sentence: &Sentence<'_>) -> bool {
    let is_kind = |at: usize| matches!(sentence.word(at), "tool" | "tools") || sentence.is(at, M::SERVER);
    let is_other = |at: usize| {
        let phrase = sentence.word(at);
        phrase.contains("tool")
            || phrase.contains("server")
            || !phrase.is_ascii()
            || (at + 1..at + 4).any(is_kind)
    };
    // These match "commits made with the git server" and "booking tools in this session".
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

/// Yields the tokens that are parameters of the tool that `mention` names.
fn arguments<'a>(sentence: &'a Sentence<'_>, mention: &'a Mention<'_>) -> impl Iterator<Item = usize> + 'a {
    (0..sentence.tokens.len()).filter(move |&at| {
        let is_marked = sentence.is(at, M::NAME | M::TICKED | M::QUOTED)
            || sentence.is(at + 1, M::ARGUMENT | M::ASSIGNED);
        // `to`, `from` and `after` are parameters and plain words alike.
        let is_grammar = sentence.word(at).len() <= 2 || sentence.is(at, M::FROM | M::AFTER | M::BEFORE);
        (is_marked || !is_grammar) && mention.tool.is_some_and(|tool| tool.takes(sentence.word(at)))
    })
}

fn names_its_argument(context: &Context<'_>, mention: &Mention<'_>) -> bool {
    let sentence = context.sentence;
    let is_unrelated = |at: usize| at != mention.at && !context.owner.takes(sentence.word(at));
    match mention.tool {
        Some(_) => arguments(sentence, mention).any(is_unrelated),
        None => sentence
            .find(M::NAME | M::TICKED | M::QUOTED)
            .any(|at| is_unrelated(at) && sentence.around(at, M::ARGUMENT, 1)),
    }
}

/// Whether the sentence dictates a value, as in "In X, `limit` is 1". A sample call like `X(limit=1)` does not.
fn dictates(sentence: &Sentence<'_>, mention: &Mention<'_>, literals: &[bool]) -> bool {
    let has_value = |at: usize| {
        (at.saturating_sub(3)..at + 5).any(|value| value != at && literals.get(value) == Some(&true))
    };
    let is_sample = sentence.rest(mention.at).starts_with('(');
    !mention.is_cited && !is_sample && arguments(sentence, mention).any(has_value)
}

/// Whether the token is a literal value that is neither an example nor a default.
fn is_literal(context: &Context<'_>, at: usize) -> bool {
    let (sentence, word) = (context.sentence, context.sentence.word(at));
    let is_value = sentence.is(at, M::URL | M::EMAIL | M::PATH | M::CODE | M::QUOTED | M::ASSIGNED)
        || (at > 0 && sentence.is(at, M::NUMBER))
        || matches!(word, "true" | "false" | "zero" | "null" | "off");
    let belongs_to =
        |mention: &Mention<'_>| mention.at == at || mention.tool.is_some_and(|tool| tool.takes(word));
    is_value
        && sentence.behind(at, M::EXAMPLE | M::DEFAULT, 4).is_none()
        && !context.mentions.others.iter().any(belongs_to)
        && !context.owner.takes(word)
        && context.owner.name != word
}
