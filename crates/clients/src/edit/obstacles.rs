//! Says why an entry would not behave as before if it started through our program.

use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Client, Connection, Leak, Member, Node, ServerEntry, Transport, UntypedUrl, Value};
use mcpwarrant_redact::reference::{self, Style};
use mcpwarrant_redact::secret::{Basis, is_secret_name, query_parameters};

use super::Editor;
use super::entry::{Fields, HEADERS, TYPES};
use crate::clients::{
    AMAZON_Q, CLAUDE_CODE, CLAUDE_DESKTOP, CODEX, COPILOT_CLI, GEMINI_CLI, GOOSE, OPENCODE,
};
use crate::entry::{declared_type, flag};
use crate::{Habits, Host};
use mcpwarrant_document::Syntax;

/// They choose the way to a server at a URL.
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
/// The keys that mean the same beside a command as beside a URL. Any other may be lost on a command, or refused there.
const NEUTRAL_KEYS: &str = "name title description comment display_name id gallery version source bundled \
    enabled disabled required trust alwaysLoad timeout connectionTimeout startup_timeout_sec startup_timeout_ms \
    tool_timeout_sec supports_parallel_tool_calls autoApprove alwaysAllow default_tools_approval_mode tools \
    includeTools excludeTools disabledTools enabled_tools disabled_tools available_tools bearer_token_env_var";
/// The keys with which an entry has its client log in.
const LOGIN_KEYS: [&str; 5] = ["oauth", "oauth_resource", "oauthScopes", "scopes", "auth"];
/// The starts of the headers that get a request past a gateway, behind which the server may still want a login.
const GATEWAY_HEADERS: [&str; 4] = ["proxy-", "cf-access-", "x-vercel-protection-", "x-serverless-"];
/// The variables that Claude Code reads as empty in a URL and its headers, and as they are in a command.
const KEPT_FROM_URLS: &str = "ACTIONS_* ALL_INPUTS *_PROXY AGENT_PROXY_* ANACONDA_API_TOKEN ANTHROPIC_* ARTIFACTS_CREDENTIALPROVIDER_* \
    AWS_BEARER_TOKEN_BEDROCK AWS_CONTAINER_* AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_WEB_IDENTITY_TOKEN_FILE \
    AZURE_AUTH_LOCATION AZURE_CLIENT_* AZURE_FEDERATED_TOKEN_FILE AZURE_PASSWORD BINSTAR_API_TOKEN BUNDLE_*__* CARGO_REGISTR*_TOKEN \
    CCR_* CI_DEPLOY_USER CI_REGISTRY_USER CLAUDE_CODE_* CLAUDE_*TOKEN* CLOUDSDK_AUTH_* CODEARTIFACT_AUTH_TOKEN COMPOSER_AUTH CONAN_* CONSUL_HTTP_* \
    DEFAULT_WORKFLOW_TOKEN *_WEBHOOK *_WEBHOOK_UR* ENVIRONMENT_SERVICE_KEY FASTLANE_SESSION FLIT_* GEM_HOST_API_KEY GIT_CONFIG_* \
    GOAUTH GOOGLE_APPLICATION_CREDENTIALS GOOGLE_GHA_CREDS_PATH GOOGLE_OAUTH_ACCESS_TOKEN GOPROXY HATCH_INDEX_* IDENTITY_HEADER \
    INPUT_* JF_USER MATCH_GIT_BASIC_AUTHORIZATION MATURIN_* MCP_CLIENT_SECRET MCP_XAA_* MSI_SECRET NODE_AUTH_TOKEN NOMAD_HTTP_AUTH \
    NOMAD_TOKEN NPM_TOKEN NUGET_AUTH_TOKEN ORG_GRADLE_PROJECT_* OTEL_* OVERRIDE_GITHUB_TOKEN PIP_*INDEX_URL POETRY_* PYPI_*TOKEN \
    SELF_HOSTED_RUNNER_* SONAR*_PARAMS SONAR_TOKEN SSH_SIGNING_KEY TWINE_* UV_*INDEX* UV_PUBLISH_* VAULT_*TOKEN VAULT_*_ID VSS_NUGET_*";

