//! The lines that a rewrite changes, masked. No other line is shown, since it may hold a secret that was not recognised.

use mcpwarrant_model::report::{Hunk, Preview};
use mcpwarrant_model::{Redactor, SafeText};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::Rewrite;
use crate::facts::Facts;
use crate::paths::Paths;

pub(crate) fn of<C>(rewrites: &[Rewrite<C>], notes: &[String], facts: &Facts<'_>) -> Preview {
    let Facts { setup, host, .. } = facts;
    let redactor = Redactor::new(&setup.secrets);
    let paths = Paths::new(setup, host, &redactor);
    let mut hunks = Vec::new();
    for rewrite in rewrites {
        let texts = [&setup.source(rewrite.source).text, &rewrite.text].map(|text| redactor.mask(text));
        let [old, new] = texts.each_ref().map(|text| pieces(text));
        let bare = |pieces: &[(usize, &'_ str)]| {
            pieces.iter().map(|(_, text)| (*text).to_owned()).collect::<Vec<_>>()
        };
        let shown = |pieces: &[(usize, &str)]| {
            pieces.iter().map(|(_, text)| redactor.clean(text)).collect::<Vec<SafeText>>()
        };
        for step in capture_diff_slices(Algorithm::Patience, &bare(&old), &bare(&new))
            .iter()
            .filter(|step| step.tag() != DiffTag::Equal)
        {
            hunks.push(Hunk {
                file: paths.of(&rewrite.path),
                line: old.get(step.old_range().start).or(old.last()).map_or(1, |(line, _)| *line),
                old: shown(&old[step.old_range()]),
                new: shown(&new[step.new_range()]),
            });
        }
    }
    Preview { hunks, notes: notes.iter().map(|note| redactor.clean(note)).collect() }
}

/// Each line with its number. A long one, as in a minified file, is cut after each comma.
fn pieces(text: &str) -> Vec<(usize, &str)> {
    const LONGEST: usize = 160;
    let lines = text.lines().map(str::trim).zip(1..);
    lines
        .flat_map(|(line, number)| {
            line.split_inclusive(move |c| c == ',' && line.len() > LONGEST).map(move |piece| (number, piece))
        })
        .collect()
}
