//! Reaches the Secret Service on the user's session bus, which GNOME Keyring and KWallet provide.
//!
//! The `keyring` project's store for Linux wraps the same `secret-service` crate. That store finds the bus only through
//! this process's variables, which MCP clients often remove, and it waits on a dialog if the keychain is locked.

mod bus;

use std::collections::HashMap;

use secret_service::{EncryptionType, SecretService};
use zbus::block_on;

use crate::{Error, Keychain, Parts, SERVICE};

/// Runs `work` on the keychain that takes new values, and tells it the address of that keychain's bus.
pub(crate) fn with_default<T>(
    keychain: &Keychain,
    recorded_bus: Option<&str>,
    work: impl Fn(&dyn Parts, Option<&str>) -> Result<T, Error>,
) -> Result<T, Error> {
    with_first(keychain, recorded_bus, |service, address| {
        block_on(async { service.default_collection().await?.ensure_unlocked().await.map_err(Error::from) })?;
        work(service, Some(address))
    })
}

/// Runs `work` on the keychain that holds an item.
pub(crate) fn with_holder<T>(
    keychain: &Keychain,
    recorded_bus: Option<&str>,
    work: impl Fn(&dyn Parts) -> Result<T, Error>,
) -> Result<T, Error> {
    with_first(keychain, recorded_bus, |service, _| work(service))
}

/// Tries each bus until `work` succeeds. An error from a keychain is preferred to one from a bus that has none.
fn with_first<T>(
    keychain: &Keychain,
    recorded_bus: Option<&str>,
    work: impl Fn(&Service, &str) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut errors = Vec::new();
    for address in bus::addresses(keychain, recorded_bus) {
        let Some(stream) = bus::connect(&address) else { continue };
        match block_on(Service::open(stream)).and_then(|service| work(&service, &address)) {
            Ok(value) => return Ok(value),
            Err(error) => errors.push(error),
        }
    }
    let telling = errors.into_iter().min_by_key(|error| (error.is_absence(), *error == Error::Missing));
    Err(telling.unwrap_or_else(|| Error::Unreachable("no D-Bus session bus is running".to_owned())))
}

struct Service(SecretService<'static>);

impl Service {
    async fn open(stream: std::os::unix::net::UnixStream) -> Result<Self, Error> {
        let connection = zbus::connection::Builder::unix_stream(stream).build().await;
        let connection = connection.map_err(|error| Error::Unreachable(error.to_string()))?;
        let service = SecretService::connect_with_existing(EncryptionType::Dh, connection).await;
        let unreachable = |error| Error::Unreachable(format!("no Secret Service answers on D-Bus ({error})"));
        service.map(Self).map_err(unreachable)
    }

    /// Only this collection takes new values, because another one may last only until the user logs out.
    async fn default_collection(&self) -> Result<secret_service::Collection<'_>, Error> {
        self.0.get_default_collection().await.map_err(|error| match error {
            secret_service::Error::NoResult => Error::Unreachable("it has no default collection".to_owned()),
            other => other.into(),
        })
    }

    async fn find(&self, account: &str) -> Result<secret_service::Item<'_>, Error> {
        let mut found = self.0.search_items(attributes(account)).await?;
        if let Some(item) = found.unlocked.pop() {
            return Ok(item);
        }
        // Some services do not search a locked collection.
        let is_locked = !found.locked.is_empty() || self.default_collection().await?.is_locked().await?;
        Err(if is_locked { Error::Locked } else { Error::Missing })
    }
}

impl Parts for Service {
    fn max_bytes(&self) -> usize {
        usize::MAX
    }

    fn set(&self, account: &str, label: &str, bytes: &[u8]) -> Result<(), Error> {
        block_on(async {
            let collection = self.default_collection().await?;
            collection.create_item(label, attributes(account), bytes, true, "text/plain").await?;
            Ok(())
        })
    }

    fn get(&self, account: &str) -> Result<Vec<u8>, Error> {
        block_on(async { Ok(self.find(account).await?.get_secret().await?) })
    }

    fn delete(&self, account: &str) -> Result<(), Error> {
        block_on(async { Ok(self.find(account).await?.delete().await?) })
    }
}

fn attributes(account: &str) -> HashMap<&str, &str> {
    HashMap::from([("service", SERVICE), ("username", account)])
}

impl From<secret_service::Error> for Error {
    fn from(error: secret_service::Error) -> Self {
        match error {
            secret_service::Error::Locked => Self::Locked,
            other => Self::Failed(other.to_string()),
        }
    }
}
