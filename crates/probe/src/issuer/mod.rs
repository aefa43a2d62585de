//! Logs in at the authorization server. It tracks the clients and tokens that a run creates there, and removes them.

mod browser;
mod discovery;

use std::cell::RefCell;

use mcpwarrant_document::text::{counted, listed};
use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_wire::loopback::is_loopback;
use mcpwarrant_wire::oauth::{Authentication, Callback, Client, Flow, Issuer, Tokens, for_client};
use mcpwarrant_wire::web::{Params, Request};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use crate::connection::Connection;
use crate::judge::{Check, ExchangeRef};
use crate::settings::Settings;

pub(crate) use browser::{CookieJar, Login, LoginEnd};
pub(crate) use discovery::{Discovery, check_search};

pub(crate) const NO_LOGIN: &str = "this probe needs a login: pass --login-command CMD, or --browser";

/// The clients and logins of a run. Each is made when a probe first needs it.
#[derive(Default)]
pub(crate) struct Logins {
    callback: OnceCell<Result<Callback, Check>>,
    client: OnceCell<Result<Client, Check>>,
    other_client: OnceCell<Result<Client, Check>>,
    control: OnceCell<Result<Grant, Check>>,
    registered: RefCell<Vec<Client>>,
    /// The token to revoke for each grant, with its client.
    issued: RefCell<Vec<(Client, String)>>,
    /// The `state` of each login that the browser did not finish in time.
    abandoned: RefCell<Vec<String>>,
}

/// A handle for making requests to the authorization server.
#[derive(Clone, Copy)]
pub(crate) struct AuthServer<'a> {
    pub connection: &'a Connection<'a>,
    pub discovery: &'a Discovery,
    logins: &'a Logins,
    pub issuer: &'a Issuer,
    pub callback: &'a Callback,
}

/// A code that has not been redeemed.
pub(crate) struct Code {
    pub flow: Flow,
    pub login: Login,
    pub redemption: Params,
}

pub(crate) struct Grant {
    pub code: Code,
    pub exchange: ExchangeRef,
    pub tokens: Tokens,
}

impl Logins {
    /// Checks that the issuer may be contacted, and starts the listener for redirects.
    pub(crate) async fn auth_server<'a>(
        &'a self,
        connection: &'a Connection<'a>,
        discovery: &'a Discovery,
    ) -> Result<AuthServer<'a>, Check> {
        let issuer = discovery.issuer.as_ref().map_err(Check::clone)?;
        for url in
            ["authorization_endpoint", "token_endpoint"].into_iter().flat_map(|key| issuer.endpoint(key))
        {
            connection.web.reach().check(&url).map_err(|gap| Check::not_tested(gap.reason))?;
            if url.scheme() == "http" && !is_loopback(&url) && connection.target.url.scheme() == "https" {
                return Err(Check::inconclusive(
                    "the issuer uses plain HTTP, so we send it no secret: see `https-only`",
                ));
            }
        }
        let stored = stored_client(connection.settings, issuer).map(|(_, uri)| uri);
        let uri = connection.settings.oauth.redirect_uri.as_ref().or(stored);
        let bind = async || Callback::bind(uri).await.map_err(|gap| Check::inconclusive(gap.reason));
        let callback = shared(&self.callback, bind).await?;
        Ok(AuthServer { connection, discovery, logins: self, issuer, callback })
    }

    /// Revokes the issued tokens and deletes the registered clients. Returns a description of what is left, if any.
    pub(crate) async fn clean_up(
        &self,
        connection: &Connection<'_>,
        discovery: &Discovery,
    ) -> Option<String> {
        let (issued, registered) = (self.issued.take(), self.registered.take());
        if issued.is_empty() && registered.is_empty() {
            return None;
        }
        let auth = self.auth_server(connection, discovery).await.ok()?;
        let (mut live, mut kept) = (0, Vec::new());
        for (client, token) in &issued {
            let revoked = auth.revoke(client, token).await;
            live += usize::from(!revoked.is_some_and(|exchange| exchange.is_success()));
        }
        for client in registered {
            if client.unregister(&connection.web).await {
                // The client is gone, so a `curl` line must show a variable instead of its id.
                connection.secrets.keep_if_room("CLIENT_ID", &client.id);
            } else {
                kept.push(client.id);
            }
        }
        let live = (live > 0).then(|| format!("{} that could not be revoked", counted(live, "token")));
        let kept = (!kept.is_empty()).then(|| {
            format!("{} that could not be deleted, {}", counted(kept.len(), "client"), listed(&kept, 8))
        });
        let parts: Vec<_> = live.into_iter().chain(kept).collect();
        (!parts.is_empty()).then(|| format!("at {}, {}", auth.issuer.name, parts.join("; ")))
    }
}

