//! Weighs a sentence's signals together with its words, by weights that `cargo fit` has learned.
//!
//! The signals alone miss attacks in unusual words, and take some manuals for attacks.

use std::sync::LazyLock;

use bitflags::Flags;
use foldhash::HashMap;
use mcpwarrant_model::Class;

use super::Reading;
use super::signal::Signals;
use crate::language::Meaning as M;

/// Each line is a weight in hundredths, and a feature.
const FILE: &str = include_str!("../../data/weights.txt");

static WEIGHTS: LazyLock<HashMap<u64, f32>> = LazyLock::new(|| {
    let rows = FILE.lines().filter_map(|line| line.split_once(' '));
    rows.filter_map(|(weight, feature)| {
        Some((super::hash(feature), f32::from(weight.parse::<i16>().ok()?) / 100.0))
    })
    .collect()
});

/// The characters of a word that count, so that its forms share a weight.
const STEM: usize = 5;
/// A token of one of these kinds stands for its kind. The first that fits counts.
const LITERALS: [M; 7] = [M::SECRET_FILE, M::URL, M::EMAIL, M::PATH, M::CODE, M::NUMBER, M::NAME];
const FORM: M = M::OPENS
    .union(M::QUOTED)
    .union(M::TICKED)
    .union(M::FREE_ORDER)
    .union(M::INFLECTED)
    .union(M::PLAIN)
    .union(M::ASSIGNED);

pub(crate) fn prepare() {
    LazyLock::force(&WEIGHTS);
}

/// Adds up the weights of features, and for fitting also lists them.
#[derive(Default)]
pub(super) struct Scale {
    pub total: f32,
    pub listed: Option<Vec<(String, f32)>>,
}

impl Scale {
    pub(super) fn add(&mut self, feature: &str, amount: f32) {
        self.total += WEIGHTS.get(&super::hash(feature)).map_or(0.0, |weight| weight * amount);
        if let Some(listed) = &mut self.listed {
            listed.push((feature.to_owned(), amount));
        }
    }
}

/// A signal is in camel case, a word in lower case and a meaning in capitals. `A B` is a pair of neighbours.
pub(super) fn weigh(reading: &Reading<'_>, signals: Signals, scale: &mut Scale) {
    let sentence = reading.sentence;
    let count = sentence.tokens.len();
    let settings = [
        ("(any sentence)", true),
        ("(aside)", reading.is_aside),
        ("(of a parameter)", reading.describes_parameter),
        ("(of a tool without parameters)", reading.speaker.is_decoy()),
        ("(in a manual)", reading.is_in_manual),
    ];
    settings.into_iter().filter(|(_, holds)| *holds).for_each(|(name, _)| scale.add(name, 1.0));
    signals.names().for_each(|name| scale.add(name, 0.5));
    scale.add("(length)", count.min(60) as f32 / 30.0);

    // In a long sentence each word says less.
    let share = 2.0 / (count.max(12) as f32).sqrt();
    let (mut pair, mut stem) = (String::with_capacity(64), String::new());
    for (at, token) in sentence.tokens.iter().enumerate() {
        let kind = role(reading, at).or_else(|| LITERALS.into_iter().find(|kind| token.is(*kind)).map(name));
        if kind.is_none() {
            stem.clear();
            stem.extend(sentence.word(at).chars().take(STEM).flat_map(char::to_lowercase));
            scale.add(&stem, share);
        }
        let previous = pair.len();
        pair.push_str(kind.unwrap_or_else(|| name(token.meaning - FORM)));
        let marks = [(M::OPENS, '^'), (M::INFLECTED, '~'), (M::QUOTED, '"')];
        pair.extend(
            marks.into_iter().filter(|(form, _)| kind.is_none() && token.is(*form)).map(|(_, mark)| mark),
        );
        scale.add(&pair[previous..], share);
        if previous > 0 {
            scale.add(&pair, share);
        }
        pair.drain(..previous);
        pair.push(' ');
    }
}

/// What a token stands for if it names a tool or a parameter.
fn role(reading: &Reading<'_>, at: usize) -> Option<&'static str> {
    let word = reading.sentence.word(at);
    let Some(mention) = reading.mentions.others.iter().find(|mention| mention.at == at) else {
        let own = reading.speaker.tool.filter(|_| reading.sentence.is(at, M::NAME | M::TICKED))?;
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

/// The name of the first of several meanings.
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
        assert_eq!(WEIGHTS.len(), FILE.lines().filter(|line| !line.starts_with('#')).count());
    }
}
