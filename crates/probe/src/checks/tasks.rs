//! Checks whether one user can read, change or cancel another user's task.

use mcpwarrant_model::probe::Verdict;
use mcpwarrant_wire::web::Exchange;
use serde_json::{Value, json};

use super::sessions::guessable;
use crate::answer::Answer;
use crate::content::Content;
use crate::context::Context;
use crate::credentials::RequestDefaults;
use crate::judge::{self, Check, Expect, ProbeResult, RefusedFor, judge};
use crate::tools::{Caller, ToolCall};

const LIFE_IN_MILLISECONDS: u64 = 120_000;

/// Starts `call` as a task, and returns the task's id.
async fn start(cx: Context<'_>, caller: &mut Caller<'_>, call: &ToolCall) -> Option<String> {
    let extra =
        if cx.variant.is_modern() { json!({}) } else { json!({"task": {"ttl": LIFE_IN_MILLISECONDS}}) };
    let result = caller.send_with(call, extra).await.exchange.result()?;
    [&result["task"]["taskId"], &result["taskId"]].into_iter().find_map(Value::as_str).map(str::to_owned)
}

fn is_alike(check: &Check, made_up: &Exchange, id: &str) -> bool {
    let phrases =
        |exchange: &Exchange| Content::of(exchange).phrases(&[id.to_owned(), "made-up-task".to_owned()]);
    made_up.is_served() && check.attempt.iter().any(|attempt| phrases(attempt) == phrases(made_up))
}

pub(crate) async fn task_crossover(cx: Context<'_>) -> ProbeResult {
    let account = cx.account().await?;
    let mut calls = account.calls();
    calls.retain(|call| cx.variant.is_modern() || call.tool.iter().any(|tool| tool.runs_as_task()));
    let not_applicable = || Check::not_applicable("no safe tool runs as a task");
    calls.first().ok_or_else(not_applicable)?;
    let users = if cx.has_no_users() { None } else { Some(cx.two_users()?) };
    cx.may_change_state()?;
    let caller = |defaults: &RequestDefaults| {
        let capabilities = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
        cx.caller(&RequestDefaults {
            capabilities: cx.variant.is_modern().then_some(capabilities),
            ..defaults.clone()
        })
    };
    let (mut owner, mut started) = (caller(&account.defaults), None);
    for call in calls {
        if started.is_none() {
            started = start(cx, &mut owner, call).await.map(|id| (call, id));
        }
    }
    let (call, id) = started.ok_or_else(not_applicable)?;
    cx.connection.secrets.keep_if_room("HANDLE", &id);
    let task = json!({"taskId": id});
    let control = judge::control(owner.request("tasks/get", task.clone()).await);

    let mut checks = Vec::new();
    if let (Some([(one, _), (two, defaults)]), Ok(_)) = (users, &control) {
        let mut other = caller(&defaults);
        let expect = Expect {
            topics: &[RefusedFor::Token],
            is_regular: |answer| answer.code() == Some(-32602) || answer.status() == Some(403),
        };
        let condition = |method: &str| format!("`{method}` as {two}, for a task of {one}");
        if !cx.variant.is_modern() {
            let list = other.request("tasks/list", json!({})).await;
            let verdict = if list.body().contains(&id) { Verdict::Violated } else { Verdict::Enforced };
            checks.extend(list.is_served().then(|| Check::of(verdict, condition("tasks/list"), &list)));
        }
        for method in [
            "tasks/get",
            if cx.variant.is_modern() { "tasks/update" } else { "tasks/result" },
            "tasks/cancel",
        ] {
            let params = |id: &str| match method {
                "tasks/update" => json!({"taskId": id, "inputResponses": {}}),
                _ => json!({"taskId": id}),
            };
            let request = async || other.request(method, params(&id)).await;
            let check = judge(&control, &condition(method), expect, request).await;
            let attempt = check.attempt.first().cloned();
            let is_misbuilt = attempt.iter().any(|exchange| {
                exchange.status() == Some(401) || matches!(exchange.code(), Some(-32020 | -32021))
            });
            match check {
                _ if attempt.iter().any(|exchange| exchange.code() == Some(-32601)) => {}
                check if is_misbuilt => checks.push(check.with_verdict(Verdict::Inconclusive)),
                // A bare acknowledgement may be given for any id.
                check
                    if check.is_violated()
                        && ["tasks/update", "tasks/cancel"].contains(&method)
                        && other.request(method, params("made-up-task")).await.is_served() => {}
                // Some servers answer for an unknown task as if it were still working.
                check
                    if check.is_violated()
                        && is_alike(&check, &*other.request(method, params("made-up-task")).await, &id) =>
                {
                    checks.push(
                        check
                            .with_verdict(Verdict::Inconclusive)
                            .noting("a made-up task gets the same answer"),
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
            None => Some(Check::failed("repeating the control request", &after)),
        });
    }
    owner.request("tasks/cancel", task).await;
    let control = control?;
    checks.extend(cx.has_no_users().then(|| guessable("a task's id", &id).showing([&control])));
    Ok(checks.into_iter().map(|check| check.about(call.tool_name())).collect())
}
