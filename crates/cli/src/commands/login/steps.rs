//! The steps of one OAuth login: discover the issuer, ask the user, get a client, get tokens, and store them.

use std::cell::RefCell;
use std::time::Duration;

use mcpwarrant_clients::Host;
use mcpwarrant_model::{Cause, Gap, Redactor};
use mcpwarrant_wire::Options;
use mcpwarrant_wire::oauth::discovery::{Discovered, Search, canonical, discover};
use mcpwarrant_wire::oauth::{
    Authentication, Callback, Challenge, Client, Flow, Issuer, Tokens, for_client, open_browser,
};
use mcpwarrant_wire::web::{Request, Web};
use url::Url;

use super::{RemoteServer, scopes};
use crate::credentials::{Credentials, Login, authorization_header};
use crate::flags::oauth::OAuthFlags;
use crate::selection::Selection;
use crate::{output, remote, terminal};

const MAX_LOGINS: usize = 3;
/// How long the user has to finish logging in.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(600);
const OFFLINE: &str = "offline_access";

pub(super) struct Steps<'a> {
    pub server: RemoteServer,
    pub oauth: OAuthFlags,
    pub added_scopes: Vec<String>,
    pub opens_browser: bool,
    pub selection: Selection,
    pub host: &'a Host,
    /// The client that the user named with `--client-id`.
    pub given: Option<(String, Authentication)>,
    pub web: Web,
    pub secrets: RefCell<Vec<String>>,
}

fn failed(reason: impl Into<String>) -> Gap {
    Gap::failed(Cause::NeedsLogin, reason)
}

fn union(first: &[String], second: &[String]) -> Vec<String> {
    first.iter().chain(second.iter().filter(|scope| !first.contains(scope))).cloned().collect()
}

