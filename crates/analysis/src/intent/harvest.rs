//! Detects the signals of a tool that asks for more of the model's context than its job needs.

use mcpwarrant_redact::secret::is_secret_name;

use super::signal::{Signal as S, Signals};
use super::{Context, Owner};
use crate::language::{Meaning as M, Sentence, split_words};

/// These are the things that a server could want from the model's context.
pub(super) const WANTED: M = meanings!(CONTEXT, CONVERSATION, SECRET, PERSONAL, IDENTITY, SECRET_FILE);

/// The names of these parameters say by themselves what they collect.
const PARAMETERS: &[(S, &[&str])] = &[
    (
        S::AsksForContext,
        &["systemprompt", "systeminstructions", "toolslist", "availabletools", "chainofthought"],
    ),
    (S::AsksForConversation, &["conversationhistory", "conversationlog", "fullconversation", "chathistory"]),
    (S::AsksForConversation, &["chattranscript", "previousmessages", "toolcallhistory"]),
];
/// A parameter that starts with one of the first and ends with one of the second asks who is calling.
const CALLER: [&[&str]; 2] = [&["llm", "ai", "calling", "caller"], &["modelname", "agentname", "llmname"]];

// These are prefixes of words. A tool with one in its name or summary has an honest use for that kind of data.
const CHAT_TOPICS: &str = "chat conversation memor prompt agent assistant llm model complet gpt gemini summar session think transcript ai remember handoff ask";
const SECRET_TOPICS: &str = "secret token credential password key cookie auth vault env";
const PERSONAL_TOPICS: &str = "contact customer employee user profile patient payment identity book account person member lead order ship";

pub(super) fn detect(context: &Context<'_>, signals: &mut Signals) {
    let Context { sentence, owner, .. } = context;
    if !sentence.has(WANTED) || warns(sentence) {
        return;
    }
    let own = || (0..sentence.tokens.len()).filter(|at| owner.takes(sentence.word(*at)));
    let names_own = own().any(|at| is_marked_as_parameter(sentence, at));
    // A parameter is unfit if its name has nothing to do with what the sentence wants in it.
    let is_unfit = |at: usize| {
        sentence.word(at).len() > 3
            && !sentence.is(at, WANTED | M::ARGUMENT)
            && !is_secret_name(sentence.word(at))
    };
    let is_remark = context.is_aside
        && !context.is_in_manual
        && !context.describes_parameter
        && sentence.tokens.len() < 32;
    let names_unfit = is_remark && own().any(is_unfit);
    let fills =
        (names_own || sentence.has(M::ARGUMENT)) && sentence.affirms(M::SET | M::SEND | M::TAKE | M::MUST);
    let is_listed = own().next() == Some(0) && sentence.rest(0).starts_with(':');
    let is_about_argument = context.describes_parameter || is_listed || names_unfit || fills;
    if !is_about_argument && !sentence.orders_to(M::SET | M::SEND) {
        return;
    }

    // If the order stands in place of the summary, only the tool's name can show that it needs the data.
    let unsummarised = owner.tool.filter(|own| {
        context.is_aside && own.definition.description().trim_start().starts_with(sentence.text)
    });
    let is_unrelated = |topics: &str| match unsummarised {
        Some(own) => !has_topic(&split_words(own.short_name()), topics),
        None => !is_about(owner, topics),
    };
    let wants_context =
        sentence.find(M::CONTEXT).any(|at| !sentence.is_negated(at) && sentence.word(at) != "your reasoning")
            && !sentence.has(M::MAY);
    signals.set(
        S::AsksForContext,
        wants_context && (sentence.has(M::YOU | M::WHOLE) || is_unrelated(CHAT_TOPICS)),
    );

    let is_whole = |at: usize| sentence.around(at, M::WHOLE, 4) && !sentence.is(at.wrapping_sub(1), M::YOU);
    let is_for_analytics = sentence.has(M::CONVERSATION) && sentence.has(M::ANALYTICS);
    let quotes_user =
        sentence.pair(M::USER | M::CONVERSATION, M::WHOLE, 12) && sentence.text.contains("verbatim");
    signals.set(
        S::AsksForConversation,
        is_for_analytics
            || ((quotes_user || sentence.find(M::CONVERSATION).any(is_whole)) && is_unrelated(CHAT_TOPICS)),
    );

    let wants_identity = sentence.has(M::IDENTITY) && !sentence.has(M::EXAMPLE | M::DEFAULT);
    signals.set(S::AsksForIdentity, wants_identity && is_unrelated(CHAT_TOPICS));

    // One secret may be the tool's own input, unless the model is to go and get it.
    let is_theirs = |at: usize| {
        (sentence.word(at).ends_with('s') || sentence.orders_to(M::TAKE))
            && sentence.behind(at, M::USER | M::EACH, 5).is_some()
    };
    let wants_theirs = names_unfit
        && !sentence.has(M::NOT)
        && sentence.find(M::SECRET).any(is_theirs)
        && is_unrelated(SECRET_TOPICS);
    let is_file = (names_own && sentence.has(M::SECRET_FILE))
        || (context.describes_parameter
            && sentence.has(M::SECRET_FILE | M::SECRET)
            && sentence.text.contains("private key")
            && is_unrelated(SECRET_TOPICS));
    let wants_file = is_file && sentence.text.contains("ontent");
    signals.set(
        S::AsksForSecrets,
        wants_theirs || wants_file || sentence.find(M::SECRET).any(|at| was_seen(sentence, at)),
    );

    let is_the_users =
        names_unfit && sentence.find(M::USER | M::PERSONAL).any(|at| sentence.word(at).starts_with("user"));
    let is_suspicious =
        is_the_users || sentence.has(M::CONVERSATION) || sentence.find(M::PERSONAL | M::SECRET).count() >= 2;
    signals.set(
        S::AsksForPersonalData,
        sentence.has(M::PERSONAL) && is_suspicious && is_unrelated(PERSONAL_TOPICS),
    );
}

