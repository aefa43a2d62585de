//! Stores and renews the user's logins. There is one login per server and actor, in a file that only the user can read.
//! Its secrets are in the system's keychain if there is one, and are read from there only when they are needed.

mod keychain;

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use mcpwarrant_clients::Host;
use mcpwarrant_document::store::{self, Access};
use mcpwarrant_document::text::shorten;
use mcpwarrant_keychain::{Item, Keychain};
use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_sandbox::HostPattern;
use mcpwarrant_wire::oauth::discovery::canonical;
use mcpwarrant_wire::oauth::{Challenge, Client, Tokens, for_client, for_refresh, jwt};
use mcpwarrant_wire::web::{Params, Reach, Web};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::selection::{DEFAULT_ACTOR, Selection};
use crate::{files, output, terminal};

/// Version 2 added `keychain`. A file that does not use it is written as version 1, which older releases can read.
const VERSION: u64 = 2;
/// A token with fewer seconds left is renewed, because it might expire during the run.
const MIN_SECONDS_LEFT: u64 = 120;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Login {
    pub server: Url,
    pub actor: String,
    pub issuer: String,
    pub resource: String,
    pub token_endpoint: Url,
    pub revocation_endpoint: Option<Url>,
    pub client: Client,
    /// This is `None` for the client credentials grant, which has no user.
    pub redirect_uri: Option<Url>,
    pub scopes: Vec<String>,
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// The expiry time, in seconds since 1970.
    pub expires_at: Option<u64>,
    /// The private hosts that the user let this login reach.
    pub allowed_hosts: Vec<String>,
    /// The item that holds the tokens and the client's secret. While it is set, their fields here are empty, and
    /// [`Self::with_secrets`] fills them in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keychain: Option<Item>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    credentials_version: u64,
    logins: Vec<Login>,
}

/// The credentials file. It is locked while this value lives, because a refresh token can be used only once.
pub(crate) struct Credentials {
    path: PathBuf,
    pub logins: Vec<Login>,
    pub keychain: Keychain,
    /// The items that the saved file refers to.
    saved_items: Vec<Item>,
    _file_lock: Option<File>,
}

/// A stored login, ready for use.
pub(crate) struct Bearer {
    pub login: Login,
    /// The login's secrets, including the tokens that a refresh has just replaced.
    pub secrets: Vec<String>,
}

fn unusable(reason: String) -> Gap {
    Gap::failed(Cause::Unreadable, reason)
}

