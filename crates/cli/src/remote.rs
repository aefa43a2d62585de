//! Lists a remote server as the user: with their stored login, renewed if the server refuses it.

use mcpwarrant_clients::Host;
use mcpwarrant_model::{Gap, Transport};
use mcpwarrant_wire::{Address, Listing, Options, Remote};

use crate::credentials::{self, Bearer};
use crate::selection::Selection;

pub(crate) struct Reached {
    pub bearer: Option<Bearer>,
    pub address: Address,
    pub listing: Result<Listing, Gap>,
}

pub(crate) fn address(url: &str, headers: Vec<(String, String)>, transport: Option<Transport>) -> Address {
    let remote = Remote { url: url.to_owned(), headers };
    if transport == Some(Transport::Sse) { Address::Sse(remote) } else { Address::Http(remote) }
}

/// The status and the challenge with which a listing, or a part of it, was refused.
pub(crate) fn refusal(listing: &Result<Listing, Gap>) -> Option<&(u16, String)> {
    listing
        .as_ref()
        .map_or_else(std::slice::from_ref, |listing| &listing.gaps)
        .iter()
        .find_map(|gap| gap.challenge.as_deref())
}

pub(crate) async fn list(
    url: &str,
    headers: &[(String, String)],
    transport: Option<Transport>,
    selection: &Selection,
    host: &Host,
) -> Result<Reached, Gap> {
    let attempt = async |bearer: Option<Bearer>| {
        let address = address(url, Bearer::added_to(bearer.as_ref(), headers), transport);
        Reached {
            listing: mcpwarrant_wire::list(&address, Options::new(selection.timeout)).await,
            bearer,
            address,
        }
    };
    let mut reached = attempt(credentials::bearer(url, headers, None, selection, host).await?).await;
    if let (Some(Bearer { login, .. }), Some((401, _))) = (&reached.bearer, refusal(&reached.listing))
        && login.can_be_renewed()
    {
        reached =
            attempt(credentials::bearer(url, headers, Some(&login.access_token), selection, host).await?)
                .await;
    }
    let gaps = reached.listing.as_mut().map_or_else(std::slice::from_mut, |listing| &mut listing.gaps);
    gaps.iter_mut().for_each(credentials::advise);
    Ok(reached)
}
