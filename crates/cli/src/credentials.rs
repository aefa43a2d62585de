//! The user's logins, in a file that only they can read: one for each server and actor.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use mcpwarrant_clients::Host;
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_sandbox::HostPattern;
use mcpwarrant_wire::oauth::discovery::canonical;
use mcpwarrant_wire::oauth::{Challenge, Client, Tokens, for_client, for_refresh, jwt};
use mcpwarrant_wire::web::{Reach, Web};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::selection::Selection;

const VERSION: u64 = 1;
/// A token with fewer seconds left might not last through the job.
const LEAST_LIFE: u64 = 120;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Login {
    pub server: Url,
    pub actor: String,
    pub issuer: String,
    pub resource: String,
    pub token_endpoint: Url,
    pub revocation_endpoint: Option<Url>,
    pub client: Client,
    /// `None` for a client that gets tokens for itself.
    pub redirect_uri: Option<Url>,
    pub scopes: Vec<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// In seconds since 1970.
    pub expires_at: Option<u64>,
    /// The private hosts that the user let this login reach.
    pub allowed_hosts: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    credentials_version: u64,
    logins: Vec<Login>,
}

/// No other run reads or writes the file while this lives: a refresh token is good for one use.
pub(crate) struct Credentials {
    path: PathBuf,
    pub logins: Vec<Login>,
    _turn: Option<File>,
}

/// A stored login, ready for use.
pub(crate) struct Bearer {
    pub login: Login,
    /// Those of before a refresh too.
    pub secrets: Vec<String>,
}

fn unusable(reason: String) -> Gap {
    Gap::failed(Cause::Unreadable, reason)
}

impl Credentials {
    /// Unless it `will_write`, nothing is created.
    pub(crate) async fn open(host: &Host, will_write: bool) -> Result<Self, Gap> {
        let folder =
            host.own_folder().filter(|folder| will_write || folder.join("credentials.json").exists());
        let Some(folder) = folder else {
            let none = Self { path: PathBuf::new(), logins: Vec::new(), _turn: None };
            return if will_write {
                Err(unusable("there is no home folder to keep a login in".to_owned()))
            } else {
                Ok(none)
            };
        };
        let path = folder.join("credentials.json");
        let failed =
            |why: &str| unusable(format!("{} cannot be used: {why}", crate::files::shown(&path, host)));
        let turn =
            fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("credentials.lock"))).ok();
        while let Some(Err(fs::TryLockError::WouldBlock)) = turn.as_ref().map(File::try_lock) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let logins = match mcpwarrant_clients::require_regular(&path).and_then(fs::read) {
            Ok(bytes) => parse(&bytes).map_err(|why| failed(&why))?,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(failed(&error.to_string())),
        };
        Ok(Self { path, logins, _turn: turn })
    }

    /// For only looking logins up, while other runs go on.
    pub(crate) fn without_lock(self) -> Self {
        Self { _turn: None, ..self }
    }

    pub(crate) fn position(&self, server: &Url, actor: &str) -> Option<usize> {
        self.logins
            .iter()
            .position(|login| canonical(&login.server) == canonical(server) && login.actor == actor)
    }

    pub(crate) fn save(&self) -> Result<(), Gap> {
        let stored = Stored { credentials_version: VERSION, logins: self.logins.clone() };
        let text = serde_json::to_string_pretty(&stored).unwrap_or_default() + "\n";
        store::write(&self.path, text.as_bytes(), Access::OwnerOnly)
            .map_err(|error| unusable(format!("cannot write {}: {error}", self.path.display())))
    }
}

/// An error names a line and no value, since the values are secrets.
fn parse(bytes: &[u8]) -> Result<Vec<Login>, String> {
    #[derive(Deserialize)]
    struct Header {
        credentials_version: u64,
    }
    let damaged =
        |error: serde_json::Error| format!("it is damaged at line {}; mend or delete it", error.line());
    match serde_json::from_slice::<Header>(bytes).map_err(damaged)?.credentials_version {
        ..=VERSION => Ok(serde_json::from_slice::<Stored>(bytes).map_err(damaged)?.logins),
        newer => Err(format!(
            "it has format version {newer}, and this mcpwarrant reads up to {VERSION}: upgrade mcpwarrant"
        )),
    }
}

impl Login {
    pub(crate) fn take(&mut self, tokens: Tokens) {
        let life = tokens
            .life
            .or_else(|| jwt::Jwt::parse(&tokens.access)?.time_left().map(|left| left.max(0).unsigned_abs()));
        self.expires_at = life.map(|life| jwt::now().saturating_add(life));
        self.access_token = tokens.access;
        self.refresh_token = tokens.refresh.or(self.refresh_token.take());
        self.scopes = tokens.scopes.unwrap_or(std::mem::take(&mut self.scopes));
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        let registration = self.client.registration.as_ref().map(|registration| &*registration.token);
        let all = [
            Some(&*self.access_token),
            self.refresh_token.as_deref(),
            self.client.authentication.secret(),
            registration,
        ];
        all.into_iter().flatten().map(str::to_owned).collect()
    }

