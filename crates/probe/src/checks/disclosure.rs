//! Searches every response of the run for tokens, secrets and server internals.

use std::sync::LazyLock;

use mcpwarrant_document::text::counted;
use mcpwarrant_model::{Confidence, Severity};
use mcpwarrant_redact::secret::{self, Context::Prose};
use mcpwarrant_wire::oauth::Tokens;
use mcpwarrant_wire::web::Exchange;
use regex::Regex;
use serde_json::{Value, json};

use super::{messages, tokens};
use crate::answer::Answer;
use crate::content::{Content, find, pattern};
use crate::context::Context;
use crate::html;
use crate::judge::{Check, ExchangeRef, ProbeResult};

/// The kinds of internals that an error can reveal, with the worst first.
static LEAKS: LazyLock<Vec<(&str, Severity, Regex)>> = LazyLock::new(|| {
    let leaks = [
        (
            "a stack trace",
            Severity::Medium,
            r#"Traceback \(most recent|File "[ !#-~]+", line \d+|\bat [!-~]+ (?:\[as \w+\] )?\([!-~]+:\d+(?::\d+)?\)|\bat (?:file://)?/[!-~]+:\d+:\d+|\bat [\w.$<>]+\(\w+\.\w+:\d+\)|goroutine \d+ \[|\.(?:rs|go|rb|php|cs):(?:line )?\d+"#,
        ),
        (
            "SQL",
            Severity::Medium,
            r"\bSELECT\s[ -~]{1,200}\sFROM\s+\w|\b(?:INSERT INTO|DELETE FROM)\s+\w|\bUPDATE\s+\w+\s+SET\b|SQLSTATE|SQLITE_ERROR|sqlite3\.\w+Error|syntax error at or near|ORA-\d{5}",
        ),
        (
            "a file path",
            Severity::Low,
            r#"(?:^|[\s"'(=])(?:/(?:home|Users|usr|var|opt|srv|app|root|etc|tmp)(?:/[\w.@-]+){1,}\.\w+|[A-Z]:\\\w+\\[\w.\\-]+)"#,
        ),
        (
            "an internal host",
            Severity::Low,
            r"\b(?:10\.\d{1,3}|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.\d{1,3}\.\d{1,3}\b|\b[a-z][\w.-]*\.(?:internal|cluster\.local)(?:[:/\s]|$)",
        ),
    ];
    leaks
        .into_iter()
        .filter_map(|(kind, severity, pattern)| {
            Some((kind, severity, Regex::new(&format!("(?-u){pattern}")).ok()?))
        })
        .collect()
});

static PRESIGNED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    pattern(r"https?://[!-~]+[?&](?:X-(?:Amz|Goog)-Signature=\w{16}|Signature=[\w%~-]{16}|sig=[\w%]{32})")
});

/// Provokes a few errors, so that the result does not depend on which other probes ran. Returns the control.
async fn provoke(cx: Context<'_>) -> Result<ExchangeRef, Check> {
    let mut control = Err(Check::inconclusive("the server speaks no known revision of MCP"));
    for variant in &cx.survey.variants {
        let cx = Context { variant, ..cx };
        let (mut conversation, list) = cx.open_with_control().await?;
        let requests = [
            conversation.request("resources/read", json!({"uri": "made-up://resource"})),
            conversation.request("prompts/get", json!({"name": "made-up-prompt"})),
            conversation.request("made-up/method", json!({})),
            messages::cut_off(&mut conversation),
        ];
        for request in requests {
            conversation.send_unanswerable(request).await;
        }
        conversation.close().await;
        // Learning how to call the safe tools provokes their errors too.
        let _ = cx.account().await;
        control = Ok(list);
    }
    control
}

