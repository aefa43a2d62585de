//! Runs every check on one action, and records an action that goes ahead. The proxy and the hook both decide here.

use mcpwarrant_model::guard::Treatment;
use mcpwarrant_model::{Class, Redactor, Trait};
use mcpwarrant_shell::Effect;

use crate::action::{Action, ToolCall};
use crate::provenance::{Conversation, Mark, Note, Source, intake};
use crate::refusal::Refusal;
use crate::steering::{self, Judgement};
use crate::{Settings, arguments, outgoing, protected};

/// The check that a result's text has not steered a call.
pub(crate) const STEERING: &str = "trifecta";

pub(crate) struct Decision {
    /// What the checks found, each with what the policy does about it.
    pub objections: Vec<(Treatment, Refusal)>,
    judgement: Judgement,
}

/// What the user says to a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    No,
    ThisCall,
    /// The call's targets need no further question in this conversation.
    Conversation,
    /// The call's targets never need a question again.
    Always,
}

impl Decision {
    /// `credentials` finds the user's known secrets.
    pub(crate) fn new(
        action: &Action<'_>,
        conversation: &dyn Conversation,
        credentials: &Redactor,
        settings: &Settings,
    ) -> Self {
        let mut judgement = steering::judge(action, conversation, settings);
        let mut objections =
            Vec::from_iter(protected::objection(action, &judgement.script_effects, settings));
        match &action.tool {
            Some(call) => objections.extend(of_tool_call(call, credentials, settings)),
            None => objections.extend(of_built_in(action, credentials, settings)),
        }
        if judgement.concern.is_some()
            && !settings.is_monitoring
            && settings.rules.trifecta != Some(Treatment::Allow)
        {
            // If this cannot be stored, nothing else can, and every call is refused.
            let _ = intake::mark(conversation, Mark::Stopped, &[""]);
        }
        objections.extend(
            judgement.concern.take().map(|why| (settings.rules.trifecta.unwrap_or(Treatment::Ask), why)),
        );
        Self { objections, judgement }
    }

    pub(crate) fn with(&self, wanted: Treatment) -> impl Iterator<Item = &Refusal> {
        self.objections.iter().filter(move |(treatment, _)| *treatment == wanted).map(|(_, why)| why)
    }

    /// Records that the action goes ahead, and returns the note to which its result will be added.
    pub(crate) fn record(
        &self,
        action: &Action<'_>,
        conversation: &dyn Conversation,
        settings: &Settings,
    ) -> Result<Note, String> {
        let source =
            Source { is_after_stranger: self.judgement.is_after_stranger, ..action.source(settings) };
        let downloads = self.judgement.downloads.iter().map(|path| path.to_string_lossy());
        intake::mark(conversation, Mark::Downloaded, &Vec::from_iter(downloads))?;
        let written = action.effects.iter().filter_map(|effect| {
            if let Effect::Writes(path) = effect { Some(action.resolve(path, settings)) } else { None }
        });
        let (edited, created): (Vec<_>, Vec<_>) =
            written.partition(|path| settings.machine.environment.exists(path));
        for (mark, paths) in [(Mark::Edited, edited), (Mark::Created, created)] {
            intake::mark(
                conversation,
                mark,
                &Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())),
            )?;
        }
        intake::mark(conversation, Mark::Visited, &action.visited_sites())?;
        let Source { name, is_private, is_from_others, is_write, is_after_stranger, .. } = source.clone();
        let note = Note::of_call(conversation, source, &action.given_values())?;
        // This is recorded before the call, because a hook may never see an error that the model reads.
        if is_from_others && !is_after_stranger && !(is_write && action.tool.is_none()) {
            conversation.record_read(Trait::UntrustedInput, &name)?;
        }
        if is_private {
            conversation.record_read(Trait::PrivateData, &name)?;
        }
        Ok(note)
    }
}

/// Starts the note of a result that arrives apart from its call, as it does for a hook.
#[cfg(feature = "proxy")]
pub(crate) fn note_for_result(
    action: &Action<'_>,
    conversation: &dyn Conversation,
    settings: &Settings,
) -> Result<Note, String> {
    let mut source = action.source(settings);
    source.is_local = source.is_local && !steering::reads_download(action, conversation, settings);
    source.is_after_stranger = conversation.has_read(Trait::UntrustedInput);
    Note::of_call(conversation, source, &action.given_values())
}

/// Keeps the part of `answer` that lasts for the conversation.
pub(crate) fn keep_for_conversation(
    answer: Answer,
    targets: &[String],
    conversation: &dyn Conversation,
) -> Result<(), String> {
    // Reading a page again tells its site nothing new.
    let lasts = |target: &&String| answer != Answer::ThisCall || target.starts_with("GET ");
    if answer == Answer::No {
        return Ok(());
    }
    intake::mark(conversation, Mark::Approved, &Vec::from_iter(targets.iter().filter(lasts)))?;
    intake::mark(conversation, Mark::Resumed, &[""])
}

fn of_tool_call(
    call: &ToolCall<'_>,
    credentials: &Redactor,
    settings: &Settings,
) -> Vec<(Treatment, Refusal)> {
    let (entry, arguments) = (call.entry, call.arguments);
    let asked = |key| {
        let cause = format!("the policy requires approval for each call of this {} tool", entry.class.name());
        Refusal::new("ask", cause, format!("Change {}", settings.key(key)))
    };
    let secret =
        |all| outgoing::secret(all, credentials, outgoing::writes_local_file(entry, all, settings), settings);
    let has_lists = entry.is_held_to_lists && arguments::has_allow_list(settings);
    let all = [
        (Treatment::Deny, arguments.and_then(outgoing::mask)),
        (Treatment::Deny, has_lists.then(|| arguments::check_allow_lists(call.values(), settings)).flatten()),
        (settings.rules.secrets.unwrap_or(Treatment::Deny), arguments.and_then(secret)),
        (Treatment::Ask, entry.asks.map(asked)),
        (Treatment::Ask, (entry.class >= Class::Write).then(|| outgoing::warning(call.written)).flatten()),
    ];
    all.into_iter().filter_map(|(treatment, refusal)| Some((treatment, refusal?))).collect()
}

/// A client's own tool belongs to no server, so the policy's lists do not limit it. A secret must still not leave.
fn of_built_in(
    action: &Action<'_>,
    credentials: &Redactor,
    settings: &Settings,
) -> Option<(Treatment, Refusal)> {
    let addresses = action.effects.iter().filter_map(|effect| match effect {
        Effect::Fetches(address) => Some(&*address.text),
        Effect::Posts { .. } => Some(action.text),
        _ => None,
    });
    let refusal =
        addresses.into_iter().find_map(|text| outgoing::secret_in_text(text, credentials, settings))?;
    Some((settings.rules.secrets.unwrap_or(Treatment::Deny), refusal))
}
