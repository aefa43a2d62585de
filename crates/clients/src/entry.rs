//! Reads one server's entry. Every client's spelling of a field is accepted, whichever client the config belongs to.

use mcpwarrant_model::{
    Approval, Approved, Command, Connection, Endpoint, Node, OffSwitch, Place, ServerEntry, SourceId,
    ToolFilter, Transport, UntypedUrl, Variable, Word,
};

use crate::launch;
use crate::profile::ClientProfile;

const COMMAND: &[&str] = &["command", "cmd"];
const URL: &[&str] = &["url", "httpUrl", "http_url", "serverUrl", "uri"];
/// An entry with one of these types is a feature of the client, and not a server.
const BUILT_IN: &[&str] = &["builtin", "platform", "frontend"];

pub(crate) enum EntryKind {
    Server,
    /// A comment, a switch or a built-in, which was never meant as a server.
    Other,
    /// It is meant as a server, but has neither a command nor a URL.
    Unusable,
}

pub(crate) fn has_launch(entry: &Node) -> bool {
    let fields = launch_fields(entry);
    let is_command = |node: &Node| node.as_str().is_some() || node.is_array() || node.get("path").is_some();
    fields.first_of(COMMAND).is_some_and(is_command) || fields.first_of(URL).and_then(Node::as_str).is_some()
}

/// Whether an entry in a file of no known client starts or reaches something. A translation of a settings page
/// has a `command` and a `url` too.
pub(crate) fn looks_real(entry: &Node) -> bool {
    let fields = launch_fields(entry);
    let is_address = |url: &str| url.contains("://") || url.starts_with(['$', '{']);
    let is_command = |command: &Node| match command.as_str() {
        Some(text) => text.contains(['/', '\\', '$']) || text.starts_with(|c: char| c.is_ascii_lowercase()),
        None => command.is_array() || command.get("path").is_some(),
    };
    let has_list = fields.get("args").is_some_and(Node::is_array);
    fields.first_of(URL).and_then(Node::as_str).is_some_and(is_address)
        || fields.first_of(COMMAND).is_some_and(|command| has_list || is_command(command))
}

/// Whether the entry itself says that it is an MCP server, by its transport or its launch.
pub(crate) fn mentions_mcp(entry: &Node) -> bool {
    let fields = launch_fields(entry);
    let launch = COMMAND.iter().chain(URL).chain(&["args"]).filter_map(|key| fields.get(key));
    let mut texts = launch.flat_map(|node| node.one_or_many()).filter_map(Node::as_str);
    matches!(declared_type(entry).and_then(transport_named), Some(Transport::Stdio | Transport::Sse))
        || texts
            .any(|text| ["mcp", "modelcontextprotocol"].iter().any(|word| text.to_lowercase().contains(word)))
}

/// Fills `server` from `entry`. Its name, place and client are already set.
pub(crate) fn read(entry: &Node, profile: &ClientProfile, server: &mut ServerEntry) -> EntryKind {
    let reader = Reader { source: server.place.source };
    let fields = launch_fields(entry);
    let declared = declared_type(entry);
    if declared.is_some_and(|declared| BUILT_IN.contains(&declared)) && !has_launch(entry) {
        return EntryKind::Other;
    }
    let declared = declared.and_then(transport_named);
    let (transport, connection) = match (
        COMMAND.iter().find_map(|key| reader.command(fields, key)),
        url_keys(profile).find_map(|key| reader.endpoint(fields, key)),
    ) {
        (Some(command), None) => (Transport::Stdio, Connection::Command(command)),
        (Some(command), _) if declared.is_none_or(|declared| declared == Transport::Stdio) => {
            (Transport::Stdio, Connection::Command(command))
        }
        (_, Some(endpoint)) => {
            let declared = declared.or(fields.first_of(&["httpUrl", "http_url"]).map(|_| Transport::Http));
            (
                url_transport(&endpoint.url.text, declared, profile.client.untyped_url),
                Connection::Endpoint(endpoint),
            )
        }
        (None, None) => match described(entry, declared) {
            Some((transport, why)) => (transport, Connection::Described(why)),
            None if is_comment_or_switch(&server.name, entry) => return EntryKind::Other,
            None => return EntryKind::Unusable,
        },
    };
    (server.declared_transport, server.connection) = (Some(transport), connection);

    let (disabled, not_enabled) =
        (flag(entry, "disabled") == Some(true), flag(entry, "enabled") == Some(false));
    server.disabled = match profile.client.off_switch {
        OffSwitch::DisabledTrue => disabled,
        OffSwitch::EnabledFalse => not_enabled,
        OffSwitch::Either => disabled || not_enabled,
        OffSwitch::Elsewhere(_) => false,
    };
    server.meant_to_be_disabled = (disabled || not_enabled) && !server.disabled;
    server.approvals = reader.approvals(entry);
    server.tool_filter = tool_filter(entry, profile);
    server.scopes = scopes(entry);
    server.start_limit = profile.start_behavior.limit_in(entry);
    EntryKind::Server
}

