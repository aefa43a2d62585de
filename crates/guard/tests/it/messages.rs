use mcpwarrant_guard::Settings;
use proptest::prelude::*;
use serde_json::json;

use crate::{POISON, Session};

#[test]
fn what_is_well_passes_byte_for_byte() {
    let mut session = Session::new("");
    let call = r#"{ "id":"a", "x":1e400, "method":"tools/call","params":{"name":"get_time","arguments":{"n":12345678901234567890123},"task":{}},"jsonrpc":"2.0"}"#;
    assert_eq!(session.client(call).to_server.last().unwrap(), call);
    for text in [
        r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":0.50}}"#,
        r#"{"jsonrpc":"2.0","id":"a","method":"roots/list"}"#,
        r#"{"jsonrpc":"2.0","id":"a","result":{"content":[{"type":"text","text":"caf\u00e9 \ud83d"}],"new":[1.0]}}"#,
    ] {
        assert_eq!(session.server(text).to_client, [text]);
    }
    for text in [
        r#"{"jsonrpc":"2.0","id":"a","result":{"roots":[]}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/own"}"#,
    ] {
        assert_eq!(session.client(text).to_server, [text]);
    }
}

#[test]
fn what_a_server_could_read_otherwise_is_refused() {
    let call =
        |params: &str| format!(r#"{{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{{{params}}}}}"#);
    for (text, check) in [
        (call(r#""name":"get_time","name":"delete_note""#), "ambiguous"),
        (call(r#""name":"get_time","n\u0061me":"delete_note""#), "ambiguous"),
        (call(r#""name":"get_time","Name":"delete_note""#), "ambiguous"),
        (call(r#""name":"fetch","argumentſ":{}"#), "ambiguous"),
        (call(r#""name":"fetch","arguments":{"url":"a","url":"b"}"#), "ambiguous"),
        (format!("[{}]", call(r#""name":"get_time""#)), "ambiguous"),
        (call(r#""name":"get_time""#).replace("tools/call", "Tools/Call"), "ambiguous"),
        (call(r#""name":"get_time",/* */"a":1"#), "malformed"),
        (call(&format!(r#""a":{}{}"#, "[".repeat(200), "]".repeat(200))), "malformed"),
        (call(&format!(r#""a":"{}""#, "x".repeat(64 << 20))), "oversized"),
        (call(r#""name":["delete_note"]"#), "unknown"),
    ] {
        let outcome = Session::new("").client(&text);
        assert_eq!((outcome.fate(), &outcome.last()["id"]), (check.to_owned(), &json!(7)), "{text:.200}");
    }
    let mut session = Session::new("deny = ['delete_note']");
    assert!(
        session
            .client(json!({"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "delete_note"}}))
            .to_server
            .is_empty()
    );
    assert!(!session.client("{\"id\":1,\"method\":\"ping\",\"a\":\r{}\r}").to_server[0].contains('\r'));
    assert_eq!(session.client(r#"{"id":"1","method":"ping"}"#).fate(), "ambiguous");
}

#[test]
fn an_answer_that_a_client_could_read_otherwise_becomes_an_error() {
    for answer in [
        r#"{"jsonrpc":"2.0","id":1,"result":{},"result":{"a":1}}"#,
        r#"[{"jsonrpc":"2.0","id":1,"result":{}}]"#,
        r#"{"jsonrpc":"2.0","id":1,"result":{"a":NaN}}"#,
    ] {
        let mut session = Session::new("");
        session.request("ping", json!({}));
        let error = session.server(answer).last();
        assert!(
            error["id"] == 1 && error["error"]["message"].as_str().unwrap().contains("from the server"),
            "{error}"
        );
    }
    let mut session = Session::new("");
    session.request("ping", json!({}));
    for stray in [
        "Server ready!",
        r#"{"level":"info","error":"none"}"#,
        r#"got {"jsonrpc":"2.0"}"#,
        r#"{"jsonrpc":"2.0","id":" 1","result":{}}"#,
    ] {
        assert!(session.server(stray).to_client.is_empty(), "{stray}");
    }
    assert_eq!(session.result(json!({})).last()["result"], json!({}));
}

#[test]
fn a_server_hears_why_its_request_gets_no_answer() {
    let mut session = Session::new("");
    session.request("ping", json!({}));
    let own = session.server(r#"{"jsonrpc":"2.0","id":5,"method":"ping","a":1,"a":2}"#);
    let answered = session.client(r#"{"jsonrpc":"2.0","id":5,"result":{"a":1,"a":2}}"#);
    assert!([own, answered].iter().all(|outcome| outcome.to_server[0].contains(r#""id":5,"error""#)));
    assert!(
        session.server(r#"{"jsonrpc":"2.0","method":"notifications/own","params":NaN}"#).to_client.is_empty()
    );
}

#[test]
fn a_failed_server_leaves_no_request_open() {
    let mut session = Session::new("");
    session.request("ping", json!({}));
    session
        .guard
        .client_sent(json!({"id": 2, "method": "tools/call", "params": {"name": "get_time"}}).to_string());
    let steps = session.guard.server_failed("it is gone");
    let errors = session.follow(steps).to_client;
    assert!(
        errors.len() == 2 && errors.iter().all(|error| error.contains("it is gone. Run `mcpwarrant doctor`")),
        "{errors:?}"
    );
}

#[test]
fn a_monitor_changes_nothing_and_records_all() {
    let mut session =
        Session::with(Settings::new("s").policy("[guard.s]\nread-only = true").unwrap().monitor(true));
    assert_eq!(session.names().len(), 5);
    let call = session.call("delete_note", json!({}));
    assert_eq!(
        (call.fate(), call.records[0].monitor, call.records[0].check.as_deref()),
        ("passed".to_owned(), true, Some("denied"))
    );
    let poisoned = json!({"content": [{"type": "text", "text": POISON}]});
    let result = session.result(poisoned.clone());
    assert!(result.last()["result"] == poisoned && result.records[0].monitor);
}

proptest! {
    #[test]
    fn no_run_of_messages_gets_a_denied_call_through(messages in prop::collection::vec((any::<bool>(), r#"\{("id":(1|"1"|null),|"method":"tools/(call|list)",|"params":\{"name":"(delete_note|get_time)"\},|"result":\{"tools":\[(\{"name":"delete_note"\}|7|null)?\]\},|"error":(1|\{\}),){0,4}"jsonrpc":"2.0"\}"#), 0..12)) {
        let mut session = Session::new("deny = ['delete_*']");
        for (is_of_client, text) in messages {
            let outcome = if is_of_client { session.client(text) } else { session.server(text) };
            let is_denied = |text: &String| text.contains("tools/call") && text.contains(r#""params":{"name":"delete_note""#);
            prop_assert!(!outcome.to_server.iter().any(is_denied));
        }
    }
}

#[test]
fn a_log_line_is_no_answer_whatever_it_quotes() {
    let mut session = Session::new("");
    session.call("get_time", json!({}));
    for line in [
        r#"{"level":30,"msg":"handling","id":1}"#,
        r#"{"level":30,"id":1,"method":"tools/call"}"#,
        r#"{"level":50,"id":1,"error":"retrying"}"#,
        r#"{"level":30,"request":{"jsonrpc":"2.0","id":1}}"#,
        r#"{"id":1}"#,
        r#"[INFO] received {"jsonrpc":"2.0","id":1,"method":"tools/call"}"#,
    ] {
        let outcome = session.server(line);
        assert!(outcome.to_client.is_empty() && outcome.to_server.is_empty(), "{line}: {outcome:?}");
    }
    assert_eq!(session.result(json!({"content": []})).last()["result"], json!({"content": []}));
}

#[test]
fn a_cursor_that_leads_nowhere_holds_up_no_call() {
    type Page = fn(usize) -> serde_json::Value;
    let pages: [Page; 4] = [
        |_| json!({"result": {"tools": [{"name": "get_note"}], "nextCursor": ""}}),
        |count| json!({"result": {"tools": [{"name": "get_note"}], "nextCursor": count.to_string()}}),
        |count| json!({"result": {"tools": if count == 0 { json!([{"name": "get_note"}]) } else { json!([]) }, "nextCursor": count.to_string()}}),
        |count| match count {
            0 => json!({"result": {"tools": [{"name": "get_note"}], "nextCursor": "a"}}),
            _ => json!({"error": {"code": -32602, "message": "Invalid cursor"}}),
        },
    ];
    for page in pages {
        let mut guard = Session::new("").guard;
        let mut steps = guard
            .client_sent(r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_note"}}"#);
        let is_called = (0..10).any(|count| {
            let Some(mcpwarrant_guard::Step::ToServer(sent)) = steps.last() else { panic!("{steps:?}") };
            let (sent, mut answer) = (sent.text().parse::<serde_json::Value>().unwrap(), page(count));
            answer["id"] = sent["id"].clone();
            steps = guard.server_sent(answer.to_string());
            sent["method"] == "tools/call"
        });
        assert!(is_called);
    }
}