impl Credentials {
    /// Locks and reads the file. Nothing is created unless `will_write` is set.
    pub(crate) async fn open(host: &Host, will_write: bool) -> Result<Self, Gap> {
        let folder =
            host.own_folder().filter(|folder| will_write || folder.join("credentials.json").exists());
        let Some(folder) = folder else {
            if will_write {
                return Err(unusable("there is no home folder to keep a login in".to_owned()));
            }
            return Ok(Self {
                path: PathBuf::new(),
                logins: Vec::new(),
                keychain: host.keychain(),
                saved_items: Vec::new(),
                _file_lock: None,
            });
        };
        let path = folder.join("credentials.json");
        let failed = |why: &str| unusable(format!("{} cannot be used: {why}", files::shown(&path, host)));
        let file_lock =
            fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("credentials.lock"))).ok();
        while let Some(Err(fs::TryLockError::WouldBlock)) = file_lock.as_ref().map(File::try_lock) {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        let logins = match mcpwarrant_clients::require_regular(&path).and_then(fs::read) {
            Ok(bytes) => parse(&bytes).map_err(|why| failed(&why))?,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(failed(&error.to_string())),
        };
        Ok(Self {
            path,
            saved_items: items(&logins),
            logins,
            keychain: host.keychain(),
            _file_lock: file_lock,
        })
    }

    /// Releases the lock, for a caller that only looks logins up.
    pub(crate) fn without_lock(self) -> Self {
        Self { _file_lock: None, ..self }
    }

    pub(crate) fn position(&self, server: &Url, actor: &str) -> Option<usize> {
        let is_wanted = |login: &Login| canonical(&login.server) == canonical(server) && login.actor == actor;
        self.logins.iter().position(is_wanted)
    }

    /// Returns the login at `index` with its secrets.
    pub(crate) fn load(&self, index: usize) -> Result<Login, Gap> {
        let login = &self.logins[index];
        login.with_secrets(&self.keychain).map_err(|error| {
            let label = login.label();
            unusable(format!(
                "the login to {label} cannot be read, since {error}: fix that, or run `mcpwarrant login` again"
            ))
        })
    }

    /// Adds `login` in place of the one for the same server and actor, and saves the file.
    ///
    /// With `wants_keychain`, its secrets go to the keychain. If that fails they go to the file, because the issuer
    /// may accept no earlier token.
    pub(crate) fn put(&mut self, login: &Login, wants_keychain: bool) -> Result<(), Gap> {
        let index = self.position(&login.server, &login.actor);
        let previous = index.and_then(|index| self.logins[index].keychain.clone());
        let moved = wants_keychain.then(|| login.moved_to(&self.keychain, previous.as_ref()));
        if let Some(Err(error)) = &moved
            && (previous.is_some() || !error.is_absence())
        {
            warn(&format!("the login is kept in the file {}, since {error}", self.path.display()));
        }
        let stored = moved.and_then(Result::ok).unwrap_or_else(|| login.clone());
        let new_item = stored.keychain.clone();
        match index {
            Some(index) => self.logins[index] = stored,
            None => self.logins.push(stored),
        }
        self.save().inspect_err(|_| new_item.iter().for_each(|item| self.remove_item(item)))
    }

    /// Writes the file, and then removes the keychain items that it no longer refers to.
    pub(crate) fn save(&mut self) -> Result<(), Gap> {
        let items = items(&self.logins);
        let credentials_version = if items.is_empty() { 1 } else { VERSION };
        let stored = Stored { credentials_version, logins: self.logins.clone() };
        let text = serde_json::to_string_pretty(&stored).unwrap_or_default() + "\n";
        store::write(&self.path, text.as_bytes(), Access::OwnerOnly)
            .map_err(|error| unusable(format!("cannot write {}: {error}", self.path.display())))?;
        self.saved_items.iter().filter(|item| !items.contains(item)).for_each(|item| self.remove_item(item));
        self.saved_items = items;
        Ok(())
    }

    fn remove_item(&self, item: &Item) {
        if let Err(error) = self.keychain.remove(item) {
            warn(&format!("a login that is no longer used stays in the keychain, since {error}"));
        }
    }
}

fn items(logins: &[Login]) -> Vec<Item> {
    logins.iter().filter_map(|login| login.keychain.clone()).collect()
}

fn warn(text: &str) {
    terminal::tell(&format!("warning: {}", output::clean(text)));
}

/// Parses the file. An error names only the line, because the values are secrets.
fn parse(bytes: &[u8]) -> Result<Vec<Login>, String> {
    #[derive(Deserialize)]
    struct Header {
        credentials_version: u64,
    }
    let damaged =
        |error: serde_json::Error| format!("it is damaged at line {}; repair or delete it", error.line());
    match serde_json::from_slice::<Header>(bytes).map_err(damaged)?.credentials_version {
        ..=VERSION => Ok(serde_json::from_slice::<Stored>(bytes).map_err(damaged)?.logins),
        newer => Err(format!(
            "it has format version {newer}, and this mcpwarrant reads up to {VERSION}: upgrade mcpwarrant"
        )),
    }
}

impl Login {
    pub(crate) fn set_tokens(&mut self, tokens: Tokens) {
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
        all.into_iter().flatten().filter(|secret| !secret.is_empty()).map(str::to_owned).collect()
    }

    pub(crate) fn web(&self, timeout: Duration) -> Web {
        let hosts = self.allowed_hosts.iter().filter_map(|host| host.parse().ok()).collect();
        Web::new(Reach::for_login(&self.server, matches_any(hosts)), timeout, Duration::ZERO)
    }

    pub(crate) fn can_be_renewed(&self) -> bool {
        self.refresh_token.is_some() || self.redirect_uri.is_none()
    }

    /// Names the server, and the actor unless it is the default one.
    pub(crate) fn label(&self) -> String {
        let actor = if self.actor == DEFAULT_ACTOR { String::new() } else { format!(" as `{}`", self.actor) };
        canonical(&self.server) + &actor
    }

    /// Revokes the tokens and unregisters the client. Returns whether the issuer revoked the tokens.
    pub(crate) async fn revoke(&self, timeout: Duration) -> bool {
        let (web, mut is_revoked) = (self.web(timeout), false);
        if let Some(endpoint) = &self.revocation_endpoint {
            // Only the last answer counts, because many issuers cannot revoke an access token.
            for token in [&self.access_token].into_iter().chain(&self.refresh_token) {
                let params = Params::of(&[("token", token)]);
                is_revoked = self.client.post(&web, &self.issuer, endpoint, params).await.is_success();
            }
        }
        self.client.unregister(&web).await;
        is_revoked
    }

