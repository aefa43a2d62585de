//! Words a question about an action, for a client's prompt and for a terminal.

use mcpwarrant_document::text::listed;
use mcpwarrant_model::{Node, Redactor, Value};

use crate::action::Action;
use crate::environment::OpenQuestion;
use crate::message::quoted;
use crate::provenance::Conversation;
use crate::refusal::Refusal;
use crate::{Settings, arguments, digest, protected};

impl OpenQuestion {
    pub(crate) fn new(
        action: &Action<'_>,
        concerns: &[&Refusal],
        conversation: &dyn Conversation,
        redactor: &Redactor,
        settings: &Settings,
    ) -> Self {
        let mut causes = Vec::from_iter(concerns.iter().map(|concern| &*concern.cause));
        causes.dedup();
        let reason = causes.join("; and ");
        let arguments = match &action.tool {
            Some(call) => call.arguments.map(|all| arguments::for_prompt(all, redactor)).unwrap_or_default(),
            None => arguments::value_for_prompt("input", action.text, redactor),
        };
        // A target that holds a secret is not kept, so only this one call can be approved for it.
        let targets = concerns.iter().flat_map(|concern| &concern.targets);
        Self {
            conversation: conversation.name().unwrap_or_default().to_owned(),
            server: settings.name.clone(),
            name: redactor
                .clean(action.tool.as_ref().map_or(&action.name, |call| &call.entry.name))
                .to_string(),
            call: call_digest(action),
            reason: redactor.clean(&reason).to_string(),
            arguments,
            targets: targets.filter(|target| is_worth_keeping(target, redactor)).cloned().collect(),
            is_for_terminal: concerns.iter().any(|concern| concern.check == protected::CHECK),
        }
    }

    pub fn text(&self) -> String {
        let of_server = if self.server == crate::settings::BUILT_IN {
            String::new()
        } else {
            format!(" of `{}`", self.server)
        };
        format!("Allow `{}`{of_server}? mcpwarrant asks because {}.", self.name, self.reason)
    }

    /// Lists what an answer for longer than this call approves.
    pub fn targets_in_words(&self) -> String {
        // Such a target ends in the digest of a command.
        let (commands, others): (Vec<_>, Vec<_>) =
            self.targets.iter().partition(|target| target.contains(" #"));
        let words = [
            (!others.is_empty()).then(|| listed(&others, usize::MAX)),
            commands.first().map(|_| "this very call".to_owned()),
        ];
        Vec::from_iter(words.into_iter().flatten()).join(", and ")
    }

    /// Returns the text for a client's own prompt, which can only take a yes or a no.
    #[cfg(feature = "proxy")]
    pub(crate) fn text_for_client(&self, id: Option<&str>) -> String {
        let lasts = (!self.targets.is_empty())
            .then(|| format!(" A yes approves {} for this conversation.", self.targets_in_words()));
        let terminal = id.map(|id| {
            format!(" For other answers, the user can run `mcpwarrant guard approve {id}` in a terminal.")
        });
        format!(
            "mcpwarrant asks because {}.{}{}",
            self.reason,
            lasts.unwrap_or_default(),
            terminal.unwrap_or_default()
        )
    }

    /// Returns the refusal for a client that cannot ask. `id` is the one under which the question was stored, if it was.
    pub(crate) fn refusal(&self, first: &Refusal, id: Option<&str>) -> Refusal {
        let cause = format!("{}. That needs the user's approval", self.reason);
        let next = id.map_or(first.next.clone(), |id| {
            format!("Ask the user to run `mcpwarrant guard approve {id}` in a terminal of their own, and then repeat the call unchanged")
        });
        Refusal { targets: self.targets.clone(), ..Refusal::new(first.check, cause, next) }
    }
}

pub(crate) fn is_worth_keeping(target: &str, redactor: &Redactor) -> bool {
    const MAX_TARGET_BYTES: usize = 300;
    target.len() <= MAX_TARGET_BYTES && *redactor.clean(target) == *target
}

/// Returns a digest of the action's arguments that does not depend on their order or spacing.
pub(crate) fn call_digest(action: &Action<'_>) -> String {
    let arguments = action.tool.as_ref().map(|call| call.arguments.map_or("{}".to_owned(), canonical));
    digest(arguments.unwrap_or_else(|| format!("{}\0{}", action.folder.display(), action.text)).as_bytes())
}

pub(crate) fn canonical(node: &Node) -> String {
    let mut members = Vec::from_iter(
        node.members().iter().map(|member| format!("{}:{}", quoted(&member.key), canonical(&member.value))),
    );
    members.sort();
    match &node.value {
        Value::Object(_) => format!("{{{}}}", members.join(",")),
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(canonical)).join(",")),
        Value::String(text) => quoted(text),
        _ => node.as_text().unwrap_or("null").to_owned(),
    }
}
