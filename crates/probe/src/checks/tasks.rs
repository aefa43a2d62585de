//! One user's task, asked for by the other.

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::web::Exchange;
use serde_json::{Value, json};

use super::sessions::guessable;
use crate::answer::Answer;
use crate::content::Content;
use crate::judge::{self, Check, Expect, Outcome, Topic, judge};
use crate::link::{Dress, Way};
use crate::run::Run;
use crate::tools::{Ask, Caller};

const LIFE_IN_MILLISECONDS: u64 = 120_000;

/// Returns the task's id.
async fn start(caller: &mut Caller<'_>, way: &Way, ask: &Ask) -> Option<String> {
    let extra = if way.is_modern() { json!({}) } else { json!({"task": {"ttl": LIFE_IN_MILLISECONDS}}) };
    let result = caller.ask_altered(ask, extra, |request| request).await.seen.result()?;
    [&result["task"]["taskId"], &result["taskId"]].into_iter().find_map(Value::as_str).map(str::to_owned)
}

fn is_alike(check: &Check, made_up: &Exchange, id: &str) -> bool {
    let phrases = |seen: &Exchange| Content::of(seen).phrases(&[id.to_owned(), "made-up-task".to_owned()]);
    made_up.is_served() && check.attempt.iter().any(|attempt| phrases(attempt) == phrases(made_up))
}

pub(crate) async fn task_crossover(run: &Run, way: &Way) -> Outcome {
    let account = run.account(way).await?;
    let mut calls = account.calls();
    calls.retain(|ask| way.is_modern() || ask.tool.iter().any(|tool| tool.runs_as_task()));
    let absent = || Check::absent("no safe tool runs as a task");
    calls.first().ok_or_else(absent)?;
    let users = if run.has_no_users() { None } else { Some(run.two_users()?) };
    run.may_change_state()?;
    let caller = |dress: &Dress| {
        let offers = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
        Caller::new(run, way, &Dress { offers: way.is_modern().then_some(offers), ..dress.clone() })
    };
    let (mut owner, mut started) = (caller(&account.dress), None);
    for ask in calls {
        if started.is_none() {
            started = start(&mut owner, way, ask).await.map(|id| (ask, id));
        }
    }
    let (ask, id) = started.ok_or_else(absent)?;
    run.vault.keep_if_room("HANDLE", &id);
    let task = json!({"taskId": id});
    let control = judge::control(owner.request("tasks/get", task.clone()).await);

    let mut checks = Vec::new();
    if let (Some([(one, _), (two, dress)]), Ok(_)) = (users, &control) {
        let mut other = caller(&dress);
        let expect = Expect {
            topics: &[Topic::Token],
            is_regular: |answer| answer.code() == Some(-32602) || answer.status() == Some(403),
        };
        let condition = |method: &str| format!("`{method}` as {two}, for a task of {one}");
        if !way.is_modern() {
            let list = other.request("tasks/list", json!({})).await;
            let verdict = if list.body().contains(&id) { Verdict::Violated } else { Verdict::Enforced };
            checks.extend(list.is_served().then(|| Check::of(verdict, condition("tasks/list"), &list)));
        }
        for method in
            ["tasks/get", if way.is_modern() { "tasks/update" } else { "tasks/result" }, "tasks/cancel"]
        {
            let params = |id: &str| {
                if method == "tasks/update" {
                    json!({"taskId": id, "inputResponses": {}})
                } else {
                    json!({"taskId": id})
                }
            };
            let check = judge(&control, &condition(method), expect, async || {
                other.request(method, params(&id)).await
            })
            .await;
            let attempt = check.attempt.first().cloned();
            let is_misbuilt = attempt
                .iter()
                .any(|seen| seen.status() == Some(401) || matches!(seen.code(), Some(-32020 | -32021)));
            match check {
                _ if attempt.iter().any(|seen| seen.code() == Some(-32601)) => {}
                check if is_misbuilt => checks.push(Check { verdict: Verdict::Inconclusive, ..check }),
                // A bare acknowledgement may be given for any id.
                check
                    if check.is_violated()
                        && ["tasks/update", "tasks/cancel"].contains(&method)
                        && other.request(method, params("made-up-task")).await.is_served() => {}
                // Some answer for an unknown task as for one that is still working.
                check
                    if check.is_violated()
                        && is_alike(&check, &*other.request(method, params("made-up-task")).await, &id) =>
                {
                    checks.push(
                        Check { verdict: Verdict::Inconclusive, ..check }.noting("so is a made-up task"),
                    );
                }
                check => checks.push(check),
            }
            // `tasks/result` would wait for the task to end.
            if method == "tasks/get" && checks.last().is_some_and(Check::is_violated) {
                break;
            }
        }
        let after = owner.request("tasks/get", task.clone()).await;
        checks.extend(match after.result() {
            Some(result) if result["status"] == "cancelled" => Some(
                Check::of(Verdict::Violated, condition("tasks/cancel"), &after).noting("it was cancelled"),
            ),
            Some(_) => None,
            None => Some(Check::failed("the control afterwards", &after)),
        });
    }
    owner.request("tasks/cancel", task).await;
    let control = control?;
    checks.extend(run.has_no_users().then(|| guessable("a task's id", &id).showing([&control])));
    Ok(checks.into_iter().map(|check| check.about(ask)).collect())
}
