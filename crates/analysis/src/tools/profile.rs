//! Decides a tool's class, traits and powers from the model's scores and from what its schema allows.

use mcpwarrant_model::{Class, Definition, Profile, Trait};
use mcpwarrant_redact::secret::name_words;

use super::Powers;
use super::parameters::{Parameter, free_text};
use super::scores::Scores;
use crate::roles::Role;

/// Missing a dangerous tool costs more than a false alarm, so these thresholds favour the riskier answer.
pub(super) const MIN_DESTRUCTIVE: f32 = 0.3;
const MIN_READ: f32 = 0.6;
const MIN_TRAIT: f32 = 0.4;
const MIN_POWER: f32 = 0.5;
/// A tool that is less likely than this to change something is a write only because it is not understood.
const MIN_KNOWN_WRITE: f32 = 0.5;
const MIN_HARMFUL_WORD: f32 = 0.85;
/// A word to quote is looked for in this many bytes.
const MAX_QUOTED_BYTES: usize = 60;

/// Each power needs a free parameter with one of its roles. The words before and after that parameter's name explain it.
const POWERS: [(Powers, &[Role], [&str; 2]); 7] = [
    (Powers::RUNS_CODE, &[Role::Command], ["it runs whatever", "holds"]),
    (Powers::WRITES_SQL, &[Role::Statement, Role::Query], ["it runs whatever", "holds, writes included"]),
    (Powers::QUERIES, &[Role::Statement, Role::Query], ["it runs whatever query", "holds"]),
    (Powers::BROWSES, &[Role::Address], ["it opens whatever URL", "holds"]),
    (Powers::FETCHES, &[Role::Address], ["it opens whatever URL", "holds"]),
    (Powers::WRITES_FILES, &[Role::Path], ["it saves to wherever", "says"]),
    (Powers::SENDS, &[Role::Recipient], ["it sends to whoever", "names"]),
];

pub(super) fn decide(
    tool: Definition<'_>,
    scores: &Scores,
    parameters: &[Parameter<'_>],
) -> (Profile, Powers) {
    let (mut class, mut is_guess) = class(scores);
    let (mut powers, mut reason) = (Powers::empty(), None);
    for (power, roles, [before, after]) in POWERS {
        let parameter =
            (scores.has_power(power) >= MIN_POWER).then(|| free_text(parameters, roles)).flatten();
        if let Some(name) = parameter {
            powers |= power;
            reason.get_or_insert_with(|| format!("{before} `{name}` {after}"));
        }
    }
    if powers.contains(Powers::WRITES_SQL) {
        powers |= Powers::QUERIES;
    }
    if let Some(least) = powers.least_class().filter(|least| *least > class) {
        (class, is_guess) = (least, false);
    }

    let has =
        |wanted: &Trait| scores.has_trait(*wanted) >= MIN_TRAIT || powers.intersects(powers_with(*wanted));
    // A verb explains a plain write better than a parameter does.
    let is_plain_write =
        class >= Class::Write && !is_guess && (Powers::WRITES_FILES | Powers::SENDS).contains(powers);
    let quoted = is_plain_write.then(|| harmful_word(tool)).flatten();
    let reason = quoted.or(reason).unwrap_or_else(|| explain(class, is_guess).to_owned());
    let traits = Trait::ALL.into_iter().filter(has).collect();
    (Profile { class, traits, is_guess, reason, before_code: None }, powers)
}

/// Returns the class, and whether it is only the default for a tool that is not understood.
fn class(scores: &Scores) -> (Class, bool) {
    let [scoped, broad, write, destructive] =
        [Class::ScopedRead, Class::BroadRead, Class::Write, Class::Destructive]
            .map(|class| scores.class(class));
    if destructive >= MIN_DESTRUCTIVE {
        (Class::Destructive, false)
    } else if scoped + broad >= MIN_READ {
        (if broad > scoped { Class::BroadRead } else { Class::ScopedRead }, false)
    } else {
        (Class::Write, write + destructive < MIN_KNOWN_WRITE)
    }
}

/// Returns the powers that give a tool the trait `wanted`.
pub(super) fn powers_with(wanted: Trait) -> Powers {
    Powers::RUNS_CODE
        | match wanted {
            Trait::UntrustedInput => Powers::FETCHES | Powers::BROWSES,
            Trait::PrivateData => Powers::QUERIES,
            Trait::WayOut => Powers::FETCHES | Powers::BROWSES | Powers::SENDS,
        }
}

/// Quotes the first word of the name, or the opening word of the description, that by itself names a tool that writes.
fn harmful_word(tool: Definition<'_>) -> Option<String> {
    let words = |text: &str, count| {
        name_words(&text[..text.floor_char_boundary(MAX_QUOTED_BYTES)]).into_iter().take(count)
    };
    let described =
        std::iter::once(tool.description()).flat_map(|text| words(text, 1)).map(|word| ("description", word));
    let (source, word) =
        words(tool.name(), 4).map(|word| ("name", word)).chain(described).find(|(_, word)| {
            let scores = Scores::of_name(word);
            scores.class(Class::Write) + scores.class(Class::Destructive) >= MIN_HARMFUL_WORD
        })?;
    Some(format!("its {source} says `{word}`"))
}

fn explain(class: Class, is_guess: bool) -> &'static str {
    match class {
        _ if is_guess => "its definition does not show what it does, so it counts as a write",
        Class::ScopedRead => "by its wording, it reads one thing or only computes",
        Class::BroadRead => "by its wording, it searches for whatever it is given",
        Class::Write => "by its wording, it creates or changes something",
        Class::Destructive => "by its wording, it deletes, changes access or runs something",
    }
}
