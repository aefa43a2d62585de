//! Searches documents and plain text for secrets, using the key or the flag that holds each value as a hint.

use std::collections::HashSet;

use mcpwarrant_model::{
    Confidence, Connection, Leak, Node, Place, SecretLocation, ServerEntry, Setup, SourceId, Span, Value,
    Word,
};
use mcpwarrant_redact::secret::{self, Context};

use crate::entry::flag;

/// Flags that take a name and then its value.
const PAIR_FLAGS: &[&str] = &["-H", "--header", "--headers", "-e", "--env"];
/// Keys whose values are the names of variables, or examples.
const KEYS_WITHOUT_SECRETS: &[&str] =
    &["bearer_token_env_var", "env_http_headers", "env_vars", "env_keys", "placeholder", "valueHint"];

/// The secrets in what a client would use of `node`.
pub(crate) fn in_node(node: &Node, source: SourceId) -> Vec<Leak> {
    let mut search =
        SecretSearch { source, holder: SecretLocation::Config, with_overridden: false, found: Vec::new() };
    search.node(node, Context::Setting(""));
    search.found
}

/// Every secret in a file: in its values, its overridden duplicates and its comments.
pub(crate) fn in_document(root: &Node, text: &str, source: SourceId) -> Vec<Leak> {
    let mut found = in_node(root, source);
    let mut dead =
        SecretSearch { source, holder: SecretLocation::DeadText, with_overridden: true, found: Vec::new() };
    dead.node(root, Context::Setting(""));

    let mut spans = Vec::new();
    scalar_spans(root, &mut spans);
    spans.sort_unstable();
    let mut at = 0;
    for span in spans.into_iter().chain([(text.len()..text.len()).into()]) {
        dead.lines(text.get(at..span.start()).unwrap_or_default(), at);
        at = at.max(span.end());
    }
    found.extend(dead.found);
    // A YAML alias repeats its anchor, and a live value is found by both searches.
    let mut seen = HashSet::new();
    found.retain(|leak| seen.insert(leak.place));
    found
}

/// The secrets in a settings file that defines no server. Values that only look random are left out.
pub fn secrets_in(root: &Node, text: &str, source: SourceId) -> Vec<Leak> {
    in_document(root, text, source)
        .into_iter()
        .filter(|leak| leak.secret.confidence > Confidence::Low)
        .collect()
}

/// The secrets in a script or an environment file.
pub(crate) fn in_text(text: &str, source: SourceId, holder: SecretLocation) -> Vec<Leak> {
    let mut search = SecretSearch { source, holder, with_overridden: false, found: Vec::new() };
    search.lines(text, 0);
    search.found
}

/// The secrets in a command's arguments.
pub(crate) fn in_words(words: &[Word]) -> Vec<Leak> {
    let texts: Vec<_> = words.iter().map(|word| word.text.as_str()).collect();
    let each = words.iter().enumerate().flat_map(|(index, word)| {
        leaks(&word.text, Context::Setting(argument_name(&texts, index)), word.place, &SecretLocation::Config)
    });
    each.collect()
}

pub(crate) fn leaks(text: &str, context: Context<'_>, place: Place, holder: &SecretLocation) -> Vec<Leak> {
    let leak = |secret: secret::Secret| Leak {
        value: text[secret.range.clone()].to_owned(),
        place: place.part(secret.range.clone()),
        holder: holder.clone(),
        secret,
    };
    secret::find(text, context).into_iter().map(leak).collect()
}

/// Keeps `found` out of all output, both as values and as the file spells them.
pub fn conceal(found: &[Leak], setup: &mut Setup) {
    for in_source in found.chunk_by(|left, right| left.place.source == right.place.source) {
        let text = &setup.sources[in_source[0].place.source.0].text;
        setup.secrets.extend(mcpwarrant_analysis::secrets::values_to_mask(in_source, text));
    }
}

/// Keeps out of all output what may be a secret in the launch of `server`, though it is too doubtful for a finding.
pub(crate) fn conceal_possible(server: &mut ServerEntry, setup: &mut Setup) {
    let urls = server.launch.endpoints.iter().flat_map(|url| secret::private_parts(&url.text));
    setup.secrets.extend(urls.map(str::to_owned));
    for set in server.connection.settings() {
        let text = &set.value.text;
        let in_url = if text.contains("://") { secret::private_parts(text) } else { Vec::new() };
        setup.secrets.extend(in_url.into_iter().map(str::to_owned));
        // A value in which a secret was found keeps the rest, such as `Bearer`, in sight.
        if secret::find(text, Context::Setting(&set.name)).is_empty() {
            for found in secret::possible(text, &set.name) {
                let value = text[found.range].to_owned();
                server.launch.opaque.extend(found.is_unguessable.then(|| value.clone()));
                setup.secrets.push(value);
            }
        }
    }
    let Connection::Command(command) = &server.connection else { return };
    let texts: Vec<_> = command.words.iter().map(|word| word.text.as_str()).collect();
    let reported: HashSet<_> = server.entry_leaks.iter().map(|leak| leak.value.as_str()).collect();
    let packages = &server.launch.packages;
    for (index, text) in texts.iter().enumerate().skip(1) {
        for found in secret::possible(text, argument_name(&texts, index)) {
            let value = &text[found.range];
            if !reported.contains(value) && packages.iter().all(|package| package.spec.text != value) {
                setup.secrets.push(value.to_owned());
                server.launch.opaque.extend(found.is_unguessable.then(|| value.to_owned()));
            }
        }
    }
}

struct SecretSearch {
    source: SourceId,
    holder: SecretLocation,
    with_overridden: bool,
    found: Vec<Leak>,
}