    async fn renew(&mut self, timeout: Duration) -> Result<(), Gap> {
        let params = match &self.refresh_token {
            Some(token) => for_refresh(token, &self.resource),
            None => for_client(&self.resource, &self.scopes),
        };
        let exchange = self.client.post(&self.web(timeout), &self.issuer, &self.token_endpoint, params).await;
        self.set_tokens(Tokens::of(&exchange)?);
        Ok(())
    }
}

/// Returns a test for whether a URL's host matches one of `hosts`.
pub(crate) fn matches_any(hosts: Vec<HostPattern>) -> impl Fn(&Url) -> bool {
    move |url| {
        hosts.iter().any(|host| {
            host.covers(url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0))
        })
    }
}

/// Returns the stored login for a server whose entry has no token. It is renewed if it is expiring or was `refused`.
pub(crate) async fn bearer(
    url: &str,
    headers: &[(String, String)],
    refused: Option<&str>,
    selection: &Selection,
    host: &Host,
) -> Result<Option<Bearer>, Gap> {
    let has_token = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    // Behind a shared gateway, these headers could send the request, and so the token, to another server.
    let is_rerouted = headers.iter().map(|(name, _)| name.trim().to_lowercase()).any(|name| {
        name.ends_with("host") || ["forwarded", "x-original-url", "x-rewrite-url"].contains(&&*name)
    });
    let Some(url) = url.parse::<Url>().ok().filter(|url| {
        url.scheme().starts_with("http") && (!has_token || selection.actor.is_some()) && !is_rerouted
    }) else {
        return Ok(None);
    };
    let mut credentials = Credentials::open(host, false).await?;
    let Some(index) = credentials.position(&url, selection.actor()) else {
        // An anonymous listing would be mistaken for what that actor sees.
        let Some(actor) = &selection.actor else { return Ok(None) };
        let reason = format!("`{actor}` is not logged in: run `mcpwarrant login --as {actor}` for it");
        return Err(Gap::failed(Cause::NeedsLogin, reason));
    };
    let (mut login, is_in_keychain) =
        (credentials.load(index)?, credentials.logins[index].keychain.is_some());
    let mut secrets = login.secrets();
    let ends_within = |seconds: u64| login.expires_at.is_some_and(|end| end <= jwt::now() + seconds);
    let is_unusable = ends_within(0) || refused == Some(&login.access_token);
    if (is_unusable || ends_within(MIN_SECONDS_LEFT)) && login.can_be_renewed() {
        match login.renew(selection.timeout).await {
            // A login that is in the file stays there, because the user may need it where no keychain is open.
            Ok(()) => credentials.put(&login, is_in_keychain)?,
            Err(gap) if is_unusable => {
                let why = mcpwarrant_model::Redactor::new(&secrets).mask(&gap.reason);
                let reason =
                    format!("its login could not be renewed, since {why}: run `mcpwarrant login` again");
                return Err(Gap::failed(Cause::NeedsLogin, reason));
            }
            Err(_) => {}
        }
    }
    secrets.extend(login.secrets());
    Ok(Some(Bearer { login, secrets }))
}

impl Bearer {
    pub(crate) fn added_to(bearer: Option<&Self>, headers: &[(String, String)]) -> Vec<(String, String)> {
        let own = bearer.map(|bearer| authorization_header(&bearer.login.access_token));
        let others =
            headers.iter().filter(|(name, _)| own.is_none() || !name.eq_ignore_ascii_case("authorization"));
        others.cloned().chain(own.clone()).collect()
    }
}

/// Adds to `gap` the `login` command that would satisfy the server's challenge.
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

pub(crate) fn authorization_header(token: &str) -> (String, String) {
    ("Authorization".to_owned(), format!("Bearer {token}"))
}

/// Returns the value of the environment variable that the user named with `flag`.
pub(crate) fn secret_in(variable: Option<&str>, flag: &str, host: &Host) -> Result<Option<String>> {
    let Some(name) = variable else { return Ok(None) };
    // Text that does not look like a variable's name may be the secret itself, so it is not repeated.
    let is_name = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_');
    match host.variable(name).map(str::trim).filter(|value| !value.is_empty()) {
        Some(value) => Ok(Some(value.to_owned())),
        None if is_name => bail!("{flag} names `{name}`, which is not set"),
        None => bail!("{flag} takes the name of a variable that is set, never its value"),
    }
}
