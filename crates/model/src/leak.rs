//! A leak is a secret that is written in plain text in a config, a script or a catalog.

use mcpwarrant_redact::secret::Secret;

use crate::Place;

#[derive(Clone, Debug)]
pub struct Leak {
    pub secret: Secret,
    pub value: String,
    pub place: Place,
    pub holder: SecretLocation,
}

/// The kind of place that holds a secret. It decides how the secret can be removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SecretLocation {
    Config,
    /// The default value of an input that the client prompts the user for.
    Default,
    /// A comment, or a duplicate key that another overrides.
    DeadText,
    EnvFile,
    Script,
    /// A definition in a catalog. `tool` is its name, if it is a tool.
    Definition {
        label: String,
        tool: Option<String>,
    },
}
