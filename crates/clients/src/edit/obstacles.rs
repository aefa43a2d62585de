//! Says why an entry would not behave as before if it started through our program.

use mcpwarrant_model::{Client, Connection, Leak, Member, Node, ServerEntry, Transport, UntypedUrl, Value};
use mcpwarrant_redact::reference::{self, Style};
use mcpwarrant_redact::secret::{Basis, is_secret_name, query_parameters};

use super::Editor;
use super::fields::{Fields, HEADERS, TYPES};
use crate::entry::{declared_type, flag};
use crate::{Host, known};

/// These variables affect how a server at a URL is reached.
pub(super) const PROXY_VARIABLES: [&str; 9] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_DIR",
];
/// These keys mean the same with a command as with a URL. A client may ignore or refuse any other with a command.
const NEUTRAL_KEYS: &str = "name title description comment display_name id gallery version source bundled \
    enabled disabled required trust alwaysLoad timeout connectionTimeout startup_timeout_sec startup_timeout_ms \
    tool_timeout_sec supports_parallel_tool_calls autoApprove alwaysAllow default_tools_approval_mode tools \
    includeTools excludeTools disabledTools enabled_tools disabled_tools available_tools bearer_token_env_var";
/// The keys with which an entry has its client log in.
const LOGIN_KEYS: [&str; 5] = ["oauth", "oauth_resource", "oauthScopes", "scopes", "auth"];
/// The starts of the headers that get a request past a gateway, behind which the server may still want a login.
const GATEWAY_HEADERS: [&str; 4] = ["proxy-", "cf-access-", "x-vercel-protection-", "x-serverless-"];

impl Editor<'_> {
    /// Says why `words` cannot be put in front of the entry's launch. `has_login` tells whether we hold a login for it.
    pub fn obstacle(
        &self,
        server: &ServerEntry,
        words: &[String],
        has_login: bool,
        host: &Host,
    ) -> Option<String> {
        let fields = match self.fields_of(server) {
            Ok(fields) => fields,
            Err(why) => return Some(why.to_owned()),
        };
        if let Some(word) = words.iter().find(|word| word.contains('\0') || would_expand(server.client, word))
        {
            return Some(format!("its client would not pass `{word}` on as it is written"));
        }
        if server.wrapper.is_some() {
            return None;
        }
        let is_dev_container = self
            .source
            .origin
            .path()
            .is_some_and(|path| path.to_string_lossy().ends_with("devcontainer.json"));
        let entry = fields.object;
        let is_elsewhere = |key| entry.str_at(key).is_some_and(|place| place != "local");
        let obstacles = [
            (is_dev_container, "it starts in a container, where this mcpwarrant is not"),
            (
                flag(entry, "remote") == Some(true)
                    || is_elsewhere("environment_id")
                    || is_elsewhere("experimental_environment"),
                "it may start on another machine, where this mcpwarrant is not",
            ),
            (
                flag(entry, "sandboxEnabled") == Some(true),
                "its client's sandbox would keep mcpwarrant from its own files",
            ),
            (
                entry.at(&["dev", "debug"]).is_some(),
                "its client attaches a debugger to the command as it is written",
            ),
        ];
        let general = obstacles.into_iter().find(|(is_so, _)| *is_so).map(|(_, why)| why);
        let why = general.or_else(|| (known::profile(server.client).wrap_obstacle)(server, self.syntax));
        why.map(str::to_owned).or_else(|| {
            matches!(server.connection, Connection::Endpoint(_))
                .then(|| of_url(&fields, server, has_login, host))?
        })
    }

    /// Whether the entry tells its client never to log in.
    pub fn forbids_login(&self, server: &ServerEntry) -> bool {
        self.fields_of(server).is_ok_and(|fields| flag(fields.object, "oauth") == Some(false))
    }
}

