//! Lists a remote server with the user's stored login, and renews the login once if the server refuses it.

use mcpwarrant_clients::Host;
use mcpwarrant_model::{Gap, Transport};
use mcpwarrant_wire::{Address, Listing, Options, Remote};

use crate::credentials::{self, Bearer};
use crate::selection::Selection;

pub(crate) struct RemoteListing {
    pub bearer: Option<Bearer>,
    pub address: Address,
    pub listing: Result<Listing, Gap>,
}

pub(crate) fn address(url: &str, headers: Vec<(String, String)>, transport: Option<Transport>) -> Address {
    let remote = Remote { url: url.to_owned(), headers };
    if transport == Some(Transport::Sse) { Address::Sse(remote) } else { Address::Http(remote) }
}

/// Returns the HTTP status and the challenge with which the server refused all or part of a listing.
pub(crate) fn refusal(listing: &Result<Listing, Gap>) -> Option<&(u16, String)> {
    gaps_of(listing).iter().find_map(|gap| gap.challenge.as_deref())
}

pub(crate) fn gaps_of(listing: &Result<Listing, Gap>) -> &[Gap] {
    listing.as_ref().map_or_else(std::slice::from_ref, |listing| &listing.gaps)
}

pub(crate) async fn list(
    url: &str,
    headers: &[(String, String)],
    transport: Option<Transport>,
    selection: &Selection,
    host: &Host,
) -> Result<RemoteListing, Gap> {
    let attempt = async |refused_token: Option<&str>| {
        let bearer = credentials::bearer(url, headers, refused_token, selection, host).await?;
        let address = address(url, Bearer::added_to(bearer.as_ref(), headers), transport);
        let listing = mcpwarrant_wire::list(&address, Options::new(selection.timeout)).await;
        Ok::<_, Gap>(RemoteListing { bearer, address, listing })
    };
    let mut reached = attempt(None).await?;
    if let (Some(Bearer { login, .. }), Some((401, _))) = (&reached.bearer, refusal(&reached.listing))
        && login.can_be_renewed()
    {
        reached = attempt(Some(&login.access_token)).await?;
    }
    let gaps = reached.listing.as_mut().map_or_else(std::slice::from_mut, |listing| &mut listing.gaps);
    gaps.iter_mut().for_each(credentials::advise);
    Ok(reached)
}