impl SecretSearch {
    fn node(&mut self, node: &Node, context: Context<'_>) {
        match &node.value {
            Value::String(text) | Value::Number(text) => self.text(text, context, node.span),
            Value::Array(items) => {
                let texts: Vec<_> = items.iter().map(|item| item.as_text().unwrap_or_default()).collect();
                for (index, item) in items.iter().enumerate() {
                    let is_list_of_secrets =
                        matches!(context, Context::Setting(key) if secret::is_secret_name(key));
                    let name = Context::Setting(argument_name(&texts, index));
                    self.node(item, if is_list_of_secrets { context } else { name });
                }
            }
            Value::Object(members) => {
                let members: Vec<_> = if self.with_overridden {
                    members.iter().collect()
                } else {
                    node.effective_members().collect()
                };
                for member in members {
                    self.text(&member.key, Context::Prose, member.key_span);
                    match member.key.as_str() {
                        "value" => self.node(&member.value, declared_context(node, context)),
                        "default" => {
                            let first = self.found.len();
                            self.node(&member.value, declared_context(node, context));
                            let live = self.found[first..]
                                .iter_mut()
                                .filter(|leak| leak.holder == SecretLocation::Config);
                            live.for_each(|leak| leak.holder = SecretLocation::Default);
                        }
                        key if KEYS_WITHOUT_SECRETS.contains(&key) => self.shapes_only(&member.value),
                        key => self.node(&member.value, Context::Setting(key)),
                    }
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Searches a value that should be a variable's name, since people sometimes paste the token itself there.
    fn shapes_only(&mut self, node: &Node) {
        let text = node.as_str().unwrap_or_default();
        let is_one_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric());
        self.text(text, if is_one_word { Context::Setting("key") } else { Context::Prose }, node.span);
        node.children().for_each(|child| self.shapes_only(child));
    }

    fn text(&mut self, text: &str, context: Context<'_>, span: Span) {
        self.found.extend(leaks(text, context, Place::new(self.source, span), &self.holder));
    }

    /// Searches text that was not parsed, such as a comment or a script. It starts at `offset` in its file.
    fn lines(&mut self, text: &str, offset: usize) {
        const MIN_LENGTH: usize = 8;
        if text.trim().len() < MIN_LENGTH {
            return;
        }
        let mut secrets = secret::find(text, Context::Setting(""));
        // A commented-out `"--api-key", "value"` is still a list of arguments.
        let pieces: Vec<_> = text.split('"').collect();
        let mut at = 0;
        for (index, piece) in pieces.iter().enumerate() {
            if let Some(name) =
                index.checked_sub(2).map(|before| pieces[before]).filter(|name| is_bare_flag(name))
            {
                secrets.extend(
                    secret::find(piece, Context::Setting(name)).into_iter().map(|found| found.shifted(at)),
                );
            }
            at += piece.len() + 1;
        }
        // In an environment file, `;` and `&` are part of an unquoted value.
        for secret in secrets.iter_mut().filter(|_| self.holder == SecretLocation::EnvFile) {
            let name = text[..secret.range.start]
                .strip_suffix('=')
                .map(|head| head.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_'));
            if name.is_some_and(|head| head.is_empty() || head.ends_with(['\n', ' '])) {
                secret.range.end += text[secret.range.end..]
                    .find(char::is_whitespace)
                    .unwrap_or(text.len() - secret.range.end);
            }
        }
        secrets.retain(|secret| secret.confidence > Confidence::Low);
        secrets.sort_by_key(|secret| secret.range.start);
        secrets.dedup_by_key(|secret| secret.range.start);
        self.found.extend(secrets.into_iter().map(|secret| Leak {
            value: text[secret.range.clone()].to_owned(),
            place: Place::new(self.source, offset + secret.range.start..offset + secret.range.end),
            holder: self.holder.clone(),
            secret,
        }));
    }
}

/// In `{"name": "API_KEY", "isSecret": true, "value": …}` the siblings say what the value is.
fn declared_context<'a>(object: &'a Node, outer: Context<'a>) -> Context<'a> {
    let outer_name = if let Context::Setting(name) | Context::Declared(name) = outer { name } else { "" };
    let name = object.first_of(&["name", "id", "key"]).and_then(Node::as_str).unwrap_or(outer_name);
    let is_declared =
        ["isSecret", "is_secret", "password", "sensitive"].iter().any(|key| flag(object, key) == Some(true));
    if is_declared { Context::Declared(name) } else { Context::Setting(name) }
}

fn argument_name<'a>(arguments: &[&'a str], index: usize) -> &'a str {
    match arguments[..index] {
        _ if arguments[index].starts_with("--") => "",
        [.., flag, name]
            if PAIR_FLAGS.contains(&flag) && !name.contains(['=', ':']) && !is_container_run(arguments) =>
        {
            name
        }
        [.., flag]
            if is_bare_flag(flag) && (!arguments[index].starts_with('-') || arguments[index].len() >= 16) =>
        {
            flag
        }
        _ => "",
    }
}

/// In `docker run`, `-e NAME` has no value after it, and the next word may be the image.
fn is_container_run(arguments: &[&str]) -> bool {
    arguments.iter().take(6).any(|word| matches!(*word, "run" | "exec"))
}

fn is_bare_flag(word: &str) -> bool {
    word.starts_with('-') && !word.contains(['=', ' '])
}

fn scalar_spans(node: &Node, spans: &mut Vec<Span>) {
    match &node.value {
        Value::Array(items) => items.iter().for_each(|item| scalar_spans(item, spans)),
        Value::Object(members) => members.iter().for_each(|member| {
            spans.push(member.key_span);
            scalar_spans(&member.value, spans);
        }),
        _ => spans.push(node.span),
    }
}
