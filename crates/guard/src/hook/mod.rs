//! Puts the guard's decisions behind a client's own hooks, which see the user's prompt and every tool.
//!
//! `event` reads an event and writes the answer. `built_in` and `connector` say what a call would do.

mod built_in;
mod connector;
mod event;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use built_in::BuiltIn;
use event::Moment;
pub use event::{Dialect, Event, Reply};
use mcpwarrant_model::guard::Treatment;
use mcpwarrant_model::{Node, Redactor, Trait};
use mcpwarrant_policy::Policy;

use crate::action::Action;
use crate::decision::{self, Decision};
use crate::disk::{Machine, NewRules, OnDisk, StoredConversation, Surroundings};
use crate::environment::OpenQuestion;
use crate::provenance::{Conversation, Logs, Mark, Memory, Note, Source, intake};
use crate::proxy::Recorder;
use crate::record::Subject;
use crate::refusal::Refusal;
use crate::settings::BUILT_IN;
use crate::{Answer, Record, Settings, Verdict, question, results};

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
        Ok(Self { event, around, conversation })
    }

    /// Returns the top of the project in which the conversation began.
    pub fn project(&self) -> &Path {
        &self.around.project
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

/// One call that the hook handles itself.
struct HookCall<'a, 'b> {
    hook: &'a Hook<'a>,
    action: &'a Action<'b>,
    settings: &'a Settings,
    rules: &'a Rules,
    journal: &'a dyn Fn() -> Result<Recorder, String>,
}

impl HookCall<'_, '_> {
    fn name(&self) -> &str {
        self.action.tool.as_ref().map_or(&self.action.name, |call| &call.entry.name)
    }

    fn log(&self, verdict: Verdict, why: Option<&Refusal>) -> Result<(), String> {
        let subject =
            Subject { method: Some("hook"), name: Some(self.name()), arguments: Some(self.action.text) };
        let mut journal = (self.journal)()?;
        let noted = journal.note(Record::of(verdict, subject, why, &Redactor::new(&[]), self.settings));
        journal.finish();
        noted.map_err(|refusal| refusal.cause)
    }

    fn stored_question(&self) -> Option<crate::disk::StoredQuestion> {
        let conversation = self.hook.conversation.name()?;
        self.hook.around.state.question_about(conversation, &question::call_digest(self.action), self.name())
    }

    fn before(&self) -> Result<Option<Reply>, String> {
        let (Hook { event, around, conversation }, settings) = (self.hook, self.settings);
        let redactor = Redactor::new(&[]);
        let decision = Decision::new(self.action, conversation, &redactor, settings);
        let is_cut_off = self.action.tool.is_some() && settings.machine.environment.is_cut_off();
        let cut_off = is_cut_off.then(|| Refusal::cut_off(&settings.name));
        let denied = self.action.tool.as_ref().and_then(|call| call.entry.refusal.as_ref());
        let denial = cut_off.as_ref().or(denied).or(decision.with(Treatment::Deny).next());
        let concerns = Vec::from_iter(decision.with(Treatment::Ask));
        let deny = |refusal: &Refusal| {
            self.log(Verdict::Refused, Some(refusal))?;
            Ok(Some(event.dialect.deny(&redactor.clean(&refusal.words(&settings.name)))))
        };
        let user = format!("hook of {}", self.rules.registered_for);
        let is_approved = || {
            let stored = self
                .stored_question()
                .filter(|stored| stored.is_approved && stored.question.name == self.name());
            stored.is_some_and(|stored| around.state.use_approval(stored, &user))
        };
        let mut reply = None;
        match (denial, concerns.first()) {
            (Some(refusal), _) if !settings.is_monitoring || is_cut_off => return deny(refusal),
            (Some(refusal), _) => self.log(Verdict::Refused, Some(refusal))?,
            (None, Some(first)) if settings.is_monitoring => self.log(Verdict::Asked, Some(first))?,
            (None, Some(_)) if is_approved() => self.log(Verdict::Approved, None)?,
            (None, Some(first)) => {
                let question = OpenQuestion::new(self.action, &concerns, conversation, &redactor, settings);
                let is_with_client = event.dialect.can_ask() && !question.is_for_terminal;
                let id = around.state.leave_question(&question, &around.agent, is_with_client).ok();
                if !is_with_client {
                    return deny(&question.refusal(first, id.as_deref()));
                }
                self.log(Verdict::Asked, Some(&question.refusal(first, None)))?;
                reply = Some(event.dialect.ask(&question.text_for_client(id.as_deref())));
            }
            (None, None) => self.log(Verdict::Allowed, None)?,
        }
        decision.record(self.action, conversation, settings)?;
        Ok(reply)
    }

    fn after(&self) -> Result<(), String> {
        let Hook { event, around, conversation } = self.hook;
        if let Some(stored) =
            self.stored_question().filter(|stored| stored.is_with_client && event.moment == Moment::AfterTool)
        {
            decision::keep_for_conversation(Answer::Conversation, &stored.question.targets, conversation)?;
            let _ = around.state.remove_question(&stored.id);
            self.log(Verdict::Approved, None)?;
        }
        let mut note = decision::note_for_result(self.action, conversation, self.settings)?;
        let kind = self.action.tool.is_none().then(|| BuiltIn::of(event.tool(), event.input())).flatten();
        match (kind, event.output()) {
            // The result of an edit repeats what the agent wrote.
            (Some(BuiltIn::Write | BuiltIn::Patch | BuiltIn::Delete), _) => return Ok(()),
            (Some(BuiltIn::Search), Some(output)) => note.add_search_results(output),
            (_, Some(output)) => read_output(&mut note, output),
            (_, None) => note.add_unreadable(),
        }
        note.store(conversation)
    }
}

/// Gemini CLI wraps each text in a tag, which would hide its structure.
fn read_output(note: &mut Note, output: &Node) {
    let texts = output.one_or_many().map(|part| part.get("text").unwrap_or(part).as_str());
    let inner = texts.map(|text| {
        text?.strip_prefix("<untrusted_context>")?.trim_end().strip_suffix("</untrusted_context>")
    });
    match inner.collect::<Option<Vec<_>>>() {
        Some(texts) => texts.into_iter().for_each(|text| note.add_result(text.trim())),
        None => results::read_into(note, output),
    }
}
