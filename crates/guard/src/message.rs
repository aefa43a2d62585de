//! Parses a JSON-RPC message, and refuses one that two peers could read differently. Edits keep all other bytes.

use std::collections::HashSet;
use std::ops::Range;

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Node, Value};

use crate::refusal::Refusal;

pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

/// The guard's decisions rest on these keys. Go's JSON decoder would also match them in another case.
const DECIDING_KEYS: &str = "id method params result error name uri arguments tools prompts resourceTemplates instructions inputRequests";
/// Up to this many keys, comparing them is quicker than hashing them.
const MAX_KEYS_TO_SCAN: usize = 12;

pub(crate) struct Parsed {
    pub text: String,
    pub root: Node,
}

/// A message that cannot be forwarded, with the ids of the requests that it seems to be or to answer.
pub(crate) struct Unreadable {
    pub text: String,
    pub refusal: Refusal,
    pub ids: Vec<Id>,
}

#[derive(Clone, Debug)]
pub(crate) struct Id {
    /// The id as its sender wrote it.
    pub json: String,
    /// The id for lookups. It is the same for `1` and `"1"`, because some peers confuse them.
    pub key: String,
    pub is_request: bool,
}

pub(crate) fn oversized() -> Refusal {
    let cause = format!("a message is larger than the limit of {}", limits::BYTES_NAME);
    Refusal::new("oversized", cause, "Ask for less at once")
}

impl Parsed {
    pub(crate) fn new(text: String) -> Result<Self, Box<Unreadable>> {
        let unreadable = |text, refusal, ids| Err(Box::new(Unreadable { text, refusal, ids }));
        if text.len() > limits::BYTES {
            return unreadable(String::new(), oversized(), guessed_id(&text).into_iter().collect());
        }
        let root = match mcpwarrant_document::parse_strict_json(&text) {
            Ok(root) => root,
            Err(why) => {
                let ids = guessed_id(&text).into_iter().collect();
                let next = "Report this to the author of the program that sent it";
                return unreadable(text, Refusal::new("malformed", format!("a message is {why}"), next), ids);
            }
        };
        if let Some(cause) = ambiguity(&root) {
            let ids =
                root.items().iter().chain([&root]).filter_map(|message| id_of(message, &text)).collect();
            let next = "The sender must write one plain JSON-RPC message at a time";
            return unreadable(text, Refusal::new("ambiguous", cause, next), ids);
        }
        // The next reader would take a line break between two tokens for the end of the message.
        let text =
            if text.contains('\n') || text.contains('\r') { text.replace(['\n', '\r'], " ") } else { text };
        Ok(Self { text, root })
    }

    pub(crate) fn id(&self) -> Option<Id> {
        id_of(&self.root, &self.text)
    }

    pub(crate) fn method(&self) -> Option<&str> {
        self.root.str_at("method")
    }

    pub(crate) fn param(&self, key: &str) -> Option<&Node> {
        self.root.at(&["params", key])
    }

    pub(crate) fn meta(&self, key: &str) -> Option<&Node> {
        self.root.at(&["params", "_meta", key])
    }

    pub(crate) fn written(&self, node: &Node) -> &str {
        &self.text[node.span.range()]
    }

    /// Returns `object` as JSON, without the members named in `keys` and with the JSON members in `added`.
    pub(crate) fn rewritten(&self, object: &Node, keys: &[&str], added: &[String]) -> String {
        let kept = object.members().iter().filter(|member| !keys.contains(&&*member.key));
        let kept = kept.map(|member| &self.text[member.key_span.start()..member.value.span.end()]);
        format!("{{{}}}", Vec::from_iter(kept.chain(added.iter().map(String::as_str))).join(","))
    }
}

impl Unreadable {
    /// Whether the text is a banner or a log line. Such a line may quote a message.
    pub(crate) fn is_log_line(&self) -> bool {
        let starts_as_message = self.text.trim_start_matches(['[', ' ']).starts_with('{');
        self.refusal.check != "oversized"
            && (!starts_as_message
                || mcpwarrant_document::parse_strict_json(&self.text).is_ok_and(|root| is_log_line(&root)))
    }
}

