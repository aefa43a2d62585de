//! Keeps values in the system's keychain: the macOS Keychain, the Windows Credential Manager, or the Secret Service
//! on Linux.
//!
//! [`Keychain::store`] returns an [`Item`], which the caller saves in a file in place of the value. An item has a
//! random name, so only someone who can read that file can ask for it. Its value is never overwritten: a new value
//! gets a new item, and the caller removes the old one after it has saved its file.

mod deadline;
mod item;
#[cfg_attr(target_os = "linux", path = "system/secret_service.rs")]
#[cfg_attr(any(target_os = "macos", windows), path = "system/native.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos", windows)), path = "system/unsupported.rs")]
mod system;

use std::path::{Path, PathBuf};

pub use item::Item;
use item::Parts;

/// The service that all of mcpwarrant's items belong to.
#[cfg(any(target_os = "linux", target_os = "macos", windows))]
const SERVICE: &str = "mcpwarrant";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the keychain is switched off, because {0}")]
    SwitchedOff(&'static str),
    #[error("the keychain cannot be reached: {0}")]
    Unreachable(String),
    #[error("the keychain is locked")]
    Locked,
    #[error("the keychain did not answer within {0} seconds")]
    TimedOut(u64),
    #[error("the keychain no longer has it")]
    Missing,
    #[error("the keychain failed: {0}")]
    Failed(String),
}

impl Error {
    /// Whether there is no keychain to use, as opposed to one that has a problem.
    pub fn is_absence(&self) -> bool {
        matches!(self, Self::SwitchedOff(_) | Self::Unreachable(_))
    }
}

/// The settings that say whether and where to look for a keychain. Making this value contacts nothing.
#[derive(Clone, Debug, Default)]
pub struct Keychain {
    /// The value of `MCPWARRANT_KEYCHAIN`.
    pub setting: Option<String>,
    /// The value of `MCPWARRANT_ROOT`.
    pub root: Option<PathBuf>,
    pub home: Option<PathBuf>,
    /// The value of `DBUS_SESSION_BUS_ADDRESS`.
    pub bus: Option<String>,
    /// The value of `XDG_RUNTIME_DIR`.
    pub runtime_folder: Option<PathBuf>,
}

impl Keychain {
    /// Returns why a new value could not be stored, as far as that is known without storing one.
    pub fn check(&self) -> Result<(), Error> {
        self.require_own_home()?;
        self.within_deadline(|keychain| system::with_default(keychain, None, |_, _| Ok(())))
    }

    /// Stores `value` in a new item, and reads it back to check it. `label` is what the user sees in the keychain.
    ///
    /// If the value replaces another, `previous` is that one's item, which helps to find the same keychain.
    pub fn store(&self, label: &str, value: &str, previous: Option<&Item>) -> Result<Item, Error> {
        if previous.is_none() {
            self.require_own_home()?;
        }
        let (label, value) = (format!("mcpwarrant: {label}"), value.to_owned());
        let bus = previous.and_then(|item| item.bus.clone());
        self.within_deadline(move |keychain| {
            system::with_default(keychain, bus.as_deref(), |parts, bus| {
                Item::create(parts, &label, &value, bus)
            })
        })
    }

    /// Returns the value of `item`, which is never empty.
    pub fn read(&self, item: &Item) -> Result<String, Error> {
        self.with_holder(item, Item::read)
    }

    /// Removes `item`. It is not an error if the item is already gone.
    pub fn remove(&self, item: &Item) -> Result<(), Error> {
        match self.with_holder(item, Item::remove) {
            Err(Error::Missing) => Ok(()),
            outcome => outcome,
        }
    }

    fn with_holder<T: Send + 'static>(
        &self,
        item: &Item,
        work: fn(&Item, &dyn Parts) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let item = item.clone();
        self.within_deadline(move |keychain| {
            system::with_holder(keychain, item.bus.as_deref(), |parts| work(&item, parts))
        })
    }

    fn within_deadline<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.require_switched_on()?;
        let keychain = self.clone();
        deadline::run(move || work(&keychain))
    }

    fn require_switched_on(&self) -> Result<(), Error> {
        match self.setting.as_deref() {
            Some("on") => Ok(()),
            Some("off") => Err(Error::SwitchedOff("MCPWARRANT_KEYCHAIN is `off`")),
            Some(_) => Err(Error::Failed("MCPWARRANT_KEYCHAIN must be `on` or `off`".to_owned())),
            None if self.root.is_some() => Err(Error::SwitchedOff("MCPWARRANT_ROOT is set")),
            None => Ok(()),
        }
    }

    /// A scratch home must leave nothing in the user's keychain, where it would stay after the folder is deleted.
    fn require_own_home(&self) -> Result<(), Error> {
        self.require_switched_on()?;
        if self.setting.is_some() || self.home.as_deref().is_some_and(is_home_of_account) {
            Ok(())
        } else {
            Err(Error::SwitchedOff("HOME is not your account's home folder"))
        }
    }
}

#[cfg(unix)]
fn is_home_of_account(home: &Path) -> bool {
    let account = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten();
    let real = account.and_then(|account| account.dir.canonicalize().ok());
    real.is_some() && real == home.canonicalize().ok()
}

/// Windows tells the account's own folder only through an unsafe call, so every home counts as that folder.
#[cfg(not(unix))]
fn is_home_of_account(_: &Path) -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scratch_root_switches_the_keychain_off_unless_the_setting_says_otherwise() {
        let is_on = |setting: Option<&str>, root: Option<&str>| {
            let (setting, root) = (setting.map(str::to_owned), root.map(PathBuf::from));
            Keychain { setting, root, ..Keychain::default() }.require_switched_on().is_ok()
        };
        assert!(is_on(None, None) && is_on(Some("on"), Some("/scratch")));
        assert!(!is_on(None, Some("/scratch")) && !is_on(Some("off"), None) && !is_on(Some("no"), None));
    }

    #[cfg(unix)]
    #[test]
    fn a_scratch_home_gets_no_new_items() {
        let keychain = Keychain { home: Some(env!("CARGO_MANIFEST_DIR").into()), ..Keychain::default() };
        assert!(matches!(keychain.require_own_home(), Err(Error::SwitchedOff(_))));
        assert_eq!(Keychain { setting: Some("on".to_owned()), ..keychain }.require_own_home(), Ok(()));
    }
}
