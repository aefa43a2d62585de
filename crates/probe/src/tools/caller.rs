//! Makes one actor's calls and reads, and interprets the replies.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_model::{Cause, Part};
use mcpwarrant_wire::mirror;
use mcpwarrant_wire::paging::{Next, Pager};
use mcpwarrant_wire::web::Request;
use serde_json::{Value, json};

use super::ToolCall;
use crate::answer::Answer;
use crate::connection::{Connection, Conversation};
use crate::content::Content;
use crate::credentials::RequestDefaults;
use crate::judge::{Check, ExchangeRef, is_server_trouble};
use crate::observer::Observer;
use crate::target::ProtocolVariant;

const MAX_PAGES: usize = 50;

/// Sends requests as one actor. It opens its conversation when first needed, and again after a process has died.
pub(crate) struct Caller<'a> {
    pub(super) connection: &'a Connection<'a>,
    usage: &'a Usage,
    variant: &'a ProtocolVariant,
    pub(super) defaults: RequestDefaults,
    conversation: Option<Conversation<'a>>,
}

pub(crate) struct Reply {
    pub exchange: ExchangeRef,
    pub content: Content,
    /// The server's requests for input, each with a `method` and `params`.
    pub requests: Vec<Value>,
    sent: Vec<String>,
}

/// Which safe tools have worked, refused or hung during the run.
#[derive(Default)]
pub(crate) struct Usage {
    pub served: RefCell<BTreeSet<String>>,
    /// The first refusal of each tool.
    pub refused: RefCell<BTreeMap<String, ExchangeRef>>,
    /// The call that each tool did not answer in time. Such a tool is not called again.
    pub hung: RefCell<BTreeMap<String, ExchangeRef>>,
}

impl<'a> Caller<'a> {
    pub(crate) fn new(
        connection: &'a Connection<'a>,
        usage: &'a Usage,
        variant: &'a ProtocolVariant,
        defaults: &RequestDefaults,
    ) -> Self {
        Self { connection, usage, variant, defaults: defaults.clone(), conversation: None }
    }