impl Editor<'_> {
    /// `words` are those that would be added. `has_login` tells whether we hold a login for the server.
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
        let program = server.connection.words().first().map_or("", |word| &word.text);
        let obstacles = [
            (is_dev_container, "it starts in a container, where this mcpwarrant is not"),
            (
                flag(entry, "remote") == Some(true)
                    || (server.client == Some(&COPILOT_CLI) && self.syntax == Syntax::FrontMatter)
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
            (
                server.client == Some(&AMAZON_Q) && program.contains('$'),
                "Amazon Q expands `$` in a command, and not in arguments",
            ),
        ];
        let general = obstacles.into_iter().find(|(is_so, _)| *is_so).map(|(_, why)| why.to_owned());
        general.or_else(|| {
            matches!(server.connection, Connection::Endpoint(_))
                .then(|| of_url(&fields, server, has_login, host))?
        })
    }

    /// Whether the entry tells its client never to log in.
    pub fn forbids_login(&self, server: &ServerEntry) -> bool {
        self.fields_of(server).is_ok_and(|fields| flag(fields.object, "oauth") == Some(false))
    }
}

/// Whether an entry with a URL holds what lets it in, so that its client has no need to log in.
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
    let (client, who) = (server.client, server.client.map_or("its client", |client| client.name));
    let is = |other: &Client| client == Some(other);
    let texts = || {
        server
            .connection
            .words()
            .iter()
            .chain(server.connection.settings().iter().map(|header| &header.value))
    };
    let skips_untyped = client.is_some_and(|client| client.untyped_url == UntypedUrl::Refused);
    if server.declared_transport == Some(Transport::Ws) {
        return Some("mcpwarrant does not speak WebSocket".to_owned());
    }
    if is(&CLAUDE_DESKTOP) || (skips_untyped && declared_type(fields.object).is_none()) {
        return Some(format!("{who} skips this entry now, and would start it as a command"));
    }

    let is_neutral = |member: &&Member| {
        let key = &*member.key;
        let ignores_login_keys = is(&CLAUDE_CODE) || is(&GEMINI_CLI) || is(&OPENCODE);
        let is_idle_login = (key == "oauth" && ignores_login_keys) || (key == "scopes" && is(&CODEX));
        member.key_span == fields.launch.key_span
            || TYPES
                .iter()
                .chain(&HEADERS)
                .copied()
                .chain(NEUTRAL_KEYS.split_whitespace())
                .any(|known| known == key)
            || key.starts_with(['_', '/', '$'])
            || (is_idle_login && (has_login || member.value.as_bool() == Some(false)))
            || (is_empty(&member.value) && !is(&CODEX) && !LOGIN_KEYS.contains(&key))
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

    let names = texts().flat_map(|word| reference::find(&word.text)).map(|found| found.name);
    let is_kept_back =
        |name: &&str| KEPT_FROM_URLS.split_whitespace().any(|pattern| glob(pattern, &name.to_uppercase()));
    if let Some(name) = names.filter(|_| is(&CLAUDE_CODE)).find(is_kept_back) {
        return Some(format!(
            "Claude Code keeps `{name}` from remote servers, and would give it to a command"
        ));
    }
    if is(&GOOSE) && texts().any(|word| word.text.contains('$')) {
        return Some("Goose expands variables in a URL and its headers, and not for a command".to_owned());
    }
    let is_lost = |name: &&&str| {
        host.variable(name).is_some_and(|value| !value.is_empty()) && !Habits::of(client).passes_on(name)
    };
    let lost =
        PROXY_VARIABLES[..6].iter().chain(&["NODE_EXTRA_CA_CERTS"]).filter(|_| !is(&CODEX)).find(is_lost);
    lost.map(|name| {
        format!("{who} does not pass `{name}` on to a command, which may then not reach the server")
    })
}

fn is_empty(node: &Node) -> bool {
    node.value == Value::Null
        || ((node.is_array() || node.is_object()) && node.items().is_empty() && node.members().is_empty())
}
