//! `logout` revokes stored logins at their issuers and deletes them.

use anyhow::{Result, anyhow};
use mcpwarrant_clients::Host;
use mcpwarrant_keychain::Error;
use mcpwarrant_model::report::Outcome;
use mcpwarrant_model::{Cause, Gap, Redactor, SafeText};
use mcpwarrant_wire::oauth::discovery::canonical;
use url::Url;

use super::login;
use crate::credentials::Credentials;
use crate::flags::selection::ServerFlags;
use crate::processes;
use crate::selection::Selection;

#[derive(clap::Args)]
#[command(mut_args = for_logout)]
pub(crate) struct Arguments {
    /// Log out of every stored login
    #[arg(long, conflicts_with_all = ["targets", "servers", "actor"])]
    all: bool,

    #[command(flatten)]
    selection: ServerFlags,
}

fn for_logout(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "actor" => argument.help("Log out of the login that was stored under this name"),
        "allowed_hosts" => argument.hide(true),
        _ => login::for_login(argument),
    }
}

pub(crate) fn run(arguments: Arguments, host: &Host) -> Result<Outcome> {
    let selection = Selection::from(arguments.selection);
    let server =
        if arguments.all { None } else { Some(login::remote_server("logout", &selection, host)?.url) };
    let lines = processes::wait_for(log_out(server.as_ref(), &selection, host))?;
    login::print_logins(&lines.map_err(|gap| anyhow!(gap.reason))?)
}

/// Logs out of `server`, or out of every server if it is `None`. Returns a line about each login.
async fn log_out(server: Option<&Url>, selection: &Selection, host: &Host) -> Result<Vec<SafeText>, Gap> {
    let mut credentials = Credentials::open(host, false).await?;
    let ended = match server.map(|url| (canonical(url), credentials.position(url, selection.actor()))) {
        None => std::mem::take(&mut credentials.logins),
        Some((_, Some(index))) => vec![credentials.logins.remove(index)],
        Some((url, None)) => {
            let actor = selection.actor.as_ref().map(|actor| format!(" as `{actor}`")).unwrap_or_default();
            let reason = format!("there is no login to {url}{actor}; `mcpwarrant login --list` shows them");
            return Err(Gap::failed(Cause::NeedsLogin, reason));
        }
    };
    // All are read before any is revoked, so that a locked keychain leaves every login as it was.
    let loaded: Vec<_> = ended.iter().map(|login| login.with_secrets(&credentials.keychain)).collect();
    let is_temporary = |error: &&Error| !matches!(error, Error::Missing | Error::SwitchedOff(_));
    if let Some(error) = loaded.iter().filter_map(|login| login.as_ref().err()).find(is_temporary) {
        let reason = format!(
            "nothing is logged out, since {error}: fix that, or set MCPWARRANT_KEYCHAIN=off to delete the login \
             without revoking its tokens"
        );
        return Err(Gap::failed(Cause::Unreadable, reason));
    }
    let mut lines = Vec::new();
    for (stored, loaded) in ended.iter().zip(&loaded) {
        let note = match loaded {
            Ok(login) if login.revoke(selection.timeout).await => "its tokens are revoked",
            Ok(_) => {
                "its issuer could not be reached or did not revoke its tokens, so they last until they expire"
            }
            Err(error) => &format!("{error}, so its tokens are not revoked and last until they expire"),
        };
        let redactor = Redactor::new(&loaded.as_ref().unwrap_or(stored).secrets());
        lines.push(redactor.clean(&format!("logged out of {}: {note}", stored.label())));
    }
    if !ended.is_empty() {
        credentials.save()?;
    }
    Ok(lines)
}
