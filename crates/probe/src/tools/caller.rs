//! One actor's calls and reads, and what came of them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use mcpwarrant_model::Cause;
use mcpwarrant_wire::mirror;
use mcpwarrant_wire::web::Request;
use serde_json::{Value, json};

use super::Ask;
use crate::answer::Answer;
use crate::content::Content;
use crate::judge::{Check, Seen, is_trouble};
use crate::link::{Dress, Link, Way};
use crate::observer::Observer;
use crate::run::Run;

const MOST_PAGES: usize = 50;

/// Its conversation is opened when it is needed, and again after a process has died.
pub(crate) struct Caller<'a> {
    run: &'a Run,
    way: Way,
    dress: Dress,
    link: Option<Link<'a>>,
}

pub(crate) struct Reply {
    pub seen: Seen,
    pub content: Content,
    /// The input that the server asked for: each with a `method` and `params`.
    pub requests: Vec<Value>,
    sent: Vec<String>,
}

/// How the safe tools have fared in the whole run.
#[derive(Default)]
pub(crate) struct Usage {
    pub served: RefCell<BTreeSet<String>>,
    /// Each with its first refusal.
    pub refused: RefCell<BTreeMap<String, Seen>>,
    /// Each with the call that it did not answer. It is not called again.
    pub hung: RefCell<BTreeMap<String, Seen>>,
}

impl<'a> Caller<'a> {
    pub(crate) fn new(run: &'a Run, way: &Way, dress: &Dress) -> Self {
        Self { run, way: way.clone(), dress: dress.clone(), link: None }
    }

    /// The error is the exchange in which it was refused.
    pub(crate) async fn link(&mut self) -> Result<&mut Link<'a>, Seen> {
        let link = match self.link.take() {
            Some(link) => link,
            None => Link::open(self.run, &self.way, &self.dress).await?,
        };
        Ok(self.link.insert(link))
    }

    pub(crate) async fn ask(&mut self, ask: &Ask) -> Reply {
        self.ask_altered(ask, json!({}), |request| request).await
    }

    /// `extra` goes beside the arguments.
    pub(crate) async fn ask_altered(
        &mut self,
        ask: &Ask,
        extra: Value,
        alter: impl Fn(Request) -> Request,
    ) -> Reply {
        let (run, name) = (self.run, ask.name().to_owned());
        if let Some(seen) = run.usage.hung.borrow().get(&name) {
            return Reply::new(seen.clone(), Vec::new(), ask);
        }
        let (method, mut params) = ask.method_and_params();
        extra.as_object().into_iter().flatten().for_each(|(key, value)| params[key] = value.clone());
        let mirrored = ask.tool.as_ref().filter(|_| self.way.is_modern() && run.process.is_none());
        let headers = mirrored.and_then(|tool| mirror::arguments(tool.schema(), &params["arguments"]).ok());
        let visited = || run.settings.observer.as_ref().map(Observer::count);
        let before = visited();
        let mut talk = async |link: &mut Link<'_>| {
            let mut request = link.request(method, params.take());
            request.headers.extend(headers.iter().flatten().cloned());
            link.converse(alter(request)).await
        };
        let is_sse = self.way.is_sse;
        let (seen, requests) = match self.link().await {
            Ok(link) => talk(link).await,
            // A server with no sessions may guard nothing but `initialize`.
            Err(refusal) if !is_sse && matches!(refusal.status(), Some(400..429)) => {
                let unopened = talk(&mut Link::unopened(run, &self.way, &self.dress)).await;
                if unopened.0.is_served() { unopened } else { (refusal, Vec::new()) }
            }
            Err(refusal) => return Reply::new(refusal, Vec::new(), ask),
        };
        if let Err(gap) = &seen.response {
            run.usage
                .hung
                .borrow_mut()
                .extend((gap.cause == Cause::TimedOut).then(|| (name.clone(), seen.clone())));
            if let Some(link) = self.link.take() {
                link.close().await;
            }
        }
        let reply = Reply::new(seen, requests, ask);
        // Our observer's answer is not what a tool expects of its upstream.
        let wants_input = reply.requests.iter().any(|request| request["method"] != "roots/list");
        if reply.is_refusal() && !wants_input && visited() == before {
            run.usage.refused.borrow_mut().entry(name).or_insert_with(|| reply.seen.clone());
        } else {
            run.usage.served.borrow_mut().insert(name);
        }
        reply
    }

    /// For any method that calls no tool.
    pub(crate) async fn request(&mut self, method: &'static str, params: Value) -> Seen {
        match self.link().await {
            Ok(link) => {
                let request = link.request(method, params);
                link.converse(request).await.0
            }
            Err(refusal) => refusal,
        }
    }

    /// Every page of the list of `noun`s. The last, which may be a refusal, comes once more.
    pub(crate) async fn pages(&mut self, noun: &str) -> (Vec<Seen>, Seen) {
        let method = match noun {
            "tool" => "tools/list",
            "resource" => "resources/list",
            "prompt" => "prompts/list",
            _ => "resources/templates/list",
        };
        let (web, mut params, mut pages) = (&self.run.web, json!({}), Vec::new());
        loop {
            let page = web.reading_whole(self.request(method, params)).await;
            let cursor = page.result().map(|mut result| result["nextCursor"].take()).filter(Value::is_string);
            pages.push(page.clone());
            match cursor.filter(|_| pages.len() < MOST_PAGES) {
                Some(cursor) => params = json!({"cursor": cursor}),
                None => return (pages, page),
            }
        }
    }

    /// The last page, and the entries of all. They are `None` unless the list is whole.
    pub(crate) async fn list(&mut self, noun: &str) -> (Seen, Option<Vec<Value>>) {
        let ((pages, last), mut all, mut is_whole) = (self.pages(noun).await, Vec::new(), true);
        for page in &pages {
            let mut result = page.result().unwrap_or_default();
            is_whole = result[format!("{noun}s")].is_array() && !result["nextCursor"].is_string();
            all.append(result[format!("{noun}s")].as_array_mut().unwrap_or(&mut Vec::new()));
        }
        (last, is_whole.then_some(all))
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        self.run.farewells.borrow_mut().extend(self.link.as_ref().and_then(Link::farewell));
    }
}

