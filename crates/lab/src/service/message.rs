//! Parses and validates JSON-RPC messages, and builds the error responses.

use serde_json::{Value, json};

use crate::fault::{Defect, Faults};

pub const PARSE_ERROR: i32 = -32700;
pub const INVALID_REQUEST: i32 = -32600;
pub const NO_SUCH_METHOD: i32 = -32601;
pub const INVALID_PARAMS: i32 = -32602;
const INTERNAL_ERROR: i32 = -32603;
pub const NO_SUCH_RESOURCE: i32 = -32002;
pub const HEADER_MISMATCH: i32 = -32020;
pub const MISSING_CAPABILITY: i32 = -32021;
pub const UNSUPPORTED_VERSION: i32 = -32022;

const MAX_BATCH: usize = 64;
const FAKE_STACK: &str = "SyntaxError: Unexpected end of JSON input
    at JSON.parse (<anonymous>)
    at readMessage (/srv/ticket-desk/src/transport.js:88:17)
    at handleRequest (/srv/ticket-desk/src/server.js:41:23)";

/// A request, or `None` for a notification or a batched response, which the service ignores.
pub type Message = Result<Option<Call>, RpcError>;

/// The content of one HTTP body or one line of standard input.
pub enum Incoming {
    Single(Message),
    Batch(Vec<Message>),
    /// The client's response to a request of the server.
    Response(Value),
}

impl Incoming {
    pub fn parse(bytes: &[u8], faults: Faults) -> Self {
        let refuse = |reason| Self::Single(Err(RpcError::invalid_request(reason)));
        let Ok(value) = serde_json::from_slice(bytes) else {
            let data = faults.has(Defect::StackTraces).then(|| json!({"stack": FAKE_STACK}));
            return Self::Single(Err(RpcError::new(PARSE_ERROR, "The message is not JSON.").with_data(data)));
        };
        if count_colons(bytes) != count_members(&value) {
            return refuse("An object repeats a key.");
        }
        match value {
            Value::Array(items) if items.is_empty() || items.len() > MAX_BATCH => {
                refuse("The batch is empty or too long.")
            }
            Value::Array(items) => Self::Batch(items.iter().map(|item| read(item, faults)).collect()),
            single => match read(&single, faults) {
                Ok(None) if single.get("id").is_some() => Self::Response(single),
                message => Self::Single(message),
            },
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        let messages = match self {
            Self::Single(message) => std::slice::from_ref(message),
            Self::Batch(messages) => messages,
            Self::Response(_) => &[],
        };
        messages.iter().flatten().flatten()
    }
}

pub struct Call {
    pub id: Value,
    pub method: String,
    /// The params are an object, or null if the request had none.
    pub params: Value,
}

impl Call {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.params[name].as_str()
    }

    /// Returns an argument of a tool call, or an empty string if it is missing or is not a string.
    pub fn argument(&self, name: &str) -> &str {
        self.params["arguments"][name].as_str().unwrap_or_default()
    }

    /// Returns a member of `_meta`, given its name without the protocol's prefix.
    pub fn meta(&self, name: &str) -> Option<&Value> {
        self.params["_meta"].get(format!("io.modelcontextprotocol/{name}"))
    }

    pub fn is_modern(&self) -> bool {
        self.meta("protocolVersion").is_some() || self.method == "server/discover"
    }

    pub fn is_handshake(&self) -> bool {
        self.method == "initialize" && !self.is_modern()
    }

    pub fn error(&self, code: i32, message: &'static str) -> RpcError {
        RpcError::new(code, message).answering(&self.id)
    }

    pub fn internal_error(&self) -> RpcError {
        self.error(INTERNAL_ERROR, "Internal error.")
    }

    pub fn missing_capability(&self, capabilities: Value) -> RpcError {
        let data = json!({"requiredCapabilities": capabilities});
        self.error(MISSING_CAPABILITY, "The client lacks a capability.").with_data(Some(data))
    }
}

pub fn response_to(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

#[derive(Clone)]
pub struct RpcError {
    pub code: i32,
    /// The text is fixed, so that it cannot echo the client's input or leak private data.
    message: &'static str,
    id: Box<Value>,
    data: Option<Box<Value>>,
}

impl RpcError {
    pub fn new(code: i32, message: &'static str) -> Self {
        Self { code, message, id: Box::default(), data: None }
    }

    pub fn invalid_request(message: &'static str) -> Self {
        Self::new(INVALID_REQUEST, message)
    }

    pub fn no_batches() -> Self {
        Self::invalid_request("This revision has no batches.")
    }

    pub fn with_data(self, data: Option<Value>) -> Self {
        Self { data: data.map(Box::new), ..self }
    }

    pub fn response(&self) -> Value {
        let mut error = json!({"code": self.code, "message": self.message});
        if let Some(data) = &self.data {
            error["data"] = json!(data);
        }
        json!({"jsonrpc": "2.0", "id": self.id, "error": error})
    }

    fn answering(self, id: &Value) -> Self {
        Self { id: Box::new(id.clone()), ..self }
    }
}

fn read(message: &Value, faults: Faults) -> Message {
    let id = message.get("id");
    if id.is_some_and(|id| !(id.is_string() || id.is_i64() || id.is_u64())) {
        return Err(RpcError::invalid_request("The id must be a string or an integer."));
    }
    let refuse = |reason| Err(RpcError::invalid_request(reason).answering(&message["id"]));
    if message["jsonrpc"] != "2.0" && !faults.has(Defect::EnvelopeUnchecked) {
        return refuse("The message is not JSON-RPC 2.0.");
    }
    let is_response = id.is_some() && message.get("result").is_some() != message.get("error").is_some();
    let method = match message.get("method") {
        Some(Value::String(method)) => method,
        None if is_response => return Ok(None),
        _ => return refuse("The method must be a string."),
    };
    if message.get("params").is_some_and(|params| !params.is_object()) {
        return refuse("The params must be an object.");
    }
    Ok(id.map(|id| Call { id: id.clone(), method: method.clone(), params: message["params"].clone() }))
}

/// Counts the members that valid JSON text has, which is the number of colons outside strings.
fn count_colons(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b':' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// Counts the members that parsing kept. `Value` drops a member whose key is repeated.
fn count_members(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(count_members).sum(),
        Value::Object(members) => members.len() + members.values().map(count_members).sum::<usize>(),
        _ => 0,
    }
}

#[test]
fn only_a_repeated_key_changes_the_count() {
    let differs = |json: &str| count_colons(json.as_bytes()) != count_members(&json.parse().unwrap());
    assert!(!differs(r#"[{"a": "\":", "b\\": {"a": 1}}]"#));
    assert!(differs(r#"[{"b": {"a": 1, "\u0061": 1}}]"#));
}
