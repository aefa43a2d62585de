//! Decides whether a client may call a tool, get a prompt or read a resource.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use mcpwarrant_document::text::{counted, shorten};
use mcpwarrant_model::guard::Treatment;
use mcpwarrant_model::{Member, Node, Part, Trait, Value};

use super::{Checks, Guard, Request};
use crate::action::Action;
use crate::catalog::Entry;
use crate::decision::{Decision, STEERING};
use crate::environment::OpenQuestion;
use crate::provenance::{Conversation, Note};
use crate::refusal::Refusal;
use crate::{Verdict, locked, outgoing};

/// The guard checks these methods. Each comes with the list that must contain the name in the request.
pub(super) const CHECKED_METHODS: [(&str, Option<Part>); 4] = [
    ("tools/call", Some(Part::Tool)),
    ("prompts/get", Some(Part::Prompt)),
    ("resources/read", None),
    ("resources/subscribe", None),
];

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// Why a request does not go ahead.
enum Stop {
    Refuse(Refusal),
    Ask(Box<OpenQuestion>, Vec<Refusal>),
    /// The guard itself has failed.
    Fail(Refusal),
}

/// Counts the calls of the last minute, grouped by second.
#[derive(Default)]
pub(super) struct CallRate(VecDeque<(Instant, usize)>);

impl CallRate {
    fn count(&mut self) {
        match self.0.back_mut().filter(|(start, _)| start.elapsed() < SECOND) {
            Some((_, count)) => *count += 1,
            None => self.0.push_back((Instant::now(), 1)),
        }
    }

    /// Returns how long to wait until fewer than `limit` calls count, or `None` if that is already so.
    fn wait(&mut self, most: usize) -> Option<Duration> {
        let left = |start: &Instant| (MINUTE + SECOND).checked_sub(start.elapsed());
        while self.0.pop_front_if(|(start, _)| left(start).is_none()).is_some() {}
        left(&self.0.front().filter(|_| self.0.iter().map(|(_, count)| count).sum::<usize>() >= most)?.0)
    }
}

impl Request {
    pub(super) fn part(&self) -> Option<Part> {
        CHECKED_METHODS.iter().find(|(method, _)| *method == self.method())?.1
    }

    /// Returns a digest that is the same for each round of one call.
    pub(super) fn digest(&self) -> String {
        let subject = self.subject();
        let parts = [subject.method, subject.name, subject.arguments].map(Option::unwrap_or_default);
        crate::digest(parts.join("\0").as_bytes())
    }
}

impl Guard {
    pub(super) fn decide(&mut self, mut request: Request) {
        let entry = match request.part() {
            None => Some(self.resource(&request)),
            Some(part) => {
                let (entry, is_current) = self.look_up(part, request.name());
                if !request.has_waited && (!is_current || entry.is_none()) {
                    self.held.push(request);
                    return self.list(part);
                }
                entry
            }
        };
        let Some(entry) = entry else {
            let noun = request.part().map_or("", Part::noun);
            let cause =
                format!("it lists no {noun} named `{}`", shorten(request.name().unwrap_or_default(), 80));
            return self.refuse_or_log(
                request,
                &Refusal::new("unknown", cause, format!("Use a {noun} from its list")),
            );
        };
        let earlier = self.earlier_round(&request);
        let counts_toward_rate = request.part() == Some(Part::Tool) && earlier.is_none();
        let is_approved = !request.approved.is_empty();
        request.approved.extend(earlier.into_iter().flatten());
        let conversation = self.settings.machine.environment.conversation();
        let note = match self.judge(&request, &entry, &*conversation, counts_toward_rate, is_approved) {
            Ok(note) => note,
            Err(Stop::Refuse(refusal)) => return self.refuse(&request, &refusal),
            Err(Stop::Fail(refusal)) => return self.refuse_or_log(request, &refusal),
            Err(Stop::Ask(question, concerns)) => return self.ask(request, &question, &concerns),
        };
        if self.settings.rules.calls_per_minute.is_some() && counts_toward_rate {
            locked(&self.shared).calls.count();
        }
        if let Some(arguments) =
            request.arguments().filter(|all| outgoing::writes_local_file(&entry, all, &self.settings))
        {
            let shared = &mut *locked(&self.shared);
            let digests = outgoing::secret_digests(arguments, &shared.credentials).into_iter();
            digests.for_each(|digest| super::asking::remember(&mut shared.written, digest));
        }
        let (key, sandboxed) = (request.id.key.clone(), self.sandboxed_call(&request, &entry));
        self.forward(request, Some(&entry));
        self.awaited.entry(key).and_modify(|awaited| {
            (awaited.note, awaited.sandboxed) = (Some((note, conversation)), sandboxed)
        });
    }

