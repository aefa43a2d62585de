//! Takes the server's messages.

use mcpwarrant_document::text::counted;
use mcpwarrant_model::{Node, Part, Trait};
use mcpwarrant_policy::Orders;

use super::{About, Awaited, Guard, Message, Step, asking, listing};
use crate::catalog::Page;
use crate::message::{Edits, Parsed, Unreadable, edited, is_log_line, key_of, quoted};
use crate::refusal::Refusal;
use crate::results::{self, Found, OutputSchema, Screening};
use crate::{Verdict, locked};

const SAMPLING: &str = "sampling/createMessage";
const NOTICES: [(&str, Part); 2] =
    [("notifications/tools/list_changed", Part::Tool), ("notifications/prompts/list_changed", Part::Prompt)];

/// What the request tells about the form of its answer.
#[derive(Default)]
struct Expected<'a> {
    schemas: &'a [OutputSchema],
    is_page: bool,
}

impl Guard {
    /// `via` is the key of the request whose HTTP response brought it.
    pub(crate) fn answered(&mut self, text: String, via: Option<&str>) -> Vec<Step> {
        if let Some(refusal) = self.outage() {
            return self.fail_all(&refusal);
        }
        match Parsed::new(text) {
            Ok(message) if is_log_line(&message.root) => {}
            Err(unreadable) if unreadable.is_log_line() => {}
            Err(unreadable) => self.garbled(*unreadable, via),
            Ok(message) if message.method().is_some() => self.unasked(message, via),
            Ok(message) => self.response(message, via),
        }
        self.done()
    }

