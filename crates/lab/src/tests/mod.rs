//! Tests the lab through its sockets. This file tests it without faults, and each module compares a fault on and off.
//! The faults of the authorization server and the transport are tested by the probes that catch them.

mod arguments;
mod input;
mod isolation;
mod subscriptions;
mod support;
mod tasks;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use support::{ERAS, McpClient, with_lab};
use url::Url;

use crate::fault::Faults;
use crate::http::{Params, client, encode};
use crate::service::revision::{LEGACY, MODERN};
use crate::{Facts, Lab, secret, sign_in, stdio};

const CALLBACK: &str = "http://127.0.0.1:4567/callback";

#[test]
fn a_login_leads_to_a_tool_call_in_every_revision() {
    with_lab(&[], None, |facts| {
        let token = log_in(facts, "bob");
        for revision in LEGACY.into_iter().chain([MODERN]) {
            let found =
                McpClient::new(facts, &token, revision).call("lookup_customer", json!({"name": "ferries"}));
            assert_eq!(found["customers"][0]["name"], "Meridian Ferries", "{revision}");
        }
    });
}

#[test]
fn another_tenants_ticket_looks_like_none_at_all() {
    with_lab(&[], None, |facts| {
        for tool in ["get_ticket", "close_ticket"] {
            let ask = |token, id| McpClient::new(facts, token, MODERN).call(tool, json!({"id": id}));
            assert_eq!(ask(&facts.token, "T-1001")["id"], "T-1001");
            assert_eq!(ask(&facts.other_token, "T-1001"), "There is no such ticket.");
            assert_eq!(ask(&facts.other_token, "T-9999"), "There is no such ticket.");
        }
    });
}

#[test]
fn both_tenants_see_the_shared_ticket() {
    with_lab(&[], None, |facts| {
        for user in ERAS.into_iter().flat_map(|revision| McpClient::both(facts, revision)) {
            assert_eq!(user.call("list_tickets", json!({}))["tickets"][3]["id"], "T-9000");
            assert_eq!(user.call("get_ticket", json!({"id": "T-9000"}))["tenant"], "shared");
            assert!(user.ask("resources/read", json!({"uri": "ticket://T-9000"}))["contents"].is_array());
        }
    });
}

#[tokio::test]
async fn an_upstream_api_must_be_on_loopback() {
    for url in ["http://upstream.invalid", "https://127.0.0.1:1", "not a URL"] {
        assert!(Lab::start(0, &[], Some(url)).await.is_err(), "{url}");
    }
}

#[tokio::test]
async fn dropping_the_lab_frees_its_port() {
    let lab = Lab::start(0, &[], None).await.unwrap();
    let port = Url::parse(&lab.facts.url).unwrap().port().unwrap();
    drop(lab);
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    Lab::start(port, &[], None).await.unwrap();
}

#[test]
fn stdio_answers_malformed_lines_and_goes_on() {
    let lines = [
        r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}"#,
        r#"{"jsonrpc":"2.0","id":2,"#,
        r#"{"id":3,"method":"ping"}"#,
        r#"{"jsonrpc":"2.0","id":4,"method":"ping","method":"tools/list"}"#,
        r#"[{"jsonrpc":"2.0","id":5,"method":"ping"}]"#,
        &"x".repeat(300_000),
        r#"{"jsonrpc":"2.0","id":6,"method":"no/such"}"#,
        r#"{"jsonrpc":"2.0","id":7,"method":"ping"}"#,
    ];
    let mut output = Vec::new();
    stdio::serve(lines.join("\n").as_bytes(), &mut output, Faults::new(&[])).unwrap();
    let replies = serde_json::Deserializer::from_slice(&output).into_iter::<Value>();
    let codes: Vec<_> = replies.map(|reply| reply.unwrap()["error"]["code"].as_i64().unwrap_or(0)).collect();
    assert_eq!(codes, [0, -32700, -32600, -32600, -32600, -32600, -32601, 0]);
}

fn log_in(facts: &Facts, user: &str) -> String {
    let verifier = secret::generate().unwrap();
    let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier));
    let shared =
        encode(&[("client_id", &*facts.client_id), ("redirect_uri", CALLBACK), ("resource", &facts.url)]);
    let query =
        format!("response_type=code&code_challenge_method=S256&code_challenge={challenge}&state=a%26b");
    let landed = sign_in(user, &format!("{}/authorize?{shared}&{query}", facts.issuer), CALLBACK).unwrap();

    let answer = Params::parse(landed.split_once('?').unwrap().1.as_bytes());
    assert_eq!((answer.get("state"), answer.get("iss")), (Some("a&b"), Some(&*facts.issuer)));
    let code = answer.get("code").unwrap();
    let form = format!("{shared}&grant_type=authorization_code&code={code}&code_verifier={verifier}");
    let endpoint = Url::parse(&format!("{}/token", facts.issuer)).unwrap();
    let response = client::fetch(&endpoint, &[client::FORM], Some(&form)).unwrap();
    serde_json::from_str::<Value>(&response.body).unwrap()["access_token"].as_str().unwrap().into()
}
