//! What the user says about a login, for `login` and for `probe`.

use std::path::PathBuf;

use mcpwarrant_clients::Host;
use mcpwarrant_wire::oauth::Authentication;
use url::Url;

use crate::error::Error;

#[derive(Clone, Debug, Default)]
pub(crate) struct ClientOptions {
    pub issuer: Option<String>,
    /// Replaces the server's suggestion.
    pub scopes: Option<Vec<String>>,
    pub id: Option<String>,
    pub secret_variable: Option<String>,
    pub key_file: Option<PathBuf>,
    pub metadata_url: Option<String>,
    pub redirect_uri: Option<Url>,
    /// The client gets tokens for itself.
    pub is_machine: bool,
    /// Logs in where a person would. It gets the URL as its last argument.
    pub command: Option<Vec<String>>,
}

#[derive(Debug, Default)]
pub(crate) struct LoginOptions {
    pub client: ClientOptions,
    /// Added to those of the stored login.
    pub added_scopes: Vec<String>,
    pub avoids_browser: bool,
}

impl ClientOptions {
    /// The client that was registered beforehand. How it sends a secret depends on its issuer.
    pub(crate) fn given(&self, host: &Host) -> Result<Option<(String, Authentication)>, Error> {
        let secret = crate::error::secret_in(self.secret_variable.as_deref(), "--client-secret-env", host)?;
        let authentication = match (secret, &self.key_file) {
            (Some(secret), _) => Authentication::ClientSecretBasic { secret },
            (None, Some(path)) => Authentication::PrivateKeyJwt { key_file: host.absolute(path) },
            (None, None) if self.is_machine => {
                return Err(Error::usage("--client-credentials needs --client-secret-env or --client-key"));
            }
            (None, None) => Authentication::None,
        };
        Ok(self.id.clone().map(|id| (id, authentication)))
    }
}
