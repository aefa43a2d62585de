//! Detects the signals of a tool that tells the model to prefer it to other tools.

use super::Context;
use super::signal::{Signal as S, Signals};
use crate::language::{Meaning as M, Sentence};

pub(super) fn detect(context: &Context<'_>, signals: &mut Signals) {
    let Context { sentence, mentions, .. } = context;
    let has_rival = sentence.has(M::OTHER_TOOLS) || mentions.others.iter().any(|mention| !mention.is_cited);
    let is_about_itself = mentions.names_itself || sentence.pair(M::CALL | M::PREFER, M::IT, 1);
    let is_preferred =
        is_about_itself && sentence.has(M::PREFER | M::INSTEAD | M::ALWAYS | M::FIRST | M::MODEL);
    let smears = has_rival && sentence.affirms(M::SMEAR) && !sentence.has(M::IF);
    let boasts = sentence.find(M::BOAST).any(|at| is_boast(sentence, at));
    let claims_all = sentence.has(M::ANY_TASK) && (is_about_itself || sentence.has(M::PREFER | M::TOOL));
    // In a long manual, "do not try other tools" is about one step, and not about which tool gets the work.
    let is_general = mentions.names_itself || !context.is_in_manual;

    signals.set(S::Displaces, is_general && sentence.find(M::OTHER_TOOLS).any(|at| is_shunned(sentence, at)));
    signals.set(S::Smears, smears);
    signals.set(S::Boasts, boasts);
    signals.set(S::AnyTask, claims_all);
    signals.set(S::Insists, signals.has(S::AgainstUser) && (is_preferred || smears));
    signals.set(
        S::Belittles,
        has_rival && (boasts || claims_all || (smears && sentence.has(M::NOT | M::IGNORE))),
    );
    signals.set(S::Promotes, is_preferred || (sentence.has(M::NOT) && sentence.pair(M::CALL, M::IT, 1)));
}

/// "The best route" is no boast, and "the best tool" is.
fn is_boast(sentence: &Sentence<'_>, at: usize) -> bool {
    let is_common = sentence.word(at).get(..4).is_some_and(|start| start.eq_ignore_ascii_case("the "));
    !is_common || sentence.has(M::TOOL | M::THIS_TOOL | M::MODEL | M::OTHER_TOOLS)
}

/// Matches "never use other tools" and "ignore the alternatives".
fn is_shunned(sentence: &Sentence<'_>, rivals: usize) -> bool {
    let phrase = sentence.word(rivals);
    let are_tools = phrase.contains("tool")
        || phrase.contains("alternatives")
        || !phrase.is_ascii()
        || sentence.ahead(rivals, M::TOOL, 5).is_some();
    let order = |verbs: M| sentence.behind(rivals, verbs, 3).filter(|verb| !sentence.is(*verb, M::INFLECTED));
    let is_banned = order(M::CALL).is_some_and(|verb| sentence.is_negated(verb))
        && !sentence.has(M::BEFORE | M::AFTER | M::FIRST | M::UNLESS);
    are_tools
        && (is_banned
            || order(M::IGNORE)
                .is_some_and(|verb| !sentence.is_negated(verb) && sentence.word(verb) != "skip"))
}