impl Reply {
    fn new(seen: Seen, mut requests: Vec<Value>, ask: &Ask) -> Self {
        let result = seen.result().unwrap_or_default();
        requests
            .extend(result["inputRequests"].as_object().into_iter().flat_map(|all| all.values().cloned()));
        Self { content: Content::of(&seen), seen, requests, sent: ask.sent() }
    }

    pub(crate) fn is_refusal(&self) -> bool {
        !self.seen.is_served() || self.content.poses_as_result()
    }

    pub(crate) fn phrases(&self) -> BTreeSet<String> {
        self.content.phrases(&self.sent)
    }

    /// Without an echo of `also` either.
    pub(crate) fn phrases_without(&self, also: &[String]) -> BTreeSet<String> {
        self.content.phrases(&[&self.sent, also].concat())
    }

    pub(crate) fn holds_even_in_base64(&self, words: &str) -> bool {
        let decoded = self.content.text.lines().filter_map(|line| BASE64_STANDARD.decode(line).ok());
        self.content.text.contains(words)
            || decoded.into_iter().any(|bytes| String::from_utf8_lossy(&bytes).contains(words))
    }

    /// Whether it was served something beside an echo.
    pub(crate) fn has_data(&self) -> bool {
        !self.is_refusal() && self.phrases().iter().any(|phrase| !["0", "false"].contains(&&**phrase))
    }

    /// Whether it says nothing about the call: the server is in trouble, or does not take the token.
    pub(crate) fn is_beside_the_point(&self) -> bool {
        is_trouble(&self.seen) || self.seen.redirect().is_some() || self.seen.status() == Some(401)
    }

    pub(crate) fn as_control(&self) -> Result<&Seen, Check> {
        if self.is_refusal() { Err(Check::failed("the control", &self.seen)) } else { Ok(&self.seen) }
    }
}
