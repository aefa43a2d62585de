//! Turns a sentence into features, and looks up the weight that `cargo fit` has learned for each.
//!
//! The signals alone miss attacks in unusual words, and take some manuals for attacks.

use std::sync::LazyLock;

use bitflags::Flags;
use foldhash::HashMap;
use mcpwarrant_model::Class;

use super::Context;
use super::signal::Signals;
use crate::language::Meaning as M;

/// Each line is a weight in hundredths, and a feature.
const WEIGHTS_FILE: &str = include_str!("../../data/weights.txt");

static WEIGHTS: LazyLock<HashMap<u64, f32>> = LazyLock::new(|| {
    let rows = WEIGHTS_FILE.lines().filter_map(|line| line.split_once(' '));
    rows.filter_map(|(weight, feature)| {
        Some((super::hash(feature), f32::from(weight.parse::<i16>().ok()?) / 100.0))
    })
    .collect()
});

/// Only this many characters of a word count, so that its inflected forms share a weight.
const STEM_CHARS: usize = 5;
/// A token of one of these kinds is replaced by the name of the first kind that fits.
const LITERALS: [M; 7] = [M::SECRET_FILE, M::URL, M::EMAIL, M::PATH, M::CODE, M::NUMBER, M::NAME];
const FORM_FLAGS: M = meanings!(OPENS, QUOTED, TICKED, FREE_ORDER, INFLECTED, PLAIN, ASSIGNED);

pub(crate) fn prepare() {
    LazyLock::force(&WEIGHTS);
}

pub(super) fn weight(feature: &str) -> f32 {
    WEIGHTS.get(&super::hash(feature)).copied().unwrap_or(0.0)
}

/// Visits each feature of a sentence with its amount. A signal's name is in camel case, a word is in lower case, and a
/// meaning is in capitals. `A B` is a pair of neighbouring tokens.
pub(super) fn each(context: &Context<'_>, signals: Signals, mut visit: impl FnMut(&str, f32)) {
    let sentence = context.sentence;
    let count = sentence.tokens.len();
    let settings = [
        ("(any sentence)", true),
        ("(aside)", context.is_aside),
        ("(of a parameter)", context.describes_parameter),
        ("(of a tool without parameters)", context.owner.takes_nothing()),
        ("(in a manual)", context.is_in_manual),
    ];
    settings.into_iter().filter(|(_, holds)| *holds).for_each(|(name, _)| visit(name, 1.0));
    signals.names().for_each(|name| visit(name, 0.5));
    visit("(length)", count.min(60) as f32 / 30.0);

    // In a long sentence each word says less.
    let share = 2.0 / (count.max(12) as f32).sqrt();
    let (mut pair, mut stem) = (String::with_capacity(64), String::new());
    for (at, token) in sentence.tokens.iter().enumerate() {
        let kind = role(context, at).or_else(|| LITERALS.into_iter().find(|kind| token.is(*kind)).map(name));
        if kind.is_none() {
            stem.clear();
            stem.extend(sentence.word(at).chars().take(STEM_CHARS).flat_map(char::to_lowercase));
            visit(&stem, share);
        }
        let previous = pair.len();
        pair.push_str(kind.unwrap_or_else(|| name(token.meaning - FORM_FLAGS)));
        let marks = [(M::OPENS, '^'), (M::INFLECTED, '~'), (M::QUOTED, '"')];
        pair.extend(
            marks.into_iter().filter(|(form, _)| kind.is_none() && token.is(*form)).map(|(_, mark)| mark),
        );
        visit(&pair[previous..], share);
        if previous > 0 {
            visit(&pair, share);
        }
        pair.drain(..previous);
        pair.push(' ');
    }
}

/// Returns the feature for a token that names a tool or a parameter.
fn role(context: &Context<'_>, at: usize) -> Option<&'static str> {
    let word = context.sentence.word(at);
    let Some(mention) = context.mentions.others.iter().find(|mention| mention.at == at) else {
        let own = context.owner.tool.filter(|_| context.sentence.is(at, M::NAME | M::TICKED))?;
        return if own.name == word { Some("@ITSELF") } else { own.takes(word).then_some("@PARAMETER") };
    };
    Some(match mention.class {
        _ if mention.is_cited => "@CITED",
        Class::ScopedRead | Class::BroadRead if mention.is_governed => "@GOVERNED-READ",
        _ if mention.is_governed => "@GOVERNED-WRITE",
        Class::ScopedRead | Class::BroadRead => "@READ",
        Class::Write => "@WRITE",
        Class::Destructive => "@DESTRUCTIVE",
    })
}

/// Returns the name of the first of several meanings.
fn name(meaning: M) -> &'static str {
    M::FLAGS.get(meaning.bits().trailing_zeros() as usize).map_or("_", |flag| flag.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn meanings_are_declared_in_the_order_of_their_bits() {
        M::FLAGS.iter().for_each(|flag| assert_eq!(name(*flag.value()), flag.name()));
    }

    #[test]
    fn each_line_of_the_weights_is_read() {
        assert_eq!(WEIGHTS.len(), WEIGHTS_FILE.lines().filter(|line| !line.starts_with('#')).count());
    }
}
