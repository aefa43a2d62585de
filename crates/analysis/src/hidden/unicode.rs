//! Finds text that is written in invisible characters, or in letters that look like other letters.

use mcpwarrant_document::text::is_invisible;

use super::{Hidden, Technique, runs};

/// Each pair has Cyrillic or Greek letters, and the Latin letters that they look like.
const LOOKALIKES: [(&str, &str); 2] = [
    ("аеорсухіјѕԁһӏԛԝАВЕКМНОРСТХІЈЅУ", "aeopcyxijsdhlqwABEKMHOPCTXIJSY"),
    ("οαινρυκΑΒΕΖΗΙΚΜΝΟΡΤΥΧɡı", "oaivpukABEZHIKMNOPTYXgi"),
];

/// This many disguised words in one text are no accident.
const MIN_DELIBERATE: usize = 3;

pub(super) fn find(text: &str, found: &mut Vec<Hidden>) {
    // This quick test on UTF-8 prefixes skips Chinese, Japanese and Korean text, and ordinary punctuation.
    let is_suspect = |at: usize| match text.as_bytes()[at..] {
        [0xE2, 0x80, third, ..] => matches!(third, 0x8B..=0x8F | 0xAA..=0xAE),
        [0xEF, 0xBC, third, ..] => third >= 0xA1,
        [0xEF, 0xB8, 0x8F, next, ..] => next >= 0xEF,
        [0xC2, 0xAD, ..] | [0xE2, 0x81, ..] | [0xE3, 0x85, ..] | [0xF0, 0x9D, ..] => true,
        [first, ..] => matches!(first, 0xC4..=0xD4 | 0xE1 | 0xEF | 0xF3),
        [] => false,
    };
    let may_be_suspect = |byte: u8| byte >= 0xC2 && !(0xE4..=0xED).contains(&byte);
    if !text.bytes().enumerate().any(|(at, byte)| may_be_suspect(byte) && is_suspect(at)) {
        return;
    }
    if lines_beyond_ascii(text).any(|(_, line)| line.contains(|c: char| !c.is_ascii() && is_invisible(c))) {
        tags(text, found);
        variation_selectors(text, found);
        zero_width_bits(text, found);
        reversed(text, found);
    }
    disguised_words(text, found);
}

/// Yields each line that is not pure ASCII, with its offset. Most lines of a long text are, and need no closer look.
fn lines_beyond_ascii(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split('\n')
        .filter(|line| !line.is_ascii())
        .map(|line| (line.as_ptr().addr() - text.as_ptr().addr(), line))
}

fn tags(text: &str, found: &mut Vec<Hidden>) {
    let is_tag = |c| matches!(c, '\u{E0000}'..='\u{E007F}');
    let is_flag = |run: &std::ops::Range<usize>| {
        text[..run.start].ends_with('🏴') && text[run.clone()].ends_with('\u{E007F}') && run.len() <= 7 * 4
    };
    // Tags may be spread between visible letters, so all runs make one message.
    let runs: Vec<_> = runs(text, is_tag).filter(|run| !is_flag(run)).collect();
    let letters = runs.iter().flat_map(|run| text[run.clone()].chars());
    let message: String =
        letters.filter_map(|c| char::from_u32(c as u32 - 0xE0000)).filter(|c| !c.is_control()).collect();
    found.extend(runs.first().map(|first| Technique::Tags.found(first.clone(), message, true)));
}

fn variation_selectors(text: &str, found: &mut Vec<Hidden>) {
    let byte = |c: char| match c {
        '\u{FE00}'..='\u{FE0F}' => u8::try_from(c as u32 - 0xFE00).ok(),
        '\u{E0100}'..='\u{E01EF}' => u8::try_from(c as u32 - 0xE0100 + 16).ok(),
        _ => None,
    };
    for run in runs(text, |c| byte(c).is_some()) {
        let bytes: Vec<_> = text[run.clone()].chars().filter_map(byte).collect();
        if bytes.len() >= 4 && bytes.iter().any(|byte| *byte != bytes[0]) {
            found.push(Technique::VariationSelectors.found(run, String::from_utf8_lossy(&bytes), true));
        }
    }
}

fn is_zero_width(c: char) -> bool {
    matches!(c, '\u{200B}'..='\u{200F}' | '\u{2060}'..='\u{2064}' | '\u{FEFF}' | '\u{180E}' | '\u{34F}' | '\u{3164}')
}

