//! A client for an OpenAI-compatible chat completions endpoint.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use mcpwarrant_document::text::shorten;
use mcpwarrant_redact::MASK;
use mcpwarrant_redact::secret::{self, Context};
use mcpwarrant_wire::http::{self, Client};
use mcpwarrant_wire::loopback::is_loopback;
use serde_json::Value;

use crate::credentials::{authorization_header, secret_in};
use crate::facts::Facts;
use crate::selection::Model;

const ATTEMPTS: u32 = 5;
const PATH: &str = "chat/completions";

pub(super) struct Endpoint {
    /// The key that is sent, which no output may show.
    pub token: Option<String>,
    client: Client,
    pub model: String,
    /// The endpoint's URL without its query or password, which makes it safe to show.
    pub address: String,
    timeout: Duration,
}

pub(super) enum Failure {
    /// This request was refused or its answer is unusable, but another request may work.
    Refused(String),
    /// The endpoint is not working, so no further request should be sent.
    Unavailable(String),
}

impl Failure {
    pub(super) fn words(&self) -> &str {
        let (Self::Refused(words) | Self::Unavailable(words)) = self;
        words
    }
}

impl Endpoint {
    pub(super) fn new(model: &Model, facts: &Facts<'_>) -> Result<Self> {
        let token = secret_in(model.token_variable.as_deref(), "--judge-token-env", facts.host)?;
        if token.is_some() && model.url.scheme() == "http" && !is_loopback(&model.url) {
            bail!("--judge-token-env needs an `https` URL, or one on this machine");
        }
        let mut url = model.url.clone();
        match model.url.path().trim_end_matches('/') {
            "" => url.set_path(&format!("v1/{PATH}")),
            path if path.ends_with(PATH) => {}
            path => url.set_path(&format!("{path}/{PATH}")),
        }
        let headers = token.as_deref().map(authorization_header);
        let remote = mcpwarrant_wire::Remote { url: url.to_string(), headers: headers.into_iter().collect() };
        Ok(Self {
            client: Client::new(&remote, ("mcpwarrant", env!("CARGO_PKG_VERSION")))
                .map_err(|gap| anyhow!("--judge: {}", gap.reason))?,
            token,
            model: model.name.clone(),
            address: url.origin().ascii_serialization() + url.path(),
            timeout: facts.selection.timeout,
        })
    }

    /// Sends `request` and returns the model's message. It retries when the endpoint is busy.
    pub(super) async fn complete(&self, mut request: Value) -> Result<Value, Failure> {
        (request["model"], request["temperature"]) = (self.model.clone().into(), 0.into());
        let seconds = self.timeout.as_secs_f64();
        let timed_out =
            || Failure::Unavailable(format!("it did not answer within {seconds} s; try a longer --timeout"));
        for attempt in 0..ATTEMPTS {
            let (status, wait, body) =
                tokio::time::timeout(self.timeout, self.post(&request)).await.map_err(|_| timed_out())??;
            let mut body = body.parse::<Value>().unwrap_or_default();
            let said = body["error"]["message"].as_str().or(body["error"].as_str());
            let said = said.map(|words| format!(" ({})", shorten(words, 200))).unwrap_or_default();
            let refusal = format!("it answered with HTTP status {status}{said}");
            let wait = wait.unwrap_or(Duration::from_millis(500 << attempt));
            match status {
                200 if body["choices"][0]["finish_reason"] == "length" => {
                    return Err(Failure::Refused("its answer was cut off".to_owned()));
                }
                200 => {
                    let message =
                        body.pointer_mut("/choices/0/message").map(Value::take).filter(Value::is_object);
                    return message.ok_or(Failure::Refused("its answer is not a chat completion".to_owned()));
                }
                429 | 503 if wait <= self.timeout && attempt + 1 < ATTEMPTS => tokio::time::sleep(wait).await,
                429 | 503 if wait > self.timeout => {
                    let seconds = wait.as_secs_f64();
                    return Err(Failure::Unavailable(format!(
                        "{refusal}, and waiting {seconds} s takes a longer --timeout"
                    )));
                }
                400 | 413 | 422 | 500 => return Err(Failure::Refused(refusal)),
                _ => return Err(Failure::Unavailable(refusal)),
            }
        }
        Err(timed_out())
    }

    async fn post(&self, request: &Value) -> Result<(u16, Option<Duration>, String), Failure> {
        let failed = |gap: mcpwarrant_model::Gap| Failure::Unavailable(gap.reason);
        let response = self.client.post(&self.client.url, <_>::default(), request).await.map_err(failed)?;
        let wait = http::header(&response, "retry-after")
            .and_then(|seconds| seconds.trim().parse().ok())
            .map(Duration::from_secs);
        Ok((response.status().as_u16(), wait, http::body(response).await.map_err(failed)?))
    }
}

/// Returns `node` as JSON with its secrets masked.
pub(super) fn masked(node: &mcpwarrant_model::Node, redactor: &mcpwarrant_model::Redactor) -> Value {
    let text = redactor.json(node);
    // JSON that serde cannot hold, such as a huge number, is sent as a string.
    let mut value = text.parse().unwrap_or_else(|_| Value::from(&*text));
    mask_by_name(&mut value, "");
    value
}

/// Masks values whose key marks them as secret. A schema's sample values are judged by their property's name.
fn mask_by_name(value: &mut Value, name: &str) {
    match value {
        Value::String(text) => {
            for found in secret::find(text, Context::Setting(name)).into_iter().rev() {
                text.replace_range(found.range, MASK);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask_by_name(item, name)),
        Value::Object(members) => members.iter_mut().for_each(|(key, member)| {
            let is_sample = ["const", "default", "enum", "example", "examples"].contains(&key.as_str());
            mask_by_name(member, if is_sample { name } else { key });
        }),
        _ => {}
    }
}
