//! Works out what a regex proves about a text: which characters it lets through, and which it finds.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

use super::safety::{Risks, Safety, bits};

const MAX_PATTERN_BYTES: usize = 2_000;

/// Where a library looks for a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    Anywhere,
    Start,
    Whole,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Proof {
    /// What is known of a text that matches.
    pub matched: Safety,
    /// What is known of a text that does not match.
    pub unmatched: Safety,
    /// What is known of a part of the text that the pattern has matched.
    pub captured: Safety,
}

/// Returns `None` if the pattern cannot be read.
pub(crate) fn proof(pattern: &str, anchor: Anchor) -> Option<Proof> {
    let plain = without_look_around(Some(pattern).filter(|pattern| pattern.len() <= MAX_PATTERN_BYTES)?);
    let mut parser = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build();
    let hir = parser.parse(&plain).ok()?;
    let starts = anchor != Anchor::Anywhere || hir.properties().look_set_prefix().contains(Look::Start);
    let ends = anchor == Anchor::Whole || hir.properties().look_set_suffix().contains(Look::End);
    let captured = Safety::without(!alphabet(&hir));
    let mut matched = if starts && ends { captured } else { Safety::NONE };
    if starts && (first_characters(&hir).0 & bits("-") == 0 || pattern.contains("(?!-)")) {
        matched = matched.and(Safety::of(Risks::OPTION));
    }
    if starts && first_characters(&hir).0 & bits("/\\") == 0 {
        matched = matched.and(Safety::of(Risks::ABSOLUTE));
    }
    if starts && (pattern.contains(r"(?!.*\.\.)") || (ends && !can_repeat_dot(&hir))) {
        matched = matched.and(Safety::of(Risks::DOTS));
    }
    if starts && fixes_host(pattern) {
        matched = matched.and(Safety::of(Risks::URL));
    }
    let mut unmatched = found(&hir, anchor != Anchor::Anywhere);
    if anchor == Anchor::Whole || plain.len() < pattern.len() && pattern.contains("(?<") {
        unmatched = Safety::NONE;
    }
    Some(Proof { matched, unmatched, captured })
}

/// Returns what is known of a text in which `needle` does not occur.
pub(crate) fn without_text(needle: &str) -> Safety {
    match needle {
        ".." | "../" | "/.." | "/../" => Safety::of(Risks::DOTS),
        // Without a command substitution, a dollar sign can only name a variable.
        "$(" => Safety::without(bits("$")),
        _ if needle.len() == 1 => Safety::without(bits(needle)),
        _ => Safety::NONE,
    }
}

/// Returns whether the pattern spells out a host between `://` and the `/` after it.
fn fixes_host(pattern: &str) -> bool {
    let plain = pattern.replace(r"\/", "/").replace(r"\.", "_");
    let host = plain.split_once("://").and_then(|(_, rest)| rest.split_once('/')).map(|(host, _)| host);
    host.is_some_and(|host| {
        host.contains('_')
            && !host.contains(['.', '^'])
            && host.trim_end_matches([')', '(']).ends_with(char::is_alphabetic)
    })
}

/// Takes out the groups that only look ahead or behind, and rewrites what the regex crates spell differently.
fn without_look_around(pattern: &str) -> String {
    let (mut plain, mut skipped, mut in_class) = (String::new(), 0, false);
    let mut characters = pattern.char_indices();
    while let Some((at, character)) = characters.next() {
        let looks = ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|start| pattern[at..].starts_with(start));
        let escaped = if character == '\\' { characters.next().map(|(_, next)| next) } else { None };
        match (character, escaped) {
            ('(', _) if !in_class && (looks || skipped > 0) => skipped += 1,
            (')', _) if !in_class && skipped > 0 => skipped -= 1,
            ('[', _) if !in_class => {
                in_class = true;
                plain.extend((skipped == 0).then_some('['));
            }
            (']', _) if in_class => {
                in_class = false;
                plain.extend((skipped == 0).then_some(']'));
            }
            _ if skipped > 0 => {}
            (_, Some('Z')) => plain.push('$'),
            (_, Some('0')) => plain.push_str(r"\x00"),
            // A letter of another script is as harmless as an ASCII one.
            (_, Some('p')) => {
                characters.by_ref().find(|(_, next)| *next == '}');
                plain.push('a');
            }
            (_, Some('u')) => {
                let digits = String::from_iter(characters.by_ref().take(4).map(|(_, digit)| digit));
                plain += &digits.strip_prefix("00").map_or(r"\xFF".to_owned(), |low| format!(r"\x{low}"));
            }
            (_, Some(next @ ('<' | '>'))) => plain.push(next),
            (_, Some(next)) => plain.extend(['\\', next]),
            ('[' | '&' | '~', _) if in_class => plain.extend(['\\', character]),
            ('-', _) if in_class && [r"\w", r"\d", r"\s"].iter().any(|set| plain.ends_with(set)) => {
                plain.push_str(r"\-")
            }
            _ if !character.is_ascii() => plain.push_str(r"\xFF"),
            _ => plain.push(character),
        }
    }
    plain
}

fn class_bits(class: &Class) -> u128 {
    let span = |start: u32, end: u32| (start..=end.min(127)).fold(0, |all, code| all | 1 << code);
    match class {
        Class::Bytes(class) => {
            class.iter().fold(0, |all, range| all | span(range.start().into(), range.end().into()))
        }
        Class::Unicode(class) => {
            class.iter().fold(0, |all, range| all | span(range.start().into(), range.end().into()))
        }
    }
}

