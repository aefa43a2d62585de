//! Puts the guard's decisions behind a client's own hooks, which see the user's prompt and every tool.
//!
//! `event` reads an event and writes the answer. `built_in` and `connector` say what a call would do, and
//! `call` decides on it.

mod built_in;
mod call;
mod connector;
mod event;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use built_in::BuiltIn;
use call::HookCall;
use event::Moment;
pub use event::{Dialect, Event, Reply};
use mcpwarrant_model::Trait;
use mcpwarrant_policy::Policy;

use crate::action::Action;
use crate::disk::{Machine, NewRules, OnDisk, StoredConversation, Surroundings};
use crate::provenance::{Conversation, Logs, Mark, Memory, Note, Source, intake};
use crate::proxy::Recorder;
use crate::settings::BUILT_IN;
use crate::{Settings, question};

/// Claude Code reports a background task's result, and another agent's message, as a prompt with one of these in it.
const RELAYED_TAGS: [&str; 4] =
    ["<task-notification", "<teammate-message", "<cross-session-message", "<channel "];
/// A start for one of these reasons continues an earlier conversation.
const CONTINUING_STARTS: [&str; 3] = ["resume", "compact", "fork"];

/// One run of the hook.
pub struct Hook<'a> {
    event: &'a Event,
    around: Surroundings,
    conversation: StoredConversation,
    /// Whether a conversation starts with this event. Some clients report nothing before the first prompt.
    is_start: bool,
}

/// What a hook needs to judge a call.
pub struct Rules {
    /// The policy that the user last confirmed.
    pub policy: Policy,
    /// The policy as it is now, if that is looser.
    pub unconfirmed: Option<Policy>,
    pub policy_folder: PathBuf,
    pub home: Option<PathBuf>,
    pub is_monitoring: bool,
    pub logs_arguments: bool,
    /// The client in whose file the hook was set up.
    pub registered_for: String,
}

impl<'a> Hook<'a> {
    /// Finds the event's conversation, and has the agent's proxies follow it.
    pub fn enter(event: &'a Event, mut around: Surroundings) -> Result<Self, String> {
        let (state, agent, reason) = (&around.state, &around.agent, event.start_reason());
        let named = event.session().map(|session| state.conversation_of_session(agent, session));
        let conversation = named.filter(|named| named.exists() || !event.is_from_subagent());
        let conversation = conversation.unwrap_or_else(|| state.current_conversation(agent));
        let is_start = reason.is_some() || (event.moment == Moment::Prompt && !conversation.exists());
        let continues = reason.is_some_and(|reason| CONTINUING_STARTS.contains(&reason));
        let failed = |error: std::io::Error| format!("the guard's state cannot be written: {error}");
        if reason.is_some() {
            state.remove_old_conversations();
        }
        if reason == Some("clear") {
            conversation.clear().map_err(failed)?;
        }
        if continues && !conversation.exists() {
            conversation.record_read(Trait::UntrustedInput, "an earlier part of this conversation")?;
        }
        state.enter(agent, &conversation, reason.is_none()).map_err(failed)?;
        around.project = conversation.project_or(&around.project).map_err(failed)?;
        Ok(Self { event, around, conversation, is_start })
    }

    /// Returns the top of the project in which the conversation began.
    pub fn project(&self) -> &Path {
        &self.around.project
    }

    pub fn is_start(&self) -> bool {
        self.is_start
    }

    /// Treats the conversation as one that has read a stranger's text, and adds `message` for the user to `reply`.
    pub fn warn_of_changed_pins(&self, message: &str, reply: Reply) -> Result<Reply, String> {
        self.conversation.record_read(Trait::UntrustedInput, "a pinned file that has changed")?;
        Ok(self.event.dialect.notice(message, reply))
    }

    /// Handles the event. `journal` opens the audit log, which only a decision needs.
    pub fn run(
        &self,
        rules: &Rules,
        journal: &dyn Fn() -> Result<Recorder, String>,
    ) -> Result<Reply, String> {
        let Event { dialect, moment, .. } = *self.event;
        match moment {
            Moment::Start | Moment::Other => {}
            Moment::Prompt => self.prompt()?,
            _ => return Ok(self.tool(rules, journal)?.unwrap_or_else(|| dialect.no_objection(moment))),
        }
        Ok(dialect.no_objection(moment))
    }

