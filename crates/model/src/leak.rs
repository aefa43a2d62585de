//! A secret that is written down somewhere.

use mcpwarrant_redact::secret::Secret;

use crate::Place;

#[derive(Clone, Debug)]
pub struct Leak {
    pub secret: Secret,
    pub value: String,
    pub place: Place,
    pub holder: Holder,
}

/// What a secret is written in, which decides how to get it out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    Config,
    /// The default of something that the client asks the user for.
    Default,
    /// A comment, or a duplicate key that another overrides.
    DeadText,
    EnvFile,
    Script,
    /// Part of a catalog, with its label and its name if it is a tool.
    Definition {
        label: String,
        tool: Option<String>,
    },
}
