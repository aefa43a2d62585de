//! The OAuth flags that `login`, `probe` and `replay` share.

use std::path::PathBuf;

use anyhow::{Result, bail};
use mcpwarrant_clients::Host;
use mcpwarrant_wire::oauth::Authentication;
use url::Url;

use crate::command_line::split_line;
use crate::credentials::secret_in;

#[derive(clap::Args, Default)]
#[group(skip)]
#[command(next_help_heading = "OAuth")]
pub(crate) struct OAuthFlags {
    /// Request exactly these scopes [default: the scopes that the server suggests]
    #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',')]
    scopes: Option<Vec<String>>,

    /// Stop unless the server names this authorization server
    #[arg(long, value_name = "URL")]
    pub issuer: Option<String>,

    /// Use this OAuth client, which you have already registered
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,

    /// Read the client's secret from this environment variable
    #[arg(long, value_name = "VAR", requires = "client_id")]
    client_secret_env: Option<String>,

    /// Authenticate the client with this RSA or P-256 private key, in PEM format
    #[arg(long, value_name = "FILE", requires = "client_id", conflicts_with = "client_secret_env")]
    client_key: Option<PathBuf>,

    /// Use the client credentials grant, which needs no user
    #[arg(long, requires = "client_id")]
    pub client_credentials: bool,

    /// Use the client ID metadata document that you host at this URL
    #[arg(long, value_name = "URL")]
    pub client_metadata_url: Option<Url>,

    /// The client's redirect URI [default: http://127.0.0.1/callback, on a free port]
    #[arg(long, value_name = "URL")]
    pub redirect_uri: Option<Url>,

    /// Run this command to log in; it gets the login URL as its last argument
    #[arg(long, value_name = "CMD", value_parser = words)]
    login_command: Option<Words>,
}

#[derive(Clone)]
struct Words(Vec<String>);

fn words(line: &str) -> Result<Words, &'static str> {
    let words = split_line(line).filter(|words| !words.is_empty());
    words.map(Words).ok_or("expected a command, with its quotes closed")
}

/// Also splits scopes at spaces, since that is how OAuth itself writes a list of them.
pub(crate) fn split_scopes(given: &[String]) -> Vec<String> {
    given.iter().flat_map(|text| text.split_whitespace()).map(str::to_owned).collect()
}

impl OAuthFlags {
    pub(crate) fn scopes(&self) -> Option<Vec<String>> {
        self.scopes.as_deref().map(split_scopes)
    }

    pub(crate) fn login_command(&self) -> Option<&[String]> {
        self.login_command.as_ref().map(|words| &*words.0)
    }

    /// Returns the id and authentication of the client named by `--client-id`.
    pub(crate) fn given_client(&self, host: &Host) -> Result<Option<(String, Authentication)>> {
        let secret = secret_in(self.client_secret_env.as_deref(), "--client-secret-env", host)?;
        let authentication = match (secret, &self.client_key) {
            (Some(secret), _) => Authentication::ClientSecretBasic { secret },
            (None, Some(path)) => Authentication::PrivateKeyJwt { key_file: host.absolute(path) },
            (None, None) if self.client_credentials => {
                bail!("--client-credentials needs --client-secret-env or --client-key")
            }
            (None, None) => Authentication::None,
        };
        Ok(self.client_id.clone().map(|id| (id, authentication)))
    }
}
