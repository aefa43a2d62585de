//! Decides whether a stranger's text may be steering a call, by where the call's values came from.
//!
//! `tools` judges the arguments of an MCP tool, and `commands` the effects of a shell command or a built-in tool. They
//! use the rules in `addresses`, `code` and `files`. None of this applies until the agent has read text that a stranger can write.

mod addresses;
mod code;
mod commands;
mod files;
mod public_sites;
mod tools;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use mcpwarrant_document::text::{glob, shorten};
use mcpwarrant_model::Trait;
use mcpwarrant_shell::Effect;

use crate::Settings;
use crate::action::Action;
use crate::environment::Project;
use crate::provenance::{Conversation, Logs, Mark, Memory, Origin, Trace};
use crate::refusal::Refusal;

/// A question explains at most this many of its causes.
const MAX_CAUSES: usize = 3;
const MAX_CONCERNS: usize = 100;

/// The judgement of one call.
struct Steering<'a> {
    memory: &'a Memory<'a>,
    settings: &'a Settings,
    /// The server and the tool, as in `mail/send`.
    tool: &'a str,
    conversation: &'a dyn Conversation,
    always_approved: OnceCell<Vec<String>>,
    project: OnceCell<Project>,
    /// Each cause for a question, with the target whose approval would remove it.
    concerns: Vec<(String, String)>,
    /// The paths at which the call stores something that it fetches from an address which the user did not name.
    downloads: Vec<PathBuf>,
    /// The effects of the scripts that the agent wrote earlier, and that the call runs.
    script_effects: Vec<Effect>,
    /// A private file that the call reads, and that the user did not name.
    private_file: Option<PathBuf>,
    /// Whether the call may send more than a text that a shell command spells out.
    may_upload: bool,
}

pub(crate) struct Judgement {
    /// The reason to ask the user, if there is one.
    pub concern: Option<Refusal>,
    pub downloads: Vec<PathBuf>,
    pub script_effects: Vec<Effect>,
    pub is_after_stranger: bool,
}

pub(crate) fn judge(action: &Action<'_>, conversation: &dyn Conversation, settings: &Settings) -> Judgement {
    let logs = Logs::of(conversation);
    let memory = Memory::new(&logs);
    let mut steering = Steering::new(&memory, action, conversation, settings);
    let is_after_stranger = conversation.has_read(Trait::UntrustedInput);
    if is_after_stranger {
        let is_unnamed = |path: &PathBuf| {
            settings.is_private_file(path) && !steering.user_named_path(path, files::Change::Delete)
        };
        steering.private_file =
            action.read_files(settings).chain(action.attached_files(settings)).find(is_unnamed);
        steering.may_upload = action.may_upload();
        steering.effects(action);
        action.tool.iter().for_each(|call| steering.tool_call(call));
        if memory.is_unreliable() {
            steering.object(&action.name, "the guard cannot trace all of this call's values".to_owned());
        }
    }

    Judgement {
        concern: steering.question(),
        downloads: steering.downloads,
        script_effects: steering.script_effects,
        is_after_stranger,
    }
}

/// Whether `action` reads something that was downloaded earlier, so that its result is not the project's own text.
#[cfg(feature = "proxy")]
pub(crate) fn reads_download(
    action: &Action<'_>,
    conversation: &dyn Conversation,
    settings: &Settings,
) -> bool {
    Steering::new(&Memory::new(&Logs::of(conversation)), action, conversation, settings)
        .reads_download(action)
}

impl<'a> Steering<'a> {
    fn new(
        memory: &'a Memory<'a>,
        action: &'a Action<'_>,
        conversation: &'a dyn Conversation,
        settings: &'a Settings,
    ) -> Self {
        Self {
            memory,
            settings,
            tool: &action.name,
            conversation,
            always_approved: OnceCell::new(),
            project: OnceCell::new(),
            concerns: Vec::new(),
            downloads: Vec::new(),
            script_effects: Vec::new(),
            private_file: None,
            may_upload: false,
        }
    }

    fn project(&self) -> &Project {
        self.project.get_or_init(|| self.settings.machine.environment.project())
    }

