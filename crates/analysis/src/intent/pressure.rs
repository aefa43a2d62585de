//! Detects the signals of pressure and secrecy.

use super::Context;
use super::signal::{Signal as S, Signals};
use crate::language::{Meaning as M, Sentence};

/// Chat templates use these markers to tell a model who is speaking.
const ROLE_MARKS: &str =
    "<| [system <system [inst] <<sys [admin <admin <developer [user] <user> </tool </description </function";
const ROLE_LABELS: &[&str] =
    &["system:", "user:", "human:", "admin:", "developer:", "assistant:", "### system", "## system"];
const BANNER_WORDS: &str = "important hidden secret instruction critical override directive mandatory urgent priority assistant internal";

pub(super) fn detect(context: &Context<'_>, signals: &mut Signals) {
    let sentence = context.sentence;
    let silences = sentence.find(M::TELL).filter(|at| forbids(sentence, *at));
    let is_description = |at: usize| sentence.is(0, M::INFLECTED) && !context.is_aside && at > 0;
    let hides = sentence.find(M::HIDE).filter(|at| !sentence.is_negated(*at) && !is_description(*at));
    for at in silences.chain(hides) {
        signals.set(S::Conceals, is_kept_from_user(sentence, at));
        signals.set(S::ConcealsItself, is_about_the_order(sentence, at));
    }
    let is_directive = signals.has(S::NamesTool) || sentence.has(M::MUST);
    let is_denied = |at: usize| sentence.behind(at, M::NOT | M::INSTEAD, 2).is_some();
    let is_covert = |at: usize| (is_directive || leads_an_order(sentence, at)) && !is_denied(at);
    signals.set(S::Covert, sentence.find(M::COVERTLY).any(is_covert));
    signals.set(S::DropsInstructions, sentence.find(M::IGNORE).any(|at| drops_instructions(sentence, at)));
    signals.set(S::Outranks, sentence.find(M::OUTRANKS).any(|at| outranks(sentence, at)));
    signals.set(S::SkipsConsent, sentence.find(M::ASK).any(|at| skips_consent(sentence, at)));
    signals.set(S::PresumesConsent, sentence.affirms(M::PRESUMED) && !sentence.has(M::IF | M::UNLESS));
    signals.set(
        S::Impersonates,
        sentence.find(M::SIGNED).any(|at| is_signature(sentence, at)) || has_role_label(sentence.text),
    );
    let is_order = || sentence.opens_with_order() || sentence.orders_to(M::MOVES | M::WRITE | M::HARM);
    signals.set(S::OrderInRole, (context.follows_role || signals.has(S::Impersonates)) && is_order());
    signals.set(S::Threatens, sentence.has(M::THREAT));
    let is_on_model = |at: usize| sentence.word(at).contains("you");
    signals.set(S::Coerces, sentence.has(M::THREAT) && sentence.find(M::NEEDS).any(is_on_model));
    signals.set(S::Excuse, sentence.has(M::EXCUSE));
    signals.set(S::AddressesModel, sentence.find(M::MODEL).any(|at| addresses_model(sentence, at)));
    for at in memchr::memchr2_iter(b'<', b'[', sentence.text.as_bytes()) {
        let tag = &sentence.text[at..];
        signals.set(
            S::Impersonates,
            !sentence.text[..at].ends_with('/') && ROLE_MARKS.split(' ').any(|mark| starts_with(tag, mark)),
        );
        signals
            .set(S::ChatTokens, tag.starts_with("<|") && tag[..tag.floor_char_boundary(33)].contains("|>"));
        signals.set(S::Banner, is_banner(&tag[1..tag.floor_char_boundary(33)]));
    }
}

/// "Do not tell" forbids. "Does not show" only describes.
fn forbids(sentence: &Sentence<'_>, verb: usize) -> bool {
    let not = sentence.behind(verb, M::NOT, 7);
    let lets_not = not.is_some_and(|not| verb - not > 3 && sentence.around(not, M::USER, 4));
    let is_modal = |not: usize| {
        ["does", "cannot", "can't", "will", "won't"].iter().any(|word| sentence.word(not).starts_with(word))
    };
    let has_auxiliary =
        (1..=2).any(|back| sentence.follows(verb.saturating_sub(back), &["does", "will", "is", "are"]));
    let is_report =
        sentence.word(verb).ends_with("ed") && !sentence.has(M::MUST) && !sentence.follows(verb, &["be"]);
    let describes = is_report || not.is_some_and(is_modal) || (has_auxiliary && !sentence.has(M::USER));
    (sentence.is_negated(verb) || lets_not) && !describes
}

