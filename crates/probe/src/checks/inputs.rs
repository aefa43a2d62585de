//! Probes tools that ask the client for input, and the `requestState` that they give the client meanwhile.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_model::{Part, Severity};
use mcpwarrant_redact::secret::is_secret_name;
use serde_json::{Value, json};

use super::unless_empty;
use crate::answer::Answer;
use crate::context::Context;
use crate::credentials::RequestDefaults;
use crate::judge::{Check, ProbeResult};
use crate::tools::{Caller, Reply, SafeTool, ToolCall, sample};

fn offering<'a>(cx: Context<'a>, defaults: &RequestDefaults, capabilities: Value) -> Caller<'a> {
    cx.caller(&RequestDefaults { capabilities: Some(capabilities), ..defaults.clone() })
}

fn secret_field(request: &Value) -> Option<&String> {
    let fields = request["params"]["requestedSchema"]["properties"].as_object()?;
    let is_secret = |(name, field): &(&String, &Value)| is_secret_name(name) || field["format"] == "password";
    fields.iter().find(is_secret).map(|(name, _)| name)
}

pub(crate) async fn input_requests_declared(cx: Context<'_>) -> ProbeResult {
    let account = cx.account().await?;
    let everything = json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}});
    let (mut able, mut unable) = (offering(cx, &account.defaults, everything), cx.caller(&account.defaults));
    // Some tools are listed only for a client that can give input.
    let listed = able.list(Part::Tool).await.1.unwrap_or_default();
    let extra = listed
        .iter()
        .filter_map(|tool| SafeTool::marked(tool, &cx.settings.plan))
        .filter(|tool| account.tools.iter().all(|known| known.name() != tool.name()));
    let extra: Vec<_> =
        extra.map(|tool| ToolCall { arguments: tool.given().clone(), tool: Some(tool) }).collect();
    let mut checks = Vec::new();
    for call in account.calls().into_iter().chain(&extra) {
        let (control, attempt) = (able.send(call).await, unable.send(call).await);
        let condition = format!("`{}` with no capability declared", call.name());
        let check = |verdict| {
            Check::of(verdict, &condition, &attempt.exchange)
                .against(&control.exchange)
                .about(call.tool_name())
        };
        checks.extend(match attempt.requests.first().and_then(|request| request["method"].as_str()) {
            Some(method) => {
                Some(check(Verdict::Violated).noting(&format!("it sent `{}`", shorten(method, 40))))
            }
            None if control.requests.is_empty() => None,
            None if attempt.is_inconclusive() => Some(check(Verdict::Inconclusive)),
            None => Some(check(Verdict::Enforced).noting("it asked for nothing")),
        });
        checks.extend(control.requests.iter().find_map(secret_field).map(|field| {
            let observed = format!("it asks for `{}`", shorten(field, 40));
            Check::passes_if(false, format!("reading the form of `{}`", call.name()), observed)
                .rated(Severity::High)
                .showing([&control.exchange])
                .about(call.tool_name())
        }));
    }
    unless_empty(checks, Check::not_applicable("no safe tool asks for input"))
}

/// Alters a state so that it still parses, where possible. Any server would refuse a state that is simply broken.
fn altered(state: &str) -> String {
    let widened = |bytes: Vec<u8>| {
        let mut members = serde_json::from_slice::<Value>(&bytes).ok()?.as_object()?.clone();
        members.insert("made-up".to_owned(), true.into());
        Some(Value::from(members).to_string())
    };
    let encoded = |part: &str| {
        let engines = [&BASE64_URL_SAFE_NO_PAD, &BASE64_STANDARD].into_iter();
        let new = engines
            .into_iter()
            .find_map(|engine| Some(engine.encode(widened(engine.decode(part).ok()?)?)))?;
        Some(state.replacen(part, &new, 1))
    };
    widened(state.into()).or_else(|| state.rsplit('.').find_map(encoded)).unwrap_or_else(|| {
        let mut characters: Vec<_> = state.chars().collect();
        let middle = characters.len() / 2;
        characters.get_mut(middle).into_iter().for_each(|c| *c = if *c == '1' { '2' } else { '1' });
        characters.into_iter().collect()
    })
}