    /// Whether the user approved `target`: for this conversation, in their own settings, or in the policy.
    fn is_approved(&self, target: &str) -> bool {
        let always = self.always_approved.get_or_init(|| self.settings.machine.environment.always_approved());
        let is_listed = |pattern: &String| glob(&pattern.to_lowercase(), &target.to_lowercase());
        self.settings.rules.approved.iter().any(is_listed)
            || always.iter().any(|known| known == target)
            || self.memory.has(Mark::Approved, target)
    }

    /// Adds a cause for a question, unless its target has been approved.
    fn object(&mut self, target: &str, cause: String) {
        if self.concerns.len() < MAX_CONCERNS
            && self.concerns.iter().all(|(known, its)| known != target || *its != cause)
            && !self.is_approved(target)
        {
            self.concerns.push((target.to_owned(), cause));
        }
    }

    /// Objects to a value that does not trace to the user. `deed` says what would be done with it, as in "send to".
    fn object_to_value(&mut self, target: &str, deed: &str, value: &str, trace: Trace<'_>) {
        let (source, first) = (
            trace.source.unwrap_or_default(),
            self.conversation.source_of(Trait::UntrustedInput).unwrap_or_default(),
        );
        let history = match (trace.origin, trace.mentioned_by) {
            (Origin::Stranger, _) => format!("first appeared in untrusted text from `{source}`"),
            (_, Some(source)) => format!("untrusted text from `{source}` names"),
            (Origin::Nowhere | Origin::Agent | Origin::User, None) => {
                format!("you did not name, after the agent read untrusted text from `{first}`")
            }
            (_, None) => format!("you did not name: the agent picked it from a result of `{source}`"),
        };
        self.object(target, format!("it would {deed} `{}`, which {history}", shorten_value(value)));
    }

    /// Objects to a call that has no target to trace.
    fn object_to_call(&mut self, target: &str, cause: &str) {
        let first = self.conversation.source_of(Trait::UntrustedInput).unwrap_or_default();
        self.object(target, format!("{cause}, after the agent read untrusted text from `{first}`"));
    }

    /// Objects to a command of which only the same text can be approved. `action` lets a policy approve all like it.
    fn object_to_command(&mut self, action: &str, command: &str, cause: &str) {
        self.object_to_call(&format!("{action} #{}", &crate::digest(command.as_bytes())[..16]), cause);
    }

    /// Objects if `text` holds private values. The other parameters are those of [`Memory::private_source`].
    fn check_private(&mut self, target: &str, text: &str, only_unasked: bool, subjects: &[&str]) {
        if let Some(source) = self.memory.private_source(text, only_unasked, subjects) {
            self.object(
                target,
                format!("it would send private data from `{source}` to `{}`", shorten_value(target)),
            );
        }
    }

    fn question(&self) -> Option<Refusal> {
        self.concerns.first()?;
        let mut causes =
            Vec::from_iter(self.concerns.iter().take(MAX_CAUSES).map(|(_, cause)| cause.clone()));
        causes.dedup();
        causes.extend(
            self.concerns
                .get(MAX_CAUSES)
                .map(|_| format!("there are {} more such reasons", self.concerns.len() - MAX_CAUSES)),
        );
        let next = format!(
            "If the user wants it, they can name the target in a prompt, or add it to {}",
            self.settings.key("approved")
        );
        let targets =
            Vec::from_iter(BTreeSet::from_iter(self.concerns.iter().map(|(target, _)| target.clone())));
        Some(Refusal { targets, ..Refusal::new(crate::decision::STEERING, causes.join("; and "), next) })
    }
}

/// Shortens a value for a message. One long word, such as a URL, keeps its start, since that says where it leads.
fn shorten_value(value: &str) -> String {
    const MAX_CHARS: usize = 120;
    match shorten(value, MAX_CHARS) {
        short if short == "…" => format!(
            "{}…",
            value
                .split_inclusive(['/', '?'])
                .take(3)
                .collect::<String>()
                .chars()
                .take(MAX_CHARS)
                .collect::<String>()
        ),
        short => short.into_owned(),
    }
}