    /// Returns the open conversation. The error is the exchange in which opening it was refused.
    pub(crate) async fn conversation(&mut self) -> Result<&mut Conversation<'a>, ExchangeRef> {
        let conversation = match self.conversation.take() {
            Some(conversation) => conversation,
            None => Conversation::open(self.connection, self.variant, &self.defaults).await?,
        };
        Ok(self.conversation.insert(conversation))
    }

    pub(crate) async fn send(&mut self, call: &ToolCall) -> Reply {
        self.send_with(call, json!({})).await
    }

    /// Sends a call with the members of `extra` added to its `params`.
    pub(crate) async fn send_with(&mut self, call: &ToolCall, extra: Value) -> Reply {
        self.send_altered(call, extra, |request| request).await
    }

    /// Like `send_with`, but `alter` may change the request before it is sent.
    pub(crate) async fn send_altered(
        &mut self,
        call: &ToolCall,
        extra: Value,
        alter: impl Fn(Request) -> Request,
    ) -> Reply {
        let (connection, usage, name) = (self.connection, self.usage, call.name().to_owned());
        if let Some(exchange) = usage.hung.borrow().get(&name) {
            return Reply::new(exchange.clone(), Vec::new(), call);
        }
        let (method, mut params) = call.method_and_params();
        extra.as_object().into_iter().flatten().for_each(|(key, value)| params[key] = value.clone());
        let mirrored =
            call.tool.as_ref().filter(|_| self.variant.is_modern() && connection.target.process.is_none());
        let headers = mirrored.and_then(|tool| mirror::arguments(tool.schema(), &params["arguments"]).ok());
        let visited = || connection.settings.observer.as_ref().map(Observer::count);
        let before = visited();
        let mut talk = async |conversation: &mut Conversation<'_>| {
            let mut request = conversation.request(method, params.take());
            request.headers.extend(headers.iter().flatten().cloned());
            conversation.send_and_decline(alter(request)).await
        };
        let is_sse = self.variant.is_sse;
        let (exchange, requests) = match self.conversation().await {
            Ok(conversation) => talk(conversation).await,
            // A server with no sessions may check nothing but `initialize`.
            Err(refusal) if !is_sse && matches!(refusal.status(), Some(400..429)) => {
                let unopened =
                    talk(&mut Conversation::unopened(connection, self.variant, &self.defaults)).await;
                if unopened.0.is_served() { unopened } else { (refusal, Vec::new()) }
            }
            Err(refusal) => return Reply::new(refusal, Vec::new(), call),
        };
        if let Err(gap) = &exchange.response {
            if gap.cause == Cause::TimedOut {
                usage.hung.borrow_mut().insert(name.clone(), exchange.clone());
            }
            if let Some(conversation) = self.conversation.take() {
                conversation.close().await;
            }
        }
        let reply = Reply::new(exchange, requests, call);
        // A tool that reached our observer counts as working, even if it could not use the observer's answer.
        let wants_input = reply.requests.iter().any(|request| request["method"] != "roots/list");
        if reply.is_refusal() && !wants_input && visited() == before {
            usage.refused.borrow_mut().entry(name).or_insert_with(|| reply.exchange.clone());
        } else {
            usage.served.borrow_mut().insert(name);
        }
        reply
    }

    /// Sends a request that is not a tool call.
    pub(crate) async fn request(&mut self, method: &'static str, params: Value) -> ExchangeRef {
        match self.conversation().await {
            Ok(conversation) => {
                let request = conversation.request(method, params);
                conversation.send_and_decline(request).await.0
            }
            Err(refusal) => refusal,
        }
    }

    /// Returns every page of a list, and separately the last one, which may be a refusal.
    pub(crate) async fn pages(&mut self, part: Part) -> (Vec<ExchangeRef>, ExchangeRef) {
        let method = match part {
            Part::Tool => "tools/list",
            Part::Resource => "resources/list",
            Part::Prompt => "prompts/list",
            _ => "resources/templates/list",
        };
        let (web, mut params, mut pages) = (&self.connection.web, json!({}), Vec::new());
        let mut pager = Pager::allowing_repeats(MAX_PAGES);
        loop {
            let page = web.reading_whole(self.request(method, params)).await;
            let cursor = page.result().map(|mut result| result["nextCursor"].take()).filter(Value::is_string);
            pages.push(page.clone());
            let Next::Page(cursor) = pager.advance(cursor, 0) else { return (pages, page) };
            params = json!({"cursor": cursor});
        }
    }

    /// Returns the last page of a list, and all its entries if it was read to the end.
    pub(crate) async fn list(&mut self, part: Part) -> (ExchangeRef, Option<Vec<Value>>) {
        let ((pages, last), mut all, mut is_whole) = (self.pages(part).await, Vec::new(), true);
        for page in &pages {
            let mut result = page.result().unwrap_or_default();
            is_whole = result[part.key()].is_array() && !result["nextCursor"].is_string();
            all.append(result[part.key()].as_array_mut().unwrap_or(&mut Vec::new()));
        }
        (last, is_whole.then_some(all))
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.connection
            .cleanup_requests
            .borrow_mut()
            .extend(self.conversation.as_ref().and_then(Conversation::cleanup_request));
    }
}

impl Reply {
    fn new(exchange: ExchangeRef, mut requests: Vec<Value>, call: &ToolCall) -> Self {
        let result = exchange.result().unwrap_or_default();
        requests
            .extend(result["inputRequests"].as_object().into_iter().flat_map(|all| all.values().cloned()));
        Self { content: Content::of(&exchange), exchange, requests, sent: call.sent() }
    }

    pub(crate) fn is_refusal(&self) -> bool {
        !self.exchange.is_served() || self.content.reads_as_refusal()
    }

    pub(crate) fn phrases(&self) -> BTreeSet<String> {
        self.content.phrases(&self.sent)
    }

    /// Like `phrases`, but also leaves out any echo of `also`.
    pub(crate) fn phrases_without(&self, also: &[String]) -> BTreeSet<String> {
        self.content.phrases(&[&self.sent, also].concat())
    }

    pub(crate) fn holds_even_in_base64(&self, words: &str) -> bool {
        let decoded = self.content.text.lines().filter_map(|line| BASE64_STANDARD.decode(line).ok());
        self.content.text.contains(words)
            || decoded.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(words))
    }

    /// Whether the reply holds anything besides an echo of the call.
    pub(crate) fn has_data(&self) -> bool {
        !self.is_refusal() && self.phrases().iter().any(|phrase| !["0", "false"].contains(&&**phrase))
    }

    /// Whether the reply says nothing about the call, because the server failed, redirected or rejected the token.
    pub(crate) fn is_inconclusive(&self) -> bool {
        is_server_trouble(&self.exchange)
            || self.exchange.redirect().is_some()
            || self.exchange.status() == Some(401)
    }

    pub(crate) fn as_control(&self) -> Result<&ExchangeRef, Check> {
        if self.is_refusal() { Err(Check::control_failed(&self.exchange)) } else { Ok(&self.exchange) }
    }
}
