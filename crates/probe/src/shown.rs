//! What is shown of an exchange: no secret, and none of a user's data.

use mcpwarrant_document::text::counted;
use mcpwarrant_model::SafeText;
use mcpwarrant_model::probe::{self, Message};
use mcpwarrant_wire::web::{Exchange, Request};
use serde_json::Value;

use crate::answer::Answer;
use crate::judge::Check;
use crate::vault::Mask;
use crate::{html, link};

/// Headers that say nothing about a boundary.
const NOISE: [&str; 7] =
    ["date", "content-length", "connection", "keep-alive", "transfer-encoding", "etag", "vary"];
/// What is shown of a token or a client that was issued. The secrets among these are masked by their names.
const ISSUED: &str = "token_type expires_in scope access_token refresh_token id_token client_id client_secret \
                      redirect_uris grant_types response_types token_endpoint_auth_method";
/// The variables of a `curl` line that the user has not supplied themselves.
const VARIABLES: [(&str, &str); 8] = [
    ("BAD_TOKEN", "a token as the condition describes it"),
    ("SESSION", "the Mcp-Session-Id that a new `initialize` returns"),
    ("CLIENT_ID", "a client of yours, since the run's own was deleted"),
    ("CODE", "from a new login"),
    ("VERIFIER", "the PKCE verifier, as the condition describes it"),
    ("REFRESH_TOKEN", "from a new login"),
    ("FORM_VALUE", "the hidden field of a new page"),
    ("HANDLE", "a new one of the first user's"),
];
const LONGEST_BODY: usize = 1_500;
pub(crate) const LONGEST_LINE: usize = 1_000;

pub(crate) fn exchanges(check: &Check, mask: &Mask) -> Vec<probe::Exchange> {
    let all = check
        .control
        .iter()
        .map(|seen| ("control", seen))
        .chain(check.attempt.iter().map(|seen| ("attempt", seen)));
    let message = |line: &str, headers: &[(String, String)], body: &str| Message {
        line: mask.text(line, LONGEST_LINE),
        headers: headers
            .iter()
            .filter(|(name, _)| !NOISE.contains(&&**name))
            .map(|(name, value)| mask.text(&format!("{name}: {value}"), LONGEST_LINE))
            .collect(),
        body: mask.text(body, LONGEST_BODY),
    };
    all.map(|(role, exchange)| {
        let Request { method, url, headers, body } = &shown_request(exchange, check.is_violated());
        let line = if *method == link::STDIN { (*method).to_owned() } else { format!("{method} {url}") };
        let response = match &exchange.response {
            Ok(response) if response.status == 0 => message("", &[], &shown_body(exchange)),
            Ok(response) => {
                message(&format!("HTTP {}", response.status), &response.headers, &shown_body(exchange))
            }
            Err(gap) => message(&gap.reason, &[], ""),
        };
        probe::Exchange { role, request: message(&line, headers, body), response }
    })
    .collect()
}

/// An argument may be a user's data. It is kept only where it is needed to repeat a violation.
fn shown_request(exchange: &Exchange, is_proof: bool) -> Request {
    let mut request = exchange.request.clone();
    let Some(mut message) =
        request.body.parse::<Value>().ok().filter(|_| !is_proof && exchange.is_about_data())
    else {
        return request;
    };
    let is_call = message["method"] == "tools/call";
    for (key, value) in message["params"].as_object_mut().into_iter().flatten() {
        match (&**key, value) {
            ("name" | "_meta", _) => {}
            ("arguments", Value::Object(arguments)) => {
                arguments.values_mut().for_each(|value| *value = "…".into())
            }
            (_, value) => *value = "…".into(),
        }
    }
    let mirrors = request.headers.iter_mut().filter(|(name, _)| {
        name.starts_with("mcp-param-")
            || name.starts_with("x-")
            || name == "remote-user"
            || (name == "mcp-name" && !is_call)
    });
    mirrors.for_each(|(_, value)| *value = "…".to_owned());
    Request { body: message.to_string(), ..request }
}

/// A result is the user's data, so only its shape is kept. An error about a call or a read may be, too.
fn shown_body(exchange: &Exchange) -> String {
    let shape = |(key, value): (&String, &Value)| {
        (
            key.clone(),
            Value::from(value.as_array().map_or("…".to_owned(), |items| counted(items.len(), "item"))),
        )
    };
    match exchange.result() {
        Some(Value::Object(result)) => {
            serde_json::json!({"result": result.iter().map(shape).collect::<Value>()}).to_string()
        }
        _ if exchange.is_served() => "(data, left out)".to_owned(),
        _ if exchange.is_about_data() && !exchange.body().is_empty() => {
            format!("({}; the rest is left out)", exchange.summary())
        }
        _ => match exchange.json() {
            Value::Object(mut issued)
                if exchange.request.method == "POST"
                    && exchange.is_success()
                    && exchange.answers().is_empty() =>
            {
                let unknown =
                    issued.iter_mut().filter(|(key, _)| ISSUED.split_whitespace().all(|known| known != *key));
                unknown.for_each(|(_, value)| *value = "…".into());
                Value::Object(issued).to_string()
            }
            _ => html::text(exchange.body()),
        },
    }
}

pub(crate) fn curl(request: &Request, mask: &Mask) -> Option<SafeText> {
    let verb = match request.method {
        "GET" | "POST" => String::new(),
        "DELETE" | "OPTIONS" => format!(" -X {}", request.method),
        _ => return None,
    };
    let headers: String = request
        .headers
        .iter()
        .map(|(name, value)| format!(" -H {}", mask.word(&format!("{name}: {value}"))))
        .collect();
    let body = if request.body.is_empty() {
        String::new()
    } else {
        format!(" --data-raw {}", mask.word(&request.body))
    };
    let line = format!("curl -gi{verb} {}{headers}{body}", mask.word(request.url.as_str()));
    let used = VARIABLES.iter().filter(|(name, _)| line.contains(&format!("\"${name}\"")));
    let legend: String = used.map(|(name, what)| format!("  # {name}: {what}")).collect();
    Some(mask.line(&(line + &legend)))
}
