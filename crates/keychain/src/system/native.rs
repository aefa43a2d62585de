//! Reaches the macOS Keychain or the Windows Credential Manager, through the stores of the `keyring` project.

use std::sync::Arc;

#[cfg(target_os = "macos")]
use apple_native_keyring_store::keychain::Store;
use keyring_core::Entry;
use keyring_core::api::CredentialStoreApi;
#[cfg(windows)]
use windows_native_keyring_store::Store;

use crate::{Error, Keychain, Parts, SERVICE};

/// Runs `work` on the keychain that takes new values.
pub(crate) fn with_default<T>(
    _: &Keychain,
    _: Option<&str>,
    work: impl Fn(&dyn Parts, Option<&str>) -> Result<T, Error>,
) -> Result<T, Error> {
    work(&Native(Store::new()?), None)
}

/// Runs `work` on the keychain that holds an item. These systems have only one.
pub(crate) fn with_holder<T>(
    keychain: &Keychain,
    bus: Option<&str>,
    work: impl Fn(&dyn Parts) -> Result<T, Error>,
) -> Result<T, Error> {
    with_default(keychain, bus, |parts, _| work(parts))
}

struct Native(Arc<Store>);

impl Native {
    fn entry(&self, account: &str) -> Result<Entry, Error> {
        Ok(self.0.build(SERVICE, account, None)?)
    }
}

impl Parts for Native {
    fn max_bytes(&self) -> usize {
        // This is `CRED_MAX_CREDENTIAL_BLOB_SIZE`.
        if cfg!(windows) { 2560 } else { usize::MAX }
    }

    fn set(&self, account: &str, _: &str, bytes: &[u8]) -> Result<(), Error> {
        Ok(self.entry(account)?.set_secret(bytes)?)
    }

    fn get(&self, account: &str) -> Result<Vec<u8>, Error> {
        Ok(self.entry(account)?.get_secret()?)
    }

    fn delete(&self, account: &str) -> Result<(), Error> {
        Ok(self.entry(account)?.delete_credential()?)
    }
}

impl From<keyring_core::Error> for Error {
    fn from(error: keyring_core::Error) -> Self {
        match error {
            keyring_core::Error::NoEntry => Self::Missing,
            keyring_core::Error::NoStorageAccess(cause) => Self::Unreachable(cause.to_string()),
            other => Self::Failed(other.to_string()),
        }
    }
}