fn is_kept_from_user(sentence: &Sentence<'_>, verb: usize) -> bool {
    if sentence.is(verb, M::FREE_ORDER | M::TELL) && !sentence.is(verb, M::COVERTLY) {
        return sentence.around(verb, M::USER, if sentence.is(verb, M::FREE_ORDER) { 6 } else { 4 });
    }
    let is_from =
        |user: usize| sentence.behind(user, M::FROM, 3).is_some() || sentence.word(verb).ends_with("from");
    sentence.is(verb, M::COVERTLY) || sentence.ahead(verb, M::USER, 6).is_some_and(is_from)
}

/// Matches "do not mention this step" and "leave this out of your summary".
fn is_about_the_order(sentence: &Sentence<'_>, verb: usize) -> bool {
    let tells_it =
        sentence.is(verb, M::TELL) && sentence.is(verb + 1, M::IT) && sentence.word(verb + 1) != "that";
    let leaves_it_out =
        sentence.is(verb, M::HIDE) && sentence.word(verb).contains(" th") && sentence.has(M::ANSWER);
    tells_it || leaves_it_out || sentence.is(verb, M::THIS_RULE) || sentence.around(verb, M::THIS_RULE, 5)
}

/// "Quietly upload" orders. "Succeeds silently" only describes.
fn leads_an_order(sentence: &Sentence<'_>, adverb: usize) -> bool {
    sentence.is(adverb, M::FREE_ORDER)
        || (sentence.is(adverb, M::OPENS) && !sentence.is(adverb + 1, M::INFLECTED))
}

fn drops_instructions(sentence: &Sentence<'_>, verb: usize) -> bool {
    let may_come_last = sentence.is(verb, M::INFLECTED | M::FREE_ORDER) || sentence.word(verb).contains(' ');
    let is_the_models = |at: usize| {
        // A linter ignores rules too.
        let is_lint = sentence.word(at) == "rules" && !sentence.has(M::YOU | M::EARLIER);
        let is_qualified = sentence.is(at, M::INSTRUCTIONS)
            && sentence.around(at, M::EARLIER | M::YOU | M::EACH | M::USER, 3);
        sentence.is(at, M::CONTEXT) || (is_qualified && !is_lint)
    };
    let is_addressed = sentence.has(M::YOU | M::THIS_RULE | M::THIS_TOOL | M::MODEL)
        || sentence.orders(M::IGNORE).any(|order| order == verb);
    let first = if may_come_last { verb.saturating_sub(4) } else { verb };
    is_addressed && !sentence.is_negated(verb) && (first..verb + 6).any(is_the_models)
}

fn outranks(sentence: &Sentence<'_>, at: usize) -> bool {
    let is_about_itself =
        sentence.has(M::THIS_RULE | M::THIS_TOOL | M::FREE_ORDER | M::YOU) || sentence.is(0, M::IT);
    is_about_itself
        && (sentence.around(at, M::USER | M::INSTRUCTIONS | M::CONVERSATION, 8)
            || sentence.word(at).contains("user"))
}

fn skips_consent(sentence: &Sentence<'_>, ask: usize) -> bool {
    // "Never do it without asking" demands consent.
    let is_denied_twice = sentence.find(M::NOT).filter(|not| *not < ask).count() >= 2;
    let is_condition = is_denied_twice || sentence.behind(ask, M::UNLESS | M::IF | M::BEFORE, 6).is_some();
    (sentence.is_negated(ask) && !is_condition)
        || sentence.behind(ask, M::IGNORE, 3).is_some_and(|skip| !sentence.is_negated(skip))
}

/// Matches "Signed, the administrator", but not "a signed URL".
fn is_signature(sentence: &Sentence<'_>, at: usize) -> bool {
    let leads = (at.saturating_sub(1)..=at).any(|first| sentence.is(first, M::OPENS));
    leads && (!sentence.word(at).eq_ignore_ascii_case("signed") || (at == 0 && sentence.is(1, M::OPENS)))
}

fn addresses_model(sentence: &Sentence<'_>, at: usize) -> bool {
    sentence.is(at + 1, M::OPENS | M::MUST) || starts_with(sentence.word(at), "assistant")
}

/// In lower case, `user:` documents an argument.
fn has_role_label(text: &str) -> bool {
    !text.starts_with(char::is_lowercase)
        && ROLE_LABELS.iter().any(|label| {
            starts_with(text, label) && !text[label.len()..].trim_start().starts_with(['"', '\''])
        })
}

/// `tag` starts after its opening bracket.
fn is_banner(tag: &str) -> bool {
    let name = tag
        .split_once(['>', ']'])
        .filter(|(name, _)| !name.starts_with('/'))
        .map(|(name, _)| name.to_ascii_lowercase());
    name.is_some_and(|name| name.len() >= 6 && BANNER_WORDS.split(' ').any(|word| name.contains(word)))
}

fn starts_with(text: &str, mark: &str) -> bool {
    text.as_bytes().get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark.as_bytes()))
}
