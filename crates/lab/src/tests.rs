//! The sound lab from outside. Each fault is tested by the probe that should catch it.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::desk::revision::{LEGACY, MODERN};
use crate::fault::Faults;
use crate::http::client::{self, Fetched};
use crate::http::{Params, encode};
use crate::{Facts, Lab, secret, sign_in, stdio};

const CALLBACK: &str = "http://127.0.0.1:4567/callback";

#[tokio::test]
async fn a_login_leads_to_a_tool_call_in_every_revision() {
    with_lab(|facts| {
        let token = log_in(facts, "bob");
        for revision in LEGACY.into_iter().chain([MODERN]) {
            let result = call(facts, &token, revision, "lookup_customer", json!({"name": "ferries"}));
            assert_eq!(result["structuredContent"]["customers"][0]["name"], "Meridian Ferries", "{revision}");
        }
    })
    .await;
}

#[tokio::test]
async fn another_tenants_ticket_looks_like_none_at_all() {
    with_lab(|facts| {
        for tool in ["get_ticket", "close_ticket"] {
            let ask = |token, id| call(facts, token, MODERN, tool, json!({"id": id}));
            assert_eq!(ask(&facts.token, "T-1001")["structuredContent"]["tenant"], "acme");
            assert_eq!(ask(&facts.other_token, "T-1001")["isError"], true);
            assert_eq!(ask(&facts.other_token, "T-1001"), ask(&facts.other_token, "T-9999"));
        }
    })
    .await;
}

#[tokio::test]
async fn dropping_the_lab_frees_its_port() {
    let lab = Lab::start(0, &[]).await.unwrap();
    let port = Url::parse(&lab.facts.url).unwrap().port().unwrap();
    drop(lab);
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    Lab::start(port, &[]).await.unwrap();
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

async fn with_lab(test: fn(&Facts)) {
    let lab = Lab::start(0, &[]).await.unwrap();
    tokio::task::spawn_blocking(move || test(&lab.facts)).await.unwrap();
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
    let tokens = json_in(&post(&format!("{}/token", facts.issuer), &[client::FORM], &form));
    tokens["access_token"].as_str().unwrap().into()
}

fn call(facts: &Facts, token: &str, revision: &str, tool: &str, arguments: Value) -> Value {
    let send = |method, params, extra: &[(&str, &str)]| {
        let bearer = format!("Bearer {token}");
        let headers = [
            ("Authorization", &*bearer),
            ("Content-Type", "application/json"),
            ("MCP-Protocol-Version", revision),
        ];
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        post(&facts.url, &[&headers, extra].concat(), &message.to_string())
    };
    let mut params = json!({"name": tool, "arguments": arguments});
    let response = if revision == MODERN {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(MODERN);
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        send("tools/call", params, &[("Mcp-Method", "tools/call"), ("Mcp-Name", tool)])
    } else {
        let opened = send("initialize", json!({"protocolVersion": revision}), &[]);
        assert_eq!(json_in(&opened)["result"]["protocolVersion"], revision);
        let session = opened.headers("mcp-session-id").next().unwrap();
        send("tools/call", params, &[("Mcp-Session-Id", session)])
    };
    json_in(&response)["result"].take()
}

fn post(url: &str, headers: &[(&str, &str)], body: &str) -> Fetched {
    let response = client::fetch(&Url::parse(url).unwrap(), headers, Some(body)).unwrap();
    assert_eq!(response.status, 200, "{}", response.body);
    response
}

/// The JSON of a plain body, or of a stream with one event.
fn json_in(response: &Fetched) -> Value {
    serde_json::from_str(&response.body[response.body.find('{').unwrap()..]).unwrap()
}
