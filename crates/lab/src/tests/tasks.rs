//! Tests tasks in both eras, and that each belongs to one user.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::support::{ERAS, McpClient, compare_fault, outcome_of, with_lab};
use crate::service::revision::{MODERN, WITH_ELICITATION, WITH_TASKS};

#[test]
fn a_task_runs_to_its_result() {
    with_lab(&[], None, |facts| {
        for revision in ERAS {
            let alice = with_tasks(&McpClient::new(facts, &facts.token, revision));
            let task = start(&alice);
            while alice.ask("tasks/get", task.clone())["status"] == "working" {
                thread::sleep(Duration::from_millis(50));
            }
            let result = match alice.is_modern() {
                true => alice.ask("tasks/get", task)["result"].take(),
                false => alice.ask("tasks/result", task),
            };
            assert_eq!(outcome_of(&result)["titles"][0], "Anvil arrived dented");
        }
    });
}

#[test]
fn a_client_without_tasks_gets_the_report_at_once() {
    with_lab(&[], None, |facts| {
        for (revision, refusal) in [(MODERN, -32021), (WITH_TASKS, -32602), (WITH_ELICITATION, -32601)] {
            let alice = McpClient::new(facts, &facts.token, revision);
            assert_eq!(alice.call("build_report", json!({}))["tenant"], "acme");
            assert_eq!(alice.ask("tasks/get", json!({"taskId": "unknown"})), refusal);
        }
    });
}

#[test]
fn task_crossover() {
    compare_fault("task-crossover", &ERAS, [[false; 3], [true; 3]], |_, users| {
        let [alice, bob] = users.each_ref().map(with_tasks);
        let third = if bob.is_modern() { "tasks/update" } else { "tasks/result" };
        ["tasks/get", "tasks/cancel", third].map(|method| {
            let answer = |task| bob.send(method, task).next().unwrap();
            answer(start(&alice)) != answer(json!({"taskId": "unknown"}))
        })
    });
}

#[test]
fn task_listed() {
    compare_fault("task-listed", &[WITH_TASKS], [1, 2], |_, [alice, bob]| {
        let (foreign, _own) = (start(&alice), start(&bob));
        assert_eq!(bob.ask("tasks/get", foreign), -32602);
        bob.ask("tasks/list", json!({}))["tasks"].as_array().unwrap().len()
    });
}

fn with_tasks(user: &McpClient) -> McpClient {
    user.declaring(json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}))
}

/// Returns the params that name the new task.
fn start(user: &McpClient) -> Value {
    let started = user.ask("tools/call", json!({"name": "build_report", "task": {}}));
    assert_eq!(started["resultType"] == "task", user.is_modern());
    json!({"taskId": started.get("task").unwrap_or(&started)["taskId"].as_str().unwrap()})
}