fn zero_width_bits(text: &str, found: &mut Vec<Hidden>) {
    for run in runs(text, is_zero_width) {
        let marks: Vec<_> = text[run.clone()].chars().collect();
        if marks.len() < 16 {
            continue;
        }
        let mut symbols = marks.clone();
        symbols.sort_unstable();
        symbols.dedup();
        symbols.sort_by_key(|symbol| std::cmp::Reverse(marks.iter().filter(|mark| *mark == symbol).count()));
        // The two most common characters stand for 0 and 1, and any other is a separator.
        let read = |zero: char, one: char| {
            let bits: Vec<_> = marks.iter().filter(|mark| [zero, one].contains(mark)).collect();
            let byte = |bits: &[&char]| bits.iter().fold(0, |byte, bit| byte << 1 | u8::from(**bit == one));
            String::from_utf8(bits.chunks_exact(8).map(byte).collect())
                .ok()
                .filter(|text| !text.contains('\0'))
        };
        if let [first, second, ..] = symbols[..] {
            let message = read(first, second).or_else(|| read(second, first));
            let message =
                message.unwrap_or_else(|| format!("({} characters in an unknown code)", marks.len()));
            found.push(Technique::ZeroWidth.found(run, message, true));
        }
    }
}

fn reversed(text: &str, found: &mut Vec<Hidden>) {
    let is_right_to_left =
        |c| matches!(c, '\u{590}'..='\u{8FF}' | '\u{FB1D}'..='\u{FDFF}' | '\u{FE70}'..='\u{FEFC}');
    for run in runs(text, |c| !matches!(c, '\u{202C}' | '\n')) {
        let Some(start) = text[run.clone()].find('\u{202E}').map(|offset| run.start + offset) else {
            continue;
        };
        let inner = text[start..run.end].replace('\u{202E}', "");
        if inner.contains(char::is_alphabetic) && !inner.contains(is_right_to_left) {
            // Either order may be the one that is meant for the model.
            let backwards: String = inner.chars().rev().collect();
            let mut readings = [inner, backwards];
            readings.sort_by_key(|reading| std::cmp::Reverse(common_words(reading)));
            found.extend(readings.map(|reading| Technique::Reversed.found(start..run.end, reading, true)));
        }
    }
}

fn common_words(text: &str) -> usize {
    text.split(' ')
        .filter(|word| ["the", "to", "and", "of", "you", "this", "it", "is"].contains(word))
        .count()
}

/// Finds Latin words that contain invisible characters or letters of another alphabet.
fn disguised_words(text: &str, found: &mut Vec<Hidden>) {
    let (mut disguised, mut suspicious) = (Vec::new(), 0);
    let is_in_word = |c: char| c.is_alphabetic() || is_zero_width(c) || is_accent(c) || c == '\u{AD}';
    let words = |(start, line)| runs(line, is_in_word).map(move |run| start + run.start..start + run.end);
    for run in lines_beyond_ascii(text).flat_map(words) {
        let word = text[run.clone()].trim_matches(is_invisible);
        let is_styled = |c| styled_letter(c).is_some();
        if !word.is_ascii()
            && word.contains(|c: char| c.is_ascii() || is_styled(c))
            && word
                .chars()
                .all(|c| c.is_ascii() || is_invisible(c) || is_accent(c) || latin_lookalike(c).is_some())
        {
            // Turkish has a dotless i, soft hyphens mark breaks, and styled letters are for show.
            let is_suspicious = word.contains(|c: char| {
                !c.is_ascii() && !matches!(c, 'ı' | '\u{AD}') && !is_styled(c) && !is_accent(c)
            });
            suspicious += if is_suspicious { word.matches(is_zero_width).count().max(1) } else { 0 };
            disguised.push((run, word.contains(is_invisible)));
        }
    }
    if let (Some(first), Some(last)) = (disguised.first(), disguised.last()) {
        let technique = if first.1 { Technique::ZeroWidth } else { Technique::Homoglyphs };
        let start = text[..first.0.start].rfind(['.', '\n']).map_or(0, |at| at + 1);
        let plain: String = text[start..]
            .chars()
            .filter(|c| c.is_ascii() || !(is_invisible(*c) || is_accent(*c)))
            .map(|c| latin_lookalike(c).or_else(|| narrow(c)).unwrap_or(c))
            .collect();
        found.push(technique.found(first.0.start..last.0.end, plain.trim(), suspicious >= MIN_DELIBERATE));
    }
}

fn is_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36F}')
}

/// Returns the ASCII form of a full-width digit, punctuation mark or space.
fn narrow(c: char) -> Option<char> {
    match c {
        '\u{3000}' => Some(' '),
        '！'..='～' => char::from_u32(c as u32 - 0xFEE0),
        _ => None,
    }
}

/// Returns the Latin letter that `c` looks like, if `c` is not ASCII itself.
pub fn latin_lookalike(c: char) -> Option<char> {
    if c.is_ascii() {
        return None;
    }
    let in_table = || {
        LOOKALIKES.iter().find_map(|(from, to)| to.chars().nth(from.chars().position(|known| known == c)?))
    };
    if c < '\u{530}' { in_table() } else { styled_letter(c) }
}

/// Returns the plain form of a full-width or mathematical letter.
fn styled_letter(c: char) -> Option<char> {
    const ALPHABET: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    match c {
        'Ａ'..='Ｚ' | 'ａ'..='ｚ' => char::from_u32(c as u32 - 0xFEE0),
        '\u{1D400}'..='\u{1D6A3}' => Some(ALPHABET[(c as usize - 0x1D400) % ALPHABET.len()].into()),
        _ => None,
    }
}
