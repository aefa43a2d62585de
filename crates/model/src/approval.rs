//! Describes the settings that let a client call tools without asking the user.

use crate::Place;

/// A setting that turns off the client's confirmation prompts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    pub covers: Approved,
    pub setting: String,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Approved {
    /// Every call to every server of the client.
    Everything,
    /// Every call to this server.
    Server,
    /// Calls to the tools with these names. `*` matches any text.
    Tools(Vec<String>),
    /// The start of any server that a project's config defines.
    ProjectServers,
}
