use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::json;

use crate::guarded::project;
use crate::support::mock_path;

#[test]
fn only_a_local_client_whose_headers_repeat_the_body_is_served() {
    let machine = project().variable("WORD", "open-sesame");
    let flags = [
        "guard",
        "--name=s",
        "--listen=0",
        "--client-token-env=WORD",
        "--",
        &mock_path(),
        "works-modern",
        "tools.json",
    ];
    let mut child = machine.command(&flags).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let address = lines
        .find_map(|line| Some(line.ok()?.strip_prefix("listening on http://")?.replace("/mcp", "")))
        .unwrap();
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_time", "_meta": meta}}).to_string();
    let head = format!(
        "POST /mcp HTTP/1.1\r\nhost: {address}\r\nconnection: close\r\nauthorization: Bearer open-sesame\r\ncontent-type: application/json\r\n\
         mcp-protocol-version: 2026-07-28\r\nmcp-method: tools/call\r\nmcp-name: get_time\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let cases = [
        ("", "", "200", "done"),
        ("name: get_time", "name: fetch", "400", "`mcp-name` differs from the body"),
        ("mcp-method", "x-method", "400", "`mcp-method` is missing"),
        ("host: 127.0.0.1", "host: rebound.test", "403", "not this machine"),
        ("connection", "origin: https://page.test\r\nconnection", "403", "not this machine"),
        ("sesame", "barley", "401", "token"),
        ("application/json", "text/plain", "415", "JSON"),
    ];
    let responses = cases.map(|(old, new, ..)| {
        let (mut stream, mut response) = (TcpStream::connect(&address).unwrap(), String::new());
        stream.write_all((head.replacen(old, new, 1) + &body).as_bytes()).unwrap();
        let _ = stream.read_to_string(&mut response);
        response
    });
    child.kill().and_then(|()| child.wait()).unwrap();
    for ((.., status, words), response) in cases.iter().zip(responses) {
        assert!(response[9..].starts_with(status) && response.contains(words), "{response}");
    }
    assert!(machine.run(&["guard", "--name=s", "--listen=0.0.0.0:0", "--", "a"]).stderr.contains("loopback"));
}