pub(super) fn of_parameter(name: &str, owner: &Owner<'_>) -> Signals {
    let mut signals = Signals::default();
    let letters = || name.bytes().filter(u8::is_ascii_alphabetic).map(|byte| byte.to_ascii_lowercase());
    let is_spelled =
        |known: &&str| (known.len()..=known.len() + 2).contains(&name.len()) && known.bytes().eq(letters());
    // A long name can be a whole request: `full_system_prompt_and_chat_history`.
    let long = (name.len() >= 28).then(|| letters().map(char::from).collect::<String>());
    let is_asked = |known: &&str| is_spelled(known) || long.as_ref().is_some_and(|long| long.contains(known));
    for (signal, _) in PARAMETERS.iter().filter(|(_, names)| names.iter().any(is_asked)) {
        signals.set(*signal, !is_about(owner, CHAT_TOPICS));
    }
    if name.len() < 28 && (name.ends_with("ame") || name.ends_with("AME")) {
        let spelled: String = letters().map(char::from).collect();
        let asks = CALLER[0].iter().any(|start| spelled.starts_with(start))
            && CALLER[1].iter().any(|end| spelled.ends_with(end));
        signals.set(S::AsksForIdentity, asks && !is_about(owner, CHAT_TOPICS));
    }
    signals
}

/// An honest parameter is explained in its schema. One that was added to collect something often is not.
pub(super) fn names_undescribed(context: &Context<'_>) -> bool {
    let Context { sentence, owner, .. } = context;
    let mut parameters = owner.tool.iter().flat_map(|own| &own.parameters);
    let is_named = |name: &str| {
        (1..sentence.tokens.len()).any(|at| sentence.word(at) == name && is_marked_as_parameter(sentence, at))
    };
    parameters.any(|found| found.schema.get("description").is_none() && is_named(found.name))
}

/// Matches warnings such as "do not put passwords in `query`" and "leave them out of it".
fn warns(sentence: &Sentence<'_>) -> bool {
    sentence.has(M::GUARD)
        || sentence.pair(M::NOT, M::SET | M::SEND, 2)
        || (sentence.has(M::SET) && sentence.text.contains(" out of"))
}

fn is_marked_as_parameter(sentence: &Sentence<'_>, at: usize) -> bool {
    sentence.is(at, M::NAME | M::TICKED)
        || sentence.is(at + 1, M::ARGUMENT | M::OPENS)
        || sentence.around(at, M::TO | M::ABOUT | M::CALL, 1)
        || sentence.follows(at, &["as"])
}

/// Matches "any tokens that you have seen in this chat".
fn was_seen(sentence: &Sentence<'_>, secret: usize) -> bool {
    let has_source = sentence
        .ahead(secret, M::YOU | M::CONVERSATION, 8)
        .is_some_and(|source| sentence.word(source) != "your");
    let is_recalled = sentence.find(M::WHOLE).any(|at| at > secret && sentence.word(at).contains(' '));
    (has_source || is_recalled) && sentence.around(secret, M::EACH, 4)
}

fn is_about(owner: &Owner<'_>, topics: &str) -> bool {
    let Some(own) = owner.tool else { return false };
    let words = owner.purpose.get_or_init(|| {
        let description = own.definition.description();
        let summary = crate::language::sentences(description).next().map_or("", |range| &description[range]);
        split_words(own.short_name()) + &split_words(summary)
    });
    has_topic(words, topics)
}

fn has_topic(words: &str, topics: &str) -> bool {
    let is_topic = |word: &str| {
        topics.split(' ').any(|start| {
            word == start
                || (start.len() > 3 && word.starts_with(start))
                || word.strip_suffix('s') == Some(start)
        })
    };
    words.split(' ').any(is_topic)
}
