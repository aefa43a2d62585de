//! Follows changes to the policy and the lockfile while a session runs.

use std::sync::Arc;

use mcpwarrant_document::text::listed;
use mcpwarrant_model::Part;
use serde_json::json;

use super::Guard;
use crate::record::Subject;
use crate::refusal::Refusal;
use crate::settings::NewRules;
use crate::{Settings, Verdict, locked};

impl Guard {
    /// Takes the current rules, and tells the client that its tools may have changed with them.
    pub(super) fn follow_rules(&mut self) {
        let mut note = None;
        if let Some(files) = &self.settings.machine.rule_files {
            files.if_changed(&mut |change| {
                let waiting = change.as_ref().map(|new| self.take_rules(new));
                note = Some(match waiting.as_deref() {
                    Err(why) => format!("the earlier rules stay, because {why}"),
                    Ok([]) => "the policy or the lockfile has changed, and now applies".to_owned(),
                    Ok(parts) => format!(
                        "a looser change to {} waits for `mcpwarrant guard confirm`",
                        listed(parts, 8)
                    ),
                });
                waiting.unwrap_or_default()
            });
        }
        if let Some(note) = note {
            self.log(Verdict::Noted, Subject::default(), Some(&Refusal::note("rules-changed", note)));
        }
        let (current, has_tools) = {
            let shared = &mut *locked(&self.shared);
            (shared.settings.clone(), !shared.catalog.list(Part::Tool).entries.is_empty())
        };
        let earlier = std::mem::replace(&mut self.settings, current);
        if has_tools && self.revision.is_some() && !self.settings.offers_same_tools_as(&earlier) {
            self.notify(
                json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}).to_string(),
                None,
            );
        }
    }

    /// Gives `new` to all sessions with the server, and returns the parts that wait for a confirmation.
    fn take_rules(&self, new: &NewRules<'_>) -> Vec<&'static str> {
        let shared = &mut *locked(&self.shared);
        let mut current = Settings::clone(&shared.settings);
        current.machine.first_seen = shared.catalog.first_seen().clone();
        let (next, waiting) = current.updated(new);
        shared.catalog.follow(&next);
        shared.settings = Arc::new(next);
        waiting
    }
}
