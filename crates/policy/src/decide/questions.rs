//! Picks the questions that are still open for a server.

use mcpwarrant_model::probe::Topic;

use super::ReviewInput;
use crate::file::questions::{QUESTIONS, When};

/// Returns the answers so far, the open questions for the vendor, and the open questions for the owner.
pub(super) fn sorted(input: &ReviewInput<'_>) -> [Vec<(&'static str, String)>; 3] {
    let writes = !input.write_tools().is_empty();
    let mut lists = [(); 3].map(|()| Vec::new());
    for (key, is_for_vendor, when, question) in QUESTIONS {
        let applies = match when {
            When::Hosted => input.is_remote(),
            When::Protected => input.is_remote() && input.has_credential(),
            When::HasCredential => input.has_credential(),
            When::WritesElsewhere => writes && input.has_vendor(),
            When::HasPower => writes || input.has_credential(),
        };
        let was_seen = [("rate-limit", Topic::RateLimits), ("errors", Topic::StructuredErrors)]
            .iter()
            .any(|(own, topic)| *own == key && input.observed(*topic) == Some(true));
        match input.answers.to(key) {
            Some(answer) => lists[0].push((key, answer)),
            None if applies && !was_seen => {
                lists[if is_for_vendor { 1 } else { 2 }].push((key, question.to_owned()))
            }
            None => {}
        }
    }
    lists
}
