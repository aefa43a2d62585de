//! The flags that say which probes to run, what they may do, and which tokens they may use.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use mcpwarrant_clients::Host;
use mcpwarrant_model::{RuleId, Threshold};
use mcpwarrant_probe::plan::{Actor, Kind};
use mcpwarrant_probe::{LoginMethod, OAuth, Settings, Tokens};
use mcpwarrant_sandbox::HostPattern;

use crate::credentials::secret_in;
use crate::flags::oauth::OAuthFlags;
use crate::flags::reporting;
use crate::selection::Selection;

/// The default number of requests per second.
const REMOTE_RATE: u32 = 10;
const LOCAL_RATE: u32 = 1_000;
const CALLS: &str = "Users and tool calls";
const TOKENS: &str = "Tokens that the server must refuse";

#[derive(clap::Args, Default)]
#[group(skip)]
pub(crate) struct ProbeOptions {
    /// Exit with 1 if a finding is at least this severe [default: the policy's, or high]
    #[arg(long, value_name = "SEVERITY", value_parser = reporting::threshold(), ignore_case = true)]
    pub fail_on: Option<Threshold>,

    /// Save every request and response in this file, with secrets masked, for `replay` and `review`
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    pub evidence: Option<PathBuf>,

    /// Run only this probe; can be repeated
    #[arg(long, value_name = "PROBE", value_delimiter = ',')]
    pub only: Vec<String>,

    /// Do not run this probe; can be repeated
    #[arg(long, value_name = "PROBE", value_delimiter = ',')]
    pub skip: Vec<String>,

    /// Declare that the server is meant to work without a token
    #[arg(long)]
    pub public: bool,

    /// Confirm that you may test this host; needed for every host except loopback, including the authorization server
    #[arg(long, value_name = "HOST", value_delimiter = ',', help_heading = "Permission")]
    pub authorized: Vec<HostPattern>,

    /// Allow probes that create or end clients, grants and sessions; they clean up afterwards
    #[arg(long, help_heading = "Permission")]
    pub allow_state: bool,

    /// Send at most this many requests per second [default: 10, or 1000 on loopback]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Permission")]
    pub rate: Option<u32>,

    /// List what would be sent, without sending anything
    #[arg(long, help_heading = "Permission")]
    pub dry_run: bool,

    /// Read the users, safe tools and access rules from this plan, which `probe init` writes
    #[arg(long, value_name = "FILE", conflicts_with_all = ["other_token_env", "other_as"], help_heading = CALLS)]
    pub plan: Option<PathBuf>,

    #[command(flatten)]
    pub accounts: Accounts,

    /// Listen at this IP:PORT for requests from the server, as its upstream API or a page to fetch [default: loopback]
    #[arg(long, value_name = "ADDRESS", help_heading = CALLS)]
    pub observer: Option<SocketAddr>,

    /// The URL at which the server reaches the --observer, if that is not its listening address
    #[arg(long, value_name = "URL", requires = "observer", help_heading = CALLS)]
    pub observer_url: Option<url::Url>,

    /// A file on the server's machine, outside its root, that holds `mcpwarrant-was-outside` [default: a temporary file]
    #[arg(long, value_name = "PATH", value_parser = absolute, help_heading = CALLS)]
    pub marker: Option<String>,

    /// The environment variable with a genuine token that expired at least 5 minutes ago
    #[arg(long, value_name = "VAR", help_heading = TOKENS)]
    pub expired_token_env: Option<String>,

    /// The environment variable with a valid token from the same issuer, for another resource
    #[arg(long, value_name = "VAR", help_heading = TOKENS)]
    pub other_audience_token_env: Option<String>,

    /// The environment variable with an ID token, a refresh token, or another issuer's token
    #[arg(long, value_name = "VAR", help_heading = TOKENS)]
    pub wrong_kind_token_env: Option<String>,

    /// The environment variable with a valid token that lacks a required scope
    #[arg(long, value_name = "VAR", help_heading = TOKENS)]
    pub narrow_token_env: Option<String>,

    #[command(flatten)]
    pub client: OAuthFlags,

    /// Log in through your browser, which opens one page for each login
    #[arg(long, requires = "allow_state", conflicts_with = "login_command", help_heading = "OAuth")]
    pub browser: bool,

    /// The id of a second public client, for an issuer that does not register clients
    #[arg(long, value_name = "ID", help_heading = "OAuth")]
    pub other_client_id: Option<String>,