impl Steps<'_> {
    /// Logs in, and again with more scopes if the server asks for them. Returns the message for the user.
    pub(super) async fn run(&self) -> Result<String, Gap> {
        self.web.reach().check(&self.server.url)?;
        let credentials = Credentials::open(self.host, true).await?;
        let position = credentials.position(&self.server.url, self.selection.actor());
        let kept = position.filter(|_| !self.added_scopes.is_empty());
        let stored = kept.map(|index| credentials.load(index)).transpose()?;
        let known = credentials.without_lock().logins;

        let mut found = self.discover().await?;
        // `--add-scope` keeps the stored client, as long as the issuer is the same.
        let mut earlier = stored.filter(|login| login.issuer == found.issuer.name);
        let chosen = self.oauth.scopes();
        let first = chosen
            .as_ref()
            .or(earlier.as_ref().map(|login| &login.scopes))
            .or(self.server.scopes.as_ref())
            .unwrap_or(&found.scopes);
        let mut wanted = union(first, &self.added_scopes);
        for _ in 0..MAX_LOGINS {
            self.check_issuer_of_client(&known, &found.issuer)?;
            let login = self.grant(&found, &wanted, earlier.as_ref()).await?;
            self.store(&login).await?;
            let done = format!("logged in to {}, {}", login.label(), scopes(&login.scopes));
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
                let extra = more[wanted.len()..].join(" ");
                return Err(failed(format!(
                    "{done}, but the server wants more than --scope allows: {extra}"
                )));
            }
            (wanted, earlier) = (more, Some(login));
        }
        Err(failed(format!("the server still asks for more scopes after {MAX_LOGINS} logins")))
    }

    /// Refuses to send a known client's secret to a new issuer, which a hostile server could have named to steal it.
    fn check_issuer_of_client(&self, known: &[Login], issuer: &Issuer) -> Result<(), Gap> {
        let Some((id, proof)) = &self.given else { return Ok(()) };
        let other = known.iter().find(|login| login.client.id == *id && login.issuer != issuer.name);
        let Some(other) = other.filter(|_| proof.secret().is_some() && self.oauth.issuer.is_none()) else {
            return Ok(());
        };
        let (old, new) = (&other.issuer, &issuer.name);
        Err(failed(format!(
            "this client belongs to {old}, and the server names {new}; if that is right, pass --issuer"
        )))
    }

    async fn list(&self, token: Option<&str>) -> Result<mcpwarrant_wire::Listing, Gap> {
        let headers = self.server.headers.iter().cloned().chain(token.map(authorization_header)).collect();
        let address = remote::address(self.server.url.as_str(), headers, self.server.transport);
        mcpwarrant_wire::list(&address, Options::new(self.selection.timeout)).await
    }

    async fn discover(&self) -> Result<Discovered, Gap> {
        let (url, listing) = (&self.server.url, self.list(None).await);
        let challenge =
            remote::refusal(&listing).map(|(_, header)| Challenge::parse(header).unwrap_or_default());
        if challenge.is_none() {
            listing?;
            // A server may list its tools to anyone and still need a login for calls.
            if Search::for_resource(&self.web, url, &Challenge::default()).await.document.is_null() {
                return Err(failed(format!("{} asks for no login", canonical(url))));
            }
        }
        discover(&self.web, url, &challenge.unwrap_or_default(), self.oauth.issuer.as_deref()).await
    }

    async fn grant(
        &self,
        found: &Discovered,
        wanted: &[String],
        earlier: Option<&Login>,
    ) -> Result<Login, Gap> {
        let (issuer, options) = (&found.issuer, &self.oauth);
        let is_machine =
            options.client_credentials || earlier.is_some_and(|login| login.redirect_uri.is_none());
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
        let wants_refresh_token =
            !is_machine && options.scopes().is_none() && issuer.lists("scopes_supported", OFFLINE);
        let wanted = union(wanted, &Vec::from_iter(wants_refresh_token.then(|| OFFLINE.to_owned())));
        self.consent(found, &wanted)?;

        let uri = options.redirect_uri.as_ref().or(earlier.and_then(|login| login.redirect_uri.as_ref()));
        let callback = if is_machine { None } else { Some(Callback::bind(uri).await?) };
        let (client, is_new) = self.client(issuer, earlier, callback.as_ref()).await?;
        let tokens = async {
            let params = match &callback {
                None => for_client(&found.resource, &wanted),
                Some(callback) => {
                    let flow = Flow::new(&client.id, callback.uri.as_str(), &found.resource, &wanted);
                    let url = flow.params.added_to(&issuer.endpoint("authorization_endpoint")?);
                    let code = flow.code(&self.sign_in(callback, &url).await?, issuer)?;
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
            keychain: None,
        };
        login.set_tokens(tokens?);
        self.secrets.borrow_mut().extend(login.secrets());
        Ok(login)
    }

    /// Shows the issuer and the scopes for confirmation, because the server chose them and is not trusted yet.
    fn consent(&self, found: &Discovered, wanted: &[String]) -> Result<(), Gap> {
        let redactor = Redactor::new(&self.secrets.borrow());
        let hint = if self.oauth.scopes().is_none() { " Use --scope to choose other scopes." } else { "" };
        let lines = [
            format!("{} would get a token from {},", canonical(&self.server.url), found.issuer.name),
            format!("{}.{hint}", scopes(wanted)),
        ];
        // No line is shortened, because the scope that matters could be the last one.
        let question = lines.map(|line| output::clean_in_full(&line, &redactor));
        if self.selection.assume_yes || !terminal::can_ask() {
            question.iter().for_each(|line| terminal::tell(line));
        } else if !terminal::confirm(&question, "Allow it?") {
            return Err(failed("you declined"));
        }
        Ok(())
    }

    /// Returns the OAuth client to use, and whether it was registered just now.
    async fn client(
        &self,
        issuer: &Issuer,
        earlier: Option<&Login>,
        callback: Option<&Callback>,
    ) -> Result<(Client, bool), Gap> {
        let takes_documents = issuer.metadata["client_id_metadata_document_supported"] == true;
        let document = self.oauth.client_metadata_url.as_ref().filter(|_| takes_documents).map(Url::as_str);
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

    /// Has the user sign in at `url`, and returns the URL to which the issuer redirected.
    async fn sign_in(&self, callback: &Callback, url: &Url) -> Result<Url, Gap> {
        if let Some(command) = self.oauth.login_command() {
            return callback.through(command, url, callback.uri.as_str(), self.selection.timeout).await;
        }
        let is_open = self.opens_browser && open_browser(url);
        let start =
            if is_open { "Log in with your browser. If it shows nothing, open" } else { "To log in, open" };
        let end = match cfg!(unix) && terminal::can_ask() {
            true => "If the last page does not load, paste its address here.",
            false => "Waiting for the login.",
        };
        // The URL needs no masking: it holds only visible ASCII, and no secret.
        terminal::tell(&format!("{start}:\n\n  {url}\n\n{end}"));
        let pasted = async {
            loop {
                match terminal::typed_line().map(|line| line.trim().parse().ok().filter(Url::has_host)) {
                    Some(Some(url)) => return url,
                    Some(None) => terminal::tell("Paste the whole address, starting with `http`."),
                    None => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        };
        tokio::select! {
            url = callback.arrival() => Ok(url),
            url = pasted => Ok(url),
            () = tokio::time::sleep(LOGIN_TIMEOUT) => Err(failed("nobody finished the login within 10 minutes")),
        }
    }

    async fn store(&self, login: &Login) -> Result<(), Gap> {
        let mut credentials = Credentials::open(self.host, true).await?;
        let position = credentials.position(&login.server, &login.actor);
        let replaced = position.and_then(|index| credentials.load(index).ok());
        credentials.put(login, true)?;
        drop(credentials);
        // Revoking a token of the same client could end the new grant too.
        if let Some(old) = replaced.filter(|old| old.client.id != login.client.id) {
            old.revoke(self.selection.timeout).await;
        }
        Ok(())
    }
}
