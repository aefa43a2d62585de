//! One login: the challenge, discovery, a client, the user's consent, the grant, and more scopes if it needs them.

use std::cell::RefCell;
use std::time::Duration;

use mcpwarrant_clients::Host;
use mcpwarrant_model::{Cause, Gap, Redactor};
use mcpwarrant_wire::Options;
use mcpwarrant_wire::oauth::discovery::{Discovered, Search, canonical, discover};
use mcpwarrant_wire::oauth::{
    Authentication, Callback, Challenge, Client, Flow, Issuer, Tokens, for_client, open_browser,
};
use mcpwarrant_wire::web::{Reach, Request, Web};
use url::Url;

use super::{Protected, give_back, scopes, whose};
use crate::credentials::{Credentials, Login, any_of};
use crate::error::Error;
use crate::oauth_client::LoginOptions;
use crate::remote;
use crate::selection::Selection;
use crate::terminal::Terminal;

const MOST_LOGINS: usize = 3;
/// How long a person has.
const PATIENCE: Duration = Duration::from_secs(600);
const OFFLINE: &str = "offline_access";

pub(super) struct Steps<'a> {
    server: &'a Protected,
    options: &'a LoginOptions,
    selection: &'a Selection,
    host: &'a Host,
    terminal: &'a Terminal,
    given: Option<(String, Authentication)>,
    web: Web,
    pub secrets: RefCell<Vec<String>>,
}

fn failed(reason: impl Into<String>) -> Gap {
    Gap::failed(Cause::NeedsLogin, reason)
}

fn union(first: &[String], second: &[String]) -> Vec<String> {
    first.iter().chain(second.iter().filter(|scope| !first.contains(scope))).cloned().collect()
}

impl<'a> Steps<'a> {
    pub(super) fn new(
        server: &'a Protected,
        options: &'a LoginOptions,
        selection: &'a Selection,
        host: &'a Host,
        terminal: &'a Terminal,
    ) -> Result<Self, Error> {
        let given = options.client.given(host)?;
        let own = given.as_ref().and_then(|(_, authentication)| authentication.secret()).map(str::to_owned);
        let secrets = RefCell::new(server.secrets.iter().cloned().chain(own).collect());
        let reach = Reach::for_login(&server.url, any_of(selection.allowed_hosts.clone()));
        Ok(Self {
            server,
            options,
            selection,
            host,
            terminal,
            given,
            secrets,
            web: Web::new(reach, selection.timeout, Duration::ZERO),
        })
    }

    pub(super) async fn run(&self) -> Result<String, Gap> {
        self.web.reach().check(&self.server.url)?;
        let credentials = Credentials::open(self.host, true).await?;
        let stored = credentials
            .position(&self.server.url, self.selection.actor())
            .map(|index| credentials.logins[index].clone());
        let known = credentials.logins.clone();
        drop(credentials);

        let mut found = self.discover().await?;
        // More scopes are for the same client, if its issuer is still the same.
        let mut earlier =
            stored.filter(|login| !self.options.added_scopes.is_empty() && login.issuer == found.issuer.name);
        let chosen = self.options.client.scopes.as_ref();
        let first = chosen
            .or(earlier.as_ref().map(|login| &login.scopes))
            .or(self.server.scopes.as_ref())
            .unwrap_or(&found.scopes);
        let mut wanted = union(first, &self.options.added_scopes);
        for _ in 0..MOST_LOGINS {
            self.check_owner(&known, &found.issuer)?;
            let login = self.grant(&found, &wanted, earlier.as_ref()).await?;
            self.store(&login).await?;
            let done = format!("logged in to {}, {}", whose(&login), scopes(&login.scopes));
            let listing = self.list(Some(&login.access_token)).await;
            let Some((status, header)) = remote::refusal(&listing) else { return Ok(done) };
            let challenge = Challenge::parse(header).unwrap_or_default();
            // A server that has just moved to another issuer needs a new client there.
            if *status == 401
                && self.given.is_none()
                && let Some(moved) =
                    self.discover().await.ok().filter(|now| now.issuer.name != found.issuer.name)
            {
                (found, earlier) = (moved, None);
                continue;
            }
            let more = union(&wanted, &challenge.scopes());
            if !challenge.wants_more_scopes() || more == wanted {
                return Err(failed(format!(
                    "{done}, but the server refuses the new token (HTTP status {status})"
                )));
            } else if chosen.is_some() {
                return Err(failed(format!(
                    "{done}, but the server wants more than --scope allows: {}",
                    more[wanted.len()..].join(" ")
                )));
            }
            (wanted, earlier) = (more, Some(login));
        }
        Err(failed(format!("the server still asks for more scopes after {MOST_LOGINS} logins")))
    }

