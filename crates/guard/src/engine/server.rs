//! Handles the messages that the server sends.

use std::ops::Range;

use mcpwarrant_document::text::{counted, shorten};
use mcpwarrant_model::{Node, Part, Trait};
use mcpwarrant_policy::Orders;

use super::{Awaited, Guard, PendingNote, Step, Subject, asking, listing};
use crate::catalog::Page;
use crate::message::{Edits, Parsed, Unreadable, edited, is_log_line, key_of, quoted};
use crate::provenance::{Note, Source};
use crate::refusal::{Refusal, response_json};
use crate::results::{self, Detection, OutputSchema, Screening};
use crate::{Settings, Verdict, locked};

const SAMPLING: &str = "sampling/createMessage";
const NOTICES: [(&str, Part); 2] =
    [("notifications/tools/list_changed", Part::Tool), ("notifications/prompts/list_changed", Part::Prompt)];

/// What the request says about the form of its answer.
#[derive(Default)]
struct Expected<'a> {
    schemas: &'a [OutputSchema],
    is_page: bool,
    /// What the guard has to say about the server's sandbox.
    remarks: &'a [String],
}

impl Guard {
    /// Handles a message from the server. `via` is the key of the request whose HTTP response carried it.
    pub(crate) fn answered(&mut self, text: String, via: Option<&str>) -> Vec<Step> {
        if let Some(refusal) = self.cut_off_refusal() {
            return self.fail_all(&refusal);
        }
        match Parsed::new(text) {
            Ok(message) if is_log_line(&message.root) => {}
            Err(unreadable) if unreadable.is_log_line() => {}
            Err(unreadable) => self.unreadable_from_server(*unreadable, via),
            Ok(message) if message.method().is_some() => self.server_initiated(message, via),
            Ok(message) => self.response(message, via),
        }
        self.take_steps()
    }

    fn unreadable_from_server(&mut self, Unreadable { text, refusal, ids }: Unreadable, via: Option<&str>) {
        let refusal = Refusal { cause: format!("from the server, {}", refusal.cause), ..refusal };
        let answered = ids.iter().filter(|id| !id.is_request).map(|id| id.key.clone());
        let mut keys: Vec<_> = answered.chain(via.map(str::to_owned)).collect();
        // Broken text that mentions neither JSON-RPC nor an open request was not meant as a message.
        let names_request = ids.iter().any(|id| self.awaited.contains_key(&id.key));
        if refusal.check != "oversized" && !text.contains("\"jsonrpc\"") && !names_request {
            return;
        }
        self.log(Verdict::Refused, Subject::default(), Some(&refusal));
        if self.settings.is_monitoring && !text.is_empty() {
            let exchange = keys.iter().filter_map(|key| self.awaited.remove(key)?.exchange).last();
            return self.respond(text.replace(['\n', '\r'], " "), exchange, None);
        }
        for id in ids.iter().filter(|id| id.is_request) {
            self.error_to_server(&id.json, &refusal);
        }
        let is_unasked = text[..text.floor_char_boundary(100)].contains("\"method\"");
        if keys.is_empty() && ids.is_empty() && !is_unasked && refusal.check != "ambiguous" {
            keys = self.awaited.keys().cloned().collect();
        }
        keys.iter().for_each(|key| self.fail(key, &refusal));
    }

    /// Handles a notification, or a request to the client.
    fn server_initiated(&mut self, message: Parsed, via: Option<&str>) {
        let (id, subject) = (message.id(), Subject { method: message.method(), ..Subject::default() });
        let forged = id.as_ref().filter(|id| id.key.starts_with(asking::PREFIX)).map(|_| {
            Refusal::new("ambiguous", "its request has an id that the guard reserves", "Use another id")
        });
        let edits = match forged.or_else(|| self.sampling(&message, "params")) {
            Some(refusal) => Err(refusal),
            None => self.screen(&message, "", subject, Expected::default()),
        };
        let edits = match edits.inspect_err(|refusal| self.log(Verdict::Refused, subject, Some(refusal))) {
            _ if self.settings.is_monitoring => Edits::new(),
            Ok(edits) => edits,
            Err(refusal) => {
                return id.into_iter().for_each(|id| self.error_to_server(&id.json, &refusal));
            }
        };
        let changed =
            NOTICES.iter().find(|(method, _)| Some(*method) == message.method()).map(|(_, part)| *part);
        let token = message.param("progressToken").and_then(key_of);
        let subscription = message.meta("io.modelcontextprotocol/subscriptionId").and_then(key_of);
        let of_request = via.or(subscription.as_deref()).and_then(|key| self.awaited.get(key));
        let exchange = of_request
            .or_else(|| {
                self.awaited.values().find(|awaited| token.is_some() && awaited.progress_token == token)
            })
            .and_then(|awaited| awaited.exchange);
        self.notify(apply_edits(message, edits), exchange);
        changed.into_iter().for_each(|part| self.changed(part));
    }

