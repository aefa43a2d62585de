//! Parses and writes the text of the lockfile.

use mcpwarrant_document::limits;
use mcpwarrant_document::text::{is_invisible, shorten};
use serde::Deserialize;

use super::{Lockfile, PARTS, canonical};
use crate::Fault;

pub(super) const VERSION: u64 = 3;
pub(super) const VERSION_WITH_VALUES: u64 = 2;

impl Lockfile {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Header {
            lockfile_version: std::num::NonZeroU64,
        }
        let damaged = |error: serde_json::Error| {
            let (whole, line) = (error.to_string(), error.line().max(1));
            let is_conflict = text.lines().nth(line - 1).is_some_and(|line| line.starts_with("<<<<<<<"));
            let cause = whole.rsplit_once(" at line ").map_or(&*whole, |(cause, _)| cause);
            let cause = if is_conflict { "it has a merge conflict" } else { &shorten(cause, 200) };
            Fault { line, message: format!("the lockfile is damaged: {cause}") }
        };
        limits::check_json(text).map_err(|why| Fault::at(text, 0, format!("the lockfile is {why}")))?;
        let version = serde_json::from_str::<Header>(text).map_err(damaged)?.lockfile_version.get();
        if version > VERSION {
            return Err(Fault::too_new(text, "\"lockfile_version\"", version, VERSION));
        }
        let mut lockfile: Self = serde_json::from_str(text).map_err(damaged)?;
        lockfile
            .extensions
            .iter_mut()
            .for_each(|pins| pins.sort_by(|left, right| left.file.cmp(&right.file)));
        lockfile.check_digests(text)?;
        Ok(lockfile)
    }

    /// A reviewer reads the definition and a guard trusts the digest, so the two must agree.
    fn check_digests(&self, text: &str) -> Result<(), Fault> {
        let mut before = Vec::new();
        for pin in &self.servers {
            for (part, pinned) in
                PARTS.into_iter().flat_map(|part| pin.part(part).iter().map(move |one| (part, one)))
            {
                if canonical::digest(&pinned.definition) != pinned.digest {
                    let repeats = before.iter().filter(|digest| **digest == &pinned.digest).count();
                    let quoted = format!("\"{}\"", pinned.digest);
                    let offset = text.match_indices(&quoted).nth(repeats).map_or(0, |(at, _)| at);
                    let what = format!("{} of `{}`", part.label(&pinned.name), pin.name);
                    let message = format!("the lockfile is damaged: {what} does not match its digest");
                    return Err(Fault::at(text, offset, message));
                }
                before.push(&pinned.digest);
            }
        }
        Ok(())
    }

    /// Writes indented JSON with invisible characters escaped, so that a pull request shows each change.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for c in serde_json::to_string_pretty(self).unwrap_or_default().chars().chain(['\n']) {
            if c != '\n' && is_invisible(c) {
                text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
            } else {
                text.push(c);
            }
        }
        text
    }

    /// Returns the text to store. It fails if the text is too large to parse again, which would block every later run.
    pub fn to_readable_text(&self) -> Result<String, String> {
        let text = self.to_text();
        if text.len() > limits::BYTES || Self::parse(&text).is_err() {
            return Err(format!(
                "past the limit of {}, of {} values or of {} levels",
                limits::BYTES_NAME,
                limits::VALUES,
                limits::NESTING
            ));
        }
        Ok(text)
    }
}
