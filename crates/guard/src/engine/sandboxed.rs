//! Tells the log, the model and the user what the server's sandbox has refused.

use std::sync::Arc;

use mcpwarrant_analysis::{Powers, Role};
use mcpwarrant_document::text::listed;
use mcpwarrant_model::{Class, Node};

use super::{Awaited, Checks, Guard, HttpOrigin, Request, Subject};
use crate::catalog::Entry;
use crate::environment::OpenQuestion;
use crate::message::Parsed;
use crate::refusal::Refusal;
use crate::sandbox::{CHECK, SandboxRefusal};
use crate::{Verdict, arguments, locked};

/// Each refusal is logged once, and a server must not fill the disk with different ones.
const MAX_LOGGED: usize = 1000;
const MAX_PER_CALL: usize = 5;
/// Many servers report a failure as an ordinary result. One up to this size is searched for these words, without
/// their first letters so that either case matches.
const MAX_ERROR_BYTES: usize = 8 << 10;
const FAILURE_WORDS: [&str; 12] = [
    "rror", "ERR", "ailed", "efused", "enied", "nable to", "annot ", "ould not", "o such", "ot found",
    "ot exist", "ead-only",
];

/// A call that a confined server is working on.
pub(super) struct SandboxedCall {
    /// The request, to send again if the user allows a host that it needs.
    text: String,
    approved: Checks,
    writes: bool,
    /// What was refused while it ran, and whether that was the first time.
    refusals: Vec<(SandboxRefusal, bool)>,
    /// The copies of this count the open calls of all sessions.
    _open: Arc<()>,
}

impl Guard {
    fn is_in_call(&self) -> bool {
        Arc::strong_count(&locked(&self.shared).open_calls) > 1
    }

    pub(super) fn sandboxed_call(&mut self, request: &Request, entry: &Entry) -> Option<SandboxedCall> {
        self.settings.machine.sandbox.as_ref()?;
        self.look_at_sandbox(false);
        Some(SandboxedCall {
            text: request.message.text.clone(),
            approved: request.approved.clone(),
            // A shell is as likely to be reading.
            writes: entry.class >= Class::Write && !entry.powers.contains(Powers::RUNS_CODE),
            refusals: Vec::new(),
            _open: locked(&self.shared).open_calls.clone(),
        })
    }

    /// Logs what has been refused, and remembers it for each open call.
    pub(super) fn look_at_sandbox(&mut self, is_thorough: bool) {
        let Some(sandbox) = self.settings.machine.sandbox.clone() else { return };
        let is_in_call = self.is_in_call();
        let refusals = self.log_refusals(sandbox.take_refusals(is_in_call, is_thorough), Subject::default());
        if !refusals.is_empty() {
            self.awaited
                .values_mut()
                .filter_map(|awaited| awaited.sandboxed.as_mut())
                .for_each(|call| call.add(&refusals));
        }
        if is_thorough && !is_in_call && !self.is_busy() {
            sandbox.calls_ended();
        }
    }

    fn log_refusals(
        &mut self,
        refusals: Vec<SandboxRefusal>,
        subject: Subject<'_>,
    ) -> Vec<(SandboxRefusal, bool)> {
        let mut certain = Vec::new();
        for refusal in refusals {
            let (is_new, count) = {
                let logged = &mut locked(&self.shared).logged_refusals;
                (logged.len() < MAX_LOGGED && logged.insert(refusal.text.clone()), logged.len())
            };
            if is_new {
                let verdict = if refusal.is_certain { Verdict::Refused } else { Verdict::Noted };
                let last = if count == MAX_LOGGED { "; further refusals are not logged" } else { "" };
                self.log(verdict, subject, Some(&Refusal::note(CHECK, format!("{}{last}", refusal.text))));
            }
            certain.extend(refusal.is_certain.then_some((refusal, is_new)));
        }
        certain
    }

    /// Returns the sentences to add to the server's response. It returns `None` if the user is asked instead.
    pub(super) fn explain_response(
        &mut self,
        awaited: &mut Awaited,
        message: &Parsed,
    ) -> Option<Vec<String>> {
        let Some((mut call, sandbox)) = awaited.sandboxed.take().zip(self.settings.machine.sandbox.clone())
        else {
            return Some(Vec::new());
        };
        let has_failed = message.root.get("error").is_some()
            || message.root.at(&["result", "isError"]).and_then(Node::as_bool) == Some(true);
        let mut error = String::new();
        if has_failed || message.text.len() <= MAX_ERROR_BYTES {
            add_texts(&message.root, &mut error);
        }
        let may_have_failed = has_failed || FAILURE_WORDS.iter().any(|word| error.contains(word));
        let mut found = sandbox.take_refusals(true, may_have_failed);
        if may_have_failed {
            let mut arguments = String::new();
            if let Ok(request) = Parsed::new(call.text.clone())
                && let Some(all) = request.param("arguments")
            {
                add_texts(all, &mut arguments);
            }
            found.extend(sandbox.refusals_in(&error, &arguments, call.writes));
        }
        call.add(&self.log_refusals(found, awaited.subject()));
        let SandboxedCall { text, approved, refusals, .. } = { call };
        if !self.is_in_call() && !self.is_busy() {
            sandbox.calls_ended();
        }
        let mut hosts = Vec::from_iter(
            refusals.iter().filter_map(|(refusal, _)| refusal.host.clone().filter(|_| refusal.may_ask)),
        );
        // The others are likely to be the server's checks for updates, which the call does not need.
        let is_named = |host: &String| {
            host.split(':').next().is_some_and(|name| message.text.contains(name) || text.contains(name))
        };
        if hosts.iter().any(is_named) {
            hosts.retain(is_named);
        }
        if has_failed
            && self.can_elicit
            && !hosts.is_empty()
            && self.ask_to_repeat(text, approved, awaited, hosts).is_some()
        {
            return None;
        }
        // A call that works without a host keeps its result as it is, and anything else is reported only once.
        let shown = refusals
            .iter()
            .filter(|(refusal, is_new)| may_have_failed || (*is_new && refusal.host.is_none()));
        Some(
            shown
                .map(|(refusal, _)| format!("In this call, {}.", self.redactor().clean(&refusal.text)))
                .collect(),
        )
    }

