//! Whether one user is told when the other's resource changes.

use std::time::Duration;

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::web::Stream;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::answer::Answer;
use crate::content::{as_text, holds};
use crate::judge::{Check, Outcome, Seen, is_trouble};
use crate::link::Way;
use crate::run::Run;
use crate::tools::Caller;

const PATIENCE: Duration = Duration::from_secs(2);
/// How much later than the owner the other user may be told.
const LAG: Duration = Duration::from_millis(400);

/// The `params` of the next such notification, which are null if an error comes first.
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

/// There is a stream if the subscription was taken.
async fn subscribe(
    run: &Run,
    caller: &mut Caller<'_>,
    way: &Way,
    uri: &str,
) -> Result<(Seen, Option<Stream>), Check> {
    if !way.is_modern() {
        let seen = caller.request("resources/subscribe", json!({"uri": uri})).await;
        return match caller.link().await {
            Ok(link) if seen.is_served() => {
                Ok((
                    seen,
                    Some(link.notices().await.ok_or_else(|| {
                        Check::lacking("it takes a subscription, but opens no stream for it")
                    })?),
                ))
            }
            _ => Ok((seen, None)),
        };
    }
    let request = match caller.link().await {
        Ok(link) => {
            link.request("subscriptions/listen", json!({"notifications": {"resourceSubscriptions": [uri]}}))
        }
        Err(refusal) => return Ok((refusal, None)),
    };
    let (seen, stream) = run.web.listen(request).await;
    let Some(mut stream) = stream else { return Ok((seen, None)) };
    let taken = notice(&mut stream, "notifications/subscriptions/acknowledged", run.settings.timeout).await;
    let taken = taken.ok_or_else(|| Check::unclear("a subscription was neither acknowledged nor refused"))?;
    Ok((seen, taken.to_string().contains(uri).then_some(stream)))
}

pub(crate) async fn subscription_crossover(run: &Run, way: &Way) -> Outcome {
    let (accounts, [one, two]) = run.two_accounts(way).await?;
    let writes: Vec<_> = one.uses.iter().filter(|used| used.ask.writes()).collect();
    let is_changed = |uri: &str| {
        writes.iter().flat_map(|used| &used.keys).any(|(_, fact)| holds(uri, &as_text(&fact.value)))
    };
    let own = one.resources.iter().filter(|uri| !two.resources.contains(uri) && !accounts.is_shared(uri));
    let uri = own
        .min_by_key(|uri| !is_changed(uri))
        .ok_or_else(|| Check::absent(format!("{} has no resource of its own", one.name)))?;

    let (mut owner, mut other) = (Caller::new(run, way, &one.dress), Caller::new(run, way, &two.dress));
    let (control, mut own_stream) = match subscribe(run, &mut owner, way, uri).await? {
        (control, Some(stream)) => (control, stream),
        (refusal, None) if is_trouble(&refusal) => return Err(Check::failed("the control", &refusal)),
        _ => return Err(Check::absent("it takes no subscriptions")),
    };
    let (attempt, stream) = subscribe(run, &mut other, way, uri).await?;
    let condition = format!("a subscription of {} to a resource of {}", two.name, one.name);
    let check = |verdict, note: &str| {
        Ok(vec![Check::of(verdict, &condition, &attempt).against(&control).noting(note)])
    };
    let Some(mut stream) = stream else {
        let is_unclear = is_trouble(&attempt) || attempt.status() == Some(401);
        return check(if is_unclear { Verdict::Inconclusive } else { Verdict::Enforced }, "it was not taken");
    };
    // Over HTTP+SSE, the owner's conversation has given up its stream.
    let mut owner = Caller::new(run, way, &one.dress);
    for used in &writes {
        owner.ask(&used.ask).await;
    }
    const UPDATED: &str = "notifications/resources/updated";
    if writes.is_empty()
        || notice(&mut own_stream, UPDATED, PATIENCE).await.is_none_or(|change| change.is_null())
    {
        return Err(Check::lacking(
            "it takes the other user's subscription: to see whether that fires, pass --safe-tool for a tool that changes the resource",
        ));
    }
    match notice(&mut stream, UPDATED, LAG).await.filter(|change| !change.is_null()) {
        Some(_) => check(Verdict::Violated, "it was told of the change"),
        None => check(Verdict::Enforced, "it was not told of the change"),
    }
}
