//! Starts a lab for a test, and provides a small client for both eras.

use std::fmt::Debug;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use url::Url;

use crate::service::revision::{LEGACY, MODERN};
use crate::{FAULTS, Facts, Fault, Lab};

pub const ERAS: [&str; 2] = [LEGACY[0], MODERN];

pub fn fault(name: &str) -> &'static Fault {
    FAULTS.iter().find(|fault| fault.name == name).unwrap()
}

pub fn with_lab<T>(faults: &[&'static Fault], upstream: Option<&str>, test: impl FnOnce(&Facts) -> T) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let lab = runtime.block_on(Lab::start(0, faults, upstream)).unwrap();
    let (_testing, finished) = tokio::sync::oneshot::channel::<()>();
    thread::spawn(move || runtime.block_on(finished));
    test(&lab.facts)
}

/// In each revision, `observe` must yield `sound` without the fault and `faulty` with it.
#[track_caller]
pub fn compare_fault<T: PartialEq<E> + Debug, E: Debug>(
    name: &str,
    revisions: &[&'static str],
    [sound, faulty]: [E; 2],
    observe: impl Fn(&Facts, [McpClient; 2]) -> T,
) {
    for (faults, expected) in [(vec![], sound), (vec![fault(name)], faulty)] {
        for revision in revisions {
            let seen = with_lab(&faults, None, |facts| observe(facts, McpClient::both(facts, revision)));
            assert_eq!(seen, expected, "{revision} with {faults:?}");
        }
    }
}

/// Starts a server on loopback that sends each answer once. Returns its origin and the request heads that it gets.
pub fn observer(answers: &'static [&'static str]) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let (record, heads) = mpsc::channel();
    thread::spawn(move || {
        for answer in answers {
            let mut socket = BufReader::new(listener.accept().unwrap().0);
            let _ = record.send(read_head(&mut socket));
            write!(socket.get_mut(), "HTTP/1.0 {answer}").unwrap();
        }
    });
    (origin, heads)
}

#[derive(Clone)]
pub struct McpClient {
    url: Url,
    pub token: String,
    revision: &'static str,
    capabilities: Value,
    headers: String,
}

impl McpClient {
    /// Returns a client for Alice and one for Bob.
    pub fn both(facts: &Facts, revision: &'static str) -> [Self; 2] {
        [&facts.token, &facts.other_token].map(|token| Self::new(facts, token, revision))
    }

    pub fn new(facts: &Facts, token: &str, revision: &'static str) -> Self {
        let url = facts.url.parse().unwrap();
        Self { url, token: token.into(), revision, capabilities: json!({}), headers: String::new() }
            .declaring(json!({}))
    }

    /// Returns a new client that declares these capabilities.
    pub fn declaring(&self, capabilities: Value) -> Self {
        let client = Self { capabilities, headers: String::new(), ..self.clone() };
        if client.is_modern() {
            return client;
        }
        let params = json!({"protocolVersion": client.revision, "capabilities": client.capabilities});
        let mut opened = client.send("initialize", params);
        assert_eq!(opened.next().unwrap()["result"]["protocolVersion"], client.revision);
        let session = opened.head.lines().find_map(|line| line.strip_prefix("mcp-session-id: "));
        client.with_header("Mcp-Session-Id", session.unwrap())
    }

    pub fn with_header(&self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self.clone() }
    }

    pub fn is_modern(&self) -> bool {
        self.revision == MODERN
    }

    /// Returns the structured result, the text of a failure, or the code of an error.
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        outcome_of(&self.ask("tools/call", json!({"name": tool, "arguments": arguments})))
    }

    /// Returns the result, or the code of an error.
    pub fn ask(&self, method: &str, params: Value) -> Value {
        let response = self.send(method, params).next().unwrap();
        response.get("result").unwrap_or(&response["error"]["code"]).clone()
    }

    pub fn send(&self, method: &str, params: Value) -> Response {
        self.transmit(&self.request(method, params))
    }

    pub fn request(&self, method: &str, mut params: Value) -> String {
        let mut client = self.clone();
        if self.is_modern() {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(MODERN);
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
            client = client.with_header("Mcp-Method", method);
            if let Some(name) = ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str()) {
                client = client.with_header("Mcp-Name", name);
            }
        }
        client
            .http("POST", &json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string())
    }

    /// Builds an HTTP/1.0 request, so that a stream arrives without chunked encoding.
    pub fn http(&self, verb: &str, body: &str) -> String {
        let Self { url, token, revision, headers, .. } = self;
        format!(
            "{verb} /mcp HTTP/1.0\r\nHost: {}\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nMCP-Protocol-Version: {revision}\r\n\
             Content-Length: {}\r\n{headers}\r\n{body}",
            url.authority(),
            body.len(),
        )
    }

    pub fn transmit(&self, request: &str) -> Response {
        let mut socket = TcpStream::connect(self.url.authority()).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        let mut body = BufReader::new(socket);
        Response { head: read_head(&mut body), body }
    }
}

/// Yields the messages of a plain body or of a stream, as they come.
pub struct Response {
    pub head: String,
    pub body: BufReader<TcpStream>,
}

impl Response {
    pub fn status(&self) -> u16 {
        self.head.split(' ').nth(1).unwrap().parse().unwrap()
    }
}

impl Iterator for Response {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let mut lines = (&mut self.body).lines().map(Result::unwrap);
        lines.find_map(|line| serde_json::from_str(line.trim_start_matches("data: ")).ok())
    }
}

pub fn outcome_of(result: &Value) -> Value {
    result.get("structuredContent").or(result.pointer("/content/0/text")).unwrap_or(result).clone()
}

fn read_head(socket: &mut impl BufRead) -> String {
    let lines = socket.lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    Vec::from_iter(lines).join("\n")
}
