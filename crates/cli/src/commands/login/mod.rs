//! `login` gets OAuth tokens for a remote server and stores them.

mod steps;

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Result, anyhow};
use mcpwarrant_clients::{Host, Start};
use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::report::Outcome;
use mcpwarrant_model::{Connection, Redactor, SafeText, ServerId};
use mcpwarrant_sandbox::confine::Sandboxer;
use mcpwarrant_wire::oauth::jwt;
use mcpwarrant_wire::web::{Reach, Web};
use steps::Steps;
use url::Url;

use crate::credentials::{Credentials, Login, matches_any};
use crate::facts::{Facts, single};
use crate::flags::oauth::{OAuthFlags, split_scopes};
use crate::flags::selection::ServerFlags;
use crate::output::{self, masked_error};
use crate::processes;
use crate::selection::Selection;

#[derive(clap::Args)]
#[command(mut_args = for_login)]
pub(crate) struct Arguments {
    /// Show the stored logins
    #[arg(long, exclusive = true)]
    list: bool,

    /// Add this scope to those of the stored login
    #[arg(long = "add-scope", value_name = "SCOPE", value_delimiter = ',', conflicts_with = "scopes")]
    added_scopes: Vec<String>,

    /// Print the login URL instead of opening a browser
    #[arg(long)]
    no_browser: bool,

    #[command(flatten)]
    selection: ServerFlags,

    #[command(flatten)]
    client: OAuthFlags,
}

pub(super) fn for_login(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "targets" => argument.help("A URL, or a config with --server"),
        "actor" => argument.help("Store the login under this name, so that one server can have several"),
        "allowed_hosts" => {
            argument.help("Let the login contact this host even though its address is private")
        }
        "yes" => argument.help("Answer yes to every question"),
        "command" | "name" | "connect" | "no_sandbox" | "token_env" | "forwarded" => argument.hide(true),
        _ => argument,
    }
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    if arguments.list {
        return print_logins(&stored_logins(host)?);
    }
    let selection = Selection::from(arguments.selection);
    let server = remote_server("login", &selection, host)?;
    let given = arguments.client.given_client(host)?;
    let client_secret = given.as_ref().and_then(|(_, authentication)| authentication.secret());
    let reach = Reach::for_login(&server.url, matches_any(selection.allowed_hosts.clone()));
    let steps = Steps {
        secrets: RefCell::new(server.secrets.iter().cloned().chain(client_secret.map(Into::into)).collect()),
        web: Web::new(reach, selection.timeout, Duration::ZERO),
        server,
        oauth: arguments.client,
        added_scopes: split_scopes(&arguments.added_scopes),
        opens_browser: !arguments.no_browser,
        selection,
        host,
        given,
    };
    let outcome = processes::wait_for(steps.run())?;
    let redactor = Redactor::new(&steps.secrets.take());
    output::print_lines([redactor.clean(&outcome.map_err(|gap| masked_error(&gap.reason, &redactor))?)])
}

/// The server to log in to, as its config entry describes it.
pub(super) struct RemoteServer {
    pub url: Url,
    /// The entry's headers, without `Authorization`.
    headers: Vec<(String, String)>,
    transport: Option<mcpwarrant_model::Transport>,
    scopes: Option<Vec<String>>,
    secrets: Vec<String>,
}

pub(super) fn remote_server(job: &str, selection: &Selection, host: &Host) -> Result<RemoteServer> {
    let facts = Facts::read(selection, host)?;
    single::at_most_one(&facts, job)?;
    let not_remote = || {
        anyhow!(
            "{job} takes a server with an http or https URL; a local one gets its credentials from its variables"
        )
    };
    if facts.setup.servers.iter().any(|server| matches!(server.connection, Connection::Command(_))) {
        return Err(not_remote());
    }
    let (resolved, _) =
        single::start(&facts, job, &Sandboxer::new(&selection.allowed_hosts, selection.timeout, host))?;
    let Start::Url { url, mut headers } = resolved.start else { return Err(not_remote()) };
    headers.retain(|(name, _)| !name.eq_ignore_ascii_case("authorization"));
    let url = url.parse().ok().filter(|url: &Url| url.scheme().starts_with("http")).ok_or_else(not_remote)?;
    let server = facts.setup.server(ServerId(0));
    Ok(RemoteServer {
        url,
        headers,
        transport: server.transport(),
        scopes: server.scopes.clone(),
        secrets: [facts.setup.secrets, resolved.secrets].concat(),
    })
}

pub(super) fn print_logins(lines: &[SafeText]) -> Result<Outcome> {
    if lines.is_empty() { output::print_lines(["no login is stored"]) } else { output::print_lines(lines) }
}

fn stored_logins(host: &Host) -> Result<Vec<SafeText>> {
    let credentials =
        processes::wait_for(Credentials::open(host, false))?.map_err(|gap| anyhow!(gap.reason))?;
    let line = |login: &Login| {
        let has_expired = !login.can_be_renewed() && login.expires_at.is_some_and(|end| end <= jwt::now());
        let note = if has_expired { "; expired" } else { "" };
        let place = if login.keychain.is_some() { "; in the keychain" } else { "" };
        let text =
            format!("{}, from {}, {}{note}{place}", login.label(), login.issuer, scopes(&login.scopes));
        Redactor::new(&login.secrets()).clean(&text)
    };
    Ok(credentials.logins.iter().map(line).collect())
}

fn scopes(scopes: &[String]) -> String {
    match scopes.len() {
        0 => "with the issuer's default scopes".to_owned(),
        count => format!("with {}: {}", counted(count, "scope"), listed(scopes, usize::MAX)),
    }
}
