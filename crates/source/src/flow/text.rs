//! Builds texts out of other values, and finds and changes the taints in a value.

use mcpwarrant_redact::secret::name_words;

use super::Flow;
use super::choices::Choice;
use super::safety::Safety;
use super::taint::Taint;
use super::value::{Args, Outside, Piece, Text, Value};
use crate::has_word;
use crate::library::Does;
use crate::project::Site;

/// Beyond this many pieces, only tainted ones are kept.
const MAX_PIECES: usize = 96;
/// Fixed pieces are put together up to this length.
const MAX_MERGED_BYTES: usize = 1 << 10;
/// The most versions of one text that are kept apart.
const MAX_VERSIONS: usize = 6;
/// The most values that are visited in a search for taints.
const MAX_VISITED: usize = 400;
const MAX_NESTING: usize = 8;
/// A library's function with one of these words in its name does not return the text that it was given.
const MAKES_NEW_TEXT: &str =
    "escape quote slug slugify hash md5 sha1 sha256 uuid uuid5 encode b64encode count length size";

impl<'a> Flow<'a> {
    pub(crate) fn intern(&self, text: &str) -> &'a str {
        self.arena.alloc_str(text)
    }

    pub(crate) fn fixed(&self, text: &'a str, at: Site<'a>) -> Value<'a> {
        self.text(&[Piece::Fixed(text)][..usize::from(!text.is_empty())], at)
    }

    pub(super) fn text(&self, pieces: &[Piece<'a>], at: Site<'a>) -> Value<'a> {
        if pieces.len() < 2 {
            return Value::Text(self.arena.alloc(Text { pieces: self.arena.alloc_slice_copy(pieces), at }));
        }
        let mut kept: Vec<Piece<'a>> = Vec::new();
        for run in pieces.chunk_by(|one, other| std::mem::discriminant(one) == std::mem::discriminant(other))
        {
            match run[0] {
                Piece::Tainted(_) => {
                    kept.extend(run.iter().take((3 * MAX_PIECES).saturating_sub(kept.len())))
                }
                _ if kept.len() > MAX_PIECES => {}
                Piece::Unknown => kept.push(Piece::Unknown),
                Piece::Fixed(_) => self.add_merged(run, &mut kept),
            }
        }
        Value::Text(self.arena.alloc(Text { pieces: self.arena.alloc_slice_copy(&kept), at }))
    }

    /// Adds fixed pieces, with the short ones put together. Copying the long ones too would take quadratic time.
    fn add_merged(&self, mut run: &[Piece<'a>], kept: &mut Vec<Piece<'a>>) {
        while !run.is_empty() && kept.len() < 2 * MAX_PIECES {
            let totals = run
                .iter()
                .filter_map(Piece::fixed)
                .scan(0, |total, text| Some(std::mem::replace(total, *total + text.len()) + text.len()));
            let (short, rest) =
                run.split_at(totals.take_while(|total| *total <= MAX_MERGED_BYTES).count().max(1));
            let merged = if let [only] = short {
                only.fixed()
            } else {
                Some(self.intern(&String::from_iter(short.iter().filter_map(Piece::fixed))))
            };
            kept.extend(merged.filter(|text| !text.is_empty()).map(Piece::Fixed));
            run = rest;
        }
    }

    /// Adds the pieces that `value` has as a string.
    fn add_pieces(&self, value: Value<'a>, pieces: &mut Vec<Piece<'a>>) {
        match value {
            Value::Text(text) => pieces.extend(text.pieces),
            Value::Number(number) => pieces.push(Piece::Fixed(self.intern(&number.to_string()))),
            Value::Outside(outside) if self.library().of_outside(outside) == Some(Does::Separator) => {
                pieces.push(Piece::Fixed("/"))
            }
            // An unknown function of a library may return the text that it was given.
            Value::Outside(outside) if let Some(given) = only_call(outside) => {
                let texts = given.all().flat_map(Value::options).filter_map(Value::text);
                let doubted =
                    |taint: &Taint<'a>| Taint { safety: taint.safety.and(Safety::UNREAD), ..*taint };
                pieces.push(Piece::Unknown);
                pieces.extend(
                    texts
                        .flat_map(Text::taints)
                        .take(2)
                        .map(|taint| Piece::Tainted(self.arena.alloc(doubted(taint)))),
                );
            }
            _ => {
                pieces.push(Piece::Unknown);
                pieces.extend(self.taints(value).into_iter().take(8).map(Piece::Tainted));
            }
        }
    }

    /// Puts `values` together as one string.
    pub(super) fn concatenated(&mut self, values: &[Value<'a>], at: Site<'a>) -> Value<'a> {
        let mut versions = vec![(Vec::new(), None)];
        for value in values {
            let value = self.only(*value, |choice| !choice.value.is_null());
            if let Value::Either(choices) = value {
                // If there are too many combinations, each version and each choice is still used once.
                let (known, all) = (versions.len(), versions.len() * choices.len());
                let count = if all <= MAX_VERSIONS { all } else { known.max(choices.len()) };
                let version = |index: usize| {
                    let choice: Choice<'a> =
                        choices[if count == all { index / known } else { index % choices.len() }];
                    let (mut pieces, case) = versions[index % known].clone();
                    self.add_pieces(choice.value, &mut pieces);
                    (pieces, if choice.is_configured() { choice.case } else { case })
                };
                versions = (0..count).map(version).collect();
            } else {
                versions.iter_mut().for_each(|(pieces, _)| self.add_pieces(value, pieces));
            }
            self.steps += versions.len();
            for (pieces, _) in versions.iter_mut().filter(|(pieces, _)| pieces.len() > 8 * MAX_PIECES) {
                *pieces = self.text(pieces, at).text().map_or(Vec::new(), |text| text.pieces.to_vec());
            }
        }
        match &versions[..] {
            [(pieces, _)] => self.text(pieces, at),
            _ => self.either(
                versions
                    .iter()
                    .map(|(pieces, case)| Choice { value: self.text(pieces, at), case: *case })
                    .collect(),
            ),
        }
    }

    /// Puts `values` together, and records `at` as the place where each taint was put into the string.
    pub(super) fn joined(&mut self, values: &[Value<'a>], at: Site<'a>) -> Value<'a> {
        // A text that is only made longer keeps the places of its taints.
        let is_built =
            |value: &Value<'a>| value.options().filter_map(Value::text).any(|text| text.pieces.len() > 1);
        let parts =
            values.iter().map(|value| if is_built(value) { *value } else { self.built_at(*value, at) });
        self.concatenated(&Vec::from_iter(parts), at)
    }

    /// Changes the taints of a text. Objects stay as they are.
    pub(crate) fn map_taints(
        &self,
        value: Value<'a>,
        change: &impl Fn(&Taint<'a>) -> Taint<'a>,
    ) -> Value<'a> {
        let has_taint = |value: Value<'a>| value.text().is_some_and(|text| text.taints().next().is_some());
        match value {
            Value::Text(text) if has_taint(value) => {
                let piece = |piece: &Piece<'a>| {
                    piece.taint().map_or(*piece, |taint| Piece::Tainted(self.arena.alloc(change(taint))))
                };
                let pieces = self.arena.alloc_slice_fill_iter(text.pieces.iter().map(piece));
                Value::Text(self.arena.alloc(Text { pieces, at: text.at }))
            }
            Value::Either(choices) if value.options().any(has_taint) => {
                let choice =
                    |choice: &Choice<'a>| Choice { value: self.map_taints(choice.value, change), ..*choice };
                Value::Either(self.arena.alloc_slice_fill_iter(choices.iter().map(choice)))
            }
            _ => value,
        }
    }

    pub(super) fn made_safe(&self, value: Value<'a>, safety: Safety) -> Value<'a> {
        self.map_taints(value, &|taint| Taint { safety: taint.safety.and(safety), ..*taint })
    }

    pub(super) fn built_at(&self, value: Value<'a>, at: Site<'a>) -> Value<'a> {
        self.map_taints(value, &|taint| Taint { built: Some(at), ..*taint })
    }

    /// Visits `value` and the values inside it, until `visit` returns true. Returns whether it did.
    pub(super) fn search(&self, value: Value<'a>, visit: &mut impl FnMut(Value<'a>) -> bool) -> bool {
        let mut left = MAX_VISITED;
        let is_found = self.search_within(value, &mut left, MAX_NESTING, visit);
        self.work.update(|work| work + (MAX_VISITED - left) / 2);
        is_found
    }

    fn search_within(
        &self,
        value: Value<'a>,
        left: &mut usize,
        depth: usize,
        visit: &mut impl FnMut(Value<'a>) -> bool,
    ) -> bool {
        value.options().any(|value| {
            *left = left.saturating_sub(1);
            let Value::Object(id) = value else { return visit(value) };
            let object = &self.objects[id];
            // What was made at the start holds nothing of this request's, unless it was put there since.
            let is_recent = !object.is_shared || object.has_taint;
            visit(value)
                || (is_recent
                    && depth > 0
                    && !object.is_process
                    && object
                        .values()
                        .take(*left)
                        .any(|inner| *left > 0 && self.search_within(inner, left, depth - 1, visit)))
        })
    }

    pub(crate) fn taints(&self, value: Value<'a>) -> Vec<&'a Taint<'a>> {
        let mut all = Vec::new();
        self.search(value, &mut |inner| {
            all.extend(inner.text().into_iter().flat_map(Text::taints));
            all.len() > 4 * MAX_PIECES
        });
        all
    }

    pub(crate) fn is_tainted(&self, value: Value<'a>) -> bool {
        self.search(value, &mut |inner| inner.text().is_some_and(|text| text.taints().next().is_some()))
    }
}

/// Returns the arguments if `outside` is the result of a module's function, and not that of an object's method.
fn only_call<'a>(outside: &'a Outside<'a>) -> Option<Args<'a>> {
    let is_of_module = !outside.root().is_empty() && outside.links().skip(1).all(|link| link.args.is_none());
    outside.args.filter(|_| {
        is_of_module && !name_words(outside.name).iter().any(|word| has_word(MAKES_NEW_TEXT, word))
    })
}
