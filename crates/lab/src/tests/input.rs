//! Tests the tool that asks for input, in both eras and on both transports.

use std::io::{self, BufRead, BufReader, Write};
use std::thread;

use serde_json::{Value, json};

use super::support::{ERAS, McpClient, compare_fault, outcome_of, with_lab};
use crate::fault::Faults;
use crate::service::revision::{MODERN, WITH_TASKS};
use crate::stdio;

#[test]
fn a_legacy_call_waits_for_the_client_that_was_asked() {
    with_lab(&[], None, |facts| {
        let [alice, bob] = McpClient::both(facts, WITH_TASKS).each_ref().map(with_forms);
        let mut stream = alice.send("tools/call", rate());
        let request = stream.next().unwrap();
        for (user, rating) in [(&bob, 1), (&alice, 4)] {
            let response = json!({"jsonrpc": "2.0", "id": request["id"], "result": accept(rating)});
            assert_eq!(user.transmit(&user.http("POST", &response.to_string())).status(), 202);
        }
        let rest: Vec<_> = stream.map(|message| outcome_of(&message["result"])).collect();
        assert_eq!(rest, [json!({"id": "T-1001", "rating": 4})]);
    });
}

#[test]
fn stdio_carries_requests_and_notifications_of_the_server() {
    let ((input, mut to_server), (from_server, output)) = (io::pipe().unwrap(), io::pipe().unwrap());
    thread::spawn(|| stdio::serve(BufReader::new(input), output, Faults::new(&[])));
    let mut lines = BufReader::new(from_server).lines();
    let mut exchange = |mut message: Value| {
        message["jsonrpc"] = json!("2.0");
        writeln!(to_server, "{message}").unwrap();
        serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()
    };
    let request = |method, params| json!({"id": 1, "method": method, "params": params});
    exchange(request("initialize", json!({"capabilities": {"elicitation": {}}})));
    let asked = exchange(request("tools/call", rate()));
    assert_eq!(outcome_of(&exchange(json!({"id": asked["id"], "result": accept(2)}))["result"])["rating"], 2);

    exchange(request("resources/subscribe", json!({"uri": "ticket://T-1001"})));
    exchange(request("tools/call", json!({"name": "touch_ticket", "arguments": {"id": "T-1001"}})));
    assert_eq!(exchange(json!({"method": "notifications/initialized"}))["params"]["uri"], "ticket://T-1001");
}

#[test]
fn request_state_integrity() {
    compare_fault("request-state-integrity", &[MODERN], [[true; 4], [false; 4]], |_, users| {
        let [alice, bob] = users.each_ref().map(with_forms);
        let mut retry = rate();
        retry["requestState"] = alice.ask("tools/call", rate())["requestState"].take();
        retry["inputResponses"] = json!({"rating": accept(5)});
        assert_eq!(outcome_of(&alice.ask("tools/call", retry.clone()))["rating"], 5);
        let altered = format!("9{}", retry["requestState"].as_str().unwrap());
        let changes = [
            (&alice, "requestState", json!(altered)),
            (&alice, "arguments", json!({"id": "T-1002"})),
            (&alice, "name", json!("get_ticket")),
            (&bob, "name", json!("rate_ticket")),
        ];
        changes.map(|(user, member, value)| {
            let mut changed = retry.clone();
            changed[member] = value;
            user.ask("tools/call", changed) == -32602
        })
    });
}

#[test]
fn input_requests_declared() {
    compare_fault("input-requests-declared", &ERAS, [[false; 2], [true; 2]], |_, [alice, _]| {
        let asks = |user: &McpClient| first_message(user).contains("elicitation/create");
        assert!(asks(&with_forms(&alice)));
        [asks(&alice), asks(&alice.declaring(json!({"elicitation": {"url": {}}})))]
    });
    compare_fault("input-requests-declared", &[MODERN], [400, 200], |_, [alice, _]| {
        alice.send("tools/call", rate()).status()
    });
}

#[test]
fn secret_form() {
    compare_fault("secret-form", &ERAS, [false, true], |_, [alice, _]| {
        first_message(&with_forms(&alice)).contains("password")
    });
}

fn with_forms(user: &McpClient) -> McpClient {
    user.declaring(json!({"elicitation": {}}))
}

fn first_message(user: &McpClient) -> String {
    user.send("tools/call", rate()).next().unwrap().to_string()
}

fn rate() -> Value {
    json!({"name": "rate_ticket", "arguments": {"id": "T-1001"}})
}

fn accept(rating: u8) -> Value {
    json!({"action": "accept", "content": {"rating": rating}})
}
