//! Tools that ask the client for input, and the state that they hand it in the meantime.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::Severity;
use mcpwarrant_model::probe::Verdict;
use mcpwarrant_redact::secret::is_secret_name;
use serde_json::{Value, json};

use crate::answer::Answer;
use crate::judge::{Check, Outcome};
use crate::link::{Dress, Way};
use crate::run::Run;
use crate::tools::{Ask, Caller, Reply, Tool, sample};

fn offering<'a>(run: &'a Run, way: &Way, dress: &Dress, offers: Value) -> Caller<'a> {
    Caller::new(run, way, &Dress { offers: Some(offers), ..dress.clone() })
}

fn secret_field(request: &Value) -> Option<&String> {
    let fields = request["params"]["requestedSchema"]["properties"].as_object()?;
    fields
        .iter()
        .find(|(name, field)| is_secret_name(name) || field["format"] == "password")
        .map(|(name, _)| name)
}

pub(crate) async fn input_requests_declared(run: &Run, way: &Way) -> Outcome {
    let account = run.account(way).await?;
    let everything = json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}});
    let (mut able, mut unable) =
        (offering(run, way, &account.dress, everything), Caller::new(run, way, &account.dress));
    // Some tools are listed only for a client that can give input.
    let listed = able.list("tool").await.1.unwrap_or_default();
    let extra = listed
        .iter()
        .filter_map(|tool| Tool::marked(tool, &run.settings.plan))
        .filter(|tool| account.tools.iter().all(|known| known.name() != tool.name()));
    let extra: Vec<_> = extra.map(|tool| Ask { arguments: tool.given().clone(), tool: Some(tool) }).collect();
    let mut checks = Vec::new();
    for ask in account.calls().into_iter().chain(&extra) {
        let (control, attempt) = (able.ask(ask).await, unable.ask(ask).await);
        let condition = format!("`{}` with no capability declared", ask.name());
        let check = |verdict| Check::of(verdict, &condition, &attempt.seen).against(&control.seen).about(ask);
        checks.extend(match attempt.requests.first().and_then(|request| request["method"].as_str()) {
            Some(method) => {
                Some(check(Verdict::Violated).noting(&format!("it sent `{}`", shorten(method, 40))))
            }
            None if control.requests.is_empty() => None,
            None if attempt.is_beside_the_point() => Some(check(Verdict::Inconclusive)),
            None => Some(check(Verdict::Enforced).noting("it asked for nothing")),
        });
        checks.extend(control.requests.iter().find_map(secret_field).map(|field| {
            let observed = format!("it asks for `{}`", shorten(field, 40));
            Check::reading(false, format!("reading the form of `{}`", ask.name()), observed)
                .rated(Severity::High)
                .showing([&control.seen])
                .about(ask)
        }));
    }
    if checks.is_empty() { Err(Check::absent("no safe tool asks for input")) } else { Ok(checks) }
}

/// Other bytes that still parse, if the state can be read. A state that is merely broken is refused by anyone.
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

/// What goes beside the arguments of a retry. `None` if the tool hands out no state.
async fn round(run: &Run, caller: &mut Caller<'_>, ask: &Ask, action: &str) -> Option<Value> {
    let result = caller.ask(ask).await.seen.result()?;
    let state = result["requestState"].as_str()?;
    run.vault.keep_if_room("HANDLE", state);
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
    !reply.is_refusal() && reply.seen.result().is_some_and(|result| result["resultType"] != "input_required")
}

pub(crate) async fn request_state_integrity(run: &Run, way: &Way) -> Outcome {
    if !way.is_modern() {
        return Err(Check::absent("only the revision of 2026-07-28 has input rounds"));
    }
    let account = run.account(way).await?;
    let caller = |dress: &Dress| offering(run, way, dress, json!({"elicitation": {"form": {}}}));
    let (mut owner, mut checks) = (caller(&account.dress), Vec::new());
    for ask in account.calls() {
        let Some(declined) = round(run, &mut owner, ask, "decline").await else { continue };
        let (mut action, mut control) =
            ("decline", owner.ask_altered(ask, declined, |request| request).await);
        // To accept may be to confirm a deletion.
        if !completes(&control)
            && !ask.writes()
            && run.settings.allows_state
            && let Some(accepted) = round(run, &mut owner, ask, "accept").await
        {
            (action, control) = ("accept", owner.ask_altered(ask, accepted, |request| request).await);
        }
        if !completes(&control) {
            checks.push(Check::failed(&format!("an untouched retry of `{}`", ask.name()), &control.seen));
            continue;
        }
        let mut cases = vec![("its state altered".to_owned(), &account.dress, ask.clone())];
        if let Ok((_, [_, two])) = run.two_accounts(way).await {
            cases.push((format!("the state of {}, as {}", account.name, two.name), &two.dress, ask.clone()));
        }
        let sibling = account.siblings(ask).into_iter().next();
        cases.extend(
            sibling.map(|sibling| ("the state of other arguments".to_owned(), &account.dress, sibling)),
        );
        for (index, (what, dress, retry)) in cases.into_iter().enumerate() {
            let Some(mut extra) = round(run, &mut owner, ask, action).await else { continue };
            if index == 0 {
                let state = altered(extra["requestState"].as_str().unwrap_or_default());
                run.vault.keep_if_room("HANDLE", &state);
                extra["requestState"] = state.into();
            }
            let is_own = std::ptr::eq(dress, &account.dress);
            let attempt = match is_own {
                true => owner.ask_altered(&retry, extra, |request| request).await,
                false => caller(dress).ask_altered(&retry, extra, |request| request).await,
            };
            let check = |verdict| {
                Check::of(verdict, format!("a retry of `{}` with {what}", ask.name()), &attempt.seen)
                    .against(&control.seen)
                    .about(ask)
            };
            checks.push(match () {
                () if completes(&attempt) => check(Verdict::Violated)
                    .noting("that is allowed only if the state decides nothing")
                    .rated(if index == 0 { Severity::High } else { Severity::Medium }),
                () if attempt.is_beside_the_point() => check(Verdict::Inconclusive),
                () => check(Verdict::Enforced),
            });
        }
    }
    if checks.is_empty() { Err(Check::absent("no safe tool hands out a `requestState`")) } else { Ok(checks) }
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
