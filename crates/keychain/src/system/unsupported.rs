//! Answers for a system whose keychain is not supported.

use crate::{Error, Keychain, Parts};

pub(crate) fn with_default<T>(
    _: &Keychain,
    _: Option<&str>,
    _: impl Fn(&dyn Parts, Option<&str>) -> Result<T, Error>,
) -> Result<T, Error> {
    Err(Error::Unreachable("mcpwarrant supports none on this system".to_owned()))
}

pub(crate) fn with_holder<T>(
    keychain: &Keychain,
    bus: Option<&str>,
    work: impl Fn(&dyn Parts) -> Result<T, Error>,
) -> Result<T, Error> {
    with_default(keychain, bus, |parts, _| work(parts))
}