pub(crate) async fn token_echo(cx: Context<'_>) -> ProbeResult {
    tokens::takes_tokens(cx)?;
    let (token, control) = (cx.credentials.token()?, provoke(cx).await?);
    let given = &cx.settings.tokens;
    let others = [&given.expired, &given.other_audience, &given.wrong_kind, &given.narrow];
    let actors = cx.settings.plan.actors.iter().map(|actor| &actor.token);
    let sent: Vec<_> = others.into_iter().chain(actors).filter_map(Option::as_deref).chain([token]).collect();
    // A short one could be part of any text.
    if token.len() < 8 {
        return Err(Check::not_applicable("the token is too short to search for"));
    }
    let log = cx.connection.web.log();
    let is_issued =
        |exchange: &&ExchangeRef| exchange.request.url != cx.target.url && Tokens::of(exchange).is_ok();
    let echoed = log.iter().filter(|exchange| !is_issued(exchange)).find_map(|exchange| {
        let own = sent.iter().filter(|token| token.len() >= 8);
        own.into_iter().find_map(|token| place_of(token, exchange)).map(|place| (exchange, place))
    });
    let condition = "searching each response for the token that was sent";
    Ok(vec![match echoed {
        Some((exchange, place)) => {
            Check::passes_if(false, condition, format!("it came back in {place}")).showing([exchange])
        }
        None => {
            Check::passes_if(true, condition, format!("it is in none of {}", counted(log.len(), "response")))
                .against(&control)
        }
    }])
}

fn place_of(token: &str, exchange: &Exchange) -> Option<String> {
    let response = exchange.response.as_ref().ok()?;
    let header = response.headers.iter().find(|(_, value)| value.contains(token));
    let header = header.map(|(name, _)| format!("the header `{name}`"));
    header.or_else(|| response.body.contains(token).then(|| "the body".to_owned()))
}

fn sent_text(exchange: &Exchange) -> String {
    let request = &exchange.request;
    let values = request.headers.iter().map(|(_, value)| &**value);
    values.chain([request.url.as_str(), &request.body]).collect::<Vec<_>>().join("\n")
}

pub(crate) async fn error_disclosure(cx: Context<'_>) -> ProbeResult {
    let control = provoke(cx).await;
    let mut errors = cx.connection.web.log();
    errors.retain(|exchange| match exchange.is_served() {
        true => exchange.is_about_data() && Content::of(exchange).reads_as_error(),
        false => exchange.status() >= Some(400) || !exchange.answers().is_empty(),
    });
    let mut checks: Vec<Check> = Vec::new();
    for exchange in &errors {
        let Some((kind, severity, words)) = leak(&error_text(exchange), &sent_text(exchange)) else {
            continue;
        };
        let condition = format!("reading each error for {kind}");
        if checks.iter().all(|known| known.condition != condition) {
            let check = Check::passes_if(false, condition, format!("one holds {words}"));
            checks.push(check.rated(severity).showing([exchange]));
        }
    }
    if !checks.is_empty() {
        return Ok(checks);
    }
    let (control, first) =
        (control?, errors.first().ok_or_else(|| Check::inconclusive("no request produced an error"))?);
    let observed = format!("none of {} gives anything away", counted(errors.len(), "error"));
    Ok(vec![Check::passes_if(true, "reading each error", observed).against(&control).showing([first])])
}

