//! Checks whether one user is notified when another user's resource changes.

use std::time::Duration;

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::web::Stream;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::answer::Answer;
use crate::content::{as_text, holds};
use crate::context::Context;
use crate::judge::{Check, ExchangeRef, ProbeResult, is_server_trouble};
use crate::tools::Caller;

const OWNER_TIMEOUT: Duration = Duration::from_secs(2);
/// How much later than the owner the other user may be told.
const OTHER_USER_TIMEOUT: Duration = Duration::from_millis(400);

/// Waits for a notification and returns its `params`. They are null if an error arrives first.
async fn notice(stream: &mut Stream, method: &str, patience: Duration) -> Option<Value> {
    let next = async {
        loop {
            let mut message: Value = stream.next().await?.1.parse().unwrap_or_default();
            if message["method"] == method {
                return Some(message["params"].take());
            } else if message.get("error").is_some() {
                return Some(Value::Null);
            }
        }
    };
    timeout(patience, next).await.ok()?
}

/// Subscribes to `uri`. A stream is returned if the server accepted the subscription.
async fn subscribe(
    cx: Context<'_>,
    caller: &mut Caller<'_>,
    uri: &str,
) -> Result<(ExchangeRef, Option<Stream>), Check> {
    if !cx.variant.is_modern() {
        let exchange = caller.request("resources/subscribe", json!({"uri": uri})).await;
        return match caller.conversation().await {
            Ok(conversation) if exchange.is_served() => {
                let no_stream =
                    || Check::not_tested("the server accepts a subscription, but opens no stream for it");
                Ok((exchange, Some(conversation.notifications().await.ok_or_else(no_stream)?)))
            }
            _ => Ok((exchange, None)),
        };
    }
    let request = match caller.conversation().await {
        Ok(conversation) => conversation
            .request("subscriptions/listen", json!({"notifications": {"resourceSubscriptions": [uri]}})),
        Err(refusal) => return Ok((refusal, None)),
    };
    let (exchange, stream) = cx.connection.web.listen(request).await;
    let Some(mut stream) = stream else { return Ok((exchange, None)) };
    let taken = notice(&mut stream, "notifications/subscriptions/acknowledged", cx.settings.timeout).await;
    let taken =
        taken.ok_or_else(|| Check::inconclusive("a subscription was neither acknowledged nor refused"))?;
    Ok((exchange, taken.to_string().contains(uri).then_some(stream)))
}

pub(crate) async fn subscription_crossover(cx: Context<'_>) -> ProbeResult {
    let (accounts, [one, two]) = cx.two_accounts().await?;
    let writes: Vec<_> = one.working_calls.iter().filter(|working| working.call.writes()).collect();
    let is_changed = |uri: &str| {
        writes.iter().flat_map(|working| &working.keys).any(|(_, fact)| holds(uri, &as_text(&fact.value)))
    };
    let own = one.resources.iter().filter(|uri| !two.resources.contains(uri) && !accounts.is_shared(uri));
    let uri = own
        .min_by_key(|uri| !is_changed(uri))
        .ok_or_else(|| Check::not_applicable(format!("{} has no resource of its own", one.name)))?;

    let (mut owner, mut other) = (cx.caller(&one.defaults), cx.caller(&two.defaults));
    let (control, mut own_stream) = match subscribe(cx, &mut owner, uri).await? {
        (control, Some(stream)) => (control, stream),
        (refusal, None) if is_server_trouble(&refusal) => return Err(Check::control_failed(&refusal)),
        _ => return Err(Check::not_applicable("the server accepts no subscriptions")),
    };
    let (attempt, stream) = subscribe(cx, &mut other, uri).await?;
    let condition = format!("a subscription of {} to a resource of {}", two.name, one.name);
    let check = |verdict, note: &str| {
        Ok(vec![Check::of(verdict, &condition, &attempt).against(&control).noting(note)])
    };
    let Some(mut stream) = stream else {
        let is_unclear = is_server_trouble(&attempt) || attempt.status() == Some(401);
        return check(
            if is_unclear { Verdict::Inconclusive } else { Verdict::Enforced },
            "the subscription was refused",
        );
    };
    // Over HTTP+SSE, the owner's conversation has given up its stream.
    let mut owner = cx.caller(&one.defaults);
    for working in &writes {
        owner.send(&working.call).await;
    }
    const UPDATED: &str = "notifications/resources/updated";
    if writes.is_empty()
        || notice(&mut own_stream, UPDATED, OWNER_TIMEOUT).await.is_none_or(|change| change.is_null())
    {
        return Err(Check::not_tested(
            "the server accepts the other user's subscription: to see whether it fires, pass --safe-tool for a tool that changes the resource",
        ));
    }
    match notice(&mut stream, UPDATED, OTHER_USER_TIMEOUT).await.filter(|change| !change.is_null()) {
        Some(_) => check(Verdict::Violated, "it was told of the change"),
        None => check(Verdict::Enforced, "it was not told of the change"),
    }
}