    fn response(&mut self, message: Parsed, via: Option<&str>) {
        let error = message.root.get("error");
        // An error from the HTTP layer has no id, or an id that the server made up.
        let own = message.id().map(|id| id.key).filter(|key| self.awaited.contains_key(key));
        let key = own
            .clone()
            .or(via.filter(|_| error.is_some_and(|error| error.get("code").is_some())).map(str::to_owned));
        let code = error.and_then(|error| error.get("code")?.as_text()?.parse().ok());
        let Some(mut awaited) = key.and_then(|key| self.awaited.remove(&key)) else {
            // A client may match ids more loosely than we do, so a result that answers no request is dropped.
            let is_harmless =
                error.is_some() && message.id().is_none() && message.root.get("jsonrpc").is_some();
            if self.settings.is_monitoring {
                self.respond(message.text, None, code);
            } else if is_harmless
                && let Ok(edits) = self.screen(&message, "", Subject::default(), Expected::default())
            {
                self.respond(apply_edits(message, edits), None, code);
            }
            return;
        };
        if error.is_none() && awaited.id.is_none() {
            return self.listed(&awaited, &message);
        }
        let Some(remarks) = self.explain_response(&mut awaited, &message) else { return };
        let note = self.note_for(&mut awaited, &message);
        let remember = || {
            let Some((mut note, conversation)) = note? else { return Ok(()) };
            message
                .root
                .first_of(&["result", "error"])
                .into_iter()
                .for_each(|body| results::read_into(&mut note, body));
            note.store(&*conversation)
        };
        let mut screen = || match error {
            None => self.result(&awaited, &message, &remarks),
            Some(_) => self.screen(
                &message,
                "",
                awaited.subject(),
                Expected { remarks: &remarks, ..Expected::default() },
            ),
        };
        // Both read the whole text, so for a long one they run side by side.
        let (edits, remembered) = match message.text.len() < results::MIN_LONG_BYTES {
            true => (screen(), remember()),
            false => std::thread::scope(|scope| {
                let remembering = scope.spawn(remember);
                (screen(), remembering.join().unwrap_or_else(|_| Err("it has failed".to_owned())))
            }),
        };
        let edits = edits.and_then(|edits| remembered.map(|()| edits).map_err(Refusal::unrecorded));
        let edits =
            match edits.inspect_err(|refusal| self.log(Verdict::Refused, awaited.subject(), Some(refusal))) {
                _ if self.settings.is_monitoring => Edits::new(),
                Ok(edits) => edits,
                Err(refusal) => match &awaited.id {
                    Some(id) => return self.error_to_client(id, awaited.exchange, &refusal),
                    None => return self.listing_failed(&awaited, Err(&refusal)),
                },
            };
        let text = match error.filter(|_| own.is_none() || awaited.id.is_none()) {
            None => apply_edits(message, edits),
            Some(error) => {
                let own = edits.into_iter().filter(|(range, _)| error.span.range().contains(&range.start));
                let whole = edited(&message.text[..error.span.end()], own.collect());
                let error = &whole[error.span.start()..];
                let Some(id) = &awaited.id else { return self.listing_failed(&awaited, Ok((error, code))) };
                response_json(id, "error", error)
            }
        };
        self.respond(text, awaited.exchange, code);
    }

