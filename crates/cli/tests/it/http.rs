//! Live servers on loopback HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Machine, random};

pub struct Request {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: Value,
}

pub struct Server {
    pub url: String,
    pub heads: Arc<Mutex<Vec<String>>>,
}

/// Answers each request on a connection of its own.
pub fn serve(mut answer: impl FnMut(&Request, TcpStream) + Send + 'static) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server =
        Server { url: format!("http://{}/mcp", listener.local_addr().unwrap()), heads: Arc::default() };
    let heads = server.heads.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let body = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
            heads.lock().unwrap().push(head.clone());
            answer(&Request { head, body }, stream);
        }
    });
    server
}

pub fn reply(mut stream: &TcpStream, status: u16, headers: &str, body: &str) {
    let _ = write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\n{headers}\r\n{body}");
}

const EVENTS: &str = "content-type: text/event-stream\r\n";

fn legacy_answer(request: &Request) -> Value {
    let result = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "tools": [{"name": "echo"}]});
    json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result})
}

#[test]
fn a_session_is_kept_resumed_and_ended() {
    let mut owed = Value::Null;
    let server = serve(move |request, stream| match request.body["method"].as_str() {
        Some("initialize") => {
            reply(&stream, 200, "mcp-session-id: s1\r\n", &legacy_answer(request).to_string())
        }
        _ if !request.head.contains("mcp-session-id: s1")
            || !request.head.contains("version: 2025-06-18") =>
        {
            reply(&stream, 400, "", "")
        }
        Some("tools/list") => {
            owed = legacy_answer(request);
            reply(&stream, 200, EVENTS, "id: 7\r\nretry: 1\r\ndata:\r\n\r\n");
        }
        _ if request.head.contains("last-event-id: 7") => {
            reply(&stream, 200, EVENTS, &format!(": hello\ndata: {owed}\n\n"))
        }
        _ => reply(&stream, 202, "", ""),
    });
    assert_eq!(Machine::new().scan(&[&server.url, "--name", "a"]).tools("a"), ["echo"]);
    assert!(server.heads.lock().unwrap().last().unwrap().starts_with("delete"));
}

#[test]
fn http_falls_back_to_sse() {
    let mut events = None;
    let server =
        serve(move |request, stream| match request.head.split(' ').take(2).collect::<Vec<_>>()[..] {
            ["get", _] => reply(events.insert(stream), 200, EVENTS, "event: endpoint\ndata: /inbox?id=1\n\n"),
            ["post", "/inbox?id=1"] => {
                reply(&stream, 202, "", "");
                let _ = write!(events.as_ref().unwrap(), "data: {}\n\n", legacy_answer(request));
            }
            _ => reply(&stream, 405, "", ""),
        });
    let scan = Machine::new().scan(&[&server.url, "--name", "a"]);
    assert_eq!((scan.tools("a"), &scan.server("a")["transport"]), (vec!["echo"], &json!("sse")));
}

#[test]
fn a_server_cannot_send_us_to_another_origin() {
    let other = serve(|_, stream| reply(&stream, 500, "", ""));
    let (location, endpoint) =
        (format!("location: {}\r\n", other.url), format!("event: endpoint\ndata: {}\n\n", other.url));
    let redirects = serve(move |_, stream| reply(&stream, 307, &location, ""));
    let announces = serve(move |_, stream| reply(&stream, 200, EVENTS, &endpoint));
    let servers =
        json!({"a": {"type": "http", "url": redirects.url}, "b": {"type": "sse", "url": announces.url}});
    let scan = Machine::with_servers(servers).scan(&["--connect"]);
    assert_eq!(
        scan.each("gaps", "reason").iter().filter(|reason| reason.contains("another origin")).count(),
        2
    );
    assert!(other.heads.lock().unwrap().is_empty());
}

#[test]
fn a_token_goes_out_only_with_consent() {
    let secret = random(1, 24).to_lowercase();
    let expected = format!("authorization: bearer {secret}");
    let server = serve(move |request, stream| match request.head.contains(&expected) {
        true => reply(&stream, 200, "", &legacy_answer(request).to_string()),
        false => reply(&stream, 401, "", ""),
    });
    let entry = json!({"type": "http", "url": server.url, "headers": {"Authorization": "Bearer ${MINE}"}});
    let machine = Machine::with_servers(json!({"a": entry})).variable("MINE", &secret);
    assert_eq!(machine.scan(&["--connect", "--no-sandbox"]).gap("a"), "failed no-consent");
    assert!(server.heads.lock().unwrap().is_empty());
    assert_eq!(machine.scan(&["--connect", "--yes"]).tools("a"), ["echo"]);
    assert_eq!(machine.scan(&[&server.url, "--name", "a"]).gap("a"), "failed needs-login");
    assert_eq!(machine.scan(&[&server.url, "--name", "a", "--token-env", "MINE"]).tools("a"), ["echo"]);
}

#[test]
fn what_is_no_mcp_server_is_a_gap() {
    let page = serve(|_, stream| reply(&stream, 200, "content-type: text/html\r\n", "<html>"));
    let mut held = Vec::new();
    let silent = serve(move |_, stream| held.push(stream));
    let hangs_up = serve(|_, _| {});
    for (server, timeout, gap) in
        [(page, "60", "protocol-error"), (silent, "0.2", "timed-out"), (hangs_up, "60", "unreachable")]
    {
        assert_eq!(
            Machine::new().scan(&[&server.url, "--name", "a", "--timeout", timeout]).gap("a"),
            format!("failed {gap}")
        );
    }
}