    fn ask_to_repeat(
        &mut self,
        text: String,
        approved: Checks,
        awaited: &Awaited,
        hosts: Vec<String>,
    ) -> Option<()> {
        let message = Parsed::new(text).ok()?;
        let (id, origin) = (message.id()?, HttpOrigin { exchange: awaited.exchange, headers: None });
        let request = Request { message, id, origin, has_waited: false, approved, targets: Vec::new() };
        let names = listed(&hosts, MAX_PER_CALL);
        let cause = format!(
            "the call failed after the server's sandbox refused it a connection to {names}. A yes allows that and repeats the whole call"
        );
        let (question, concerns) = self.question_about(hosts, cause, &request);
        self.ask(request, &question, &concerns);
        Some(())
    }

    /// Returns a question if a tool that opens addresses is given one that the sandbox would refuse.
    pub(super) fn question_about_addresses(
        &self,
        request: &Request,
        entry: &Entry,
    ) -> Option<(OpenQuestion, Vec<Refusal>)> {
        let opens_addresses = entry.powers.intersects(Powers::FETCHES | Powers::BROWSES);
        let sandbox =
            self.settings.machine.sandbox.as_ref().filter(|_| opens_addresses && self.can_elicit)?;
        let values = arguments::values(request.arguments()?, entry);
        let addresses =
            values.iter().filter(|value| value.role == Role::Address).flat_map(|value| value.items());
        let urls = addresses.filter_map(|address| url::Url::parse(address).ok()).take(MAX_PER_CALL);
        let targets = Vec::from_iter(
            urls.filter_map(|url| Some((url.host_str()?.to_owned(), url.port_or_known_default()?))),
        );
        let hosts = Some(sandbox.closed_among(&targets)).filter(|hosts| !hosts.is_empty())?;
        let cause = format!("the server's sandbox does not let it reach {}", listed(&hosts, MAX_PER_CALL));
        Some(self.question_about(hosts, cause, request))
    }

    fn question_about(
        &self,
        hosts: Vec<String>,
        cause: String,
        request: &Request,
    ) -> (OpenQuestion, Vec<Refusal>) {
        let redactor = self.redactor();
        let question = OpenQuestion {
            conversation: String::new(),
            server: self.settings.name.clone(),
            name: redactor.clean(request.name().unwrap_or(request.method())).to_string(),
            call: request.digest(),
            reason: redactor.clean(&cause).to_string(),
            arguments: request
                .arguments()
                .map(|all| arguments::for_prompt(all, &redactor))
                .unwrap_or_default(),
            targets: hosts,
            is_for_terminal: false,
        };
        (question, vec![Refusal::note(CHECK, cause)])
    }

    /// Adds what the sandbox has refused to `why`, which says how the server ended. `log` is its last output.
    #[cfg(feature = "proxy")]
    pub(crate) fn explain_exit(&mut self, why: String, log: &str) -> String {
        let Some(sandbox) = self.settings.machine.sandbox.clone() else { return why };
        let found =
            [sandbox.take_refusals(self.is_in_call(), true), sandbox.refusals_in(log, "", false)].concat();
        let refusals = self.log_refusals(found, Subject::default());
        let texts = refusals.iter().take(MAX_PER_CALL).map(|(refusal, _)| &*refusal.text);
        Vec::from_iter([&*why].into_iter().chain(texts)).join("; ")
    }
}

impl SandboxedCall {
    fn add(&mut self, refusals: &[(SandboxRefusal, bool)]) {
        for new in refusals {
            if self.refusals.len() < MAX_PER_CALL && self.refusals.iter().all(|(known, _)| *known != new.0) {
                self.refusals.push(new.clone());
            }
        }
    }
}

/// Adds each string in `node` as a line.
fn add_texts(node: &Node, lines: &mut String) {
    lines.extend(node.as_str().into_iter().flat_map(|text| [text, "\n"]));
    let inner = node.items().iter().chain(node.members().iter().map(|member| &member.value));
    inner.for_each(|node| add_texts(node, lines));
}
