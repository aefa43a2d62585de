//! Interprets a response. The status is not enough, because a 200 can hold an error and an error can hold data.

use mcpwarrant_document::text::{counted, shorten};
use mcpwarrant_wire::oauth::Challenge;
use mcpwarrant_wire::web::Exchange;
use serde_json::Value;

use crate::content::{Content, answers};

/// The prefixes of the methods whose answers may hold a user's data.
const DATA_METHODS: [&str; 6] =
    ["tools/call", "resources/read", "resources/subscribe", "subscriptions/", "prompts/get", "tasks/"];

pub(crate) trait Answer {
    /// Returns the JSON-RPC results and errors in the body.
    fn answers(&self) -> Vec<Value>;
    fn result(&self) -> Option<Value>;
    /// Whether the request got a result or a tool definition, whatever the status.
    fn is_served(&self) -> bool;
    fn is_stream(&self) -> bool;
    /// Returns the JSON-RPC method of the request.
    fn method(&self) -> Option<String>;
    /// Whether its answer may hold a user's data, even as an error.
    fn is_about_data(&self) -> bool;
    fn code(&self) -> Option<i64>;
    /// Returns the OAuth error code, from the challenge or the body.
    fn oauth_error(&self) -> Option<String>;
    /// Returns the text of the error.
    fn error_message(&self) -> String;
    /// Describes the response in a few words, without any of a user's data.
    fn summary(&self) -> String;
}

impl Answer for Exchange {
    fn answers(&self) -> Vec<Value> {
        answers(self.body())
    }

    fn result(&self) -> Option<Value> {
        let results =
            self.answers().into_iter().filter_map(|mut answer| answer.get_mut("result").map(Value::take));
        results.into_iter().find(|result| result.is_object() && result["isError"] != true)
    }

    fn is_served(&self) -> bool {
        // A long list is cut off, and then no longer parses.
        let is_long_result =
            || self.body().len() > 100_000 && self.body().find("\"result\"").is_some_and(|at| at < 100);
        self.result().is_some() || self.body().contains("\"inputSchema\"") || is_long_result()
    }

    fn is_stream(&self) -> bool {
        self.is_success()
            && self.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream"))
    }

    fn method(&self) -> Option<String> {
        Some(self.request.body.parse::<Value>().ok()?["method"].as_str()?.to_owned())
    }

    fn is_about_data(&self) -> bool {
        self.method().is_some_and(|method| DATA_METHODS.iter().any(|start| method.starts_with(start)))
    }

    fn code(&self) -> Option<i64> {
        self.answers().iter().find_map(|answer| answer["error"]["code"].as_i64())
    }

    fn oauth_error(&self) -> Option<String> {
        let challenged = Challenge::of(self).and_then(|challenge| challenge.get("error").map(str::to_owned));
        challenged.or_else(|| self.json()["error"].as_str().map(str::to_owned))
    }

    fn error_message(&self) -> String {
        let answer = self.answers().into_iter().next().unwrap_or_default();
        let said = [
            &answer["error"]["message"],
            &answer["error_description"],
            &answer["result"]["content"][0]["text"],
        ];
        match said.into_iter().find_map(Value::as_str) {
            Some(words) => words.to_owned(),
            None if self.json().is_null() && answer.is_null() => crate::html::text(self.body()),
            None => String::new(),
        }
    }

    fn summary(&self) -> String {
        let status = match &self.response {
            Err(gap) => return gap.reason.clone(),
            Ok(response) => (response.status != 0).then(|| format!("HTTP {}", response.status)),
        };
        let detail = if self.is_about_data() {
            private_summary(self)
        } else if self.is_served() {
            let result = self.result().unwrap_or_default();
            let list = ["tool", "resource", "prompt"]
                .into_iter()
                .find_map(|noun| Some(counted(result[format!("{noun}s")].as_array()?.len(), noun)));
            vec![list.unwrap_or_else(|| "a result".to_owned())]
        } else if self.json()["access_token"].is_string() {
            vec!["a token".to_owned()]
        } else if let Some(url) = self.redirect() {
            vec![format!("a redirect to {}", mcpwarrant_wire::oauth::discovery::canonical(&url))]
        } else {
            let words = Some(self.error_message()).filter(|words| !words.is_empty() && !self.is_success());
            let name = self.oauth_error().or(self.code().map(|code| format!("error {code}")));
            name.into_iter().chain(words.map(|words| format!("\"{}\"", shorten(&words, 80)))).collect()
        };
        let parts: Vec<_> = status.into_iter().chain(detail).collect();
        if parts.is_empty() { "no answer".to_owned() } else { parts.join(", ") }
    }
}

/// Summarises an answer that may hold a user's data. Only generic words such as "not found" are quoted.
fn private_summary(exchange: &Exchange) -> Vec<String> {
    let content = Content::of(exchange);
    let is_refusal = !exchange.is_served() || content.reads_as_refusal();
    let kind = match exchange.code() {
        Some(code) => Some(format!("error {code}")),
        None if exchange.is_served() => Some("a result".to_owned()),
        None if exchange.is_success() || exchange.status() == Some(0) => {
            exchange.answers().first().map(|_| "a tool error".to_owned())
        }
        None => Challenge::of(exchange).and_then(|challenge| challenge.get("error").map(str::to_owned)),
    };
    let words =
        content.refusal().filter(|_| is_refusal).map(|words| format!("\"{}\"", words.trim().to_lowercase()));
    kind.into_iter().chain(words).collect()
}