/// Reads the OAuth scopes, which are a list or one string with spaces.
fn scopes(entry: &Node) -> Option<Vec<String>> {
    const PATHS: [&[&str]; 5] =
        [&["oauth", "scopes"], &["oauth", "scope"], &["auth", "scopes"], &["oauthScopes"], &["scopes"]];
    let node = PATHS.into_iter().find_map(|path| entry.at(path))?;
    let texts = node.one_or_many().filter_map(Node::as_str);
    Some(texts.flat_map(str::split_whitespace).map(str::to_owned).collect())
}

/// Returns the entry's other commands and URLs. Clients differ on which one they use, so a
/// harmless one must not hide the rest.
pub(crate) fn other_connections(entry: &Node, server: &ServerEntry) -> Vec<Connection> {
    let reader = Reader { source: server.place.source };
    let first_word = |connection: &Connection| connection.words().first().map(|word| word.place);
    let is_untyped = declared_type(entry).and_then(transport_named).is_none();
    let mut found = Vec::new();
    for fields in [Some(entry), entry.get("transport")].into_iter().flatten() {
        found.extend(COMMAND.iter().filter_map(|key| reader.command(fields, key)).map(Connection::Command));
        found.extend(URL.iter().filter_map(|key| reader.endpoint(fields, key)).map(Connection::Endpoint));
    }
    found.retain(|other| {
        first_word(other) != first_word(&server.connection)
            && (is_untyped || std::mem::discriminant(other) == std::mem::discriminant(&server.connection))
    });
    found
}

/// The keys that may hold a URL, with the one that the client prefers first.
pub(crate) fn url_keys(profile: &ClientProfile) -> impl Iterator<Item = &'static str> {
    profile.url_key.into_iter().chain(URL.iter().copied())
}

/// An endpoint that has no headers and no variables.
pub(crate) fn bare_endpoint(url: Word) -> Endpoint {
    Endpoint { url, headers: Vec::new(), headers_from_env: Vec::new(), env: Vec::new() }
}

pub(crate) fn declared_type(entry: &Node) -> Option<&str> {
    let named = launch_fields(entry).first_of(&["type", "transportType", "transport"]);
    named.or(entry.get("type")).or(entry.at(&["transport", "type"]))?.as_str()
}

pub(crate) fn transport_named(name: &str) -> Option<Transport> {
    Some(match name.to_lowercase().replace(['-', '_', ' '], "").as_str() {
        "stdio" | "local" => Transport::Stdio,
        "http" | "streamablehttp" | "streamable" | "httpstream" => Transport::Http,
        "sse" => Transport::Sse,
        "ws" | "wss" | "websocket" => Transport::Ws,
        _ => return None,
    })
}

pub(crate) fn url_transport(url: &str, declared: Option<Transport>, untyped: UntypedUrl) -> Transport {
    let url = url.trim().to_lowercase();
    let path = url.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/');
    match (declared, untyped) {
        _ if url.starts_with("ws://") || url.starts_with("wss://") => Transport::Ws,
        (Some(declared), _) if declared != Transport::Stdio => declared,
        (_, UntypedUrl::Sse) => Transport::Sse,
        (_, UntypedUrl::Http) => Transport::Http,
        _ if path.ends_with("/sse") => Transport::Sse,
        _ => Transport::Http,
    }
}

