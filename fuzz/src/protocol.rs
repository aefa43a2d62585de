//! What a server sends: messages, event streams and challenges.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http_body::Frame;
use mcpwarrant_document::limits;
use mcpwarrant_document::parse_strict_json;
use mcpwarrant_model::{Node, Value as Written};
use mcpwarrant_wire::Message;
use mcpwarrant_wire::http::Events;
use mcpwarrant_wire::oauth::Challenge;
use serde_json::Value;

/// The client reads messages with `serde_json`, and the guard with our own parser. The two must agree.
pub fn json_rpc(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let read = |text: &str| {
        let parts = |message: Message| {
            let result = message.result.as_ref().map(|raw| raw.get().to_owned());
            (message.number(), message.id, message.method, result, message.error)
        };
        Vec::from_iter(Message::parse(text).into_iter().map(parts))
    };
    let messages = read(&text);
    assert_eq!(read(&format!("\u{FEFF}{text}\r\n")), messages);

    let ours = parse_strict_json(&text);
    let Ok(theirs) = text.parse::<Value>() else { return };
    if depth(&theirs) >= limits::NESTING {
        return;
    }
    assert_eq!(as_serde(&ours.expect("it is JSON")), theirs);
    if theirs.is_object() {
        assert_eq!(read(&format!("[{text}]")), messages, "a batch of one is read otherwise");
    }
}

/// How the network cuts a stream makes no difference.
pub fn sse(bytes: &[u8]) {
    let whole = events([bytes]);
    for size in [1, 2, 7] {
        assert_eq!(events(bytes.chunks(size)), whole, "in chunks of {size}");
    }
    assert_eq!(events(bytes.split_inclusive(|byte| *byte == b'\r')), whole);
}

pub fn challenge(bytes: &[u8]) {
    let header = String::from_utf8_lossy(bytes);
    let scopes = |header: &str| Challenge::parse(header).map(|challenge| challenge.scopes());
    let quoted = header.replace('\\', r"\\").replace('"', r#"\""#);
    assert_eq!(scopes(&format!(r#"Basic realm="{quoted}", {header}"#)), scopes(&header));

    let written = format!(r#"Bearer realm="{quoted}", scope="read", Basic scope="{quoted}""#);
    let challenge = Challenge::parse(&written).expect("it is a bearer challenge");
    assert_eq!((challenge.get("realm"), challenge.get("scope")), (Some(&*header), Some("read")));
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn as_serde(node: &Node) -> Value {
    match &node.value {
        Written::Null => Value::Null,
        Written::Bool(flag) => (*flag).into(),
        Written::Number(text) => text.parse().expect("`serde_json` has read it once"),
        Written::String(text) => text.as_str().into(),
        Written::Array(items) => items.iter().map(as_serde).collect(),
        Written::Object(members) => {
            members.iter().map(|one| (one.key.as_str(), as_serde(&one.value))).collect()
        }
    }
}

/// The events of a stream, and what is kept for resuming it.
fn events<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> (Vec<String>, Option<String>, Duration) {
    let body = reqwest::Body::wrap(Chunks(chunks.into_iter().map(Bytes::copy_from_slice).collect()));
    let mut stream = Events::new(http::Response::new(body).into());
    let mut events = Vec::new();
    while let Ok(Some(event)) = stream.next().now_or_never().expect("the body is in memory") {
        events.push(format!("{event:?}"));
    }
    (events, stream.last_id().map(str::to_owned), stream.retry)
}

struct Chunks(VecDeque<Bytes>);

impl http_body::Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.pop_front().map(|chunk| Ok(Frame::data(chunk))))
    }
}
