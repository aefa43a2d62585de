//! Finds out what access each server has: its credentials, their scopes, and its OAuth issuer.

use std::time::Duration;

use anyhow::Result;
use mcpwarrant_model::{Cause, Connection, Server, ServerId};
use mcpwarrant_policy::{Access, Issuer};
use mcpwarrant_redact::secret::is_secret_name;
use mcpwarrant_wire::oauth::discovery::{discover, strings};
use mcpwarrant_wire::oauth::{Challenge, jwt};
use mcpwarrant_wire::web::{Reach, Web};
use url::Url;

use crate::credentials::{Credentials, Login, matches_any};
use crate::facts::Facts;
use crate::processes;

pub(crate) fn address(server: &Server) -> Option<Url> {
    server.launch.endpoints.first()?.text.parse().ok()
}

fn login(server: &Server, facts: &Facts<'_>) -> Option<Login> {
    let url = address(server).filter(|_| facts.selection.token_variable.is_none())?;
    // Opening the credentials writes a lock file, and `serve` must write nothing.
    facts.host.own_folder().filter(|folder| folder.is_dir() && !mcpwarrant_clients::are_reads_confined())?;
    let credentials = processes::wait_for(Credentials::open(facts.host, false)).ok()?.ok()?;
    credentials.position(&url, facts.selection.actor()).map(|index| credentials.logins[index].clone())
}

/// Returns the server's sorted scopes and where they come from. A token's own scopes win over a config's or a policy's.
pub(crate) fn scopes(server: &Server, facts: &Facts<'_>) -> Option<(Vec<String>, &'static str)> {
    scopes_with(login(server, facts), server, facts)
}

fn scopes_with(
    login: Option<Login>,
    server: &Server,
    facts: &Facts<'_>,
) -> Option<(Vec<String>, &'static str)> {
    let of_token = || {
        let token = facts.host.variable(facts.selection.token_variable.as_deref()?)?;
        let claims = jwt::Jwt::parse(token)?.claims;
        Some((claims["scope"].as_str()?.split_whitespace().map(str::to_owned).collect(), "the token"))
    };
    let of_login = || Some((login?.scopes, "the login")).filter(|(scopes, _)| !scopes.is_empty());
    let of_policy = || Some((facts.records.answers(server)?.scopes.clone()?, "the policy"));
    let of_entry = || Some((server.scopes.clone()?, "its entry"));
    let (mut scopes, from) = of_token().or_else(of_login).or_else(of_entry).or_else(of_policy)?;
    let redactor = mcpwarrant_policy::secrets_worth_hiding(&facts.setup.secrets);
    scopes.iter_mut().for_each(|scope| *scope = redactor.mask(scope));
    scopes.sort();
    scopes.dedup();
    Some((scopes, from))
}

fn credentials(server: &Server, has_login: bool) -> Vec<String> {
    let (noun, forwarded) = match &server.connection {
        Connection::Command(command) => (
            "variable",
            Vec::from_iter(command.forwarded.iter().chain(command.env_from_file.iter().map(|set| &set.name))),
        ),
        Connection::Endpoint(endpoint) => {
            ("header", endpoint.headers_from_env.iter().map(|(header, ..)| header).collect())
        }
        _ => ("", Vec::new()),
    };
    let names = server.connection.settings().iter().map(|setting| &setting.name).chain(forwarded);
    let mut all: Vec<_> = names
        .filter(|name| is_secret_name(name) || name.eq_ignore_ascii_case("authorization"))
        .map(|name| format!("the {noun} `{name}`"))
        .collect();
    let is_secret_flag =
        |word: &str| word.starts_with("--") && is_secret_name(word.split('=').next().unwrap_or(word));
    let is_in_words = server.leaks().next().is_some()
        || server.connection.words().iter().any(|word| is_secret_flag(&word.text));
    all.extend((all.is_empty() && is_in_words).then(|| "one in its command or its address".to_owned()));
    all.extend(has_login.then(|| "a stored login".to_owned()));
    all
}

/// Returns the access of each server. OAuth metadata is fetched only from servers that were already contacted.
pub(crate) fn gather(facts: &Facts<'_>) -> Result<Vec<Access>> {
    let each = |(id, server): (ServerId, &Server)| {
        let wants_login =
            facts.setup.gaps.iter().any(|gap| gap.server == Some(id) && gap.cause == Cause::NeedsLogin);
        let was_contacted = matches!(server.connection, Connection::Endpoint(_))
            && (server.listing.catalog.is_some() || wants_login);
        let url = address(server).filter(|_| was_contacted);
        let issuer = url.map(|url| processes::wait_for(issuer_of(&url, facts))).transpose()?.flatten();
        let login = login(server, facts);
        let mut credentials = credentials(server, login.is_some());
        credentials.extend(
            (credentials.is_empty() && wants_login).then(|| "it asks for one, and none is stored".to_owned()),
        );
        Ok(Access { credentials, scopes: scopes_with(login, server, facts), issuer })
    };
    facts.setup.servers().map(each).collect()
}

async fn issuer_of(url: &Url, facts: &Facts<'_>) -> Option<Issuer> {
    let reach = Reach::for_login(url, matches_any(facts.selection.allowed_hosts.clone()));
    let web = Web::new(reach, facts.selection.timeout, Duration::ZERO);
    let found = discover(&web, url, &Challenge::default(), None).await.ok()?;
    let metadata = &found.issuer.metadata;
    // Discovery falls back to default endpoints for a server without metadata, and those say nothing about it.
    metadata["response_types_supported"].as_array()?;
    let registration = if metadata["client_id_metadata_document_supported"] == true {
        "client ID metadata documents"
    } else if metadata["registration_endpoint"].is_string() {
        "dynamic registration alone"
    } else {
        "clients that are registered beforehand"
    };
    Some(Issuer {
        has_pkce: found.issuer.lists("code_challenge_methods_supported", "S256"),
        registration,
        offered_scopes: if found.scopes.is_empty() {
            strings(&metadata["scopes_supported"])
        } else {
            found.scopes
        },
        name: found.issuer.name,
    })
}