    /// A server could name an issuer of its own, to be sent a client's secret.
    fn check_owner(&self, known: &[Login], issuer: &Issuer) -> Result<(), Gap> {
        let unpinned = self
            .given
            .as_ref()
            .filter(|(_, proof)| proof.secret().is_some() && self.options.client.issuer.is_none());
        let other = unpinned.and_then(|(id, _)| {
            known.iter().find(|login| login.client.id == *id && login.issuer != issuer.name)
        });
        other.map_or(Ok(()), |other| {
            let (old, new) = (&other.issuer, &issuer.name);
            Err(failed(format!(
                "this client belongs to {old}, and the server names {new}; if that is right, pass --issuer"
            )))
        })
    }

    async fn list(&self, token: Option<&str>) -> Result<mcpwarrant_wire::Listing, Gap> {
        let own = token.map(|token| ("Authorization".to_owned(), format!("Bearer {token}")));
        let address = remote::address(
            self.server.url.as_str(),
            self.server.headers.iter().cloned().chain(own).collect(),
            self.server.transport,
        );
        mcpwarrant_wire::list(&address, Options::new(self.selection.timeout)).await
    }

    async fn discover(&self) -> Result<Discovered, Gap> {
        let (url, listing) = (&self.server.url, self.list(None).await);
        let challenge =
            remote::refusal(&listing).map(|(_, header)| Challenge::parse(header).unwrap_or_default());
        if challenge.is_none() {
            listing?;
            // Its lists may be open and its calls not.
            if Search::for_resource(&self.web, url, &Challenge::default()).await.document.is_null() {
                return Err(failed(format!("{} asks for no login", canonical(url))));
            }
        }
        discover(&self.web, url, &challenge.unwrap_or_default(), self.options.client.issuer.as_deref()).await
    }

    async fn grant(
        &self,
        found: &Discovered,
        wanted: &[String],
        earlier: Option<&Login>,
    ) -> Result<Login, Gap> {
        let (issuer, options) = (&found.issuer, &self.options.client);
        let is_machine = options.is_machine || earlier.is_some_and(|login| login.redirect_uri.is_none());
        let token_endpoint = issuer.endpoint("token_endpoint")?;
        self.web.reach().resolve(&token_endpoint).await?;
        if !is_machine {
            self.web.reach().resolve(&issuer.endpoint("authorization_endpoint")?).await?;
            if !issuer.lists("code_challenge_methods_supported", "S256") {
                return Err(failed(format!(
                    "{} does not say that it supports PKCE with S256, so a code could be stolen",
                    issuer.name
                )));
            }
        }
        let stays = !is_machine && options.scopes.is_none() && issuer.lists("scopes_supported", OFFLINE);
        let wanted = union(wanted, &Vec::from_iter(stays.then(|| OFFLINE.to_owned())));
        self.consent(found, &wanted)?;

        let uri = options.redirect_uri.as_ref().or(earlier.and_then(|login| login.redirect_uri.as_ref()));
        let callback = if is_machine { None } else { Some(Callback::bind(uri).await?) };
        let (client, is_new) = self.client(issuer, earlier, callback.as_ref()).await?;
        let tokens = async {
            let params = match &callback {
                None => for_client(&found.resource, &wanted),
                Some(callback) => {
                    let flow = Flow::new(&client.id, callback.uri.as_str(), &found.resource, &wanted);
                    let code = flow.code(
                        &self
                            .sign_in(
                                callback,
                                &flow.params.added_to(&issuer.endpoint("authorization_endpoint")?),
                            )
                            .await?,
                        issuer,
                    )?;
                    self.secrets.borrow_mut().extend([code.clone(), flow.verifier.clone()]);
                    flow.redemption(&code)
                }
            };
            Tokens::of(&*client.post(&self.web, &issuer.name, &token_endpoint, params).await)
        };
        let tokens = tokens.await;
        if tokens.is_err() && is_new {
            client.unregister(&self.web).await;
        }
        let mut login = Login {
            server: canonical(&self.server.url).parse().unwrap_or_else(|_| self.server.url.clone()),
            actor: self.selection.actor().to_owned(),
            issuer: issuer.name.clone(),
            resource: found.resource.clone(),
            token_endpoint,
            revocation_endpoint: issuer.endpoint("revocation_endpoint").ok(),
            client,
            redirect_uri: callback.map(|callback| callback.uri),
            scopes: wanted,
            access_token: String::new(),
            refresh_token: None,
            expires_at: None,
            allowed_hosts: self.selection.allowed_hosts.iter().map(ToString::to_string).collect(),
        };
        login.take(tokens?);
        self.secrets.borrow_mut().extend(login.secrets());
        Ok(login)
    }

