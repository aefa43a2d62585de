//! Finds out whether a server at a URL can be reached without the login that its client holds.
//!
//! A guard cannot use the client's login, so a server that needs one stays unguarded until `mcpwarrant login` is run.

use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use mcpwarrant_clients::{Start, has_own_credential, resolve};
use mcpwarrant_model::{Cause, Connection, Gap, Server};
use mcpwarrant_wire::oauth::Challenge;
use mcpwarrant_wire::oauth::discovery::Search;
use mcpwarrant_wire::web::{Reach, Web};
use url::Url;

use crate::credentials::Credentials;
use crate::facts::{Facts, listing};
use crate::{consent, processes, remote};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PARALLEL: usize = 16;

pub(super) enum LoginNeed {
    /// The server is a command, or its entry has its own credential, or it asks for no login.
    None,
    /// A login for the server is stored.
    Met,
    /// The server asks for a login or offers one, and none is stored.
    Unmet,
    /// The server could not be asked, for this reason.
    Unknown(Gap),
}

/// Returns the need of each server. If its entry does not tell, the server is asked for its lists without a login.
pub(super) fn needs(servers: &[&Server], facts: &Facts<'_>) -> Result<Vec<LoginNeed>> {
    if !servers.iter().any(|server| matches!(server.connection, Connection::Endpoint(_))) {
        return Ok(servers.iter().map(|_| LoginNeed::None).collect());
    }
    processes::wait_for(async {
        let logins = Credentials::open(facts.host, false).await.ok().map(Credentials::without_lock);
        let each = futures_util::stream::iter(servers).map(|server| need_of(server, logins.as_ref(), facts));
        each.buffered(MAX_PARALLEL).collect().await
    })
}

async fn need_of(server: &Server, logins: Option<&Credentials>, facts: &Facts<'_>) -> LoginNeed {
    let Facts { setup, selection, host, .. } = facts;
    let Connection::Endpoint(endpoint) = &server.connection else { return LoginNeed::None };
    let resolved = resolve(server, setup, host);
    let url = match resolved.as_ref().map(|resolved| &resolved.start) {
        Ok(Start::Url { url, .. }) => url.parse::<Url>().ok(),
        _ => endpoint.url.text.parse().ok(),
    };
    if logins.zip(url.as_ref()).is_some_and(|(logins, url)| logins.position(url, selection.actor()).is_some())
    {
        return LoginNeed::Met;
    }
    if has_own_credential(server) {
        return LoginNeed::None;
    }
    let allowed = listing::eligible(server, true, facts).and(resolved).and_then(|resolved| {
        consent::refusal_to_contact(server, &resolved, false, selection).map_or(Ok(resolved.start), Err)
    });
    let (address, headers) = match allowed {
        Ok(Start::Url { url, headers }) => (url, headers),
        Ok(Start::Command(_)) => return LoginNeed::None,
        Err(gap) => return LoginNeed::Unknown(gap),
    };
    let address = remote::address(&address, headers, server.transport());
    let listing = mcpwarrant_wire::list(&address, mcpwarrant_wire::Options::new(TIMEOUT)).await;
    match (remote::refusal(&listing).is_some(), listing, url) {
        (true, ..) => LoginNeed::Unmet,
        (_, Err(gap), _) if gap.cause == Cause::NeedsLogin => LoginNeed::Unmet,
        (_, Err(gap), _) => LoginNeed::Unknown(gap),
        // Some servers list their tools to anyone, and want a login for calls.
        (_, Ok(_), Some(url)) => {
            let web = Web::new(Reach::for_login(&url, |_| false), TIMEOUT, Duration::ZERO);
            let offers_login =
                !Search::for_resource(&web, &url, &Challenge::default()).await.document.is_null();
            if offers_login { LoginNeed::Unmet } else { LoginNeed::None }
        }
        (_, Ok(_), None) => LoginNeed::None,
    }
}
