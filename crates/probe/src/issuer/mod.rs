//! The authorization server: its metadata, the clients and grants that a run makes there, and their removal.

mod discovery;
mod walk;

use std::cell::RefCell;

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_wire::oauth::{Authentication, Callback, Client, Flow, Issuer, Tokens, for_client};
use mcpwarrant_wire::web::{Params, Request, is_loopback};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

pub(crate) use discovery::Discovery;
pub(crate) use walk::{End, Jar, Trip};

use crate::judge::{Check, Seen};
use crate::run::Run;

pub(crate) const NO_PERSON: &str = "it needs a login: pass --login-command CMD, or --browser";

/// What is made once, when a probe first needs it.
#[derive(Default)]
pub(crate) struct Logins {
    callback: OnceCell<Result<Callback, Check>>,
    client: OnceCell<Result<Client, Check>>,
    other_client: OnceCell<Result<Client, Check>>,
    control: OnceCell<Result<Grant, Check>>,
    registered: RefCell<Vec<Client>>,
    /// For each grant, the token that ends it.
    issued: RefCell<Vec<(Client, String)>>,
    /// The `state` of each login that the browser did not finish in time.
    abandoned: RefCell<Vec<String>>,
}

/// All that a login needs.
#[derive(Clone, Copy)]
pub(crate) struct Stage<'a> {
    pub run: &'a Run,
    pub issuer: &'a Issuer,
    pub callback: &'a Callback,
}

/// A code that has not been redeemed.
pub(crate) struct Code {
    pub flow: Flow,
    pub trip: Trip,
    pub redemption: Params,
}

pub(crate) struct Grant {
    pub code: Code,
    pub exchange: Seen,
    pub tokens: Tokens,
}

impl Run {
    pub(crate) async fn stage(&self) -> Result<Stage<'_>, Check> {
        let issuer = self.discovery.issuer.as_ref().map_err(Check::clone)?;
        for key in ["authorization_endpoint", "token_endpoint"] {
            let url = issuer.endpoint(key).ok();
            url.iter()
                .try_for_each(|url| self.web.reach().check(url))
                .map_err(|gap| Check::lacking(gap.reason))?;
            if url.is_some_and(|url| url.scheme() == "http" && !is_loopback(&url))
                && self.url.scheme() == "https"
            {
                return Err(Check::unclear(
                    "its issuer is on plain HTTP, where no secret is sent: see `https-only`",
                ));
            }
        }
        let bind = async || {
            let stored = self.stored_client(issuer).map(|(_, uri)| uri);
            Callback::bind(self.settings.oauth.redirect_uri.as_ref().or(stored))
                .await
                .map_err(|gap| Check::unclear(gap.reason))
        };
        Ok(Stage { run: self, issuer, callback: shared(&self.logins.callback, bind).await? })
    }

    /// A probe can revoke all of a client's tokens, so the user's own login is the last choice.
    fn stored_client(&self, issuer: &Issuer) -> Option<(&Client, &Url)> {
        let can_register = self.settings.allows_state && issuer.endpoint("registration_endpoint").is_ok();
        let stored = self.settings.oauth.stored.as_ref().filter(|(name, ..)| *name == issuer.name);
        stored
            .filter(|_| !can_register && self.settings.oauth.client.is_none())
            .map(|(_, client, uri)| (client, uri))
    }

    /// One for the controls, if the user has given the means to get it.
    pub(crate) async fn own_token(&self) -> Option<String> {
        let stage = self.stage().await.ok()?;
        if let Some(client) = stage.given_client().filter(|_| self.settings.oauth.is_machine) {
            return Tokens::of(&*stage.for_itself(&client).await).ok().map(|tokens| tokens.access);
        }
        // The shared control is not used, since a probe may end its grant.
        stage.grant(stage.client().await.ok()?).await.ok().map(|grant| grant.tokens.access)
    }

    /// Revokes what was issued and deletes what was registered. Tells what is left.
    pub(crate) async fn clean_up(&self) -> Option<String> {
        let (issued, registered) = (self.logins.issued.take(), self.logins.registered.take());
        if issued.is_empty() && registered.is_empty() {
            return None;
        }
        let (stage, mut live, mut kept) = (self.stage().await.ok()?, 0, Vec::new());
        for (client, token) in &issued {
            let revoked = stage.revoke(client, token).await;
            live += usize::from(!revoked.is_some_and(|exchange| exchange.is_success()));
        }
        for client in registered {
            if client.unregister(&self.web).await {
                // A line that repeats an attempt cannot use it any more.
                self.vault.keep_if_room("CLIENT_ID", &client.id);
            } else {
                kept.push(client.id);
            }
        }
        let live = (live > 0).then(|| format!("{} that could not be revoked", counted(live, "token")));
        let kept = (!kept.is_empty()).then(|| {
            format!("{} that could not be deleted, {}", counted(kept.len(), "client"), listed(&kept, 8))
        });
        let parts: Vec<_> = live.into_iter().chain(kept).collect();
        (!parts.is_empty()).then(|| format!("at {}, {}", stage.issuer.name, parts.join("; ")))
    }
}

async fn shared<T>(
    cell: &OnceCell<Result<T, Check>>,
    make: impl AsyncFnOnce() -> Result<T, Check>,
) -> Result<&T, Check> {
    cell.get_or_init(|| make()).await.as_ref().map_err(Check::clone)
}

impl<'a> Stage<'a> {
    pub(crate) fn endpoint(self, key: &str) -> Result<Url, Check> {
        self.issuer.endpoint(key).map_err(|_| Check::absent(format!("the issuer has no `{key}`")))
    }

