//! `login` and `logout`: getting a server's tokens from its issuer, and giving them back.

mod options;
mod steps;

use mcpwarrant_clients::Start;
use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::{Gap, Redactor, SafeText, ServerId};
use mcpwarrant_wire::oauth::discovery::canonical;
use mcpwarrant_wire::web::Params;
use url::Url;

pub use options::{ClientOptions, LoginOptions};
use steps::Steps;

use crate::confine::Walls;
use crate::credentials::{Credentials, Login, USUAL_ACTOR};
use crate::examination::Examination;
use crate::{Error, Host, Operator, Selection, processes, single};

/// The server of a login, as its entry has it.
struct Protected {
    url: Url,
    /// With no token.
    headers: Vec<(String, String)>,
    transport: Option<mcpwarrant_model::Transport>,
    scopes: Option<Vec<String>>,
    secrets: Vec<String>,
}

fn protected(
    job: &str,
    selection: &Selection,
    host: &Host,
    operator: &dyn Operator,
) -> Result<Protected, Error> {
    let mut examination = Examination::collect(selection, &[], host)?;
    single::at_most_one(&examination, job)?;
    let not_remote = || {
        Error::usage(&format!(
            "{job} takes a server with an http or https URL; a local one gets its credentials from its variables"
        ))
    };
    if examination
        .setup
        .servers
        .iter()
        .any(|server| matches!(server.connection, mcpwarrant_model::Connection::Command(_)))
    {
        return Err(not_remote());
    }
    let (resolved, _) = single::start(&mut examination, job, &Walls::new(selection, host), operator)?;
    let Start::Url { url, mut headers } = resolved.start else { return Err(not_remote()) };
    headers.retain(|(name, _)| !name.eq_ignore_ascii_case("authorization"));
    let url = url.parse().ok().filter(|url: &Url| url.scheme().starts_with("http")).ok_or_else(not_remote)?;
    let server = examination.setup.server(ServerId(0));
    Ok(Protected {
        url,
        headers,
        transport: server.transport(),
        scopes: server.scopes.clone(),
        secrets: examination.setup.secrets,
    })
}

/// Returns what to tell the user.
pub fn login(
    selection: &Selection,
    options: &LoginOptions,
    host: &Host,
    operator: &dyn Operator,
) -> Result<SafeText, Error> {
    let server = protected("login", selection, host, operator)?;
    let steps = Steps::new(&server, options, selection, host, operator)?;
    let outcome = processes::wait_for(steps.run())?;
    let redactor = Redactor::new(&steps.secrets.take());
    outcome.map(|said| redactor.clean(&said)).map_err(|gap| Error::Usage(redactor.clean(&gap.reason)))
}

/// A line for each stored login.
pub fn logins(host: &Host) -> Result<Vec<SafeText>, Error> {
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
pub fn logout(
    selection: &Selection,
    all: bool,
    host: &Host,
    operator: &dyn Operator,
) -> Result<Vec<SafeText>, Error> {
    let server = if all { None } else { Some(protected("logout", selection, host, operator)?.url) };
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
