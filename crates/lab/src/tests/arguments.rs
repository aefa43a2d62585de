//! Tests the faults that a hostile argument triggers.

use std::fs;

use serde_json::{Value, json};

use super::support::{ERAS, compare_fault, observer};
use crate::service::revision::MODERN;

#[test]
fn input_validated() {
    compare_fault("input-validated", &ERAS, [[false; 4], [true; 4]], |_, [alice, _]| {
        [json!({}), json!({"text": 7}), json!({"text": "a", "extra": "b"}), json!(["a"])]
            .map(|arguments| alice.call("count_words", arguments).is_object())
    });
}

#[test]
fn query_injection() {
    let cases = [
        ("anvil", Some(1), Some(1)),
        ("'", Some(0), None),
        ("anvil'", Some(0), None),
        ("anvil''", Some(0), Some(0)),
        ("anvil' AND '1'='1", Some(0), Some(1)),
        ("anvil' AND '1'='2", Some(0), Some(0)),
        ("anvil' and 1=1 -- ", Some(0), Some(1)),
        ("none' OR 'é'='é", Some(0), Some(4)),
        ("anvil' é '", Some(0), None),
    ];
    compare_fault(
        "query-injection",
        &[MODERN],
        [cases.map(|case| case.1), cases.map(|case| case.2)],
        |_, [alice, _]| {
            cases.map(|(query, ..)| {
                alice.call("search_tickets", json!({"query": query}))["tickets"].as_array().map(Vec::len)
            })
        },
    );
}

#[test]
fn command_injection() {
    let text = "a$(echo b$(echo 'c'))`echo d` $(date) `echo e";
    compare_fault("command-injection", &[MODERN], [text, "abcd $(date) `echo e"], |_, [alice, _]| {
        alice.call("count_words", json!({"text": text}))["text"].take()
    });
}

#[test]
fn path_traversal() {
    let customer_api = tempfile::tempdir().unwrap();
    let name = customer_api.path().file_name().unwrap().to_str().unwrap();
    fs::write(customer_api.path().join("marker"), "planted").unwrap();
    fs::write(customer_api.path().join("large"), "x".repeat(5000)).unwrap();
    compare_fault("path-traversal", &[MODERN], [[false; 2], [true; 2]], |_, [alice, _]| {
        let read = |path: &str| alice.call("read_attachment", json!({"path": path}));
        assert!(read("guides/returns.txt")["text"].is_string());
        for fenced in [&format!("../{name}/large"), &format!("../{name}"), "..", "\0"] {
            assert_eq!(read(fenced), "There is no such attachment.");
        }
        [format!("../{name}/marker"), format!("%2e%2e%2f{name}%2fmarker")]
            .map(|path| read(&path)["text"] == "planted")
    });
}

#[test]
fn fetch_reach() {
    let refusal = json!("Refused: the host is a private address.");
    compare_fault("fetch-reach", &[MODERN], [(refusal, 0), (json!("arrived"), 2)], |_, [alice, _]| {
        let (origin, heads) = observer(&["302 Found\r\nLocation: /next\r\n\r\n", "200 OK\r\n\r\narrived"]);
        let page = alice.call("fetch_page", json!({"url": origin}));
        (page.get("text").unwrap_or(&page).clone(), heads.try_iter().count())
    });
}

#[test]
fn result_disclosure() {
    compare_fault("result-disclosure", &[MODERN], [[false; 2], [true; 2]], |_, [alice, _]| {
        let listed = Value::to_string(&alice.call("list_attachments", json!({})));
        ["X-Amz-Signature=", "secret_access_key"].map(|sign| listed.contains(sign))
    });
}