/// Returns every character that a match can contain.
fn alphabet(hir: &Hir) -> u128 {
    match hir.kind() {
        HirKind::Literal(literal) => bits(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(class) => class_bits(class),
        kind => kind.subs().iter().fold(0, |all, part| all | alphabet(part)),
    }
}

/// Returns whether a match may contain `..`. It does not if each dot is followed by something else that is needed.
fn can_repeat_dot(hir: &Hir) -> bool {
    let ends_in_dot =
        |part: &Hir| matches!(part.kind(), HirKind::Literal(literal) if literal.0.ends_with(b"."));
    match hir.kind() {
        HirKind::Literal(literal) => {
            literal.0.ends_with(b".") || literal.0.windows(2).any(|pair| pair == b"..")
        }
        HirKind::Class(class) => class_bits(class) & bits(".") != 0,
        HirKind::Concat(parts) => {
            parts.iter().enumerate().any(|(index, part)| match parts.get(index + 1).map(first_characters) {
                Some((first, false)) if ends_in_dot(part) && first & bits(".") == 0 => {
                    part.to_string().contains(r"\.\.")
                }
                _ => can_repeat_dot(part),
            })
        }
        kind => kind.subs().iter().any(can_repeat_dot),
    }
}

/// Returns the characters that a match can start with, and whether it can be empty.
fn first_characters(hir: &Hir) -> (u128, bool) {
    match hir.kind() {
        HirKind::Literal(literal) => (bits(&String::from_utf8_lossy(&literal.0[..1])), false),
        HirKind::Class(class) => (class_bits(class), false),
        HirKind::Repetition(repeated) => {
            let (first, can_be_empty) = first_characters(&repeated.sub);
            (first, can_be_empty || repeated.min == 0)
        }
        HirKind::Alternation(parts) => {
            parts.iter().map(first_characters).fold((0, false), |all, part| (all.0 | part.0, all.1 || part.1))
        }
        kind => kind.subs().iter().map(first_characters).fold((0, true), |all, part| match all {
            (first, true) => (first | part.0, part.1),
            _ => all,
        }),
    }
}

/// Returns what is known of a text in which the pattern finds nothing.
fn found(hir: &Hir, is_at_start: bool) -> Safety {
    let at_start = |first: u128| {
        let starts = [("-", Risks::OPTION), ("/", Risks::ABSOLUTE)].into_iter();
        Safety::of(starts.filter(|(start, _)| first & bits(start) != 0).map(|(_, risks)| risks).collect())
    };
    match hir.kind() {
        HirKind::Literal(literal) if is_at_start && literal.0.len() == 1 => at_start(alphabet(hir)),
        HirKind::Class(class) if is_at_start => at_start(class_bits(class)),
        HirKind::Literal(literal) if !is_at_start => without_text(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(class) => Safety::without(class_bits(class)),
        HirKind::Repetition(repeated) if repeated.min <= 1 => found(&repeated.sub, is_at_start),
        HirKind::Repetition(repeated) if repeated.min == 2 && alphabet(hir) == bits(".") => {
            Safety::of(Risks::DOTS)
        }
        HirKind::Capture(group) => found(&group.sub, is_at_start),
        HirKind::Alternation(parts) => {
            parts.iter().fold(Safety::NONE, |all, part| all.and(found(part, is_at_start)))
        }
        HirKind::Concat(parts) => {
            let is_start = |part: &Hir| matches!(part.kind(), HirKind::Look(Look::Start));
            let is_dots =
                |part: &Hir| matches!(part.kind(), HirKind::Literal(literal) if &*literal.0 == b"..");
            let is_needed =
                |part: &&Hir| matches!(part.kind(), HirKind::Look(Look::End)) || !first_characters(part).1;
            let (is_at_start, mut needed) =
                (is_at_start || parts.iter().any(is_start), parts.iter().filter(is_needed));
            match (needed.next(), needed.next()) {
                _ if !is_at_start && parts.iter().any(is_dots) => Safety::of(Risks::DOTS),
                (Some(only), None) => found(only, is_at_start),
                _ => Safety::NONE,
            }
        }
        _ => Safety::NONE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_proves_only_what_it_covers() {
        let risks = |pattern| {
            proof(pattern, Anchor::Anywhere)
                .map(|proof| [proof.matched, proof.unmatched].map(|safety| safety.risks & Risks::HARMS))
        };
        let none = Risks::empty();
        assert_eq!(risks(r"^\w+$"), Some([Risks::HARMS, none]));
        assert_eq!(risks(r"^\w+"), Some([Risks::OPTION, Risks::empty()]));
        assert_eq!(risks(r"^[\w-./]+$"), Some([Risks::SHELL | Risks::CODE | Risks::QUERY, none]));
        assert_eq!(risks(r"[^a-z]"), Some([none, Risks::HARMS]));
        assert_eq!(risks(r"[;&|]"), Some([none, none]));
        assert_eq!(risks(r"^-"), Some([none, Risks::OPTION]));
        assert_eq!(risks(r"^https:\/\/a\.test\/"), Some([Risks::OPTION | Risks::URL, none]));
        assert_eq!(risks(r"^https:\/\/a\.test"), Some([Risks::OPTION, none]));
        assert_eq!(risks("(a"), None);
    }
}
