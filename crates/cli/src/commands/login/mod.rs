//! `login` and `logout`: getting a server's tokens from its issuer, and giving them back.

mod steps;

use anyhow::{Context, Result};
use mcpwarrant_clients::{Host, Start};
use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::report::Outcome;
use mcpwarrant_model::{Gap, Redactor, SafeText, ServerId};
use mcpwarrant_sandbox::confine::Walls;
use mcpwarrant_wire::oauth::discovery::canonical;
use mcpwarrant_wire::web::Params;
use steps::Steps;
use url::Url;

use crate::credentials::{Credentials, Login};
use crate::error::Error;
use crate::facts::{Facts, single};
use crate::oauth_client::LoginOptions;
use crate::output::{self, Colour};
use crate::processes;
use crate::selection::{Selection, USUAL_ACTOR};
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(mut_args = for_login)]
pub(crate) struct Arguments {
    /// Show the stored logins
    #[arg(long, exclusive = true)]
    list: bool,

    /// Add this scope to those of the stored login
    #[arg(long = "add-scope", value_name = "SCOPE", value_delimiter = ',', conflicts_with = "scopes")]
    added_scopes: Vec<String>,

    /// Print the URL, and open no browser
    #[arg(long)]
    no_browser: bool,

    #[command(flatten)]
    selection: crate::flags::selection::Arguments,

    #[command(flatten)]
    client: crate::flags::oauth::Arguments,
}

pub(super) fn for_login(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "targets" => argument.help("A URL, or a config with --server"),
        "actor" => argument.help("Keep the login under this name, beside others for the same server"),
        "allowed_hosts" => argument.help("Let the login reach this host, though its address is private"),
        "yes" => argument.help("Answer yes to every question"),
        "command" | "name" | "connect" | "no_sandbox" | "token_env" | "forwarded" => argument.hide(true),
        _ => argument,
    }
}

pub(super) fn print(lines: &[SafeText], if_none: &str) -> Result<Outcome> {
    output::write(None, Colour::Unused, |out| match lines {
        [] => writeln!(out, "{if_none}"),
        lines => lines.iter().try_for_each(|line| writeln!(out, "{line}")),
    })?;
    Ok(Outcome::Passed)
}

pub(crate) fn run(arguments: Arguments) -> Result<Outcome> {
    let host = Host::current().context("cannot find the working directory")?;
    if arguments.list {
        return print(&logins(&host)?, "no login is stored");
    }
    let options = LoginOptions {
        client: arguments.client.into(),
        added_scopes: crate::flags::oauth::scopes(arguments.added_scopes),
        avoids_browser: arguments.no_browser,
    };
    print(&[login(&arguments.selection.into(), &options, &host, &Terminal::default())?], "")
}

/// The server of a login, as its entry has it.
struct Protected {
    url: Url,
    /// With no token.
    headers: Vec<(String, String)>,
    transport: Option<mcpwarrant_model::Transport>,
    scopes: Option<Vec<String>>,
    secrets: Vec<String>,
}

fn protected(job: &str, selection: &Selection, host: &Host, terminal: &Terminal) -> Result<Protected, Error> {
    let facts = Facts::read(selection, &[], host)?;
    single::at_most_one(&facts, job)?;
    let not_remote = || {
        Error::usage(&format!(
            "{job} takes a server with an http or https URL; a local one gets its credentials from its variables"
        ))
    };
    if facts
        .setup
        .servers
        .iter()
        .any(|server| matches!(server.connection, mcpwarrant_model::Connection::Command(_)))
    {
        return Err(not_remote());
    }
    let (resolved, _) =
        single::start(&facts, job, &Walls::new(&selection.allowed_hosts, selection.timeout, host), terminal)?;
    let Start::Url { url, mut headers } = resolved.start else { return Err(not_remote()) };
    headers.retain(|(name, _)| !name.eq_ignore_ascii_case("authorization"));
    let url = url.parse().ok().filter(|url: &Url| url.scheme().starts_with("http")).ok_or_else(not_remote)?;
    let server = facts.setup.server(ServerId(0));
    Ok(Protected {
        url,
        headers,
        transport: server.transport(),
        scopes: server.scopes.clone(),
        secrets: [facts.setup.secrets, resolved.secrets].concat(),
    })
}

