//! The guard's engine, with both peers and the user played by the input.

use std::collections::HashMap;
use std::sync::LazyLock;

use mcpwarrant_document::parse_strict_json;
use mcpwarrant_guard::{Guard, Settings, Step};
use mcpwarrant_model::Node;
use mcpwarrant_policy::Policy;

static POLICY: LazyLock<Policy> = LazyLock::new(|| {
    let rules = "[guard.s]
        deny = ['delete_*']
        ask = ['send_email']
        hosts = ['https://example.com/docs']
        paths = ['/project']
        recipients = ['*@example.com']";
    Policy::parse_for_any_rules(rules).expect("the policy is valid")
});

/// Each line is one event, by its first character:
///
/// | Line | Event |
/// |---|---|
/// | `>MESSAGE` | The client sends it. |
/// | `<MESSAGE` | The server sends it. |
/// | `=RESULT` | The server answers the last request that it got, whose id may be the guard's secret. |
/// | `~RESULT` | The client does. |
/// | `y`, `n` | The user answers the last question. |
/// | `!` | The server fails. |
///
/// With a `?` in front of the input, questions go to the user and not through the client.
pub fn guard(bytes: &[u8]) {
    let script = String::from_utf8_lossy(bytes);
    let settings = Settings::new("s").with_policy(&POLICY).hand_over_questions(script.starts_with('?'));
    let (mut guard, mut peers) = (Guard::new(settings), Peers::default());
    let answer = |id: &str, result: &str| format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#);
    for line in script.split('\n') {
        let steps = match line.split_at_checked(1) {
            Some((">", message)) => guard.client_sent(message),
            Some(("<", message)) => guard.server_sent(message),
            Some(("=", result)) => guard.server_sent(answer(&peers.asked_of_server, result)),
            Some(("~", result)) => {
                peers.may_have_approved = true;
                guard.client_sent(answer(&peers.asked_of_client, result))
            }
            Some((word @ ("y" | "n"), _)) => {
                peers.may_have_approved |= word == "y";
                guard.answer(&peers.ticket, word == "y")
            }
            Some(("!", _)) => guard.server_failed("it exited"),
            _ => continue,
        };
        for step in steps {
            match step {
                Step::ToServer(message) => peers.server_gets(message.text()),
                Step::ToClient(message) => peers.client_gets(message.text()),
                Step::Ask(question) => peers.ticket = question.ticket,
                _ => {}
            }
        }
    }
}

#[derive(Default)]
struct Peers {
    /// The id of the last request that each got, as written.
    asked_of_server: String,
    asked_of_client: String,
    ticket: String,
    may_have_approved: bool,
    /// The method of each open request that reached the server, by its id.
    methods: HashMap<String, String>,
}

impl Peers {
    fn server_gets(&mut self, text: &str) {
        let message = read(text);
        let Some(method) = message.str_at("method") else { return };
        if let Some(id) = message.get("id") {
            self.asked_of_server = text[id.span.range()].to_owned();
            self.methods.insert(key(id), method.to_owned());
        }
        if method.trim().eq_ignore_ascii_case("tools/call") {
            let name = message.get("params").and_then(|params| params.str_at("name")).unwrap_or_default();
            assert!(!is_denied(name), "a denied call was forwarded: {text}");
            assert!(name != "send_email" || self.may_have_approved, "nobody approved: {text}");
        }
    }

    fn client_gets(&mut self, text: &str) {
        let message = read(text);
        assert_ne!(message.str_at("method"), Some("sampling/createMessage"), "sampling is off");
        let Some(id) = message.get("id") else { return };
        if message.get("method").is_some() {
            self.asked_of_client = text[id.span.range()].to_owned();
        } else if let Some(result) = message.get("result")
            && self.methods.remove(&key(id)).as_deref() == Some("tools/list")
        {
            let tools = result.get("tools").map_or(&[][..], Node::items);
            assert!(
                !tools.iter().filter_map(|tool| tool.str_at("name")).any(is_denied),
                "not hidden: {text}"
            );
        }
    }
}

fn is_denied(name: &str) -> bool {
    name.starts_with("delete_")
}

/// Peers take `1`, `1.0` and `"1"` for one another.
fn key(id: &Node) -> String {
    let text = id.as_text().unwrap_or_default();
    text.strip_suffix(".0").filter(|_| id.as_str().is_none()).unwrap_or(text).to_owned()
}

fn read(text: &str) -> Node {
    assert!(!text.contains(['\n', '\r']), "a peer would read two messages: {text:?}");
    parse_strict_json(text).unwrap_or_else(|why| panic!("the guard wrote {why}: {text}"))
}