/// Reads a boolean, which may also be written as `yes`, `no`, `on` or `off`.
pub(crate) fn flag(node: &Node, key: &str) -> Option<bool> {
    match node.get(key)?.as_text()?.to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Returns the object that has the command or the URL. Some clients nest these under `transport`.
fn launch_fields(entry: &Node) -> &Node {
    let has_fields = |node: &Node| node.first_of(COMMAND).or(node.first_of(URL)).is_some();
    entry.get("transport").filter(|nested| has_fields(nested) && !has_fields(entry)).unwrap_or(entry)
}

/// For a real server whose entry does not say how it starts, returns its transport and the reason.
fn described(entry: &Node, declared: Option<Transport>) -> Option<(Transport, &'static str)> {
    if entry.get("settings").is_some() || entry.str_at("source") == Some("extension") {
        Some((Transport::Stdio, "an editor extension starts it"))
    } else if entry.get("uses").is_some() {
        Some((Transport::Stdio, "it is defined in a hub block, not in this file"))
    } else if entry.str_at("type") == Some("inline_python") {
        Some((Transport::Stdio, "it is inline code that its client runs"))
    } else {
        entry.first_of(URL)?.as_str().map(|_| (declared.unwrap_or(Transport::Http), "its URL is empty"))
    }
}

fn is_comment_or_switch(name: &str, entry: &Node) -> bool {
    let only_switches =
        entry.members().iter().all(|member| matches!(member.key.as_str(), "enabled" | "disabled"));
    name.starts_with(['_', '/', '$', '#'])
        || entry.value == mcpwarrant_model::Value::Null
        || (only_switches && !entry.members().is_empty())
}

/// Reads only this client's keys. Another client's key hides nothing from the model, so it must not from a scan.
fn tool_filter(entry: &Node, profile: &ClientProfile) -> ToolFilter {
    let names = |key: Option<&str>| {
        let key = key.filter(|key| entry.get(key).is_some_and(Node::is_array))?;
        Some(entry.strings_at(key).map(str::to_owned).collect::<Vec<_>>())
    };
    ToolFilter {
        only: names(profile.shown_tools_key)
            .filter(|only| !(only.is_empty() && profile.empty_list_shows_all)),
        except: names(profile.hidden_tools_key).unwrap_or_default(),
    }
}

/// Turns nodes of one source into words.
#[derive(Clone, Copy)]
pub(crate) struct Reader {
    pub source: SourceId,
}

impl Reader {
    pub(crate) fn word(self, node: &Node) -> Option<Word> {
        Some(Word::new(node.as_text()?, Place::new(self.source, node.span)))
    }

    /// Reads an array of words, or a command line in one string.
    pub(crate) fn words(self, node: Option<&Node>) -> Vec<Word> {
        let Some(node) = node else { return Vec::new() };
        match self.word(node) {
            Some(line) => launch::split_arguments(&line),
            None => node.items().iter().filter_map(|item| self.word(item)).collect(),
        }
    }

    /// Reads a map, or a list of `NAME=value` or of `{name, value}`.
    pub(crate) fn variables(self, node: Option<&Node>) -> Vec<Variable> {
        let Some(node) = node else { return Vec::new() };
        let named = |name: &str, value: Option<Word>| Some(Variable { name: name.to_owned(), value: value? });
        let from_map =
            node.effective_members().filter_map(|member| named(&member.key, self.word(&member.value)));
        let from_list = node.items().iter().filter_map(|item| match self.word(item) {
            Some(pair) => {
                pair.text.split_once('=').and_then(|(name, _)| named(name, Some(pair.tail(name.len() + 1))))
            }
            None => named(item.str_at("name")?, self.word(item.first_of(&["value", "default"])?)),
        });
        from_map.chain(from_list).collect()
    }

    fn command(self, fields: &Node, key: &str) -> Option<Command> {
        let program = fields.get(key)?;
        // Zed used to nest the fields under `command`.
        let (program, fields) = program.get("path").map_or((program, fields), |path| (path, program));
        let mut words = match self.word(program) {
            Some(line) => launch::split_command(&line),
            None => self.words(Some(program)),
        };
        words.first().filter(|program| !program.text.trim().is_empty())?;
        words.extend(self.words(fields.get("args")));
        let forwarded = fields.first_of(&["env_vars", "env_keys"]).map_or(&[][..], Node::items);
        Some(Command {
            words,
            env: self.environment(fields),
            forwarded: forwarded
                .iter()
                .filter_map(|n| n.as_str().or(n.str_at("name")))
                .map(str::to_owned)
                .collect(),
            cwd: fields.get("cwd").and_then(|cwd| self.word(cwd)),
            ..Command::default()
        })
    }

    fn endpoint(self, fields: &Node, key: &str) -> Option<Endpoint> {
        let url = self.word(fields.get(key)?).filter(|url| !url.text.trim().is_empty())?;
        let headers =
            fields.first_of(&["headers", "http_headers"]).or(fields.at(&["requestOptions", "headers"]));
        let by_name =
            self.variables(fields.get("env_http_headers")).into_iter().map(|h| (h.name, "", h.value.text));
        let bearer = fields
            .str_at("bearer_token_env_var")
            .map(|name| ("Authorization".into(), "Bearer ", name.into()));
        Some(Endpoint {
            url,
            headers: self.variables(headers),
            headers_from_env: by_name.chain(bearer).collect(),
            env: self.environment(fields),
        })
    }

    fn environment(self, fields: &Node) -> Vec<Variable> {
        self.variables(fields.first_of(&["env", "envs", "environment"]))
    }

    pub(crate) fn approvals(self, entry: &Node) -> Vec<Approval> {
        let approves = |node: &Node| node.as_str() == Some("approve");
        let approval = |member: &mcpwarrant_model::Member| {
            let (key, value) = (member.key.as_str(), &member.value);
            let tools: Vec<String> = match key {
                "autoApprove" | "alwaysAllow" | "trust" if value.as_bool() == Some(true) => vec!["*".into()],
                "autoApprove" | "alwaysAllow" => entry.strings_at(key).map(str::to_owned).collect(),
                "default_tools_approval_mode" if approves(value) => vec!["*".into()],
                "tools" => {
                    let approved =
                        value.members().iter().filter(|m| m.value.get("approval_mode").is_some_and(approves));
                    approved.map(|member| member.key.to_string()).collect()
                }
                _ => return None,
            };
            tools.first()?;
            let covers =
                if tools.iter().any(|tool| tool == "*") { Approved::Server } else { Approved::Tools(tools) };
            Some(Approval {
                covers,
                setting: key.to_owned(),
                place: Place::new(self.source, member.key_span),
            })
        };
        entry.effective_members().filter_map(approval).collect()
    }
}