/// Returns what to tell the user.
pub(crate) fn login(
    selection: &Selection,
    options: &LoginOptions,
    host: &Host,
    terminal: &Terminal,
) -> Result<SafeText, Error> {
    let server = protected("login", selection, host, terminal)?;
    let steps = Steps::new(&server, options, selection, host, terminal)?;
    let outcome = processes::wait_for(steps.run())?;
    let redactor = Redactor::new(&steps.secrets.take());
    outcome.map(|said| redactor.clean(&said)).map_err(|gap| Error::Usage(redactor.clean(&gap.reason)))
}

/// A line for each stored login.
pub(crate) fn logins(host: &Host) -> Result<Vec<SafeText>, Error> {
    let credentials =
        processes::wait_for(Credentials::open(host, false))?.map_err(|gap| Error::usage(&gap.reason))?;
    let line = |login: &Login| {
        let is_over = !login.can_be_renewed()
            && login.expires_at.is_some_and(|end| end <= mcpwarrant_wire::oauth::jwt::now());
        let text = format!(
            "{}, from {}, {}{}",
            whose(login),
            login.issuer,
            scopes(&login.scopes),
            if is_over { "; expired" } else { "" }
        );
        Redactor::new(&login.secrets()).clean(&text)
    };
    Ok(credentials.logins.iter().map(line).collect())
}

/// With `all`, of every server and actor. Returns a line for each.
pub(crate) fn logout(
    selection: &Selection,
    all: bool,
    host: &Host,
    terminal: &Terminal,
) -> Result<Vec<SafeText>, Error> {
    let server = if all { None } else { Some(protected("logout", selection, host, terminal)?.url) };
    let work = async {
        let mut credentials = Credentials::open(host, false).await?;
        let ended = match server.as_ref().map(|url| (url, credentials.position(url, selection.actor()))) {
            None => std::mem::take(&mut credentials.logins),
            Some((_, Some(index))) => vec![credentials.logins.remove(index)],
            Some((url, None)) => {
                let actor =
                    selection.actor.as_ref().map(|actor| format!(" as `{actor}`")).unwrap_or_default();
                let reason = format!(
                    "there is no login to {}{actor}; `mcpwarrant login --list` shows them",
                    canonical(url)
                );
                return Err(Gap::failed(mcpwarrant_model::Cause::NeedsLogin, reason));
            }
        };
        let mut lines = Vec::new();
        for login in &ended {
            let note = if give_back(login, true, selection).await {
                "its tokens are revoked"
            } else {
                "its issuer could not be reached or did not revoke its tokens, so they last until they expire"
            };
            lines.push(
                Redactor::new(&login.secrets()).clean(&format!("logged out of {}: {note}", whose(login))),
            );
        }
        if !ended.is_empty() {
            credentials.save()?;
        }
        Ok(lines)
    };
    processes::wait_for(work)?.map_err(|gap| Error::usage(&gap.reason))
}

/// Tells whether the issuer revoked its tokens.
async fn give_back(login: &Login, with_client: bool, selection: &Selection) -> bool {
    let (web, mut is_revoked) = (login.web(selection.timeout), false);
    if let Some(endpoint) = &login.revocation_endpoint {
        // The last is the one that counts: many issuers cannot revoke an access token.
        for token in [&login.access_token].into_iter().chain(&login.refresh_token) {
            is_revoked = login
                .client
                .post(&web, &login.issuer, endpoint, Params::of(&[("token", token)]))
                .await
                .is_success();
        }
    }
    if with_client {
        login.client.unregister(&web).await;
    }
    is_revoked
}

fn whose(login: &Login) -> String {
    let actor = if login.actor == USUAL_ACTOR { String::new() } else { format!(" as `{}`", login.actor) };
    canonical(&login.server) + &actor
}

fn scopes(scopes: &[String]) -> String {
    match scopes.len() {
        0 => "with the issuer's default scopes".to_owned(),
        count => format!("with {}: {}", counted(count, "scope"), listed(scopes, usize::MAX)),
    }
}
