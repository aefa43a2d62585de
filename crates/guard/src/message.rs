//! Reads a message so that no peer can read it otherwise, and changes only the bytes that must change.

use std::collections::HashSet;
use std::ops::Range;

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Node, Value};

use crate::refusal::Refusal;

pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

/// The keys that decisions rest on. Go's decoder matches keys in any case.
const DECISIVE: &str = "id method params result error name uri arguments tools prompts resourceTemplates instructions inputRequests";
/// So many keys are quicker to compare than to hash.
const FEW: usize = 12;

pub(crate) struct Parsed {
    pub text: String,
    pub root: Node,
}

/// A message that cannot be passed on, and the requests that it claims to be or to answer.
pub(crate) struct Unreadable {
    pub text: String,
    pub refusal: Refusal,
    pub ids: Vec<Id>,
}

#[derive(Clone, Debug)]
pub(crate) struct Id {
    /// As it was written.
    pub json: String,
    /// The same for `1` and `"1"`, which some peers take for one another.
    pub key: String,
    pub is_request: bool,
}

pub(crate) fn oversized() -> Refusal {
    Refusal::new(
        "oversized",
        format!("a message is larger than the limit of {}", limits::BYTES_NAME),
        "Ask for less at once",
    )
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
                return unreadable(
                    text,
                    Refusal::new(
                        "malformed",
                        format!("a message is {why}"),
                        "Report it to its sender's author",
                    ),
                    ids,
                );
            }
        };
        if let Some(cause) = ambiguity(&root) {
            let ids =
                root.items().iter().chain([&root]).filter_map(|message| id_of(message, &text)).collect();
            return unreadable(
                text,
                Refusal::new(
                    "ambiguous",
                    cause,
                    "Have its sender write one plain JSON-RPC message at a time",
                ),
                ids,
            );
        }
        // A line break between two tokens would be the end of a message to the next reader.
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

    /// `object` as JSON, without the members under `keys` and with `added`, which are written out.
    pub(crate) fn rewritten(&self, object: &Node, keys: &[&str], added: &[String]) -> String {
        let kept = object.members().iter().filter(|member| !keys.contains(&&*member.key));
        let kept = kept.map(|member| &self.text[member.key_span.start()..member.value.span.end()]);
        format!("{{{}}}", Vec::from_iter(kept.chain(added.iter().map(String::as_str))).join(","))
    }
}

impl Unreadable {
    /// Whether it is a banner or a log line, though it may quote a message.
    pub(crate) fn is_log_line(&self) -> bool {
        let starts_as_message = self.text.trim_start_matches(['[', ' ']).starts_with('{');
        self.refusal.check != "oversized"
            && (!starts_as_message
                || mcpwarrant_document::parse_strict_json(&self.text).is_ok_and(|root| is_log_line(&root)))
    }
}

/// Whether a server has printed `root` as a line of its log. A logger may well write a request's `id` and `method`.
pub(crate) fn is_log_line(root: &Node) -> bool {
    const BODIES: [&str; 3] = ["method", "result", "error"];
    let is_known =
        |key: &str| ["id", "params"].iter().chain(&BODIES).any(|known| known.eq_ignore_ascii_case(key));
    let has_other_keys = root.members().iter().any(|member| !is_known(&member.key));
    root.is_object() && root.member("jsonrpc").is_none() && (has_other_keys || root.members().len() < 2)
}

fn id_of(message: &Node, text: &str) -> Option<Id> {
    let id = message.get("id")?;
    Some(Id {
        json: text[id.span.range()].to_owned(),
        key: key_of(id)?,
        is_request: message.get("method").is_some(),
    })
}

/// SDKs write the id first or last. With it, whoever waits on a message that cannot be read hears why.
fn guessed_id(text: &str) -> Option<Id> {
    const NEAR: usize = 100;
    let ends = [
        &text[text.floor_char_boundary(text.len().saturating_sub(NEAR))..],
        &text[..text.floor_char_boundary(NEAR)],
    ];
    let last = ends[0]
        .rsplit_once("\"id\":")
        .map(|(_, rest)| rest)
        .filter(|rest| rest.matches(['}', ']']).count() == 1);
    let first = || {
        ends[1]
            .split_once("\"id\":")
            .filter(|(before, _)| before.matches('{').count() == 1)
            .map(|(_, rest)| rest)
    };
    let json = first().or(last)?.split([',', '}']).next()?.trim();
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
            "a message's method is no string",
        ),
        (
            root.get("id").is_some_and(|id| !matches!(id.value, Value::Number(_) | Value::String(_))),
            "a message's id is neither a number nor a string",
        ),
    ];
    let levels = [Some(root), root.get("params"), root.get("result")];
    let mut keys = levels.into_iter().flatten().flat_map(Node::members).map(|member| &*member.key);
    let found = plain.into_iter().find(|(is_so, _)| *is_so).map(|(_, cause)| cause.to_owned());
    found
        .or_else(|| Some(format!("a message has the key `{}` twice", shorten(repeated_key(root)?, 60))))
        .or_else(|| {
            Some(format!(
                "a message has the key `{}`, which some peers read as another",
                keys.find(|key| passes_for_another(key))?
            ))
        })
}

fn passes_for_another(key: &str) -> bool {
    // The long s and the Kelvin sign fold to ASCII letters.
    let plain = if key.is_ascii() {
        key.into()
    } else {
        std::borrow::Cow::from(key.replace('ſ', "s").replace('\u{212A}', "k"))
    };
    DECISIVE.split(' ').any(|known| known.eq_ignore_ascii_case(&plain) && known != key)
}

fn repeated_key(node: &Node) -> Option<&str> {
    let members = node.members();
    let own = if members.len() <= FEW {
        members
            .iter()
            .enumerate()
            .find(|(at, member)| members[..*at].iter().any(|other| other.key == member.key))
            .map(|(_, member)| member)
    } else {
        let mut seen = HashSet::new();
        members.iter().find(|member| !seen.insert(&member.key))
    };
    own.map(|member| &*member.key).or_else(|| {
        node.items().iter().chain(members.iter().map(|member| &member.value)).find_map(repeated_key)
    })
}

/// New text for ranges that do not overlap.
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
