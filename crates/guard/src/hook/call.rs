//! Decides on one call before it runs, and remembers its result afterwards.

use mcpwarrant_model::guard::Treatment;
use mcpwarrant_model::{Node, Redactor};

use super::built_in::BuiltIn;
use super::event::Moment;
use super::{Hook, Reply, Rules};
use crate::action::Action;
use crate::decision::{self, Decision};
use crate::environment::OpenQuestion;
use crate::provenance::{Conversation, Note};
use crate::proxy::Recorder;
use crate::record::Subject;
use crate::refusal::Refusal;
use crate::{Answer, Record, Settings, Verdict, question, results};

/// One call that the hook handles itself.
pub(super) struct HookCall<'a, 'b> {
    pub hook: &'a Hook<'a>,
    pub action: &'a Action<'b>,
    pub settings: &'a Settings,
    pub rules: &'a Rules,
    pub journal: &'a dyn Fn() -> Result<Recorder, String>,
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

    pub(super) fn before(&self) -> Result<Option<Reply>, String> {
        let (Hook { event, around, conversation, .. }, settings) = (self.hook, self.settings);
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

    pub(super) fn after(&self) -> Result<(), String> {
        let Hook { event, around, conversation, .. } = self.hook;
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
