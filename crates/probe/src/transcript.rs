//! Renders exchanges for reports and evidence, without secrets and without a user's data.

use mcpwarrant_document::text::counted;
use mcpwarrant_model::SafeText;
use mcpwarrant_model::probe::{self, Message};
use mcpwarrant_wire::web::{Exchange, Request};
use serde_json::Value;

use crate::answer::Answer;
use crate::connection::STDIN;
use crate::html;
use crate::judge::Check;
use crate::secrets::Mask;

/// Headers that say nothing about a boundary.
const HIDDEN_HEADERS: [&str; 7] =
    ["date", "content-length", "connection", "keep-alive", "transfer-encoding", "etag", "vary"];
/// The fields of an issued token or client that are shown. The secrets among them are masked later.
const SHOWN_FIELDS: &str = "token_type expires_in scope access_token refresh_token id_token client_id client_secret \
                      redirect_uris grant_types response_types token_endpoint_auth_method";
/// The shell variables that a `curl` line may use and the user did not supply, each with what to put in it.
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
const MAX_BODY_LENGTH: usize = 1_500;

pub(crate) fn exchanges(check: &Check, mask: &Mask) -> Vec<probe::Exchange> {
    let control = check.control.iter().map(|exchange| ("control", exchange));
    let all = control.chain(check.attempt.iter().map(|exchange| ("attempt", exchange)));
    let message = |line: &str, headers: &[(String, String)], body: &str| Message {
        line: mask.line(line),
        headers: headers
            .iter()
            .filter(|(name, _)| !HIDDEN_HEADERS.contains(&&**name))
            .map(|(name, value)| mask.line(&format!("{name}: {value}")))
            .collect(),
        body: mask.text(body, MAX_BODY_LENGTH),
    };
    all.map(|(role, exchange)| {
        let Request { method, url, headers, body } = &shown_request(exchange, check.is_violated());
        let line = if *method == STDIN { (*method).to_owned() } else { format!("{method} {url}") };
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

/// Hides the arguments of a request, which may be a user's data, unless they are needed to repeat a violation.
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

/// Reduces a result to its shape, because it is a user's data. An error about a call or a read is hidden too.
fn shown_body(exchange: &Exchange) -> String {
    let shape = |(key, value): (&String, &Value)| {
        let shown = value.as_array().map_or("…".to_owned(), |items| counted(items.len(), "item"));
        (key.clone(), Value::from(shown))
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
                let unknown = issued
                    .iter_mut()
                    .filter(|(key, _)| SHOWN_FIELDS.split_whitespace().all(|known| known != *key));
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
    let option = |(name, value): &(String, String)| format!(" -H {}", mask.word(&format!("{name}: {value}")));
    let headers: String = request.headers.iter().map(option).collect();
    let body = match &*request.body {
        "" => String::new(),
        body => format!(" --data-raw {}", mask.word(body)),
    };
    let line = format!("curl -gi{verb} {}{headers}{body}", mask.word(request.url.as_str()));
    let working = VARIABLES.iter().filter(|(name, _)| line.contains(&format!("\"${name}\"")));
    let legend: String = working.map(|(name, what)| format!("  # {name}: {what}")).collect();
    Some(mask.command(&(line + &legend)))
}