    /// The server chose the issuer and suggested the scopes, and is not trusted yet.
    fn consent(&self, found: &Discovered, wanted: &[String]) -> Result<(), Gap> {
        let redactor = Redactor::new(&self.secrets.borrow());
        let lines = [
            format!("{} would get a token from {},", canonical(&self.server.url), found.issuer.name),
            format!(
                "{}.{}",
                scopes(wanted),
                if self.options.client.scopes.is_none() { " --scope asks for others." } else { "" }
            ),
        ];
        // Nothing is shortened: the scope that matters could be the last.
        let question: Vec<_> = lines
            .iter()
            .map(|line| redactor.clean_window(line, 0..line.len(), &redactor.secret_ranges(line)))
            .collect();
        if self.selection.assume_yes || !self.terminal.can_be_asked() {
            question.iter().for_each(|line| self.terminal.tell(line));
        } else if !self.terminal.agrees(&question) {
            return Err(failed("you declined"));
        }
        Ok(())
    }

    /// Also tells whether it was registered just now.
    async fn client(
        &self,
        issuer: &Issuer,
        earlier: Option<&Login>,
        callback: Option<&Callback>,
    ) -> Result<(Client, bool), Gap> {
        let document = self
            .options
            .client
            .metadata_url
            .as_ref()
            .filter(|_| issuer.metadata["client_id_metadata_document_supported"] == true);
        let given = self.given.as_ref().map(|(id, authentication)| {
            let chosen =
                authentication.secret().map(|secret| Authentication::with_secret(secret.to_owned(), issuer));
            Client::new(id, chosen.unwrap_or_else(|| authentication.clone()))
        });
        let known = given
            .or(document.map(|url| Client::new(url, Authentication::None)))
            .or(earlier.map(|login| login.client.clone()));
        let client = match (&known, issuer.endpoint("registration_endpoint"), callback) {
            (Some(client), ..) => client.clone(),
            (None, Ok(endpoint), Some(callback)) => {
                let request =
                    Request::json(&endpoint, &Client::description(issuer, callback.uri.as_str(), false));
                let client = Client::registered(&*self.web.send(request).await, issuer);
                client.map_err(|gap| {
                    failed(format!("{}; if you have a client there, pass --client-id", gap.reason))
                })?
            }
            _ => {
                return Err(failed(format!(
                    "{} registers no clients: make one there, and pass --client-id and --redirect-uri",
                    issuer.name
                )));
            }
        };
        self.secrets.borrow_mut().extend(client.authentication.secret().map(str::to_owned));
        Ok((client, known.is_none()))
    }

    /// Returns the address at which the login ended.
    async fn sign_in(&self, callback: &Callback, url: &Url) -> Result<Url, Gap> {
        if let Some(command) = &self.options.client.command {
            return callback.through(command, url, callback.uri.as_str(), self.selection.timeout).await;
        }
        self.terminal.show_login(url.as_str(), !self.options.avoids_browser && open_browser(url));
        let pasted = async {
            loop {
                match self.terminal.typed_line().map(|line| line.trim().parse().ok().filter(Url::has_host)) {
                    Some(Some(url)) => return url,
                    Some(None) => self
                        .terminal
                        .tell(&Redactor::new(&[]).clean("Paste the whole address, from `http` on.")),
                    None => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        };
        tokio::select! {
            url = callback.arrival() => Ok(url),
            url = pasted => Ok(url),
            () = tokio::time::sleep(PATIENCE) => Err(failed("nobody finished the login within 10 minutes")),
        }
    }

    async fn store(&self, login: &Login) -> Result<(), Gap> {
        let mut credentials = Credentials::open(self.host, true).await?;
        let replaced =
            credentials.position(&login.server, &login.actor).map(|index| credentials.logins.remove(index));
        credentials.logins.push(login.clone());
        credentials.save()?;
        drop(credentials);
        // Revoking a token of the same client could end the new grant too.
        if let Some(old) = replaced.filter(|old| old.client.id != login.client.id) {
            give_back(&old, true, self.selection).await;
        }
        Ok(())
    }
}
