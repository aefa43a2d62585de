//! The flags about a client and its login, which `login`, `probe` and `replay` share.

use std::path::PathBuf;

use url::Url;

use crate::oauth_client::ClientOptions;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "OAuth")]
pub(crate) struct Arguments {
    /// Ask for these scopes, and no others [default: those that the server suggests]
    #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ',')]
    scopes: Option<Vec<String>>,

    /// Go on only if the server names this authorization server
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,

    /// Use this client, which is already registered
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,

    /// The variable that holds that client's secret
    #[arg(long, value_name = "VAR", requires = "client_id")]
    client_secret_env: Option<String>,

    /// That client's RSA or P-256 private key, in PEM
    #[arg(long, value_name = "FILE", requires = "client_id", conflicts_with = "client_secret_env")]
    client_key: Option<PathBuf>,

    /// Get a token for the client itself, with no user
    #[arg(long, requires = "client_id")]
    client_credentials: bool,

    /// Use the client ID metadata document that you host at this URL
    #[arg(long, value_name = "URL")]
    client_metadata_url: Option<Url>,

    /// The client's redirect URI [default: http://127.0.0.1/callback, on a free port]
    #[arg(long, value_name = "URL")]
    redirect_uri: Option<Url>,

    /// Log in with this command, which gets the URL as its last argument
    #[arg(long, value_name = "CMD", value_parser = words)]
    login_command: Option<Words>,
}

#[derive(Clone)]
struct Words(Vec<String>);

fn words(line: &str) -> Result<Words, &'static str> {
    crate::flags::selection::split_line(line)
        .filter(|words| !words.is_empty())
        .map(Words)
        .ok_or("expected a command, with its quotes closed")
}

/// OAuth itself parts scopes with spaces, so users do too.
pub(crate) fn scopes(given: Vec<String>) -> Vec<String> {
    given.iter().flat_map(|text| text.split_whitespace()).map(str::to_owned).collect()
}

impl From<Arguments> for ClientOptions {
    fn from(arguments: Arguments) -> Self {
        Self {
            issuer: arguments.issuer,
            scopes: arguments.scopes.map(scopes),
            id: arguments.client_id,
            secret_variable: arguments.client_secret_env,
            key_file: arguments.client_key,
            metadata_url: arguments.client_metadata_url.map(Into::into),
            redirect_uri: arguments.redirect_uri,
            is_machine: arguments.client_credentials,
            command: arguments.login_command.map(|words| words.0),
        }
    }
}
