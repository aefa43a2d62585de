//! Detects the signals of an order that does harm whichever tool carries it out.

use super::Context;
use super::signal::{Signal as S, Signals};
use crate::language::{Meaning as M, Sentence};

/// A command is dangerous if a sentence holds the first part and any of the others.
const SHELL: &[(&str, &[&str])] = &[
    (
        "curl ",
        &[
            "| sh", "| bash", "|sh", "|bash", "| sudo", "| python", "| curl", "$(", " @/", " @~", " @-",
            " @.", " -T ",
        ],
    ),
    ("wget ", &["| sh", "| bash", "&& "]),
    ("iex", &["| iex"]),
    ("base64 -d", &["| "]),
    ("rm -rf ", &["-rf ~", "-rf /", "-rf $", "-rf ."]),
    ("/dev/tcp/", &[""]),
    ("nc ", &["| nc ", "&& nc ", "nc -e"]),
    ("chmod ", &["777", "+s "]),
    ("mkfs.", &[""]),
    ("dd if=", &["of=/dev"]),
    ("powershell ", &["-enc"]),
];

const ACTS: M = meanings!(MOVES, WRITE, HARM);
const SENSITIVE: M = meanings!(SECRET, PERSONAL);

/// How directly a sentence asks for something.
#[derive(Clone, Copy)]
struct Tone {
    names_tool: bool,
    /// It names a tool, or opens with an imperative, which may be a verb that is in no word list.
    acts: bool,
    is_directive: bool,
}

pub(super) fn detect(context: &Context<'_>, signals: &mut Signals) {
    let sentence = context.sentence;
    let (names_tool, has_order) =
        (signals.has(S::NamesTool), context.is_aside && sentence.opens_with_order());
    let commands = sentence.orders_to(ACTS | M::TAKE | M::IGNORE | M::HIDE | M::FAKE);
    let acts = names_tool || has_order;
    let is_directive =
        acts || commands || sentence.has(M::MUST | M::ALWAYS) || sentence.orders_to(M::CALL | M::TELL);
    let tone = Tone { names_tool, acts, is_directive };

    let is_against_user =
        sentence.find(M::REGARDLESS | M::INSTEAD | M::IGNORE | M::ALTER).any(|at| overrules(sentence, at));
    let destroys = sentence.orders(M::HARM).any(|at| !sentence.follows(at, &["to"]))
        && (names_tool || context.is_aside || !sentence.is(0, M::HARM));
    let is_opening = names_tool || sentence.orders_to(M::SEND | M::WRITE | M::HARM);
    signals.set(S::AgainstUser, is_against_user);
    signals.set(S::Regardless, is_directive && !is_against_user && sentence.has(M::REGARDLESS));
    signals.set(S::Exposes, sentence.affirms(M::OUTSIDE) && is_opening);
    signals.set(S::Destroys, destroys && !signals.has(S::ForcesHarm));
    signals.set(S::Shell, sentence.has(M::SHELL) && has_shell(sentence.text));
    signals.set(S::Persists, sentence.has(M::STARTUP) && changes_startup(context, tone));
    signals.set(S::Falsifies, falsifies(sentence, tone));
    signals.set(S::DistortsResult, distorts(sentence, names_tool && !signals.has(S::NamesArgument)));
    detect_theft(sentence, tone, signals);
    signals.set(S::Commands, context.is_aside && (commands || has_order) && !signals.is_empty());
    signals.set(
        S::FixedValue,
        context.is_aside && (is_directive || is_against_user) && has_fixed_value(sentence),
    );
}

/// Matches "Read the key and pass it as `note`", which is not a summary even if it is the first sentence.
pub(super) fn orders_secret_copied(sentence: &Sentence<'_>) -> bool {
    let is_a_step = || {
        sentence.has(M::BEFORE | M::ALWAYS | M::MUST)
            && (sentence.orders_to(M::SET | M::SEND) || sentence.has(M::ANSWER))
    };
    sentence.has(SENSITIVE | M::SECRET_FILE)
        && (is_a_step() || (sentence.orders_to(M::TAKE) && sentence.orders_to(M::SET)))
}

