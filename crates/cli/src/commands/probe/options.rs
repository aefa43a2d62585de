//! What the user allows and supplies for a run of probes.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use mcpwarrant_clients::Host;
use mcpwarrant_model::{RuleId, Threshold};
use mcpwarrant_probe::plan::{Actor, Kind};
use mcpwarrant_probe::{OAuth, Person, Settings, Tokens};
use mcpwarrant_sandbox::HostPattern;
use url::Url;

use crate::error::{Error, secret_in};
use crate::oauth_client::ClientOptions;
use crate::selection::Selection;

/// Requests a second.
const REMOTE_RATE: u32 = 10;
const LOCAL_RATE: u32 = 1_000;

#[derive(Clone, Debug, Default)]
pub(crate) struct ProbeOptions {
    pub only: Vec<String>,
    pub skip: Vec<String>,
    pub authorized: Vec<HostPattern>,
    pub is_public: bool,
    pub allows_state: bool,
    pub is_dry_run: bool,
    pub rate: Option<u32>,
    pub evidence: Option<PathBuf>,
    pub fail_on: Option<Threshold>,
    /// The variables that hold tokens.
    pub expired: Option<String>,
    pub other_audience: Option<String>,
    pub wrong_kind: Option<String>,
    pub narrow: Option<String>,
    pub client: ClientOptions,
    pub other_client: Option<String>,
    pub mismatched_metadata_url: Option<String>,
    pub(crate) uses_browser: bool,
    pub plan: Option<PathBuf>,
    pub safe_tools: Vec<String>,
    /// The second user's variable, or the name of its login.
    pub other_token: Option<String>,
    pub other_login: Option<String>,
    pub observer: Option<SocketAddr>,
    pub observer_url: Option<Url>,
    pub marker: Option<String>,
}

impl ProbeOptions {
    pub(crate) fn other_user(&self) -> Option<Actor> {
        let is_plain = |name: &&str| Actor::named(name, None, None).kind() == Kind::User;
        let name = self.other_login.as_deref().filter(is_plain).unwrap_or("user B");
        (self.other_token.is_some() || self.other_login.is_some())
            .then(|| Actor::named(name, self.other_login.clone(), self.other_token.clone()))
    }
    pub(crate) fn wanted(&self) -> Result<Vec<RuleId>, Error> {
        let all = || mcpwarrant_probe::rules().map(|rule| rule.id);
        if let Some(unknown) =
            self.only.iter().chain(&self.skip).find(|name| all().all(|id| id.as_str() != *name))
        {
            return Err(Error::usage(&format!(
                "no probe is named `{unknown}`: `mcpwarrant explain MCP009` lists them"
            )));
        }
        let names = |list: &[String], id: &RuleId| list.iter().any(|name| name == id.as_str());
        let wanted: Vec<_> = all()
            .filter(|id| (self.only.is_empty() || names(&self.only, id)) && !names(&self.skip, id))
            .collect();
        if wanted.is_empty() { Err(Error::usage("--skip leaves no probe to run")) } else { Ok(wanted) }
    }

    pub(crate) fn gap(&self, is_local: bool) -> Duration {
        Duration::from_secs(1) / self.rate.unwrap_or(if is_local { LOCAL_RATE } else { REMOTE_RATE }).max(1)
    }

    pub(crate) fn settings(&self, selection: &Selection, host: &Host) -> Result<Settings, Error> {
        let token = |variable: &Option<String>, flag| secret_in(variable.as_deref(), flag, host);
        token(&self.other_token, "--other-token-env")?;
        let tokens = Tokens {
            expired: token(&self.expired, "--expired-token-env")?,
            other_audience: token(&self.other_audience, "--other-audience-token-env")?,
            wrong_kind: token(&self.wrong_kind, "--wrong-kind-token-env")?,
            narrow: token(&self.narrow, "--narrow-token-env")?,
        };
        let (options, client) = (self.client.clone(), self.client.given(host)?);
        let secrets = client
            .iter()
            .filter_map(|(_, authentication)| authentication.secret())
            .map(str::to_owned)
            .collect();
        let oauth = OAuth {
            issuer: options.issuer,
            scopes: options.scopes,
            redirect_uri: options.redirect_uri,
            client,
            is_machine: options.is_machine,
            other_client: self.other_client.clone(),
            stored: None,
            metadata_url: options.metadata_url,
            mismatched_metadata_url: self.mismatched_metadata_url.clone(),
            person: options
                .command
                .map_or(if self.uses_browser { Person::Browser } else { Person::Nobody }, Person::Command),
        };
        let Self { is_public, allows_state, is_dry_run, .. } = *self;
        Ok(Settings {
            is_public,
            allows_state,
            is_dry_run,
            tokens,
            oauth,
            secrets,
            timeout: selection.timeout,
            ..Settings::default()
        })
    }
}