    /// Runs the checks. If the request may go ahead, it logs that and returns the note for its result.
    fn judge(
        &mut self,
        request: &Request,
        entry: &Entry,
        conversation: &dyn Conversation,
        counts_toward_rate: bool,
        is_approved: bool,
    ) -> Result<Note, Stop> {
        let (settings, credentials) = (self.settings.clone(), locked(&self.shared).credentials.clone());
        let uri_as_arguments = request.arguments().filter(|_| request.part().is_none()).map(|uri| {
            let member = Member { key: "resource".into(), key_span: uri.span, value: uri.clone() };
            Node::new(0..0, Value::Object([member].into()))
        });
        let written = request.subject().arguments.unwrap_or_default();
        let action =
            Action::of_tool(entry, uri_as_arguments.as_ref().or(request.arguments()), written, &settings);
        let decision = Decision::new(&action, conversation, &credentials, &settings);

        let header_mismatch = || self.check_headers(request, Some(entry.schema.as_ref()?)).err();
        // A client that shows MCP Apps hides an app's own tool from the model, so injected text cannot steer the call.
        let applies = |why: &&Refusal| why.check != STEERING || !(entry.is_app_only && self.shows_apps);
        let denial = entry
            .refusal
            .clone()
            .or_else(header_mismatch)
            .or_else(|| decision.with(Treatment::Deny).find(applies).cloned());
        let denial = denial.or_else(|| counts_toward_rate.then(|| self.check_rate()).flatten());
        let concerns = decision.with(Treatment::Ask).filter(applies);
        let concerns = Vec::from_iter(concerns.filter(|concern| !request.approved.contains(&concern.check)));
        match (denial, concerns.first()) {
            (Some(refusal), _) if !settings.is_monitoring => return Err(Stop::Refuse(refusal)),
            (Some(refusal), _) => self.log(Verdict::Refused, request.subject(), Some(&refusal)),
            (None, Some(concern)) if settings.is_monitoring => {
                self.log(Verdict::Asked, request.subject(), Some(concern))
            }
            (None, Some(_)) => {
                let question =
                    OpenQuestion::new(&action, &concerns, conversation, &self.redactor(), &settings);
                if !settings.machine.environment.take_approval(&question) {
                    return Err(Stop::Ask(question.into(), concerns.into_iter().cloned().collect()));
                }
                self.log(Verdict::Approved, request.subject(), None);
            }
            (None, None)
                if let Some((question, concerns)) = self.question_about_addresses(request, entry) =>
            {
                return Err(Stop::Ask(question.into(), concerns));
            }
            (None, None) if is_approved => self.log(Verdict::Approved, request.subject(), None),
            (None, None) => self.log(Verdict::Allowed, request.subject(), None),
        }
        decision.record(&action, conversation, &settings).map_err(|why| Stop::Fail(Refusal::unrecorded(why)))
    }

    /// Makes an entry for a resource. It is assumed to hold the kinds of content that the server's tools return, or
    /// both kinds if no tool is known. The page of an MCP App holds neither, because the model does not read it.
    fn resource(&self, request: &Request) -> Entry {
        let uri = request.arguments().and_then(Node::as_str).unwrap_or_default();
        let is_on_the_web = url::Url::parse(uri).is_ok_and(|url| url.scheme().starts_with("http"));
        let shared = &mut *locked(&self.shared);
        let tools = &shared.catalog.list(Part::Tool).entries;
        let is_offered =
            |kind: &Trait| tools.values().any(|tool| tool.traits.contains(kind)) || tools.is_empty();
        let traits = if is_on_the_web {
            vec![Trait::UntrustedInput, Trait::WayOut]
        } else if uri.starts_with(crate::results::PAGE_SCHEME) {
            Vec::new()
        } else {
            [Trait::UntrustedInput, Trait::PrivateData].into_iter().filter(is_offered).collect()
        };
        let is_held_to_lists = is_on_the_web || url::Url::parse(uri).is_ok_and(|url| url.scheme() == "file");
        Entry { traits, is_held_to_lists, ..Entry::for_reading("resources") }
    }

    fn check_rate(&self) -> Option<Refusal> {
        let most = self.settings.rules.calls_per_minute?.get();
        let wait = locked(&self.shared).calls.wait(most)?;
        let next =
            format!("Wait {} s, or raise {}", wait.as_secs() + 1, self.settings.key("calls-per-minute"));
        Some(Refusal::new(
            "rate",
            format!("it has reached its limit of {} a minute", counted(most, "call")),
            next,
        ))
    }

    /// If `request` continues a forwarded call with more input, returns the checks that the user overruled for it.
    fn earlier_round(&self, request: &Request) -> Option<Checks> {
        request.message.param("inputResponses").or(request.message.param("requestState"))?;
        let (digest, rounds) = (request.digest(), &mut locked(&self.shared).rounds);
        Some(rounds.remove(rounds.iter().position(|(known, _)| *known == digest)?)?.1)
    }
}
