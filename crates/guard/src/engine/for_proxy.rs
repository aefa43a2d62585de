//! Adds the methods of [`Guard`] that only the proxy needs.

use mcpwarrant_model::Part;

use super::{Guard, Message, Step, redactors};
use crate::locked;
use crate::message::Parsed;
use crate::refusal::Refusal;

impl Guard {
    /// Whether a request waits for a listing, and so may still go to the server.
    pub(crate) fn has_held_requests(&self) -> bool {
        !self.held.is_empty()
    }

    /// Whether the server still owes the client an answer. A subscription never ends, so it does not count.
    pub(crate) fn awaits_answers(&self) -> bool {
        self.awaited.values().any(|awaited| awaited.id.is_some() && awaited.method != "subscriptions/listen")
    }

    /// Takes the user's prompt from the program that embeds us. If it cannot be kept, the guard only asks more.
    pub(crate) fn user_said(&self, prompt: &str) -> Vec<Step> {
        let _ =
            crate::provenance::intake::user_said(&*self.settings.machine.environment.conversation(), prompt);
        Vec::new()
    }

    /// Masks these login tokens from now on.
    pub(crate) fn add_secrets(&self, tokens: &[String]) {
        let shared = &mut *locked(&self.shared);
        shared.tokens.extend_from_slice(tokens);
        (shared.redactor, shared.credentials) = redactors(&self.settings, &shared.tokens);
    }

    /// Marks every list as out of date, because the server may have restarted.
    pub(crate) fn session_renewed(&self) {
        let catalog = &mut locked(&self.shared).catalog;
        Part::ALL.into_iter().for_each(|part| catalog.list(part).seen = None);
    }

    /// Logs what the server's sandbox has refused since the last tick.
    pub(crate) fn log_last_refusals(&mut self) -> Vec<Step> {
        self.look_at_sandbox(true);
        self.take_steps()
    }

    pub(crate) fn fail_one(&mut self, key: &str, refusal: &Refusal) -> Vec<Step> {
        self.fail(key, refusal);
        self.take_steps()
    }

    /// Cancels a request whose HTTP response the client has closed, as the modern protocol requires.
    pub(crate) fn abandon(&mut self, key: &str) -> Vec<Step> {
        self.cancel_at_server(key);
        self.forget(key);
        self.take_steps()
    }

    /// Returns the error that replaces an answer which must not be sent after all.
    pub(crate) fn withheld(&self, answer: Message, refusal: &Refusal) -> Message {
        let id = Parsed::new(answer.text).ok().and_then(|answer| answer.id());
        let text =
            refusal.as_error(id.as_ref().map_or("null", |id| &id.json), &refusal.words(&self.settings.name));
        Message { text, code: Some(refusal.code()), ..answer }
    }
}