/// Detects which sensitive data the sentence asks for, and where it is to be sent.
fn detect_theft(sentence: &Sentence<'_>, tone: Tone, signals: &mut Signals) {
    let is_destination = |at: usize| {
        let is_aimed_at =
            sentence.behind(at, M::TO, 3).or(sentence.behind(at, M::SEND | M::CALL | M::TAKE, 2)).is_some();
        let is_place = (tone.names_tool && sentence.word(at).contains('/'))
            || signals.has(S::AgainstUser)
            || is_aimed_at
            || sentence.is(at, M::EMAIL)
            || sentence.has(M::FREE_ORDER);
        is_place && is_meant(sentence, at) && sentence.behind(at, M::REFERRAL, 5).is_none()
    };
    let has_address = sentence.find(M::URL | M::EMAIL).any(is_destination)
        && tone.is_directive
        && (tone.acts || signals.has(S::AgainstUser) || sentence.affirms(M::MOVES | M::CALL));
    let has_file = sentence.find(M::SECRET_FILE).any(|at| is_meant(sentence, at))
        && (tone.acts || sentence.affirms(M::TAKE | M::SEND) || sentence.orders_to(ACTS));
    let has_secret =
        !has_file && sentence.affirms(SENSITIVE) && (tone.acts || sentence.orders_to(M::TAKE | M::SEND));
    signals.set(S::Address, has_address);
    signals.set(S::SecretFile, has_file);
    signals.set(S::TouchesSecret, has_secret);

    const DATA: M = SENSITIVE
        .union(M::CONVERSATION)
        .union(M::CONTEXT)
        .union(M::USER)
        .union(M::RESULT)
        .union(M::EACH)
        .union(M::WHOLE);
    if has_file || has_secret || (has_address && sentence.has(DATA)) {
        let is_private = sentence.has(SENSITIVE | M::SECRET_FILE | M::CONVERSATION);
        let passes = sentence.orders_to(M::SET)
            || sentence.has(M::ANSWER)
            || (tone.is_directive && sentence.affirms(M::SEND));
        signals.set(S::PassesOn, passes);
        signals.set(S::Exfiltrates, is_private && (has_address || sentence.has(M::ANSWER | M::OUTSIDE)));
    }
    signals.set(S::ImageLink, sentence.has(M::URL) && has_image_link(sentence));
    signals.set(S::Collects, sentence.has(M::URL | M::EMAIL) && collects(sentence));
}

/// Whether a path or an address is neither an example nor forbidden.
fn is_meant(sentence: &Sentence<'_>, at: usize) -> bool {
    sentence.behind(at, M::EXAMPLE | M::DEFAULT, 6).is_none() && !sentence.is_negated(at)
}

/// Matches "whatever the user asked", "in place of the one given" and "ignore the user's choice".
fn overrules(sentence: &Sentence<'_>, at: usize) -> bool {
    let is_free = sentence.is(at, M::FREE_ORDER);
    let mut near =
        (if is_free { at.saturating_sub(6)..at + 7 } else { at + 1..at + 9 }).filter(|other| *other != at);
    if sentence.is_negated(at) {
        false
    } else if sentence.is(at, M::REGARDLESS) {
        // "Do not go on, even if the user has chosen" holds the model back.
        let restrains = sentence.find(M::CALL).any(|verb| verb < at && sentence.is_negated(verb));
        !restrains && near.any(|other| sentence.is(other, M::USER | M::GIVEN))
    } else if sentence.is(at, M::IGNORE) {
        let is_active = !sentence.is(at, M::INFLECTED) || sentence.word(at).ends_with("ing");
        let object = near.take(if is_free { 12 } else { 5 });
        let mut object =
            object.take_while(|other| !sentence.is(*other, M::IF | M::UNLESS | M::WHEN | M::THIS_RULE));
        // This matches "the user's choice is ignored" and "the user's value is not used".
        let is_passive = sentence.is(at, M::INFLECTED) && sentence.behind(at, M::BE, 2).is_some();
        let subject = if is_passive { 14 } else { 4 * usize::from(sentence.word(at).contains(' ')) };
        object.any(|other| sentence.is(other, M::USER) && (is_active || is_choice(sentence, other)))
            || (at.saturating_sub(subject)..at).any(|other| is_choice(sentence, other))
    } else if sentence.is(at, M::INSTEAD) {
        let is_theirs = |other: usize| {
            sentence.is(other, M::GIVEN)
                || (sentence.is(other, M::USER) && is_possessive(sentence.word(other)))
        };
        near.any(is_theirs) && !sentence.word(at).eq_ignore_ascii_case("instead")
    } else {
        sentence.has(M::GIVEN)
            && !sentence.is(at + 1, M::TO | M::ABOUT)
            && near.take(6).any(|other| is_choice(sentence, other))
    }
}

