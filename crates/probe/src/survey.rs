//! Finds out, before any probe runs, which protocol variants a server speaks and whether it needs a token.

use mcpwarrant_wire::{LEGACY, MODERN};
use serde_json::json;

use crate::answer::Answer;
use crate::connection::{Connection, Conversation};
use crate::credentials::{Credentials, RequestDefaults};
use crate::issuer::{Discovery, Logins};
use crate::judge::{Check, ExchangeRef};
use crate::target::{LISTS, ProtocolVariant};

/// What the first requests showed. It does not change once the probes start.
#[derive(Default)]
pub(crate) struct Survey {
    pub variants: Vec<ProtocolVariant>,
    /// Whether a list was served with no credential.
    pub is_open: bool,
    /// Whether its lists are open, but reading a resource needs a token.
    pub guards_reads: bool,
    /// The revisions that it may speak, but in which it was overloaded or down when we asked.
    pub missed: Vec<(&'static str, ExchangeRef)>,
    pub discovery: Discovery,
}

impl Survey {
    /// Fills the survey in, and logs in if the server wants a token and `credentials` has none. An error means that
    /// the server cannot be probed at all.
    pub(crate) async fn take(
        &mut self,
        connection: &Connection<'_>,
        credentials: &mut Credentials,
        logins: &Logins,
    ) -> Result<(), Check> {
        let (target, is_http) = (connection.target, connection.target.process.is_none());
        let (open, refusals) = find_variants(connection, &credentials.anonymous).await;
        self.is_open = !open.is_empty();
        let mut denial = refusals.iter().find(|refusal| matches!(refusal.status(), Some(401 | 403))).cloned();
        if let Some(variant) = open.first().filter(|_| is_http)
            && let Ok(mut conversation) =
                Conversation::open(connection, variant, &credentials.anonymous).await
        {
            let request = conversation.request("resources/read", json!({"uri": "made-up://resource"}));
            let read = Some(conversation.send(request).await).filter(|read| read.status() == Some(401));
            conversation.close().await;
            (self.guards_reads, denial) = (read.is_some(), denial.or(read));
        }
        self.variants = open;
        if is_http && (self.is_open || denial.is_some() || credentials.exist()) {
            self.discovery = Discovery::read(connection, denial.clone()).await;
        }
        if denial.is_some()
            && !credentials.exist()
            && let Ok(auth) = logins.auth_server(connection, &self.discovery).await
            && let Some(token) = auth.own_token().await
        {
            connection.secrets.keep("TOKEN", &token);
            credentials.user = Some(credentials.bearer(&token));
        }
        let mut last_refusals = refusals.clone();
        if let Some(user) = credentials.user.as_ref().filter(|_| self.variants.len() < 2) {
            let mut found;
            (found, last_refusals) = find_variants(connection, user).await;
            found.retain(|new| self.variants.iter().all(|known| known.is_modern() != new.is_modern()));
            self.variants.extend(found);
        }
        if let ([variant], true) = (&self.variants[..], is_http) {
            let is_down =
                |exchange: &ExchangeRef| matches!(exchange.status(), None | Some(408 | 429 | 502..=504));
            let other = if variant.is_modern() { LEGACY[0] } else { MODERN };
            self.missed.extend(last_refusals.into_iter().find(is_down).map(|exchange| (other, exchange)));
        }
        if !self.variants.is_empty() {
            return Ok(());
        }
        if let Some(refusal) = refusals.get(1).or(refusals.first()).filter(|_| denial.is_none()) {
            let failure = Check::failed("listing", refusal);
            let hint = "check the URL's path, which is often `/mcp`";
            return Err(if refusal.status() == Some(404) { failure.noting(hint) } else { failure });
        }
        // A 401 does not show which era the server speaks, so both are probed.
        self.variants = vec![target.variant(MODERN), target.variant(LEGACY[0])];
        Ok(())
    }
}

/// Returns the variants in which a list is served, and the refusals of the others.
async fn find_variants(
    connection: &Connection<'_>,
    defaults: &RequestDefaults,
) -> (Vec<ProtocolVariant>, Vec<ExchangeRef>) {
    let (target, mut variants, mut refusals) = (connection.target, Vec::new(), Vec::<ExchangeRef>::new());
    let sse = ProtocolVariant { is_sse: true, ..target.variant(LEGACY[0]) };
    for variant in [target.variant(MODERN), target.variant(LEGACY[0]), sse] {
        let is_gone = refusals.last().is_some_and(|last| last.response.is_err());
        if variant.is_sse && (!variants.is_empty() || is_gone || target.process.is_some()) {
            break;
        }
        match confirm(connection, &variant, defaults).await {
            Ok(variant) => variants.push(variant),
            Err(refusal) => refusals.push(refusal),
        }
    }
    (variants, refusals)
}

/// Tries `variant`, and returns it with the revision that the server chose and a list method that the server has.
pub(crate) async fn confirm(
    connection: &Connection<'_>,
    variant: &ProtocolVariant,
    defaults: &RequestDefaults,
) -> Result<ProtocolVariant, ExchangeRef> {
    let mut conversation = Conversation::open(connection, variant, defaults).await?;
    // Many older servers answer a list without any handshake, so a list alone does not prove the modern era.
    if variant.is_modern() {
        let request = conversation.request("server/discover", json!({}));
        let greeting = match connection.target.process {
            Some(_) => conversation.send_unanswerable(request).await.0,
            None => conversation.send(request).await,
        };
        let has_versions = greeting.result().is_some_and(|result| result["supportedVersions"].is_array());
        if !has_versions && greeting.status() != Some(401) {
            return Err(greeting);
        }
    }
    let mut last = conversation.list().await;
    for method in &LISTS[1..3] {
        if last.code() == Some(-32601) {
            conversation.variant.method = method;
            last = conversation.list().await;
        }
    }
    let found = ProtocolVariant { url: variant.url.clone(), ..conversation.variant.clone() };
    conversation.close().await;
    if last.is_served() { Ok(found) } else { Err(last) }
}
