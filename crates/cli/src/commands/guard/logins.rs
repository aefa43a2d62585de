//! Finds out whether a server at a URL can be reached without the login that its client holds.
//!
//! A guard cannot use that login, so such a server has to stay unwrapped until we hold one of our own.

use std::time::Duration;

use futures_util::StreamExt;
use mcpwarrant_clients::{Start, has_own_credential, resolve};
use mcpwarrant_model::{Cause, Connection, Gap, Server};
use mcpwarrant_wire::oauth::Challenge;
use mcpwarrant_wire::oauth::discovery::Search;
use mcpwarrant_wire::web::{Reach, Web};
use url::Url;

use crate::credentials::Credentials;
use crate::error::Error;
use crate::facts::{Facts, listing};
use crate::{consent, processes, remote};

const TIMEOUT: Duration = Duration::from_secs(10);
const AT_ONCE: usize = 16;

pub(super) enum Access {
    /// It is a command, or its entry has a credential of its own, or it wants none.
    NeedsNoLogin,
    /// We hold a login for it.
    LoggedIn,
    /// It asks for a login, or offers one.
    NeedsLogin,
    /// Why it could not be asked.
    Unknown(Gap),
}

/// For each of `servers`. One whose entry does not tell is asked for its lists, with no login.
pub(super) fn access(servers: &[&Server], facts: &Facts<'_>) -> Result<Vec<Access>, Error> {
    if !servers.iter().any(|server| matches!(server.connection, Connection::Endpoint(_))) {
        return Ok(servers.iter().map(|_| Access::NeedsNoLogin).collect());
    }
    processes::wait_for(async {
        let logins = Credentials::open(facts.host, false).await.ok().map(Credentials::without_lock);
        let each =
            futures_util::stream::iter(servers).map(|server| access_to(server, logins.as_ref(), facts));
        each.buffered(AT_ONCE).collect().await
    })
}

async fn access_to(server: &Server, logins: Option<&Credentials>, facts: &Facts<'_>) -> Access {
    let Facts { setup, selection, host, .. } = facts;
    let Connection::Endpoint(endpoint) = &server.connection else { return Access::NeedsNoLogin };
    let resolved = resolve(server, setup, host);
    let url = match resolved.as_ref().map(|resolved| &resolved.start) {
        Ok(Start::Url { url, .. }) => url.parse::<Url>().ok(),
        _ => endpoint.url.text.parse().ok(),
    };
    if logins.zip(url.as_ref()).is_some_and(|(logins, url)| logins.position(url, selection.actor()).is_some())
    {
        return Access::LoggedIn;
    }
    if has_own_credential(server) {
        return Access::NeedsNoLogin;
    }
    let allowed = listing::eligible(server, true, facts).and(resolved).and_then(|resolved| {
        consent::outreach(server, &resolved, false)
            .filter(|_| !selection.assume_yes)
            .map_or(Ok(resolved.start), Err)
    });
    let (address, headers) = match allowed {
        Ok(Start::Url { url, headers }) => (url, headers),
        Ok(Start::Command(_)) => return Access::NeedsNoLogin,
        Err(gap) => return Access::Unknown(gap),
    };
    let address = remote::address(&address, headers, server.transport());
    let listing = mcpwarrant_wire::list(&address, mcpwarrant_wire::Options::new(TIMEOUT)).await;
    match (remote::refusal(&listing).is_some(), listing, url) {
        (true, ..) => Access::NeedsLogin,
        (_, Err(gap), _) if gap.cause == Cause::NeedsLogin => Access::NeedsLogin,
        (_, Err(gap), _) => Access::Unknown(gap),
        // Some servers list their tools to anyone, and want a login for calls.
        (_, Ok(_), Some(url)) => {
            let web = Web::new(Reach::for_login(&url, |_| false), TIMEOUT, Duration::ZERO);
            let offers_login =
                !Search::for_resource(&web, &url, &Challenge::default()).await.document.is_null();
            if offers_login { Access::NeedsLogin } else { Access::NeedsNoLogin }
        }
        (_, Ok(_), None) => Access::NeedsNoLogin,
    }
}
