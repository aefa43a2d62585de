//! Moves a login's secrets to the system's keychain, and reads them back. One item holds them all, as a JSON object.

use std::collections::BTreeMap;

use mcpwarrant_keychain::{Error, Item, Keychain};
use mcpwarrant_wire::oauth::Authentication;

use super::Login;

impl Login {
    /// Returns this login with its secrets, which are read from the keychain if they are there.
    pub(crate) fn with_secrets(&self, keychain: &Keychain) -> Result<Self, Error> {
        let mut login = self.clone();
        let Some(item) = login.keychain.take() else { return Ok(login) };
        let mut values: BTreeMap<String, String> =
            serde_json::from_str(&keychain.read(&item)?).map_err(|_| Error::Missing)?;
        for (name, field) in login.secret_fields() {
            *field = values.remove(name).ok_or(Error::Missing)?;
        }
        Ok(login)
    }

    /// Stores the secrets in a new item, and returns this login with that item in their place.
    pub(super) fn moved_to(&self, keychain: &Keychain, previous: Option<&Item>) -> Result<Self, Error> {
        let mut login = self.clone();
        let values: serde_json::Value =
            login.secret_fields().map(|(name, field)| (name, std::mem::take(field))).collect();
        let label = format!("login to {}", self.label());
        login.keychain = Some(keychain.store(&label, &values.to_string(), previous)?);
        Ok(login)
    }

    fn secret_fields(&mut self) -> impl Iterator<Item = (&'static str, &mut String)> {
        let client_secret = match &mut self.client.authentication {
            Authentication::ClientSecretBasic { secret } | Authentication::ClientSecretPost { secret } => {
                Some(secret)
            }
            Authentication::None | Authentication::PrivateKeyJwt { .. } => None,
        };
        let fields = [
            ("access_token", Some(&mut self.access_token)),
            ("refresh_token", self.refresh_token.as_mut()),
            ("client_secret", client_secret),
            ("registration_token", self.client.registration.as_mut().map(|known| &mut known.token)),
        ];
        fields.into_iter().filter_map(|(name, field)| Some((name, field?)))
    }
}