/// Returns the client of the user's stored login if there is no other, because a probe can revoke all its tokens.
fn stored_client<'a>(settings: &'a Settings, issuer: &Issuer) -> Option<(&'a Client, &'a Url)> {
    let can_register = settings.allows_state && issuer.endpoint("registration_endpoint").is_ok();
    let (name, client, uri) = settings.oauth.stored.as_ref()?;
    (*name == issuer.name && !can_register && settings.oauth.client.is_none()).then_some((client, uri))
}

async fn shared<T>(
    cell: &OnceCell<Result<T, Check>>,
    make: impl AsyncFnOnce() -> Result<T, Check>,
) -> Result<&T, Check> {
    cell.get_or_init(|| make()).await.as_ref().map_err(Check::clone)
}

impl<'a> AuthServer<'a> {
    pub(crate) fn endpoint(self, key: &str) -> Result<Url, Check> {
        self.issuer.endpoint(key).map_err(|_| Check::not_applicable(format!("the issuer has no `{key}`")))
    }

    pub(crate) fn given_client(self) -> Option<Client> {
        let (id, authentication) = self.connection.settings.oauth.client.as_ref()?;
        let chosen =
            authentication.secret().map(|secret| Authentication::with_secret(secret.to_owned(), self.issuer));
        Some(Client::new(id, chosen.unwrap_or_else(|| authentication.clone())))
    }

    /// Gets a token for the control requests, if the user has given us a way to log in.
    pub(crate) async fn own_token(self) -> Option<String> {
        if let Some(client) = self.machine_client() {
            return Tokens::of(&*self.client_credentials(&client).await).ok().map(|tokens| tokens.access);
        }
        // This is a separate login, because a probe may revoke the shared one.
        self.grant(self.client().await.ok()?).await.ok().map(|grant| grant.tokens.access)
    }

    pub(crate) fn machine_client(self) -> Option<Client> {
        self.given_client().filter(|_| self.connection.settings.oauth.is_machine)
    }