/// Whether an entry with a URL has its own credential, so that its client does not need to log in.
pub fn has_own_credential(server: &ServerEntry) -> bool {
    let Connection::Endpoint(endpoint) = &server.connection else { return false };
    let is_for_server =
        |name: &&str| !GATEWAY_HEADERS.iter().any(|start| name.to_lowercase().starts_with(start));
    let headers = endpoint.headers.iter().map(|header| &*header.name);
    let mut names = headers
        .chain(endpoint.headers_from_env.iter().map(|(name, ..)| &**name))
        .chain(query_parameters(&endpoint.url.text).map(|(name, _)| name))
        .filter(is_for_server);
    // A random part of a path may well be an identifier.
    let path = endpoint.url.text.split('?').next().unwrap_or_default();
    let is_credential = |leak: &Leak| {
        leak.secret.name.as_deref().is_none_or(|name| is_for_server(&name))
            && (leak.secret.basis > Basis::Name || !path.contains(&leak.value))
    };
    names.any(is_secret_name) || server.entry_leaks.iter().any(is_credential)
}

/// Whether `client` would take part of `text` for a reference.
pub fn would_expand(client: Option<&Client>, text: &str) -> bool {
    let styles = client.and_then(|client| client.references);
    let has_bare_name =
        text.split('$').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'));
    let is_expanded = |found: &reference::Reference<'_>| match styles {
        _ if matches!(found.style, Style::Stored | Style::Bare)
            || (found.style == Style::Percent && !cfg!(windows)) =>
        {
            false
        }
        Some(styles) => styles.contains(&found.style),
        None => found.style != Style::Other,
    };
    reference::find(text).iter().any(is_expanded)
        || (has_bare_name && styles.is_some_and(|styles| styles.contains(&Style::Bare)))
}

fn of_url(fields: &Fields<'_>, server: &ServerEntry, has_login: bool, host: &Host) -> Option<String> {
    let (profile, who) =
        (known::profile(server.client), server.client.map_or("its client", |client| client.name));
    let skips_untyped = profile.client.untyped_url == UntypedUrl::Refused;
    if server.declared_transport == Some(Transport::Ws) {
        return Some("mcpwarrant does not speak WebSocket".to_owned());
    }
    if profile.skips_urls || (skips_untyped && declared_type(fields.object).is_none()) {
        return Some(format!("{who} skips this entry now, and would start it as a command"));
    }

    let is_neutral = |member: &&Member| {
        let key = &*member.key;
        member.key_span == fields.launch.key_span
            || TYPES
                .iter()
                .chain(&HEADERS)
                .copied()
                .chain(NEUTRAL_KEYS.split_whitespace())
                .any(|known| known == key)
            || key.starts_with(['_', '/', '$'])
            || (profile.ignored_login_key == Some(key)
                && (has_login || member.value.as_bool() == Some(false)))
            || (is_empty(&member.value) && !profile.refuses_empty_keys && !LOGIN_KEYS.contains(&key))
    };
    if let Some(Member { key, .. }) = fields.object.members().iter().find(|member| !is_neutral(member)) {
        return Some(match (LOGIN_KEYS.contains(&key.as_str()), has_login) {
            (true, false) => format!(
                "{who} logs in for it, and mcpwarrant holds no login: run `mcpwarrant login` for it first"
            ),
            (true, true) => format!(
                "{who} may refuse `{key}` beside a command; remove it, since mcpwarrant has its own login"
            ),
            (false, _) => format!("its `{key}` may work only beside a URL"),
        });
    }

    if let Some(why) = (profile.url_obstacle)(server) {
        return Some(why);
    }
    let is_lost = |name: &&&str| {
        host.variable(name).is_some_and(|value| !value.is_empty()) && !profile.start_behavior.passes_on(name)
    };
    let lost = PROXY_VARIABLES[..6]
        .iter()
        .chain(&["NODE_EXTRA_CA_CERTS"])
        .filter(|_| !profile.has_env_vars_key)
        .find(is_lost);
    lost.map(|name| {
        format!("{who} does not pass `{name}` on to a command, which may then not reach the server")
    })
}

fn is_empty(node: &Node) -> bool {
    node.value == Value::Null
        || ((node.is_array() || node.is_object()) && node.items().is_empty() && node.members().is_empty())
}
