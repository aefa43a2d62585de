//! Why a command has no result at all, and the checks of flags that can end it so.

use mcpwarrant_clients::Host;
use mcpwarrant_model::SafeText;

/// The exit code that a shell gives a process that Ctrl-C ended.
pub(crate) const INTERRUPTED: u8 = 130;

/// Why a job has no result at all. Anything less is a gap in its report.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Usage(SafeText),
    #[error("interrupted")]
    Interrupted,
    #[error("cannot wait for servers: {0}")]
    Runtime(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn usage(message: &str) -> Self {
        Self::Usage(mcpwarrant_model::Redactor::new(&[]).clean(message))
    }
}

/// The value of the variable that `flag` names.
pub(crate) fn secret_in(variable: Option<&str>, flag: &str, host: &Host) -> Result<Option<String>, Error> {
    let value = |name: &str| match host.variable(name).map(str::trim).filter(|value| !value.is_empty()) {
        Some(value) => Ok(value.to_owned()),
        // What is no such name may well be the secret itself.
        None if name
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_') =>
        {
            Err(Error::usage(&format!("{flag} names `{name}`, which is not set")))
        }
        None => {
            Err(Error::usage(&format!("{flag} takes the name of a variable that is set, never its value")))
        }
    };
    variable.map(value).transpose()
}
