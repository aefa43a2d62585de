//! Shows the lines that a rewrite would change, with secrets masked, and asks whether to go ahead.
//! Other lines are never shown, because they may hold a secret that was not recognised.

use mcpwarrant_model::Redactor;
use mcpwarrant_model::report::{Hunk, Preview};
use mcpwarrant_report::text;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::Rewrite;
use crate::facts::Facts;
use crate::paths::Paths;
use crate::terminal;

/// A file's path, its old text and its new text.
type FileChange<'a> = (&'a std::path::Path, &'a str, &'a str);

/// How the user wants changes to be shown and confirmed.
#[derive(Clone, Copy)]
pub(crate) struct Confirmation {
    pub is_dry_run: bool,
    pub asks: bool,
    /// If stdout is meant for a program, the changes are shown on stderr instead.
    pub uses_stdout: bool,
}

impl Confirmation {
    /// Shows `rewrites`, the changes to `other_files` and `notes`, and returns whether to save the changes.
    pub(crate) fn approves<C>(
        self,
        rewrites: &[Rewrite<C>],
        other_files: &[FileChange<'_>],
        notes: &[String],
        facts: &Facts<'_>,
    ) -> bool {
        let configs = rewrites
            .iter()
            .map(|rewrite| (&*rewrite.path, &*facts.setup.source(rewrite.source).text, &*rewrite.text));
        let preview = preview(&Vec::from_iter(configs.chain(other_files.iter().copied())), notes, facts);
        let shown = match self.uses_stdout {
            true => text::preview(&preview, &mut anstream::stdout()),
            false => text::preview(&preview, &mut anstream::stderr()),
        };
        let must_ask = self.asks && terminal::can_ask() && !preview.hunks.is_empty();
        shown.is_ok() && !self.is_dry_run && (!must_ask || terminal::confirm(&[], "Make these changes?"))
    }
}

fn preview(changes: &[FileChange<'_>], notes: &[String], facts: &Facts<'_>) -> Preview {
    let setup = &facts.setup;
    let redactor = Redactor::new(&setup.secrets);
    let paths = Paths::new(facts, &redactor);
    let mut hunks = Vec::new();
    for (path, old, new) in changes {
        let texts = [old, new].map(|text| redactor.mask(text));
        let [old, new] = texts.each_ref().map(|text| pieces(text));
        let [old_texts, new_texts] =
            [&old, &new].map(|all| Vec::from_iter(all.iter().map(|(_, text)| *text)));
        let shown = |pieces: &[(usize, &str)]| pieces.iter().map(|(_, text)| redactor.clean(text)).collect();
        let steps = capture_diff_slices(Algorithm::Patience, &old_texts, &new_texts);
        for step in steps.iter().filter(|step| step.tag() != DiffTag::Equal) {
            hunks.push(Hunk {
                file: paths.of(path),
                line: old.get(step.old_range().start).or(old.last()).map_or(1, |(line, _)| *line),
                old: shown(&old[step.old_range()]),
                new: shown(&new[step.new_range()]),
            });
        }
    }
    Preview { hunks, notes: notes.iter().map(|note| redactor.clean(note)).collect() }
}

/// Returns each line with its number. A long line, as in a minified file, is split after each comma.
fn pieces(text: &str) -> Vec<(usize, &str)> {
    const MAX_LINE_LENGTH: usize = 160;
    let lines = text.lines().map(str::trim).zip(1..);
    lines
        .flat_map(|(line, number)| {
            line.split_inclusive(move |c| c == ',' && line.len() > MAX_LINE_LENGTH)
                .map(move |piece| (number, piece))
        })
        .collect()
}