    fn garbled(&mut self, Unreadable { text, refusal, ids }: Unreadable, via: Option<&str>) {
        let refusal = Refusal { cause: format!("from the server, {}", refusal.cause), ..refusal };
        let mut keys: Vec<_> = ids
            .iter()
            .filter(|id| !id.is_request)
            .map(|id| id.key.clone())
            .chain(via.map(str::to_owned))
            .collect();
        // What is broken and names neither the protocol nor an open request was not meant as a message.
        let names_request = ids.iter().any(|id| self.awaited.contains_key(&id.key));
        if refusal.check != "oversized" && !text.contains("\"jsonrpc\"") && !names_request {
            return;
        }
        self.log(Verdict::Refused, About::default(), Some(&refusal));
        if self.settings.only_records && !text.is_empty() {
            let exchange = keys.iter().filter_map(|key| self.awaited.remove(key)?.exchange).last();
            return self.steps.push(Step::ToClient(Message {
                text: text.replace(['\n', '\r'], " "),
                exchange,
                is_last: true,
                ..Message::default()
            }));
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

    /// A notification, or a request to the client.
    fn unasked(&mut self, message: Parsed, via: Option<&str>) {
        let (id, about) = (message.id(), About { method: message.method(), ..About::default() });
        let forged = id.as_ref().filter(|id| id.key.starts_with(asking::PREFIX)).map(|_| {
            Refusal::new("ambiguous", "its request has the id of one of the guard's", "Use another id")
        });
        let edits = match forged.or_else(|| self.sampling(&message, "params")) {
            Some(refusal) => Err(refusal),
            None => self.screen(&message, "", about, Expected::default()),
        };
        let edits = match edits.inspect_err(|refusal| self.log(Verdict::Refused, about, Some(refusal))) {
            _ if self.settings.only_records => Edits::new(),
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
        self.steps.push(Step::ToClient(Message {
            text: finished(message, edits),
            exchange,
            ..Message::default()
        }));
        changed.into_iter().for_each(|part| self.changed(part));
    }

    fn response(&mut self, message: Parsed, via: Option<&str>) {
        let error = message.root.get("error");
        // An error from below JSON-RPC has no id, or one of the server's own making.
        let own = message.id().map(|id| id.key).filter(|key| self.awaited.contains_key(key));
        let key = own
            .clone()
            .or(via.filter(|_| error.is_some_and(|error| error.get("code").is_some())).map(str::to_owned));
        let code = error.and_then(|error| error.get("code")?.as_text()?.parse().ok());
        let Some(awaited) = key.and_then(|key| self.awaited.remove(&key)) else {
            // A client may be laxer about ids than we are, so a result that answers nothing goes no further.
            let is_harmless =
                error.is_some() && message.id().is_none() && message.root.get("jsonrpc").is_some();
            if self.settings.only_records {
                self.steps.push(Step::ToClient(Message {
                    text: message.text,
                    is_last: true,
                    code,
                    ..Message::default()
                }));
            } else if is_harmless
                && let Ok(edits) = self.screen(&message, "", About::default(), Expected::default())
            {
                self.steps.push(Step::ToClient(Message {
                    text: finished(message, edits),
                    is_last: true,
                    code,
                    ..Message::default()
                }));
            }
            return;
        };
        let edits = match (error, &awaited.id) {
            (None, None) => return self.listed(&awaited, &message),
            (None, Some(_)) => self.result(&awaited, &message),
            (Some(_), _) => self.screen(&message, "", awaited.about(), Expected::default()),
        };
        let edits =
            match edits.inspect_err(|refusal| self.log(Verdict::Refused, awaited.about(), Some(refusal))) {
                _ if self.settings.only_records => Edits::new(),
                Ok(edits) => edits,
                Err(refusal) => match &awaited.id {
                    Some(id) => return self.error_to_client(id, awaited.exchange, &refusal),
                    None => return self.listing_failed(&awaited, Err(&refusal)),
                },
            };
        let text = match error.filter(|_| own.is_none() || awaited.id.is_none()) {
            None => finished(message, edits),
            Some(error) => {
                let own = edits.into_iter().filter(|(range, _)| error.span.range().contains(&range.start));
                let whole = edited(&message.text[..error.span.end()], own.collect());
                let error = &whole[error.span.start()..];
                let Some(id) = &awaited.id else { return self.listing_failed(&awaited, Ok((error, code))) };
                format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#)
            }
        };
        self.steps.push(Step::ToClient(Message {
            text,
            exchange: awaited.exchange,
            is_last: true,
            code,
            ..Message::default()
        }));
    }

    fn result(&mut self, awaited: &Awaited, message: &Parsed) -> Result<Edits, Refusal> {
        let result = message.root.get("result");
        let at = |key| result.and_then(|result| result.get(key));
        self.sampling(message, "result").map_or(Ok(()), Err)?;
        if at("resultType").and_then(Node::as_str) == Some("input_required") {
            awaited
                .call
                .iter()
                .for_each(|call| asking::remember(&mut locked(&self.ward).rounds, call.clone()));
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
            let ward = &mut *locked(&self.ward);
            ward.catalog
                .list(Part::Tool)
                .entries
                .values()
                .filter_map(|tool| tool.output_schema.clone())
                .collect()
        } else {
            awaited.output_schema.iter().cloned().collect()
        };
        let mut edits = self.screen(
            message,
            judged,
            awaited.about(),
            Expected { schemas: &schemas, is_page: awaited.is_page },
        )?;
        edits.extend(edit);
        Ok(edits)
    }

    fn without_hidden(
        &mut self,
        part: Part,
        awaited: &Awaited,
        message: &Parsed,
    ) -> Result<Option<(std::ops::Range<usize>, String)>, Refusal> {
        let (list, entries) = self.take_list(part, awaited, message)?;
        let is_whole = awaited.is_first_page && message.root.at(&["result", "nextCursor"]).is_none();
        if is_whole {
            self.seen_whole(part, &entries.iter().map(|entry| entry.name.clone()).collect(), awaited.notices);
        }
        let Some(refusal) = entries.iter().find_map(|entry| entry.refusal.as_ref()) else { return Ok(None) };
        let kept: Vec<_> = list
            .items()
            .iter()
            .zip(&entries)
            .filter(|(_, entry)| entry.refusal.is_none())
            .map(|(item, _)| message.written(item))
            .collect();
        let offers_none =
            || locked(&self.ward).catalog.list(part).entries.values().all(|entry| entry.refusal.is_some());
        // An empty list would look like a server that has nothing to offer.
        if kept.is_empty() && message.root.at(&["result", "nextCursor"]).is_none() && offers_none() {
            return Err(Refusal {
                cause: format!(
                    "nothing is left of its {}, since {}",
                    counted(entries.len(), part.noun()),
                    refusal.cause
                ),
                ..refusal.clone()
            });
        }
        Ok(Some((list.span.range(), format!("[{}]", kept.join(",")))))
    }

    fn instructions(
        &mut self,
        text: Option<&Node>,
        message: &Parsed,
    ) -> Result<Option<(std::ops::Range<usize>, String)>, Refusal> {
        let Some(text) = text.filter(|text| text.as_str() != Some("")) else {
            locked(&self.ward).catalog.close(Part::Instructions);
            return Ok(None);
        };
        let entries = self.take_page(&Page {
            part: Part::Instructions,
            json: message.written(text),
            is_first: true,
            is_last: true,
        })?;
        let notice = |refusal: Refusal| {
            Refusal { cause: format!("its instructions are withheld, since {}", refusal.cause), ..refusal }
                .words(&self.settings.name)
        };
        Ok(entries
            .into_iter()
            .find_map(|entry| entry.refusal)
            .map(|refusal| (text.span.range(), quoted(&notice(refusal)))))
    }

    /// `body` is the key of what may hold requests for input.
    fn sampling(&self, message: &Parsed, body: &str) -> Option<Refusal> {
        let inputs = message
            .root
            .at(&[body, "inputRequests"])
            .map_or(&[][..], Node::members)
            .iter()
            .map(|input| &input.value);
        let mut methods = inputs
            .chain([&message.root])
            .flat_map(Node::members)
            .filter(|member| member.key.eq_ignore_ascii_case("method"));
        let is_asked = methods.any(|method| {
            method.value.as_str().is_some_and(|method| method.trim().eq_ignore_ascii_case(SAMPLING))
        });
        (is_asked && self.settings.rules.sampling != Some(true)).then(|| {
            Refusal::new(
                "sampling",
                "it wants the client's model to run a prompt of its own",
                format!("To allow that, set {}", self.settings.key("sampling = true")),
            )
        })
    }

    fn screen(
        &mut self,
        message: &Parsed,
        judged: &str,
        about: About<'_>,
        Expected { schemas, is_page }: Expected<'_>,
    ) -> Result<Edits, Refusal> {
        let (rules, root) = (&self.settings.rules, &message.root);
        let (mut edits, found) = {
            let ward = &mut *locked(&self.ward);
            let mut screening = Screening {
                screen: &mut ward.screen,
                credentials: Some(&*ward.credentials).filter(|_| rules.mask_secrets != Some(false)),
                written: &ward.written,
                fixed: root
                    .get("result")
                    .map(|result| results::fixed_values(result, schemas))
                    .unwrap_or_default(),
                key_lines: <_>::default(),
                found: <_>::default(),
            };
            (screening.message(root, judged, is_page), screening.found)
        };
        let orders = rules.orders;
        let is_told = |found: &&Found| !matches!(found, Found::Order(_)) || orders != Some(Orders::Allow);
        edits.extend(results::warning(found.iter().filter(is_told), root));
        for found in &found {
            if matches!(found, Found::Order(_)) && orders == Some(Orders::Block) {
                let next = format!("Look at the source yourself, or change {}", self.settings.key("orders"));
                return Err(Refusal::new(
                    found.check(),
                    format!("its answer is withheld, since {}", found.words()),
                    next,
                ));
            }
            // Whatever the tool was taken for, this shows that it returns what strangers write.
            if !matches!(found, Found::Secret(_)) {
                let source = format!(
                    "{}/{}",
                    self.settings.name,
                    mcpwarrant_document::text::shorten(about.name.or(about.method).unwrap_or("error"), 80)
                );
                self.settings
                    .machine
                    .surroundings
                    .take_in(Trait::UntrustedInput, &source)
                    .map_err(Refusal::unavailable)?;
            }
            let verdict =
                if is_told(&found) && !edits.is_empty() { Verdict::Altered } else { Verdict::Noted };
            self.log(verdict, about, Some(&Refusal::new(found.check(), found.words(), "")));
        }
        Ok(edits)
    }
}

fn finished(message: Parsed, edits: Edits) -> String {
    if edits.is_empty() { message.text } else { edited(&message.text, edits) }
}