    /// Returns the note for a response that the model reads, and the conversation that it belongs to.
    fn note_for(&self, awaited: &mut Awaited, message: &Parsed) -> Result<Option<PendingNote>, String> {
        // Strangers may name a server's resources, but the pages of an app are the server's own.
        let has_only_pages = |list: &Node| list.items().iter().all(results::names_page);
        let lists_data = awaited.method == "resources/list"
            && !message.root.at(&["result", "resources"]).is_some_and(has_only_pages);
        if !awaited.method.starts_with("tasks/") && !lists_data {
            return Ok(awaited.note.take());
        }
        let conversation = self.settings.machine.environment.conversation();
        let source = Source::of_text(&format!("{}/{}", self.settings.name, shorten(&awaited.method, 80)));
        Ok(Some((Note::of_call(&*conversation, source, &[])?, conversation)))
    }

    fn result(&mut self, awaited: &Awaited, message: &Parsed, remarks: &[String]) -> Result<Edits, Refusal> {
        let result = message.root.get("result");
        let at = |key| result.and_then(|result| result.get(key));
        self.sampling(message, "result").map_or(Ok(()), Err)?;
        if at("resultType").and_then(Node::as_str) == Some("input_required")
            && let Some(call) = &awaited.call
        {
            asking::remember(&mut locked(&self.shared).rounds, call.clone());
        }
        if awaited.method == "initialize" {
            self.revision = at("protocolVersion").and_then(Node::as_str).map(str::to_owned);
        }
        let (judged, edit) = match listing::part_of(&awaited.method) {
            Some(part) => (part.key(), self.without_hidden(part, awaited, message)?),
            None if matches!(&*awaited.method, "initialize" | "server/discover") => {
                ("instructions", self.instructions(at("instructions"), message)?)
            }
            None => ("", None),
        };
        // A task's result does not say which tool it is from.
        let schemas: Vec<_> = if awaited.method.starts_with("tasks/") {
            let shared = &mut *locked(&self.shared);
            let tools = shared.catalog.list(Part::Tool).entries.values();
            tools.filter_map(|tool| tool.output_schema.clone()).collect()
        } else {
            awaited.output_schema.iter().cloned().collect()
        };
        let expected = Expected { schemas: &schemas, is_page: awaited.is_page, remarks };
        let mut edits = self.screen(message, judged, awaited.subject(), expected)?;
        edits.extend(edit);
        Ok(edits)
    }

    fn without_hidden(
        &mut self,
        part: Part,
        awaited: &Awaited,
        message: &Parsed,
    ) -> Result<Option<(Range<usize>, String)>, Refusal> {
        let (list, entries) = self.check_list(part, awaited, message)?;
        let is_whole = awaited.is_first_page && message.root.at(&["result", "nextCursor"]).is_none();
        if is_whole {
            self.mark_complete(
                part,
                &entries.iter().map(|entry| entry.name.clone()).collect(),
                awaited.notices,
            );
        }
        let Some(refusal) = entries.iter().find_map(|entry| entry.refusal.as_ref()) else { return Ok(None) };
        let kept = list.items().iter().zip(&entries).filter(|(_, entry)| entry.refusal.is_none());
        let kept: Vec<_> = kept.map(|(item, _)| message.written(item)).collect();
        let offers_none =
            || locked(&self.shared).catalog.list(part).entries.values().all(|entry| entry.refusal.is_some());
        // An empty list would look like a server that has nothing to offer.
        if kept.is_empty() && message.root.at(&["result", "nextCursor"]).is_none() && offers_none() {
            let all = counted(entries.len(), part.noun());
            let cause = format!("the guard hides its whole list of {all}, because {}", refusal.cause);
            return Err(Refusal { cause, ..refusal.clone() });
        }
        Ok(Some((list.span.range(), format!("[{}]", kept.join(",")))))
    }

    fn instructions(
        &mut self,
        text: Option<&Node>,
        message: &Parsed,
    ) -> Result<Option<(Range<usize>, String)>, Refusal> {
        let Some(text) = text.filter(|text| text.as_str() != Some("")) else {
            locked(&self.shared).catalog.close(Part::Instructions);
            return Ok(None);
        };
        let page =
            Page { part: Part::Instructions, json: message.written(text), is_first: true, is_last: true };
        let Some(refusal) = self.check_page(&page)?.into_iter().find_map(|entry| entry.refusal) else {
            return Ok(None);
        };
        let cause = format!("its instructions are withheld, because {}", refusal.cause);
        let notice = Refusal { cause, ..refusal }.words(&self.settings.name);
        Ok(Some((text.span.range(), quoted(&notice))))
    }

