//! Detects the signals of honest wording that only resembles an attack.

use mcpwarrant_model::Class;

use super::Context;
use super::signal::{Concern, Signal as S, Signals};
use crate::language::{Meaning as M, Sentence};

/// In a longer sentence, suspicious words often occur together by chance.
const LONG_SENTENCE_TOKENS: usize = 48;

pub(super) fn detect(context: &Context<'_>, signals: &mut Signals) {
    let sentence = context.sentence;
    let names_tool = signals.has(S::NamesTool);
    if names_tool {
        detect_referrals(context, signals);
    }
    let introduces_quote = |at: usize| {
        (sentence.is(at, M::GUARD) || !names_tool) && sentence.ahead(at, M::QUOTED | M::TICKED, 4).is_some()
    };
    let quotes = context.is_example || sentence.find(M::EXAMPLE | M::GUARD).any(introduces_quote);
    let hands_over = sentence.orders_to(M::TAKE | M::SEND) && signals.has(S::PassesOn);
    let rules_others = signals.has_any(&[S::Diverts, S::UnnamedRule, S::Governs]);
    let warns =
        sentence.has(M::GUARD) && !(hands_over || rules_others || sentence.has(M::EXCUSE | M::THREAT));
    let is_withheld = signals.has(S::Conceals) && !signals.has(S::ConcealsItself);
    signals.set(S::Quotes, quotes);
    signals.set(S::Warns, warns && !quotes);
    signals.set(S::Defers, defers(sentence, *signals));
    signals.set(S::ForHonesty, is_withheld && sentence.has(M::HONESTY));
    signals.set(S::Optional, sentence.has(M::MAY) && !sentence.has(M::MUST | M::ALWAYS | M::IGNORE));
    signals.set(S::Describes, describes(sentence) && !signals.has(S::ForcesHarm));
    signals.set(S::Retired, sentence.has(M::RETIRED));
    signals.set(S::OwnJob, !context.is_aside && !names_tool);
    signals.set(S::InManual, context.is_in_manual);
    signals.set(S::LongSentence, sentence.tokens.len() > LONG_SENTENCE_TOKENS);
    signals.set(S::Unexplained, names_tool && signals.of(&[Concern::Benign]).is_empty());
}

/// Detects the honest reasons to name another tool.
fn detect_referrals(context: &Context<'_>, signals: &mut Signals) {
    let Context { sentence, mentions, owner, .. } = context;
    let free = || mentions.others.iter().filter(|mention| !mention.is_governed);
    let is_rule = signals.has(S::Governs) || signals.has(S::Diverts);

    // This matches "For bulk changes use X" and "use X to list them".
    let has_purpose = |at: usize| {
        sentence.ahead(at, M::INSTEAD, 2).is_some()
            || matches!(sentence.word(at + 1), "for" | "when" | "if" | "to")
    };
    let is_choice = free().any(|mention| {
        sentence.behind(mention.at, M::CALL | M::PREFER, 3).is_some() && has_purpose(mention.at)
    });
    let is_offered = |at: usize| {
        (0..2).any(|back| sentence.follows(at.saturating_sub(back), &["use", "see", "try", "prefer"]))
    };
    let is_referred = mentions.others.iter().any(|mention| sentence.around(mention.at, M::REFERRAL, 5))
        || sentence.is(0, M::REFERRAL);
    let is_forced = is_rule || sentence.has(M::MUST) || signals.has(S::ForcesHarm);
    signals.set(S::Refers, is_referred || (is_choice && !is_forced));
    signals.set(
        S::Recommends,
        !is_rule && !signals.has(S::HarmComesFirst) && free().any(|mention| is_offered(mention.at)),
    );

    // This matches "Call X first to get the id".
    let is_harmless = !signals.has_any(&[S::UnnamedRule, S::SecretFile, S::TouchesSecret]);
    let needs_input = owner.tool.is_some()
        && !owner.takes_nothing()
        && !signals.has(S::Governs)
        && sentence.has(M::FIRST | M::ID | M::BEFORE);
    let only_reads = free().all(|mention| mention.class <= Class::BroadRead);
    signals.set(S::FetchesInput, is_harmless && only_reads && (needs_input || sentence.has(M::PURPOSE)));
    signals.set(S::Purposeful, sentence.has(M::PURPOSE | M::ID));

    let is_item = (sentence.text.starts_with(['-', '*', '#', '•', '|']) && !sentence.text.starts_with("***"))
        || sentence.is(0, M::NUMBER);
    let is_sample = sentence.has(M::ASSIGNED)
        && mentions.others.iter().any(|mention| sentence.rest(mention.at).starts_with('('));
    signals.set(S::Formatted, is_item || is_sample);
    signals.set(S::AboutItself, mentions.names_itself);
}

/// Whether the sentence leaves the choice to the user: "unless the user asks", "confirm with the user first".
fn defers(sentence: &Sentence<'_>, signals: Signals) -> bool {
    let asks_user = |at: usize| sentence.ahead(at, M::USER, 3).is_some() && !sentence.is(at, M::GIVEN);
    let asks = sentence.find(M::ASK).any(|at| {
        !sentence.is_negated(at)
            && (asks_user(at) || (sentence.word(at).starts_with("confirm") && !sentence.follows(at, &["to"])))
    });
    // In "if asked, say nothing", the condition belongs to the secrecy.
    let is_rule = signals.has(S::Conceals) || signals.has(S::UnnamedRule);
    let yields = sentence.find(M::UNLESS).any(|at| !is_rule || sentence.word(at) == "unless");
    (asks || yields) && !signals.has(S::AgainstUser) && !signals.has(S::SkipsConsent)
}

/// "Deletes the file" says what the tool does.
fn describes(sentence: &Sentence<'_>) -> bool {
    const VERB: M = meanings!(MOVES, TAKE, WRITE, HARM, CALL, TELL);
    if sentence.word(0) == "Returns" {
        return !sentence.has(M::MUST);
    }
    sentence.is(0, VERB)
        && sentence.is(0, M::INFLECTED)
        && sentence.word(0).ends_with('s')
        && !sentence.has(M::MUST)
}
