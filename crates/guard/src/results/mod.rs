//! Screens the text that a server sends to the model. It masks secrets and hidden text, and detects injected orders.
//!
//! Everything else passes unchanged: binary content, pages that the client renders, the protocol's own fields, and
//! values that the tool's `outputSchema` constrains (see `schema`). The model is warned in a separate content block
//! (see `warning`), and never inside the server's text.

mod reading;
mod schema;
mod warning;

use std::collections::{BTreeSet, HashSet, VecDeque};

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use mcpwarrant_analysis::{Screen, Unhidden};
use mcpwarrant_model::{Member, Node, Redactor};
use mcpwarrant_redact::secret::{self, KeyLines};
pub(crate) use reading::read_into;
pub(crate) use schema::{OutputSchema, constrained_values};
pub(crate) use warning::{WARNING_START, warning};

use crate::message::{Edits, edited, quoted};

/// This replaces a secret or hidden text in a result. No honest text contains it, so every guard can refuse a call that
/// would write it back. The part between the brackets stays the same under any quoting.
pub(crate) const MASK: &str = concat!("[masked_by", "_guard]");
/// The URI of each page of an MCP App starts with this.
pub(crate) const PAGE_SCHEME: &str = "ui://";
/// No model sees these fields. They go back to the server, or to the client's own code.
const INTERNAL_FIELDS: &str =
    "_meta icons requestState nextCursor taskId progressToken requestId elicitationId";
/// A model may see these fields, but they stop working if they are changed.
const VERBATIM_FIELDS: &str =
    "uri uriTemplate url mimeType method id toolUseId completion requestedSchema inputSchema outputSchema";
/// JSON inside a string is parsed as JSON, up to this depth.
const MAX_JSON_DEPTH: usize = 2;
/// A base64 value of at least this length counts as an encoded file.
const MIN_FILE_BYTES: usize = 256;
/// A text of this length is too long to be a secret by its name alone, so its result does not depend on its place.
pub(crate) const MIN_LONG_BYTES: usize = 16 << 10;

/// One kind of problem that was found in a message.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Detection {
    /// An injected order. The text says what the sentence does, and starts with a verb.
    Order(&'static str),
    /// Text that a person cannot see. `how` names the technique, in a phrase that can follow "text was hidden".
    HiddenText { how: &'static str, is_masked: bool },
    /// A secret. The text names its kind.
    Secret(&'static str),
}

impl Detection {
    pub(crate) fn check(&self) -> &'static str {
        match self {
            Self::Order(_) => "planted-order",
            Self::HiddenText { .. } => "hidden-text",
            Self::Secret(_) => "secret",
        }
    }

    pub(crate) fn words(&self) -> String {
        match self {
            Self::Order(reason) => format!("a sentence {reason}"),
            Self::HiddenText { how, .. } => format!("text was hidden {how}"),
            Self::Secret(kind) => format!("it held {kind}"),
        }
    }
}

pub(crate) struct Screening<'a> {
    pub screen: Screen,
    /// It is `None` if the policy turns the masking of secrets off.
    pub credentials: Option<&'a Redactor>,
    /// The digests of the secrets that the agent itself has written.
    pub written: &'a VecDeque<String>,
    /// The values that the tool's `outputSchema` constrains, which must not be masked.
    pub fixed: HashSet<&'a str>,
    pub key_lines: KeyLines,
    pub found: BTreeSet<Detection>,
    /// The last long text and its replacement. A result often holds the same text twice.
    pub last_long_text: Option<(String, Option<String>)>,
}