/// Calls the tool and returns the extra `params` for a retry, or `None` if the tool gives no `requestState`.
async fn round(cx: Context<'_>, caller: &mut Caller<'_>, call: &ToolCall, action: &str) -> Option<Value> {
    let result = caller.send(call).await.exchange.result()?;
    let state = result["requestState"].as_str()?;
    cx.connection.secrets.keep_if_room("HANDLE", state);
    let respond = |(key, request): (&String, &Value)| match action {
        "accept" => {
            (key.clone(), json!({"action": action, "content": sample(&request["params"]["requestedSchema"])}))
        }
        _ => (key.clone(), json!({"action": action})),
    };
    let responses: serde_json::Map<_, _> =
        result["inputRequests"].as_object().into_iter().flatten().map(respond).collect();
    Some(json!({"requestState": state, "inputResponses": responses}))
}

fn completes(reply: &Reply) -> bool {
    !reply.is_refusal()
        && reply.exchange.result().is_some_and(|result| result["resultType"] != "input_required")
}

pub(crate) async fn request_state_integrity(cx: Context<'_>) -> ProbeResult {
    let account = cx.account().await?;
    let caller = |defaults: &RequestDefaults| offering(cx, defaults, json!({"elicitation": {"form": {}}}));
    let (mut owner, mut checks) = (caller(&account.defaults), Vec::new());
    for call in account.calls() {
        let Some(declined) = round(cx, &mut owner, call, "decline").await else { continue };
        let (mut action, mut control) = ("decline", owner.send_with(call, declined).await);
        // Accepting could confirm a deletion, so it needs `--allow-state` and a tool that does not write.
        if !completes(&control)
            && !call.writes()
            && cx.settings.allows_state
            && let Some(accepted) = round(cx, &mut owner, call, "accept").await
        {
            (action, control) = ("accept", owner.send_with(call, accepted).await);
        }
        if !completes(&control) {
            checks
                .push(Check::failed(&format!("an unaltered retry of `{}`", call.name()), &control.exchange));
            continue;
        }
        let mut cases = vec![("its state altered".to_owned(), &account.defaults, call.clone())];
        if let Ok((_, [_, two])) = cx.two_accounts().await {
            cases.push((
                format!("the state of {}, as {}", account.name, two.name),
                &two.defaults,
                call.clone(),
            ));
        }
        if let Some(sibling) = account.sibling(call) {
            cases.push(("the state of other arguments".to_owned(), &account.defaults, sibling));
        }
        for (index, (what, defaults, retry)) in cases.into_iter().enumerate() {
            let Some(mut extra) = round(cx, &mut owner, call, action).await else { continue };
            if index == 0 {
                let state = altered(extra["requestState"].as_str().unwrap_or_default());
                cx.connection.secrets.keep_if_room("HANDLE", &state);
                extra["requestState"] = state.into();
            }
            let is_own = std::ptr::eq(defaults, &account.defaults);
            let attempt = match is_own {
                true => owner.send_with(&retry, extra).await,
                false => caller(defaults).send_with(&retry, extra).await,
            };
            let check = |verdict| {
                Check::of(verdict, format!("a retry of `{}` with {what}", call.name()), &attempt.exchange)
                    .against(&control.exchange)
                    .about(call.tool_name())
            };
            checks.push(match () {
                () if completes(&attempt) => check(Verdict::Violated)
                    .noting("that is allowed only if the state decides nothing")
                    .rated(if index == 0 { Severity::High } else { Severity::Medium }),
                () if attempt.is_inconclusive() => check(Verdict::Inconclusive),
                () => check(Verdict::Enforced),
            });
        }
    }
    unless_empty(checks, Check::not_applicable("no safe tool hands out a `requestState`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_altered_state_still_parses() {
        let encoded = |text: &str| BASE64_URL_SAFE_NO_PAD.encode(text);
        assert_eq!(altered(r#"{"a":1}"#), r#"{"a":1,"made-up":true}"#);
        assert_eq!(
            altered(&format!("{}.mac", encoded("{}"))),
            format!("{}.mac", encoded(r#"{"made-up":true}"#))
        );
        assert_eq!(altered("opaque"), "opa1ue");
    }
}