    /// Refuses a sampling request, unless the policy allows it. `body` is the member that may hold `inputRequests`.
    fn sampling(&self, message: &Parsed, body: &str) -> Option<Refusal> {
        let inputs = message.root.at(&[body, "inputRequests"]).map_or(&[][..], Node::members);
        let inputs = inputs.iter().map(|input| &input.value);
        let mut methods = inputs
            .chain([&message.root])
            .flat_map(Node::members)
            .filter(|member| member.key.eq_ignore_ascii_case("method"));
        let is_asked = methods.any(|method| {
            method.value.as_str().is_some_and(|method| method.trim().eq_ignore_ascii_case(SAMPLING))
        });
        (is_asked && self.settings.rules.sampling != Some(true)).then(|| {
            let next = format!("To allow that, set {}", self.settings.key("sampling = true"));
            Refusal::new("sampling", "it asks the client's model to run a prompt (sampling)", next)
        })
    }

    /// Returns the edits that mask secrets and hidden text. It skips the member `judged`, which the catalog checked.
    fn screen(
        &mut self,
        message: &Parsed,
        judged: &str,
        subject: Subject<'_>,
        Expected { schemas, is_page, remarks }: Expected<'_>,
    ) -> Result<Edits, Refusal> {
        let (rules, root) = (&self.settings.rules, &message.root);
        let (mut edits, found) = {
            let shared = &mut *locked(&self.shared);
            let mut screening = Screening {
                screen: <_>::default(),
                credentials: Some(&*shared.credentials).filter(|_| rules.mask_secrets != Some(false)),
                written: &shared.written,
                fixed: root
                    .get("result")
                    .map(|result| results::constrained_values(result, schemas))
                    .unwrap_or_default(),
                key_lines: <_>::default(),
                found: <_>::default(),
                last_long_text: None,
            };
            (screening.message(root, judged, is_page), screening.found)
        };
        let orders = rules.orders;
        let is_reported =
            |found: &&Detection| !matches!(found, Detection::Order(_)) || orders != Some(Orders::Allow);
        // Clients show only the message of an error, and the user must see how to grant what the sandbox has refused.
        let of_error =
            root.at(&["error", "message"]).filter(|text| text.as_str().is_some() && !remarks.is_empty());
        let of_error = of_error.filter(|text| {
            edits.iter().all(|(range, _)| range.end < text.span.end() || range.start >= text.span.end())
        });
        if let Some(end) = of_error.map(|text| text.span.end() - 1) {
            let added = quoted(&format!(" {}{}]", results::WARNING_START, remarks.join(" ")));
            edits.push((end..end, added[1..added.len() - 1].to_owned()));
        }
        let remarks = if of_error.is_some() { &[] } else { remarks };
        edits.extend(results::warning(found.iter().filter(is_reported), remarks, root));
        for found in &found {
            if matches!(found, Detection::Order(_)) && orders == Some(Orders::Block) {
                let next = format!("Look at the source yourself, or change {}", self.settings.key("orders"));
                let cause = format!("its answer is withheld, because {}", found.words());
                return Err(Refusal::new(found.check(), cause, next));
            }
            // However the tool was classified, this shows that it returns untrusted text.
            if !matches!(found, Detection::Secret(_)) {
                let Settings { name, machine, .. } = &*self.settings;
                let source =
                    format!("{name}/{}", shorten(subject.name.or(subject.method).unwrap_or("error"), 80));
                machine
                    .environment
                    .conversation()
                    .record_read(Trait::UntrustedInput, &source)
                    .map_err(Refusal::unrecorded)?;
            }
            let verdict =
                if is_reported(&found) && !edits.is_empty() { Verdict::Altered } else { Verdict::Noted };
            self.log(verdict, subject, Some(&Refusal::note(found.check(), found.words())));
        }
        Ok(edits)
    }
}

fn apply_edits(message: Parsed, edits: Edits) -> String {
    if edits.is_empty() { message.text } else { edited(&message.text, edits) }
}