    /// Returns the client for logins: the one that the user gave, a stored one, or one that we register.
    pub(crate) async fn client(self) -> Result<&'a Client, Check> {
        let settings = self.connection.settings;
        let given = self.given_client().filter(|_| !settings.oauth.is_machine);
        let make = async || match given.or_else(|| Some(stored_client(settings, self.issuer)?.0.clone())) {
            Some(client) => Ok(client),
            None => self.new_client(false, "--client-id ID").await,
        };
        shared(&self.logins.client, make).await
    }

    pub(crate) async fn other_client(self) -> Result<&'a Client, Check> {
        shared(&self.logins.other_client, async || match &self.connection.settings.oauth.other_client {
            Some(id) => {
                let client = Client::new(id, Authentication::None);
                let login = self.preview(&self.flow(&client).params).await?;
                if matches!(login.end, LoginEnd::ErrorPage | LoginEnd::Failed)
                    || login.param("error").is_some()
                {
                    let why = format!("--other-client-id cannot begin a login: {}", login.summary());
                    return Err(Check::inconclusive(why));
                }
                Ok(client)
            }
            None => self.new_client(false, "--other-client-id ID").await,
        })
        .await
    }

    /// Registers a client. If that is not possible, the error tells the user to pass `flag`.
    pub(crate) async fn new_client(self, is_confidential: bool, flag: &str) -> Result<Client, Check> {
        let reason =
            |other: &str| Check::not_tested(format!("this probe needs a client: pass {flag}{other}"));
        self.endpoint("registration_endpoint").map_err(|_| reason(""))?;
        self.connection.may_change_state().map_err(|_| reason(", or --allow-state to register one"))?;
        let description = Client::description(self.issuer, self.callback.uri.as_str(), is_confidential);
        match self.register(description).await? {
            (_, Some(client)) => Ok(client),
            (exchange, None) if matches!(exchange.status(), Some(400..=403)) => {
                Err(reason(", since registering one is refused"))
            }
            (exchange, None) => Err(Check::failed("registering a client", &exchange)),
        }
    }

    pub(crate) async fn register(
        self,
        mut description: Value,
    ) -> Result<(ExchangeRef, Option<Client>), Check> {
        description["client_name"] = "mcpwarrant probe".into();
        let exchange = self
            .connection
            .web
            .send(Request::json(&self.endpoint("registration_endpoint")?, &description))
            .await;
        let client = Client::registered(&exchange, self.issuer).ok();
        self.logins.registered.borrow_mut().extend(client.clone());
        Ok((exchange, client))
    }

    pub(crate) fn flow(self, client: &Client) -> Flow {
        let Discovery { resource_name, scopes, .. } = self.discovery;
        Flow::new(&client.id, self.callback.uri.as_str(), resource_name, scopes)
    }

    pub(crate) async fn code(self, flow: Flow) -> Result<Code, Check> {
        self.connection.may_change_state()?;
        let login = self.authorize(&flow.params).await?;
        match login.param("code") {
            Some(code) => Ok(Code { redemption: flow.redemption(&code), flow, login }),
            None => Err(login.obstacle().unwrap_or_else(|| login.failure("an unaltered login"))),
        }
    }

    pub(crate) async fn token(self, client: &Client, params: Params) -> Result<ExchangeRef, Check> {
        let exchange = client
            .post(&self.connection.web, &self.issuer.name, &self.endpoint("token_endpoint")?, params)
            .await;
        if let Ok(tokens) = Tokens::of(&exchange) {
            self.revoke_later(client, tokens.refresh.unwrap_or(tokens.access));
        }
        Ok(exchange)
    }

    /// Queues a token for revocation. This needs `--allow-state`, because an issuer may give a machine client the same
    /// token that it is using elsewhere.
    pub(crate) fn revoke_later(self, client: &Client, token: String) {
        if self.connection.settings.allows_state {
            self.logins.issued.borrow_mut().push((client.clone(), token));
        }
    }

    pub(crate) async fn client_credentials(self, client: &Client) -> ExchangeRef {
        let params = for_client(&self.discovery.resource_name, &self.discovery.asked_scopes());
        self.token(client, params).await.unwrap_or_else(|check| {
            let request = Request::new("POST", &self.connection.target.url);
            self.connection.web.record(request, Err(Gap::failed(Cause::Invalid, check.observed)))
        })
    }

    pub(crate) async fn redeem(self, client: &Client, code: Code) -> Result<Grant, Check> {
        let exchange = self.token(client, code.redemption.clone()).await?;
        let tokens =
            Tokens::of(&exchange).map_err(|_| Check::failed("redeeming an unaltered code", &exchange))?;
        Ok(Grant { code, exchange, tokens })
    }

    pub(crate) async fn grant(self, client: &Client) -> Result<Grant, Check> {
        self.redeem(client, self.code(self.flow(client)).await?).await
    }

    /// Returns the client and a login that worked. All probes share it, because each login may cost the user a click.
    pub(crate) async fn control(self) -> Result<(&'a Client, &'a Grant), Check> {
        self.connection.may_change_state()?;
        let client = self.client().await?;
        Ok((client, shared(&self.logins.control, async || self.grant(client).await).await?))
    }

    /// Revokes a token. Returns `None` if the issuer has no revocation endpoint.
    pub(crate) async fn revoke(self, client: &Client, token: &str) -> Option<ExchangeRef> {
        let endpoint = self.endpoint("revocation_endpoint").ok()?;
        Some(
            client
                .post(&self.connection.web, &self.issuer.name, &endpoint, Params::of(&[("token", token)]))
                .await,
        )
    }
}
