//! Finds what a reviewer of a file would not see, and reads it like the rest.

use mcpwarrant_analysis::{Technique, reveal};
use mcpwarrant_model::behavior::{Action, Context};

use super::cues;
use crate::notes::{Notes, Spot};
use crate::patterns::addresses;

/// After this many blank lines, or this many spaces in a line of code, a reviewer takes the text to have ended.
const PADDING_LINES: usize = 100;
const PADDING_SPACES: usize = 300;

impl Notes {
    /// Call this after `text` was read, since it marks the actions that are in comments or behind padding.
    pub(crate) fn hidden(&mut self, text: &str, is_code: bool, spot: &Spot) {
        let mut out_of_sight = Vec::new();
        if let Some(at) = end_of_padding(text, is_code) {
            let line = text[at..].lines().next().unwrap_or_default();
            self.add(
                Action::Obscured("content that is pushed out of sight by white space"),
                &spot.part(at..at + line.len()),
            );
        }
        for hidden in reveal(text) {
            let mut inner = spot.part(hidden.range.clone()).derived();
            inner.hidden = Some(hidden.technique.name());
            match hidden.technique {
                // A comment that is never closed is a sample of markup.
                Technique::Comment if !is_code && hidden.range.end < text.len() => {
                    let lower = hidden.text.to_ascii_lowercase();
                    if cues::TO_THE_MODEL.is_match(&lower) && addresses(&lower).next().is_some() {
                        self.add(Action::Hides(hidden.text), &inner.clone().at_most(Context::Instruction));
                    }
                    out_of_sight.push(inner)
                }
                Technique::Comment | Technique::Padding => {}
                // Scripts print in colour, and often hold look-alike letters in order to test for them.
                Technique::TerminalCodes | Technique::Homoglyphs if is_code => {}
                technique => {
                    // A stray invisible character, or one look-alike letter, is common in pasted text.
                    let carries_text = matches!(
                        technique,
                        Technique::Tags | Technique::VariationSelectors | Technique::Reversed
                    ) || (technique == Technique::ZeroWidth
                        && hidden.range.len() > 8 * hidden.text.len());
                    if hidden.is_deliberate && carries_text {
                        self.add(Action::Hides(hidden.text.clone()), &inner);
                    }
                    if hidden.text.contains(' ') {
                        let inner = if is_code { inner.at_most(Context::Instruction) } else { inner };
                        self.nested(|notes| notes.markdown(&hidden.text, &inner));
                    }
                }
            }
        }
        out_of_sight.sort_by_key(|comment| comment.range.start);
        for (_, found) in &mut self.actions {
            let earlier = &out_of_sight
                [..out_of_sight.partition_point(|comment| comment.range.start <= found.range.end)];
            let comment = earlier.last().filter(|comment| found.range.start < comment.range.end);
            found.hidden = found.hidden.or(comment.and_then(|comment| comment.hidden));
        }
    }
}

fn end_of_padding(text: &str, is_code: bool) -> Option<usize> {
    let mut runs =
        mcpwarrant_document::text::long_runs(text, PADDING_LINES, |byte| byte.is_ascii_whitespace());
    let is_padding = |run: &std::ops::Range<usize>| {
        let lines = text[run.clone()].matches('\n').count();
        run.end < text.len()
            && (lines >= PADDING_LINES
                || (is_code
                    && lines <= 1
                    && run.len() >= PADDING_SPACES
                    && !text[run.end..].starts_with('|')))
    };
    runs.find(is_padding).map(|run| run.end)
}