    pub(crate) fn given_client(self) -> Option<Client> {
        let (id, authentication) = self.run.settings.oauth.client.as_ref()?;
        let chosen =
            authentication.secret().map(|secret| Authentication::with_secret(secret.to_owned(), self.issuer));
        Some(Client::new(id, chosen.unwrap_or_else(|| authentication.clone())))
    }

    /// The client for logins.
    pub(crate) async fn client(self) -> Result<&'a Client, Check> {
        shared(&self.run.logins.client, async || {
            let given = self.given_client().filter(|_| !self.run.settings.oauth.is_machine);
            match given.or_else(|| self.run.stored_client(self.issuer).map(|(client, _)| client.clone())) {
                Some(client) => Ok(client),
                None => self.new_client(false, "--client-id ID").await,
            }
        })
        .await
    }

    pub(crate) async fn other_client(self) -> Result<&'a Client, Check> {
        shared(&self.run.logins.other_client, async || match &self.run.settings.oauth.other_client {
            Some(id) => {
                let client = Client::new(id, Authentication::None);
                let trip = self.look(&self.flow(&client).params).await?;
                if matches!(trip.end, End::Refused | End::Failed) || trip.param("error").is_some() {
                    return Err(Check::unclear(format!(
                        "--other-client-id cannot begin a login: {}",
                        trip.summary()
                    )));
                }
                Ok(client)
            }
            None => self.new_client(false, "--other-client-id ID").await,
        })
        .await
    }

    /// `flag` would supply one in its place.
    pub(crate) async fn new_client(self, is_confidential: bool, flag: &str) -> Result<Client, Check> {
        let lack = |other: &str| Check::lacking(format!("it needs a client: pass {flag}{other}"));
        self.endpoint("registration_endpoint").map_err(|_| lack(""))?;
        self.run.may_change_state().map_err(|_| lack(", or --allow-state to register one"))?;
        match self
            .register(Client::description(self.issuer, self.callback.uri.as_str(), is_confidential))
            .await?
        {
            (_, Some(client)) => Ok(client),
            (exchange, None) if matches!(exchange.status(), Some(400..=403)) => {
                Err(lack(", since registering one is refused"))
            }
            (exchange, None) => Err(Check::failed("registering a client", &exchange)),
        }
    }

    pub(crate) async fn register(self, mut description: Value) -> Result<(Seen, Option<Client>), Check> {
        description["client_name"] = "mcpwarrant probe".into();
        let exchange =
            self.run.web.send(Request::json(&self.endpoint("registration_endpoint")?, &description)).await;
        let client = Client::registered(&exchange, self.issuer).ok();
        self.run.logins.registered.borrow_mut().extend(client.clone());
        Ok((exchange, client))
    }

    pub(crate) fn flow(self, client: &Client) -> Flow {
        Flow::new(
            &client.id,
            self.callback.uri.as_str(),
            &self.run.discovery.resource_name,
            &self.run.discovery.scopes,
        )
    }

    pub(crate) async fn code(self, flow: Flow) -> Result<Code, Check> {
        self.run.may_change_state()?;
        let trip = self.authorize(&flow.params).await?;
        match trip.param("code") {
            Some(code) => Ok(Code { redemption: flow.redemption(&code), flow, trip }),
            None => Err(trip.obstacle().unwrap_or_else(|| {
                Check::unclear(format!("a plain login failed: {}", trip.summary())).showing(trip.ends())
            })),
        }
    }

    pub(crate) async fn token(self, client: &Client, params: Params) -> Result<Seen, Check> {
        let exchange =
            client.post(&self.run.web, &self.issuer.name, &self.endpoint("token_endpoint")?, params).await;
        if let Ok(tokens) = Tokens::of(&exchange) {
            self.revoke_later(client, tokens.refresh.unwrap_or(tokens.access));
        }
        Ok(exchange)
    }

    /// An issuer may hand a machine the token that it is using elsewhere, so even this needs permission.
    pub(crate) fn revoke_later(self, client: &Client, token: String) {
        self.run
            .logins
            .issued
            .borrow_mut()
            .extend(self.run.settings.allows_state.then(|| (client.clone(), token)));
    }

    pub(crate) async fn for_itself(self, client: &Client) -> Seen {
        let params = for_client(&self.run.discovery.resource_name, &self.run.discovery.asked_scopes());
        match self.token(client, params).await {
            Ok(exchange) => exchange,
            Err(check) => self.run.web.record(
                Request::new("POST", &self.run.url),
                Err(mcpwarrant_model::Gap::failed(mcpwarrant_model::Cause::Invalid, check.observed)),
            ),
        }
    }

    pub(crate) async fn redeem(self, client: &Client, code: Code) -> Result<Grant, Check> {
        let exchange = self.token(client, code.redemption.clone()).await?;
        let tokens = Tokens::of(&exchange).map_err(|_| Check::failed("redeeming a plain code", &exchange))?;
        Ok(Grant { code, exchange, tokens })
    }

    pub(crate) async fn grant(self, client: &Client) -> Result<Grant, Check> {
        self.redeem(client, self.code(self.flow(client)).await?).await
    }

    /// The client, and a whole login of its own that worked. Each login may cost a person a click, so there is one.
    pub(crate) async fn control(self) -> Result<(&'a Client, &'a Grant), Check> {
        self.run.may_change_state()?;
        let client = self.client().await?;
        Ok((client, shared(&self.run.logins.control, async || self.grant(client).await).await?))
    }

    /// `None` if the issuer offers no revocation.
    pub(crate) async fn revoke(self, client: &Client, token: &str) -> Option<Seen> {
        let endpoint = self.endpoint("revocation_endpoint").ok()?;
        Some(client.post(&self.run.web, &self.issuer.name, &endpoint, Params::of(&[("token", token)])).await)
    }
}
