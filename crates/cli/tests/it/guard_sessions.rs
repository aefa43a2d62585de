//! The guard opens a new session with a remote server that has forgotten the old one.

use std::io::Write;
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::guarded::Guarded;
use crate::http::{Request, reply, serve};
use crate::support::Machine;

/// What a server has been through.
#[derive(Default)]
struct State {
    /// The number of the one session that it knows.
    session: usize,
    /// Each method that it has run.
    methods: Vec<String>,
    /// That of HTTP+SSE.
    stream: Option<TcpStream>,
}

impl State {
    fn run(&mut self, request: &Request) -> String {
        self.methods.push(request.body["method"].as_str().unwrap().to_owned());
        let result = json!({"protocolVersion": "2025-06-18", "tools": [{"name": "get_note"}], "content": [{"type": "text", "text": "done"}]});
        json!({"jsonrpc": "2.0", "id": request.body["id"], "result": result}).to_string()
    }

    fn count(&self, method: &str) -> usize {
        self.methods.iter().filter(|known| *known == method).count()
    }
}

fn connected(machine: &Machine, flags: &[&str]) -> Guarded {
    let mut guard = Guarded::with(machine, &[&["guard", "--name=s"], flags].concat());
    guard.request("initialize", json!({}));
    guard.request("logging/setLevel", json!({"level": "info"}));
    assert_eq!(guard.call("get_note", json!({})), "done");
    guard
}

#[test]
fn a_call_that_the_server_did_not_run_is_sent_again_and_one_that_it_may_have_run_is_not() {
    let error =
        json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": "No valid session"}})
            .to_string();
    let with_id = error.replace("null", "§");
    for (status, body) in [(404, String::new()), (404, error.clone()), (400, error), (400, with_id)] {
        let (state, machine) = (Arc::new(Mutex::new(State::default())), Machine::new());
        let shared = state.clone();
        let server = serve(move |request, stream| {
            let state = &mut *shared.lock().unwrap();
            let session = format!("mcp-session-id: s{}", state.session);
            match (request.body["method"].as_str(), request.body["params"]["arguments"]["do"].as_str()) {
                (None, _) => reply(&stream, 405, "", ""),
                (Some("initialize"), _) => {
                    reply(&stream, 200, &format!("{session}\r\n"), &state.run(request))
                }
                _ if !request.head.contains(&session) => {
                    reply(&stream, status, "", &body.replace('§', &request.body["id"].to_string()))
                }
                (_, Some("crash")) => {
                    state.run(request);
                    state.session += 1;
                }
                (_, Some("miss")) => {
                    state.run(request);
                    let error = json!({"jsonrpc": "2.0", "id": request.body["id"], "error": {"code": 1, "message": "No such session of notes"}});
                    reply(&stream, status, "", &error.to_string());
                }
                _ => reply(&stream, 200, "", &state.run(request)),
            }
        });
        let mut guard = connected(&machine, &[&server.url]);
        state.lock().unwrap().session += 1;
        assert_eq!(guard.call("get_note", json!({})), "done");
        assert_eq!(guard.call("get_note", json!({"do": "miss"})), "No such session of notes");
        assert!(guard.call("get_note", json!({"do": "crash"})).contains("mcpwarrant"));
        assert_eq!(guard.call("get_note", json!({})), "done");
        let state = state.lock().unwrap();
        assert_eq!(
            ["tools/call", "initialize", "logging/setLevel"].map(|method| state.count(method)),
            [5, 3, 3]
        );
    }
}

#[test]
fn a_closed_stream_of_the_old_transport_is_opened_again() {
    let (state, machine) = (Arc::new(Mutex::new(State::default())), Machine::new());
    let shared = state.clone();
    let server = serve(move |request, stream| {
        let state = &mut *shared.lock().unwrap();
        if request.body == Value::Null {
            reply(&stream, 200, "content-type: text/event-stream\r\n", "event: endpoint\ndata: /post\n\n");
            state.stream = Some(stream);
            return;
        }
        let answer = state.run(request);
        reply(&stream, 202, "", "");
        match request.body["params"]["arguments"]["do"].as_str() {
            Some("crash") => state.stream = None,
            _ => write!(state.stream.as_ref().unwrap(), "event: message\ndata: {answer}\n\n").unwrap(),
        }
    });
    let mut guard = connected(&machine, &["--sse", &server.url]);
    assert!(guard.call("get_note", json!({"do": "crash"})).contains("closed its stream"));
    assert_eq!(guard.call("get_note", json!({})), "done");
    let state = state.lock().unwrap();
    assert_eq!(["tools/call", "initialize"].map(|method| state.count(method)), [3, 2]);
}