/// Whether `root` is a line of the server's JSON log. Such a line may well have a request's `id` and `method`.
pub(crate) fn is_log_line(root: &Node) -> bool {
    const BODIES: [&str; 3] = ["method", "result", "error"];
    let is_known =
        |key: &str| ["id", "params"].iter().chain(&BODIES).any(|known| known.eq_ignore_ascii_case(key));
    let has_other_keys = root.members().iter().any(|member| !is_known(&member.key));
    root.is_object() && root.member("jsonrpc").is_none() && (has_other_keys || root.members().len() < 2)
}

fn id_of(message: &Node, text: &str) -> Option<Id> {
    let id = message.get("id")?;
    let is_request = message.get("method").is_some();
    Some(Id { json: text[id.span.range()].to_owned(), key: key_of(id)?, is_request })
}

/// Guesses the id of an unparsable message, so that whoever waits for it gets an error. SDKs write it first or last.
fn guessed_id(text: &str) -> Option<Id> {
    const EDGE_BYTES: usize = 100;
    let ends = [
        &text[text.floor_char_boundary(text.len().saturating_sub(EDGE_BYTES))..],
        &text[..text.floor_char_boundary(EDGE_BYTES)],
    ];
    let last = ends[0].rsplit_once("\"id\":").filter(|(_, rest)| rest.matches(['}', ']']).count() == 1);
    let first = ends[1].split_once("\"id\":").filter(|(before, _)| before.matches('{').count() == 1);
    let json = first.or(last)?.1.split([',', '}']).next()?.trim();
    let key = key_of(&mcpwarrant_document::parse_strict_json(json).ok()?)?;
    Some(Id { json: json.to_owned(), key, is_request: ends.iter().any(|end| end.contains("\"method\"")) })
}

pub(crate) fn key_of(id: &Node) -> Option<String> {
    match &id.value {
        Value::Number(text) => Some(text.strip_suffix(".0").unwrap_or(text).to_owned()),
        Value::String(text) => Some(text.to_string()),
        _ => None,
    }
}

fn ambiguity(root: &Node) -> Option<String> {
    let parts = ["method", "result", "error"].into_iter().filter(|key| root.get(key).is_some()).count();
    let plain = [
        (root.is_array(), "a message is a batch"),
        (parts != 1, "a message has none or several of `method`, `result` and `error`"),
        (
            root.get("method").is_some_and(|method| method.as_str().is_none()),
            "a message's method is not a string",
        ),
        (
            root.get("id").is_some_and(|id| !matches!(id.value, Value::Number(_) | Value::String(_))),
            "a message's id is neither a number nor a string",
        ),
    ];
    let levels = [Some(root), root.get("params"), root.get("result")];
    let mut keys = levels.into_iter().flatten().flat_map(Node::members).map(|member| &*member.key);
    if let Some((_, cause)) = plain.into_iter().find(|(applies, _)| *applies) {
        return Some(cause.to_owned());
    }
    if let Some(key) = repeated_key(root) {
        return Some(format!("a message has the key `{}` twice", shorten(key, 60)));
    }
    let key = keys.find(|key| is_lookalike_key(key))?;
    Some(format!("a message has the key `{key}`, which some peers read as a different key"))
}

fn is_lookalike_key(key: &str) -> bool {
    // The long s and the Kelvin sign fold to ASCII letters.
    let plain = if key.is_ascii() {
        key.into()
    } else {
        std::borrow::Cow::from(key.replace('ſ', "s").replace('\u{212A}', "k"))
    };
    DECIDING_KEYS.split(' ').any(|known| known.eq_ignore_ascii_case(&plain) && known != key)
}

fn repeated_key(node: &Node) -> Option<&str> {
    let members = node.members();
    let own = if members.len() <= MAX_KEYS_TO_SCAN {
        let is_repeat = |at: &usize| members[..*at].iter().any(|other| other.key == members[*at].key);
        (0..members.len()).find(is_repeat).map(|at| &members[at])
    } else {
        let mut seen = HashSet::new();
        members.iter().find(|member| !seen.insert(&member.key))
    };
    own.map(|member| &*member.key).or_else(|| {
        node.items().iter().chain(members.iter().map(|member| &member.value)).find_map(repeated_key)
    })
}

/// Replacements for byte ranges, which must not overlap.
pub(crate) type Edits = Vec<(Range<usize>, String)>;

pub(crate) fn edited(text: &str, mut edits: Edits) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut result, mut at) = (String::with_capacity(text.len()), 0);
    for (range, new) in edits {
        result.extend([text.get(at..range.start).unwrap_or_default(), &new]);
        at = at.max(range.end);
    }
    result + &text[at..]
}

pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