    /// The URL of a client ID metadata document that you host, whose `client_id` differs from that URL
    #[arg(long, value_name = "URL", requires = "client_metadata_url", help_heading = "OAuth")]
    pub mismatched_metadata_url: Option<String>,
}

fn absolute(path: &str) -> Result<String, &'static str> {
    let is_absolute = path.starts_with('/') || path.get(1..).is_some_and(|rest| rest.starts_with([':']));
    if is_absolute { Ok(path.to_owned()) } else { Err("expected an absolute path") }
}

/// The flags that stand in for a plan.
#[derive(clap::Args, Default)]
#[group(skip)]
pub(crate) struct Accounts {
    /// Allow calls to this tool with any arguments, because it changes nothing that matters; can be repeated
    #[arg(long = "safe-tool", value_name = "NAME", value_delimiter = ',', help_heading = CALLS)]
    pub safe_tools: Vec<String>,

    /// The environment variable with the token of a second user, who belongs to another tenant
    #[arg(long, value_name = "VAR", help_heading = CALLS)]
    other_token_env: Option<String>,

    /// Use this stored login as the second user
    #[arg(long, value_name = "ACTOR", conflicts_with = "other_token_env", help_heading = CALLS)]
    other_as: Option<String>,
}

impl Accounts {
    pub(crate) fn other_user(&self) -> Option<Actor> {
        let is_plain = |name: &&str| Actor::named(name, None, None).kind() == Kind::User;
        let name = self.other_as.as_deref().filter(is_plain).unwrap_or("user B");
        (self.other_token_env.is_some() || self.other_as.is_some())
            .then(|| Actor::named(name, self.other_as.clone(), self.other_token_env.clone()))
    }
}

impl ProbeOptions {
    /// Returns the probes that `--only` and `--skip` leave.
    pub(crate) fn wanted(&self) -> Result<Vec<RuleId>> {
        let all = || mcpwarrant_probe::rules().map(|rule| rule.id);
        for name in self.only.iter().chain(&self.skip) {
            let is_known = all().any(|id| id.as_str() == name);
            ensure!(is_known, "no probe is named `{name}`: `mcpwarrant explain MCP009` lists them");
        }
        let names = |list: &[String], id: &RuleId| list.iter().any(|name| name == id.as_str());
        let wanted: Vec<_> = all()
            .filter(|id| (self.only.is_empty() || names(&self.only, id)) && !names(&self.skip, id))
            .collect();
        if wanted.is_empty() { Err(anyhow!("--skip leaves no probe to run")) } else { Ok(wanted) }
    }

    pub(super) fn request_interval(&self, is_local: bool) -> Duration {
        Duration::from_secs(1) / self.rate.unwrap_or(if is_local { LOCAL_RATE } else { REMOTE_RATE }).max(1)
    }

    pub(crate) fn settings(&self, selection: &Selection, host: &Host) -> Result<Settings> {
        let token = |variable: &Option<String>, flag| secret_in(variable.as_deref(), flag, host);
        token(&self.accounts.other_token_env, "--other-token-env")?;
        let tokens = Tokens {
            expired: token(&self.expired_token_env, "--expired-token-env")?,
            other_audience: token(&self.other_audience_token_env, "--other-audience-token-env")?,
            wrong_kind: token(&self.wrong_kind_token_env, "--wrong-kind-token-env")?,
            narrow: token(&self.narrow_token_env, "--narrow-token-env")?,
        };
        let client = self.client.given_client(host)?;
        let secret = client.as_ref().and_then(|(_, authentication)| authentication.secret());
        let secrets = Vec::from_iter(secret.map(str::to_owned));
        let oauth = OAuth {
            issuer: self.client.issuer.clone(),
            scopes: self.client.scopes(),
            redirect_uri: self.client.redirect_uri.clone(),
            client,
            is_machine: self.client.client_credentials,
            other_client: self.other_client_id.clone(),
            stored: None,
            metadata_url: self.client.client_metadata_url.clone().map(Into::into),
            mismatched_metadata_url: self.mismatched_metadata_url.clone(),
            person: match self.client.login_command() {
                Some(command) => LoginMethod::Command(command.to_vec()),
                None if self.browser => LoginMethod::Browser,
                None => LoginMethod::Nobody,
            },
        };
        Ok(Settings {
            is_public: self.public,
            allows_state: self.allow_state,
            is_dry_run: self.dry_run,
            tokens,
            oauth,
            secrets,
            timeout: selection.timeout,
            ..Settings::default()
        })
    }
}