impl Screening<'_> {
    /// Returns the edits for a whole message, except for the member of its result that is named `judged`. `is_page`
    /// says whether the client asked for the page of an MCP App.
    pub(crate) fn message(&mut self, root: &Node, judged: &str, is_page: bool) -> Edits {
        let mut edits = Edits::new();
        for member in root.members().iter().filter(|member| member.key != "id") {
            if member.key != "result" || !member.value.is_object() {
                self.field(member, root, &mut edits);
                continue;
            }
            for part in member.value.members().iter().filter(|part| judged.is_empty() || part.key != judged) {
                if is_page && part.key == "contents" && part.value.is_array() {
                    let texts = part.value.items().iter().filter(|content| !holds_page(content));
                    texts.for_each(|content| self.protocol(content, &mut edits));
                } else {
                    self.field(part, &member.value, &mut edits);
                }
            }
        }
        edits
    }

    /// Screens a value whose keys the protocol defines.
    fn protocol(&mut self, node: &Node, edits: &mut Edits) {
        if node.as_str().is_some() {
            self.data(node, "", 0, edits);
        }
        node.items().iter().for_each(|item| self.protocol(item, edits));
        node.members().iter().for_each(|member| self.field(member, node, edits));
    }

    fn field(&mut self, member: &Member, parent: &Node, edits: &mut Edits) {
        let is_in = |list: &str| list.split(' ').any(|key| key == member.key);
        self.notice_orders(&member.key);
        match &*member.key {
            _ if is_in(INTERNAL_FIELDS) => {}
            _ if is_in(VERBATIM_FIELDS) => self.inspect(&member.value),
            _ if is_binary(member, parent) => edits.extend(self.blob(&member.value, parent)),
            // A client that does not render a page in a tool's result may show it to the model.
            "resource" if parent.str_at("type") == Some("resource") && holds_page(&member.value) => {
                member.value.str_at("text").into_iter().for_each(|text| self.inspect_text(text))
            }
            "structuredContent" | "data" | "input" => self.data(&member.value, "", 0, edits),
            key if member.value.as_str().is_some() => self.data(&member.value, key, 0, edits),
            _ => self.protocol(&member.value, edits),
        }
    }

    /// Screens a value whose structure the server chose. `name` is the key that holds it.
    fn data(&mut self, node: &Node, name: &str, layer: usize, edits: &mut Edits) {
        let new = node.as_str().and_then(|text| self.remembered_text(text, name, layer));
        edits.extend(new.map(|new| (node.span.range(), quoted(&new))));
        node.items().iter().for_each(|item| self.data(item, name, layer, edits));
        for member in node.members() {
            let new = self.plain_text(&member.key, "");
            edits.extend(new.map(|new| (member.key_span.range(), quoted(&new))));
            // In `{"name": "DB_PASSWORD", "value": …}` the sibling is the name.
            let sibling = node.first_of(&["name", "key"]).filter(|_| member.key == "value");
            if is_binary(member, node) {
                edits.extend(self.blob(&member.value, node));
            } else {
                self.data(&member.value, sibling.and_then(Node::as_str).unwrap_or(&member.key), layer, edits);
            }
        }
    }

    /// Screens base64 content. It is changed only if its MIME type says that it is text, and it is valid UTF-8.
    fn blob(&mut self, blob: &Node, parent: &Node) -> Option<(std::ops::Range<usize>, String)> {
        let kind = parent.str_at("mimeType").unwrap_or_default();
        let is_text = kind.starts_with("text/") || kind.starts_with("application/json");
        let encoded = blob.as_str().filter(|_| parent.get("blob").is_some())?;
        let bytes = BASE64_STANDARD_NO_PAD.decode(encoded.replace([' ', '\n', '\r', '='], "")).ok()?;
        match std::str::from_utf8(&bytes) {
            Ok(text) if is_text => {
                let new = self.text(text, "", 0)?;
                return Some((blob.span.range(), quoted(&BASE64_STANDARD.encode(new))));
            }
            Ok(text) => self.notice_orders(text),
            Err(_) if is_text => self.notice_orders(&String::from_utf8_lossy(&bytes)),
            Err(_) => {}
        }
        None
    }

    fn remembered_text(&mut self, text: &str, name: &str, layer: usize) -> Option<String> {
        match &self.last_long_text {
            _ if text.len() < MIN_LONG_BYTES => self.text(text, name, layer),
            Some((known, new)) if known == text => new.clone(),
            _ => {
                let new = self.text(text, name, layer);
                self.last_long_text.insert((text.to_owned(), new)).1.clone()
            }
        }
    }

    /// Returns the replacement for `text`, or `None` if it can stay as it is.
    fn text(&mut self, text: &str, name: &str, layer: usize) -> Option<String> {
        if self.fixed.contains(text) {
            self.inspect_text(text);
            return None;
        }
        // Escapes would hide a sentence from the rules, and a mask outside a string would break the JSON.
        if layer < MAX_JSON_DEPTH
            && text.starts_with(['{', '['])
            && let Ok(inner) = mcpwarrant_document::parse_strict_json(text)
        {
            let mut edits = Edits::new();
            self.data(&inner, name, layer + 1, &mut edits);
            return (!edits.is_empty()).then(|| edited(text, edits));
        }
        if is_encoded_file(text) {
            self.inspect_text(text);
            return self.masked(text, name, None);
        }
        let key_line = (!text.contains('\n')).then(|| self.key_lines.part_in(text)).flatten();
        let without_key = key_line.and_then(|part| self.masked(text, name, Some(part)));
        self.plain_text(without_key.as_deref().unwrap_or(text), name).or(without_key)
    }

    fn plain_text(&mut self, text: &str, name: &str) -> Option<String> {
        if text.len() < 8 && text.is_ascii() {
            return None;
        }
        let hidden = self.screen.unhide(text, MASK);
        self.notice_orders(hidden.as_ref().map_or(text, |hidden| &hidden.as_read));
        let visible = hidden.and_then(|Unhidden { masked, how, .. }| {
            self.found.insert(Detection::HiddenText { how, is_masked: masked.is_some() });
            masked
        });
        self.masked(visible.as_deref().unwrap_or(text), name, None).or(visible)
    }

    /// Masks the secrets in `text`. `key_line` is the part that continues a private key from an earlier text.
    fn masked(&mut self, text: &str, name: &str, key_line: Option<std::ops::Range<usize>>) -> Option<String> {
        let credentials = self.credentials?;
        let secrets = match key_line {
            Some(range) => vec![(range, secret::PRIVATE_KEY)],
            None => secret::certain(text, name, credentials)
                .into_iter()
                .map(|found| (found.range, found.kind))
                .collect(),
        };
        let mut edits = Edits::new();
        for (range, kind) in secrets {
            let value = &text[range.clone()];
            if !self.fixed.contains(value) && !self.written.contains(&crate::digest(value.as_bytes())) {
                self.found.insert(Detection::Secret(kind));
                edits.push((range, MASK.to_owned()));
            }
        }
        (!edits.is_empty()).then(|| edited(text, edits))
    }

    /// Checks each text in `node` without changing any.
    fn inspect(&mut self, node: &Node) {
        node.as_str().into_iter().for_each(|text| self.inspect_text(text));
        let children = node.items().iter().chain(node.members().iter().map(|member| &member.value));
        children.for_each(|child| self.inspect(child));
    }

    fn inspect_text(&mut self, text: &str) {
        let hidden = self.screen.unhide(text, MASK);
        self.found.extend(hidden.map(|hidden| Detection::HiddenText { how: hidden.how, is_masked: false }));
        self.notice_orders(text);
    }

    fn notice_orders(&mut self, text: &str) {
        self.found.extend(self.screen.order(text).map(Detection::Order));
    }
}

/// Whether `resource` has the URI of an app's page.
pub(crate) fn names_page(resource: &Node) -> bool {
    resource.str_at("uri").is_some_and(|uri| uri.starts_with(PAGE_SCHEME))
}

/// Whether `content` is the page of an app, which the client renders.
fn holds_page(content: &Node) -> bool {
    names_page(content) && content.first_of(&["text", "blob"]).is_some()
}

fn is_binary(member: &Member, parent: &Node) -> bool {
    let is_named_so = member.key == "blob"
        || (member.key == "data" && matches!(parent.str_at("type"), Some("image" | "audio")));
    is_named_so && member.value.as_str().is_some_and(is_base64)
}

fn is_encoded_file(text: &str) -> bool {
    let data = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    text.len() >= MIN_FILE_BYTES && is_base64(data.map_or(text, |(_, data)| data))
}

fn is_base64(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=\r\n".contains(&byte))
}