    pub(crate) fn web(&self, timeout: Duration) -> Web {
        let hosts = self.allowed_hosts.iter().filter_map(|host| host.parse().ok()).collect();
        Web::new(Reach::for_login(&self.server, any_of(hosts)), timeout, Duration::ZERO)
    }

    pub(crate) fn can_be_renewed(&self) -> bool {
        self.refresh_token.is_some() || self.redirect_uri.is_none()
    }

    async fn renew(&mut self, timeout: Duration) -> Result<(), Gap> {
        let params = match &self.refresh_token {
            Some(token) => for_refresh(token, &self.resource),
            None => for_client(&self.resource, &self.scopes),
        };
        let exchange = self.client.post(&self.web(timeout), &self.issuer, &self.token_endpoint, params).await;
        self.take(Tokens::of(&exchange)?);
        Ok(())
    }
}

pub(crate) fn any_of(hosts: Vec<HostPattern>) -> impl Fn(&Url) -> bool {
    move |url| {
        hosts.iter().any(|host| {
            host.covers(url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0))
        })
    }
}

/// The login for a server whose entry has no token of its own. It is renewed if it is old, or was `refused`.
pub(crate) async fn bearer(
    url: &str,
    headers: &[(String, String)],
    refused: Option<&str>,
    selection: &Selection,
    host: &Host,
) -> Result<Option<Bearer>, Gap> {
    let has_token = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    // Behind a shared front, these choose who gets the request, whatever its URL.
    let is_steered = headers.iter().map(|(name, _)| name.trim().to_lowercase()).any(|name| {
        name.ends_with("host") || ["forwarded", "x-original-url", "x-rewrite-url"].contains(&&*name)
    });
    let Some(url) = url.parse::<Url>().ok().filter(|url| {
        url.scheme().starts_with("http") && (!has_token || selection.actor.is_some()) && !is_steered
    }) else {
        return Ok(None);
    };
    let mut credentials = Credentials::open(host, false).await?;
    let Some(index) = credentials.position(&url, selection.actor()) else {
        // Going on as nobody would pass for that actor's view.
        let unknown = |actor| {
            Gap::failed(
                Cause::NeedsLogin,
                format!("`{actor}` is not logged in: run `mcpwarrant login --as {actor}` for it"),
            )
        };
        return selection.actor.as_ref().map_or(Ok(None), |actor| Err(unknown(actor)));
    };
    let login = &mut credentials.logins[index];
    let mut secrets = login.secrets();
    let ends_within = |seconds: u64| login.expires_at.is_some_and(|end| end <= jwt::now() + seconds);
    let is_dead = ends_within(0) || refused == Some(&login.access_token);
    if (is_dead || ends_within(LEAST_LIFE)) && login.can_be_renewed() {
        match login.renew(selection.timeout).await {
            Ok(()) => credentials.save()?,
            Err(gap) if is_dead => {
                let why = mcpwarrant_model::Redactor::new(&secrets).mask(&gap.reason);
                return Err(Gap::failed(
                    Cause::NeedsLogin,
                    format!("its login could not be renewed, since {why}: run `mcpwarrant login` again"),
                ));
            }
            Err(_) => {}
        }
    }
    let login = credentials.logins.swap_remove(index);
    secrets.extend(login.secrets());
    Ok(Some(Bearer { login, secrets }))
}

impl Bearer {
    pub(crate) fn added_to(bearer: Option<&Self>, headers: &[(String, String)]) -> Vec<(String, String)> {
        let own = bearer
            .map(|bearer| ("Authorization".to_owned(), format!("Bearer {}", bearer.login.access_token)));
        let others =
            headers.iter().filter(|(name, _)| own.is_none() || !name.eq_ignore_ascii_case("authorization"));
        others.cloned().chain(own.clone()).collect()
    }
}

/// Adds the command that would get past a server's challenge.
pub(crate) fn advise(gap: &mut Gap) {
    let Some(challenge) = gap.challenge.take().and_then(|refusal| Challenge::parse(&refusal.1)) else {
        return;
    };
    let is_plain =
        |scope: &String| scope.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":./_-".contains(&byte));
    let scopes: Vec<_> = challenge.scopes().into_iter().filter(is_plain).collect();
    gap.reason += &match scopes.join(",") {
        scopes if challenge.wants_more_scopes() && !scopes.is_empty() => {
            format!("; `mcpwarrant login --add-scope {}` would grant what it asks for", shorten(&scopes, 200))
        }
        _ => "; `mcpwarrant login` gets one".to_owned(),
    };
}
