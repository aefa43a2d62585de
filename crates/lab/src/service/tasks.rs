//! Implements tasks, both as in 2025-11-25 and as in the modern extension. Each task belongs to one user.
//!
//! The result is computed at once and held back for a moment, so no task needs a thread.

use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::message::{INVALID_PARAMS, NO_SUCH_METHOD, RpcError};
use super::peer::TASKS_EXTENSION;
use super::revision::Era;
use super::{Context, MethodResult};
use crate::fault::Defect;

pub const TTL_MINUTES: u64 = 10;
/// This is long enough for a cancellation to arrive, and short enough for a test to wait.
const WORKING_TIME: Duration = Duration::from_millis(250);
const POLL_INTERVAL_MS: u64 = 100;

#[derive(Clone)]
pub struct Task {
    owner: String,
    result: Value,
    started: Instant,
    created_at: Timestamp,
    cancelled_after: Option<Duration>,
}

impl Task {
    /// Cancels the task if it is still working, and returns whether it was.
    fn cancel(&mut self) -> bool {
        let is_working = self.cancelled_after.is_none() && self.started.elapsed() < WORKING_TIME;
        if is_working {
            self.cancelled_after = Some(self.started.elapsed());
        }
        is_working
    }

    fn describe(&self, id: &str, era: Era) -> Value {
        let (status, updated_after) = match self.cancelled_after {
            Some(elapsed) => ("cancelled", elapsed),
            None if self.started.elapsed() < WORKING_TIME => ("working", Duration::ZERO),
            None => ("completed", WORKING_TIME),
        };
        let (life, poll_interval) = match era {
            Era::Legacy => ("ttl", "pollInterval"),
            Era::Modern => ("ttlMs", "pollIntervalMs"),
        };
        let updated_at = self.created_at.checked_add(updated_after).unwrap_or(self.created_at);
        let mut description = json!({
            "taskId": id,
            "status": status,
            "createdAt": self.created_at.to_string(),
            "lastUpdatedAt": updated_at.to_string(),
            life: TTL_MINUTES * 60_000,
            poll_interval: POLL_INTERVAL_MS,
        });
        if era == Era::Modern && status == "completed" {
            description["result"] = self.result.clone();
            description["result"]["resultType"] = json!("complete");
        }
        description
    }
}

/// A legacy client asks for a task with the call. A modern one leaves that to the server.
pub(super) fn is_wanted(Context { peer, call, .. }: &Context) -> bool {
    peer.knows_tasks && (peer.era() == Era::Modern || call.params["task"].is_object())
}

/// Makes the task that will yield `result`.
pub(super) fn start(Context { service, caller, peer, call, .. }: &Context, result: Value) -> MethodResult {
    let (started, created_at) = (Instant::now(), Timestamp::now());
    let task = Task { owner: caller.user.clone(), result, started, created_at, cancelled_after: None };
    let id = service.tasks.issue(task.clone()).map_err(|_| call.internal_error())?;
    let mut description = task.describe(&id, peer.era());
    if peer.era() == Era::Legacy {
        return Ok(json!({"task": description}).into());
    }
    description["resultType"] = json!("task");
    Ok(description.into())
}

pub(super) fn get(context: &Context) -> MethodResult {
    with_task(context, |id, task| task.describe(id, context.peer.era()).into())
}

/// No task here asks for input, so the client's responses are ignored.
pub(super) fn update(context: &Context) -> MethodResult {
    with_task(context, |_, _| json!({}).into())
}

pub(super) fn cancel(context: &Context) -> MethodResult {
    with_task(context, |id, task| match (task.cancel(), context.peer.era()) {
        (_, Era::Modern) => Ok(json!({}).into()),
        (true, Era::Legacy) => Ok(task.describe(id, Era::Legacy).into()),
        (false, Era::Legacy) => Err(context.call.error(INVALID_PARAMS, "The task has already ended.")),
    })?
}

/// Blocks until the task has ended.
pub(super) fn result(context: &Context) -> MethodResult {
    thread::sleep(with_task(context, |_, task| WORKING_TIME.saturating_sub(task.started.elapsed()))?);
    with_task(context, |id, task| {
        if task.cancelled_after.is_some() {
            return Err(context.call.error(INVALID_PARAMS, "The task was cancelled."));
        }
        let mut result = task.result.clone();
        result["_meta"] = json!({"io.modelcontextprotocol/related-task": {"taskId": id}});
        Ok(result.into())
    })?
}

pub(super) fn list(context: &Context) -> MethodResult {
    require_tasks(context)?;
    let Context { service, caller, .. } = context;
    let all = service.tasks.oldest_first().into_iter();
    let shown =
        all.filter(|(_, task)| task.owner == caller.user || service.faults.has(Defect::AllTasksListed));
    Ok(json!({"tasks": Value::from_iter(shown.map(|(id, task)| task.describe(&id, Era::Legacy)))}).into())
}

/// Runs `action` on the caller's task. Another user's task gets the same error as an unknown one.
fn with_task<R>(context: &Context, action: impl FnOnce(&str, &mut Task) -> R) -> Result<R, RpcError> {
    require_tasks(context)?;
    let Context { service, caller, call, .. } = context;
    let id = call.text("taskId").unwrap_or_default();
    let done = service.tasks.update(id, |task| {
        (task.owner == caller.user || service.faults.has(Defect::TaskUnbound)).then(|| action(id, task))
    });
    done.flatten().ok_or_else(|| call.error(INVALID_PARAMS, "There is no such task."))
}

fn require_tasks(Context { peer, call, .. }: &Context) -> Result<(), RpcError> {
    match peer.era() {
        _ if peer.knows_tasks => Ok(()),
        Era::Legacy => Err(call.error(NO_SUCH_METHOD, "This revision has no tasks.")),
        Era::Modern => Err(call.missing_capability(json!({"extensions": {TASKS_EXTENSION: {}}}))),
    }
}