pub(crate) async fn result_disclosure(cx: Context<'_>) -> ProbeResult {
    cx.account().await?;
    let mut results = cx.connection.web.log();
    results.retain(|exchange| exchange.is_served() && exchange.is_about_data());
    results.retain(|exchange| exchange.method().is_some_and(|method| !method.contains("subscri")));
    let mut checks: Vec<Check> = Vec::new();
    for exchange in &results {
        let (content, sent) = (Content::of(exchange), sent_text(exchange));
        let is_secret = |text: &str, found: &secret::Secret| {
            found.confidence == Confidence::High && !sent.contains(&text[found.range.clone()])
        };
        let secret = content.leaves.iter().find_map(|leaf| {
            let text = leaf.value.as_str().filter(|text| find(&PRESIGNED, text).is_none())?;
            secret::find(text, Prose)
                .into_iter()
                .find(|found| is_secret(text, found))
                .map(|found| (found.kind, Severity::High))
        });
        let Some((kind, severity)) =
            secret.or(find(&PRESIGNED, &content.text).map(|_| ("a presigned URL", Severity::Medium)))
        else {
            continue;
        };
        let request: Value = exchange.request.body.parse().unwrap_or_default();
        let tool = request["params"]["name"].as_str();
        let condition = tool
            .map_or("reading each resource".to_owned(), |tool| format!("reading each result of `{tool}`"));
        if checks.iter().all(|known| known.condition != condition) {
            let check = Check::passes_if(false, condition, format!("one holds {kind}"));
            checks.push(check.rated(severity).showing([exchange]).about(tool));
        }
    }
    let first = results.first().ok_or_else(|| Check::not_tested("no safe tool gave a result"))?;
    let observed = format!("none of {} holds a credential", counted(results.len(), "result"));
    checks.extend(
        checks.is_empty().then(|| Check::passes_if(true, "reading each result", observed).showing([first])),
    );
    Ok(checks)
}

/// Returns the text of an error, without JSON or HTML escapes.
fn error_text(exchange: &Exchange) -> String {
    fn strings(value: &Value, all: &mut String) {
        all.extend(value.as_str().into_iter().flat_map(|text| [text, "\n"]));
        value.as_array().into_iter().flatten().for_each(|item| strings(item, all));
        value.as_object().into_iter().flatten().for_each(|(_, member)| strings(member, all));
    }
    let mut text = String::new();
    strings(
        &Some(exchange.json()).filter(|json| !json.is_null()).unwrap_or_else(|| exchange.answers().into()),
        &mut text,
    );
    if text.is_empty() { html::text(exchange.body()) } else { text }
}

/// Returns the kind, severity and text of the worst leak. An echo of what was `sent` is not a leak.
fn leak(text: &str, sent: &str) -> Option<(&'static str, Severity, String)> {
    let is_foreign = |found: &secret::Secret| {
        !text[found.range.clone()].split(['.', ' ']).any(|part| part.len() > 8 && sent.contains(part))
    };
    if let Some(found) = secret::find(text, Prose)
        .into_iter()
        .find(|found| is_foreign(found) && found.confidence == Confidence::High)
    {
        return Some(("a secret", Severity::High, found.kind.to_owned()));
    }
    LEAKS.iter().find_map(|(kind, severity, pattern)| {
        let words = pattern
            .find_iter(text)
            .map(|hit| hit.as_str().trim_matches([' ', '\n', '"', '\'', '(', '=']))
            .find(|words| !sent.contains(words))?;
        Some((*kind, *severity, format!("{kind}: \"{}\"", mcpwarrant_document::text::shorten(words, 300))))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn internals_are_told_from_ordinary_errors() {
        for (text, kind) in [
            (
                "SyntaxError: bad at JSON.parse (<anonymous>) at parse (/srv/a/read.js:9:3)",
                Some("a stack trace"),
            ),
            ("Traceback (most recent call last):", Some("a stack trace")),
            ("failed: SELECT id FROM tickets WHERE", Some("SQL")),
            ("ENOENT: open '/var/data/a.db'", Some("a file path")),
            ("connect ECONNREFUSED 10.0.4.2:5432", Some("an internal host")),
            ("cannot reach db.internal:5432", Some("an internal host")),
            ("postgres://app:kV9x2LmQ7pRt4ZwB@db.test/a", Some("a secret")),
            ("Select a tool from the list, at position 7 (line 1 column 8)", None),
            ("Cannot POST /app/mcp; see https://docs.test/usr/errors.html", None),
            ("unknown resource /etc/echoed.txt", None),
        ] {
            assert_eq!(leak(text, "file:///etc/echoed.txt").map(|(kind, ..)| kind), kind, "{text}");
        }
    }
}