    fn prompt(&self) -> Result<(), String> {
        let (prompt, logs) = (self.event.prompt(), Logs::of(&self.conversation));
        if self.event.is_from_subagent() || Memory::new(&logs).has(Mark::Delegated, prompt.trim()) {
            return Ok(());
        }
        if !RELAYED_TAGS.iter().any(|tag| prompt.contains(tag)) {
            return intake::user_said(&self.conversation, prompt);
        }
        let mut note = Note::of_call(&self.conversation, Source::of_text("a background task"), &[])?;
        note.add_free_text(prompt);
        note.store(&self.conversation)
    }

    fn settings(&self, server: &str, rules: &Rules) -> Settings {
        let machine = Machine {
            environment: Arc::new(OnDisk::new(self.around.clone(), server, "")),
            is_local: true,
            home: rules.home.clone(),
            project: self.around.project.clone(),
            policy_folder: rules.policy_folder.clone(),
            logs_arguments: rules.logs_arguments,
            ..Machine::default()
        };
        let settings =
            Settings::new(server).monitor(rules.is_monitoring).on(machine).with_policy(&rules.policy);
        let changed = rules.unconfirmed.as_ref().map(|policy| NewRules {
            policy,
            lockfile: None,
            denial: None,
            is_policy_confirmed: false,
            is_lockfile_confirmed: false,
        });
        changed.map_or(settings.clone(), |new| settings.updated(&new).0)
    }

    /// Returns `None` if the hook has no objection.
    fn tool(
        &self,
        rules: &Rules,
        journal: &dyn Fn() -> Result<Recorder, String>,
    ) -> Result<Option<Reply>, String> {
        let event = self.event;
        // Some clients pass the arguments as a string of JSON.
        let parsed =
            event.input().as_str().and_then(|text| mcpwarrant_document::parse_strict_json(text).ok());
        let input = parsed.as_ref().filter(|input| input.is_object()).unwrap_or(event.input());
        if event.tool().is_empty() {
            return Err("the event names no tool".to_owned());
        }
        let handle = |action: &Action<'_>, settings: &Settings| {
            let call = HookCall { hook: self, action, settings, rules, journal };
            if event.is_before_tool() { call.before() } else { call.after().map(|()| None) }
        };

        if let Some(kind) = BuiltIn::of(event.tool(), input).filter(|_| event.server().is_none()) {
            if matches!(kind, BuiltIn::Plan | BuiltIn::Question) {
                // The questions are the agent's words, and only the answers are the user's.
                let answers = event
                    .output()
                    .filter(|_| kind == BuiltIn::Question)
                    .and_then(|output| output.get("answers"));
                let answers = built_in::strings(answers).join("\n");
                return if answers.is_empty() {
                    Ok(None)
                } else {
                    intake::user_said(&self.conversation, &answers).map(|()| None)
                };
            }
            if kind == BuiltIn::Internal && event.is_before_tool() {
                let texts = built_in::strings(Some(input))
                    .into_iter()
                    .map(str::trim)
                    .filter(|text| text.contains(' '));
                return intake::mark(&self.conversation, Mark::Delegated, &Vec::from_iter(texts))
                    .map(|()| None);
            }
            let (settings, (effects, text)) = (self.settings(BUILT_IN, rules), kind.effects(input));
            let start = event.folder().map_or(self.around.project.clone(), PathBuf::from);
            let folder = settings
                .resolve(built_in::folder(input).filter(|_| kind == BuiltIn::Shell).unwrap_or("."), &start);
            return handle(
                &Action { name: event.tool().to_owned(), tool: None, effects, text: &text, folder },
                &settings,
            );
        }
        let known =
            Vec::from_iter(rules.policy.guarded().chain(rules.unconfirmed.iter().flat_map(Policy::guarded)));
        let (server, tool) = connector::server_and_tool(event.tool(), event.server(), &known);
        // Cursor reports an MCP call twice, and only its second event names the server.
        let has_own_event = event.is_before_tool() && event.tool().starts_with("MCP:");
        if has_own_event
            || self.around.state.has_proxy_for(&self.around.agent, &connector::full_name(server, tool))
        {
            return Ok(None);
        }
        let settings = self.settings(server, rules);
        let entry = connector::entry(tool, input, &settings).map_err(|refusal| refusal.cause)?;
        let written = question::canonical(input);
        handle(&Action::of_tool(&entry, Some(input), &written, &settings), &settings)
    }
}
