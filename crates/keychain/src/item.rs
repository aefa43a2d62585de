//! Names a stored value, and splits it into parts where the keychain limits their size.

use serde::{Deserialize, Serialize};

use crate::Error;

/// An open keychain, which holds each part of a value under an account name.
pub(crate) trait Parts {
    fn max_bytes(&self) -> usize;
    fn set(&self, account: &str, label: &str, bytes: &[u8]) -> Result<(), Error>;
    fn get(&self, account: &str) -> Result<Vec<u8>, Error>;
    fn delete(&self, account: &str) -> Result<(), Error>;
}

/// Says where a value is in the keychain. It holds nothing of the value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    id: String,
    parts: u16,
    /// The D-Bus address at which the keychain was found, for a program that is started without that variable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) bus: Option<String>,
}

impl Item {
    /// Stores `value` and reads it back. If that fails, the parts that were stored are removed again.
    pub(crate) fn create(
        keychain: &dyn Parts,
        label: &str,
        value: &str,
        bus: Option<&str>,
    ) -> Result<Self, Error> {
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| Error::Failed(error.to_string()))?;
        let chunks = value.as_bytes().chunks(keychain.max_bytes());
        let item = Self {
            id: format!("{:032x}", u128::from_be_bytes(random)),
            parts: chunks.len().try_into().map_err(|_| Error::Failed("the value is too long".to_owned()))?,
            bus: bus.map(str::to_owned),
        };
        let written =
            item.accounts().zip(chunks).try_for_each(|(account, bytes)| keychain.set(&account, label, bytes));
        let error = match written.and_then(|()| item.read(keychain)) {
            Ok(stored) if stored == value => return Ok(item),
            Ok(_) | Err(Error::Missing) => Error::Failed("it did not give the value back".to_owned()),
            Err(error) => error,
        };
        // The first error is the one to report.
        let _ = item.remove(keychain);
        Err(error)
    }

    pub(crate) fn read(&self, keychain: &dyn Parts) -> Result<String, Error> {
        let parts: Vec<_> =
            self.accounts().map(|account| keychain.get(&account)).collect::<Result<_, _>>()?;
        if parts.is_empty() || parts.iter().any(Vec::is_empty) {
            return Err(Error::Missing);
        }
        String::from_utf8(parts.concat()).map_err(|_| Error::Failed("its value is not UTF-8".to_owned()))
    }

    /// Removes each part. The error is [`Error::Missing`] only if this keychain has none of them.
    pub(crate) fn remove(&self, keychain: &dyn Parts) -> Result<(), Error> {
        let mut outcome = Err(Error::Missing);
        for account in self.accounts() {
            match keychain.delete(&account) {
                Ok(()) => outcome = Ok(()),
                Err(Error::Missing) => {}
                Err(error) => return Err(error),
            }
        }
        outcome
    }

    fn accounts(&self) -> impl Iterator<Item = String> {
        (1..=self.parts).map(|part| format!("{}-{part}", self.id))
    }
}

#[cfg(test)]
#[allow(clippy::unwrap_used)]
mod tests {
    use std::cell::RefCell;
    use std::collections::BTreeMap;

    use super::*;

    /// A keychain with the size limit of Windows.
    #[derive(Default)]
    struct InMemory {
        parts: RefCell<BTreeMap<String, Vec<u8>>>,
        max_parts: Option<usize>,
        drops_a_byte: bool,
    }

    impl Parts for InMemory {
        fn max_bytes(&self) -> usize {
            2560
        }

        fn set(&self, account: &str, _: &str, bytes: &[u8]) -> Result<(), Error> {
            if bytes.len() > 2560 || self.max_parts == Some(self.parts.borrow().len()) {
                return Err(Error::Failed("full".to_owned()));
            }
            self.parts.borrow_mut().insert(account.to_owned(), bytes[self.drops_a_byte.into()..].to_vec());
            Ok(())
        }

        fn get(&self, account: &str) -> Result<Vec<u8>, Error> {
            self.parts.borrow().get(account).cloned().ok_or(Error::Missing)
        }

        fn delete(&self, account: &str) -> Result<(), Error> {
            self.parts.borrow_mut().remove(account).map(drop).ok_or(Error::Missing)
        }
    }

    #[test]
    fn a_long_value_comes_back_whole_even_if_a_character_is_split() {
        for (value, parts) in [("a".repeat(2560), 1), ("a".repeat(2561), 2), ("€".repeat(3000), 4)] {
            let keychain = InMemory::default();
            let item = Item::create(&keychain, "", &value, None).unwrap();
            assert_eq!((item.parts, item.read(&keychain)), (parts, Ok(value)));
            assert!(item.remove(&keychain).is_ok() && keychain.parts.borrow().is_empty());
        }
    }

    #[test]
    fn a_value_that_is_not_stored_whole_is_an_error_and_leaves_nothing() {
        for keychain in [
            InMemory { max_parts: Some(2), ..InMemory::default() },
            InMemory { drops_a_byte: true, ..InMemory::default() },
        ] {
            assert!(Item::create(&keychain, "", &"a".repeat(6000), None).is_err());
            assert!(keychain.parts.borrow().is_empty());
        }
    }

    #[test]
    fn a_lost_or_empty_part_is_never_a_shorter_value() {
        let keychain = InMemory::default();
        let item = Item::create(&keychain, "", &"a".repeat(6000), None).unwrap();
        let (account, _) = keychain.parts.borrow_mut().pop_last().unwrap();
        assert_eq!(item.read(&keychain), Err(Error::Missing));
        keychain.parts.borrow_mut().insert(account, Vec::new());
        assert_eq!(item.read(&keychain), Err(Error::Missing));
        assert_eq!(Item { parts: 0, ..item }.read(&keychain), Err(Error::Missing));
    }
}
