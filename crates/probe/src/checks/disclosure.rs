//! What the responses of the whole run give away.

use std::sync::LazyLock;

use mcpwarrant_document::text::counted;
use mcpwarrant_model::{Confidence, Severity};
use mcpwarrant_redact::secret::{self, Context};
use mcpwarrant_wire::oauth::Tokens;
use mcpwarrant_wire::web::Exchange;
use regex::Regex;
use serde_json::{Value, json};

use super::{messages, tokens};
use crate::answer::Answer;
use crate::content::{Content, find, pattern};
use crate::html;
use crate::judge::{Check, Outcome, Seen};
use crate::link::Way;
use crate::run::Run;

/// Worst first.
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

/// Draws some errors of its own, so that it does not depend on which other probes ran.
async fn provoke(run: &Run) -> Result<Seen, Check> {
    let mut control = Err(Check::unclear("the server speaks in no known way"));
    for way in &run.ways {
        let (mut link, list) = run.working_link(way).await?;
        let requests = [
            link.request("resources/read", json!({"uri": "made-up://resource"})),
            link.request("prompts/get", json!({"name": "made-up-prompt"})),
            link.request("made-up/method", json!({})),
            messages::cut_off(&mut link),
        ];
        for request in requests {
            link.send_odd(request).await;
        }
        link.close().await;
        // Learning how to call the safe tools draws their errors.
        let _ = run.account(way).await;
        control = Ok(list);
    }
    control
}

pub(crate) async fn token_echo(run: &Run, _: &Way) -> Outcome {
    tokens::takes_tokens(run)?;
    let (token, control) = (run.token()?, provoke(run).await?);
    let given = &run.settings.tokens;
    let others = [&given.expired, &given.other_audience, &given.wrong_kind, &given.narrow]
        .into_iter()
        .flatten()
        .map(|token| &**token);
    let actors = run.settings.plan.actors.iter().filter_map(|actor| actor.token.as_deref());
    let sent: Vec<_> = others.chain(actors).chain([token]).collect();
    // A short one could be part of any text.
    if token.len() < 8 {
        return Err(Check::absent("its token is too short to search for"));
    }
    let log = run.web.log();
    let is_issued = |exchange: &&Seen| exchange.request.url != run.url && Tokens::of(exchange).is_ok();
    let echoed = log.iter().filter(|exchange| !is_issued(exchange)).find_map(|exchange| {
        let own = sent.iter().filter(|token| token.len() >= 8);
        own.into_iter().find_map(|token| place_of(token, exchange)).map(|place| (exchange, place))
    });
    let condition = "searching each response for the token that was sent";
    Ok(vec![match echoed {
        Some((exchange, place)) => {
            Check::reading(false, condition, format!("it came back in {place}")).showing([exchange])
        }
        None => {
            Check::reading(true, condition, format!("it is in none of {}", counted(log.len(), "response")))
                .against(&control)
        }
    }])
}

fn place_of(token: &str, exchange: &Exchange) -> Option<String> {
    let response = exchange.response.as_ref().ok()?;
    let header = response
        .headers
        .iter()
        .find(|(_, value)| value.contains(token))
        .map(|(name, _)| format!("the header `{name}`"));
    header.or_else(|| response.body.contains(token).then(|| "the body".to_owned()))
}

fn sent_text(exchange: &Exchange) -> String {
    let request = &exchange.request;
    let values = request.headers.iter().map(|(_, value)| &**value);
    values.chain([request.url.as_str(), &request.body]).collect::<Vec<_>>().join("\n")
}

pub(crate) async fn error_disclosure(run: &Run, _: &Way) -> Outcome {
    let control = provoke(run).await;
    let log = run.web.log();
    let errors: Vec<_> = log
        .iter()
        .filter(|seen| match seen.is_served() {
            true => seen.is_about_data() && Content::of(seen).poses_as_error(),
            false => seen.status() >= Some(400) || !seen.answers().is_empty(),
        })
        .collect();
    let mut checks: Vec<Check> = Vec::new();
    for exchange in &errors {
        let Some((kind, severity, words)) = leak(&error_text(exchange), &sent_text(exchange)) else {
            continue;
        };
        let condition = format!("reading each error for {kind}");
        if checks.iter().all(|known| known.condition != condition) {
            checks.push(
                Check::reading(false, condition, format!("one holds {words}"))
                    .rated(severity)
                    .showing([*exchange]),
            );
        }
    }
    if !checks.is_empty() {
        return Ok(checks);
    }
    let (control, first) = (control?, errors.first().ok_or_else(|| Check::unclear("no error was drawn"))?);
    let observed = format!("none of {} gives anything away", counted(errors.len(), "error"));
    Ok(vec![Check::reading(true, "reading each error", observed).against(&control).showing([*first])])
}

pub(crate) async fn result_disclosure(run: &Run, way: &Way) -> Outcome {
    run.account(way).await?;
    let log = run.web.log();
    let results: Vec<_> = log
        .iter()
        .filter(|seen| {
            seen.is_served()
                && seen.is_about_data()
                && seen.method().is_some_and(|method| !method.contains("subscri"))
        })
        .collect();
    let mut checks: Vec<Check> = Vec::new();
    for exchange in &results {
        let (content, sent) = (Content::of(exchange), sent_text(exchange));
        let is_secret = |text: &str, found: &secret::Secret| {
            found.confidence == Confidence::High && !sent.contains(&text[found.range.clone()])
        };
        let secret = content.leaves.iter().find_map(|leaf| {
            let text = leaf.value.as_str().filter(|text| find(&PRESIGNED, text).is_none())?;
            secret::find(text, Context::Prose)
                .into_iter()
                .find(|found| is_secret(text, found))
                .map(|found| (found.kind, Severity::High))
        });
        let Some((kind, severity)) =
            secret.or(find(&PRESIGNED, &content.text).map(|_| ("a presigned URL", Severity::Medium)))
        else {
            continue;
        };
        let tool = exchange
            .request
            .body
            .parse::<Value>()
            .ok()
            .and_then(|request| request["params"]["name"].as_str().map(str::to_owned));
        let condition = tool
            .as_ref()
            .map_or("reading each resource".to_owned(), |tool| format!("reading each result of `{tool}`"));
        if checks.iter().all(|known| known.condition != condition) {
            checks.push(Check {
                tool,
                ..Check::reading(false, condition, format!("one holds {kind}"))
                    .rated(severity)
                    .showing([*exchange])
            });
        }
    }
    let first = results.first().ok_or_else(|| Check::lacking("no safe tool gave a result"))?;
    let observed = format!("none of {} holds a credential", counted(results.len(), "result"));
    checks.extend(
        checks.is_empty().then(|| Check::reading(true, "reading each result", observed).showing([*first])),
    );
    Ok(checks)
}

/// Without the escapes of JSON or HTML.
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

/// The kind, its severity, and the words. An echo of what was `sent` is no leak.
fn leak(text: &str, sent: &str) -> Option<(&'static str, Severity, String)> {
    let is_foreign = |found: &secret::Secret| {
        !text[found.range.clone()].split(['.', ' ']).any(|part| part.len() > 8 && sent.contains(part))
    };
    if let Some(found) = secret::find(text, Context::Prose)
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
