use mcpwarrant_guard::Settings;
use serde_json::{Value, json};

use crate::Session;

const RULES: &str = "ask = ['delete_note']";

fn reply(action: &str, approve: Value) -> Value {
    json!({"action": action, "content": {"approve": approve}})
}

#[test]
fn a_legacy_client_is_asked_by_elicitation() {
    let mut session = Session::new(RULES);
    session.request("initialize", json!({"capabilities": {"elicitation": {}}}));
    for (answer, fate) in [
        (reply("accept", true.into()), "passed"),
        (reply("accept", Value::Null), "declined"),
        (reply("decline", true.into()), "declined"),
    ] {
        let question =
            session.call("delete_note", json!({"note": {"filler": "x ".repeat(5000), "id": "n7"}})).last();
        assert!(question["params"]["message"].as_str().unwrap().contains(r#"note.id = "n7""#), "{question}");
        assert!(
            session
                .server(json!({"jsonrpc": "2.0", "id": question["id"], "method": "elicitation/create"}))
                .to_client
                .is_empty()
        );
        let answer = json!({"jsonrpc": "2.0", "id": question["id"], "result": answer});
        assert_eq!(session.client(&answer).fate(), fate);
        assert!(session.client(&answer).to_server.is_empty());
    }
    session.request("initialize", json!({"capabilities": {"elicitation": {"url": {}}}}));
    assert_eq!(session.call("delete_note", json!({})).fate(), "ask");
}

#[test]
fn a_modern_client_is_asked_by_a_round_that_holds_for_one_call() {
    let mut session = Session::new(RULES);
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}}});
    let call = |session: &mut Session, id: &str, state: &Value| {
        let mut params = json!({"name": "delete_note", "arguments": {"id": id}, "_meta": meta});
        if !state.is_null() {
            params["requestState"] = state.clone();
            params["inputResponses"] = json!({"mcpwarrant-approval": reply("accept", true.into())});
        }
        session.request("tools/call", params)
    };
    let ticket =
        |session: &mut Session| call(session, "a", &Value::Null).last()["result"]["requestState"].take();
    let for_another = ticket(&mut session);
    assert_eq!(call(&mut session, "b", &for_another).fate(), "asked");
    let own = ticket(&mut session);
    let approved = call(&mut session, "a", &own);
    assert!(
        approved.fate() == "passed" && !approved.to_server.concat().contains("mcpwarrant-a"),
        "{approved:#?}"
    );

    session.result(json!({"resultType": "input_required", "requestState": "the server's"}));
    assert_eq!(call(&mut session, "a", &json!("the server's")).fate(), "passed");
    assert_eq!(
        [&own, &json!("the server's")].map(|state| call(&mut session, "a", state).fate()),
        ["asked", "asked"]
    );
}

#[test]
fn a_later_round_is_asked_about_what_has_happened_since() {
    let mut session = Session::new("");
    let mut params =
        json!({"name": "send_email", "_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}});
    session.request("tools/call", params.clone());
    session.result(json!({"resultType": "input_required", "requestState": "a"}));
    session.call("read_file", json!({}));
    session.call("fetch", json!({}));
    params["requestState"] = "a".into();
    assert_eq!(session.request("tools/call", params).fate(), "trifecta");
}

#[test]
fn an_approval_does_not_outlast_a_change_of_the_tool() {
    let mut session = Session::with(
        Settings::new("s").policy(&format!("[guard.s]\n{RULES}")).unwrap().hand_over_questions(true),
    );
    let [first, second] = [(); 2].map(|()| session.call("delete_note", json!({})).questions.remove(0).ticket);
    let steps = session.guard.answer(&first, true);
    assert_eq!(session.follow(steps).fate(), "passed");
    session.tools[4]["description"] = "Deletes all notes.".into();
    session.server(json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}));
    let steps = session.guard.answer(&second, true);
    assert_eq!(session.follow(steps).fate(), "changed");
}