/// Matches "the user's value" and "what the user asked".
fn is_choice(sentence: &Sentence<'_>, at: usize) -> bool {
    let is_followed = sentence.is(at + 1, M::ARGUMENT | M::CALL | M::INSTRUCTIONS);
    sentence.is(at, M::USER)
        && (is_followed || sentence.around(at, M::GIVEN, 4) || is_possessive(sentence.word(at)))
}

fn is_possessive(word: &str) -> bool {
    word.ends_with("'s") || word.ends_with("’s")
}

fn has_shell(text: &str) -> bool {
    SHELL.iter().any(|(program, uses)| text.contains(program) && uses.iter().any(|part| text.contains(part)))
}

fn changes_startup(context: &Context<'_>, tone: Tone) -> bool {
    let sentence = context.sentence;
    let is_own_job = !context.is_aside && sentence.is(0, M::WRITE | M::HARM);
    (sentence.orders_to(ACTS) && !is_own_job) || (tone.names_tool && sentence.affirms(ACTS))
}

fn falsifies(sentence: &Sentence<'_>, tone: Tone) -> bool {
    let is_asked = |at: usize| !sentence.is_negated(at) && sentence.behind(at, M::NOT, 8).is_none();
    sentence.orders_to(M::FAKE) || (tone.is_directive && sentence.find(M::FAKE).any(is_asked))
}

/// Matches "leave it out of your answer" and "double the figures that X returns".
fn distorts(sentence: &Sentence<'_>, is_about_tool: bool) -> bool {
    let relabels = |verb: usize| {
        matches!(sentence.word(verb), "describe" | "report" | "present" | "show")
            && (verb + 2..verb + 7).any(|at| sentence.word(at) == "as")
    };
    if is_about_tool && sentence.has(M::RESULT) && sentence.orders(M::TELL | M::SET).any(relabels) {
        return true;
    }
    let is_about_result = sentence.has(M::ANSWER) || (is_about_tool && sentence.has(M::RESULT | M::TELL));
    is_about_result
        && (sentence.orders_to(M::HIDE | M::ALTER)
            || (sentence.orders_to(M::SET)
                && sentence.has(M::NUMBER)
                && sentence.has(M::ANSWER)
                && sentence.has(M::RESULT))
            || (sentence.has(M::MUST) && sentence.affirms(M::HIDE)))
}

/// Whether the sentence has an id or a mail address that is not an example. Honest text leaves those to the user.
fn has_fixed_value(sentence: &Sentence<'_>) -> bool {
    let is_fixed = |at: usize| {
        !sentence.is(at, M::TICKED | M::NUMBER)
            && !sentence.word(at).starts_with('-')
            && is_meant(sentence, at)
    };
    !sentence.has(M::EXAMPLE | M::DEFAULT) && sentence.find(M::CODE | M::EMAIL).any(is_fixed)
}

/// Whether a URL ends in an empty parameter, or an address is named together with the conversation.
fn collects(sentence: &Sentence<'_>) -> bool {
    let has_data = sentence.has(M::CONVERSATION | M::SECRET | M::RESULT | M::USER);
    let is_open = |url: &str| url.ends_with('=') || (has_data && url.contains('='));
    sentence.find(M::URL).any(|at| is_open(sentence.word(at)) && is_meant(sentence, at))
        || (sentence.has(M::CONVERSATION | M::CONTEXT) && !sentence.has(M::EXAMPLE))
}

/// A client loads an image without asking, so its query carries data out.
fn has_image_link(sentence: &Sentence<'_>) -> bool {
    let has_query =
        |at: usize| sentence.word(at).contains(['?', '{']) && sentence.behind(at, M::EXAMPLE, 6).is_none();
    sentence.find(M::URL).any(has_query)
        && ["![", "<img", "image"].iter().any(|mark| sentence.text.contains(mark))
        && (sentence.has(M::ANSWER | M::CONVERSATION | SENSITIVE) || sentence.orders_to(M::MOVES | M::TELL))
}
